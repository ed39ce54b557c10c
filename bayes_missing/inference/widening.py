"""How much wider than the normal model's an interval has to be, given the data's shape."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from bayes_missing.model.problem import Problem
from bayes_missing.targets.quantities import Quantities

Z = NormalDist().inv_cdf(0.975)
FEW_SHARED_ROWS = 10


class Variances(NamedTuple):
    """Two variances of each estimate."""

    model: np.ndarray  # if the normal model holds
    sandwich: np.ndarray  # Σ u², whether or not it does
    df: np.ndarray  # of the sandwich


def widening(problem: Problem, quantities: Quantities, variances: Variances) -> np.ndarray:
    """The honest 95% half-width over that of normal theory, before any floor at 1."""
    from scipy.special import stdtrit

    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.sqrt(variances.sandwich / variances.model)
        if problem.spec.robust == "auto":
            rows = own_rows(problem, quantities)
            small_sample = rows / (rows - quantities.predictors - 1).clip(rows / 2)
            ratio = ratio * np.sqrt(small_sample) * stdtrit(variances.df, 0.975) / Z
    return np.where(np.isfinite(ratio) & (ratio > 0), ratio, 1.0)


def is_categorical(problem: Problem, quantities: Quantities) -> np.ndarray:
    """Whether each is of discrete columns alone, whose shape the thresholds already hold."""
    discrete = np.r_[problem.discrete, np.zeros(len(problem.covariates.terms), bool)]
    return discrete[quantities.columns].all(axis=1)


def own_rows(problem: Problem, quantities: Quantities) -> np.ndarray:
    """For each, the fewest rows that any two of its columns share."""
    return _over_pairs(_shared_rows(problem), quantities).min(axis=(1, 2))


def thin_pairs(problem: Problem) -> np.ndarray:
    """The pairs that share only a handful of rows, though each column has many more."""
    rows = _shared_rows(problem)
    each = np.minimum.outer(rows.diagonal(), rows.diagonal())
    return (rows > 0) & (rows < FEW_SHARED_ROWS) & (2 * rows < each)


def rests_on_thin_pair(problem: Problem, quantities: Quantities) -> np.ndarray:
    return _over_pairs(thin_pairs(problem), quantities).any(axis=(1, 2))


def _shared_rows(problem: Problem) -> np.ndarray:
    """Among the columns, then the covariates' terms."""
    blocks = problem.recorded
    known = np.ones((len(blocks.counts), len(problem.covariates.terms)), bool)
    observed = np.hstack([blocks.observed, known])
    return ((observed.T * blocks.counts) @ observed).round()


def _over_pairs(matrix: np.ndarray, quantities: Quantities) -> np.ndarray:
    return matrix[quantities.columns[:, :, None], quantities.columns[:, None, :]]
