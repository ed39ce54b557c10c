"""A checked table with the user's assumptions, standardised and laid out for the kernels."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import add
from typing import Any, NamedTuple, Self

import numpy as np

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
from bayes_missing.likelihood.case_weights import weighted_blocks
from bayes_missing.likelihood.pair_sums import pair_sums
from bayes_missing.likelihood.structure import Structure
from bayes_missing.model.column_type import ColumnType, Intervals, Types, type_of
from bayes_missing.model.layout import Layout
from bayes_missing.model.mechanism import (
    Equation,
    Mechanism,
    Offset,
    equations_of,
    offsets_of,
)
from bayes_missing.model.normal import Normal
from bayes_missing.model.prior import Scales
from bayes_missing.model.scale import Composite
from bayes_missing.model.spec import Spec
from bayes_missing.runtime.seeds import digest
from bayes_missing.table.clusters import Clusters
from bayes_missing.table.covariates import DesignMatrix, no_design
from bayes_missing.table.grouping import rows_by_group
from bayes_missing.table.row_masks import row_mask
from bayes_missing.table.sampling_design import SamplingDesign
from bayes_missing.table.shape import Shape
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
    spec: Spec  # resolved against the table
    covariates: DesignMatrix
    selectors: DesignMatrix  # complete columns that enter selection equations as recorded
    centre: np.ndarray  # the observed mean and SD of each column
    scale: np.ndarray
    recorded: Blocks  # the values as recorded, standardised, under MAR
    fingerprint: int

    @property
    def types(self) -> Types:
        return self.spec.types

    @property
    def kinds(self) -> list[ColumnType]:
        """The type of every column."""
        return [type_of(self.types, name) for name in self.columns]

    @property
    def mechanisms(self) -> tuple[Mechanism, ...]:
        return self.spec.mechanisms

    @cached_property
    def selections(self) -> list[Equation]:
        return equations_of(self.mechanisms)

    @cached_property
    def shifts(self) -> list[Offset]:
        return offsets_of(self.mechanisms)

    @cached_property
    def clusters(self) -> Clusters:
        """Of a problem with `multilevel`."""
        return Clusters(self.table, self.spec.multilevel)

    @property
    def layout(self) -> Layout:
        terms = len(self.covariates.terms), len(self.selectors.terms)
        return Layout(self.p, len(self.selections), *terms)

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return self.table.columns

    @property
    def p(self) -> int:
        return len(self.table.columns)

    @property
    def n(self) -> int:
        """The rows that carry information."""
        if self.is_weighted:
            return int(np.count_nonzero(_informative(self.weighted(self.cells)).weights))
        return round(self.blocks.counts.clip(0).sum())

    @property
    def design(self) -> SamplingDesign | None:
        return self.table.design

    @property
    def is_weighted(self) -> bool:
        return self.design is not None and self.design.is_weighted

    @property
    def row_weights(self) -> np.ndarray:
        """The power of each row's likelihood. `cells` and `recorded` count every row once."""
        return self.design.row_weights if self.design else np.ones(self.rows)

    @cached_property
    def is_counted(self) -> np.ndarray:
        """For each row, whether it has a weight. One of weight 0 must move no result."""
        return self.row_weights > 0

    @cached_property
    def relative_weights(self) -> np.ndarray:
        """The weights with a mean of 1, for averages over the rows."""
        return self.row_weights / self.row_weights.mean()

    def weighted(self, cells: Cells) -> Cells:
        """Cells of all the rows, under their weights."""
        return cells._replace(weights=self.row_weights)

    @cached_property
    def group_rows(self) -> dict[Hashable, np.ndarray]:
        """The positions of each group's rows. Empty without `group`."""
        return {} if self.spec.group is None else rows_by_group(self.table.frame, self.spec.group)

    @property
    def is_plain(self) -> bool:
        """Whether the likelihood is that of continuous columns under MAR."""
        return not (self.types or self.selections)

    @property
    def discrete(self) -> np.ndarray:
        return np.array([name in self.table.levels for name in self.columns])

    @property
    def truncated(self) -> np.ndarray:
        return np.array([kind.admitted is not None for kind in self.kinds])

    @cached_property
    def units(self) -> tuple[np.ndarray, np.ndarray]:
        """The centre and scale of the model's columns. A latent column has no other units."""
        return np.where(self.discrete, 0.0, self.centre), np.where(self.discrete, 1.0, self.scale)

    @property
    def log_jacobian(self) -> float:
        """What takes the log-likelihood from standardised units to the data's."""
        exact = self.blocks.counts.clip(0) @ self.blocks.observed[:, : self.p]
        return -float(exact @ np.log(self.units[1]))

    @property
    def rows(self) -> int:
        """All rows of the table, the empty ones too."""
        return self.table.rows

    @property
    def unused_columns(self) -> list[Hashable]:
        """Those of the input that have no part in the model."""
        used = (*self.columns, *self.spec.unmodelled)
        return (
            [name for name in self.table.frame if name not in used] if self.table.has_rows else []
        )

    @cached_property
    def counted(self) -> Blocks:
        """`recorded`, without the rows of weight 0."""
        if self.design is None or self.is_counted.all():
            return self.recorded
        return recorded_blocks(self.table.counted_values, self.centre, self.scale, self.covariates)

    @property
    def recorded_counts(self) -> np.ndarray:
        """The values of each column, in all the rows."""
        return _seen_by_column(self.recorded)

    @property
    def observed_counts(self) -> np.ndarray:
        """The values of each column, in the rows that have a weight."""
        return _seen_by_column(self.counted)

    @property
    def counted_rows(self) -> int:
        return int(self.is_counted.sum()) if self.design else self.rows

    @property
    def gap_counts(self) -> np.ndarray:
        """The gaps of each column, in the rows that have a weight."""
        return self.counted_rows - self.observed_counts

    @cached_property
    def shared_rows(self) -> np.ndarray:
        """The rows that have both of each pair, among the columns, then the covariates' terms."""
        blocks = self.counted
        known = np.ones((len(blocks.counts), len(self.covariates.terms)), bool)
        observed = np.hstack([blocks.observed, known])
        return ((observed.T * blocks.counts) @ observed).round()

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
        masks = [row_mask(shift.where, self.table.frame) for shift in self.shifts]
        return np.column_stack([gaps[:, j] & masks[s] for s, j in self.shift_cells])

    def scores(self, j: int) -> np.ndarray:
        """What each of discrete column j's categories in the model counts as in a mean."""
        kind, levels = self.kinds[j], self.table.levels[self.columns[j]]
        declared = list(kind.categories and kind.categories.levels or levels)
        return kind.scores()[[declared.index(level) for level in levels]]

    def score_ends(self, name: Hashable) -> tuple[float, float]:
        """The scores of a discrete column's first and last declared category."""
        first, last = self.types[name].scores()[[0, -1]]
        return float(first), float(last)

    @cached_property
    def composites(self) -> dict[Hashable, Composite]:
        """Each scale's score. A discrete item enters as `with_indicators` recodes it."""
        found = {}
        for name, scale in self.spec.scales.items():
            ends = {item: self.score_ends(item) for item in scale.items if item in self.types}
            found[name] = scale.composite({**self.table.recoded, **ends})
        return found

    def category_counts(self, j: int) -> np.ndarray:
        """The rows in each category of column j; none if it is not discrete."""
        if not (levels := self.table.levels.get(self.columns[j])):
            return np.empty(0, int)
        codes = self.table.values[self.table.counted, j]
        return np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(levels))

    @cached_property
    def prior_scales(self) -> Scales:
        centre, scale = np.zeros(self.p), np.ones(self.p)
        for name, kind in self.types.items():
            j = self.columns.index(name)
            if typical := kind.typical(self.table.values[self.table.counted, j]):
                centre[j] = (typical[0] - self.centre[j]) / self.scale[j]
                scale[j] = typical[1] / self.scale[j]
        design_corr = np.eye(self.layout.width - self.layout.constant)
        if len(design_corr) > 1:
            terms = np.hstack([self.covariates.values, self.selectors.values])
            terms = terms[self.table.counted]
            design_corr[1:, 1:] = terms.T @ terms / (len(terms) - 1)
        counts = [self.category_counts(j) for j in range(self.p)]
        return Scales(self.discrete, centre, scale, design_corr, counts)

    def reduce[T](self, function: Callable[["Problem"], T], join: Callable[[T, T], T]) -> T:
        """Apply `function` to each piece of the rows, and `join` the results in order.

        A table in memory is one piece.
        """
        return function(self)

    def gather[T](self, function: Callable[["Problem"], T]) -> list[T]:
        """The result for each piece."""
        return self.reduce(partial(_in_list, function), add)

    @cached_property
    def row_sample(self) -> np.ndarray:
        """The recorded values and covariates of some rows, less their centres. In memory, all."""
        covariates = self.covariates.values * self.covariates.scale
        return np.hstack([self.table.values - self.units[0], covariates])[self.table.counted]

    def under(self, **changes: Any) -> Self:
        """The same problem with another prior, or other values for its own mechanisms."""
        return replace(self, spec=replace(self.spec, **changes))

    def under_mar(self) -> Self:
        return replace(self.under(mechanisms=()), selectors=no_design(self.rows))

    @cached_property
    def terms(self) -> list[list[Term]]:
        """The predictors and instruments of each selection equation."""
        start = self.layout.covariates.start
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
            [term for name in (*equation.predictors, *equation.instruments) for term in known[name]]
            for equation in self.selections
        ]

    @cached_property
    def _intervals(self) -> dict[int, Intervals]:
        """By position in z, on the standardised scale."""
        found = {j: self._of_column(j) for j, name in enumerate(self.columns) if name in self.types}
        for k, selection in enumerate(self.selections):
            applies, seen = selection.outcomes(self.table)
            edges = np.array([-np.inf, 0.0, np.inf])
            found[self.p + k] = Intervals(edges, applies, seen[applies].astype(int))
        return found

    def _of_column(self, j: int) -> Intervals:
        kind, values = self.kinds[j], self.table.values[:, j]
        if kind.is_discrete:
            from scipy.special import ndtri

            seen, counts = ~np.isnan(values), self.category_counts(j) + 0.5
            starts = ndtri(np.cumsum(counts)[:-1] / counts.sum())
            return Intervals(np.r_[-np.inf, starts, np.inf], seen, values[seen].astype(np.int32))
        edges, rows, bins = kind.intervals(values)
        if kind.admitted:
            edges = np.array([-np.inf, *kind.admitted, np.inf])
        return Intervals((np.asarray(edges) - self.centre[j]) / self.scale[j], rows, bins)

    @cached_property
    def _first_edge(self) -> np.ndarray:
        sizes = np.zeros(self.layout.constant, np.int64)
        sizes[list(self._intervals)] = [
            len(intervals.edges) for intervals in self._intervals.values()
        ]
        return np.cumsum(sizes) - sizes

    @cached_property
    def structure(self) -> Structure:
        layout = self.layout
        free = np.zeros((layout.equations, layout.width), bool)
        free[:, layout.constant] = True
        for k, terms in enumerate(self.terms):
            free[k, [term.position for term in terms]] = True
        priors = np.array([_slope_prior(equation.slope) for equation in self.selections]).reshape(
            -1, 2
        )
        return Structure(
            1 + layout.covariate_terms,
            np.concatenate([[], *(intervals.edges for intervals in self._intervals.values())]),
            self._first_edge[: self.p] + 1,
            np.array([max(len(self.table.levels.get(name, ())) - 1, 0) for name in self.columns]),
            np.array(
                [self.columns.index(equation.column) for equation in self.selections], np.int64
            ),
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
        for j, intervals in self._intervals.items():
            values[intervals.rows, j], status[intervals.rows, j] = 0.0, COUPLED
            bins[intervals.rows, j] = self._first_edge[j] + intervals.bins
        for k, j in enumerate(self.structure.selected):
            inputs = np.r_[j, np.flatnonzero(self.structure.free[k, : self.p])]
            is_alone = (status[:, inputs] == EXACT).all(axis=1) & (status[:, self.p + k] == COUPLED)
            status[is_alone, self.p + k] = ALONE
        return Cells(values, status, bins, weights)

    def cells_of(self, rows: np.ndarray | slice) -> Cells:
        """Some of `cells`. Plain ones are made on their own, so a long table is not held twice."""
        if not self.is_plain:
            return self.cells.take(rows)
        values, covariates = (
            part[rows] if isinstance(rows, slice) else part.take(rows, axis=0)  # thrice as fast
            for part in (self.table.values, self.covariates.values)
        )
        return recorded_cells(values, self.centre, self.scale, covariates)

    def blocks_of(self, rows: np.ndarray | slice) -> Blocks:
        """Some of `cells`, uncollapsed. A table that is asked for whole is short, so it is kept."""
        positions = np.arange(*rows.indices(self.rows)) if isinstance(rows, slice) else rows
        if len(positions) == self.rows and (positions == np.arange(self.rows)).all():
            return self._uncollapsed
        return group(self.cells_of(rows), collapse=False)

    @cached_property
    def _uncollapsed(self) -> Blocks:
        return group(self.cells_of(slice(None)), collapse=False)

    @cached_property
    def admission(self) -> Cells:
        """For each row, the event that a row with its covariates survives the truncation."""
        values, status, bins, weights = (np.zeros_like(part) for part in self.cells)
        values[:, self.layout.design] = self.cells.values[:, self.layout.design]
        where = np.flatnonzero(self.truncated)
        status[:, where], bins[:, where] = COUPLED, self._first_edge[where] + 1
        return Cells(values, status, bins, weights + 1)

    @cached_property
    def blocks(self) -> Blocks:
        """The rows as the likelihood reads them."""
        if self.is_plain and not self.is_weighted:
            return self.recorded
        cells = _informative(self.weighted(self.cells))
        if self.truncated.any():
            _, first, which = np.unique(
                self.admission.values, axis=0, return_index=True, return_inverse=True
            )
            counts = np.bincount(which, self.row_weights)
            cells = stack(cells, self.admission.take(first)._replace(weights=-counts))
        return weighted_blocks(cells) if self.is_weighted else group(cells)


def _in_list[T](function: Callable[[Problem], T], piece: Problem) -> list[T]:
    return [function(piece)]


def _seen_by_column(blocks: Blocks) -> np.ndarray:
    return (blocks.counts @ blocks.observed).round().astype(int)


def fingerprint(shape: Shape, recorded: Blocks) -> int:
    """Tells tables apart, whatever the order of their rows, their pieces, units and rounding."""
    sums = pair_sums(recorded)
    standardised = np.r_[shape.skew_and_kurtosis.ravel(), np.nansum(sums.corr)]
    # In steps of about a hundredth of their sampling error.
    steps = standardised * 30 * np.sqrt(recorded.counts.sum())
    return digest(np.r_[sums.rows.ravel(), steps])


def recorded_blocks(
    values: np.ndarray, centre: np.ndarray, scale: np.ndarray, covariates: DesignMatrix
) -> Blocks:
    return group(_informative(recorded_cells(values, centre, scale, covariates.values)))


def recorded_cells(
    values: np.ndarray, centre: np.ndarray, scale: np.ndarray, covariates: np.ndarray
) -> Cells:
    """The values as recorded, all taken as continuous."""
    standardised = np.array(values, order="F")  # NumPy is slow along a short axis
    standardised -= centre
    standardised /= scale
    return plain_cells(standardised, np.hstack([np.ones((len(values), 1)), covariates]))


def _informative(cells: Cells) -> Cells:
    keep = np.asfortranarray(cells.status != MISSING).any(axis=1)
    return cells if keep.all() else cells.take(keep)


def _slope_prior(slope: Any) -> tuple[float, float]:
    if isinstance(slope, Normal):
        return slope.mean, slope.sd
    if slope == "free":
        return 0.0, np.inf
    return (slope if isinstance(slope, float) else 0.0), 0.0
