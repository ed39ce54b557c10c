"""Update one column's regression on the others, where the joint step moves too slowly.

That is so with few rows for the number of columns, where the prior matters as much as the data,
and for a column that is mostly missing, whose own imputations hold it in place.

Given the other columns, column j has slopes β, residual variance τ and variance s = τ + β'Σβ.
Writing the prior's s^(−k) as a gamma mixture of exp(−λs) makes β exactly normal, and τ then takes
a Metropolis step with β integrated out.
"""

import math

import numpy as np

from bayes_missing.bayes.augmentation.chain import Chain, covariance_of, set_covariance
from bayes_missing.bayes.augmentation.covariance import variance_terms
from bayes_missing.bayes.prior_terms import PriorTerms, category_log_prior
from bayes_missing.likelihood.linalg import cholesky, gram
from bayes_missing.likelihood.structure import Structure
from bayes_missing.likelihood.variates import exponential, gamma, normal
from bayes_missing.runtime.jit import kernel


@kernel
def _integrated(
    j: int,
    tau: float,
    rate: float,
    n: float,
    cov: np.ndarray,
    residual: np.ndarray,
    coef: np.ndarray,
    prior: PriorTerms,
) -> tuple[float, np.ndarray, np.ndarray]:
    """The log density of log τ, the root L of β's precision, and L' × β's mean.

    β_j is a dummy. Any entries of β past the columns are changes to column j's `coef`.
    """
    p, size = len(cov), len(residual)
    precision, whitened = np.zeros((size, size)), np.zeros(size)
    for a in range(size):
        for b in range(a + 1):
            if a != j and b != j:
                from_prior = 0.0
                if a < p:
                    from_prior = 2 * rate * cov[a, b]
                elif b >= p:
                    from_prior = prior.weight[j] * prior.design_precision[a - p, b - p]
                precision[a, b] = residual[a, b] / tau + from_prior
    precision[j, j] = 1.0
    lower = cholesky(precision)
    value = (prior.det_power + 1 - n / 2) * math.log(tau) - rate * tau - residual[j, j] / (2 * tau)
    for a in range(size):
        rest = 0.0 if a == j else residual[a, j] / tau
        if a >= p:
            distance = -prior.centre[j] if a == p else 0.0
            for c in range(size - p):
                distance += prior.design_precision[a - p, c] * coef[j, c]
            rest -= prior.weight[j] * distance
        for b in range(a):
            rest -= lower[a, b] * whitened[b]
        whitened[a] = rest / lower[a, a]
        value += 0.5 * whitened[a] ** 2 - math.log(lower[a, a])
    return value, lower, whitened


@kernel
def update_columns(
    chain: Chain,
    first: int,
    stop: int,
    residual: np.ndarray,
    n: float,
    prior: PriorTerms,
    structure: Structure,
    rng: np.random.Generator,
) -> None:
    """Update the columns from `first` up to `stop`, given the `residual` scatter of n rows.

    For a single continuous column that scatter may include the design; its means then move too.
    """
    p, size, terms = (
        len(chain.precision_root),
        len(residual),
        variance_terms(chain, prior, structure),
    )
    cov, precision, coef = covariance_of(chain), gram(chain.precision_root), chain.coef
    step = 2.4 * math.sqrt(2 / max(n + prior.extra_df + 1 - size, 2.0))
    column = np.zeros(p)
    for j in range(first, stop):
        rate = terms[j, 0] + gamma(terms[j, 1], rng) / cov[j, j]
        tau = 1 / precision[j, j]
        trial = tau * math.exp(step * normal(rng))
        value, lower, slopes = _integrated(j, tau, rate, n, cov, residual, coef, prior)
        other = _integrated(j, trial, rate, n, cov, residual, coef, prior)
        if other[0] - value > -exponential(rng):
            tau, lower, slopes = trial, other[1], other[2]
        for a in range(size):
            slopes[a] += 0.0 if a == j else normal(rng)
        for a in range(size - 1, -1, -1):
            slopes[a] /= lower[a, a]
            for b in range(a):
                slopes[b] -= lower[a, b] * slopes[a]

        variance = tau
        for a in range(p):
            total = 0.0
            for b in range(p):
                total += cov[a, b] * slopes[b]
            column[a] = total
            variance += total * slopes[a]
        log_odds = 0.0
        if structure.cuts[j]:  # the terms of its prior that the proposal left out
            mean, edges = coef[j, 0], chain.edges
            log_odds = terms[j, 2] * (1 / cov[j, j] - 1 / variance)
            log_odds += category_log_prior(j, mean, math.sqrt(variance), edges, prior, structure)
            log_odds -= category_log_prior(j, mean, math.sqrt(cov[j, j]), edges, prior, structure)
        if not log_odds > -exponential(rng):
            continue
        for a in range(p, size):
            coef[j, a - p] += slopes[a]
        column[j], slopes[j], old = variance, -1.0, precision[j].copy()
        for a in range(p):
            cov[a, j] = cov[j, a] = column[a]
            for b in range(p):
                precision[a, b] += slopes[a] * slopes[b] / tau - old[a] * old[b] / old[j]
    set_covariance(chain, cov)
