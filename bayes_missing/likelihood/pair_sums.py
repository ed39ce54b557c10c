"""Listwise and pairwise deletion, from the pattern statistics."""

from typing import NamedTuple

import numpy as np

from bayes_missing.likelihood.blocks import Blocks


class PairSums(NamedTuple):
    """Entry (a, b) describes column a in the rows that also have column b, standardised."""

    rows: np.ndarray
    mean: np.ndarray
    variance: np.ndarray  # divisor: rows
    covariance: np.ndarray

    @property
    def is_constant(self) -> np.ndarray:
        return self.variance <= 1e-13 * (1 + self.mean**2)

    @property
    def corr(self) -> np.ndarray:
        variance = np.where(self.is_constant, np.nan, self.variance)
        return np.clip(self.covariance / np.sqrt(variance * variance.T), -1, 1)


def pair_sums(blocks: Blocks, *, listwise: bool = False) -> PairSums:
    observed = blocks.observed
    p = observed.shape[1]
    if listwise:
        observed = observed & observed.all(axis=1, keepdims=True)
    seen = observed[blocks.pattern_of_row].astype(float)
    values = blocks.values[:, :p] * seen
    constant = blocks.values[:, p, None]
    count = (observed.T * blocks.counts) @ observed
    with np.errstate(invalid="ignore"):
        mean = (values * constant).T @ seen / count
        variance = (values**2).T @ seen / count - mean**2
        covariance = values.T @ values / count - mean * mean.T
    return PairSums(count.round().astype(int), mean, variance, covariance)
