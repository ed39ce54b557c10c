"""The log posterior in NUTS's coordinates, with its gradient.

`bayes.pymc.declare` is the definition, and a test holds the two equal.
"""

import math

import numpy as np

from bayes_missing.bayes.prior_terms import PriorTerms, coef_squares
from bayes_missing.likelihood.blocks import Blocks
from bayes_missing.likelihood.coordinates import (
    Gradient,
    Origin,
    Point,
    add_likelihood,
    constrain,
    zero_gradient,
)
from bayes_missing.likelihood.ghk import Nodes
from bayes_missing.likelihood.structure import Structure
from bayes_missing.likelihood.truncated_normal import log_mass, log_pdf
from bayes_missing.runtime.jit import kernel


@kernel
def log_posterior(
    theta: np.ndarray,
    prior: PriorTerms,
    origin: Origin,
    structure: Structure,
    blocks: Blocks,
    nodes: Nodes,
) -> tuple[float, np.ndarray]:
    """The log density of θ up to a constant, Jacobians included, and its gradient."""
    point = constrain(theta, origin, structure)
    grad = zero_gradient(theta, point)
    value = _covariance_prior(theta, point, grad, prior, origin)
    value += _coef_prior(point, grad, prior)
    value += _threshold_prior(theta, point, grad, prior, origin, structure)
    value += _selection_prior(theta, point, grad, prior, origin, structure)
    for i in range(origin.latent, len(theta)):
        value -= 0.5 * theta[i] ** 2
        grad.theta[i] = -theta[i]
    return value + add_likelihood(theta, point, grad, origin, structure, blocks, nodes), grad.theta


@kernel
def _covariance_prior(
    theta: np.ndarray, point: Point, grad: Gradient, prior: PriorTerms, origin: Origin
) -> float:
    """The density of `CovarianceTerms`, with the Jacobians of Σ → Ω → U → log U and of B → N."""
    p, q = origin.coef.shape
    value, by_precision = 0.0, np.zeros(p)
    for j in range(p):
        variance, precision = point.raw_variance[j], prior.offset[j]
        for a in range(p):
            precision += point.raw_precision_root[a, j] ** 2
        value -= prior.rate * variance + prior.power * math.log(variance)
        value -= prior.shape[j] * math.log(precision)
        grad.raw_variance[j] = -prior.rate - prior.power / variance
        by_precision[j] = -prior.shape[j] / precision

    at = p * q
    for a in range(p):
        for b in range(a + 1):
            total = 0.0
            for j in range(p):  # the root of Ω is U T₀
                root_grad = 2 * by_precision[j] * point.raw_precision_root[a, j]
                total += root_grad * origin.precision_root[b, j]
            if a == b:
                exponent = -2 * prior.det_power - 2 * (p + 1) + (a + 2) - q
                value += exponent * theta[at]
                total = total * math.exp(theta[at]) + exponent
            grad.theta[at] = total
            at += 1
    return value


@kernel
def _coef_prior(point: Point, grad: Gradient, prior: PriorTerms) -> float:
    p, q = point.raw_coef.shape
    value = 0.0
    for j in range(p):
        value -= 0.5 * coef_squares(j, point.raw_coef, 0, prior)
        for c in range(q):
            total = -prior.centre[j] if c == 0 else 0.0
            for d in range(q):
                total += prior.design_precision[c, d] * point.raw_coef[j, d]
            grad.raw_coef[j, c] = -prior.weight[j] * total
    return value


@kernel
def _threshold_prior(
    theta: np.ndarray,
    point: Point,
    grad: Gradient,
    prior: PriorTerms,
    origin: Origin,
    structure: Structure,
) -> float:
    """Dirichlet(α) on the categories' probabilities π is Π φ(threshold) Π π^(α − 1)."""
    value, at, edges = 0.0, origin.cuts, point.edges
    for j in range(len(structure.cuts)):
        first, cuts = structure.first_cut[j], structure.cuts[j]
        for edge in range(first, first + cuts):
            value -= 0.5 * edges[edge] ** 2
            grad.edges[edge] -= edges[edge]
            if edge > first:  # θ has the log of the gap
                value += theta[at]
                grad.theta[at] = 1.0
            at += 1
        for lower in range(first - 1, first + cuts if cuts else 0):
            exponent = prior.category_power[lower]
            if exponent:
                mass = log_mass(edges[lower], edges[lower + 1])
                value += exponent * mass
                grad.edges[lower] -= exponent * math.exp(log_pdf(edges[lower]) - mass)
                grad.edges[lower + 1] += exponent * math.exp(log_pdf(edges[lower + 1]) - mass)
    return value


@kernel
def _selection_prior(
    theta: np.ndarray,
    point: Point,
    grad: Gradient,
    prior: PriorTerms,
    origin: Origin,
    structure: Structure,
) -> float:
    value, at = 0.0, origin.slopes
    equations, width = structure.free.shape
    for k in range(equations):
        for a in range(width):
            if structure.free[k, a]:
                total = 0.0
                for b in range(width):
                    if structure.free[k, b]:
                        total += prior.selection_precision[a, b] * point.selection[k, b]
                value += math.log(point.stretch[k]) - 0.5 * total * point.selection[k, a]
                grad.selection[k, a] = -total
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
    return value
