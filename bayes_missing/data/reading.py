"""Read a data file into a DataFrame, with its missing codes as NaN."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from bayes_missing.data import limits
from bayes_missing.data.naming import require_columns
from bayes_missing.data.numerals import as_text, to_floats
from bayes_missing.data.options import Options
from bayes_missing.errors import DataError, announce

_GRID = ("decimal", "thousands", "header_line")
# Each extension, with the options that apply to it beside `na_values`.
_FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat"), ("encoding", "delimiter", *_GRID)),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), ("sheet", *_GRID)),
    **dict.fromkeys((".sav", ".zsav"), ("encoding",)),
    **dict.fromkeys((".dta", ".parquet"), ()),
}


def read(
    path: str | os.PathLike[str],
    *,
    na_values: Any = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    header_line: int | None = None,
) -> pd.DataFrame:
    """Read a text, Excel, SPSS, Stata or Parquet file.

    Parameters
    ----------
    path : str or path
        A .csv, .tsv, .txt, .xlsx, .sav, .dta or .parquet file.
    na_values : value, list, or dict by column, optional
        Codes that mean "missing", beside the usual spellings and those that an SPSS or Stata
        file declares. Numbers match by value: -99 matches ``-99.00``.
    encoding : str, optional
        Of a text file (by default UTF-8) or an SPSS file.
    sheet : str or int, optional
        The sheet's name, or its position from 0. Needed if several sheets hold data.
    delimiter, decimal, thousands : str, optional
        Found from the file, where it leaves no doubt.
    header_line : int, optional
        The line with the column names, counting from 1, or 0 if there is none.

    Returns
    -------
    DataFrame
        Every row and column. Skipped titles and footers are reported in a `DataWarning`.

    Raises
    ------
    DataError
        If the file is absent, damaged or too large, or could be read in two ways.
    """
    frame, notes = read_with_notes(
        path,
        na_values=na_values,
        encoding=encoding,
        sheet=sheet,
        delimiter=delimiter,
        decimal=decimal,
        thousands=thousands,
        header_line=header_line,
    )
    announce(notes)
    return frame


def read_with_notes(
    path: str | os.PathLike[str], **declared: Any
) -> tuple[pd.DataFrame, list[Warning]]:
    """As `read`, but return the warnings instead of issuing them."""
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"Expected the path of a file, not a {type(path).__name__}.")
    file, options = Path(path).expanduser(), Options(**declared)
    try:
        _require_readable(file, options)
        frame, notes = _load(file, options)
    except (DataError, OSError) as error:
        raise DataError(f"Cannot read {str(file)!r}. {error}") from error.__cause__
    if isinstance(options.na_values, Mapping):
        require_columns(frame, options.na_values, "The `na_values` column")
    for position, name in enumerate(frame.columns):
        if codes := options.codes(name):
            frame.isetitem(position, _without(frame.iloc[:, position], codes).array)
    return frame, notes


def _require_readable(file: Path, options: Options) -> None:
    if not file.is_file():
        raise DataError("It is a folder." if file.is_dir() else "There is no such file.")
    applicable = _FORMATS.get(file.suffix.lower())
    if applicable is None:
        raise DataError(
            f"Its extension must be one of {' '.join(_FORMATS)}. Rename or convert it, or load "
            "it with pandas and pass the DataFrame."
        )
    for name, value in vars(options).items():
        if value is not None and name not in ("na_values", *applicable):
            raise DataError(f"`{name}` does not apply to a {file.suffix} file. Leave it out.")
    size = file.stat().st_size
    limit = limits.MAX_WORKBOOK_BYTES if "sheet" in applicable else limits.MAX_FILE_BYTES
    if size == 0:
        raise DataError("The file is empty. Export the data again.")
    if size > limit:
        raise DataError(
            f"It is {size / 1e6:,.0f} MB, over the limit of {limit / 1e6:,.0f} MB. Save only "
            "the columns that you need, or load it with pandas and pass the DataFrame."
        )


def _load(file: Path, options: Options) -> tuple[pd.DataFrame, list[Warning]]:
    suffix = file.suffix.lower()
    if "delimiter" in _FORMATS[suffix]:
        from bayes_missing.data.delimited import read_delimited

        return read_delimited(file, options)
    try:
        if "sheet" in _FORMATS[suffix]:
            from bayes_missing.data.workbooks import read_workbook

            return read_workbook(file, options)
        if suffix == ".parquet":
            return pd.read_parquet(file), []
        if suffix == ".dta":
            frame = pd.read_stata(file, convert_categoricals=False)
        else:
            import pyreadstat

            frame, _ = pyreadstat.read_sav(file, encoding=options.encoding)
    except (DataError, ImportError, MemoryError, PermissionError):
        raise
    except Exception as error:  # on a damaged file these libraries raise almost anything
        hint = ", or pass `encoding`" if "encoding" in _FORMATS[suffix] else ""
        raise DataError(
            f"It is damaged, cut short, protected by a password or not really a {suffix} file "
            f"({error}). Export it again{hint}."
        ) from error
    return frame.replace("", np.nan), []  # SPSS and Stata have no other gap for text


def _without(column: pd.Series, codes: tuple[str, ...]) -> pd.Series:
    """`column` with a gap wherever it equals one of `codes`, as text or as a number."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        categories = column.cat.categories.to_series()
        return column.cat.remove_categories(categories.index[_without(categories, codes).isna()])
    wanted = to_floats(as_text(codes))
    wanted = wanted[~np.isnan(wanted)]
    if column.dtype.kind in "iuf":
        # -99.9 stored in single precision is not the double -99.9.
        kind = np.float32 if column.dtype in ("float32", "Float32", "float[pyarrow]") else float
        return column.mask(np.isin(column.to_numpy(kind, na_value=np.nan), wanted.astype(kind)))
    if infer_dtype(column) == "bytes":
        return column
    text = column.astype("str").str.strip()
    return column.mask(text.isin(codes) | np.isin(to_floats(as_text(text)), wanted))
