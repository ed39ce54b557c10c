"""The prior's density, as both samplers use it, and the log posterior for NUTS.

`model` declares the same prior in PyMC, and a test holds the two equal. With SDs σ and an LKJ(η)
correlation matrix, the density of Σ is |Σ|^(η − 1) Π f(σ_j) σ_j^(2 − p − 2η).
"""

import math
from typing import NamedTuple

import numpy as np

from bayes_missing.assumptions import Prior
from bayes_missing.likelihood.blocks import Blocks
from bayes_missing.likelihood.coordinates import Origin, add_likelihood, constrain, zero_gradient
from bayes_missing.likelihood.ghk import Nodes
from bayes_missing.likelihood.structure import Structure
from bayes_missing.runtime.jit import kernel

SELECTION_SCALE = 2.5  # the prior SD of a selection equation's intercept and coefficients


class Terms(NamedTuple):
    """log prior = (eta − 1) log|Σ| − Σ_j (rate σ_j² + power log σ_j²) − coef_precision B² / 2."""

    eta: float
    rate: float
    power: float
    coef_precision: float


def terms_of(prior: Prior, p: int) -> Terms:
    eta = float(prior.eta)
    return Terms(eta, 0.5 / prior.sd_scale**2, p / 2 + eta - 1, 1 / prior.mean_scale**2)


@kernel
def log_posterior(
    theta: np.ndarray,
    prior: Terms,
    origin: Origin,
    structure: Structure,
    blocks: Blocks,
    nodes: Nodes,
) -> tuple[float, np.ndarray]:
    """The log density of θ up to a constant, Jacobians included, and its gradient."""
    point = constrain(theta, origin, structure)
    grad = zero_gradient(theta, point)
    (p, q), value = origin.coef.shape, 0.0

    at, cut_at = p * q - 1, origin.cuts
    for j in range(p):
        variance = point.raw_variance[j]
        value -= prior.rate * variance + prior.power * math.log(variance)
        grad.raw_variance[j] = -prior.rate - prior.power / variance
        for c in range(q):
            value -= 0.5 * prior.coef_precision * point.raw_coef[j, c] ** 2
            grad.raw_coef[j, c] = -prior.coef_precision * point.raw_coef[j, c]
        # On log U_jj: |Σ|^(η − 1), then the Jacobians of Σ → Ω → U → log U and of B → N.
        at += j + 1
        grad.theta[at] = -2 * (prior.eta - 1) - 2 * (p + 1) + (j + 2) - q
        value += grad.theta[at] * theta[at]
        # Uniform category probabilities make the thresholds sorted standard normal draws.
        for c in range(structure.cuts[j]):
            edge = structure.first_cut[j] + c
            value -= 0.5 * point.edges[edge] ** 2
            grad.edges[edge] = -point.edges[edge]
            if c:
                value += theta[cut_at]
                grad.theta[cut_at] = 1.0
            cut_at += 1

    at = origin.slopes
    for k in range(len(structure.selected)):
        for j in range(structure.free.shape[1]):
            if structure.free[k, j]:
                standard = point.selection[k, j] / SELECTION_SCALE
                value += math.log(point.stretch[k]) - 0.5 * standard**2
                grad.selection[k, j] = -standard / SELECTION_SCALE
                grad.stretch[k] += 1 / point.stretch[k]
        if math.isinf(structure.slope_sd[k]):  # uniform on rho = tanh θ
            value -= 2 * math.log(math.cosh(theta[at]))
            grad.theta[at] = -2 * math.tanh(theta[at])
            at += 1
        elif structure.slope_sd[k] > 0:
            standard = (theta[at] - structure.slope[k]) / structure.slope_sd[k]
            value -= 0.5 * standard**2
            grad.theta[at] = -standard / structure.slope_sd[k]
            at += 1

    for i in range(origin.latent, len(theta)):
        value -= 0.5 * theta[i] ** 2
        grad.theta[i] = -theta[i]
    return value + add_likelihood(theta, point, grad, origin, structure, blocks, nodes), grad.theta
