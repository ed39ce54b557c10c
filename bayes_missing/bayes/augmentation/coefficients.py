"""Draw the means, the covariates' effects and the selection equations, given completed rows."""

import math

import numpy as np

from bayes_missing.bayes.augmentation.chain import (
    Chain,
    latent_squares,
    variance_of,
)
from bayes_missing.bayes.augmentation.overrelaxation import overrelaxed
from bayes_missing.bayes.prior_terms import PriorTerms, category_log_prior, coef_squares
from bayes_missing.likelihood.linalg import cholesky, gram, invert_lower, product
from bayes_missing.likelihood.structure import Structure
from bayes_missing.likelihood.variates import exponential, normals
from bayes_missing.runtime.jit import compact


@compact
def update_coef(
    chain: Chain,
    scatter: np.ndarray,
    design_root: np.ndarray,
    prior: PriorTerms,
    structure: Structure,
    alpha: float,
    rng: np.random.Generator,
) -> None:
    """Propose B as under a flat prior. `design_root` is R with R'R = (X'X)⁻¹."""
    (p, q), design = chain.coef.shape, len(chain.coef) + len(chain.selection)
    proposed = product(product(chain.cov_chol, normals(p, q, rng)), design_root)
    inverse = gram(design_root)
    for j in range(p):
        for a in range(q):
            fitted = 0.0
            for c in range(q):
                fitted += scatter[j, design + c] * inverse[c, a]
            proposed[j, a] = overrelaxed(chain.coef[j, a], fitted, proposed[j, a], alpha)
    log_odds = 0.0
    for j in range(p):
        if structure.cuts[j]:
            old = latent_squares(j, chain.coef, chain.edges, prior, structure)
            new = latent_squares(j, proposed, chain.edges, prior, structure)
            sd = math.sqrt(variance_of(chain, j))
            log_odds += 0.5 * (old - new) / sd**2
            log_odds += category_log_prior(j, proposed[j, 0], sd, chain.edges, prior, structure)
            log_odds -= category_log_prior(j, chain.coef[j, 0], sd, chain.edges, prior, structure)
        else:
            log_odds += 0.5 * coef_squares(j, chain.coef, 0, prior)
            log_odds -= 0.5 * coef_squares(j, proposed, 0, prior)
    if log_odds > -exponential(rng):
        for j in range(p):
            for c in range(q):
                chain.coef[j, c] = proposed[j, c]


@compact
def update_selection(
    chain: Chain,
    scatter: np.ndarray,
    prior: PriorTerms,
    structure: Structure,
    alpha: float,
    rng: np.random.Generator,
) -> None:
    """Each equation is a normal regression of its index (Albert and Chib 1993)."""
    for k in range(len(structure.selected)):
        terms, y = np.flatnonzero(structure.free[k]), structure.selected[k]
        precision, grad = np.zeros((len(terms), len(terms))), np.zeros((1, len(terms)))
        for a, term in enumerate(terms):
            grad[0, a] = scatter[term, len(chain.coef) + k] - structure.slope[k] * scatter[term, y]
            for b, other in enumerate(terms):
                precision[a, b] = scatter[term, other] + prior.selection_precision[term, other]
        root = invert_lower(cholesky(precision))
        fitted = product(grad, gram(root))
        noise = product(normals(1, len(terms), rng), root)
        for a, term in enumerate(terms):
            old = chain.selection[k, term]
            chain.selection[k, term] = overrelaxed(old, fitted[0, a], noise[0, a], alpha)
