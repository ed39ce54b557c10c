"""Which parameters a model has, as the kernels read it."""

from typing import NamedTuple

import numpy as np


class Structure(NamedTuple):
    """Which parameters the model has. Positions refer to z, as in `blocks`."""

    q: int  # terms in the model for the means: 1 and the covariates
    edges: np.ndarray  # the ends of all intervals, column after column
    first_cut: np.ndarray  # (p,): where a discrete column's thresholds start in `edges`
    cuts: np.ndarray  # (p,): how many it has; 0 for other columns
    selected: np.ndarray  # (equations,): the column of each selection equation
    free: np.ndarray  # (equations, width of z): which coefficients are estimated
    slope: np.ndarray  # (equations,): the slope, or the mean of its prior
    slope_sd: np.ndarray  # 0 for a fixed slope, infinite for a free one
