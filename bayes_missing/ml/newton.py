"""One regression on complete rows, by Newton's method."""

from typing import NamedTuple

import numpy as np

from bayes_missing import families
from bayes_missing.families import NO_KNOTS, Family

MOST_STEPS = 60
LAST_STEP = 1e-6  # of any linear predictor
ROUGH_STEP = 1e-2  # where the information is approximate, and the mode only a start


class Mode(NamedTuple):
    coef: np.ndarray  # (linear predictor, feature)
    information: np.ndarray  # of the free parameters
    score: np.ndarray  # (linear predictor, row), without the weights
    height: float  # of the log posterior
    converged: bool


def information(
    family: Family,
    response: np.ndarray,
    design: np.ndarray,
    eta: np.ndarray,
    knots: np.ndarray = NO_KNOTS,
    weights: np.ndarray | float = 1.0,
) -> np.ndarray:
    """Of the flattened coefficients. `design` is (feature, row)."""
    size = len(design)
    result = np.empty((len(eta), size, len(eta), size))
    for a, curvature in enumerate(family.information(response, eta, knots)):
        for b in range(a + 1):
            result[a, :, b] = result[b, :, a] = (design * (curvature[b] * weights)) @ design.T
    return result.reshape(len(eta) * size, -1)


def find_mode(
    family: Family,
    response: np.ndarray,
    design: np.ndarray,
    start: np.ndarray,
    basis: np.ndarray | None = None,
    prior_precision: np.ndarray | None = None,
    knots: np.ndarray = NO_KNOTS,
    weights: np.ndarray | None = None,
) -> Mode:
    """Move the flattened coefficients from `start`, along the columns of `basis`.

    Without a prior it is maximum likelihood, which does not converge under separation.
    """
    basis = np.eye(start.size) if basis is None else basis
    precision = np.zeros((start.size, start.size)) if prior_precision is None else prior_precision
    response = np.ascontiguousarray(response)
    weights = np.ones(len(response)) if weights is None else weights
    last_step = ROUGH_STEP if family == families.SINH_ARCSINH else LAST_STEP

    def at(coef: np.ndarray) -> tuple[float, np.ndarray]:
        with np.errstate(all="ignore"):  # a step that overflows is halved
            density, score = family.density_and_score(response, coef @ design, knots)
            return density @ weights - coef.ravel() @ precision @ coef.ravel() / 2, score

    coef, (height, score) = start, at(start)
    for _ in range(MOST_STEPS):
        whole = information(family, response, design, coef @ design, knots, weights)
        curvature = _positive(basis.T @ (whole + precision) @ basis)
        gradient = basis.T @ (((score * weights) @ design.T).ravel() - precision @ coef.ravel())
        try:
            step = (basis @ np.linalg.solve(curvature, gradient)).reshape(coef.shape)
        except np.linalg.LinAlgError:
            break
        if np.abs(step @ design).max() < last_step:
            # Far along a separating direction, the scores round to 0 and the steps stop.
            is_curved = np.linalg.eigvalsh(curvature)[0] > 1e-9
            return Mode(coef + step, curvature, score, height, bool(is_curved))
        for _ in range(60):
            found = at(coef + step)
            if found[0] >= height - 1e-9 * abs(height):
                coef, (height, score) = coef + step, found
                break
            step /= 2
    return Mode(coef, curvature, score, height, converged=False)


def _positive(curvature: np.ndarray) -> np.ndarray:
    """Where a likelihood is not concave, reversing those eigenvalues keeps the step uphill."""
    try:
        np.linalg.cholesky(curvature)
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(np.nan_to_num(curvature))
        return np.asarray((vectors * np.abs(values)) @ vectors.T)
    return curvature
