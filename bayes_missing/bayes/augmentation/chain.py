"""The state of one chain, and what its steps share.

A discrete column's latent variable is let free of its unit scale while the parameters are drawn,
under the invariant prior 1 / σ, and standardised again afterwards (Liu and Wu 1999). So its mean
and SD move every threshold at once.
"""

import math
from typing import NamedTuple

import numpy as np

from bayes_missing.bayes.prior_terms import PriorTerms, coef_squares
from bayes_missing.likelihood.linalg import cholesky, gram, invert_lower, product, transposed
from bayes_missing.likelihood.parameters import regressions
from bayes_missing.likelihood.structure import Structure
from bayes_missing.runtime.jit import compact, inlined, kernel


class Chain(NamedTuple):
    """The state of one chain, changed in place."""

    coef: np.ndarray
    precision_root: np.ndarray  # T, lower triangular, with T'T the precision
    cov_chol: np.ndarray  # T⁻¹, the Cholesky factor of Σ
    selection: np.ndarray
    edges: np.ndarray
    filled: np.ndarray  # the completed rows


@kernel
def precision_of(chain: Chain) -> np.ndarray:
    """Λ, the precision on all of z."""
    return gram(regressions(chain.precision_root, chain.coef, chain.selection))


@kernel
def covariance_of(chain: Chain) -> np.ndarray:
    return gram(transposed(chain.cov_chol))


@compact
def residual_scatter(scatter: np.ndarray, chain: Chain, size: int) -> np.ndarray:
    """The scatter of the first `size` entries of (y − B x, x)."""
    coef, (p, q), design = chain.coef, chain.coef.shape, len(chain.coef) + len(chain.selection)
    contrast = np.zeros((size, len(scatter)))
    for c in range(size - p):
        contrast[p + c, design + c] = 1.0
    for j in range(p):
        contrast[j, j] = 1.0
        for c in range(q):
            contrast[j, design + c] = -coef[j, c]
    return product(contrast, transposed(product(contrast, scatter)))


@inlined
def variance_of(chain: Chain, j: int) -> float:
    total = 0.0
    for b in range(j + 1):
        total += chain.cov_chol[j, b] ** 2
    return total


@inlined
def latent_squares(
    j: int, coef: np.ndarray, edges: np.ndarray, prior: PriorTerms, structure: Structure
) -> float:
    """Q, where the prior of discrete column j's thresholds and slopes is exp(−Q / 2σ²)."""
    total = 0.0
    for c in range(structure.cuts[j]):
        total += (edges[structure.first_cut[j] + c] - coef[j, 0]) ** 2
    return total + coef_squares(j, coef, 1, prior)


@compact
def set_precision_root(chain: Chain, root: np.ndarray) -> None:
    inverse = invert_lower(root)
    for a in range(len(root)):
        for b in range(a + 1):
            chain.precision_root[a, b], chain.cov_chol[a, b] = root[a, b], inverse[a, b]


@kernel
def set_covariance(chain: Chain, cov: np.ndarray) -> None:
    lower = cholesky(cov)
    if lower[-1, -1] > 0:  # else rounding has spoilt a nearly singular draw, which is dropped
        set_precision_root(chain, invert_lower(lower))


@kernel
def standardise_latent(chain: Chain, structure: Structure) -> None:
    p, q = chain.coef.shape
    for j in range(p):
        if structure.cuts[j]:
            mean, sd = chain.coef[j, 0], math.sqrt(variance_of(chain, j))
            for row in range(len(chain.filled)):
                constant = chain.filled[row, p + len(chain.selection)]  # not 1 in a collapsed row
                chain.filled[row, j] = (chain.filled[row, j] - mean * constant) / sd
            for edge in range(structure.first_cut[j], structure.first_cut[j] + structure.cuts[j]):
                chain.edges[edge] = (chain.edges[edge] - mean) / sd
            for c in range(q):
                chain.coef[j, c] = chain.coef[j, c] / sd if c else 0.0
            for a in range(p):
                chain.precision_root[a, j] *= sd
                chain.cov_chol[j, a] /= sd
