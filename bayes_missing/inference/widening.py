"""How much wider than the normal model's an interval has to be, given the data's shape."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from bayes_missing.model.problem import Problem
from bayes_missing.targets.quantities import Quantities

Z = NormalDist().inv_cdf(0.975)
FEW_SHARED_ROWS = 10
# A sample seldom shows the whole of a heavy tail, so Satterthwaite's estimate is too high.
DF_DISCOUNT = 2 / 3
CHANCE_DEPARTURE = 3.0  # over √rows: about 1.5 standard errors of a normal SD's ratio


class Variances(NamedTuple):
    """Two variances of each estimate."""

    model: np.ndarray  # if the normal model holds
    sandwich: np.ndarray  # Σ u², whether or not it does
    df: np.ndarray  # of the sandwich


def widening(problem: Problem, quantities: Quantities, variances: Variances) -> np.ndarray:
    """The honest 95% half-width over that of normal theory, before any floor at 1."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.sqrt(variances.sandwich / variances.model)
        if problem.spec.robust == "auto":
            rows = own_rows(problem, quantities)
            ratio = small_sample_ratio(ratio, variances.df, rows, quantities.predictors)
    return np.where(np.isfinite(ratio) & (ratio > 0), ratio, 1.0)


def small_sample_ratio(
    plain: np.ndarray, df: np.ndarray, rows: np.ndarray, predictors: np.ndarray
) -> np.ndarray:
    """From the plain sandwich's ratio: what normal data need, times what their shape adds."""
    from scipy.special import stdtrit

    normal_t = Z * t_ratio(rows, predictors)
    departure = plain * stdtrit((DF_DISCOUNT * df).clip(2), 0.975) / normal_t - 1
    # Normal data depart by chance alone, and following that would only cost width.
    chance = CHANCE_DEPARTURE / np.sqrt(rows)
    return normal_ratio(rows, predictors) * (1 + departure / (1 + (chance / departure) ** 4))


def normal_ratio(rows: np.ndarray, predictors: np.ndarray) -> np.ndarray:
    """Least squares' t interval over that of maximum likelihood."""
    return np.sqrt(rows / _residual_df(rows, predictors)) * t_ratio(rows, predictors)


def t_ratio(rows: np.ndarray, predictors: np.ndarray) -> np.ndarray:
    from scipy.special import stdtrit

    return stdtrit(_residual_df(rows, predictors), 0.975) / Z


def _residual_df(rows: np.ndarray, predictors: np.ndarray) -> np.ndarray:
    return (rows - predictors - 1).clip(rows / 2)


def is_categorical(problem: Problem, quantities: Quantities) -> np.ndarray:
    """Whether each is of discrete columns alone, whose shape the thresholds already hold."""
    discrete = np.r_[problem.discrete, np.zeros(len(problem.covariates.terms), bool)]
    return discrete[quantities.columns].all(axis=1)


def own_rows(problem: Problem, quantities: Quantities) -> np.ndarray:
    """For each, the fewest rows that any two of its columns share."""
    return _over_pairs(problem.shared_rows, quantities).min(axis=(1, 2))


def thin_pairs(problem: Problem) -> np.ndarray:
    """The pairs that share only a handful of rows, though each column has many more."""
    rows = problem.shared_rows
    each = np.minimum.outer(rows.diagonal(), rows.diagonal())
    return (rows > 0) & (rows < FEW_SHARED_ROWS) & (2 * rows < each)


def rests_on_thin_pair(problem: Problem, quantities: Quantities) -> np.ndarray:
    return _over_pairs(thin_pairs(problem), quantities).any(axis=(1, 2))


def _over_pairs(matrix: np.ndarray, quantities: Quantities) -> np.ndarray:
    return matrix[quantities.columns[:, :, None], quantities.columns[:, None, :]]
