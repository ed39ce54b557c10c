"""Tipping points: where an end of a target's interval meets the threshold."""

from collections.abc import Callable, Iterator
from itertools import pairwise, product
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from bayes_missing.arguments import tails
from bayes_missing.assumptions import Shift
from bayes_missing.bayes.ess_and_rhat import ess_and_rhat
from bayes_missing.sweeps.sweep import Point, Sweep

# Each end, the side of the threshold on which it decides, and where the interval then lies.
ENDS = (("lower", 1, "above"), ("upper", -1, "below"))
# A refit is dear, and within this step of the slope says no more than interpolation does.
FINE_SLOPE_STEP = 0.26


def crossings(sweep: Sweep) -> pd.DataFrame:
    """A row for each crossing on a line of the grid."""
    axes, names = sweep.axes, ["value", "value_2"][: len(sweep.axes)]
    found = [
        row
        for k in range(len(axes) if sweep.threshold is not None else 0)
        for rest in product(*(each.values for each in axes[:k] + axes[k + 1 :]))
        for row in _along(sweep, k, rest)
    ]
    table = pd.DataFrame(found, columns=[*names, "axis", "end", "before", "after", "mcse"])
    return table.drop(columns=["axis"] * (len(axes) == 1)).sort_values(names, ignore_index=True)


def _along(sweep: Sweep, k: int, rest: Point) -> Iterator[tuple[Any, ...]]:
    """The crossings as axis `k` moves and the other stays at `rest`."""

    def place(value: float) -> Point:
        return (*rest[:k], value, *rest[k:])

    def margins(value: float) -> np.ndarray:
        return np.quantile(sweep.draws(place(value)), tails(sweep.prob)) - (sweep.threshold or 0)

    grid, is_cheap = np.array(sweep.axes[k].values), isinstance(sweep.axes[k].mechanism, Shift)
    if is_cheap and not rest and len(grid) < 15:  # two crossings could share one step
        grid = np.union1d(grid, np.linspace(grid[0], grid[-1], 15))
    at = {value: margins(value) for value in grid}
    for (left, right), (side, (name, sign, state)) in product(pairwise(grid), enumerate(ENDS)):
        states = [state if sign * at[value][side] > 0 else "includes" for value in (left, right)]
        if states[0] != states[1]:
            steps = (1 if rest else 8) if is_cheap else 3 * (right - left > FINE_SLOPE_STEP)
            bracket = (left, at[left][side]), (right, at[right][side])
            value = _root(lambda x: margins(x)[side], *bracket, steps)  # noqa: B023
            rate = abs(at[right][side] - at[left][side]) / (right - left)
            error = _error_of_end(sweep, place(left)) / rate
            yield *place(value), k + 1, name, *(states if value >= 0 else states[::-1]), error


def _error_of_end(sweep: Sweep, point: Point) -> float:
    """The Monte Carlo standard error of an end of the interval, if the posterior is near normal."""
    draws, share, normal = sweep.draws(point), tails(sweep.prob)[0], NormalDist()
    ess = ess_and_rhat(draws[..., None])[0, 1]
    return draws.std() * np.sqrt(share * (1 - share) / ess) / normal.pdf(normal.inv_cdf(share))


def _root(
    function: Callable[[float], float],
    left: tuple[float, float],
    right: tuple[float, float],
    steps: int,
) -> float:
    """The Illinois method: regula falsi that halves the weight of an end which stands still."""
    (a, at_a), (b, at_b), weight = left, right, 1.0
    for _ in range(steps):
        if at_b == 0:
            break
        x = b - at_b * (b - a) / (at_b - weight * at_a)
        at_x = function(x)
        if (at_x > 0) == (at_b > 0):
            weight /= 2
        else:
            a, at_a, weight = b, at_b, 1.0
        b, at_b = x, at_x
    return float(b - at_b * (b - a) / (at_b - at_a))
