"""Ordered categories that are cut from a latent variable: P(y ≤ k) = F(τ_k − η).

The first threshold is 0, since η has an intercept. The extras are the gaps between the others.
"""

import math
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from bayes_missing.errors import DataError
from bayes_missing.families.base import Family
from bayes_missing.likelihood.truncated_normal import log_mass, log_pdf
from bayes_missing.registry import register
from bayes_missing.runtime.jit import kernel
from bayes_missing.wording import quoted

LOG_GAP_SD = 2.0  # of the prior


@kernel
def _density_and_score(
    response: np.ndarray, eta: np.ndarray, is_probit: bool
) -> tuple[np.ndarray, np.ndarray]:
    density, score = np.empty(len(response)), np.zeros(eta.shape)
    edges = np.zeros(len(eta) + 2)
    edges[0], edges[-1] = -np.inf, np.inf
    for k in range(1, len(eta) if len(response) else 0):
        edges[k + 1] = edges[k] + math.exp(eta[k, 0])
    for i in range(len(response)):
        code = int(response[i])
        low, high = edges[code] - eta[0, i], edges[code + 1] - eta[0, i]
        if is_probit:
            density[i] = log_mass(low, high)
            at_low, at_high = (
                math.exp(log_pdf(low) - density[i]),
                math.exp(log_pdf(high) - density[i]),
            )
        else:
            # The chance is F(high) (1 − F(low)) (1 − exp(low − high)), which loses no digits.
            below, above = 1 / (1 + math.exp(-high)), 1 / (1 + math.exp(low))
            gap = -math.expm1(low - high)
            density[i] = math.log(below * above * gap)
            at_low, at_high = 1 / gap - above, 1 / gap - below
        score[0, i] = at_low - at_high
        for k in range(1, min(code + 1, len(eta))):
            score[k, i] = (edges[k + 1] - edges[k]) * (at_high - at_low * (k < code))
    return density, score


def thresholds(eta: np.ndarray) -> np.ndarray:
    """Return τ_k − η along the first axis."""
    return np.concatenate([-eta[:1], np.exp(eta[1:])]).cumsum(axis=0)


@register
class CumulativeLogit(Family):
    key, name, link, support, ratio = (
        "ordinal",
        "ordinal logistic",
        "logit",
        "categories",
        "odds_ratio",
    )
    has_intercept = False

    @property
    def short_name(self) -> str:
        return "cumulative logit"

    def extras(self, response: np.ndarray) -> dict[str, float]:
        return {f"gap {k}": LOG_GAP_SD for k in range(1, int(response.max()))}

    def require(self, column: pd.Series, values: np.ndarray, levels: Sequence[Hashable]) -> None:
        if len(levels) < 2:
            raise DataError(f"The outcome {quoted(column.name)} needs two or more categories.")

    def density_and_score(
        self, response: np.ndarray, eta: np.ndarray, knots: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return _density_and_score(response, eta, self.link == "probit")

    def chances(self, eta: np.ndarray) -> np.ndarray:
        from scipy.special import expit

        return np.diff(expit(thresholds(eta)), axis=0, prepend=0, append=1)

    def draw(self, eta: np.ndarray, knots: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.asarray((rng.logistic(size=eta.shape[1]) > thresholds(eta)).sum(axis=0), float)

    def declare(self, response: Any, eta: Any, knots: np.ndarray) -> Any:
        import pytensor.tensor as pt

        below = pt.sigmoid(pt.concatenate([-eta[:1], pt.exp(eta[1:])]).cumsum(axis=0))
        chances = pt.concatenate([below[:1], below[1:] - below[:-1], 1 - below[-1:]])
        is_taken = pt.eq(pt.arange(chances.shape[0])[:, None], response)
        return pt.log((is_taken * chances).sum(axis=0))

    def constant_scales(
        self, extras: Sequence[str], levels: Sequence[Hashable], knots: np.ndarray
    ) -> dict[str, str]:
        return {f"{low} | {high}": "plain" for low, high in pairwise(levels)}

    def to_reported(self, constants: np.ndarray) -> np.ndarray:
        return thresholds(constants)

    def from_reported(self, reported: np.ndarray) -> np.ndarray:
        return np.concatenate([-reported[:1], np.log(np.diff(reported, axis=0))])

    def describe_predictor(self, name: Hashable, levels: Sequence[Hashable]) -> str:
        return f"Log odds of a higher category of {name}."


class CumulativeProbit(CumulativeLogit):
    """It serves only to find the latent variable behind categories that a `Shift` has moved."""

    key, link, is_outcome = "cumulative probit", "probit", False
