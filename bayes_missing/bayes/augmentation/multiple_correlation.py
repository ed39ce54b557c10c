"""Move a latent column's multiple correlation ρ with its own values integrated out.

Where categories are rare or a cell of their table is empty, the data allow a latent column to be
almost a linear function of the others. Its own values then hold the log of its residual variance
τ = 1 − ρ² to steps of √(2 / n), in a posterior some units wide. Without them the likelihood is
that of a probit regression. The column's correlations keep their proportions.
"""

import math

import numpy as np

from bayes_missing.bayes.augmentation.chain import Chain
from bayes_missing.bayes.augmentation.latent_regression import (
    Joint,
    LatentRegression,
    log_prior,
    regression_of,
    set_regression,
)
from bayes_missing.bayes.augmentation.thresholds import normal_cdf
from bayes_missing.bayes.prior_terms import PriorTerms
from bayes_missing.likelihood.structure import Structure
from bayes_missing.likelihood.variates import exponential, normal
from bayes_missing.runtime.jit import kernel

LEAST_VARIANCE = 1e-12  # below it, rounding would make Σ singular


@kernel
def update_multiple_correlation(
    j: int,
    ends: np.ndarray,
    bins: np.ndarray,
    joint: Joint,
    chain: Chain,
    prior: PriorTerms,
    structure: Structure,
    rng: np.random.Generator,
) -> None:
    """A Metropolis step in log(ρ / √τ) for a standardised column. Its values must then be drawn."""
    (p, q), old = chain.coef.shape, regression_of(j, joint)
    step = normal(rng) * 2 * 0.1 ** rng.random()  # with an SD from 0.2 to 2
    total = old.variance + (1 - old.variance) * math.exp(2 * step)
    factor = math.exp(step) / math.sqrt(total)  # on ρ
    new = LatentRegression(old.slopes.copy(), old.variance / total)
    if new.variance < LEAST_VARIANCE:
        return
    for b in range(len(new.slopes)):
        new.slopes[b] *= factor
    for c in range(q):  # so that B stays
        new.slopes[p + len(chain.selection) + c] += (1 - factor) * chain.coef[j, c]

    log_odds = (p - 1) * math.log(factor) - math.log(total)  # the Jacobian is ρ^(p − 1) τ
    log_odds += log_prior(j, new, joint, chain, prior, structure)
    log_odds -= log_prior(j, old, joint, chain, prior, structure)
    log_odds += _log_likelihood(new, ends, bins, joint) - _log_likelihood(old, ends, bins, joint)
    if log_odds > -exponential(rng):
        set_regression(j, new, joint, chain)


@kernel
def _log_likelihood(
    regression: LatentRegression, ends: np.ndarray, bins: np.ndarray, joint: Joint
) -> float:
    means, sd = np.dot(regression.slopes, joint.columns), math.sqrt(regression.variance)
    value, chance = 0.0, 1.0  # a running product spares a logarithm for each row
    for row, c in enumerate(bins):
        if c >= 0:
            lower, upper = (ends[c] - means[row]) / sd, (ends[c + 1] - means[row]) / sd
            if lower > -upper:  # the lower tail keeps its digits
                lower, upper = -upper, -lower
            chance *= normal_cdf(upper) - (normal_cdf(lower) if lower > -np.inf else 0.0)
            if chance < 1e-100:
                value += math.log(chance)
                chance = 1.0
    return value + math.log(chance)
