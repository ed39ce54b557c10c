"""Linear regression, from a covariance matrix."""

import numpy as np

from bayes_missing.model.column_type import type_of
from bayes_missing.model.moments import Moments


def project(cov: np.ndarray, y: list[int], x: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The slopes of y on x, and the covariance that is left."""
    if not x:
        return np.empty((*cov.shape[:-2], 0, len(y))), cov[..., y, :][..., y]
    sd = np.sqrt(cov[..., x, x])[..., None]  # solved on one scale, whatever the units
    cross = cov[..., x, :][..., y] / sd
    slopes = np.linalg.solve(cov[..., x, :][..., x] / sd / sd.mT, cross)
    return slopes / sd, cov[..., y, :][..., y] - cross.mT @ slopes


def regression(moments: Moments, positions: list[int], inflation: float = 1.0) -> np.ndarray:
    """The intercept less the outcome's centre, each slope, the residual SD and R².

    A discrete outcome gets a probit: its latent variable is measured from its lowest threshold, in
    residual SDs. `inflation` multiplies the residual variance.
    """
    y, *x = positions
    slopes, left = project(moments.cov, [y], x)
    slopes, left = slopes[..., 0], left[..., 0] * inflation
    at_means = (slopes * (moments.mean[..., x] + moments.centre[x])).sum(axis=-1, keepdims=True)
    intercept = moments.mean[..., y, None] - moments.threshold[..., y, None] - at_means
    linear = np.concatenate([intercept, slopes, np.sqrt(left)], axis=-1)
    if type_of(moments.types, moments.names[y]).is_discrete:
        linear = linear / np.sqrt(left)
    explained = (1 - left / moments.cov[..., y, y, None]).clip(0)
    return np.concatenate([linear, explained], axis=-1)


def standardised_slopes(moments: Moments, positions: list[int]) -> np.ndarray:
    """Each slope in SDs of the outcome, or of its latent variable, per SD of its term."""
    y, *x = positions
    slopes = project(moments.cov, [y], x)[0][..., 0]
    return np.asarray(slopes * np.sqrt(moments.cov[..., x, x] / moments.cov[..., y, y, None]))
