"""The table of numbers that every verb works on, and the inputs that it can come from."""

import os
from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayes_missing.errors import DataError
from bayes_missing.files.sources import Scan, source_of
from bayes_missing.table.sampling_design import SamplingDesign

if TYPE_CHECKING:
    from dask.dataframe import DataFrame as DaskFrame

type Data = pd.DataFrame | str | os.PathLike[str] | Scan | DaskFrame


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
    def has_rows(self) -> bool:
        """Whether `frame` and `values` exist, which they do not for data read in pieces."""
        return True


def as_frame(data: Data) -> tuple[pd.DataFrame, list[Warning]]:
    """A snapshot of a DataFrame, or the contents of a file, with any warnings from reading it."""
    if isinstance(data, pd.DataFrame):
        return data.copy(deep=False), []
    if isinstance(data, str | os.PathLike):
        from bayes_missing.files.reading import read_with_notes

        return read_with_notes(data)
    if source_of(data):
        raise DataError("This needs the rows in memory. Pass a pandas DataFrame.")
    raise DataError(
        f"`data` must be a pandas DataFrame or the path of a file, not {type(data).__name__}. "
        "Convert it with `pd.DataFrame(data)` or `data.to_pandas()`."
    )
