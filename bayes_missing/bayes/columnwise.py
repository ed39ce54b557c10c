"""Update Σ one column at a time, for tables with few rows for their width.

There the prior matters as much as the data, no Wishart proposal fits, and NUTS meets a funnel.
Given the other columns, column j is a regression with slopes β, residual variance τ and variance
s = τ + β'Σβ. Writing the prior's s^(−k) as a gamma mixture of exp(−λs) makes β exactly normal,
and τ then takes a Metropolis step with β integrated out.
"""

import math

import numpy as np

from bayes_missing.bayes.density import Terms
from bayes_missing.bayes.updates import Chain, set_root, variance_terms
from bayes_missing.data.problem import Structure
from bayes_missing.likelihood.compiled import kernel
from bayes_missing.likelihood.triangular import cholesky, gram, invert_lower, transposed


@kernel
def _integrated(
    j: int, tau: float, rate: float, exponent: float, cov: np.ndarray, residual: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The log density of log τ, the root L of β's precision, and L' × β's mean. β_j is a dummy."""
    p = len(cov)
    precision, whitened = np.zeros((p, p)), np.zeros(p)
    for a in range(p):
        for b in range(a + 1):
            if a != j and b != j:
                precision[a, b] = residual[a, b] / tau + 2 * rate * cov[a, b]
    precision[j, j] = 1.0
    lower = cholesky(precision)
    value = exponent * math.log(tau) - rate * tau - residual[j, j] / (2 * tau)
    for a in range(p):
        rest = 0.0 if a == j else residual[a, j] / tau
        for b in range(a):
            rest -= lower[a, b] * whitened[b]
        whitened[a] = rest / lower[a, a]
        value += 0.5 * whitened[a] ** 2 - math.log(lower[a, a])
    return value, lower, whitened


@kernel
def update_columns(
    chain: Chain,
    residual: np.ndarray,
    n: float,
    prior: Terms,
    structure: Structure,
    rng: np.random.Generator,
) -> None:
    p, terms = len(residual), variance_terms(chain, prior, structure)
    cov, precision = gram(transposed(chain.inverse)), gram(chain.root)
    step, exponent = 2.4 * math.sqrt(2 / max(n - p, 2.0)), prior.eta - n / 2
    column = np.zeros(p)
    for j in range(p):
        rate = terms[j, 0] + rng.standard_gamma(terms[j, 1]) / cov[j, j]
        tau = 1 / precision[j, j]
        trial = tau * math.exp(step * rng.standard_normal())
        value, lower, slopes = _integrated(j, tau, rate, exponent, cov, residual)
        other = _integrated(j, trial, rate, exponent, cov, residual)
        if other[0] - value > -rng.standard_exponential():
            tau, lower, slopes = trial, other[1], other[2]
        for a in range(p):
            slopes[a] += 0.0 if a == j else rng.standard_normal()
        for a in range(p - 1, -1, -1):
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
        # Only a discrete column's prior has this last factor.
        if not terms[j, 2] * (1 / cov[j, j] - 1 / variance) > -rng.standard_exponential():
            continue
        column[j], slopes[j], old = variance, -1.0, precision[j].copy()
        for a in range(p):
            cov[a, j] = cov[j, a] = column[a]
            for b in range(p):
                precision[a, b] += slopes[a] * slopes[b] / tau - old[a] * old[b] / old[j]
    lower = cholesky(cov)
    if lower[-1, -1] > 0:
        set_root(chain, invert_lower(lower))
