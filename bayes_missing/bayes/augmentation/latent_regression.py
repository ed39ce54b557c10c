"""A latent column's regression on the other columns and the design, for the steps that move it.

The other columns keep their distribution. Changing from column j's row of Σ to its slopes and
residual variance has a Jacobian that depends on neither.
"""

import math
from typing import NamedTuple

import numpy as np

from bayes_missing.bayes.augmentation.chain import Chain, covariance_of, precision_of
from bayes_missing.bayes.augmentation.covariance import variance_log_prior, variance_terms
from bayes_missing.bayes.prior_terms import PriorTerms
from bayes_missing.likelihood.linalg import transposed
from bayes_missing.likelihood.structure import Structure
from bayes_missing.runtime.jit import kernel


class Joint(NamedTuple):
    """A chain's state in the forms that these steps read, and keep in step with each other."""

    cov: np.ndarray
    precision: np.ndarray  # Λ
    diagonal: np.ndarray  # of Ω, which is Λ's without the selection equations
    columns: np.ndarray  # the completed rows, transposed


class LatentRegression(NamedTuple):
    slopes: np.ndarray  # on all of z, with 0 for the column itself
    variance: float  # τ, of the residual


@kernel
def joint_of(chain: Chain) -> Joint:
    cov, diagonal = covariance_of(chain), np.zeros(len(chain.coef))
    for a in range(len(cov)):
        for b in range(a + 1):
            diagonal[b] += chain.precision_root[a, b] ** 2
    return Joint(cov, precision_of(chain), diagonal, transposed(chain.filled))


@kernel
def regression_of(j: int, joint: Joint) -> LatentRegression:
    slopes, variance = np.zeros(len(joint.precision)), 1 / joint.precision[j, j]
    for b in range(len(slopes)):
        slopes[b] = 0.0 if b == j else -joint.precision[j, b] * variance
    return LatentRegression(slopes, variance)


@kernel
def log_prior(
    j: int,
    new: LatentRegression,
    joint: Joint,
    chain: Chain,
    prior: PriorTerms,
    structure: Structure,
) -> float:
    """Up to a constant, were column j to have this regression."""
    value = (prior.det_power + prior.shape[j]) * math.log(new.variance)
    variance = new.variance
    for a in range(len(joint.cov)):
        if a != j:
            without = joint.diagonal[a] - joint.precision[j, a] ** 2 / joint.precision[j, j]
            entry = without + new.slopes[a] ** 2 / new.variance
            value -= prior.shape[a] * math.log(entry + prior.offset[a])
            for b in range(len(joint.cov)):
                variance += new.slopes[a] * joint.cov[a, b] * new.slopes[b]
    moved = Chain(
        chain.coef.copy(), chain.precision_root, chain.cov_chol, chain.selection, chain.edges,
        chain.filled,
    )  # fmt: skip
    _set_coef(j, new, moved)
    terms = variance_terms(moved, prior, structure)
    return value + variance_log_prior(j, variance, terms, moved, prior, structure)


@kernel
def set_regression(j: int, new: LatentRegression, joint: Joint, chain: Chain) -> None:
    """Update `joint` and B. A residual w'z adds w w' / τ to the precision."""
    cov, precision, diagonal, _ = joint
    before, after = precision[j].copy(), np.zeros(len(precision))
    for a in range(len(precision)):
        after[a] = (1.0 if a == j else -new.slopes[a]) / new.variance
    for a in range(len(precision)):
        for b in range(len(precision)):
            precision[a, b] += after[a] * after[b] / after[j] - before[a] * before[b] / before[j]
    variance = new.variance
    for a in range(len(cov)):
        diagonal[a] += after[a] ** 2 / after[j] - before[a] ** 2 / before[j]
        if a != j:
            total = 0.0
            for b in range(len(cov)):
                total += cov[a, b] * new.slopes[b]
            cov[a, j] = cov[j, a] = total
            variance += total * new.slopes[a]
    cov[j, j] = variance
    _set_coef(j, new, chain)


@kernel
def _set_coef(j: int, new: LatentRegression, chain: Chain) -> None:
    p, q = chain.coef.shape
    for c in range(q):
        total = new.slopes[p + len(chain.selection) + c]
        for a in range(p):
            total += new.slopes[a] * chain.coef[a, c]
        chain.coef[j, c] = total
