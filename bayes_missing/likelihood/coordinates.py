"""Unconstrained coordinates for the optimiser and for NUTS, and the gradient in them.

About a starting point (B₀, T₀), the precision root is U T₀ with U lower triangular, and
B = B₀ + (U T₀)⁻¹ N. For complete data the posterior of N and U is then almost exactly independent
normal, whatever the correlations (Bartlett's decomposition). Selection equations use Heckman's
coefficients γ, which barely move with the slope.

θ holds N, the triangle of U with its diagonal logged, γ, the slopes that are not fixed, each
discrete column's first threshold and log gaps, and last the latent numbers of `ghk`.

The latent variable of a discrete column has no mean or SD of its own. Both stay in θ under a
tight penalty, and are divided out before the likelihood sees them.
"""

import math
from typing import NamedTuple

import numpy as np

from bayes_missing.likelihood.blocks import Blocks
from bayes_missing.likelihood.e_step import e_step
from bayes_missing.likelihood.ghk import Nodes
from bayes_missing.likelihood.linalg import gram, invert_lower, product, transposed
from bayes_missing.likelihood.parameters import regressions
from bayes_missing.likelihood.structure import Structure
from bayes_missing.runtime.jit import kernel


class Origin(NamedTuple):
    """The point at θ = 0, and where each part of θ starts."""

    coef: np.ndarray
    root: np.ndarray
    inverse_root: np.ndarray
    log_root_det: float
    rows: float
    gamma: int
    slopes: int
    cuts: int
    latent: int


class Point(NamedTuple):
    """The parameters at θ. `raw` ones are before the discrete columns are standardised."""

    raw_coef: np.ndarray
    raw_root: np.ndarray
    raw_inverse: np.ndarray
    raw_variance: np.ndarray
    coef: np.ndarray
    root: np.ndarray
    log_root_det: float
    selection: np.ndarray
    stretch: np.ndarray  # √(1 + slope² σ²) for each equation
    edges: np.ndarray
    column_precision: np.ndarray  # Λ without the selection equations


class Gradient(NamedTuple):
    """The gradient of any further terms, such as a prior, in the parts of a `Point` and in θ."""

    raw_coef: np.ndarray
    raw_variance: np.ndarray
    selection: np.ndarray
    stretch: np.ndarray
    edges: np.ndarray
    theta: np.ndarray


@kernel
def constrain(theta: np.ndarray, origin: Origin, structure: Structure) -> Point:
    (p, q), (equations, width) = origin.coef.shape, structure.free.shape
    shift, lower = theta[: p * q].copy().reshape((p, q)), np.zeros((p, p))
    at, log_root_det = p * q, origin.log_root_det
    for a in range(p):
        for b in range(a + 1):
            lower[a, b] = math.exp(theta[at]) if a == b else theta[at]
            at += 1
        log_root_det += theta[at - 1]
    raw_root = product(lower, origin.root)
    raw_inverse = product(origin.inverse_root, invert_lower(lower))
    raw_coef, raw_variance = product(raw_inverse, shift), np.zeros(p)
    for j in range(p):
        for c in range(q):
            raw_coef[j, c] += origin.coef[j, c]
        for b in range(p):
            raw_variance[j] += raw_inverse[j, b] ** 2

    coef, root, edges, at = raw_coef.copy(), raw_root.copy(), structure.edges.copy(), origin.cuts
    for j in range(p):
        if structure.cuts[j]:
            coef[j, 0] = 0.0
            log_root_det += 0.5 * math.log(raw_variance[j])
            for a in range(p):
                root[a, j] *= math.sqrt(raw_variance[j])
            for c in range(structure.cuts[j]):
                edge = structure.first_cut[j] + c
                edges[edge] = edges[edge - 1] + math.exp(theta[at]) if c else theta[at]
                at += 1

    selection, stretch = np.zeros((equations, width)), np.ones(equations)
    precision = gram(regressions(root, coef, selection)[:p])
    at, slope_at = origin.gamma, origin.slopes
    for k in range(equations):
        y, slope = structure.selected[k], structure.slope[k]
        if structure.slope_sd[k] > 0:
            slope = theta[slope_at]
            if math.isinf(structure.slope_sd[k]):  # θ is atanh(rho)
                slope = math.sinh(slope) * math.sqrt(precision[y, y])
            slope_at += 1
        selection[k, y], stretch[k] = slope, math.sqrt(1 + slope**2 / precision[y, y])
        for j in range(width):
            if structure.free[k, j]:
                selection[k, j] = stretch[k] * theta[at] + slope * precision[y, j] / precision[y, y]
                at += 1
    return Point(
        raw_coef, raw_root, raw_inverse, raw_variance,
        coef, root, log_root_det, selection, stretch, edges, precision,
    )  # fmt: skip


@kernel
def zero_gradient(theta: np.ndarray, point: Point) -> Gradient:
    return Gradient(
        np.zeros_like(point.coef),
        np.zeros_like(point.raw_variance),
        np.zeros_like(point.selection),
        np.zeros_like(point.stretch),
        np.zeros_like(point.edges),
        np.zeros_like(theta),
    )


@kernel
def add_likelihood(
    theta: np.ndarray,
    point: Point,
    grad: Gradient,
    origin: Origin,
    structure: Structure,
    blocks: Blocks,
    nodes: Nodes,
) -> float:
    """Return the log-likelihood, and leave in pull.theta its gradient plus that of `grad`."""
    (p, q), (equations, width) = origin.coef.shape, structure.free.shape
    rows, gradient = regressions(point.root, point.coef, point.selection), grad.theta
    value, scatter, edge_grad, latent_grad = e_step(
        gram(rows), point.log_root_det, point.edges, blocks, nodes,
        theta[origin.latent :], np.empty((0, 0)),
    )  # fmt: skip
    weight = 0.0
    for count in blocks.counts:
        weight += count
    for i in range(len(latent_grad)):
        gradient[origin.latent + i] += latent_grad[i]

    # The gradient in A is −A S. The selection equations also reach the columns' rows through Λ.
    moments, precision = product(rows, scatter), point.column_precision
    at, slope_at = origin.gamma, origin.slopes
    for k in range(equations):
        y, stretch = structure.selected[k], point.stretch[k]
        slope, variance = point.selection[k, y], 1 / precision[y, y]
        slope_grad, stretch_grad = moments[p + k, y] + grad.selection[k, y], grad.stretch[k]
        variance_grad = 0.0
        for j in range(width):
            if structure.free[k, j]:
                outer = moments[p + k, j] + grad.selection[k, j]
                gradient[at] += stretch * outer
                stretch_grad += theta[at] * outer
                slope_grad += precision[y, j] * variance * outer
                variance_grad += slope * precision[y, j] * outer
                scatter[y, j] -= slope * variance * outer
                scatter[j, y] -= slope * variance * outer
                at += 1
        slope_grad += stretch_grad * slope * variance / stretch
        variance_grad += stretch_grad * slope**2 / (2 * stretch)
        if structure.slope_sd[k] > 0:
            if math.isinf(structure.slope_sd[k]):
                variance_grad -= slope_grad * slope / (2 * variance)
                slope_grad *= stretch / math.sqrt(variance)
            gradient[slope_at] += slope_grad
            slope_at += 1
        scatter[y, y] += 2 * variance_grad * variance**2
    if equations:
        moments = product(rows, scatter)

    root_grad, coef_grad = np.zeros((p, p)), np.zeros((p, q))
    for a in range(p):
        for j in range(p):
            root_grad[a, j] = -moments[a, j]
            for c in range(q):
                root_grad[a, j] += moments[a, p + equations + c] * point.coef[j, c]
                coef_grad[j, c] += moments[a, p + equations + c] * point.root[a, j]

    at = origin.cuts
    for j in range(p):
        if structure.cuts[j]:
            variance, mean = point.raw_variance[j], point.raw_coef[j, 0]
            value -= origin.rows * (0.25 * math.log(variance) ** 2 + 0.5 * mean**2)
            coef_grad[j, 0] = -origin.rows * mean
            log_sd_grad = weight - origin.rows * math.log(variance)
            for a in range(p):
                log_sd_grad += root_grad[a, j] * point.root[a, j]
                root_grad[a, j] *= math.sqrt(variance)
            grad.raw_variance[j] += log_sd_grad / (2 * variance)
            above = 0.0
            for c in range(structure.cuts[j] - 1, -1, -1):
                edge = structure.first_cut[j] + c
                above += edge_grad[edge] + grad.edges[edge]
                gradient[at + c] += above * math.exp(theta[at + c]) if c else above
            at += structure.cuts[j]

    inverse, inverse_grad = transposed(point.raw_inverse), np.zeros((p, p))
    for j in range(p):
        for c in range(q):
            coef_grad[j, c] += grad.raw_coef[j, c]
        for b in range(p):
            inverse_grad[j, b] = 2 * grad.raw_variance[j] * point.raw_inverse[j, b]
            for c in range(q):
                inverse_grad[j, b] += coef_grad[j, c] * theta[b * q + c]
                gradient[b * q + c] += coef_grad[j, c] * point.raw_inverse[j, b]
    through_inverse = product(product(inverse, inverse_grad), inverse)
    at = p * q
    for a in range(p):
        for b in range(a + 1):
            total = 0.0
            for j in range(p):
                total += (root_grad[a, j] - through_inverse[a, j]) * origin.root[b, j]
            gradient[at] += total * math.exp(theta[at]) + weight if a == b else total
            at += 1
    return value


@kernel
def log_likelihood(
    theta: np.ndarray, origin: Origin, structure: Structure, blocks: Blocks, nodes: Nodes
) -> tuple[float, np.ndarray]:
    point = constrain(theta, origin, structure)
    grad = zero_gradient(theta, point)
    return add_likelihood(theta, point, grad, origin, structure, blocks, nodes), grad.theta
