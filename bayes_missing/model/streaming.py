"""A problem whose rows are never all in memory: only their pattern statistics are."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from bayes_missing.assumptions import Selection, Shift
from bayes_missing.errors import DataError
from bayes_missing.files.body import require_settled_blanks
from bayes_missing.files.sources import Rule, Source
from bayes_missing.likelihood.blocks import MISSING, Blocks, group
from bayes_missing.model import mechanisms
from bayes_missing.model.problem import Problem
from bayes_missing.table import checks, choice, missing_codes, outliers
from bayes_missing.table.conversion import as_numbers, is_discrete
from bayes_missing.table.covariates import no_design
from bayes_missing.table.stacks import require_one_copy
from bayes_missing.table.table import Table
from bayes_missing.table.tally import Tally, merge, tally
from bayes_missing.wording import quoted, require_columns


def needs_rows(what: str) -> NoReturn:
    raise DataError(
        f"{what} needs the rows in memory, but these data are read in pieces, of which only "
        "statistics are kept. Pass a pandas DataFrame: fewer columns, or a random sample of rows."
    )


class Outline(Table):
    """A table without its rows. Whatever reaches for them gets a DataError."""

    def __init__(
        self,
        columns: tuple[Hashable, ...],
        rows: int,
        notes: tuple[Warning, ...],
        source: Path | None = None,
    ) -> None:
        vars(self).update(columns=columns, levels={}, notes=notes, source=source, _rows=rows)

    def __getattr__(self, name: str) -> NoReturn:
        if name in ("frame", "values"):
            needs_rows("This")
        raise AttributeError(name)

    def __repr__(self) -> str:
        return f"Outline({self.columns}, {self.rows})"

    @property
    def rows(self) -> int:
        return vars(self)["_rows"]

    @property
    def has_rows(self) -> bool:
        return False


@dataclass(frozen=True)
class Counted:
    """Stands for the row mask of a shift, of which only the counts are kept."""

    chosen: int
    rows: int

    def __len__(self) -> int:
        return self.rows

    def sum(self) -> int:
        return self.chosen

    def all(self) -> bool:
        return self.chosen == self.rows

    def __array_function__(self, function: Any, *_: Any) -> Any:
        # Left to itself, NumPy would take this for a single True.
        known = {np.all: self.all(), np.sum: self.chosen, np.count_nonzero: self.chosen}
        return known[function] if function in known else needs_rows("This `where`")


class _Reader(NamedTuple):
    source: Source
    rules: list[Rule]

    def fold[T](
        self,
        function: Callable[[pd.DataFrame], T],
        join: Callable[[T, T], T],
        columns: Sequence[Hashable],
    ) -> tuple[T, list[Warning]]:
        # A rule may look at any column.
        return self.source.fold(function, join, None if any(self.rules) else columns)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # a task that is sent to a worker must not carry the whole table


@dataclass(frozen=True, eq=False)
class Streamed(Problem):
    reader: _Reader | None = None  # None once saved or pickled

    def gather[T](self, function: Callable[[Problem], T]) -> list[T]:
        if self.reader is None:
            needs_rows("Once the fit has been saved, this")
        job = partial(self._on_piece, function, self.reader.rules)
        found, _ = self.reader.fold(job, add, self.columns)
        scatter, chosen = sum(each[1] for each in found), sum(each[2] for each in found)
        expected = self.recorded.scatter.copy()
        expected[-1, -1] = self.rows
        slack = 1e-9 * self.rows + 4 * self.rows * np.spacing(abs(self.centre / self.scale)).max()
        if np.abs(scatter - expected).max() > slack or np.any(
            chosen != [shift.where.chosen for shift in self.shifts]
        ):
            raise DataError(
                "The data changed between two readings. A Shift reads them several times: leave "
                "the file as it is, or `persist()` a Dask DataFrame that is random, and fit again."
            )
        return [each[0] for each in found]

    def _on_piece[T](
        self, function: Callable[[Problem], T], rules: list[Rule], frame: pd.DataFrame
    ) -> list[tuple[T, np.ndarray, np.ndarray]]:
        """The result for one piece, if it has rows, and sums that show them to be the same rows."""
        if not len(frame):
            return []
        values = np.column_stack([*map(as_numbers, choice.select(frame, self.columns).values())])
        masks = [mechanisms.row_mask(rule, frame) for rule in rules]
        shifts = tuple(replace(s, where=mask) for s, mask in zip(self.shifts, masks, strict=True))
        table, nothing = Table(frame, self.columns, values, {}, ()), no_design(len(frame))
        piece = Problem(
            table, {}, nothing, nothing, (), shifts, self.centre, self.scale, self.recorded
        )
        z = piece.cells.values
        return [(function(piece), z.T @ z, np.sum(masks, axis=1))]


def streamed_problem(
    table: Outline,
    shifts: tuple[Shift, ...],
    centre: np.ndarray,
    scale: np.ndarray,
    recorded: Blocks,
    reader: _Reader | None = None,
) -> Streamed:
    nothing = no_design(table.rows)
    return Streamed(table, {}, nothing, nothing, (), shifts, centre, scale, recorded, reader)


def stream(
    source: Source, columns: Any, given: Sequence[Selection | Shift] = (), *, estimable: bool = True
) -> Streamed:
    """As `check` and `assemble`, in one pass over the pieces."""
    shifts = [each if isinstance(each, Shift) else needs_rows("A Selection") for each in given]
    head = source.head()
    chosen, left_out = choice.choose(head, columns)
    for name in (name for name, column in chosen.items() if is_discrete(column)):
        needs_rows(f"The categorical column {quoted(name)}")
    require_columns(head, [name for shift in shifts for name in shift.columns])
    for shift in shifts:
        if callable(shift.where):
            _require_rowwise(shift.where, head)

    names, reader = tuple(chosen), _Reader(*source.with_rules([each.where for each in shifts]))
    total, notes = reader.fold(partial(tally, names, reader.rules), merge, names)
    assert total  # the head had rows
    for fault, column in zip(total.faults, chosen.values(), strict=True):
        if fault:
            raise DataError(fault.message(column))
    if shifts:
        require_settled_blanks(notes)
    notes += require_one_copy(head, is_whole=total.rows == len(head))
    if columns is None and total.rows > len(head):
        left_out += choice.doubts_of_head(head, names)
    notes += left_out + _check_columns(names, total, estimable)
    missing = dict(zip(names, total.rows - total.counts, strict=True))
    mechanisms.require_shifts(shifts, head, missing, total.overlaps)
    counted = tuple(
        replace(shift, where=Counted(int(total.overlaps[s, s]), total.rows))
        for s, shift in enumerate(shifts)
    )
    table = Outline(names, total.rows, tuple(notes), source.file)
    return streamed_problem(table, counted, total.centre, *_standardised(total), reader)


def _require_rowwise(rule: Rule, head: pd.DataFrame) -> None:
    """A rule such as "above the median" would silently mean something else in each piece."""
    whole, parts = mechanisms.row_mask(rule, head), np.array_split(np.arange(len(head)), 20)
    for rows in (*parts, *(part[:1] for part in parts)):
        if len(rows) and (mechanisms.row_mask(rule, head.iloc[rows]) != whole[rows]).any():
            raise DataError(
                "`where` is applied to one piece at a time, so it must judge each row by itself, "
                "but this one depends on the other rows. Work out any mean or quantile first."
            )


def _check_columns(names: Sequence[Hashable], total: Tally, estimable: bool) -> list[Warning]:
    faults, codes = [], {}
    for name, count, seen in zip(names, total.counts, total.frequencies, strict=True):
        low, high = seen.distinct[[0, -1]] if count else (np.nan, np.nan)
        if estimable and (count < 2 or checks.is_constant(low, high)):
            faults.append(checks.lacks_variation(name, int(count), low, ()))
        else:
            codes[name] = missing_codes.codes_among(seen)
    empty = round(total.cells.weights[(total.cells.status == MISSING).all(axis=1)].sum())
    notes = checks.verdict(faults, codes, empty, total.first_empty, total.rows)
    return notes + outliers.outlier_notes(dict(zip(names, total.extremes, strict=True)), codes)


def _standardised(total: Tally) -> tuple[np.ndarray, Blocks]:
    """Each column's observed SD, and the rows that have a value in those units."""
    cells = total.cells.take((total.cells.status != MISSING).any(axis=1))
    if not len(cells.values):
        raise DataError("The modelled columns hold no values at all.")
    values, counts = cells.values[:, :-1], total.counts
    sums = cells.values[:, -1] @ values  # not quite 0 under a huge offset
    variance = ((values**2).sum(axis=0) - sums**2 / counts.clip(1)) / (counts - 1).clip(1)
    varies = [len(each.distinct) > 1 for each in total.frequencies]
    scale = np.sqrt(np.where(varies & (variance > 0), variance, 1.0))
    return scale, group(cells._replace(values=cells.values / np.r_[scale, 1.0]))
