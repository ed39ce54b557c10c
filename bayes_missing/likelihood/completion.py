"""Random draws of the hidden cells, for data augmentation and for imputation.

Under the precision matrix Λ, a cell's regression on the rest of its row is its row of Λ. To
integrate out another cell is to eliminate that one's row from it, as Gauss would. A gap has the
gaps before it integrated out, so drawing them from last to first is exact. An interval cell has all
the gaps integrated out. `schedule` says which regressions there are, and in what order.
"""

from typing import NamedTuple

import numpy as np

from bayes_missing.likelihood.blocks import Cells, group
from bayes_missing.likelihood.conditional import assemble
from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.likelihood.schedule import (
    BIN,
    CHI_DF,
    COLUMN,
    GAPS,
    INTERVALS,
    PARENT,
    REGRESSION,
    REGRESSIONS,
    ROW,
    Schedule,
    schedule,
)
from bayes_missing.likelihood.truncated_normal import draw_cell
from bayes_missing.likelihood.variates import gamma, normal
from bayes_missing.likelihood.vectors import add_multiple, copy_into, copy_rows, dot
from bayes_missing.runtime.jit import inlined, kernel


class Completer:
    """Completes a set of rows under one set of parameters after another."""

    def __init__(self, cells: Cells, rng: np.random.Generator, sweeps: int = 30) -> None:
        self.blocks = group(cells, collapse=False)
        self.schedule = schedule(self.blocks)
        self.rng = rng
        self.filled = self.blocks.values.copy()
        self.order = np.argsort(self.blocks.source)
        self.sweeps = sweeps if self.blocks.most_coupled > 1 else 1
        self.burn_in = 5 if self.blocks.most_coupled > 1 else 1

    def __call__(self, parameters: Parameters) -> np.ndarray:
        """The rows in their original order, with every hidden cell drawn."""
        precision, _, edges = parameters.precision()
        sweeps = self.sweeps * self.burn_in
        self.burn_in = 1
        complete(precision, edges, self.schedule, self.filled, sweeps, self.rng)
        return self.filled[self.order]


class _Work(NamedTuple):
    """The first five are of the batch in hand. Every batch adds to the last two."""

    z: np.ndarray  # its rows, with 0 in the cells that are still to come
    slopes: np.ndarray  # each regression's row of Λ, after elimination
    variances: np.ndarray  # of its residual
    sds: np.ndarray
    noise: np.ndarray  # for each gap
    half_scatter: np.ndarray  # the products of two cells, one of them hidden, each counted once
    squares: np.ndarray  # of each column's hidden cells


@kernel
def complete(
    precision: np.ndarray,
    edges: np.ndarray,
    plan: Schedule,
    filled: np.ndarray,
    sweeps: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draw the hidden cells into `filled`, and return the scatter of the completed rows.

    Interval cells move by `sweeps` Gibbs sweeps from their values in `filled`, which is an exact
    draw where a row has no two coupled ones.
    """
    size, most = len(precision), plan.most_regressions
    _, rows, width = plan.known.shape
    work = _Work(
        z=np.empty((rows, width)),
        slopes=np.empty((most, width)),
        variances=np.empty(most),
        sds=np.empty(most),
        noise=np.empty(rows * size),
        half_scatter=np.zeros((size, width)),
        squares=np.zeros(size),
    )
    padded_precision = np.zeros((size, width))
    copy_rows(padded_precision, precision)

    for batch in range(len(plan.known)):
        first, last = plan.starts[batch], plan.starts[batch + 1]
        source = plan.source[batch]
        copy_rows(work.z, plan.known[batch])
        _regress(padded_precision, plan.regressions[first[REGRESSIONS] : last[REGRESSIONS]], work)
        intervals = plan.intervals[first[INTERVALS] : last[INTERVALS]]
        _draw_intervals(plan.has_intervals, intervals, edges, source, work, filled, sweeps, rng)
        _draw_gaps(plan.gaps[first[GAPS] : last[GAPS]], source, work, filled, rng)

    for j in range(size):
        work.half_scatter[j, j] += 0.5 * work.squares[j]
    return assemble(plan.scatter, work.half_scatter)


@inlined
def _regress(precision: np.ndarray, regressions: np.ndarray, work: _Work) -> None:
    slopes, variances = work.slopes, work.variances
    for r in range(len(regressions)):
        if regressions[r, COLUMN] < 0:
            continue
        column, gap = np.uint64(regressions[r, COLUMN]), regressions[r, PARENT]
        copy_into(slopes[r], precision[column])
        while gap >= 0:
            add_multiple(slopes[r], -slopes[gap, column] * variances[gap], slopes[gap])
            gap = regressions[gap, PARENT]
        variances[r] = 1 / slopes[r, column]
        work.sds[r] = np.sqrt(variances[r])


@inlined
def _draw_intervals(
    has_intervals: bool | None,
    cells: np.ndarray,
    edges: np.ndarray,
    source: np.ndarray,
    work: _Work,
    filled: np.ndarray,
    sweeps: int,
    rng: np.random.Generator,
) -> None:
    """Each from its truncated normal given the others (Geweke 1991)."""
    if has_intervals is None:
        return
    for _ in range(sweeps):
        for i in range(len(cells)):
            column, r, row = cells[i, COLUMN], cells[i, REGRESSION], filled[source[cells[i, ROW]]]
            mean = row[column] - work.variances[r] * dot(row, work.slopes[r])
            row[column] = draw_cell(mean, work.sds[r], edges, cells[i, BIN], rng)
    for i in range(len(cells)):
        column, row = cells[i, COLUMN], cells[i, ROW]
        _enter(filled[source[row], column], row, column, work)


@inlined
def _draw_gaps(
    cells: np.ndarray, source: np.ndarray, work: _Work, filled: np.ndarray, rng: np.random.Generator
) -> None:
    for i in range(len(cells)):
        df = cells[i, CHI_DF]
        work.noise[i] = np.sqrt(2 * gamma(df / 2, rng)) if df else normal(rng)
    for i in range(len(cells) - 1, -1, -1):
        column, row, r = cells[i, COLUMN], cells[i, ROW], cells[i, REGRESSION]
        value = work.sds[r] * work.noise[i] - work.variances[r] * dot(work.slopes[r], work.z[row])
        _enter(value, row, column, work)
        if source[row] >= 0:
            filled[source[row], column] = value


@inlined
def _enter(value: float, row: int, column: int, work: _Work) -> None:
    """Add a cell's products with itself and with the cells that its row has so far."""
    add_multiple(work.half_scatter[column], value, work.z[row])
    work.squares[column] += value * value
    work.z[row, column] = value
