"""The one rule for how much wider than the normal model's an interval has to be.

It is the sandwich (White 1982) with the factor n / (n − k − 1) (MacKinnon and White 1985), on
Satterthwaite's degrees of freedom (Lipsitz, Ibrahim and Parzen 1999), and never narrower than the
model's own t interval. `calibration/width.py` shows what each of the two constants is for.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from bayes_missing.inference.summaries import critical_value
from bayes_missing.model.problem import Problem
from bayes_missing.targets.quantities import Quantities

Z = NormalDist().inv_cdf(0.975)
FEWEST_ROWS = 10  # below which the rows say nothing of their own shape
# A sample seldom shows the whole of a heavy tail, so Satterthwaite's estimate is too high.
DF_DISCOUNT = 2 / 3
# Over √rows: the excess of the sandwich's interval that normal data reach by chance.
CHANCE_EXCESS = 3.0


class Variances(NamedTuple):
    """Two variances of each estimate."""

    model: np.ndarray  # if the normal model holds
    sandwich: np.ndarray  # Σ u², whether or not it does
    df: np.ndarray  # of the sandwich

    @property
    def plain_ratio(self) -> np.ndarray:
        """The sandwich's standard error over the model's; 1 where either is lacking."""
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = np.sqrt(self.sandwich / self.model)
        return np.where(np.isfinite(ratio) & (ratio > 0), ratio, 1.0)


class Width(NamedTuple):
    """A t interval for each estimate."""

    ratio: np.ndarray  # its standard error over that of maximum likelihood
    df: np.ndarray

    @property
    def stretch(self) -> np.ndarray:
        """Its 95% half-width over that of maximum likelihood."""
        return np.asarray(self.ratio * critical_value(0.975, self.df) / Z)


def normal_width(rows: np.ndarray, predictors: np.ndarray) -> Width:
    """Give least squares' t interval, which is what normal data need."""
    residual_df = np.maximum(rows - predictors - 1, 1.0)
    return Width(np.sqrt(np.maximum(rows, 1) / residual_df), residual_df)


def robust_width(
    plain_ratio: np.ndarray,
    df: np.ndarray,
    rows: np.ndarray,
    predictors: np.ndarray,
    *,
    discount: float = DF_DISCOUNT,
    chance: float = CHANCE_EXCESS,
) -> Width:
    """Apply the rule to a plain sandwich with `df` degrees of freedom.

    An excess over `normal_width` of the size that chance gives counts by half, and a larger one
    soon in full, so that the width has no jump.
    """
    normal = normal_width(rows, predictors)
    # No estimate of Satterthwaite's is below 2, which is that of one row on its own.
    sandwich = Width(normal.ratio * plain_ratio, np.fmax(discount * df, 2))
    excess = np.where(np.isnan(df), 0, np.nan_to_num(sandwich.stretch / normal.stretch - 1).clip(0))
    share = 1 - 1 / (1 + (excess * np.sqrt(rows) / chance).clip(max=1e9) ** 4)
    df = np.minimum(1 / (share / sandwich.df + (1 - share) / normal.df).clip(1e-300), normal.df)
    return Width(normal.stretch * (1 + share * excess) * Z / critical_value(0.975, df), df)


def small_sample_ratio(
    plain_ratio: np.ndarray, df: np.ndarray, rows: np.ndarray, predictors: np.ndarray
) -> np.ndarray:
    """Give the rule's 95% half-width over that of maximum likelihood."""
    return robust_width(plain_ratio, df, rows, predictors).stretch


def shape_ratio(
    plain_ratio: np.ndarray, df: np.ndarray, rows: np.ndarray, predictors: np.ndarray
) -> np.ndarray:
    """Give the rule's half-width over that which normal data need, for a posterior has that."""
    needed = small_sample_ratio(plain_ratio, df, rows, predictors)
    return np.maximum(needed / normal_width(rows, predictors).stretch, 1)


def width_of(problem: Problem, quantities: Quantities, variances: Variances) -> Width:
    """Give the interval that the problem's `robust`, which is "auto" or True, asks for."""
    plain, unlimited = variances.plain_ratio, np.full(len(quantities.labels), np.inf)
    if problem.spec.robust is True:
        return Width(plain, unlimited)
    found = robust_width(plain, variances.df, own_rows(problem, quantities), quantities.predictors)
    as_it_is = is_categorical(problem, quantities) | (variances.model == 0)
    return Width(np.where(as_it_is, 1.0, found.ratio), np.where(as_it_is, unlimited, found.df))


def welch_df(variances: np.ndarray, df: np.ndarray) -> np.ndarray:
    """Give the degrees of freedom of a sum of independent variances along the first axis."""
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = np.nan_to_num(variances / variances.sum(axis=0))
        return np.asarray(1 / (shares**2 / df).sum(axis=0))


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
    fewer = np.minimum.outer(rows.diagonal(), rows.diagonal())
    return (rows > 0) & (rows < FEWEST_ROWS) & (2 * rows < fewer)


def rests_on_thin_pair(problem: Problem, quantities: Quantities) -> np.ndarray:
    return _over_pairs(thin_pairs(problem), quantities).any(axis=(1, 2))


def _over_pairs(matrix: np.ndarray, quantities: Quantities) -> np.ndarray:
    return matrix[quantities.columns[:, :, None], quantities.columns[:, None, :]]
