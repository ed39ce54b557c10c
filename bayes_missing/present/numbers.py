"""Write numbers with the digits that they deserve, at any scale."""

import math
from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

DASH = "-"

# In a table of estimates these columns share a row's units, and so its number of digits.
_ESTIMATES = {
    *("mean", "sd", "median", "estimate", "se", "lower", "upper"),
    *("fiml", "fiml_se", "fiml_lower", "fiml_upper", "listwise", "pairwise"),
    *("ml", "ml_se"),
    *("multiple_imputation", "mean_imputation", "thorndike", "pearson_lawley"),
}
_DECIMALS = {"r_hat": 3, "ess_bulk": 0, "ess_tail": 0, "fmi": 2, "prob_above": 3}


def format_number(value: float, uncertainty: float = math.nan) -> str:
    """About four significant digits, or more if `uncertainty` (an SD or SE) warrants them."""
    return format_together([value], uncertainty)[0]


def rounded_by_error(value: float, error: float) -> float:
    """To the last digit that a Monte Carlo error leaves some meaning in, and never to 0."""
    if not (value and 0 < error < math.inf):
        return value
    return round(value, -math.floor(math.log10(min(2 * error, abs(value)))))


def format_percent(share: float) -> str:
    """A share, which is 0% or 100% only if it is exactly so."""
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}"


def format_together(values: Iterable[float], uncertainty: float = math.nan) -> list[str]:
    """Numbers in the same units, such as an estimate and its interval, to the same place."""
    values = list(values)
    size = max((abs(each) for each in values if math.isfinite(each)), default=0.0) or 1.0
    power = math.floor(math.log10(size))
    is_ordinary = -2 <= power <= 0  # as correlations are, which line up best at three decimals
    decimals = 3 if is_ordinary else 3 - power
    if 0 < uncertainty < (0.002 if is_ordinary else math.inf):
        decimals = max(decimals, 1 - math.floor(math.log10(uncertainty)))
    decimals = min(decimals, 15 - power)  # a double has no more
    return [_write(each, decimals, power) for each in values]


def _write(value: float, decimals: int, power: int) -> str:
    if not math.isfinite(value):
        return DASH if math.isnan(value) else str(value)
    if power >= -3 and decimals >= -3:
        return f"{value:z.{max(decimals, 0)}f}"
    if value == 0:
        return "0"
    return f"{value:.{max(decimals + math.floor(math.log10(abs(value))), 1)}e}"


def format_table(frame: pd.DataFrame) -> pd.DataFrame:
    """The same table with strings for cells. Nothing is escaped.

    In a table of estimates, each row keeps the digits that its uncertainty warrants.
    """
    cells: dict[Hashable, list[str]] = {}
    for names, uncertainty in _estimates(frame):
        values = frame[names].to_numpy(float, na_value=np.nan).tolist()
        rows = [format_together(*each) for each in zip(values, uncertainty, strict=True)]
        cells |= {name: [row[k] for row in rows] for k, name in enumerate(names)}
    for name in _DECIMALS.keys() & set(frame.columns) if cells else ():
        cells[name] = [_write(each, _DECIMALS[name], 0) for each in frame[name].astype(float)]
    written = [cells[name] if name in cells else _column(column) for name, column in frame.items()]
    return pd.DataFrame(list(zip(*written, strict=True)), frame.index, frame.columns, dtype=object)


def _estimates(frame: pd.DataFrame) -> list[tuple[list[str], np.ndarray]]:
    """Each group of columns that describes one quantity, with its least uncertainty by row."""
    if not frame.columns.is_unique:
        return []
    floats = [n for n, kind in frame.dtypes.items() if kind.kind == "f" and isinstance(n, str)]
    stems = [name for name in floats if f"{name}_se" in floats and name not in ("fiml", "ml")]
    groups = {f"{stem}_": [n for n in floats if n.split("_")[0] == stem] for stem in stems}
    if "se" in floats or {"lower", "upper"} <= set(floats):
        groups[""] = [name for name in floats if name in _ESTIMATES]
    found = []
    for stem, names in groups.items():
        part = frame.reindex(columns=[stem + n for n in ("se", "sd", "fiml_se", "lower", "upper")])
        *spreads, lower, upper = part.to_numpy(float, na_value=np.nan).T
        sizes = np.array([*spreads, (upper - lower) / 4])
        found.append((names, np.where(sizes > 0, sizes, np.inf).min(axis=0)))
    return found


def _column(column: pd.Series) -> list[str]:
    if column.dtype.kind != "f":
        return [_cell(each) for each in column]
    values = column.to_numpy(float, na_value=np.nan)
    distinct = np.unique(values[np.isfinite(values)])
    for decimals in range(3):  # round values, such as those of a grid, need no more
        if (abs(distinct) < 1e15).all() and (distinct.round(decimals) == distinct).all():
            return [_write(each, decimals, 0) for each in values]
    # Values near 1e9 that differ in their units must not all look the same.
    spread = float(np.ptp(distinct)) if len(distinct) > 1 else math.nan
    return [format_number(each, spread) for each in values]


def _cell(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float):
        return format_number(value)
    return DASH if value is None or value is pd.NA or value is pd.NaT else str(value)
