"""The probability that a row's interval cells lie in their intervals, with its gradient.

The cells are taken from last to first, each given those after it (the GHK recursion; Genz 1992).
One interval has a closed form. For d coupled ones the result is an integral over d − 1 standard
normal numbers, which are quadrature nodes for maximum likelihood and parameters for NUTS.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from bayes_missing.likelihood.blocks import Blocks
from bayes_missing.likelihood.truncated_normal import log_cdf, log_mass, log_pdf, quantile
from bayes_missing.runtime.jit import inlined

# Gauss-Hermite nodes per axis, by the number of axes. Past these, quasi-random points serve.
NODES_PER_AXIS = (1, 32, 16, 10)
FINE_NODES_PER_AXIS = (1, 128, 48, 24)  # for correlations above about 0.9
QUASI_RANDOM_POINTS = 128

LOWER, UPPER, MASS, NOISE, LOG_U, LOG_REST = range(6)


class Nodes(NamedTuple):
    """Integration rules. The rule for m axes has the rows from starts[m] up to starts[m + 1]."""

    log_u: np.ndarray  # (nodes, axes, 2): log Φ(v) and log Φ(−v)
    log_weights: np.ndarray
    starts: np.ndarray


@cache
def integration_nodes(most_coupled: int, *, fine: bool = False) -> Nodes:
    from scipy.special import log_ndtr

    axes = max(most_coupled - 1, 0)
    rules = [_rule(m, FINE_NODES_PER_AXIS if fine else NODES_PER_AXIS) for m in range(axes + 1)]
    points = np.concatenate([np.pad(v, ((0, 0), (0, axes - v.shape[1]))) for v, _ in rules])
    return Nodes(
        np.stack([log_ndtr(points), log_ndtr(-points)], axis=-1),
        np.log(np.concatenate([weights for _, weights in rules])),
        np.cumsum([0] + [len(weights) for _, weights in rules]),
    )


def count_nodes(blocks: Blocks, nodes: Nodes) -> int:
    """How many nodes quadrature visits in all the rows."""
    rules = np.diff(nodes.starts)
    return int(
        rules[np.maximum(blocks.ends[:, 1] - blocks.ends[:, 0] - 1, 0)] @ np.diff(blocks.starts)
    )


def _rule(axes: int, sizes: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    if axes < len(sizes):
        v, weights = np.polynomial.hermite_e.hermegauss(sizes[axes])
        grid = np.indices((len(v),) * axes, dtype=int).reshape(axes, len(v) ** axes).T
        return v[grid], (weights / weights.sum())[grid].prod(axis=1)
    from scipy.special import ndtri
    from scipy.stats import qmc

    points = ndtri(qmc.Sobol(axes, rng=0).random(QUASI_RANDOM_POINTS))
    return points, np.full(len(points), 1 / len(points))


@inlined
def place_latent(path: np.ndarray, cell: int, v: float) -> None:
    path[0, cell, LOG_U], path[0, cell, LOG_REST] = log_cdf(v), log_cdf(-v)


@inlined
def ghk_log_prob(
    root: np.ndarray,
    t: np.ndarray,
    bins: np.ndarray,
    edges: np.ndarray,
    first: int,
    coupled: int,
    k: int,
    path: np.ndarray,
    node: int,
    hidden: np.ndarray,
) -> float:
    """The log probability along one node, whose steps are recorded in path[node]."""
    total = 0.0
    for a in range(k - 1, first - 1, -1):
        shift = t[a]
        for b in range(a + 1, coupled):
            shift -= root[b, a] * hidden[b]
        lower = edges[bins[a]] / root[a, a] - shift
        upper = edges[bins[a] + 1] / root[a, a] - shift
        mass, noise = log_mass(lower, upper), 0.0
        if first < a < coupled:
            noise = quantile(lower, upper, path[node, a, LOG_U], path[node, a, LOG_REST], mass)
            hidden[a] = (shift + noise) * root[a, a]
        path[node, a, LOWER], path[node, a, UPPER] = lower, upper
        path[node, a, MASS], path[node, a, NOISE] = mass, noise
        total += mass
    return total


@inlined
def ghk_gradient(
    root: np.ndarray,
    bins: np.ndarray,
    first: int,
    coupled: int,
    k: int,
    path: np.ndarray,
    node: int,
    weight: float,
    grad: np.ndarray,
    noise_grad: np.ndarray,
    spread: np.ndarray,
    edge_gradient: np.ndarray,
) -> None:
    """Differentiate `ghk_log_prob`.

    `grad` gets the gradient in t, which is E[e], and `noise_grad` the gradient in each step's
    noise. The upper triangle of `spread` gains `weight` × (E[ee'] − I).
    """
    for a in range(first, k):
        lower, upper = path[node, a, LOWER], path[node, a, UPPER]
        mass, noise = path[node, a, MASS], path[node, a, NOISE]
        through = 0.0
        if a < coupled:
            for b in range(first, a):
                through -= root[a, b] * grad[b] * root[a, a]
        noise_grad[a], grad[a], stretch = through, through, through * noise
        for side, bound in ((0, lower), (1, upper)):
            if math.isinf(bound):
                continue
            slope = (2 * side - 1) * math.exp(log_pdf(bound) - mass)
            if first < a < coupled:
                log_share = path[node, a, LOG_U if side else LOG_REST]
                slope += through * math.exp(log_share + log_pdf(bound) - log_pdf(noise))
            grad[a] -= slope
            stretch -= slope * bound
            edge_gradient[bins[a] + side] += weight * slope / root[a, a]
        spread[a, a] += weight * stretch
        for b in range(a + 1, coupled):
            spread[a, b] += weight * grad[a] * path[node, b, NOISE]
