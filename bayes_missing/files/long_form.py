"""Imputations stacked under the original table, which is copy 0, as pooling programs read them."""

from collections.abc import Hashable, Iterator, Mapping, Sequence

import pandas as pd

from bayes_missing.errors import DataError, DataWarning, announce
from bayes_missing.files.csv_writing import to_csv
from bayes_missing.runtime.file_kinds import MICE_HEADER
from bayes_missing.wording import has_labels, listed

MICE_NAMES = ".imp", ".id"


def unfilled(original: pd.DataFrame, completed: pd.DataFrame) -> list[Hashable]:
    """The columns that imputation left as they were."""
    return [
        name for name in original if name in completed and completed[name].equals(original[name])
    ]


def copies(
    original: pd.DataFrame,
    completed: Sequence[pd.DataFrame],
    as_given: Mapping[Hashable, pd.Series],
) -> Iterator[pd.DataFrame]:
    """The original, then each completed table. The columns in `as_given` replace their own."""
    first = original.copy(deep=False)
    for name in completed[0].columns.difference(original.columns, sort=False):
        first[name] = float("nan")
    filled = original.columns.difference(unfilled(original, completed[0]), sort=False)
    measured = [name for name in filled if completed[0][name].dtype.kind == "f"]
    for name in measured:
        if first[name].dtype.kind == "O":
            first[name] = pd.to_numeric(first[name], errors="coerce")
    for table in (first, *completed):
        table = table.copy(deep=False)
        for name in measured:  # the model may have rounded an observed value to a bound
            table[name] = table[name].mask(first[name].notna(), first[name])
        for label, column in as_given.items():
            table[label] = column.array
        yield table.reset_index(drop=not has_labels(table))  # Parquet can hold data in its index


def numbered(table: pd.DataFrame, copy: int, copy_name: str, row_name: str | None) -> pd.DataFrame:
    """`table` after a column with the number of the `copy`, and one that counts rows from 1."""
    require_free_names(table, (copy_name, row_name))
    table = table.copy(deep=False)
    if row_name:
        table.insert(0, row_name, table.index + 1)
    table.insert(0, copy_name, copy)
    return table


def require_free_names(table: pd.DataFrame, names: Sequence[str | None]) -> None:
    if taken := [name for name in names if name and name in table.columns]:
        raise DataError(
            f"The data have a column {listed(taken)}, which the long form needs. Rename it, or "
            "impute the original table if this one holds imputations already."
        )


def mice_csv(tables: Iterator[pd.DataFrame]) -> Iterator[str]:
    """Yield what R's `mice::as.mids` reads, a copy at a time."""
    for copy, table in enumerate(tables):
        text = to_csv(numbered(table, copy, *MICE_NAMES), missing="NA", header=copy == 0)
        if copy == 0:
            _warn_of_na_text(table)
            text = MICE_HEADER + text.split(",", len(MICE_NAMES))[-1]
        yield text


def _warn_of_na_text(table: pd.DataFrame) -> None:
    texts = (name for name, column in table.items() if column.dtype.kind == "O")
    if names := [name for name in texts if table[name].isin(["NA"]).any()]:
        text = (
            f"R's read.csv takes the text NA in {listed(names)} for a gap. To keep it, write a "
            ".sav or a .dta file, and read that with haven."
        )
        announce([DataWarning(text)])
