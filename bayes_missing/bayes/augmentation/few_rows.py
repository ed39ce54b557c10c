"""Redraw each row's gaps with Σ integrated out, for a table with few rows for its columns.

There Σ fits every completed row almost exactly, so gaps that are drawn given Σ barely move. Under
a conjugate prior the completed table has the density |A|^(−df / 2), where A is the residual
scatter with the prior's ridge. B keeps its distance from the least-squares fit, and so moves with
the row. Then A = A₋ + u u', where u is the row's least-squares residual over √(1 − its leverage)
and A₋ does not depend on the row. So u is multivariate t, which is accepted against B's prior.
"""

import math

import numpy as np

from bayes_missing.bayes.augmentation.chain import Chain
from bayes_missing.bayes.augmentation.overrelaxation import overrelaxed
from bayes_missing.bayes.prior_terms import PriorTerms, coef_squares
from bayes_missing.likelihood import conditional
from bayes_missing.likelihood.blocks import Blocks
from bayes_missing.likelihood.linalg import cholesky, gram, invert_lower, product
from bayes_missing.likelihood.variates import exponential, gamma, normal
from bayes_missing.runtime.jit import inlined, kernel

OVERRELAXATION = 0.9  # the gaps of different rows lie along ridges, which plain draws cross slowly


@kernel
def update_gaps(
    chain: Chain,
    blocks: Blocks,
    scatter: np.ndarray,
    residual: np.ndarray,
    df: float,
    design_root: np.ndarray,
    prior: PriorTerms,
    rng: np.random.Generator,
) -> None:
    """Move the gaps and B, and keep both scatters in step. Σ must then be drawn afresh."""
    (p, q), filled = chain.coef.shape, chain.filled
    inverse = gram(invert_lower(cholesky(residual)))
    influence = product(filled[:, p:].copy(), gram(design_root))  # of each row on B
    u, step, work = np.zeros((1, p)), np.zeros(p), np.zeros(p)
    block_chol, moved = np.zeros((p, p)), np.zeros((p, q))
    for g in range(len(blocks.ends)):
        cells, k = blocks.hidden[g], blocks.ends[g, 0]
        for row in range(blocks.starts[g], blocks.starts[g + 1]):
            slack = 1.0
            for c in range(q):
                slack -= influence[row, c] * filled[row, p + c]
            if k == 0 or slack < 1e-6:  # a row that its covariates fit exactly has no residual
                continue
            for j in range(p):
                u[0, j] = filled[row, j]
                for c in range(q):
                    u[0, j] -= scatter[j, p + c] * influence[row, c]
                u[0, j] /= math.sqrt(slack)
            distance = _add_outer(residual, inverse, u[0], -1.0, work)

            conditional.factor(inverse, cells, k, block_chol)
            conditional.centre(inverse, cells, k, block_chol, u, 0, step)
            # Given its mixing scale the t is normal, and `step` is the way to its centre.
            spread = 1 / math.sqrt(2 * gamma(0.5 * df, rng) * (1 - distance))
            for a in range(k):
                step[a] = overrelaxed(0.0, step[a], spread * normal(rng), OVERRELAXATION)
            conditional.unwhiten(block_chol, k, step)

            log_odds = 0.0
            for a in range(k):
                j = cells[a]
                for c in range(q):
                    moved[j, c] = chain.coef[j, c] + step[a] / math.sqrt(slack) * influence[row, c]
                log_odds += 0.5 * coef_squares(j, chain.coef, 0, prior)
                log_odds -= 0.5 * coef_squares(j, moved, 0, prior)
            if log_odds > -exponential(rng):
                for a in range(k):
                    j = cells[a]
                    u[0, j] += step[a]
                    _move_cell(scatter, filled[row], j, step[a] / math.sqrt(slack))
                    for c in range(q):
                        chain.coef[j, c] = moved[j, c]
            _add_outer(residual, inverse, u[0], 1.0, work)


@inlined
def _add_outer(
    matrix: np.ndarray, inverse: np.ndarray, u: np.ndarray, sign: float, work: np.ndarray
) -> float:
    """Add ± u u' to a matrix, with Sherman and Morrison's inverse. Returns the old u' inverse u."""
    distance = 0.0
    for a in range(len(u)):
        total = 0.0
        for b in range(len(u)):
            total += inverse[a, b] * u[b]
        work[a] = total
        distance += total * u[a]
    for a in range(len(u)):
        added, removed = sign * u[a], sign * work[a] / (1 + sign * distance)
        for b in range(len(u)):
            matrix[a, b] += added * u[b]
        for b in range(len(u)):
            inverse[a, b] -= removed * work[b]
    return distance


@inlined
def _move_cell(scatter: np.ndarray, row: np.ndarray, j: int, step: float) -> None:
    for b in range(len(row)):
        scatter[j, b] += step * row[b]
        scatter[b, j] += step * row[b]
    scatter[j, j] += step**2
    row[j] += step
