"""Auxiliary columns that only recode a column of the formula, as a degree does years of school.

Their regressions have no finite coefficients. Where both cells are missing, each also pins the
other, so that a chain stays where it started.
"""

from collections.abc import Hashable, Sequence

import numpy as np

from bayes_missing.table.table import Table

FEWEST_ROWS = 10  # outside the commonest category, so that chance gives no such match


def recodings(table: Table, needed: Sequence[Hashable]) -> dict[Hashable, Hashable]:
    """Map each such auxiliary to the needed column that it goes with."""
    auxiliaries = (name for name in table.levels if name in table.columns and name not in needed)
    pairs = ((name, other) for name in auxiliaries for other in needed)
    return {name: other for name, other in pairs if _is_recoding(table, name, other)}


def share_gaps(table: Table, first: Hashable, second: Hashable) -> bool:
    return bool(np.isnan(_values(table, first, second)).all(axis=1).any())


def _values(table: Table, *names: Hashable) -> np.ndarray:
    return table.values[:, list(map(table.columns.index, names))]


def _is_recoding(table: Table, name: Hashable, other: Hashable) -> bool:
    values = _values(table, name, other)
    codes, others = values[~np.isnan(values).any(axis=1)].T
    if other in table.levels:
        return _determines(others, codes) or _determines(codes, others)
    # Of a number, the categories must be bands.
    changes = np.count_nonzero(np.diff(codes[np.lexsort([codes, others])]))
    return _determines(others, codes) and bool(changes < len(np.unique(codes)))


def _determines(cause: np.ndarray, codes: np.ndarray) -> bool:
    if len(codes) - np.bincount(codes.astype(int)).max(initial=0) < FEWEST_ROWS:
        return False
    order = np.argsort(cause)
    return not ((np.diff(cause[order]) == 0) & (np.diff(codes[order]) != 0)).any()
