"""The expected outcome averaged over a population, as a function of the outcome's parameters."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayes_missing import families
from bayes_missing.arguments import is_number
from bayes_missing.errors import DataError
from bayes_missing.factored import trees
from bayes_missing.factored.completions import CompletedTables, Deltas
from bayes_missing.factored.model import FactoredModel
from bayes_missing.factored.parameters import OutcomeParameters
from bayes_missing.factored.parts import Variable
from bayes_missing.runtime.threads import checkpoint
from bayes_missing.wording import listed, quoted, require_columns

TABLES = 20  # completed ones, over which the other predictors are averaged
MOST_ROWS = 200_000  # of those tables together
ROWS_PER_DRAW = 500  # all the rows only correct the centre
DRAWS_AT_ONCE = 200
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(21)  # for the random effects
STEP = 1e-4  # of a derivative, in SDs

type Setting = Mapping[Hashable, Any]  # values of some predictors, in the data's own terms


def predictors_of(model: FactoredModel) -> dict[Hashable, Variable]:
    """Find the columns on the right of the outcome's formula."""
    used = {
        j
        for f in model.outcome_equation.features
        for j in trees.positions_in(model.features[f].tree)
    }
    used |= {j for j, mean in model.cluster_means.items() if mean in used}
    return {variable.name: variable for variable in model.variables if variable.position in used}


def held_value(variable: Variable, value: Any) -> float:
    name = quoted(variable.name)
    if variable.levels:
        if value not in variable.levels:
            raise DataError(f"{name} is never {quoted(value)}. It is {listed(variable.levels)}.")
        return variable.levels.index(value)
    if not is_number(value) or (variable.floor is not None and value <= variable.floor):
        raise DataError(f"The formula is undefined where {name} is {quoted(value)}.")
    return float(variable.held(np.array(value, float)))


def terms_in_units(model: FactoredModel, values: np.ndarray, chosen: list[int]) -> np.ndarray:
    centre, scale = np.array([model.features[f][2:] for f in chosen], float).T
    return np.asarray(centre[:, None] + scale[:, None] * model.design(values, chosen))


@dataclass(frozen=True, eq=False)
class Averages:
    """Of the rows of some completed tables. They are taken as given, as the predictors are."""

    completions: CompletedTables
    deltas: Deltas

    @property
    def model(self) -> FactoredModel:
        return self.completions.model

    @cached_property
    def _parameters(self) -> OutcomeParameters:
        return OutcomeParameters(self.model)

    @cached_property
    def _rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The tables side by side with their random effects at 0, and each row's share."""
        model = self.model
        count = int(np.clip(MOST_ROWS // model.problem.rows, 1, TABLES if model.cell_count else 1))
        tables = list(self.completions.spaced(count, self.deltas))
        values, weights = np.hstack(tables), np.tile(model.problem.row_weights, len(tables))
        for block in model.outcome_equation.effects:
            values[block.variables] = 0.0
        return values[:, weights > 0], weights[weights > 0] / weights.sum()

    def expected(self, named: Mapping[str, np.ndarray], setting: Setting) -> np.ndarray:
        """Average the expected outcome, with some predictors set for everyone."""
        predictors, values = predictors_of(self.model), self._rows[0].copy()
        require_columns(predictors, setting, "Predictor")
        for name, value in setting.items():
            values[predictors[name].position] = held_value(predictors[name], value)
        return self._averaged(named, values)

    def effect(self, named: Mapping[str, np.ndarray], name: Hashable, is_ratio: bool) -> np.ndarray:
        """Average a derivative, or contrast two categories. A ratio is for one unit more."""
        variable = effect_variable(self.model, name)
        if variable.levels:
            codes = variable.reference, *variable.contrasted
            low, high = (self.expected(named, {name: variable.levels[code]}) for code in codes)
            return _ratio(high, low) if is_ratio else high - low
        values, j = self._rows[0], variable.position
        recorded = variable.recorded(values[j])
        step = 1.0 if is_ratio else STEP * recorded.std()
        moved = values.copy()
        moved[j] = variable.held(recorded + step)
        if j in self.model.cluster_means:  # everyone moves, and so do the clusters' means
            moved[self.model.cluster_means[j]] += moved[j] - values[j]
        low, high = self._averaged(named, values), self._averaged(named, moved)
        return _ratio(high, low) if is_ratio else (high - low) / step

    def _averaged(self, named: Mapping[str, np.ndarray], values: np.ndarray) -> np.ndarray:
        shares, shape = self._rows[1], np.shape(next(iter(named.values())))
        flat = {name: np.ravel(draws) for name, draws in named.items()}
        centre = {name: np.median(draws, keepdims=True) for name, draws in flat.items()}
        some, some_shares = values, shares
        if len(shares) > ROWS_PER_DRAW:
            some = values[:, np.random.default_rng(0).choice(len(shares), ROWS_PER_DRAW, p=shares)]
            some_shares = np.full(ROWS_PER_DRAW, 1 / ROWS_PER_DRAW)
        parts = []
        for first in range(0, int(np.prod(shape)), DRAWS_AT_ONCE):
            checkpoint()
            part = {name: draws[first : first + DRAWS_AT_ONCE] for name, draws in flat.items()}
            parts.append(self._means(part, some) @ some_shares)
        error = self._means(centre, some) @ some_shares - self._means(centre, values) @ shares
        if not np.isfinite(error).all():
            raise DataError("The formula is undefined at those values. Choose others.")
        return np.asarray(np.concatenate(parts) - error).reshape(shape)

    def _means(self, named: Mapping[str, np.ndarray], values: np.ndarray) -> np.ndarray:
        """Return the expected outcome as (draw, row), over all values of the random effects."""
        model, parameters = self.model, self._parameters
        equation, outcome = model.outcome_equation, model.outcome_variable
        eta = parameters.linear_predictors(named, terms_in_units(model, values, equation.terms))
        for f in equation.features[len(equation.terms) :]:
            eta[0] += outcome.scale * model.design(values, [f])[0]
        blocks = [terms_in_units(model, values, block.terms) for block in equation.effects]
        variance = parameters.effect_variance(named, blocks)
        if equation.is_normal:
            if outcome.floor is None:
                return np.asarray(eta[0])
            return np.asarray(outcome.floor + np.exp(eta[0] + (variance + np.exp(2 * eta[1])) / 2))
        total, nodes = np.zeros(eta.shape[1:]), zip(NODES, WEIGHTS / WEIGHTS.sum(), strict=True)
        for node, weight in nodes if blocks else [(0.0, 1.0)]:
            moved = eta.copy()
            moved[0] += node * np.sqrt(variance)
            total += weight * _mean(outcome, moved.reshape(len(eta), -1)).reshape(total.shape)
        return total


def _ratio(high: np.ndarray, low: np.ndarray) -> np.ndarray:
    if min(high.min(), low.min()) <= 0:
        raise DataError(
            "The expected outcome can be 0 or less, so it has no ratio. Leave out `scale`."
        )
    return np.asarray(high / low)


def _mean(outcome: Variable, eta: np.ndarray) -> np.ndarray:
    if len(outcome.levels) > 2 or outcome.family.key == "ordinal":
        return np.asarray(np.array(outcome.scores) @ outcome.family.chances(eta))
    return outcome.family.mean(eta)


def require_mean(model: FactoredModel) -> None:
    family = model.outcome_equation.family
    if family == families.NOMINAL or isinstance(family, families.Cox):
        raise DataError(
            f"A {family.name} regression gives no expected value of its outcome. Use its "
            "coefficients, or `.ratios`."
        )


def effect_variable(model: FactoredModel, name: Hashable) -> Variable:
    require_mean(model)
    predictors = predictors_of(model)
    require_columns(predictors, [name], "Predictor")
    if len((variable := predictors[name]).levels) > 2:
        if variable.is_unordered or _has_indicators(model, variable):
            raise DataError(
                f"{quoted(name)} has {len(variable.levels)} categories, and so no one effect. "
                f"fit.predict({{{name!r}: {list(variable.levels)[:2]}}}) gives the outcome in each."
            )
        return Variable(
            name,
            variable.position,
            families.NORMAL,
            variable.scores[0],
            variable.scores[1] - variable.scores[0],
        )
    return variable


def _has_indicators(model: FactoredModel, variable: Variable) -> bool:
    """Say whether a term is no polynomial in the codes, so that it has no derivative."""
    chosen = (model.features[f].tree for f in model.outcome_equation.terms)
    return any(np.isinf(trees.degree(tree, variable.position)) for tree in chosen)


class OutcomeDraws(dict[str, np.ndarray]):
    """The outcome's named parameters, which can also be averaged over their own population."""

    def __init__(self, named: Mapping[str, np.ndarray], averages: Averages) -> None:
        super().__init__(named)
        self.averages = averages

    def __reduce__(self) -> tuple[Any, ...]:
        return OutcomeDraws, (dict(self), self.averages)

    def effect(self, name: Hashable, is_ratio: bool) -> np.ndarray:
        return self.averages.effect(self, name, is_ratio)
