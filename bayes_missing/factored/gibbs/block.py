"""One block of random effects as views of the state, and its algebra for all clusters at once."""

import math
from typing import NamedTuple

import numpy as np

from bayes_missing.factored.gibbs.arrays import EffectBlocks, GibbsState
from bayes_missing.likelihood.linalg import cholesky, invert_lower
from bayes_missing.likelihood.variates import exponential, gamma, normal
from bayes_missing.likelihood.vectors import add_multiple, copy_rows, dot
from bayes_missing.runtime.jit import compact, kernel


class Block(NamedTuple):
    of_row: np.ndarray
    terms: np.ndarray
    loading: np.ndarray
    effects: np.ndarray  # (term, cluster)
    cov: np.ndarray
    information: np.ndarray  # (term, term, cluster)
    cross: np.ndarray  # (rank, term × cluster)


@compact
def block_of(b: int, rank: int, blocks: EffectBlocks, state: GibbsState) -> Block:
    terms = blocks.terms[blocks.first_term[b] : blocks.first_term[b + 1]]
    size, clusters, first = len(terms), blocks.clusters[b], blocks.first_number
    return Block(
        blocks.of_row[blocks.level[b]],
        terms,
        blocks.loading[b],
        state.effects[first[0, b] : first[0, b + 1]].reshape(size, clusters),
        state.cov[first[1, b] : first[1, b + 1]].reshape(size, size),
        state.cluster_information[first[2, b] : first[2, b + 1]].reshape(size, size, clusters),
        state.cross[first[3, b] : first[3, b + 1]].reshape(rank, size * clusters),
    )


@kernel
def add_effects(
    eta: np.ndarray, k: int, change: np.ndarray, block: Block, state: GibbsState
) -> None:
    """Add each cluster's `change` to its k-th effect, and follow that in `eta`."""
    term, of_row = state.features[block.terms[k]], block.of_row
    add_multiple(block.effects[k], 1.0, change)
    for output in range(len(eta)):
        loading, predictor = block.loading[output], eta[output]
        if loading != 0:
            for i in range(len(term)):
                predictor[i] += loading * change[of_row[i]] * term[i]


@kernel
def cluster_scores(score: np.ndarray, k: int, block: Block, state: GibbsState) -> np.ndarray:
    """Return the likelihood's gradient in each cluster's k-th effect."""
    term, of_row = state.features[block.terms[k]], block.of_row
    totals = np.zeros(block.effects.shape[1])
    for output in range(len(score)):
        loading, by_row = block.loading[output], score[output]
        if loading != 0:
            for i in range(len(term)):
                totals[of_row[i]] += loading * by_row[i] * term[i]
    return totals


@compact
def inverse(matrix: np.ndarray) -> np.ndarray:
    return _gram(invert_lower(cholesky(matrix)))


@compact
def _gram(matrix: np.ndarray) -> np.ndarray:
    result = np.zeros(matrix.shape)
    for k in range(len(matrix)):
        for a in range(len(matrix)):
            add_multiple(result[a], matrix[k, a], matrix[k])
    return result


@compact
def prior_pull(block: Block) -> np.ndarray:
    """Return the gradient of the effects' log prior density, as (term, cluster)."""
    precision, pull = inverse(block.cov), np.zeros(block.effects.shape)
    for a in range(len(pull)):
        for b in range(len(pull)):
            add_multiple(pull[a], -precision[a, b], block.effects[b])
    return pull


@compact
def posterior_roots(block: Block, weight: float) -> np.ndarray:
    """Return each cluster's Cholesky factor of its precision, as (term, term, cluster)."""
    precision, roots = inverse(block.cov), np.zeros(block.information.shape)
    for a in range(len(roots)):
        for b in range(a + 1):
            for c in range(roots.shape[2]):
                left = weight * block.information[a, b, c] + precision[a, b]
                for k in range(b):
                    left -= roots[a, k, c] * roots[b, k, c]
                roots[a, b, c] = math.sqrt(left) if a == b else left / roots[b, b, c]
    return roots


@kernel
def solve(roots: np.ndarray, vectors: np.ndarray, is_transposed: bool) -> None:
    """Replace each cluster's vector x by L⁻¹ x, or by L⁻ᵀ x, where L is its root."""
    size = len(vectors)
    for step in range(size):
        a = size - 1 - step if is_transposed else step
        vector = vectors[a]
        for b in range(a + 1, size) if is_transposed else range(a):
            entry, solved = roots[max(a, b), min(a, b)], vectors[b]
            for c in range(len(vector)):
                vector[c] -= entry[c] * solved[c]
        diagonal = roots[a, a]
        for c in range(len(vector)):
            vector[c] /= diagonal[c]


@compact
def log_prior(cov: np.ndarray) -> float:
    """Return the log density of Σ under half-Cauchy SDs and a uniform correlation matrix."""
    total = 0.0
    for k in range(len(cov)):
        total -= math.log1p(cov[k, k]) + len(cov) / 2 * math.log(cov[k, k])
    return total


@compact
def update_cov(block: Block, rng: np.random.Generator) -> None:
    """Propose Σ from the effects' inverse Wishart, and let the prior judge it."""
    size, clusters = block.effects.shape
    squares, bartlett = np.zeros((size, size)), np.zeros((size, size))
    for a in range(size):
        bartlett[a, a] = math.sqrt(2 * gamma((clusters - a) / 2, rng))
        for b in range(a):
            bartlett[a, b] = normal(rng)
        for b in range(size):
            for c in range(clusters):
                squares[a, b] += block.effects[a, c] * block.effects[b, c]
    scale, noise, half = cholesky(squares), invert_lower(bartlett), np.zeros((size, size))
    for a in range(size):
        for b in range(size):
            for k in range(size):
                half[a, b] += noise[a, k] * scale[b, k]
    proposal = _gram(half)
    if exponential(rng) > _log_weight(block.cov) - _log_weight(proposal):
        copy_rows(block.cov, proposal)


@compact
def _log_weight(cov: np.ndarray) -> float:
    root, total = cholesky(cov), log_prior(cov)
    for k in range(len(cov)):
        total += (len(cov) + 1) * math.log(root[k, k])
    return total


class Shear(NamedTuple):
    """A proposal to add a multiple of one effect to another in every cluster, with Σ to match.

    This is the non-centred step of interweaving (Yu and Meng 2011), which keeps the chain moving
    where a variance is near 0 or a correlation near 1.
    """

    direction: np.ndarray  # in each cluster
    amount: float
    curvature: float
    cov: np.ndarray
    gain: float  # its log ratio, but for the likelihood and the reverse proposal


@compact
def propose_shear(
    block: Block, k: int, other: int, scores: np.ndarray, weight: float, rng: np.random.Generator
) -> Shear:
    """Move the k-th effect, in which the likelihood has these `scores`, along the `other`."""
    sd, direction = math.sqrt(block.cov[other, other]), np.zeros(block.effects.shape[1])
    add_multiple(direction, 1 / sd, block.effects[other])
    curvature, noise, cov = 1.0, normal(rng), block.cov.copy()
    for c in range(len(direction)):
        curvature += direction[c] ** 2 * block.information[k, k, c] * weight
    amount = dot(direction, scores) / curvature + noise / math.sqrt(curvature)
    add_multiple(cov[k], amount / sd, block.cov[other])
    for a in range(len(cov)):
        cov[a, k] += amount / sd * cov[a, other]
    gain = log_prior(cov) - log_prior(block.cov) + noise**2 / 2
    if k == other:  # the Jacobian, from the SD to Σ
        gain += len(cov) * math.log(abs(1 + amount / sd))
    return Shear(direction, amount, curvature, cov, gain)


@compact
def is_shear_taken(shear: Shear, gain: float, slope: float, rng: np.random.Generator) -> bool:
    """Judge it by the likelihood's `gain`, and its `slope` along the direction after the move."""
    reverse = shear.curvature * (shear.amount + slope / shear.curvature) ** 2 / 2
    return exponential(rng) > reverse - gain - shear.gain


@compact
def shear_partner(k: int, turn: int, size: int, rng: np.random.Generator) -> int:
    """An effect is first scaled, and on its second turn moves along one of the others."""
    return (k + 1 + int(rng.random() * (size - 1))) % size if turn else k
