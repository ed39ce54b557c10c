"""Users' column names as pandas indexes."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd


def column_index(columns: Sequence[Hashable], name: str | None = None) -> pd.Index:
    return pd.Index(list(columns), name=name, tupleize_cols=False)


def pair_index(columns: Sequence[Hashable]) -> pd.MultiIndex:
    index = column_index(columns)
    a, b = np.triu_indices(len(columns), 1)
    return pd.MultiIndex.from_arrays([index[a], index[b]], names=["feature", "other"])


def square(pairs: np.ndarray, columns: Sequence[Hashable], diagonal: float) -> pd.DataFrame:
    """A symmetric table from one value per pair."""
    matrix = np.full((len(columns),) * 2, diagonal)
    a, b = np.triu_indices(len(columns), 1)
    matrix[a, b] = matrix[b, a] = pairs
    return pd.DataFrame(matrix, column_index(columns), column_index(columns))


def coordinate(names: Sequence[Hashable]) -> list[Any]:
    """Names as one coordinate of xarray can hold them: all integers, or else all text."""
    return list(names) if all(type(name) is int for name in names) else list(map(str, names))
