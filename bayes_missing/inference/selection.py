"""What a selection model's parameters say, in the user's terms."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd

from bayes_missing.inference.design_variance import design_variance
from bayes_missing.inference.maximum_likelihood import MaximumLikelihood, estimate_if_possible
from bayes_missing.inference.posterior import Posterior
from bayes_missing.inference.protocol import COLUMNS, Unavailable
from bayes_missing.inference.separation import separations
from bayes_missing.inference.stretching import ratios_to, stretched
from bayes_missing.inference.summaries import (
    as_estimates,
    by_quantity,
    describe_draws,
    describe_estimates,
)
from bayes_missing.likelihood.parameters import Parameters, stacked
from bayes_missing.ml.maximum import STEP
from bayes_missing.model.labels import column_index
from bayes_missing.model.problem import Problem
from bayes_missing.table.row_masks import row_mask
from bayes_missing.targets.scales import on_scales


def slopes(problem: Problem, sets: Parameters) -> np.ndarray:
    selected = problem.structure.selected
    return sets.selection[..., np.arange(len(selected)), selected]


def _residual_sds(problem: Problem, sets: Parameters) -> np.ndarray:
    """The SD of each selected column given all the others."""
    selected = problem.structure.selected
    return np.linalg.inv(sets.cov)[..., selected, selected] ** -0.5


def rhos(problem: Problem, sets: Parameters) -> np.ndarray:
    """Heckman's correlation of the errors of the outcome and the selection equation."""
    scaled = slopes(problem, sets) * _residual_sds(problem, sets)
    return scaled / np.sqrt(1 + scaled**2)


def term_names(problem: Problem) -> list[tuple[Hashable, Hashable]]:
    """The selected column and the term behind each entry of `coefficients`."""
    return [
        (selection.column, name)
        for selection, terms in zip(problem.selections, problem.terms, strict=True)
        for name in ("Intercept", *(term.name for term in terms))
    ]


def coefficients(problem: Problem, sets: Parameters, *, heckman: bool = False) -> np.ndarray:
    """Each equation's intercept and terms in the data's units: a and g, or Heckman's γ."""
    layout = problem.layout
    parts = []
    for k, (y, terms) in enumerate(zip(problem.structure.selected, problem.terms, strict=True)):
        row = sets.selection[..., k, :].copy()
        if heckman:  # put the regression of y on the rest in the place of y
            slope, precision = row[..., y, None].copy(), np.linalg.inv(sets.cov)[..., y, :]
            contrast = precision / precision[..., y, None]
            row[..., layout.columns] -= slope * contrast
            row[..., layout.design] += slope * (contrast[..., None, :] @ sets.coef)[..., 0, :]
            row /= np.sqrt(1 + slope**2 / precision[..., y, None])
        per_unit = row[..., [term.position for term in terms]] / [term.scale for term in terms]
        parts += [
            (row[..., layout.constant] - per_unit @ [term.centre for term in terms])[..., None],
            per_unit,
        ]
    return np.concatenate(parts, axis=-1)


def _describe(
    result: MaximumLikelihood | Posterior,
    function: Callable[[Parameters], np.ndarray],
    prob: float,
    scale: str = "plain",
) -> pd.DataFrame:
    """These are the model's own parameters, so only a sampling design changes their intervals."""
    design = result.problem.design
    if isinstance(result, Posterior):
        draws = function(result.run.parameters)
        if design:
            draws = _to_design(
                draws, _describe(result.companion.for_design(), function, 0.95, scale), scale
            )
        table = describe_draws(draws - draws[0, 0], prob, draws[0, 0])  # a fixed slope stays exact
        return as_estimates(table)[COLUMNS]
    peak = result.maximum
    values = function(stacked([peak.parameters, *peak.ties]))
    se = np.full(values.shape[1], np.nan)
    if peak.curvature:
        changes = np.vstack(
            [function(moved) - values[0] for moved in peak.curvature.perturbations()]
        )
        se = np.linalg.norm(changes, axis=0) / STEP
        if design:
            influence = result.influence_on_parameters(changes / STEP)
            se = np.sqrt(design_variance(design, [influence]).variance)
    ties = values if peak.ties else None
    df = design.df if design else np.inf
    return describe_estimates(values[0], se, ties, prob, scale, df=df)[COLUMNS]


def _to_design(draws: np.ndarray, by_design: pd.DataFrame, scale: str) -> np.ndarray:
    """Draws stretched to the width of those 95% intervals."""
    flat, scales = by_quantity(draws), np.full(draws.shape[-1], scale)
    ends = on_scales("forward", scales, by_design[["lower", "upper"]].to_numpy())
    ratios = ratios_to(np.diff(ends)[:, 0] / 2, np.sort(flat), scales)
    return stretched(draws, ratios, scales)


def implied_shifts(problem: Problem, change: np.ndarray, where: Any = None) -> np.ndarray:
    """How far each column's missing values lie, on average, from their MAR prediction.

    Only those values differ between the two fits, so it is the `change` in the column's mean
    divided by their share, counting those in `where` alone. Under truncation that share is not
    the population's.
    """
    share = problem.gap_counts / problem.rows
    if problem.is_weighted or where is not None:
        chosen = problem.relative_weights * row_mask(where, problem.table.frame)
        share = chosen @ np.isnan(problem.table.values) / problem.rows
    return change[..., : problem.p] / np.where(
        (share > 0) & (not problem.truncated.any()), share, np.nan
    )


def _change_from_mar(result: MaximumLikelihood | Posterior) -> np.ndarray:
    problem = result.problem
    if not (problem.structure.slope.any() or problem.structure.slope_sd.any()):
        return np.zeros(problem.p)
    if isinstance(result, Posterior):
        mar = result.refitted(problem.under_mar())
        return (result.moments.location - mar.moments.location).mean(axis=(0, 1))
    ml = estimate_if_possible(problem.under_mar(), result.exploration, asked=True)
    if isinstance(ml, Unavailable):
        return np.full(problem.p, np.nan)
    return result.moments.location[0] - ml.moments.location[0]


def shifts_from_mar(result: MaximumLikelihood | Posterior) -> np.ndarray:
    """The `implied_shifts` of a fit, which take a second fit under MAR."""
    return implied_shifts(result.problem, _change_from_mar(result))[
        result.problem.structure.selected
    ]


def selection_table(result: MaximumLikelihood | Posterior, prob: float) -> pd.DataFrame:
    """A row per selected column."""
    problem, parts = result.problem, []
    for name, function, scale in (("slope", slopes, "plain"), ("rho", rhos, "fisher")):
        if problem.selections:
            table = _describe(result, lambda sets: function(problem, sets), prob, scale)  # noqa: B023
        else:
            table = pd.DataFrame(columns=COLUMNS, dtype=float)
        parts.append(table.add_prefix(f"{name}_").rename(columns={f"{name}_estimate": name}))
    table = pd.concat(parts, axis=1)
    return table.set_axis(
        column_index([equation.column for equation in problem.selections], "column")
    )


def terms_table(result: MaximumLikelihood | Posterior, prob: float) -> pd.DataFrame:
    """A row per selected column and term. Terms of an equation that separates have no value."""
    problem = result.problem
    rows = term_names(problem)
    index = pd.MultiIndex.from_tuples(rows, names=["column", "term"])
    if not rows:
        return pd.DataFrame(index=index, columns=[*COLUMNS, "gamma", "gamma_se"], dtype=float)
    table = _describe(result, lambda sets: coefficients(problem, sets), prob)
    heckman = _describe(result, lambda sets: coefficients(problem, sets, heckman=True), prob)
    table = table.assign(gamma=heckman["estimate"], gamma_se=heckman["se"])
    for found in separations(problem):
        lost = ["Intercept", *found.terms]
        table.loc[
            [
                column == found.column and (found.is_complete or term in lost)
                for column, term in rows
            ]
        ] = np.nan
    return table.set_axis(index)
