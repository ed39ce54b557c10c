"""A model and a chain's state, in the arrays that the kernels read. Incomplete rows come first."""

from typing import NamedTuple

import numpy as np

from bayes_missing.factored.gibbs.dispatch import Callback
from bayes_missing.runtime.jit import kernel

# How an equation depends on a variable's missing cell.
UNRELATED, GAUSSIAN, OWN_DISCRETE, GENERAL = range(4)


class Equations(NamedTuple):
    family: np.ndarray  # its code in `dispatch`
    is_count: np.ndarray
    extras: np.ndarray  # how many of its linear predictors have only a constant
    response: np.ndarray  # a row of `values`
    response_feature: np.ndarray  # the same numbers among the features, for a normal one
    features: np.ndarray  # of each equation in turn
    first_feature: np.ndarray
    first_output: np.ndarray  # among the linear predictors
    prior_precision: np.ndarray  # each equation's matrix in turn, flattened
    first_entry: np.ndarray
    taper: np.ndarray  # (equation, 2)
    knots: np.ndarray  # each equation's in turn, flattened
    first_knot: np.ndarray
    complete_gram: np.ndarray  # the features' cross-products over the complete rows
    incomplete_rows: int


class Gaps(NamedTuple):
    kept: np.ndarray  # where each cell of a completion is in the flattened `values`
    rows: np.ndarray  # of each variable in turn
    first_row: np.ndarray
    categories: np.ndarray  # how many each variable has, or 0
    own_equation: np.ndarray
    enters: np.ndarray  # (variable, feature)
    role: np.ndarray  # (variable, equation)
    walks: np.ndarray  # whether the other equations can pin a cell down far better than a proposal


class State(NamedTuple):
    values: np.ndarray  # (variable, row)
    features: np.ndarray  # (feature, row)
    eta: np.ndarray  # (linear predictor, row); of a normal equation, for incomplete rows only
    coef: np.ndarray  # (linear predictor, feature), 0 where the feature is not in the equation
    sigma: np.ndarray  # each equation's residual SD, or 1
    root: np.ndarray  # laid out as `prior_precision`: a root of each posterior's covariance
    step: np.ndarray  # each equation's share of a Newton step
    callback: Callback


@kernel
def knots_of(e: int, equations: Equations) -> np.ndarray:
    first, last = equations.first_knot[e], equations.first_knot[e + 1]
    return equations.knots[first:last].reshape(2, (last - first) // 2)
