"""Redraw the covariance of two columns that share no row, of which the data say nothing."""

import math

import numpy as np

from bayes_missing.bayes.augmentation.chain import (
    Chain,
    covariance_of,
    set_covariance,
)
from bayes_missing.bayes.prior_terms import PriorTerms
from bayes_missing.likelihood.linalg import gram
from bayes_missing.likelihood.variates import exponential, gamma
from bayes_missing.runtime.jit import kernel


@kernel
def update_unseen_pairs(
    chain: Chain, pairs: np.ndarray, prior: PriorTerms, rng: np.random.Generator
) -> None:
    """Propose each from Beta(η, η) within its bounds, which under LKJ(η) is exact.

    Adding `step` to Σ_ab multiplies |Σ| by `det_ratio`, and changes Ω by Woodbury's identity.
    """
    cov, precision = covariance_of(chain), gram(chain.precision_root)
    for i in range(len(pairs)):
        a, b = pairs[i, 0], pairs[i, 1]
        left, right = precision[a].copy(), precision[b].copy()
        aa, ab, bb = left[a], left[b], right[b]
        up, down = gamma(prior.eta, rng), gamma(prior.eta, rng)
        place = (up - down) / (up + down) * (1 - 1e-9)
        step = (ab + place * math.sqrt(aa * bb)) / (aa * bb - ab * ab)
        cross = 1 + step * ab
        det_ratio = cross**2 - step**2 * aa * bb
        on_left = step / det_ratio * (cross * right - step * bb * left)
        on_right = step / det_ratio * (cross * left - step * aa * right)

        log_odds = (prior.det_power - (prior.eta - 1)) * math.log(det_ratio)
        for c in range(len(cov)):
            change = on_left[c] * left[c] + on_right[c] * right[c]
            log_odds -= prior.shape[c] * math.log1p(-change / (precision[c, c] + prior.offset[c]))
        if log_odds >= 0 or log_odds > -exponential(rng):
            cov[a, b] = cov[b, a] = cov[a, b] + step
            for c in range(len(cov)):
                for d in range(len(cov)):
                    precision[c, d] -= on_left[c] * left[d] + on_right[c] * right[d]
    set_covariance(chain, cov)
