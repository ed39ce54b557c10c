"""The standard normal distribution restricted to an interval, accurate far into the tails."""

import math

import numpy as np

from bayes_missing.likelihood.variates import exponential, normal
from bayes_missing.runtime.jit import inlined, kernel, scipy_ndtri_exp

LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)


@kernel
def ndtri_exp(log_p: float) -> float:
    """Return the normal quantile of exp(log_p)."""
    return scipy_ndtri_exp(log_p, 0)


@kernel
def log_pdf(x: float) -> float:
    return -0.5 * x * x - LOG_ROOT_2PI


@kernel
def log_cdf(x: float) -> float:
    """log Φ(x): from erfc, or from its asymptotic series where that underflows."""
    if x > 5:
        return math.log1p(-0.5 * math.erfc(x * math.sqrt(0.5)))
    if x > -35:
        return math.log(0.5 * math.erfc(-x * math.sqrt(0.5)))
    if x == -math.inf:
        return x
    s = 1 / (x * x)  # Abramowitz and Stegun 26.2.12
    return log_pdf(x) - math.log(-x) + math.log1p(-s * (1 - 3 * s * (1 - 5 * s * (1 - 7 * s))))


@kernel
def log_mass(lower: float, upper: float) -> float:
    """log(Φ(upper) − Φ(lower))."""
    if lower > -upper:
        lower, upper = -upper, -lower
    top = log_cdf(upper)
    return top if lower == -math.inf else top + math.log(-math.expm1(log_cdf(lower) - top))


@kernel
def quantile(lower: float, upper: float, log_u: float, log_rest: float, mass: float) -> float:
    """The u-quantile within the interval, given log u, log(1 − u) and the interval's `log_mass`."""
    sign = 1.0
    if lower > -upper:
        sign = -1.0
        lower, log_u = -upper, log_rest
    below, inside = log_cdf(lower), log_u + mass
    log_p = max(below, inside) + math.log1p(math.exp(-abs(below - inside)))
    return sign * ndtri_exp(min(log_p, -1e-300))


@inlined
def draw_between(lower: float, upper: float, rng: np.random.Generator) -> float:
    """One draw from the interval, by the rejection methods of Robert (1995)."""
    sign = 1.0
    if lower < -upper:
        sign = -1.0
        lower, upper = -upper, -lower
    if not lower < upper:
        return sign * lower
    peak = max(lower, 0.0)
    if (upper - lower) * max(lower, 1.0) < 1.8:  # narrow: propose uniformly
        while True:
            x = lower + (upper - lower) * rng.random()
            if 2 * exponential(rng) > (x - peak) * (x + peak):
                return sign * x
    if lower < -0.2:  # most of the mass: propose from the normal
        while True:
            x = normal(rng)
            if lower < x < upper:
                return sign * x
    rate = 0.5 * (lower + math.sqrt(lower * lower + 4))  # a tail: propose from an exponential
    while True:
        x = lower + exponential(rng) / rate
        if x <= upper and 2 * exponential(rng) > (x - rate) ** 2:
            return sign * x


@inlined
def draw_cell(
    mean: float, sd: float, edges: np.ndarray, lower: int, rng: np.random.Generator
) -> float:
    """A normal draw between the edge `lower` and the next, or anywhere if that is −1."""
    value = mean + sd * normal(rng)
    if lower < 0 or (edges[lower] < value) & (value < edges[lower + 1]):  # as most in a half-line
        return value
    return mean + sd * draw_between((edges[lower] - mean) / sd, (edges[lower + 1] - mean) / sd, rng)
