"""p(predictors) p(outcome | predictors) p(auxiliaries | both), each a chain of regressions.

The factorisation is that of Ibrahim, Chen and Lipsitz (2002) and Enders, Du and Keller (2020).
"""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from bayes_missing import families
from bayes_missing.errors import DataError
from bayes_missing.factored import knots, trees
from bayes_missing.families import NO_KNOTS, Family
from bayes_missing.model.problem import Problem
from bayes_missing.table.expressions import Column, Node, Operation


class Variable(NamedTuple):
    """A modelled column. The model holds a category as its code, and a count as it is.

    It holds a continuous value x as (x − centre) / scale or, with a `floor`, log(x − floor) so.
    """

    name: Hashable
    position: int
    family: Family
    centre: float = 0.0
    scale: float = 1.0
    floor: float | None = None
    levels: tuple[Hashable, ...] = ()
    scores: tuple[float, ...] = ()  # what each category counts as; none if they are unordered
    reference: int = 0

    @property
    def tree(self) -> Node:
        """Its value in the data's units, or its category's score."""
        if not self.levels:
            value = trees.affine(self.centre, self.scale, Column(self.position))
            if self.floor is None:
                return value
            return trees.affine(self.floor, 1, Operation("exp", (value,)))
        steps = np.diff(self.scores)
        if (steps == steps[0]).all():
            return trees.affine(self.scores[0], steps[0], Column(self.position))
        return trees.combined(
            "+",
            (
                trees.affine(0, score, trees.indicator(self.position, code))
                for code, score in enumerate(self.scores)
            ),
        )

    @property
    def in_formula(self) -> Node:
        """Its `tree`, but with categories as the numbers that the data have for them."""
        return self._replace(scores=tuple(np.array(self.levels, float).tolist())).tree

    @property
    def is_unordered(self) -> bool:
        return bool(self.levels) and not self.scores

    @property
    def contrasted(self) -> list[int]:
        """The codes of every category but the reference."""
        return [code for code in range(len(self.levels)) if code != self.reference]

    def held(self, recorded: np.ndarray) -> np.ndarray:
        """From the values of a `Table`."""
        value = recorded if self.floor is None else np.log(recorded - self.floor)
        return (value - self.centre) / self.scale

    def recorded(self, held: np.ndarray) -> np.ndarray:
        """The inverse of `held`."""
        value = self.centre + self.scale * held
        return value if self.floor is None else self.floor + np.exp(value)


class Feature(NamedTuple):
    """A regressor. `tree` gives it standardised, by this `centre` and `scale`."""

    name: str
    tree: Node
    centre: float
    scale: float


class Equation(NamedTuple):
    """One regression. Its flattened coefficients are `fixed` + `basis` θ.

    The prior of θ is N(0, I) times (1 + c θ'θ)^−w, where `taper` is (w, c).
    """

    response: int  # a variable's position or, past them, that of a selection's indicator
    family: Family
    features: list[int]  # the constant first
    fixed: np.ndarray  # (linear predictor, feature)
    basis: np.ndarray
    knots: np.ndarray = NO_KNOTS
    taper: tuple[float, float] = (0.0, 0.0)
    extras: tuple[str, ...] = ()  # the family's; each is a linear predictor with only a constant

    @property
    def kept(self) -> np.ndarray:
        """Which of the flattened coefficients a draw holds."""
        is_kept = np.ones(self.fixed.shape, bool)
        is_kept[len(is_kept) - len(self.extras) :, 1:] = False
        return np.flatnonzero(is_kept)

    @property
    def prior_precision(self) -> np.ndarray:
        """Of the flattened coefficients. `fixed` lies in its null space."""
        inverse = np.linalg.pinv(self.basis)
        return inverse.T @ inverse


@dataclass(frozen=True, eq=False)
class FactoredModel:
    problem: Problem  # the table, and the assumptions as they were resolved against it
    variables: list[Variable]
    features: list[Feature]
    equations: list[Equation]
    outcome: int | None  # a position among the equations
    term_names: list[str]  # of the outcome's features

    @cached_property
    def values(self) -> np.ndarray:
        """A row for each variable, then each selection's indicator; NaN in the gaps."""
        recorded = self.problem.table.values.T
        selected = [self.problem.columns.index(each.column) for each in self.problem.selections]
        held = [variable.held(recorded[variable.position]) for variable in self.variables]
        return np.array([*held, *(~np.isnan(recorded[selected]))], float)

    @cached_property
    def gaps(self) -> tuple[np.ndarray, ...]:
        """The variable and the row of each missing cell, variable by variable."""
        return np.nonzero(np.isnan(self.values))

    @property
    def outcome_equation(self) -> Equation:
        assert self.outcome is not None
        return self.equations[self.outcome]

    @cached_property
    def outcome_units(self) -> tuple[np.ndarray, np.ndarray]:
        """The matrix and the offset that take the outcome's parameters to the data's units."""
        equation = self.outcome_equation
        response = self.variables[equation.response]
        features = [self.features[f] for f in equation.features]
        matrix = np.diag([response.scale / each.scale for each in features])
        matrix[0] -= matrix.diagonal() * [each.centre for each in features]
        offset = np.r_[response.centre, np.zeros(len(features) - 1)]
        logs = [np.log(response.scale)] if equation.family == families.NORMAL else []
        logs += [0.0] * len(equation.extras)
        return block_diag(matrix, np.eye(len(logs))), np.r_[offset, logs]

    @cached_property
    def slots(self) -> list[slice]:
        """Each equation's place in a draw: its coefficients, then the logs of its SD or extras."""
        sizes = [len(each.kept) + (each.family == families.NORMAL) for each in self.equations]
        ends = np.cumsum(sizes, dtype=int).tolist()
        return [slice(end - size, end) for size, end in zip(sizes, ends, strict=True)]

    def unpacked(self, k: int, draw: np.ndarray) -> tuple[np.ndarray, float]:
        """Equation k's coefficients in one draw, and its residual SD, or 1."""
        equation, held = self.equations[k], draw[self.slots[k]]
        coef = np.zeros(equation.fixed.shape)
        coef.flat[equation.kept] = held[: len(equation.kept)]
        return coef, float(np.exp(held[-1])) if equation.family == families.NORMAL else 1.0

    def linear_predictors(self, k: int, draw: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Of equation k in one draw, for the rows of a completed table."""
        design = self.design(values, self.equations[k].features)
        return np.asarray(self.unpacked(k, draw)[0] @ design)

    def log_density(self, k: int, draw: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Of each completed row's response in equation k, up to a constant."""
        equation, sigma = self.equations[k], self.unpacked(k, draw)[1]
        response, eta = values[equation.response], self.linear_predictors(k, draw, values)
        return equation.family.density_and_score(response / sigma, eta / sigma, equation.knots)[0]

    def replicate(
        self, k: int, draw: np.ndarray, values: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """A fresh response of equation k for each completed row, as the model holds it."""
        equation, sigma = self.equations[k], self.unpacked(k, draw)[1]
        eta = self.linear_predictors(k, draw, values)
        return sigma * equation.family.draw(eta / sigma, equation.knots, rng)

    def completed(self, cells: np.ndarray) -> np.ndarray:
        values = self.values.copy()
        values[self.gaps] = cells
        return values

    def recorded(self, cells: np.ndarray) -> np.ndarray:
        """The cells, along the last axis, as a `Table` holds them."""
        result = np.empty(cells.shape)
        for variable in self.variables:
            own = self.gaps[0] == variable.position
            result[..., own] = variable.recorded(cells[..., own])
        for equation in self.equations:
            if equation.family == families.SINH_ARCSINH:
                # A draw on a pile is that very value, with no rounding error.
                j, held = equation.response, self.values[equation.response]
                for pile in knots.piles(held[~np.isnan(held)]):
                    exact = self.problem.table.values[(held == pile).argmax(), j]
                    result[(cells == pile) & (self.gaps[0] == j)] = exact
        return result

    def moved(self, cells: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """By `shifts`, which are in the data's units."""
        result = cells.copy()
        for j in np.unique(self.gaps[0][shifts != 0]).tolist():
            variable, own = self.variables[j], self.gaps[0] == j
            recorded = variable.recorded(cells[own]) + shifts[own]
            if variable.floor is not None and recorded.min() <= variable.floor:
                raise DataError(
                    f"This Shift takes missing values of {variable.name!r} to {variable.floor:g} "
                    "or below, where the formula is undefined. Use bm.Selection, or add the "
                    "transformed column to the data and shift that."
                )
            result[own] = variable.held(recorded)
        return result

    def shifts(self, problem: Problem) -> np.ndarray:
        """What the shifts of `problem`, which is of the same table, add to each missing cell."""
        added = np.zeros(self.values.shape)
        for k, (s, j) in enumerate(problem.shift_cells):
            added[j] += problem.shifts[s].delta * problem.shifted[:, k]
        return added[self.gaps]

    def design(self, values: np.ndarray, features: list[int] | None = None) -> np.ndarray:
        """(feature, row), of all the features by default."""
        chosen = self.features if features is None else [self.features[f] for f in features]
        return trees.evaluated((each.tree for each in chosen), values)

    def has_observed(self, features: list[int], *others: int) -> np.ndarray:
        """For each row, whether it has every variable of those features, and the `others`."""
        used = [j for f in features for j in trees.positions_in(self.features[f].tree)]
        return ~np.isnan(self.values[list({*used, *others})]).any(axis=0)

    def describe_response(self, equation: Equation) -> str:
        if equation.response < len(self.variables):
            return f"the model of {self.variables[equation.response].name!r}"
        selection = self.problem.selections[equation.response - len(self.variables)]
        return f"the selection equation of {selection.column!r}"


def hot_deck(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each gap filled with one of its own variable's observed values."""
    filled = values.copy()
    for row in filled:
        gaps = np.isnan(row)
        row[gaps] = rng.choice(row[~gaps], gaps.sum())
    return filled
