"""Reflect a latent column's slopes and its values in turn, which carries the slopes a long way.

A rare category tells little, and the latent values seem to tell much, so fresh draws of each
make a slow random walk. Here the slopes jump to the far side of the least-squares fit, and then
each value to the far side of its new mean, if that is in its category. The fit is now as far
ahead of the slopes as it was, so the next jump goes the same way. Each reflection is its own
inverse, and keeps volume and the normal density, so only the prior can refuse it.
"""

import numpy as np

from bayes_missing.bayes.augmentation.chain import Chain
from bayes_missing.bayes.augmentation.latent_regression import (
    Joint,
    LatentRegression,
    log_prior,
    regression_of,
    set_regression,
)
from bayes_missing.bayes.prior_terms import PriorTerms
from bayes_missing.likelihood.linalg import cholesky, gram, invert_lower
from bayes_missing.likelihood.structure import Structure
from bayes_missing.likelihood.variates import exponential
from bayes_missing.runtime.jit import inlined, kernel

TURNS = 3


@kernel
def reflect_column(
    j: int,
    ends: np.ndarray,
    bins: np.ndarray,
    scatter: np.ndarray,
    joint: Joint,
    chain: Chain,
    prior: PriorTerms,
    structure: Structure,
    rng: np.random.Generator,
) -> None:
    """Keeps `scatter` that of the completed rows. The column is left unstandardised."""
    regression, values = regression_of(j, joint), joint.columns[j]
    value = log_prior(j, regression, joint, chain, prior, structure)
    cross = scatter[j].copy()
    for b in range(len(scatter)):  # the column is no predictor of itself
        scatter[j, b] = scatter[b, j] = 1.0 if b == j else 0.0
    inverse = gram(invert_lower(cholesky(scatter)))
    for _ in range(TURNS):
        trial = LatentRegression(np.zeros(len(scatter)), regression.variance)
        for a in range(len(scatter)):
            if a != j:
                fitted = 0.0
                for b in range(len(scatter)):
                    fitted += inverse[a, b] * cross[b]
                trial.slopes[a] = 2 * fitted - regression.slopes[a]
        trial_value = log_prior(j, trial, joint, chain, prior, structure)
        if trial_value - value > -exponential(rng):
            regression, value = trial, trial_value
        _reflect_values(values, np.dot(regression.slopes, joint.columns), ends, bins)
        cross = np.dot(joint.columns, values)
    for b in range(len(scatter)):
        scatter[j, b] = scatter[b, j] = cross[b]
    set_regression(j, regression, joint, chain)


@inlined
def _reflect_values(
    values: np.ndarray, means: np.ndarray, ends: np.ndarray, bins: np.ndarray
) -> None:
    for row in range(len(values)):
        c, image = bins[row], 2 * means[row] - values[row]
        fits = (c < 0) | ((ends[c] < image) & (image < ends[c + 1]))  # without a branch to miss
        values[row] = image if fits else values[row]
