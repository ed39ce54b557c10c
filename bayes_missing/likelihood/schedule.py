"""The order in which `completion` draws the hidden cells.

Each cell waits for the one before it in its row. So rows are taken in batches, and a batch one
depth at a time: every row's first hidden cell, every row's second, and so on. Neighbours in that
order are independent, which lets the processor work on several at once.

The rows that QR removed from a pattern are 0 in its known cells, so they add a Wishart draw to the
scatter. Up to k rows of Bartlett's decomposition stand in for them: the c-th has only the first
k − c of the k gaps, and the last of those has χ noise.
"""

from typing import Literal, NamedTuple

import numpy as np

from bayes_missing.likelihood.blocks import Blocks
from bayes_missing.likelihood.vectors import padded
from bayes_missing.runtime.jit import kernel

BATCH_NUMBERS = 1536  # in the rows of a batch, which then stay in the nearest cache

# The entries of a regression, a gap and an interval cell.
COLUMN, PARENT = range(2)
COLUMN, ROW, REGRESSION, CHI_DF = range(4)
COLUMN, ROW, REGRESSION, BIN = range(4)

REGRESSIONS, GAPS, INTERVALS = range(3)  # the entries of a batch's `starts`


class Schedule(NamedTuple):
    """Rows and regressions are counted within their batch.

    A regression's parent is that of the last gap integrated out of it, or −1. A gap with normal
    noise has 0 degrees of freedom. A regression that nothing needs has the column −1.
    """

    known: np.ndarray  # (batches, rows, padded width): 0 in hidden cells
    pattern: np.ndarray  # (batches, rows)
    source: np.ndarray  # (batches, rows): each one's row in `Blocks`, or −1
    regressions: np.ndarray
    gaps: np.ndarray
    intervals: np.ndarray
    starts: np.ndarray  # (batches + 1, 3): where a batch starts in each of those three
    most_regressions: int  # in a batch
    scatter: np.ndarray  # of the known cells
    has_intervals: Literal[True] | None  # with None, the code for them is not compiled


class _Rows(NamedTuple):
    """Each field is (batches, rows)."""

    pattern: np.ndarray
    source: np.ndarray
    hidden_count: np.ndarray
    chi_df: np.ndarray


def schedule(blocks: Blocks) -> Schedule:
    width = blocks.values.shape[1]
    batch = max(min(BATCH_NUMBERS // padded(width), len(blocks.values)), 4)
    rows = _rows_to_complete(blocks, batch)
    known = np.zeros((*rows.source.shape, padded(width)))
    known[rows.source >= 0, :width] = blocks.values[rows.source[rows.source >= 0]]
    visits, has_intervals = _visits(blocks, rows), blocks.has_intervals or None
    return Schedule(known, rows.pattern, rows.source, *visits, blocks.scatter, has_intervals)


def completed_counts(blocks: Blocks) -> np.ndarray:
    """How many rows each pattern's draws stand for. Under weights, at least those it holds."""
    return np.maximum(blocks.counts.round().astype(int), np.diff(blocks.starts))


def _rows_to_complete(blocks: Blocks, batch: int) -> _Rows:
    """The rows that have hidden cells, each pattern's followed by Bartlett's, in batches."""
    patterns = np.flatnonzero(blocks.ends[:, 2])
    k, held = blocks.ends[patterns, 2], np.diff(blocks.starts)[patterns]
    removed = completed_counts(blocks)[patterns] - held
    sizes = held + np.minimum(removed, k)
    which = np.repeat(np.arange(len(patterns)), sizes)
    c = np.arange(len(which)) - (sizes.cumsum() - sizes + held)[which]  # negative in a held row
    fields = (
        patterns[which],
        np.where(c < 0, blocks.starts[patterns + 1][which] + c, -1),
        k[which] - c.clip(0),
        np.where(c < 0, 0, removed[which] - c),
    )
    spare = -len(which) % batch
    return _Rows(
        *(
            np.r_[field, np.full(spare, filler)].reshape(-1, batch)
            for field, filler in zip(fields, (0, -1, 0, 0), strict=True)
        )
    )


def _visits(
    blocks: Blocks, rows: _Rows
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int]:
    """The fields from `regressions` to `most_regressions`. Work arrays are (batch, depth, row)."""
    depth = np.arange(rows.hidden_count.max(initial=0))[:, None]
    columns = blocks.hidden[:, : len(depth)].astype(np.int16)[rows.pattern].swapaxes(1, 2)
    gap_count = blocks.ends[rows.pattern, 0]
    is_hidden = depth < rows.hidden_count[:, None]
    is_gap = is_hidden & (depth < gap_count[:, None])
    is_alone = depth >= blocks.ends[rows.pattern, 1][:, None]

    # Rows share a regression for as long as their hidden cells, and their kinds, are the same.
    labels = np.where(is_hidden, 3 * columns + is_gap - is_alone, -2)
    is_new = np.logical_or.accumulate(np.diff(labels, prepend=-2) != 0, axis=1) & is_hidden
    counts = is_new.sum(axis=(1, 2))
    regression = is_new.cumsum(dtype=np.int32).reshape(is_new.shape)
    regression -= (counts.cumsum() - counts + 1)[:, None, None]

    batch, at, row = is_new.nonzero()
    before = np.minimum(at, gap_count[batch, row]) - 1
    parent = np.where((before < 0) | is_alone[is_new], -1, regression[batch, before, row])
    regressions = np.stack([columns[is_new], parent], axis=1, dtype=np.int32)

    def cells(is_listed: np.ndarray, last: np.ndarray) -> np.ndarray:
        fields = columns[is_listed], is_listed.nonzero()[2], regression[is_listed], last
        return np.stack(fields, axis=1, dtype=np.uint32, casting="unsafe")

    is_interval = is_hidden & ~is_gap
    chi_df = rows.chi_df[:, None] * (depth == rows.hidden_count[:, None] - 1)
    batch, _, row = is_interval.nonzero()
    intervals = cells(is_interval, blocks.bins[rows.source[batch, row], columns[is_interval]])
    sizes = np.stack([counts, is_gap.sum(axis=(1, 2)), is_interval.sum(axis=(1, 2))], axis=1)
    starts = np.r_[np.zeros((1, 3), int), sizes.cumsum(axis=0)]
    return regressions, cells(is_gap, chi_df[is_gap]), intervals, starts, int(counts.max(initial=0))


@kernel
def restricted(plan: Schedule, is_wanted: np.ndarray, scatter: np.ndarray) -> Schedule:
    """The schedule of the patterns wanted, whose known cells have that `scatter`."""
    starts, regressions = plan.starts.copy(), plan.regressions.copy()
    is_needed = np.zeros(len(regressions), np.bool_)
    gaps = _wanted_cells(plan.gaps, GAPS, plan, is_wanted, starts, is_needed)
    intervals = _wanted_cells(plan.intervals, INTERVALS, plan, is_wanted, starts, is_needed)
    for r in range(len(regressions)):
        if not is_needed[r]:
            regressions[r, COLUMN] = -1
    return Schedule(
        plan.known, plan.pattern, plan.source, regressions, gaps, intervals, starts,
        plan.most_regressions, scatter, plan.has_intervals,
    )  # fmt: skip


@kernel
def _wanted_cells(
    cells: np.ndarray,
    kind: int,
    plan: Schedule,
    is_wanted: np.ndarray,
    starts: np.ndarray,
    is_needed: np.ndarray,
) -> np.ndarray:
    """Of the gaps or the intervals. Sets their `starts`, and marks their regressions."""
    kept, count = np.empty_like(cells), 0
    for batch in range(len(plan.pattern)):
        for i in range(plan.starts[batch, kind], plan.starts[batch + 1, kind]):
            if is_wanted[plan.pattern[batch, cells[i, ROW]]]:
                is_needed[plan.starts[batch, REGRESSIONS] + cells[i, REGRESSION]] = True
                for entry in range(4):
                    kept[count, entry] = cells[i, entry]
                count += 1
        starts[batch + 1, kind] = count
    return kept
