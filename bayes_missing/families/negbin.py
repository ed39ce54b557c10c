"""A count with the variance μ + α μ², where α is the dispersion."""

import math
from typing import Any

import numpy as np

from bayes_missing.families.base import NO_KNOTS, Family
from bayes_missing.families.poisson import LARGEST_LOG_RATE
from bayes_missing.registry import register
from bayes_missing.runtime.jit import kernel

LOG_DISPERSION_SD = 2.5  # of the prior, which so has 95% of α between 0.007 and 130
TABULATED = 64  # counts below this share their gamma functions


@kernel
def _digamma(x: float) -> float:
    """By recurrence, then the series 6.3.18 of Abramowitz and Stegun."""
    total = 0.0
    while x < 12:
        total, x = total - 1 / x, x + 1
    s = 1 / (x * x)
    return total + math.log(x) - 0.5 / x - s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s / 240)))


@kernel
def _density_and_score(response: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    density, score = np.empty(len(response)), np.empty(eta.shape)
    if not len(response):
        return density, score
    size = math.exp(-eta[1, 0])
    # The log of the binomial coefficient, and its derivative in the size.
    choose, slope = np.zeros(TABULATED), np.zeros(TABULATED)
    for k in range(1, TABULATED):
        choose[k] = choose[k - 1] + math.log((size + k - 1) / k)
        slope[k] = slope[k - 1] + 1 / (size + k - 1)
    for i in range(len(response)):
        y, log_odds = response[i], eta[0, i] + eta[1, i]
        if y < TABULATED:
            ways, by_size = choose[int(y)], slope[int(y)]
        else:
            ways = math.lgamma(y + size) - math.lgamma(size) - math.lgamma(y + 1)
            by_size = _digamma(y + size) - _digamma(size)
        odds = math.exp(log_odds)
        log_total = math.log1p(odds)
        density[i] = ways + y * log_odds - (y + size) * log_total
        score[0, i] = y - (y + size) * odds / (1 + odds)
        score[1, i] = score[0, i] + size * (log_total - by_size)
    return density, score


@register
class NegativeBinomial(Family):
    key, name, support, ratio = "negbin", "negative binomial", "count", "rate_ratio"

    def extras(self, response: np.ndarray) -> dict[str, float]:
        return {"dispersion": LOG_DISPERSION_SD}

    def density_and_score(
        self, response: np.ndarray, eta: np.ndarray, knots: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return _density_and_score(response, eta)

    def distribution(self, eta: np.ndarray, knots: np.ndarray) -> Any:
        from scipy import stats

        return stats.nbinom(np.exp(-eta[1]), 1 / (1 + np.exp(eta[0] + eta[1])))

    def draw(self, eta: np.ndarray, knots: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        rates = rng.gamma(np.exp(-eta[1]), np.exp(eta[0] + eta[1]))
        return np.asarray(rng.poisson(np.fmin(rates, math.exp(LARGEST_LOG_RATE))), float)

    def mean(self, eta: np.ndarray, knots: np.ndarray = NO_KNOTS) -> np.ndarray:
        return np.asarray(np.exp(eta[0]))

    def declare(self, response: Any, eta: Any, knots: np.ndarray) -> Any:
        import pymc as pm

        mean, size = pm.math.exp(eta[0]), pm.math.exp(-eta[1])
        return pm.logp(pm.NegativeBinomial.dist(mu=mean, alpha=size), response)
