"""Stretch each quantity's draws about their median, until its interval is as wide as it must be.

Compare Müller (2013) and Shaby (2014), who rescale a posterior to the sandwich covariance.
"""

import numpy as np

from bayes_missing.inference.companion import Companion
from bayes_missing.inference.maximum_likelihood import MaximumLikelihood
from bayes_missing.inference.summaries import by_quantity, critical_value, quantile
from bayes_missing.inference.widening import (
    FEW_SHARED_ROWS,
    Z,
    is_categorical,
    normal_ratio,
    own_rows,
    t_ratio,
    widening,
)
from bayes_missing.model.problem import Problem
from bayes_missing.runtime.threads import in_parallel
from bayes_missing.targets.quantities import Quantities
from bayes_missing.targets.scales import on_scales

CHUNK = 30_000  # draws stretched at once, which then stay in the cache
FEWEST_ROWS = 15  # in a smaller table the ratio cannot be estimated
# Where FIML's own interval is wider than the posterior's by more, it is the prior that informs
# the posterior, and the rest of the difference says nothing of the data's shape.
MOST_EXCESS = 1.5


def can_widen(problem: Problem, quantities: Quantities) -> np.ndarray:
    if not problem.spec.robust or problem.n < FEWEST_ROWS:
        return np.zeros(len(quantities.labels), bool)
    has_rows = own_rows(problem, quantities) >= FEW_SHARED_ROWS
    return has_rows & ~is_categorical(problem, quantities)


def residual_inflation(problem: Problem, quantities: Quantities) -> np.ndarray:
    """By what factor the prior makes each one's variance too small, where that is to be mended."""
    rows = own_rows(problem, quantities).clip(1)
    factor = problem.spec.prior.residual_inflation(rows, quantities.predictors)
    return np.where(can_widen(problem, quantities), factor, 1.0)


def stretch_ratios(companion: Companion, quantities: Quantities, ordered: np.ndarray) -> np.ndarray:
    """`ordered` has each quantity's draws in a row, sorted."""
    problem = companion.problem
    if problem.design:
        return _to_design(companion.for_design(), quantities, ordered)
    if not (allowed := can_widen(problem, quantities)).any():
        return np.ones(len(ordered))
    if ml := _reliable_ml(companion):
        variances = ml.variances(quantities)
        slope = on_scales("slope", quantities.scales, ml.at_ties(quantities)[0])
        with np.errstate(all="ignore"):
            excess = Z * np.sqrt(variances.model) * slope / half_widths(ordered, quantities.scales)
        excess = np.where(excess > 0, excess.clip(max=MOST_EXCESS), 1.0)
    else:
        variances = companion.own_columns.variances(quantities)
        excess = np.sqrt(residual_inflation(problem, quantities))
    ratios = widening(problem, quantities, variances)
    if problem.spec.robust is True:
        return np.where(allowed, ratios * excess, 1.0)
    excess = _needed_excess(problem, quantities, excess)
    return np.where(allowed, (ratios * excess).clip(1), 1.0)


def _needed_excess(problem: Problem, quantities: Quantities, excess: np.ndarray) -> np.ndarray:
    """The posterior of a relation already allows for few rows. On normal data it lacks only what
    the prior takes from each column's regression on all the others.
    """
    rows, k = own_rows(problem, quantities).clip(2), quantities.predictors
    others = problem.p + len(problem.covariates.terms) - 1
    most = np.sqrt(problem.spec.prior.residual_inflation(rows, others))
    if_normal = normal_ratio(rows, k)
    slope = np.minimum(excess * if_normal, most * t_ratio(rows, k))
    # The prior narrows a correlation's interval partly by making its estimate better.
    correlation = np.minimum(np.sqrt(excess * if_normal), most)
    return np.where(
        k > 0, np.where(quantities.scales == "fisher", correlation, slope) / if_normal, excess
    )


def unexplained_share(draws: np.ndarray, by: list[np.ndarray]) -> np.ndarray:
    """Of the variance of each row of `draws`, what a cubic in each of `by` leaves."""
    basis = np.hstack([np.vander((x - x.mean()) / x.std(), 4)[:, :-1] for x in by])
    directions = np.linalg.qr(basis - basis.mean(axis=0))[0]
    with np.errstate(all="ignore"):
        centred = draws - draws.mean(axis=1, keepdims=True)
        explained = ((centred @ directions) ** 2).sum(axis=1) / (centred**2).sum(axis=1)
    return 1 - np.nan_to_num(explained).clip(0, 1)


def half_widths(ordered: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Of the 95% intervals of sorted draws, each on its own scale."""
    ends = np.column_stack([quantile(ordered, 0.025), quantile(ordered, 0.975)])
    with np.errstate(invalid="ignore"):
        return np.diff(on_scales("forward", scales, ends))[:, 0] / 2


def ratios_to(widths: np.ndarray, ordered: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """What gives sorted draws those 95% half-widths, narrower or wider; 1 where there is none."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = widths / half_widths(ordered, scales)
    return np.where(np.isfinite(ratios) & (ratios > 0), ratios, 1.0)


def _to_design(ml: MaximumLikelihood, quantities: Quantities, ordered: np.ndarray) -> np.ndarray:
    """To the width of the design's own interval (compare Williams and Savitsky 2021)."""
    errors = ml.errors(quantities)
    slope = on_scales("slope", quantities.scales, errors.at_ties[0])
    widths = critical_value(0.975, errors.df) * errors.model_se * errors.ratio * slope
    ratios = ratios_to(widths, ordered, quantities.scales)
    # A handful of rows can agree by chance, so they are no ground for narrowing.
    return np.where(own_rows(ml.problem, quantities) < FEW_SHARED_ROWS, ratios.clip(1), ratios)


def needs_row_sample(companion: Companion) -> bool:
    """Whether the ratios come from `OwnColumns`."""
    return bool(companion.problem.spec.robust) and _reliable_ml(companion) is None


def _reliable_ml(companion: Companion) -> MaximumLikelihood | None:
    """FIML, unless its information is too dear, or too near singular to be believed."""
    problem = companion.problem
    if problem.observed_counts.min() < 1.5 * (problem.p + problem.structure.q):
        return None
    if any(each.slope == "free" and not each.instruments for each in problem.selections):
        return None
    ml = companion.ml
    return ml if isinstance(ml, MaximumLikelihood) and ml.has_sandwich else None


def stretched(draws: np.ndarray, ratios: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """A copy of draws of shape (..., quantity)."""
    flat = by_quantity(draws)
    stretch(flat, np.median(flat, axis=1), ratios, scales)
    return flat.T.reshape(draws.shape)


def stretch(draws: np.ndarray, medians: np.ndarray, ratios: np.ndarray, scales: np.ndarray) -> None:
    """In place. `draws` has a row for each quantity, and their order within it does not change."""
    centre = on_scales("forward", scales, medians)
    moving = np.flatnonzero((ratios != 1) & np.isfinite(centre))

    def move(rows: np.ndarray) -> None:
        values = on_scales("forward", scales[rows], draws[rows])
        values -= centre[rows, None]
        values *= ratios[rows, None]
        values += centre[rows, None]
        draws[rows] = on_scales("inverse", scales[rows], values)

    in_parallel(move, np.array_split(moving, 1 + len(moving) * draws.shape[1] // CHUNK))
