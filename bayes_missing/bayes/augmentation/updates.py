"""The steps of data augmentation that draw the parameters given completed rows.

A discrete column's latent variable is let free of its unit scale during these steps, under the
invariant prior 1 / σ, and standardised again after them (Liu and Wu 1999). So its mean and SD
move every threshold at once.
"""

import math
from typing import NamedTuple

import numpy as np

from bayes_missing.bayes.density import SELECTION_SCALE, Terms
from bayes_missing.likelihood.linalg import cholesky, gram, invert_lower, product, transposed
from bayes_missing.likelihood.structure import Structure
from bayes_missing.runtime.jit import kernel


class Chain(NamedTuple):
    """The state of one chain, changed in place."""

    coef: np.ndarray
    root: np.ndarray  # T, lower triangular, with T'T the precision
    inverse: np.ndarray  # T⁻¹, the Cholesky factor of Σ
    selection: np.ndarray
    edges: np.ndarray
    filled: np.ndarray  # the completed rows


@kernel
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


@kernel
def _latent_squares(
    j: int, coef: np.ndarray, edges: np.ndarray, prior: Terms, structure: Structure
) -> float:
    """Q, where the prior of discrete column j's thresholds and slopes is exp(−Q / 2σ²)."""
    total = 0.0
    for c in range(structure.cuts[j]):
        total += (edges[structure.first_cut[j] + c] - coef[j, 0]) ** 2
    for c in range(1, coef.shape[1]):
        total += prior.coef_precision * coef[j, c] ** 2
    return total


@kernel
def variance_terms(chain: Chain, prior: Terms, structure: Structure) -> np.ndarray:
    """For each column (a, k, b), where its variance s has log prior −a s − k log s − b / s."""
    p, q = chain.coef.shape
    terms = np.zeros((p, 3))
    for j in range(p):
        if structure.cuts[j]:
            terms[j, 1] = prior.power + 0.5 * (structure.cuts[j] + q)
            terms[j, 2] = 0.5 * _latent_squares(j, chain.coef, chain.edges, prior, structure)
        else:
            terms[j, 0], terms[j, 1] = prior.rate, prior.power
    return terms


@kernel
def update_covariance(
    chain: Chain,
    residual: np.ndarray,
    n: float,
    proposal_scale: np.ndarray,
    prior: Terms,
    structure: Structure,
    rng: np.random.Generator,
) -> float:
    """Propose the precision from Wishart(n − 1, (residual + tilt)⁻¹); return the share accepted.

    The rows of T are independent under that proposal, so each is accepted on its own against
    the prior. That keeps acceptance high where one joint step would stall, as with p² near n.
    """
    root, inverse, p = chain.root, chain.inverse, len(residual)
    terms, scaled, scale = (
        variance_terms(chain, prior, structure),
        proposal_scale.copy(),
        residual.copy(),
    )
    for j in range(p):
        if structure.cuts[j]:  # the proposal must not depend on a latent variable's scale
            for a in range(p):
                scaled[j, a] *= math.sqrt(residual[j, j] / n)
                scaled[a, j] *= math.sqrt(residual[j, j] / n)
    variance, proposed = np.zeros(p), np.zeros(p)
    for a in range(p):
        for b in range(p):
            scale[a, b] += scaled[a, b]
            variance[a] += inverse[a, b] ** 2
    lower = cholesky(scale)
    if n <= p or not lower[p - 1, p - 1] > 0:
        return 0.0
    base, row, change, accepted = invert_lower(lower), np.zeros(p), np.zeros(p), 0

    for j in range(p):
        for b in range(j + 1):
            row[b] = change[b] = 0.0
        for a in range(j + 1):
            if a < j:
                entry = rng.standard_normal()
            else:
                entry = math.sqrt(2 * rng.standard_gamma(0.5 * (n - p + j)))
            for b in range(a + 1):
                row[b] += entry * base[a, b]
        ratio = row[j] / root[j, j]
        log_odds = -2 * prior.power * math.log(ratio)
        for a in range(j + 1):
            step, total = row[a] - root[j, a], 0.0
            for b in range(j + 1):
                total += scaled[a, b] * (row[b] + root[j, b])
                change[b] += step * inverse[a, b]
            log_odds += 0.5 * step * total
        for i in range(j, p):  # Sherman-Morrison: row i of T⁻¹ loses a multiple of `change`
            multiple, new = inverse[i, j] / ratio, variance[i]
            for b in range(j + 1):
                new -= multiple * change[b] * (2 * inverse[i, b] - multiple * change[b])
            proposed[i] = new
            log_odds -= terms[i, 0] * (new - variance[i]) + terms[i, 2] * (
                1 / new - 1 / variance[i]
            )
            log_odds -= terms[i, 1] * math.log(new / variance[i])
        if log_odds > -rng.standard_exponential():
            accepted += 1
            for b in range(j + 1):
                root[j, b] = row[b]
            for i in range(j, p):
                multiple, variance[i] = inverse[i, j] / ratio, proposed[i]
                for b in range(j + 1):
                    inverse[i, b] -= multiple * change[b]
    _set_root(chain, root)  # sheds the rounding that the updates gathered
    return accepted / p


@kernel
def _set_root(chain: Chain, root: np.ndarray) -> None:
    inverse = invert_lower(root)
    for a in range(len(root)):
        for b in range(a + 1):
            chain.root[a, b], chain.inverse[a, b] = root[a, b], inverse[a, b]


@kernel
def set_covariance(chain: Chain, cov: np.ndarray) -> None:
    lower = cholesky(cov)
    if lower[-1, -1] > 0:  # else rounding has spoilt a nearly singular draw, which is dropped
        _set_root(chain, invert_lower(lower))


@kernel
def update_coef(
    chain: Chain,
    scatter: np.ndarray,
    design_root: np.ndarray,
    prior: Terms,
    structure: Structure,
    rng: np.random.Generator,
) -> None:
    """Propose B as under a flat prior. `design_root` is R with R'R = (X'X)⁻¹."""
    (p, q), design = chain.coef.shape, len(chain.coef) + len(chain.selection)
    whitened = product(chain.inverse, rng.standard_normal((p, q)))
    for j in range(p):
        for a in range(q):
            for c in range(q):
                whitened[j, a] += scatter[j, design + c] * design_root[a, c]
    proposed, log_odds = product(whitened, design_root), 0.0
    for j in range(p):
        if structure.cuts[j]:
            old = _latent_squares(j, chain.coef, chain.edges, prior, structure)
            new = _latent_squares(j, proposed, chain.edges, prior, structure)
            log_odds += 0.5 * (old - new) / _variance(chain, j)
        else:
            for c in range(q):
                log_odds += (
                    0.5 * prior.coef_precision * (chain.coef[j, c] ** 2 - proposed[j, c] ** 2)
                )
    if log_odds > -rng.standard_exponential():
        for j in range(p):
            for c in range(q):
                chain.coef[j, c] = proposed[j, c]


@kernel
def _variance(chain: Chain, j: int) -> float:
    total = 0.0
    for b in range(j + 1):
        total += chain.inverse[j, b] ** 2
    return total


@kernel
def update_selection(
    chain: Chain, scatter: np.ndarray, structure: Structure, rng: np.random.Generator
) -> None:
    """Each equation is a normal regression of its index (Albert and Chib 1993)."""
    for k in range(len(structure.selected)):
        terms, y = np.flatnonzero(structure.free[k]), structure.selected[k]
        precision, grad = np.zeros((len(terms), len(terms))), np.zeros((1, len(terms)))
        for a, term in enumerate(terms):
            grad[0, a] = scatter[term, len(chain.coef) + k] - structure.slope[k] * scatter[term, y]
            for b, other in enumerate(terms):
                precision[a, b] = scatter[term, other] + (a == b) / SELECTION_SCALE**2
        root = invert_lower(cholesky(precision))
        whitened = product(grad, transposed(root))
        for a in range(len(terms)):
            whitened[0, a] += rng.standard_normal()
        drawn = product(whitened, root)
        for a, term in enumerate(terms):
            chain.selection[k, term] = drawn[0, a]


@kernel
def standardise_latent(chain: Chain, structure: Structure) -> None:
    p, q = chain.coef.shape
    for j in range(p):
        if structure.cuts[j]:
            mean, sd = chain.coef[j, 0], math.sqrt(_variance(chain, j))
            for row in range(len(chain.filled)):
                chain.filled[row, j] = (chain.filled[row, j] - mean) / sd
            for edge in range(structure.first_cut[j], structure.first_cut[j] + structure.cuts[j]):
                chain.edges[edge] = (chain.edges[edge] - mean) / sd
            for c in range(q):
                chain.coef[j, c] = chain.coef[j, c] / sd if c else 0.0
            for a in range(p):
                chain.root[a, j] *= sd
                chain.inverse[j, a] /= sd


@kernel
def update_unseen_pairs(
    chain: Chain, pairs: np.ndarray, eta: float, rng: np.random.Generator
) -> None:
    """Redraw the covariance of pairs that share no row, from the prior within its bounds."""
    cov, precision = gram(transposed(chain.inverse)), gram(chain.root)
    for i in range(len(pairs)):
        a, b = pairs[i, 0], pairs[i, 1]
        left, right = precision[a].copy(), precision[b].copy()
        aa, ab, bb = left[a], left[b], right[b]
        up, down = rng.standard_gamma(eta), rng.standard_gamma(eta)
        place = (up - down) / (up + down) * (1 - 1e-9)
        step = (ab + place * math.sqrt(aa * bb)) / (aa * bb - ab * ab)
        cov[a, b] = cov[b, a] = cov[a, b] + step
        cross = 1 + step * ab
        scale = step / (cross**2 - step**2 * aa * bb)
        for c in range(len(cov)):  # Woodbury
            on_left = scale * (cross * right[c] - step * bb * left[c])
            on_right = scale * (cross * left[c] - step * aa * right[c])
            for d in range(len(cov)):
                precision[c, d] -= on_left * left[d] + on_right * right[d]
    set_covariance(chain, cov)
