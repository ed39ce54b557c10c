"""p(predictors) p(outcome | predictors) p(auxiliaries | both), each a chain of regressions.

The factorisation is that of Ibrahim, Chen and Lipsitz (2002) and Enders, Du and Keller (2020).

One completion of the table is a vector of `cells`. It holds the missing cells, then the hidden
ones (those that are censored or latent), and then the thresholds of each latent variable.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayes_missing import families
from bayes_missing.errors import DataError
from bayes_missing.factored import knots, trees
from bayes_missing.factored.at_risk import decisions_of
from bayes_missing.factored.parts import (
    Added,
    ChainEquation,
    Clustering,
    Feature,
    NamedRegression,
    Variable,
)
from bayes_missing.model.problem import Problem

__all__ = ["Bounds", "FactoredModel", "Variable", "held_values", "hot_deck"]


class Bounds(NamedTuple):
    """The cells of one variable that are known only to lie in an interval."""

    edges: np.ndarray  # as the model holds the variable
    lower: np.ndarray  # for each row, the position of its lower edge, or -1


@dataclass(frozen=True, eq=False)
class FactoredModel:
    problem: Problem  # the table, and the assumptions as they were resolved against it
    variables: list[Variable]
    features: list[Feature]
    equations: list[ChainEquation]
    outcome: int | None  # a position among the equations
    term_names: list[str]  # of the outcome's terms
    added: list[Added] = field(default_factory=list)
    clusterings: list[Clustering] = field(default_factory=list)  # from level 1
    named: ChainEquation | None = None  # the outcome's regression, if no equation is that very one
    score: Variable | None = None  # an outcome that is no column: a scale, or a time and event
    # Of several equations, all but the last. That one has the fields above.
    earlier_outcomes: list[NamedRegression] = field(default_factory=list)

    @cached_property
    def regressions(self) -> list["FactoredModel"]:
        """The same chain once for each of the user's equations, as if that were the only one."""
        if not self.earlier_outcomes:
            return [] if self.outcome is None else [self]
        assert self.outcome is not None
        last = NamedRegression(self.outcome, self.term_names, self.named, self.score)
        spec = self.problem.spec
        return [
            replace(
                self,
                problem=replace(self.problem, spec=replace(spec, outcomes=(outcome,))),
                earlier_outcomes=[],
                **regression._asdict(),
            )
            for outcome, regression in zip(
                spec.outcomes, [*self.earlier_outcomes, last], strict=True
            )
        ]

    @cached_property
    def values(self) -> np.ndarray:
        """A row for each column, selection indicator and added variable; NaN where unknown."""
        held = held_values(self.problem, self.variables, self.clusterings)
        unknown = np.full(self.problem.rows, np.nan)
        added = [unknown if variable.given is None else variable.given for variable in self.added]
        return self.with_derived(np.array([*held, *added]))

    @property
    def first_added(self) -> int:
        return len(self.variables) + len(self.problem.selections)

    @cached_property
    def levels(self) -> list[Clustering]:
        return [Clustering("row", np.arange(self.problem.rows)), *self.clusterings]

    @cached_property
    def level_of(self) -> list[int]:
        """For each row of `values`."""
        selected = [
            self.problem.columns.index(equation.column) for equation in self.problem.selections
        ]
        columns = [*self.variables, *(self.variables[j] for j in selected)]
        return [variable.level for variable in columns] + [
            variable.level for variable in self.added
        ]

    @cached_property
    def gaps(self) -> tuple[np.ndarray, ...]:
        """The variable and the row of each missing cell, variable by variable."""
        return np.nonzero(np.isnan(self.problem.table.values.T))

    @property
    def is_counted_gap(self) -> np.ndarray:
        """Mark the unknown cells of `values`, except in rows of weight 0."""
        return np.asarray(np.isnan(self.values) & self.problem.is_counted)

    @cached_property
    def bounds(self) -> dict[int, Bounds]:
        """Of the censored columns, and of the latent variables that categories cut."""
        found = {}
        for variable in self.variables:
            j = variable.position
            if variable.latent is not None:
                thresholds = self.thresholds_of(variable)
                codes = np.nan_to_num(self.values[j], nan=-1).astype(int)
                found[variable.latent] = Bounds(np.r_[-np.inf, thresholds, np.inf], codes)
            elif not variable.levels and variable.name in self.problem.types:
                found[j] = self._intervals(variable)
        return found

    def _intervals(self, variable: Variable) -> Bounds:
        recorded = self.levels[variable.level].spread(
            self.problem.table.values[:, variable.position]
        )
        edges, rows, bins = self.problem.kinds[variable.position].intervals(recorded)
        lower = np.full(len(recorded), -1)
        lower[rows] = bins
        with np.errstate(divide="ignore"):  # the log of a floor
            return Bounds(variable.held(np.clip(edges, variable.floor, None)), lower)

    @cached_property
    def is_hidden(self) -> np.ndarray:
        """(variable, row): whether a value is censored or latent."""
        is_hidden = np.zeros(self.values.shape, bool)
        is_hidden[self.first_added :] = np.array([variable.is_latent for variable in self.added])[
            :, None
        ]
        for j, bounds in self.bounds.items():
            is_hidden[j] |= bounds.lower >= 0
        return is_hidden

    @cached_property
    def hidden(self) -> tuple[np.ndarray, ...]:
        """The variable and the row of each hidden cell. A cluster's is in its first row."""
        is_first = np.zeros((len(self.levels), self.problem.rows), bool)
        for marks, level in zip(is_first, self.levels, strict=True):
            marks[level.first_rows] = True
        return np.nonzero(self.is_hidden & is_first[self.level_of])

    @cached_property
    def threshold_places(self) -> dict[int, slice]:
        """Where each latent variable's thresholds are in a completion."""
        places, end = {}, len(self.gaps[0]) + len(self.hidden[0])
        for equation in self.equations:
            if count := len(equation.thresholds):
                places[equation.response], end = slice(end, end + count), end + count
        return places

    @cached_property
    def cell_count(self) -> int:
        """The length of a completion."""
        thresholds = sum(len(equation.thresholds) for equation in self.equations)
        return len(self.gaps[0]) + len(self.hidden[0]) + thresholds

    @cached_property
    def equation_of(self) -> dict[int, int]:
        """The position of the equation of each variable that has one."""
        return {equation.response: k for k, equation in enumerate(self.equations)}

    @property
    def is_named_sampled(self) -> bool:
        """Whether the draws hold the outcome's regression. If not, completed tables give it."""
        return self.named is None

    @property
    def outcome_equation(self) -> ChainEquation:
        assert self.outcome is not None
        return self.named or self.equations[self.outcome]

    @property
    def outcome_variable(self) -> Variable:
        return self.score or self.variables[self.outcome_equation.response]

    @cached_property
    def cluster_means(self) -> dict[int, int]:
        """The position of the latent cluster mean of each variable that has one."""
        numbered = enumerate(self.added, self.first_added)
        return {added.mean_of: j for j, added in numbered if added.mean_of is not None}

    def thresholds_of(self, variable: Variable) -> np.ndarray:
        assert variable.latent is not None
        return self.equations[self.equation_of[variable.latent]].thresholds

    @cached_property
    def slots(self) -> list[slice]:
        """Each equation's place in a draw."""
        sizes = [len(equation.is_drawn) for equation in self.equations]
        ends = np.cumsum(sizes, dtype=int).tolist()
        return [slice(end - size, end) for size, end in zip(sizes, ends, strict=True)]

    @cached_property
    def outcome_slots(self) -> np.ndarray:
        """The places in a draw of the user's equations."""
        places = np.arange(self.slots[-1].stop)
        return np.concatenate(
            [places[self.slots[regression.outcome or 0]] for regression in self.regressions]
        )

    def unpacked(self, k: int, draw: np.ndarray) -> tuple[np.ndarray, float]:
        """Return equation k's coefficients in one draw, and its residual SD, or 1."""
        equation, held = self.equations[k], draw[self.slots[k]]
        coef, kept = equation.fixed.copy(), equation.kept
        coef.flat[kept] = held[: len(kept)]
        return coef, float(np.exp(held[len(kept)])) if equation.is_normal else 1.0

    def linear_predictors(self, k: int, draw: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return those of equation k in one draw, for the rows of a completed table."""
        design = self.design(values, self.equations[k].features)
        return np.asarray(self.unpacked(k, draw)[0] @ design)

    def log_density(self, k: int, draw: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return that of each completed row's response in equation k, up to a constant."""
        equation, sigma = self.equations[k], self.unpacked(k, draw)[1]
        response, eta = values[equation.response], self.linear_predictors(k, draw, values)
        return equation.family.density_and_score(response / sigma, eta / sigma, equation.knots)[0]

    def replicate(
        self, k: int, draw: np.ndarray, values: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw a fresh response of equation k for each completed row, as the model holds it."""
        equation, sigma = self.equations[k], self.unpacked(k, draw)[1]
        eta, level = self.linear_predictors(k, draw, values), self.levels[equation.level]
        drawn = equation.family.draw(eta.take(level.first_rows, 1) / sigma, equation.knots, rng)
        return sigma * drawn[level.of_row]

    @cached_property
    def hidden_sources(self) -> np.ndarray:
        """For each True of `is_hidden` in turn, the position of its value in a completion."""
        position = np.zeros(self.values.shape, int)
        position[self.hidden] = len(self.gaps[0]) + np.arange(len(self.hidden[0]))
        for j, level in enumerate(self.level_of):
            if level:
                position[j] = position[j, self.levels[level].first_rows][self.levels[level].of_row]
        return position[self.is_hidden]

    def completed(self, cells: np.ndarray) -> np.ndarray:
        """Return `values` with nothing unknown."""
        values = self.values.copy()
        values[self.gaps] = cells[: len(self.gaps[0])]
        if len(self.hidden_sources):
            values[self.is_hidden] = cells[self.hidden_sources]
        return self.with_derived(values)

    def with_derived(self, values: np.ndarray) -> np.ndarray:
        """Compute in place the variables that are functions of others."""
        for j, added in enumerate(self.added, self.first_added):
            if added.tree is not None:
                is_known = ~np.isnan(values[trees.positions_in(added.tree)]).any(axis=0)
                values[j] = np.where(is_known, trees.evaluated([added.tree], values)[0], np.nan)
        return values

    def recorded(self, cells: np.ndarray) -> np.ndarray:
        """Return the missing cells, along the last axis, as a `Table` holds them."""
        cells = cells[..., : len(self.gaps[0])]
        result = np.empty(cells.shape)
        for variable in self.variables:
            of_column = self.gaps[0] == variable.position
            result[..., of_column] = variable.recorded(cells[..., of_column])
        for equation in self.equations:
            if equation.family == families.SINH_ARCSINH:
                # A draw on a pile is that very value, with no rounding error.
                j, recorded = equation.response, self.problem.table.values[:, equation.response]
                held = self.variables[j].held(recorded)
                for pile in knots.piles(held[~np.isnan(held)]):
                    result[(cells == pile) & (self.gaps[0] == j)] = recorded[
                        (held == pile).argmax()
                    ]
        return result

    def uncensored(self, cells: np.ndarray) -> np.ndarray:
        """Return a completed table's values, with each censored cell drawn from past its limit."""
        table, values = self.problem.table.values.T.copy(), self.completed(cells)
        for variable in self.variables:
            j = variable.position
            table[j, self.is_hidden[j]] = variable.recorded(values[j, self.is_hidden[j]])
        table[self.gaps] = self.recorded(cells)
        return table.T

    def moved(self, cells: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """Add `shifts` to the missing cells, in the data's units or in SDs of a latent variable."""
        result = cells.copy()
        for j in np.unique(self.gaps[0][shifts != 0]).tolist():
            variable, places = self.variables[j], np.flatnonzero(self.gaps[0] == j)
            if variable.latent is not None:
                self._move_latent(result, variable.latent, places, shifts[places])
                continue
            recorded = variable.recorded(cells[places]) + shifts[places]
            if variable.floor is not None and recorded.min() <= variable.floor:
                raise DataError(
                    f"This Shift takes missing values of {variable.name!r} to {variable.floor:g} "
                    "or below, where the formula is undefined. Use bm.Selection, or add the "
                    "transformed column to the data and shift that."
                )
            result[places] = variable.held(recorded)
            if j in self.cluster_means:
                change = np.zeros(self.problem.rows)
                change[self.gaps[1][places]] = result[places] - cells[places]
                result[self._sources(self.cluster_means[j])] += self.levels[1].means(change)
        return result

    def _sources(self, latent: int) -> np.ndarray:
        """Find where a latent variable's value for each row is in a completion."""
        first = self.is_hidden[:latent].sum()
        return self.hidden_sources[first : first + self.problem.rows]

    def _move_latent(
        self, cells: np.ndarray, latent: int, places: np.ndarray, shifts: np.ndarray
    ) -> None:
        sources = self._sources(latent)
        mean = np.average(cells[sources], weights=self.problem.row_weights)
        sd = np.sqrt(np.average((cells[sources] - mean) ** 2, weights=self.problem.row_weights))
        moved = sources[self.gaps[1][places]]
        cells[moved] += sd * shifts
        cells[places] = np.searchsorted(cells[self.threshold_places[latent]], cells[moved])

    def design(self, values: np.ndarray, features: list[int] | None = None) -> np.ndarray:
        """Return (feature, row), of all the features by default."""
        chosen = self.features if features is None else [self.features[f] for f in features]
        return trees.evaluated((feature.tree for feature in chosen), values)

    def has_observed(self, features: list[int], *others: int) -> np.ndarray:
        """Say for each row whether it has every column of those features, and the `others`."""
        used = {j for f in features for j in trees.positions_in(self.features[f].tree)}
        used |= {j for j, mean in self.cluster_means.items() if mean in used}
        latent = {j for j, added in enumerate(self.added, self.first_added) if added.is_latent}
        return ~np.isnan(self.values[list({*used, *others} - latent)]).any(axis=0)

    def column_of(self, position: int) -> Variable | None:
        """Return the column that a variable is, or whose categories cut it."""
        return next((v for v in self.variables if position in (v.position, v.latent)), None)

    def describe_response(self, equation: ChainEquation) -> str:
        if column := self.column_of(equation.response):
            return f"the model of {column.name!r}"
        if equation.response >= self.first_added:
            return f"the model of {self.added[equation.response - self.first_added].name}"
        selection = self.problem.selections[equation.response - len(self.variables)]
        return f"the selection equation of {selection.column!r}"


def held_values(
    problem: Problem, variables: Sequence[Variable], clusterings: Sequence[Clustering]
) -> np.ndarray:
    """Return a row for each column, then each selection's indicator, with NaN in the gaps."""
    held = np.array(
        [variable.held(problem.table.values[:, variable.position]) for variable in variables]
    )
    for j, variable in enumerate(variables):
        if variable.level:
            held[j] = clusterings[variable.level - 1].spread(held[j])
    indicators = (
        decisions_of(problem, one, variables[problem.columns.index(one.column)], clusterings)
        for one in problem.selections
    )
    return np.vstack([held, *(found.response for found in indicators)])


def hot_deck(values: np.ndarray, is_counted: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Fill each gap with one of its own variable's values in the counted rows."""
    filled = values.copy()
    for row in filled:
        gaps = np.isnan(row)
        row[gaps] = rng.choice(row[~gaps & is_counted], gaps.sum())
    return filled
