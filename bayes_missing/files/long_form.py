"""Imputations stacked under the original table, which is copy 0, as pooling programs read them."""

from collections.abc import Hashable, Iterator, Mapping, Sequence

import pandas as pd

from bayes_missing.errors import DataError
from bayes_missing.files.csv_writing import to_csv
from bayes_missing.wording import has_labels, listed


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
    if taken := [name for name in (copy_name, row_name) if name and name in table.columns]:
        raise DataError(
            f"The data have a column {listed(taken)}, which the long form needs. Rename it."
        )
    table = table.copy(deep=False)
    if row_name:
        table.insert(0, row_name, table.index + 1)
    table.insert(0, copy_name, copy)
    return table


def mice_csv(tables: Iterator[pd.DataFrame]) -> Iterator[str]:
    """What R's `mice::as.mids` reads, a copy at a time."""
    for copy, table in enumerate(tables):
        yield to_csv(numbered(table, copy, ".imp", ".id"), missing="NA", header=copy == 0)
