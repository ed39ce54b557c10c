"""How a correction moves a model's parameters."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayes_missing.likelihood.parameters import Parameters


class Move(NamedTuple):
    """The linear map of the columns y, to `spread` y + `added` x for the known terms x.

    It takes the model's own estimate to the corrected one, and leaves any draw a possible one.
    """

    spread: np.ndarray
    added: np.ndarray

    def applied(self, sets: Parameters) -> Parameters:
        """Move one set of parameters, or a batch."""
        coef, cov = self.spread @ sets.coef + self.added, self.spread @ sets.cov @ self.spread.T
        return sets._replace(coef=coef, cov=cov)


class EstimatedMove(NamedTuple):
    """A move that another model gave, with the sampling error that it adds to an estimate."""

    change: Move  # the map less the identity
    slopes: Move  # a batch: its derivative in each of its own parameters
    influence: Callable[[np.ndarray | slice], np.ndarray]  # of some rows on those parameters
