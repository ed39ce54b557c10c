"""The outcome's regression by maximum likelihood, on complete cases or on a completed table."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bayes_missing import families
from bayes_missing.errors import DataError, IdentificationWarning
from bayes_missing.factored import trees
from bayes_missing.factored.completions import Deltas
from bayes_missing.factored.model import FactoredModel
from bayes_missing.factored.newton import Mode, find_mode, intercept_only
from bayes_missing.inference.design_variance import Influence, by_unit, design_variance
from bayes_missing.wording import quoted


class Estimate(NamedTuple):
    """The coefficients, then a normal outcome's log residual SD, as the model holds them."""

    value: np.ndarray
    cov: np.ndarray
    influence: np.ndarray  # (parameter, row)

    @property
    def sandwich(self) -> np.ndarray:
        return self.influence @ self.influence.T


def regression_on(
    model: FactoredModel, values: np.ndarray, weights: np.ndarray, start: np.ndarray | None = None
) -> Estimate | None:
    """Fit the regression to some rows, or give None if they do not determine it."""
    equation = model.outcome_equation
    design, response = model.design(values, equation.features), values[equation.response]
    size, rows = len(design), np.count_nonzero(weights)
    if rows <= size:
        return None
    weights = weights * rows / weights.sum()
    if not (mode := _maximum(equation.family, response, design, start, weights)).converged:
        return None
    cov = np.linalg.inv(mode.information)
    influence = cov @ (design * mode.score * weights)
    if equation.family != families.NORMAL:
        return Estimate(mode.coef[0], cov, influence)
    variance = mode.score[0] ** 2 @ weights / (rows - size)
    influence = np.vstack([influence, weights * (mode.score**2 / variance - 1) / (2 * rows)])
    cov = np.pad(cov * variance, (0, 1))
    cov[-1, -1] = 1 / (2 * (rows - size))
    return Estimate(np.r_[mode.coef[0], np.log(variance) / 2], cov, influence)


def in_units(model: FactoredModel, held: np.ndarray) -> np.ndarray:
    """Take parameters along the last axis from the model's units to the data's."""
    matrix, offset = model.outcome_units
    return held @ matrix.T + offset


def named_parameters(model: FactoredModel, values: np.ndarray) -> dict[str, np.ndarray]:
    """Name parameters in the data's units, along the last axis. An SD is no longer a log."""
    named = {name: values[..., k] for k, name in enumerate(model.term_names)}
    if model.outcome_equation.family == families.NORMAL:
        named[residual_name(model)] = np.exp(values[..., -1])
    return named


def residual_name(model: FactoredModel) -> str:
    return "sd(residual)" if "sigma" in model.term_names else "sigma"


@dataclass(frozen=True, eq=False)
class CompletedRegression:
    """The outcome's regression on each completed table, under any sampling weights."""

    model: FactoredModel
    values: Callable[[int, Deltas], np.ndarray]  # of a completion, by its number
    _starts: list[np.ndarray] = field(default_factory=list)

    def on(self, index: int, deltas: Deltas) -> Estimate:
        if not self._starts:  # one start for all, so that no answer depends on the order of asking
            at_mar = self._fitted(self.values(0, (0.0,) * len(deltas)), None)
            self._starts.append(at_mar.value[None, : len(self.model.term_names)])
        return self._fitted(self.values(index, deltas), self._starts[0])

    def _fitted(self, values: np.ndarray, start: np.ndarray | None) -> Estimate:
        estimate = regression_on(self.model, values, self.model.problem.row_weights, start)
        if estimate is None:
            smaller = " or try smaller deltas," if self.model.problem.shifts else ""
            raise DataError(
                "The regression has no finite estimate in some completed tables, as under "
                f"separation. Merge rare categories,{smaller} or leave a term out."
            )
        return estimate

    def resampled(self, index: int, deltas: Deltas, multipliers: np.ndarray) -> np.ndarray:
        """Take one Newton step from a table's estimate under each set of the rows' multipliers."""
        estimate = self.on(index, deltas)
        return estimate.value + (multipliers - 1) @ estimate.influence.T

    def named(self, held: np.ndarray) -> dict[str, np.ndarray]:
        return named_parameters(self.model, in_units(self.model, held))


def complete_case(model: FactoredModel) -> np.ndarray:
    """Give each coefficient's estimate and standard error in the complete rows, or NaN."""
    rows, problem, count = complete_rows(model), model.problem, len(model.term_names)
    found = regression_on(model, model.values[:, rows], problem.row_weights[rows])
    if found is None:
        return np.full((2, count), np.nan)
    matrix = model.outcome_units[0]
    variance = (matrix @ found.cov @ matrix.T).diagonal()
    if problem.design:
        domain = problem.design.domain(np.flatnonzero(rows))
        influence = Influence(by_unit(domain, [found.influence.T]), matrix.T)
        variance = design_variance(problem.design, [influence]).variance
    return np.array([in_units(model, found.value), np.sqrt(variance)])[:, :count]


def complete_rows(model: FactoredModel) -> np.ndarray:
    equation = model.outcome_equation
    return model.has_observed(equation.features, equation.response)


def separation(model: FactoredModel) -> list[Warning]:
    """Refuse terms that predict the outcome perfectly, whose coefficients only the prior bounds."""
    if model.outcome is None or model.outcome_equation.family == families.NORMAL:
        return []
    equation, complete = model.outcome_equation, complete_rows(model)
    if not _separates(model, equation.features, complete):
        return []
    name = quoted(model.variables[equation.response].name)
    effect = (
        f"predicts {name} perfectly in some rows (separation)"
        if equation.family == families.LOGIT
        else f"picks out rows in which {name} is always 0 (separation)"
    )
    way_out = "Merge rare categories, or leave a term out."
    constant, *terms = equation.features
    for term, f in zip(model.term_names[1:], terms, strict=True):
        if _separates(model, [constant, f], model.has_observed([f], equation.response)):
            raise DataError(
                f"The term {quoted(term)} {effect}, so its coefficient is infinite. {way_out}"
            )
    for variable in model.variables:
        # A reference category has no term of its own, so its column's terms are judged together.
        own = [
            f for f in terms if trees.positions_in(model.features[f].tree) == [variable.position]
        ]
        rows = model.has_observed(own, equation.response)
        if variable.levels and own and _separates(model, [constant, *own], rows):
            raise DataError(
                f"Column {quoted(variable.name)} {effect}, as when its reference category has "
                f"only one outcome, so its coefficients are infinite. {way_out}"
            )
    # Among a few complete cases it happens by chance, and the other rows may well undo it.
    if 2 * complete.sum() > model.has_observed([], equation.response).sum():
        raise DataError(
            f"A combination of the terms {effect}, as when a reference category has only one "
            f"outcome, so some coefficients are infinite. {way_out}"
        )
    text = (
        f"In the {complete.sum()} complete cases, a combination of the terms {effect}. Some "
        "coefficients may rest on the prior and on the model of the predictors alone."
    )
    return [IdentificationWarning(text, code="separation")]


def _separates(model: FactoredModel, features: list[int], rows: np.ndarray) -> bool:
    equation, values = model.outcome_equation, model.values[:, rows]
    design = model.design(values, features)
    if not rows.any() or np.linalg.matrix_rank(design) < len(design):
        return len(features) > 2  # the single terms can still be judged
    return not _maximum(equation.family, values[equation.response], design).converged


def _maximum(
    family: families.Family,
    response: np.ndarray,
    design: np.ndarray,
    start: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> Mode:
    start = intercept_only(family, response, len(design)) if start is None else start
    return find_mode(family, response, design, start, weights=weights)
