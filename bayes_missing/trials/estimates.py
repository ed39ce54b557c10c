"""The parameters of a trial's model, on the standardised scale."""

from typing import Any, NamedTuple

import numpy as np


class Estimates(NamedTuple):
    """Many sets along the first axis: posterior draws, or fits that each leave a subject out."""

    coef: np.ndarray  # (sets, visits, terms)
    # (sets, 1 or arms, visits, visits). For a binary outcome it holds the latent correlations, and
    # for a count it is (sets, 1, 1, 1): the variance of the frailty.
    cov: np.ndarray
    # Under `Dropout`, (sets, arms, visits, 2): the intercept a and the coefficient g of y_last.
    staying: np.ndarray | None = None

    def at(self, index: Any) -> "Estimates":
        staying = None if self.staying is None else self.staying[index]
        return Estimates(self.coef[index], self.cov[index], staying)

    def cov_of(self, arm: int) -> np.ndarray:
        return self.cov[:, arm if self.cov.shape[1] > 1 else 0]
