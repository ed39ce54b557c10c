"""Draw Σ when each row's likelihood is raised to a sampling weight.

A pattern of total weight W has the factor |Ω[h, h]|^(−W / 2), where h are its missing cells.
Completing m rows of it gives |Ω[h, h]|^(−m / 2) instead, and m is a whole number. The log of the
ratio is nearly linear in Ω. Its linear part joins the Wishart proposal, and a Metropolis step
judges the rest, so the chain is exact.
"""

import math
from typing import NamedTuple

import numpy as np

from bayes_missing.bayes.augmentation.chain import Chain, set_precision_root
from bayes_missing.bayes.augmentation.covariance import draw_covariance
from bayes_missing.likelihood import conditional
from bayes_missing.likelihood.blocks import Blocks
from bayes_missing.likelihood.e_step import NO_LATENT, NO_ROWS, e_step
from bayes_missing.likelihood.linalg import gram
from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.likelihood.schedule import completed_counts
from bayes_missing.likelihood.variates import exponential
from bayes_missing.likelihood.vectors import add_multiple, dot
from bayes_missing.runtime.jit import compact, kernel


class ExcessRows(NamedTuple):
    """The rows that each pattern completes beyond its weight, which may be a negative number."""

    counts: np.ndarray  # m − W
    hidden: np.ndarray  # as in `Blocks`
    gaps: np.ndarray  # how many each pattern has
    scatter: np.ndarray  # that their missing cells add, near the posterior's centre


def excess_rows(blocks: Blocks, centre: Parameters) -> ExcessRows:
    counts, p = completed_counts(blocks) - blocks.counts, len(centre.cov)
    without_rows = blocks._replace(
        counts=counts, starts=np.zeros_like(blocks.starts), scatter=np.zeros_like(blocks.scatter)
    )
    scatter = e_step(*centre.precision(), without_rows, None, NO_LATENT, NO_ROWS).scatter
    return ExcessRows(counts, blocks.hidden, blocks.ends[:, 0].copy(), scatter[:p, :p].copy())


@kernel
def _beyond_proposal(precision: np.ndarray, excess: ExcessRows) -> float:
    """Give the part of the log likelihood that the Wishart proposal lacks."""
    total, block_chol = 0.0, np.zeros(precision.shape)
    for g, k in enumerate(excess.gaps):
        conditional.factor(precision, excess.hidden[g], k, block_chol)
        inverse_root_det = 1.0
        for a in range(k):
            inverse_root_det *= block_chol[a, a]
        total -= excess.counts[g] * math.log(inverse_root_det)
    for a in range(len(precision)):
        total -= 0.5 * dot(precision[a], excess.scatter[a])
    return total


@compact
def update_weighted_covariance(
    chain: Chain,
    excess: ExcessRows,
    residual: np.ndarray,
    df: float,
    alpha: float,
    rng: np.random.Generator,
) -> float:
    """Propose Ω as `draw_covariance` draws it. Returns 1 if it was accepted, and otherwise 0."""
    before = chain.precision_root.copy()
    for a in range(len(residual)):
        add_multiple(residual[a], -1.0, excess.scatter[a])
    if not draw_covariance(chain, residual, df, rng, alpha):
        return 0.0
    log_odds = _beyond_proposal(gram(chain.precision_root), excess)
    log_odds -= _beyond_proposal(gram(before), excess)
    if log_odds > -exponential(rng):
        return 1.0
    set_precision_root(chain, before)
    return 0.0
