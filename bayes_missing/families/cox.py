"""Proportional hazards, with a baseline that is constant on each of many pieces of time.

As the pieces shorten, its slopes approach those of Cox's partial likelihood (Laird and Olivier
1981). The response is the time, with a minus sign where it is censored. The knots have each
piece's start and end, and the extras are the later pieces' hazards over the first one's.
"""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayes_missing.errors import DataError
from bayes_missing.families.base import Family
from bayes_missing.registry import register
from bayes_missing.runtime.jit import kernel
from bayes_missing.wording import cell

MOST_PIECES, FEWEST_EVENTS = 20, 8  # the latter in each piece
LOG_RATIO_SD = 10.0  # of the prior


@kernel
def _density_and_score(
    response: np.ndarray, eta: np.ndarray, knots: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    density, score, baseline = np.zeros(len(response)), np.zeros(eta.shape), np.ones(len(eta))
    for k in range(1, len(eta) if len(response) else 0):
        baseline[k] = math.exp(eta[k, 0])
    for i in range(len(response)):
        time, risk = abs(response[i]), math.exp(eta[0, i]) / knots[1, -1]
        for k in range(len(eta)):
            is_last = time <= knots[1, k]
            expected = risk * baseline[k] * (min(time, knots[1, k]) - knots[0, k])
            events = 1.0 * (is_last and response[i] > 0)
            density[i] += events * (eta[0, i] + (eta[k, i] if k else 0.0)) - expected
            score[0, i] += events - expected
            if k:
                score[k, i] = events - expected
            if is_last:
                break
    return density, score


@register
class Cox(Family):
    """Time is counted in lengths of the whole follow-up, so that its units do not matter."""

    key, name, ratio, has_intercept = "cox", "Cox", "hazard_ratio", False

    @property
    def short_name(self) -> str:
        return "proportional hazards"

    def choose_knots(self, response: np.ndarray) -> np.ndarray:
        events, end = response[response > 0], np.abs(response).max()
        pieces = int(np.clip(len(events) // FEWEST_EVENTS, 1, MOST_PIECES))
        cuts = np.unique(np.quantile(events, np.arange(1, pieces) / pieces, method="lower"))
        cuts = cuts[cuts < events.max()]
        return np.array([np.r_[0, cuts], np.r_[cuts, end]])

    def extras(self, response: np.ndarray) -> dict[str, float]:
        return {f"piece {k}": LOG_RATIO_SD for k in range(1, self.choose_knots(response).shape[1])}

    def require(self, column: pd.Series, values: np.ndarray, levels: Sequence[Hashable]) -> None:
        super().require(column, values, levels)
        if (wrong := ~(values > 0)).any():
            raise DataError(
                f"{cell(column, int(wrong.argmax()))}, but a survival time must be known and above "
                "0. Correct it or, if the row has no follow-up, drop it."
            )

    def intercept(self, response: np.ndarray) -> float:
        return float(np.log((response > 0).sum() * np.abs(response).max() / np.abs(response).sum()))

    def density_and_score(
        self, response: np.ndarray, eta: np.ndarray, knots: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return _density_and_score(response, eta, knots)

    def declare(self, response: Any, eta: Any, knots: np.ndarray) -> Any:
        import pytensor.tensor as pt

        starts, ends, time = knots[0, :, None], knots[1, :, None], abs(response)
        log_hazard = pt.concatenate([eta[:1], eta[0] + eta[1:]])
        exposure = (pt.clip(time, starts, ends) - starts) / knots[1, -1]
        events = (response > starts) * (response <= ends)
        return (events * log_hazard - exposure * pt.exp(log_hazard)).sum(axis=0)

    def constant_scales(
        self, extras: Sequence[str], levels: Sequence[Hashable], knots: np.ndarray
    ) -> dict[str, str]:
        """The baseline is a nuisance, as in Cox's own method."""
        return {}

    def describe_predictor(self, name: Hashable, levels: Sequence[Hashable]) -> str:
        return "Log hazard ratios."
