"""Whether one structural model is a special case of another."""

from itertools import islice

import numpy as np

from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.structural.estimate import StructuralEstimate
from bayes_missing.structural.model import StructuralModel
from bayes_missing.structural.scoring import discrepancy
from bayes_missing.structural.starts import starts

REPRODUCED = 0.1  # log units, which is ten times the gain at which `fit_to` stops


def is_nested(smaller: StructuralEstimate, larger: StructuralModel) -> bool:
    """Whether the larger can reproduce the smaller's moments (Bentler and Satorra 2010)."""
    theta, model = smaller.peak.theta, smaller.model
    order = [model.problem.columns.index(name) for name in larger.problem.columns]
    targets, exact = [], 0.0
    for g, size in enumerate(larger.sizes):
        point = model.implied(theta[None], g).at(0)
        free = np.full(1, np.nan)  # which `discrepancy` leaves out
        targets.append(Parameters(point.coef[order], point.cov[np.ix_(order, order)], free, free))
        exact += size * (np.linalg.slogdet(point.cov)[1] + model.p) / 2
    fits = islice(starts(larger, targets), 4)
    return any(discrepancy(larger, found, targets) < exact + REPRODUCED for found in fits)
