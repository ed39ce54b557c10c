"""The table of numbers that every verb works on, and the inputs that it can come from."""

import os
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from bayes_missing.errors import DataError
from bayes_missing.files.sources import Scan, source_of
from bayes_missing.table.sampling_design import SamplingDesign

if TYPE_CHECKING:
    from dask.dataframe import DataFrame as DaskFrame


class Loaded(NamedTuple):
    """An input that is in memory, so that a file is read only once."""

    frame: pd.DataFrame
    notes: tuple[Warning, ...]  # from reading it, not yet issued
    path: Path | None


type Data = pd.DataFrame | str | os.PathLike[str] | Scan | DaskFrame | Loaded


@dataclass(frozen=True)
class Table:
    """The chosen columns of an input, as numbers.

    Attributes
    ----------
    frame : DataFrame
        A private snapshot of the whole input.
    columns : tuple
        The labels of the chosen columns.
    values : ndarray of shape (rows, columns)
        Float64 with NaN for gaps. It has every row, even those with nothing observed.
    levels : dict
        The categories of each discrete column, lowest first; `values` holds their positions.
    notes : tuple of Warning
        Not yet issued.
    source : Path or None
        The file that was read, which no output may overwrite.
    design : SamplingDesign or None
    recoded : dict
        For discrete columns that were made plain numbers: the scores that 0 and 1 stand for.
    """

    frame: pd.DataFrame
    columns: tuple[Hashable, ...]
    values: np.ndarray
    levels: dict[Hashable, tuple[Hashable, ...]]
    notes: tuple[Warning, ...]
    source: Path | None = None
    design: SamplingDesign | None = None
    recoded: dict[Hashable, tuple[float, float]] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return len(self.values)

    @property
    def counted(self) -> np.ndarray | slice:
        """An index of the rows, without any of weight 0."""
        return self.design.row_weights > 0 if self.design else slice(None)

    @property
    def counts_every_row(self) -> bool:
        """Whether no row has a weight of 0."""
        return self.design is None or bool(self.design.row_weights.all())

    @property
    def counted_values(self) -> np.ndarray:
        """`values`, with nothing in a row of weight 0. They are all that a model may learn from."""
        if self.counts_every_row:
            return self.values
        values = np.full_like(self.values, np.nan)
        values[self.counted] = self.values[self.counted]
        return values

    @property
    def has_rows(self) -> bool:
        """Whether `frame` and `values` exist, which they do not for data read in pieces."""
        return True


def load(data: Data, as_written: Collection[Hashable] = ()) -> Loaded:
    """Read a file, with no word of the columns `as_written` taken for a gap."""
    if isinstance(data, Loaded):
        return data
    if not isinstance(data, str | os.PathLike):
        return Loaded(as_frame(data)[0], (), None)
    from bayes_missing.files.reading import read_with_notes

    frame, notes = read_with_notes(data, na_values={name: [] for name in as_written} or None)
    return Loaded(frame, tuple(notes), Path(data).expanduser().resolve())


def as_frame(data: Data) -> tuple[pd.DataFrame, list[Warning]]:
    """A snapshot of a DataFrame, or the contents of a file, with any warnings from reading it."""
    if isinstance(data, Loaded | str | os.PathLike):
        frame, notes, _ = load(data)
        return frame.copy(deep=False), list(notes)
    if isinstance(data, pd.DataFrame):
        return data.copy(deep=False), []
    if source_of(data):
        raise DataError("This needs the rows in memory. Pass a pandas DataFrame.")
    raise DataError(
        f"`data` must be a pandas DataFrame or the path of a file, not {type(data).__name__}. "
        "Convert it with `pd.DataFrame(data)` or `data.to_pandas()`."
    )
