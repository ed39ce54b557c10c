"""A response of 0 or 1 with a probit link, as in a selection equation."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from bayes_missing.families.base import Family
from bayes_missing.likelihood.truncated_normal import log_cdf, log_pdf
from bayes_missing.registry import register
from bayes_missing.runtime.jit import kernel


@kernel
def density_and_score(response: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    density, score = np.empty(len(response)), np.empty(eta.shape)
    for i in range(len(response)):
        sign = 2 * response[i] - 1
        density[i] = log_cdf(sign * eta[0, i])
        score[0, i] = sign * math.exp(log_pdf(eta[0, i]) - density[i])
    return density, score


@register
class Probit(Family):
    key, name, link, support, is_outcome = "probit", "probit", "probit", "categories", False

    def density_and_score(
        self, response: np.ndarray, eta: np.ndarray, knots: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return density_and_score(response, eta)

    def draw(self, eta: np.ndarray, knots: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return (rng.normal(eta[0]) > 0).astype(float)

    def declare(self, response: Any, eta: Any, knots: np.ndarray) -> Any:
        import pymc as pm

        return pm.logcdf(pm.Normal.dist(), (2 * response - 1) * eta[0])

    def information(
        self, response: np.ndarray, eta: np.ndarray, knots: np.ndarray
    ) -> Iterator[np.ndarray]:
        score = density_and_score(response, eta)[1]
        yield score * (score + eta)
