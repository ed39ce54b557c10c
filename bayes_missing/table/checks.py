"""The checks that every verb shares: from a DataFrame or a path to a table of numbers."""

import os
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_missing.arguments import as_names, is_number
from bayes_missing.assumptions import Binary, Ordinal
from bayes_missing.errors import DataError, DataWarning
from bayes_missing.files.limits import MAX_COLUMNS
from bayes_missing.files.sources import Scan, source_of
from bayes_missing.table import suspects
from bayes_missing.table.conversion import Levels, as_codes, as_numbers, is_discrete, kind_of
from bayes_missing.wording import listed, quoted, require_distinct
from bayes_missing.wording import require_columns as require_columns

if TYPE_CHECKING:
    from dask.dataframe import DataFrame as DaskFrame

type Data = pd.DataFrame | str | os.PathLike[str] | Scan | DaskFrame

_RENAME = "Rename them so that each has its own name."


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
    """

    frame: pd.DataFrame
    columns: tuple[Hashable, ...]
    values: np.ndarray
    levels: dict[Hashable, tuple[Hashable, ...]]
    notes: tuple[Warning, ...]
    source: Path | None = None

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


def numbers(frame: pd.DataFrame, name: Hashable) -> np.ndarray:
    """A copy of one column as float64, with NaN for gaps."""
    return as_numbers(select(frame, [name])[name]).copy()


def check(
    data: Data,
    columns: Any = None,
    *,
    discrete: Mapping[Hashable, Ordinal] = {},
    set_aside: Collection[Hashable] = (),
    estimable: bool = True,
) -> Table:
    """Choose the columns of `data`, convert them, and refuse what cannot be analysed.

    Parameters
    ----------
    data : DataFrame or path
    columns : name or list of names, optional
        By default the numeric and boolean columns, without row identifiers.
    discrete : mapping
        The columns typed Binary or Ordinal. They join the default columns.
    set_aside : collection
        Columns used in another role. They leave the default columns without a warning.
    estimable : bool
        Whether to refuse columns that are constant or have fewer than two values.
    """
    frame, notes = as_frame(data)
    chosen, left_out = choose(frame, columns, discrete, set_aside)
    by_column = np.empty((len(chosen), len(frame)))
    levels: dict[Hashable, Levels] = {}
    for out, (name, column) in zip(by_column, chosen.items(), strict=True):
        if name in discrete or is_discrete(column):
            out[:], levels[name] = as_codes(column, discrete.get(name, Ordinal()))
        else:
            out[:] = as_numbers(column)

    gaps = np.isnan(by_column)
    lows, highs = np.fmin.reduce(by_column, axis=1), np.fmax.reduce(by_column, axis=1)
    faults, codes = [], {}
    for j, name in enumerate(chosen):
        values, known = by_column[j], levels.get(name, ())
        # A binary column that never varies still has a rate, if both its categories are known.
        exempt = isinstance(discrete.get(name), Binary) and len(known) == 2
        constant = not exempt and is_constant(lows[j], highs[j])
        count = len(frame) - np.count_nonzero(gaps[j])
        if estimable and (count < 2 or constant):
            faults.append(lacks_variation(name, int(count), lows[j], known))
        elif not known:
            codes[name] = suspects.missing_codes(values, lows[j], highs[j])
        elif all(map(is_number, known)) and discrete.get(name, Ordinal()).levels is None:
            values = np.array(known, float)[values[~gaps[j]].astype(int)]
            codes[name] = suspects.missing_codes(values, min(values), max(values)) if count else []
    # A row with a covariate or an instrument is not empty: it still informs the fit.
    empty = np.flatnonzero(gaps.all(axis=0) & (not set_aside))
    notes += left_out + verdict(faults, codes, len(empty), empty, len(frame))
    source = Path(data).expanduser().resolve() if isinstance(data, str | os.PathLike) else None
    values = np.ascontiguousarray(by_column.T)
    return Table(frame, tuple(chosen), values, levels, tuple(notes), source)


def choose(
    frame: pd.DataFrame,
    columns: Any,
    discrete: Collection[Hashable] = (),
    set_aside: Collection[Hashable] = (),
) -> tuple[dict[Hashable, pd.Series], list[Warning]]:
    """The columns to model, and a warning that names any left out."""
    if 0 in frame.shape:
        raise DataError(f"The data are empty: {len(frame)} rows, {frame.shape[1]} columns.")
    require_columns(frame, [*discrete, *set_aside])
    if columns is None:
        return _default_columns(frame, discrete, set_aside)
    is_one_name = isinstance(columns, tuple) and columns in list(frame)  # of a MultiIndex
    return select(frame, [columns] if is_one_name else as_names(columns)), []


def is_constant(low: float, high: float) -> bool:
    return bool(high - low <= 4 * np.spacing(abs(high)))


def verdict(
    faults: list[str],
    codes: Mapping[Hashable, list[float]],
    empty: int,
    first_empty: np.ndarray,
    rows: int,
) -> list[Warning]:
    """Refuse columns that lack variation; else warn of suspected codes and of empty rows."""
    if faults:
        raise DataError(
            f"{' '.join(faults)} The SD and correlations of such a column cannot be estimated. "
            "Leave it out of `columns`, or check whether its values were read as missing."
        )
    text = (
        f"{empty} of {rows} rows have no value in any modelled column "
        f"(data row {listed(first_empty[:5] + 1)}{', ...' if empty > 5 else ''})."
    )
    return [*_code_notes(codes), *[DataWarning(text)] * (empty > 0)]


def select(frame: pd.DataFrame, names: Collection[Hashable]) -> dict[Hashable, pd.Series]:
    if not names:
        raise DataError("`columns` is empty. Name the columns to model, or leave it out.")
    _require_within_limit(len(names))
    require_columns(frame, names)
    require_distinct(names, "Name each only once in `columns`.")
    require_distinct((name for name in frame if name in names), _RENAME)
    positions = {name: j for j, name in enumerate(frame)}
    labels = list(frame)
    return {labels[positions[name]]: frame.iloc[:, positions[name]] for name in names}


def _default_columns(
    frame: pd.DataFrame, discrete: Collection[Hashable], set_aside: Collection[Hashable]
) -> tuple[dict[Hashable, pd.Series], list[Warning]]:
    require_distinct(frame, _RENAME)
    chosen, left_out = {}, []
    for name, column in frame.items():
        if name in set_aside:
            continue
        if name not in discrete and (reason := _reason_to_leave_out(column)):
            left_out.append(f"{quoted(name)} ({reason})")
        else:
            chosen[name] = column
    _require_within_limit(len(chosen))
    told = f"Left out of the analysis: {', '.join(left_out)}." if left_out else ""
    if not chosen:
        raise DataError(
            f"The data have no numeric column to model. {told} Name the columns in `columns`, "
            "or check that the file was read with the right `delimiter` and `decimal`."
        )
    return chosen, [DataWarning(f"{told} Choose the columns with `columns`.")] if told else []


def _reason_to_leave_out(column: pd.Series) -> str | None:
    if (kind := kind_of(column)) != "numbers":
        return kind
    if column.dtype.kind in "iuf":
        identifier = suspects.is_identifier(column.name, column.to_numpy(float, na_value=np.nan))
    else:  # such as 101, 102, "102b"
        identifier = suspects.is_named_as_identifier(column.name) and column.dropna().is_unique
    return "row identifier" if identifier else None


def _require_within_limit(count: int) -> None:
    if count > MAX_COLUMNS:
        raise DataError(
            f"There are {count} columns to model, over the limit of {MAX_COLUMNS}. "
            "Choose fewer with `columns`."
        )


def lacks_variation(name: Hashable, count: int, value: float, levels: Levels) -> str:
    if count < 2:
        return f"Column {quoted(name)} has {'only one value' if count else 'no values'}."
    shown = quoted(levels[int(value)]) if levels else f"{value:.12g}"
    return f"Column {quoted(name)} is constant: {shown} in all {count} observed rows."


def _code_notes(codes: Mapping[Hashable, list[float]]) -> list[Warning]:
    found = [
        f"{' and '.join(f'{code:.12g}' for code in each)} in {quoted(name)}"
        for name, each in codes.items()
        if each
    ]
    text = (
        f"These look like codes for missing values, but were analysed as real: {'; '.join(found)}. "
        "If they mean missing, declare them in `na_values` when reading the file, or replace "
        "them with NaN."
    )
    return [DataWarning(text)] if found else []
