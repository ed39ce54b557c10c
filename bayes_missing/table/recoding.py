"""Change whether, and into which categories, a checked column is coded."""

from collections.abc import Collection, Hashable
from dataclasses import replace

import numpy as np

from bayes_missing.table.table import Table


def two_values(table: Table, name: Hashable) -> tuple[float, float] | None:
    """Return the values of a column of numbers that has only two, in enough rows to mean it."""
    column = table.values[:, table.columns.index(name)]
    seen = column[~np.isnan(column)]
    if name in table.levels or len(seen) <= 4:
        return None
    low, high = float(seen.min()), float(seen.max())
    return (low, high) if ((seen == low) | (seen == high)).all() else None


def without_stray_categories(table: Table, typed: Collection[Hashable]) -> Table:
    """Recode any category that only rows of weight 0 have as the next one, so that none is added.

    So too for a third value in a column of two that is not `typed`. The table's `frame` keeps what
    was recorded.
    """
    if table.counts_every_row:
        return table
    counted, values = replace(table, values=table.counted_values), table.values.copy()
    for name, column, kept in zip(table.columns, values.T, counted.values.T, strict=True):
        if name in table.levels or (name not in typed and two_values(counted, name)):
            used, seen = np.unique(kept[~np.isnan(kept)]), ~np.isnan(column)
            column[seen] = used.take(used.searchsorted(column[seen]), mode="clip")
    return replace(table, values=values)


def with_used_levels(table: Table, name: Hashable) -> Table:
    """Return the column coded by the values, or the categories, that occur in it."""
    j = table.columns.index(name)
    seen = ~np.isnan(table.values[:, j])
    used, codes = np.unique(table.values[seen, j], return_inverse=True)
    if name not in table.levels:
        levels = tuple(int(value) if value.is_integer() else value for value in used.tolist())
    elif len(used) == len(table.levels[name]):
        return table
    else:
        levels = tuple(table.levels[name][int(code)] for code in used)
    values = table.values.copy()
    values[seen, j] = codes
    return replace(table, values=values, levels=table.levels | {name: levels})
