"""Move the thresholds of an ordinal column together with its latent values.

Given the latent values, a threshold can move only within the tiny gap between two categories'
values, so plain Gibbs crawls. Here each latent value keeps its relative place in its category
and is carried along. The density of that move is a quadratic in the thresholds plus a Jacobian,
so after one pass over the rows many Metropolis steps cost almost nothing.
"""

import math

import numpy as np

from bayes_missing.likelihood.truncated_normal import draw_between
from bayes_missing.runtime.jit import inlined, kernel

SWEEPS = 25


@inlined
def _share_of_upper(value: float, lower: float, upper: float) -> float:
    """How much of a move of the upper threshold the value follows; the lower one gets the rest."""
    if math.isinf(lower):
        return 1.0
    return 0.0 if math.isinf(upper) else (value - lower) / (upper - lower)


@inlined
def _cdf(x: float) -> float:
    return 0.5 * math.erfc(-x * math.sqrt(0.5))


@inlined
def _dirichlet_accepts(
    c: int, new: float, below: np.ndarray, powers: np.ndarray, rng: np.random.Generator
) -> bool:
    """A second stage of acceptance, for the prior's Π π^(α − 1). It keeps `below` = Φ(ends)."""
    share = _cdf(new)
    if powers[c - 1] == 0 and powers[c] == 0:
        below[c] = share
        return True
    log_odds = powers[c - 1] * math.log((share - below[c - 1]) / (below[c] - below[c - 1]))
    log_odds += powers[c] * math.log((below[c + 1] - share) / (below[c + 1] - below[c]))
    if math.isfinite(log_odds) and log_odds > -rng.standard_exponential():
        below[c] = share
        return True
    return False


@kernel
def update_thresholds(
    j: int,
    ends: np.ndarray,
    powers: np.ndarray,
    filled: np.ndarray,
    bins: np.ndarray,
    precision: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Update the `ends` of column j's categories, whose prior has the `powers` α − 1.

    `bins` is its category in each row of `filled`, or −1 for a gap.
    """
    below = np.empty(len(ends))
    for c in range(len(ends)):
        below[c] = _cdf(ends[c])
    _move_between_values(j, ends, below, powers, filled, bins, rng)
    _move_with_values(j, ends, below, powers, filled, bins, precision, rng)


@kernel
def _move_between_values(
    j: int,
    ends: np.ndarray,
    below: np.ndarray,
    powers: np.ndarray,
    filled: np.ndarray,
    bins: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """The plain Gibbs step, which is the one that moves well beside a rare category."""
    lowest, highest = np.full(len(powers), np.inf), np.full(len(powers), -np.inf)
    for row, c in enumerate(bins):
        if c >= 0:
            lowest[c] = min(lowest[c], filled[row, j])
            highest[c] = max(highest[c], filled[row, j])
    for c in range(1, len(powers)):
        new = draw_between(max(highest[c - 1], ends[c - 1]), min(lowest[c], ends[c + 1]), rng)
        if _dirichlet_accepts(c, new, below, powers, rng):
            ends[c] = new


@kernel
def _move_with_values(
    j: int,
    ends: np.ndarray,
    below: np.ndarray,
    powers: np.ndarray,
    filled: np.ndarray,
    bins: np.ndarray,
    precision: np.ndarray,
    rng: np.random.Generator,
) -> None:
    cuts = len(powers) - 1
    linear, square = np.zeros(cuts + 2), np.zeros(cuts + 2)
    cross, counts, shares = np.zeros(cuts + 1), np.zeros(cuts + 1), np.zeros(len(bins))
    for row, c in enumerate(bins):
        if c >= 0:
            grad = 0.0
            for b in range(len(precision)):
                grad += precision[j, b] * filled[row, b]
            upper = _share_of_upper(filled[row, j], ends[c], ends[c + 1])
            shares[row] = upper
            linear[c] += (1 - upper) * grad
            linear[c + 1] += upper * grad
            square[c] += (1 - upper) ** 2
            square[c + 1] += upper**2
            cross[c] += upper * (1 - upper)
            counts[c] += 1

    moves, weight = np.zeros(cuts + 2), precision[j, j]
    for _ in range(SWEEPS):
        for c in range(1, cuts + 1):
            step = rng.standard_normal() * 4 * rng.random() ** 2 / math.sqrt(len(bins))
            down, up = ends[c] - ends[c - 1], ends[c + 1] - ends[c]
            if not -down < step < up:
                continue
            coupling = cross[c - 1] * moves[c - 1] + cross[c] * moves[c + 1]
            slope = linear[c] + weight * (square[c] * (moves[c] + step / 2) + coupling)
            log_odds = -step * (slope + ends[c] + step / 2)
            log_odds += counts[c - 1] * math.log1p(step / down)
            log_odds += counts[c] * math.log1p(-step / up)
            if log_odds > -rng.standard_exponential() and _dirichlet_accepts(
                c, ends[c] + step, below, powers, rng
            ):
                moves[c] += step
                ends[c] += step
    for row, c in enumerate(bins):
        if c >= 0:
            filled[row, j] += (1 - shares[row]) * moves[c] + shares[row] * moves[c + 1]
