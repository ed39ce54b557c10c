"""Unconstrained coordinates for the optimiser and for NUTS, and the gradient in them.

About a starting point (B₀, T₀), the precision root is U T₀ with U lower triangular, and
B = B₀ + (U T₀)⁻¹ N. For complete data the posterior of N and U is then almost exactly independent
normal, whatever the correlations (Bartlett's decomposition). Selection equations use Heckman's
coefficients γ, which barely move with the slope.

θ holds N, the triangle of U with its diagonal logged, γ, the slopes that are not fixed, each
discrete column's first threshold and log gaps, and last the latent numbers of `ghk`.

The latent variable of a discrete column has no mean or SD of its own. Both stay in θ under a
tight penalty, and are divided out before the likelihood sees them.

`constrain` is a chain of maps. Each is followed below by its adjoint, which carries a gradient in
the map's results back to its arguments; `add_likelihood` runs those in the opposite order.
"""

import math
from typing import NamedTuple

import numpy as np

from bayes_missing.likelihood.blocks import Blocks
from bayes_missing.likelihood.e_step import e_step
from bayes_missing.likelihood.ghk import Nodes
from bayes_missing.likelihood.linalg import gram, invert_lower, product, transposed
from bayes_missing.likelihood.parameters import regressions, regressions_adjoint
from bayes_missing.likelihood.structure import Structure
from bayes_missing.runtime.jit import inlined, kernel


class Origin(NamedTuple):
    """The point at θ = 0, and where each part of θ starts."""

    coef: np.ndarray
    precision_root: np.ndarray  # T₀, a Cholesky factor's inverse with its columns permuted
    cov_root: np.ndarray  # T₀⁻¹
    log_root_det: float
    rows: float
    gamma: int
    slopes: int
    cuts: int
    latent: int


class Point(NamedTuple):
    """The parameters at θ. `raw` ones are before the discrete columns are standardised."""

    raw_coef: np.ndarray
    raw_precision_root: np.ndarray  # T, with T'T = Σ⁻¹
    raw_cov_root: np.ndarray  # T⁻¹
    raw_variance: np.ndarray
    coef: np.ndarray
    precision_root: np.ndarray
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
    """The parameters at θ."""
    raw_coef, raw_precision_root, raw_cov_root, raw_variance, log_root_det = _regression(
        theta, origin
    )

    coef, precision_root = raw_coef.copy(), raw_precision_root.copy()
    log_root_det += _standardise(structure.cuts, raw_variance, coef, precision_root)

    edges = structure.edges.copy()
    _thresholds(theta, origin, structure, edges)

    selection, stretch = np.zeros(structure.free.shape), np.ones(len(structure.free))
    precision = gram(regressions(precision_root, coef, selection)[: len(coef)])
    _selection(theta, origin, structure, precision, selection, stretch)
    return Point(
        raw_coef, raw_precision_root, raw_cov_root, raw_variance,
        coef, precision_root, log_root_det, selection, stretch, edges, precision,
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
    """Return the log-likelihood, and leave in `grad.theta` its gradient plus that of `grad`.

    By Fisher's identity the gradient is −A S in A, and the number of rows in log|T|.
    """
    rows = regressions(point.precision_root, point.coef, point.selection)
    value, scatter, edge_grad, latent_grad = e_step(
        gram(rows), point.log_root_det, point.edges, blocks, nodes,
        theta[origin.latent :], np.empty((0, 0)),
    )  # fmt: skip
    log_det_grad = 0.0
    for count in blocks.counts:
        log_det_grad += count
    for i in range(len(latent_grad)):
        grad.theta[origin.latent + i] += latent_grad[i]

    moments = product(rows, scatter)
    if len(structure.selected):
        _selection_adjoint(theta, origin, structure, point, moments, grad, scatter)
        moments = product(rows, scatter)
    root_grad, coef_grad = np.zeros(point.precision_root.shape), np.zeros(point.coef.shape)
    regressions_adjoint(point.precision_root, point.coef, moments, root_grad, coef_grad)

    _thresholds_adjoint(theta, origin, structure, edge_grad, grad)
    _standardise_adjoint(structure.cuts, point, log_det_grad, root_grad, coef_grad, grad)
    value += _add_latent_penalty(structure.cuts, origin.rows, point, grad)
    _regression_adjoint(theta, origin, point, log_det_grad, root_grad, coef_grad, grad)
    return value


@kernel
def log_likelihood(
    theta: np.ndarray, origin: Origin, structure: Structure, blocks: Blocks, nodes: Nodes
) -> tuple[float, np.ndarray]:
    """The log-likelihood at θ, and its gradient."""
    point = constrain(theta, origin, structure)
    grad = zero_gradient(theta, point)
    return add_likelihood(theta, point, grad, origin, structure, blocks, nodes), grad.theta


@kernel
def _regression(
    theta: np.ndarray, origin: Origin
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, float]:
    """B = B₀ + T⁻¹N, T = U T₀, T⁻¹, the diagonal of Σ = T⁻¹T⁻ᵀ, and log|T|."""
    p, q = origin.coef.shape
    triangle = np.zeros((p, p))
    log_root_det = origin.log_root_det
    at = p * q
    for a in range(p):
        for b in range(a):
            triangle[a, b] = theta[at + b]
        triangle[a, a] = math.exp(theta[at + a])
        log_root_det += theta[at + a]
        at += a + 1
    precision_root = product(triangle, origin.precision_root)
    cov_root = product(origin.cov_root, invert_lower(triangle))

    coef, variance = origin.coef.copy(), np.zeros(p)
    for j in range(p):
        for b in range(p):
            variance[j] += cov_root[j, b] ** 2
        for c in range(q):
            for b in range(p):
                coef[j, c] += cov_root[j, b] * theta[b * q + c]
    return coef, precision_root, cov_root, variance, log_root_det


@kernel
def _regression_adjoint(
    theta: np.ndarray,
    origin: Origin,
    point: Point,
    log_det_grad: float,
    root_grad: np.ndarray,
    coef_grad: np.ndarray,
    grad: Gradient,
) -> None:
    """Add the gradients in N and U. One in T⁻¹, call it G, is −T⁻ᵀ G T⁻ᵀ in T."""
    p, q = origin.coef.shape
    cov_root_grad = np.zeros((p, p))
    for j in range(p):
        for c in range(q):
            coef_grad[j, c] += grad.raw_coef[j, c]
        for b in range(p):
            cov_root_grad[j, b] = 2 * grad.raw_variance[j] * point.raw_cov_root[j, b]
            for c in range(q):
                cov_root_grad[j, b] += coef_grad[j, c] * theta[b * q + c]
                grad.theta[b * q + c] += coef_grad[j, c] * point.raw_cov_root[j, b]
    cov_root_t = transposed(point.raw_cov_root)
    through_inverse = product(product(cov_root_t, cov_root_grad), cov_root_t)

    at = p * q
    for a in range(p):
        for b in range(a + 1):
            triangle_grad = 0.0
            for j in range(p):
                total_grad = root_grad[a, j] - through_inverse[a, j]
                triangle_grad += total_grad * origin.precision_root[b, j]
            if a == b:
                triangle_grad = triangle_grad * math.exp(theta[at]) + log_det_grad
            grad.theta[at] += triangle_grad
            at += 1


@inlined
def _standardise(
    cuts: np.ndarray, variance: np.ndarray, coef: np.ndarray, precision_root: np.ndarray
) -> float:
    """Give each discrete column the intercept 0 and the SD 1. Returns the change in log|T|."""
    log_det_change = 0.0
    for j in range(len(cuts)):
        if cuts[j]:
            coef[j, 0] = 0.0
            log_det_change += 0.5 * math.log(variance[j])
            for a in range(len(cuts)):
                precision_root[a, j] *= math.sqrt(variance[j])
    return log_det_change


@inlined
def _standardise_adjoint(
    cuts: np.ndarray,
    point: Point,
    log_det_grad: float,
    root_grad: np.ndarray,
    coef_grad: np.ndarray,
    grad: Gradient,
) -> None:
    """Turn the gradients in T and B into those in the raw ones, and add that in the variances."""
    for j in range(len(cuts)):
        if cuts[j]:
            variance = point.raw_variance[j]
            coef_grad[j, 0] = 0.0
            log_sd_grad = log_det_grad
            for a in range(len(cuts)):
                log_sd_grad += root_grad[a, j] * point.precision_root[a, j]
                root_grad[a, j] *= math.sqrt(variance)
            grad.raw_variance[j] += log_sd_grad / (2 * variance)


@inlined
def _add_latent_penalty(cuts: np.ndarray, rows: float, point: Point, grad: Gradient) -> float:
    """−n (μ² / 2 + log² σ) for the raw mean and SD of each discrete column, with its gradient."""
    value = 0.0
    for j in range(len(cuts)):
        if cuts[j]:
            mean, variance = point.raw_coef[j, 0], point.raw_variance[j]
            log_sd = 0.5 * math.log(variance)
            value -= rows * (log_sd**2 + 0.5 * mean**2)
            grad.raw_coef[j, 0] -= rows * mean
            grad.raw_variance[j] -= rows * log_sd / variance
    return value


@inlined
def _thresholds(theta: np.ndarray, origin: Origin, structure: Structure, edges: np.ndarray) -> None:
    """Each column's first threshold is θ, and each later one is exp θ above the last."""
    at = origin.cuts
    for j in range(len(structure.cuts)):
        for c in range(structure.cuts[j]):
            edge = structure.first_cut[j] + c
            edges[edge] = edges[edge - 1] + math.exp(theta[at]) if c else theta[at]
            at += 1


@inlined
def _thresholds_adjoint(
    theta: np.ndarray, origin: Origin, structure: Structure, edge_grad: np.ndarray, grad: Gradient
) -> None:
    """A gap moves every threshold above it."""
    at = origin.cuts
    for j in range(len(structure.cuts)):
        above = 0.0
        for c in range(structure.cuts[j] - 1, -1, -1):
            edge = structure.first_cut[j] + c
            above += edge_grad[edge] + grad.edges[edge]
            grad.theta[at + c] += above * math.exp(theta[at + c]) if c else above
        at += structure.cuts[j]


@inlined
def _selection(
    theta: np.ndarray,
    origin: Origin,
    structure: Structure,
    precision: np.ndarray,
    selection: np.ndarray,
    stretch: np.ndarray,
) -> None:
    """G from the slopes b and Heckman's (1979) coefficients: g = γ √(1 + b²σ²) − b β.

    The selected column y has the residual variance σ² = 1 / Λ[y, y] and the coefficients
    β = −σ² Λ[y, :] on the rest of z. A free slope is b = sinh(θ) / σ, so that rho = tanh θ.
    """
    at, slope_at = origin.gamma, origin.slopes
    for k in range(len(selection)):
        y = structure.selected[k]
        slope = structure.slope[k]
        if structure.slope_sd[k] > 0:
            slope = theta[slope_at]
            if math.isinf(structure.slope_sd[k]):
                slope = math.sinh(slope) * math.sqrt(precision[y, y])
            slope_at += 1
        selection[k, y] = slope
        stretch[k] = math.sqrt(1 + slope**2 / precision[y, y])
        for j in range(selection.shape[1]):
            if structure.free[k, j]:
                selection[k, j] = stretch[k] * theta[at] + slope * precision[y, j] / precision[y, y]
                at += 1


@inlined
def _selection_adjoint(
    theta: np.ndarray,
    origin: Origin,
    structure: Structure,
    point: Point,
    moments: np.ndarray,
    grad: Gradient,
    scatter: np.ndarray,
) -> None:
    """Add the gradients in γ and the slopes, where the last rows of `moments` are that in G.

    The gradient in the columns' Λ is −S / 2, so what reaches Λ from here is folded into `scatter`.
    """
    p, precision = len(point.coef), point.column_precision
    at, slope_at = origin.gamma, origin.slopes
    for k in range(len(structure.selected)):
        y = structure.selected[k]
        slope = point.selection[k, y]
        stretch = point.stretch[k]
        variance = 1 / precision[y, y]
        slope_grad = moments[p + k, y] + grad.selection[k, y]
        stretch_grad = grad.stretch[k]
        variance_grad = 0.0
        for j in range(structure.free.shape[1]):
            if structure.free[k, j]:
                term_grad = moments[p + k, j] + grad.selection[k, j]
                grad.theta[at] += stretch * term_grad
                stretch_grad += theta[at] * term_grad
                slope_grad += precision[y, j] * variance * term_grad
                variance_grad += slope * precision[y, j] * term_grad
                scatter[y, j] -= slope * variance * term_grad
                scatter[j, y] -= slope * variance * term_grad
                at += 1
        slope_grad += stretch_grad * slope * variance / stretch
        variance_grad += stretch_grad * slope**2 / (2 * stretch)
        if structure.slope_sd[k] > 0:
            if math.isinf(structure.slope_sd[k]):
                variance_grad -= slope_grad * slope / (2 * variance)
                slope_grad *= stretch / math.sqrt(variance)
            grad.theta[slope_at] += slope_grad
            slope_at += 1
        scatter[y, y] += 2 * variance_grad * variance**2
