"""Draw Σ given completed rows, from a Wishart proposal on its inverse."""

import math

import numpy as np

from bayes_missing.bayes.augmentation.chain import (
    Chain,
    latent_squares,
    set_precision_root,
    variance_of,
)
from bayes_missing.bayes.augmentation.overrelaxation import overrelaxed, overrelaxed_gamma
from bayes_missing.bayes.prior_terms import PriorTerms, category_log_prior
from bayes_missing.likelihood.linalg import cholesky, invert_lower, product
from bayes_missing.likelihood.structure import Structure
from bayes_missing.likelihood.variates import exponential, gamma, normal
from bayes_missing.runtime.jit import compact, inlined, kernel


@compact
def add_ridge(
    residual: np.ndarray, chain: Chain, prior: PriorTerms, rng: np.random.Generator
) -> None:
    """Make the prior's (Ω_jj + offset)^(−shape) conjugate, as a gamma mixture of exp(−λ Ω_jj).

    Given λ it adds 2λ to the scatter's diagonal. This is Huang and Wand's step for 1 / a.
    """
    for j in range(len(prior.shape)):
        if prior.shape[j]:
            rate = prior.offset[j]
            for a in range(j, len(prior.shape)):
                rate += chain.precision_root[a, j] ** 2
            residual[j, j] += 2 * gamma(prior.shape[j], rng) / rate


@kernel
def variance_terms(chain: Chain, prior: PriorTerms, structure: Structure) -> np.ndarray:
    """For each column (a, k, b), where its variance s has log prior −a s − k log s − b / s."""
    p, q = chain.coef.shape
    terms = np.zeros((p, 3))
    for j in range(p):
        if structure.cuts[j]:
            # Whatever the prior says of this scale is cancelled, which leaves the invariant 1 / σ.
            invariant = prior.det_power + 0.5 * (p + 1) + prior.shape[j]
            terms[j, 1] = invariant + 0.5 * (structure.cuts[j] + q - 1)
            terms[j, 2] = 0.5 * latent_squares(j, chain.coef, chain.edges, prior, structure)
        else:
            terms[j, 0], terms[j, 1] = prior.rate, prior.power
    return terms


@compact
def _wishart_root(
    chain: Chain, lower: np.ndarray, df: float, alpha: float, rng: np.random.Generator
) -> np.ndarray:
    """A new T, where T'T is Wishart(df, (lower lower')⁻¹), overrelaxed from the chain's by `alpha`.

    The entries of T lower are independent, by Bartlett's decomposition.
    """
    bartlett = product(chain.precision_root, lower)
    for j in range(len(lower)):
        for a in range(j):
            bartlett[j, a] = overrelaxed(bartlett[j, a], 0.0, normal(rng), alpha)
        shape = 0.5 * (df - len(lower) + 1 + j)
        half_square = overrelaxed_gamma(0.5 * bartlett[j, j] ** 2, shape, alpha, rng)
        bartlett[j, j] = math.sqrt(2 * half_square)
    return product(bartlett, invert_lower(lower))


@kernel
def draw_covariance(
    chain: Chain, residual: np.ndarray, df: float, rng: np.random.Generator, alpha: float = 0.0
) -> float:
    """The exact step under a conjugate prior: Ω is Wishart(df, residual⁻¹).

    To be overrelaxed by `alpha`, the chain's Ω must be a draw that goes with `residual`.
    """
    lower = cholesky(residual)
    if not lower[-1, -1] > 0:
        return 0.0
    set_precision_root(chain, _wishart_root(chain, lower, df, alpha, rng))
    return 1.0


@kernel
def _scaled_for_latent(
    proposal_scale: np.ndarray, residual: np.ndarray, n: float, structure: Structure
) -> np.ndarray:
    """The proposal must not depend on a latent variable's scale."""
    scaled = proposal_scale.copy()
    for j in range(len(scaled)):
        if structure.cuts[j]:
            for a in range(len(scaled)):
                scaled[j, a] *= math.sqrt(residual[j, j] / n)
                scaled[a, j] *= math.sqrt(residual[j, j] / n)
    return scaled


@inlined
def variance_log_prior(
    j: int,
    variance: float,
    terms: np.ndarray,
    chain: Chain,
    prior: PriorTerms,
    structure: Structure,
) -> float:
    """Every term of the prior that depends on column j's variance alone."""
    value = -terms[j, 0] * variance - terms[j, 1] * math.log(variance) - terms[j, 2] / variance
    if structure.cuts[j]:
        sd = math.sqrt(variance)
        value += category_log_prior(j, chain.coef[j, 0], sd, chain.edges, prior, structure)
    return value


@kernel
def update_covariance(
    chain: Chain,
    residual: np.ndarray,
    n: float,
    proposal_scale: np.ndarray,
    prior: PriorTerms,
    structure: Structure,
    alpha: float,
    rng: np.random.Generator,
) -> float:
    """Propose Ω from Wishart(n + extra_df, (residual + proposal_scale)⁻¹); give the share accepted.

    The rows of T are independent under that proposal, so each is accepted on its own against
    the prior. That keeps acceptance high where one joint step would stall, as with p² near n.
    """
    root, chol, p = chain.precision_root, chain.cov_chol, len(residual)
    df = n + prior.extra_df
    det_power = prior.det_power + (prior.extra_df + p + 1) / 2  # what the proposal lacks
    scaled = _scaled_for_latent(proposal_scale, residual, n, structure)
    lower = cholesky(residual + scaled)
    if df <= p - 1 or not lower[p - 1, p - 1] > 0:
        return 0.0
    proposed = _wishart_root(chain, lower, df, alpha, rng)
    terms = variance_terms(chain, prior, structure)
    variance, log_prior = np.zeros(p), np.zeros(p)
    for i in range(p):
        variance[i] = variance_of(chain, i)
        log_prior[i] = variance_log_prior(i, variance[i], terms, chain, prior, structure)
    new_variance, new_log_prior = np.zeros(p), np.zeros(p)
    change = np.zeros(p)

    accepted = 0
    for j in range(p):
        row = proposed[j]
        ratio = row[j] / root[j, j]
        log_odds = -2 * det_power * math.log(ratio)
        for b in range(j + 1):
            change[b] = 0.0
        for a in range(j + 1):
            step, total = row[a] - root[j, a], 0.0
            for b in range(j + 1):
                total += scaled[a, b] * (row[b] + root[j, b])
                change[b] += step * chol[a, b]
            log_odds += 0.5 * step * total
        for i in range(j, p):  # Sherman-Morrison: row i of T⁻¹ loses a multiple of `change`
            multiple, new = chol[i, j] / ratio, variance[i]
            for b in range(j + 1):
                new -= multiple * change[b] * (2 * chol[i, b] - multiple * change[b])
            new_variance[i] = new
            new_log_prior[i] = variance_log_prior(i, new, terms, chain, prior, structure)
            log_odds += new_log_prior[i] - log_prior[i]
        if log_odds > -exponential(rng):
            accepted += 1
            for b in range(j + 1):
                root[j, b] = row[b]
            for i in range(j, p):
                multiple = chol[i, j] / ratio
                variance[i], log_prior[i] = new_variance[i], new_log_prior[i]
                for b in range(j + 1):
                    chol[i, b] -= multiple * change[b]
    set_precision_root(chain, root)  # sheds the rounding that the updates gathered
    return accepted / p
