"""The scales on which an interval is symmetric, and on which draws are stretched."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayes_missing.model.moments import fisher_z


class IntervalScale(NamedTuple):
    forward: Callable[[np.ndarray], np.ndarray]
    inverse: Callable[[np.ndarray], np.ndarray]
    slope: Callable[[np.ndarray], np.ndarray]  # of `forward`


SCALES = {
    "plain": IntervalScale(lambda x: x, lambda x: x, np.ones_like),
    "log": IntervalScale(np.log, np.exp, lambda x: 1 / x),
    "fisher": IntervalScale(fisher_z, np.tanh, lambda r: 1 / (1 - r**2)),
    # For alpha, which has 1 as its ceiling and no floor (Bonett 2002).
    "log_complement": IntervalScale(
        lambda x: -np.log1p(-x), lambda x: -np.expm1(-x), lambda x: 1 / (1 - x)
    ),
    "logit": IntervalScale(
        lambda x: np.log(x / (1 - x)), lambda x: 1 / (1 + np.exp(-x)), lambda x: 1 / (x * (1 - x))
    ),
}


def on_scales(step: str, scales: np.ndarray | str, values: np.ndarray) -> np.ndarray:
    """Apply a field of `Scale` to each quantity, along the first axis, on its own scale."""
    scales = np.broadcast_to(scales, len(values))
    result = np.empty(values.shape)
    with np.errstate(all="ignore"):
        for name, scale in SCALES.items():
            if (chosen := scales == name).any():
                result[chosen] = getattr(scale, step)(values[chosen])
    return result


def along_last_axis(step: str, scales: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Do as `on_scales` does, for quantities along the last axis."""
    return np.moveaxis(on_scales(step, scales, np.moveaxis(values, -1, 0)), 0, -1)
