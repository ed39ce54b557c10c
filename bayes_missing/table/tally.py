"""All that the checks and the likelihood need from some rows, in a form that merges."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayes_missing.errors import DataError
from bayes_missing.files import limits
from bayes_missing.files.sources import Rule
from bayes_missing.likelihood.blocks import EXACT, Cells, as_cells, group, plain_cells, stack
from bayes_missing.model import mechanisms
from bayes_missing.table import missing_codes, outliers
from bayes_missing.table.choice import select
from bayes_missing.table.conversion import Fault, examine


@dataclass(frozen=True)
class Tally:
    rows: int
    counts: np.ndarray  # of each column's observed values
    centre: np.ndarray  # their mean
    cells: Cells  # collapsed rows less `centre`, the empty ones included
    frequencies: list[missing_codes.Frequencies]
    extremes: list[outliers.Extremes]
    first_empty: np.ndarray  # the positions of the first few rows with no value
    faults: list[Fault | None]
    overlaps: np.ndarray  # as in `mechanisms.overlaps`

    def about(self, centre: np.ndarray) -> Cells:
        """`cells` less another centre. Collapsing is linear, and carried a column of ones along."""
        values = self.cells.values.copy()
        seen = self.cells.status == EXACT
        values[:, :-1] += seen * values[:, -1:] * (self.centre - centre)
        return self.cells._replace(values=values)


def tally(columns: Sequence[Hashable], rules: Sequence[Rule], frame: pd.DataFrame) -> Tally | None:
    """None for a piece with no rows."""
    if not len(frame):
        return None
    examined, faults = zip(*map(examine, select(frame, columns).values()), strict=True)
    values = np.array(examined)
    values[[fault is not None for fault in faults]] = np.nan  # the fault will be raised
    gaps = np.isnan(values)
    seen = [column[~missing] for column, missing in zip(values, gaps, strict=True)]
    centre = np.array([column.mean() if len(column) else 0.0 for column in seen])
    extremes = list(map(outliers.extremes, values))
    values -= centre[:, None]
    return Tally(
        len(frame),
        np.array(list(map(len, seen))),
        centre,
        as_cells(group(plain_cells(values.T))),
        list(map(missing_codes.frequencies, seen)),
        extremes,
        np.flatnonzero(gaps.all(axis=0))[:5],
        list(faults),
        mechanisms.overlaps([mechanisms.row_mask(rule, frame) for rule in rules], gaps.T),
    )


def merge(a: Tally | None, b: Tally | None) -> Tally | None:
    """The tally of the rows of `a`, then those of `b`."""
    if a is None or b is None:
        return a or b
    counts = a.counts + b.counts
    centre = a.centre + (b.centre - a.centre) * (b.counts / counts.clip(1))
    blocks = group(stack(a.about(centre), b.about(centre)))
    if blocks.values.nbytes > (limit := limits.MAX_STATISTICS_BYTES):
        raise DataError(
            f"The gaps fall into too many patterns ({len(blocks.counts):,} in {a.rows + b.rows:,} "
            f"rows): their statistics are over the limit of {limit / 1e6:,.0f} MB. Model fewer "
            "incomplete columns at a time, or a random sample of the rows."
        )
    return Tally(
        a.rows + b.rows,
        counts,
        centre,
        as_cells(blocks),
        list(map(missing_codes.combined, a.frequencies, b.frequencies)),
        [outliers.combined(x, y, a.rows) for x, y in zip(a.extremes, b.extremes, strict=True)],
        np.r_[a.first_empty, a.rows + b.first_empty][:5],
        [y.after(x, a.rows) if y else x for x, y in zip(a.faults, b.faults, strict=True)],
        a.overlaps + b.overlaps,
    )
