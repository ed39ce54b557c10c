"""How each modelled column is observed: exactly, in categories, censored or truncated."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from bayes_missing.assumptions import Binary, Censored, ColumnType, Ordinal, Truncated
from bayes_missing.errors import DataError
from bayes_missing.table.table import Table
from bayes_missing.wording import cell

# The chance of passing all truncations is an integral that must be exact to many digits.
MOST_TRUNCATED = 3


class Intervals(NamedTuple):
    """The cells of one column that are known only to lie in an interval."""

    edges: np.ndarray  # on the standardised scale; for categories, starting values
    rows: np.ndarray  # a mask
    bins: np.ndarray  # for those rows: the position in `edges` of the lower end


def require_types(types: Mapping[Hashable, ColumnType] | None) -> dict[Hashable, ColumnType]:
    if types is not None and not isinstance(types, Mapping):
        raise DataError('`types` maps column names to types, such as {"item": bm.Ordinal()}.')
    for name, kind in (types or {}).items():
        if not isinstance(kind, Ordinal | Censored | Truncated):
            raise DataError(
                f"The type of column {name!r} must be bm.Binary(), bm.Ordinal(), "
                f"bm.Censored(...) or bm.Truncated(...), not {kind!r}."
            )
    return dict(types or {})


def settle_types(table: Table, types: dict[Hashable, ColumnType]) -> dict[Hashable, ColumnType]:
    """The type of each column that is not plain continuous, checked against its values."""
    for name in types.keys() - set(table.columns):
        raise DataError(f"Column {name!r} has a type but is not modelled. Add it to `columns`.")
    settled: dict[Hashable, ColumnType] = {}
    for name, values in zip(table.columns, table.values.T, strict=True):
        kind = types.get(name)
        if name in table.levels:
            levels = table.levels[name]
            settled[name] = Binary(levels) if len(levels) == 2 else Ordinal(levels)
            if len(table.columns) > 1 and np.nanmin(values) == np.nanmax(values):
                raise DataError(
                    f"Column {name!r} is {levels[int(np.nanmin(values))]!r} in every observed "
                    "row, so its correlations cannot be estimated. Model it alone or leave it out."
                )
        elif isinstance(kind, Censored | Truncated):
            _require_within(table, name, values, kind)
            settled[name] = kind
    if (count := sum(isinstance(kind, Truncated) for kind in settled.values())) > MOST_TRUNCATED:
        raise DataError(f"{count} columns are truncated, over the limit of {MOST_TRUNCATED}.")
    return settled


def _require_within(
    table: Table, name: Hashable, values: np.ndarray, kind: Censored | Truncated
) -> None:
    lower, upper = kind.bounds
    for row in np.flatnonzero((values < lower) | (values > upper))[:1]:
        raise DataError(
            f"{cell(table.frame[name], row)}, outside the bounds of {kind!r}. Correct the value "
            "or the bounds."
        )
    if isinstance(kind, Truncated):
        for row in np.flatnonzero(np.isnan(values))[:1]:
            raise DataError(
                f"{cell(table.frame[name], row)}, a gap in a truncated column. Truncation "
                "means that rows outside the bounds are absent. If they are present with this "
                "value missing, fill in the bound and use bm.Censored."
            )
    elif not ((values > lower) & (values < upper)).any():
        raise DataError(
            f"Every value of column {name!r} is at a bound of {kind!r}. Use bm.Binary() for it."
        )


def intervals(kind: ColumnType, values: np.ndarray, centre: float, scale: float) -> Intervals:
    """Turn the recorded values of one column into intervals."""
    if isinstance(kind, Ordinal):
        from scipy.special import ndtri

        rows = ~np.isnan(values)
        codes = values[rows].astype(np.int32)
        counts = np.bincount(codes, minlength=len(kind.levels or ())) + 0.5
        cuts = ndtri(np.cumsum(counts)[:-1] / counts.sum())
        return Intervals(np.r_[-np.inf, cuts, np.inf], rows, codes)
    lower, upper = kind.bounds
    edges = np.r_[-np.inf, (lower - centre) / scale, (upper - centre) / scale, np.inf]
    rows = ((values == lower) | (values == upper)) & isinstance(kind, Censored)
    return Intervals(edges, rows, np.where(values[rows] == lower, 0, 2))


def scores(kind: Ordinal) -> np.ndarray:
    """What each category counts as in a mean: 0 and 1, its own number, or else 1, 2, 3, ..."""
    levels = np.asarray(kind.levels)
    if isinstance(kind, Binary):
        return np.array([0.0, 1.0])
    return levels.astype(float) if levels.dtype.kind in "iuf" else np.arange(1.0, len(levels) + 1)


def type_name(kind: ColumnType | None) -> str:
    return "continuous" if kind is None else type(kind).__name__.lower()
