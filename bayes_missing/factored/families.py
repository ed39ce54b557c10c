"""The families that a chain of regressions chooses by itself."""

import numpy as np

from bayes_missing.families import (
    LOGIT,
    NOMINAL,
    NORMAL,
    ORDINAL,
    POISSON,
    PROBIT,
    SINH_ARCSINH,
    Family,
)

__all__ = ["LOGIT", "NOMINAL", "NORMAL", "ORDINAL", "POISSON", "PROBIT", "SINH_ARCSINH"]


def density_and_score(
    family: Family, response: np.ndarray, eta: np.ndarray, knots: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    return family.density_and_score(response, eta, knots)
