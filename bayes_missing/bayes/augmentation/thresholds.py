"""Move the thresholds of an ordinal column together with its latent values.

Given the latent values, a threshold can move only within the tiny gap between two categories'
values, so plain Gibbs crawls. Here each latent value keeps its relative place in its category
and is carried along. The density of that move is a quadratic in the thresholds plus a Jacobian,
so after one pass over the rows many Metropolis steps cost almost nothing.
"""

import math

import numpy as np

from bayes_missing.likelihood.truncated_normal import draw_between
from bayes_missing.likelihood.variates import exponential, normal
from bayes_missing.runtime.jit import inlined, kernel

MOST_SWEEPS = 25


@kernel
def _shares_of_upper(ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A value follows a share of a move of its upper threshold, and the rest of its lower one's.

    In each category that share is a line in the value. These are the intercepts and slopes.
    """
    intercepts, slopes = np.zeros(len(ends) - 1), np.zeros(len(ends) - 1)
    intercepts[0] = 1.0
    for c in range(1, len(ends) - 2):
        slopes[c] = 1 / (ends[c + 1] - ends[c])
        intercepts[c] = -ends[c] * slopes[c]
    return intercepts, slopes


@inlined
def normal_cdf(x: float) -> float:
    return 0.5 * math.erfc(-x * math.sqrt(0.5))


@inlined
def _dirichlet_accepts(
    c: int, new: float, below: np.ndarray, powers: np.ndarray, rng: np.random.Generator
) -> bool:
    """A second stage of acceptance, for the prior's Π π^(α − 1). It keeps `below` = Φ(ends)."""
    share = normal_cdf(new)
    if powers[c - 1] == 0 and powers[c] == 0:
        below[c] = share
        return True
    log_odds = powers[c - 1] * math.log((share - below[c - 1]) / (below[c] - below[c - 1]))
    log_odds += powers[c] * math.log((below[c + 1] - share) / (below[c + 1] - below[c]))
    if math.isfinite(log_odds) and log_odds > -exponential(rng):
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
    means = np.zeros(len(bins))
    for row in range(len(bins)):
        for b in range(len(precision)):
            if b != j:
                means[row] -= precision[j, b] / precision[j, j] * filled[row, b]
    move_thresholds(ends, powers, filled[:, j], bins, means, precision[j, j], rng)


@kernel
def move_thresholds(
    ends: np.ndarray,
    powers: np.ndarray,
    values: np.ndarray,
    bins: np.ndarray,
    means: np.ndarray,
    weight: float,
    rng: np.random.Generator,
) -> None:
    """The same for a column's `values`, given their conditional `means` and precision `weight`."""
    below = np.empty(len(ends))
    for c in range(len(ends)):
        below[c] = normal_cdf(ends[c])
    _move_between_values(ends, below, powers, values, bins, rng)
    _move_with_values(ends, below, powers, values, bins, means, weight, rng)


@kernel
def _move_between_values(
    ends: np.ndarray,
    below: np.ndarray,
    powers: np.ndarray,
    values: np.ndarray,
    bins: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """The plain Gibbs step, which is the one that moves well beside a rare category."""
    lowest, highest = np.full(len(powers), np.inf), np.full(len(powers), -np.inf)
    for row, c in enumerate(bins):
        if c >= 0:
            lowest[c] = min(lowest[c], values[row])
            highest[c] = max(highest[c], values[row])
    for c in range(1, len(powers)):
        new = draw_between(max(highest[c - 1], ends[c - 1]), min(lowest[c], ends[c + 1]), rng)
        if _dirichlet_accepts(c, new, below, powers, rng):
            ends[c] = new


@kernel
def _move_with_values(
    ends: np.ndarray,
    below: np.ndarray,
    powers: np.ndarray,
    values: np.ndarray,
    bins: np.ndarray,
    means: np.ndarray,
    weight: float,
    rng: np.random.Generator,
) -> None:
    cuts = len(powers) - 1
    intercepts, slopes = _shares_of_upper(ends)
    sums = np.zeros((cuts + 1, 5))
    for row in range(len(bins)):
        if bins[row] >= 0:
            at = np.uint64(bins[row])  # which spares numba its check for a negative index
            share, residual = intercepts[at] + slopes[at] * values[row], values[row] - means[row]
            sums[at, 0] += 1
            sums[at, 1] += share
            sums[at, 2] += share**2
            sums[at, 3] += residual
            sums[at, 4] += share * residual
    linear, square = np.zeros(cuts + 2), np.zeros(cuts + 2)
    cross, counts = np.zeros(cuts + 1), sums[:, 0]
    for k in range(cuts + 1):
        count, shares, squares, residuals, products = sums[k]
        linear[k] += weight * (residuals - products)
        linear[k + 1] += weight * products
        square[k] += count - 2 * shares + squares
        square[k + 1] += squares
        cross[k] = shares - squares

    moves = np.zeros(cuts + 2)
    for _ in range(min(2 + 3 * cuts, MOST_SWEEPS)):
        for c in range(1, cuts + 1):
            step = normal(rng) * 4 * rng.random() ** 2 / math.sqrt(len(bins))
            down, up = ends[c] - ends[c - 1], ends[c + 1] - ends[c]
            if not -down < step < up:
                continue
            coupling = cross[c - 1] * moves[c - 1] + cross[c] * moves[c + 1]
            slope = linear[c] + weight * (square[c] * (moves[c] + step / 2) + coupling)
            log_odds = -step * (slope + ends[c] + step / 2)
            log_odds += counts[c - 1] * math.log1p(step / down)
            log_odds += counts[c] * math.log1p(-step / up)
            if log_odds > -exponential(rng) and _dirichlet_accepts(
                c, ends[c] + step, below, powers, rng
            ):
                moves[c] += step
                ends[c] += step
    for row in range(len(bins)):
        if bins[row] >= 0:
            share = intercepts[bins[row]] + slopes[bins[row]] * values[row]
            values[row] += (1 - share) * moves[bins[row]] + share * moves[bins[row] + 1]
