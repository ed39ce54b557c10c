"""The doubly robust correction, in the two-level model's own parameters."""

import numpy as np

from bayes_missing.correction.estimate import UnsettledError
from bayes_missing.correction.two_levels import LevelCorrection, correct_levels
from bayes_missing.inference.corrected import UNDETERMINED
from bayes_missing.inference.maximum_likelihood import may_trust_information
from bayes_missing.inference.protocol import Unavailable
from bayes_missing.model.problem import Problem
from bayes_missing.multilevel.components import Components
from bayes_missing.multilevel.rows import standardised
from bayes_missing.runtime.threads import one_blas_thread


@one_blas_thread
def level_correction(problem: Problem) -> LevelCorrection | Unavailable | None:
    if not may_trust_information(problem):
        return UNDETERMINED
    try:
        return correct_levels(
            problem.clusters, standardised(problem, problem.clusters.spread_values)
        )
    except UnsettledError:
        return UNDETERMINED


def moved(
    sets: Components, correction: LevelCorrection, rng: np.random.Generator | None = None
) -> Components:
    """Correct a flat batch. With `rng`, each member also gets the correction's own error."""
    within, whole = correction.maps(len(sets.mean), rng)
    added, between = whole[..., 0], whole[..., 1:]
    return sets._replace(
        mean=added + np.vecdot(between, sets.mean[:, None]),
        within=within @ sets.within @ within.mT,
        between=between @ sets.between @ between.mT,
    )
