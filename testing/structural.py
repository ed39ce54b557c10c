"""Simulated factor and growth models, with the values of their parameters."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import bayes_missing as bm


class Simulated(NamedTuple):
    complete: pd.DataFrame
    data: pd.DataFrame  # with gaps at random given the first column
    model: str
    types: dict
    truth: dict[str, float]


def _with_gaps(complete, columns, rng):
    first = complete.iloc[:, 0]
    chance = np.where(first > first.median(), 0.35, 0.1)
    return complete.assign(
        **{name: complete[name].mask(rng.random(len(first)) < chance) for name in columns}
    )


def factors(n, rng, cuts=None):
    """Two correlated factors of four items each, one of them reversed. `cuts` make them ordinal."""
    loadings = np.array([1.0, 0.8, 1.2, -0.9, 1.0, 1.1, 0.7, 0.9])
    scores = rng.multivariate_normal([0, 0], [[1.0, 0.45], [0.45, 0.8]], n)
    values = np.repeat(scores, 4, axis=1) * loadings + rng.standard_normal((n, 8))
    names = [f"x{k}" for k in range(1, 9)]
    truth = {"f ~~ f": 1.0, "g ~~ g": 0.8, "f ~~ g": 0.45}
    truth |= {f"{'fg'[k // 4]} =~ {names[k]}": loadings[k] for k in range(8) if k % 4}
    if cuts is None:
        truth |= {f"{name} ~~ {name}": 1.0 for name in names} | {f"{name} ~ 1": 0 for name in names}
    else:
        values = np.searchsorted(cuts, values).astype(float)
        truth |= {f"{name} | t{k}": cut for name in names for k, cut in enumerate(cuts, 1)}
    complete = pd.DataFrame(values, columns=names)
    return Simulated(
        complete,
        _with_gaps(complete, ["x2", "x4", "x5", "x8"], rng),
        "f =~ x1 + x2 + x3 + x4; g =~ x5 + x6 + x7 + x8",
        {} if cuts is None else dict.fromkeys(names, bm.Ordinal()),
        truth,
    )


def growth(n, rng, cuts=None):
    """A linear curve over four waves, whose slope depends on a treatment."""
    treated = rng.integers(0, 2, n)
    curve = rng.multivariate_normal([0, 0.3], [[1.0, 0.1], [0.1, 0.2]], n)
    curve[:, 1] -= 0.3 * treated
    values = curve[:, :1] + curve[:, 1:] * np.arange(4) + rng.standard_normal((n, 4))
    waves = ["y1", "y2", "y3", "y4"]
    model = (
        "i =~ 1*y1 + 1*y2 + 1*y3 + 1*y4; s =~ 0*y1 + 1*y2 + 2*y3 + 3*y4; s ~ 1 + treated; i ~~ s"
    )
    truth = {"i ~~ i": 1.0, "s ~~ s": 0.2, "i ~~ s": 0.1, "s ~ 1": 0.3, "s ~ treated": -0.3}
    if cuts is None:
        model += "; i ~ 1; y1 + y2 + y3 + y4 ~ 0*1"
        truth |= {"i ~ 1": 0.0} | {f"{name} ~~ {name}": 1.0 for name in waves}
    else:
        values = np.searchsorted(cuts, values).astype(float)
        model += "; y1 + y2 + y3 + y4 | " + " + ".join(
            f"c{k + 1}*t{k + 1}" for k in range(len(cuts))
        )
        truth |= {f"y1 | t{k}": cut for k, cut in enumerate(cuts, 1)}
    complete = pd.DataFrame(values, columns=waves).assign(treated=treated)
    types = {} if cuts is None else dict.fromkeys(waves, bm.Ordinal())
    return Simulated(complete, _with_gaps(complete, waves[1:], rng), model, types, truth)
