"""A checked table with the user's assumptions, standardised and laid out for the kernels."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from bayes_missing.assumptions import (
    ColumnType,
    Normal,
    Selection,
    Shift,
    Truncated,
)
from bayes_missing.likelihood.blocks import (
    ALONE,
    COUPLED,
    EXACT,
    MISSING,
    Blocks,
    Cells,
    group,
    plain_cells,
    stack,
)
from bayes_missing.likelihood.structure import Structure
from bayes_missing.model import column_types
from bayes_missing.table.covariates import DesignMatrix, no_design
from bayes_missing.table.table import Table


class Term(NamedTuple):
    """One term of a selection equation."""

    name: Hashable
    position: int
    centre: float
    scale: float


@dataclass(frozen=True, eq=False)
class Problem:
    """Everything that FIML and the posterior both start from."""

    table: Table
    types: dict[Hashable, ColumnType]
    covariates: DesignMatrix
    selectors: DesignMatrix  # complete columns that enter selection equations as recorded
    selections: tuple[Selection, ...]
    shifts: tuple[Shift, ...]
    centre: np.ndarray  # the observed mean and SD of each column
    scale: np.ndarray
    recorded: Blocks  # the values as recorded, standardised, under MAR

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return self.table.columns

    @property
    def p(self) -> int:
        return len(self.table.columns)

    @property
    def n(self) -> int:
        """The rows that carry information."""
        return round(self.blocks.counts.clip(0).sum())

    @property
    def is_plain(self) -> bool:
        """Whether the likelihood is that of continuous columns under MAR."""
        return not (self.types or self.selections)

    @property
    def discrete(self) -> np.ndarray:
        return np.array([name in self.table.levels for name in self.columns])

    @property
    def truncated(self) -> np.ndarray:
        return np.array([isinstance(self.types.get(name), Truncated) for name in self.columns])

    @property
    def units(self) -> tuple[np.ndarray, np.ndarray]:
        """The centre and scale of the model's columns. A latent column has no other units."""
        return np.where(self.discrete, 0.0, self.centre), np.where(self.discrete, 1.0, self.scale)

    @property
    def log_jacobian(self) -> float:
        """What takes the log-likelihood from standardised units to the data's."""
        exact = self.blocks.counts.clip(0) @ self.blocks.observed[:, : self.p]
        return -float(exact @ np.log(self.units[1]))

    @property
    def mechanisms(self) -> tuple[Selection | Shift, ...]:
        return (*self.selections, *self.shifts)

    @property
    def rows(self) -> int:
        """All rows of the table, the empty ones too."""
        return self.table.rows

    @property
    def observed_counts(self) -> np.ndarray:
        return (self.recorded.counts @ self.recorded.observed).round().astype(int)

    @property
    def shift_cells(self) -> list[tuple[int, int]]:
        """Each group of cells that moves together, as (position in `shifts`, column)."""
        return [
            (s, self.columns.index(name))
            for s, shift in enumerate(self.shifts)
            for name in shift.columns
        ]

    @property
    def shifted(self) -> np.ndarray:
        """For each row and each of `shift_cells`, whether that cell is missing and moves."""
        gaps = np.isnan(self.table.values)
        return np.column_stack([gaps[:, j] & self.shifts[s].where for s, j in self.shift_cells])

    def gather[T](self, function: Callable[["Problem"], T]) -> list[T]:
        """Apply `function` to each piece of the rows. A table in memory is one piece."""
        return [function(self)]

    def under(self, *mechanism: Selection | Shift) -> Self:
        """The same problem with other slopes or deltas for its own, resolved, mechanisms."""
        other = replace(
            self,
            selections=tuple(each for each in mechanism if isinstance(each, Selection)),
            shifts=tuple(each for each in mechanism if isinstance(each, Shift)),
        )
        vars(other).update(blocks=self.blocks)
        return other

    def under_mar(self) -> Self:
        return replace(self, selectors=no_design(self.rows), selections=(), shifts=())

    @cached_property
    def terms(self) -> list[list[Term]]:
        """The predictors and instruments of each selection equation."""
        start = self.p + len(self.selections) + 1
        known: dict[Hashable, list[Term]] = {
            name: [Term(name, j, self.units[0][j], self.units[1][j])]
            for j, name in enumerate(self.columns)
        }
        for part in (self.covariates, self.selectors):
            for owner in part.owners:
                known[owner] = [
                    Term(part.terms[k], start + k, part.centre[k], part.scale[k])
                    for k in part.terms_of(owner)
                ]
            start += len(part.terms)
        return [
            [term for name in (*(each.predictors or ()), *each.instruments) for term in known[name]]
            for each in self.selections
        ]

    @cached_property
    def _intervals(self) -> dict[int, column_types.Intervals]:
        """By position in z, with bins that count from the start of all edges."""
        found = {
            j: column_types.intervals(
                self.types[name], self.table.values[:, j], self.centre[j], self.scale[j]
            )
            for j, name in enumerate(self.columns)
            if name in self.types
        }
        for k, selection in enumerate(self.selections):
            seen = ~np.isnan(self.table.values[:, self.columns.index(selection.column)])
            edges = np.array([-np.inf, 0.0, np.inf])
            found[self.p + k] = column_types.Intervals(edges, np.ones_like(seen), seen.astype(int))
        return found

    @cached_property
    def _first_edge(self) -> np.ndarray:
        sizes = np.zeros(self.p + len(self.selections), np.int64)
        sizes[list(self._intervals)] = [len(each.edges) for each in self._intervals.values()]
        return np.cumsum(sizes) - sizes

    @cached_property
    def structure(self) -> Structure:
        size, q = self.p + len(self.selections), 1 + len(self.covariates.terms)
        free = np.zeros((len(self.selections), size + q + len(self.selectors.terms)), bool)
        free[:, size] = True
        for k, terms in enumerate(self.terms):
            free[k, [term.position for term in terms]] = True
        priors = np.array([_slope_prior(each.slope) for each in self.selections]).reshape(-1, 2)
        return Structure(
            q,
            np.concatenate([[], *(each.edges for each in self._intervals.values())]),
            self._first_edge[: self.p] + 1,
            np.array([len(self.table.levels.get(name, "-")) - 1 for name in self.columns]),
            np.array([self.columns.index(each.column) for each in self.selections], np.int64),
            free,
            priors[:, 0].copy(),
            priors[:, 1].copy(),
        )

    @cached_property
    def cells(self) -> Cells:
        """Every row of the table, uncollapsed."""
        rows, (centre, scale) = len(self.table.values), self.units
        indices = np.full((rows, len(self.selections)), np.nan)
        values, status, bins, weights = plain_cells(
            np.hstack([(self.table.values - centre) / scale, indices]),
            np.hstack([np.ones((rows, 1)), self.covariates.values, self.selectors.values]),
        )
        if self._intervals:
            bins = np.zeros(status.shape, np.int32)
        for j, each in self._intervals.items():
            values[each.rows, j], status[each.rows, j] = 0.0, COUPLED
            bins[each.rows, j] = self._first_edge[j] + each.bins
        for k, j in enumerate(self.structure.selected):
            inputs = np.r_[j, np.flatnonzero(self.structure.free[k, : self.p])]
            status[(status[:, inputs] == EXACT).all(axis=1), self.p + k] = ALONE
        return Cells(values, status, bins, weights)

    @cached_property
    def admission(self) -> Cells:
        """For each row, the event that a row with its covariates survives the truncation."""
        values, status, bins, weights = (np.zeros_like(part) for part in self.cells)
        size, q = status.shape[1], self.structure.q
        values[:, size : size + q] = self.cells.values[:, size : size + q]
        where = np.flatnonzero(self.truncated)
        status[:, where], bins[:, where] = COUPLED, self._first_edge[where] + 1
        return Cells(values, status, bins, weights + 1)

    @cached_property
    def blocks(self) -> Blocks:
        """The rows as the likelihood reads them."""
        if self.is_plain:
            return self.recorded
        cells = _informative(self.cells)
        if self.truncated.any():
            _, first, counts = np.unique(
                self.admission.values, axis=0, return_index=True, return_counts=True
            )
            cells = stack(cells, self.admission.take(first)._replace(weights=-1.0 * counts))
        return group(cells)


def recorded_blocks(
    values: np.ndarray, centre: np.ndarray, scale: np.ndarray, covariates: DesignMatrix
) -> Blocks:
    return group(_informative(recorded_cells(values, centre, scale, covariates)))


def recorded_cells(
    values: np.ndarray, centre: np.ndarray, scale: np.ndarray, covariates: DesignMatrix
) -> Cells:
    """The values as recorded, all taken as continuous."""
    constant = np.ones((len(values), 1))
    return plain_cells((values - centre) / scale, np.hstack([constant, covariates.values]))


def _informative(cells: Cells) -> Cells:
    keep = (cells.status != MISSING).any(axis=1)
    return cells if keep.all() else cells.take(keep)


def _slope_prior(slope: Any) -> tuple[float, float]:
    if isinstance(slope, Normal):
        return slope.mean, slope.sd
    if slope == "free":
        return 0.0, np.inf
    return (slope if isinstance(slope, float) else 0.0), 0.0
