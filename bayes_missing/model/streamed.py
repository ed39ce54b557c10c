"""A problem whose rows are never all in memory: only their pattern statistics are."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from bayes_missing.errors import DataError
from bayes_missing.files.sources import RowRule, Source
from bayes_missing.model.problem import Problem
from bayes_missing.model.spec import Spec
from bayes_missing.table import choice
from bayes_missing.table.conversion import as_numbers
from bayes_missing.table.covariates import no_design
from bayes_missing.table.row_masks import row_mask
from bayes_missing.table.table import Table

SAMPLE_ROWS = 10_000

type Checked[T] = tuple[T, np.ndarray, np.ndarray]  # a result, with sums over the rows behind it


def needs_rows(what: str) -> NoReturn:
    raise DataError(
        f"{what} needs the rows in memory, but these data are read in pieces, of which only "
        "statistics are kept. Pass a pandas DataFrame: fewer columns, or a random sample of rows."
    )


@dataclass(frozen=True)
class TableSummary:
    """What is known of a table whose rows are not kept. Asking for them is a DataError."""

    columns: tuple[Hashable, ...]
    rows: int
    notes: tuple[Warning, ...]
    source: Path | None = None
    levels: dict[Hashable, tuple[Hashable, ...]] = field(default_factory=dict)
    design: None = None
    has_rows: ClassVar[bool] = False

    @property
    def frame(self) -> NoReturn:
        needs_rows("This")

    @property
    def values(self) -> NoReturn:
        needs_rows("This")


class Reader(NamedTuple):
    source: Source
    rules: list[RowRule]

    def fold[T](
        self,
        function: Callable[[pd.DataFrame], T],
        join: Callable[[T, T], T],
        columns: Sequence[Hashable],
    ) -> tuple[T, list[Warning]]:
        # A rule may look at any column.
        return self.source.fold(function, join, None if any(self.rules) else columns)


@dataclass(frozen=True, eq=False)
class Streamed(Problem):
    table: TableSummary  # type: ignore[assignment]
    reader: Reader | None = None  # None once saved or pickled
    saved_sample: np.ndarray | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A task that is sent to a worker must not carry the whole table."""
        return vars(self) | {"reader": None}

    @cached_property
    def row_sample(self) -> np.ndarray:
        if self.saved_sample is not None:
            return self.saved_sample
        return np.vstack(self.gather(partial(_sample, SAMPLE_ROWS / self.rows)))

    def reduce[T](self, function: Callable[[Problem], T], join: Callable[[T, T], T]) -> T:
        if self.reader is None:
            needs_rows("Once the fit has been saved or sent to another process, this")
        job = partial(self._on_piece, function, self.reader.rules)
        found, _ = self.reader.fold(job, partial(_joined, join), self.columns)
        assert found
        result, scatter, chosen = found
        expected = self.recorded.scatter.copy()
        expected[-1, -1] = self.rows
        slack = 1e-9 * self.rows + 4 * self.rows * np.spacing(abs(self.centre / self.scale)).max()
        counted = [
            self.rows if shift.where is None else shift.where.chosen for shift in self.shifts
        ]
        if np.abs(scatter - expected).max() > slack or np.any(chosen != counted):
            raise DataError(
                "The data changed between two readings. Leave "
                "the file as it is, or `persist()` a Dask DataFrame that is random, and fit again."
            )
        return result

    def _on_piece[T](
        self, function: Callable[[Problem], T], rules: list[RowRule], frame: pd.DataFrame
    ) -> Checked[T] | None:
        """The result for one piece, if it has rows, and sums that show them to be the same rows."""
        if not len(frame):
            return None
        values = np.column_stack([*map(as_numbers, choice.select(frame, self.columns).values())])
        masks = [row_mask(rule, frame) for rule in rules]
        piece = Problem(
            table=Table(frame, self.columns, values, {}, ()),
            spec=with_rows(self.spec, masks),
            covariates=no_design(len(frame)),
            selectors=no_design(len(frame)),
            centre=self.centre,
            scale=self.scale,
            recorded=self.recorded,
            fingerprint=self.fingerprint,
        )
        z = piece.cells.values
        return function(piece), z.T @ z, np.array([mask.sum() for mask in masks])


def _joined[T](
    join: Callable[[T, T], T], a: Checked[T] | None, b: Checked[T] | None
) -> Checked[T] | None:
    if a is None or b is None:
        return a or b
    return join(a[0], b[0]), a[1] + b[1], a[2] + b[2]


def _sample(share: float, piece: Problem) -> np.ndarray:
    """Rows chosen by a hash of their values, so the same ones in any order and any pieces."""
    hashes = pd.util.hash_pandas_object(pd.DataFrame(piece.table.values), index=False)
    return piece.row_sample[hashes.to_numpy() / 2.0**64 < share]


def with_rows(spec: Spec, rows: Sequence[Any]) -> Spec:
    """The same mechanisms, each that has a `where` with its own of `rows` for it."""
    mechanisms = [
        replace(mechanism, where=chosen) if hasattr(mechanism, "where") else mechanism  # type: ignore[type-var]
        for mechanism, chosen in zip(spec.mechanisms, rows, strict=True)
    ]
    return replace(spec, mechanisms=tuple(mechanisms))
