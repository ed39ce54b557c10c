"""What a column of numbers can hold, judged from its observed values and the user's bounds."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_missing.arguments import is_number
from bayes_missing.errors import DataError
from bayes_missing.wording import format_given, quoted

MOST_LEVELS = 11  # as on a rating from 0 to 10
ROWS_PER_LEVEL = 3
SMALLEST_PILE = 5

type Bounds = tuple[float | None, float | None]


@dataclass(frozen=True, eq=False)
class PossibleValues:
    lower: float = -np.inf
    upper: float = np.inf
    is_positive: bool = False  # whether a `lower` of 0 is itself impossible, as for a weight
    is_whole: bool = False
    levels: np.ndarray | None = None  # all that it takes, if they are few

    def floor(self, values: np.ndarray) -> float:
        """The least value to impute, in a column completed with `values`."""
        return float(values[values > 0].min()) if self.is_positive else self.lower

    def rounded(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each goes up or down to a possible value, by chances that keep its expectation."""
        if self.levels is not None:
            position = np.interp(values, self.levels, np.arange(len(self.levels)))
            return self.levels[_randomly_whole(position, rng).astype(int)]
        return _randomly_whole(values, rng) if self.is_whole else values


def _randomly_whole(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    below = np.floor(values)
    return below + (rng.random(len(values)) < values - below)


def inferred(seen: np.ndarray, bounds: tuple[float, float] | None = None) -> PossibleValues:
    """From a column's observed values. `bounds` replace the limits that those suggest."""
    distinct, counts = np.unique(seen, return_counts=True)
    is_whole = bool((distinct % 1 == 0).all())
    has_levels = 1 < len(distinct) <= min(MOST_LEVELS, len(seen) / ROWS_PER_LEVEL)
    if bounds is not None:
        if is_whole:
            return PossibleValues(np.ceil(bounds[0]), np.floor(bounds[1]), is_whole=True)
        has_levels = has_levels and bounds == (distinct[0], distinct[-1])
        return PossibleValues(*bounds, levels=distinct if has_levels else None)
    if has_levels:
        return PossibleValues(distinct[0], distinct[-1], is_whole=is_whole, levels=distinct)
    upper = distinct[-1] if _is_piled(counts[::-1]) else np.inf
    if _is_piled(counts):
        return PossibleValues(distinct[0], upper, is_whole=is_whole)
    if is_whole and distinct[0] > 0:
        return PossibleValues(1.0, upper, is_whole=True)
    lower = 0.0 if distinct[0] >= 0 else -np.inf
    return PossibleValues(lower, upper, is_positive=distinct[0] > 0, is_whole=is_whole)


def _is_piled(counts: np.ndarray) -> bool:
    """Whether the first value is far commoner than its neighbours, as a floor or ceiling is."""
    return bool(counts[0] >= max(SMALLEST_PILE, 2 * counts[1:4].max(initial=0)))


def checked_bounds(name: Hashable, bounds: Any, seen: np.ndarray) -> tuple[float, float]:
    """The user's pair, with infinities for None."""
    is_pair = isinstance(bounds, tuple | list) and len(bounds) == 2
    if not (is_pair and all(is_number(end) or end in (None, -np.inf, np.inf) for end in bounds)):
        raise DataError(
            f"The bounds of {quoted(name)} are its least and greatest value, such as (0, 100) or "
            f"(0, None); got {quoted(bounds)}."
        )
    lower = -np.inf if bounds[0] is None else float(bounds[0])
    upper = np.inf if bounds[1] is None else float(bounds[1])
    if seen.min() < lower or seen.max() > upper:
        raise DataError(
            f"{quoted(name)} has observed values from {format_given(seen.min())} to "
            f"{format_given(seen.max())}, which its bounds {quoted(bounds)} do not hold. Widen "
            "the bounds, or correct the data."
        )
    return lower, upper
