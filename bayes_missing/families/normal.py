"""A normal response."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bayes_missing.families.base import NO_KNOTS, Family
from bayes_missing.registry import register
from bayes_missing.runtime.jit import kernel


@kernel
def density_and_score(response: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    density, score = np.empty(len(response)), np.empty(eta.shape)
    for i in range(len(response)):
        score[0, i] = response[i] - eta[0, i]
        density[i] = -0.5 * score[0, i] ** 2
    return density, score


@register
class Gaussian(Family):
    """Its variance is 1. An equation holds the residual SD, which the sampler draws exactly."""

    key, name, link = "normal", "linear", "identity"

    @property
    def short_name(self) -> str:
        return "normal"

    def density_and_score(
        self, response: np.ndarray, eta: np.ndarray, knots: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return density_and_score(response, eta)

    def draw(self, eta: np.ndarray, knots: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.asarray(rng.normal(eta[0]))

    def mean(self, eta: np.ndarray, knots: np.ndarray = NO_KNOTS) -> np.ndarray:
        return np.asarray(eta[0])

    def declare(self, response: Any, eta: Any, knots: np.ndarray) -> Any:
        import pymc as pm

        return pm.logp(pm.Normal.dist(eta[0]), response)

    def information(
        self, response: np.ndarray, eta: np.ndarray, knots: np.ndarray
    ) -> Iterator[np.ndarray]:
        yield np.ones(eta.shape)
