"""Given the parameters, draw the intercepts, the missing cells and the latent values."""

import math
from typing import NamedTuple

import numpy as np

from bayes_missing.likelihood.linalg import transposed
from bayes_missing.likelihood.truncated_normal import draw_between
from bayes_missing.likelihood.variates import normal
from bayes_missing.likelihood.vectors import (
    add_multiple,
    fill,
    multiply,
    subtract_product,
)
from bayes_missing.multilevel.gibbs.state import Data, TwoLevelState
from bayes_missing.runtime.jit import inlined, kernel


class ClusterEvidence(NamedTuple):
    """The observed cells of cluster c have the log-likelihood h'b − b'Ab / 2 in its intercepts."""

    precision: np.ndarray  # A, as (inner column, inner column, cluster)
    linear: np.ndarray  # h
    gains: np.ndarray  # for each pattern, the output of `_eliminate`


@inlined
def _eliminate(precision: np.ndarray, hidden: np.ndarray, gains: np.ndarray) -> None:
    """Integrate the hidden variables out of `precision`, one by one.

    Row m of `gains` gets the regression of m on those that remain, with its SD on the diagonal.
    """
    size = len(precision)
    for m in range(len(hidden)):
        if hidden[m]:
            variance = 1 / precision[m, m]
            for b in range(size):
                gains[m, b] = -precision[m, b] * variance
            for a in range(size):
                factor = precision[a, m]
                if factor != 0:
                    for b in range(size):
                        precision[a, b] += factor * gains[m, b]
            for a in range(size):
                precision[a, m] = precision[m, a] = 0.0
            gains[m, m] = math.sqrt(variance)


@kernel
def gather_evidence(state: TwoLevelState, data: Data) -> ClusterEvidence:
    clusters, q = state.intercepts.shape[1], len(data.inner)
    # A block adds to one cluster's entries, so until the end those lie side by side.
    precision, linear = np.zeros((clusters, q * q)), np.zeros((clusters, q))
    gains, flat = np.zeros((len(data.hidden), q, q)), np.zeros(q * q)
    _sum_latent_values(state, data)
    _add_evidence(ClusterEvidence(precision, linear, gains), state, data, flat.reshape(q, q), flat)
    return ClusterEvidence(transposed(precision).reshape(q, q, clusters), transposed(linear), gains)


@inlined
def _sum_latent_values(state: TwoLevelState, data: Data) -> None:
    """The other columns' sums never change."""
    for a, j in enumerate(data.inner):
        if data.cuts[j]:
            fill(state.block_sums[a], 0.0)
            for row, block in enumerate(data.block):
                state.block_sums[a, block] += state.values[a, row]


@inlined
def _add_evidence(
    found: ClusterEvidence,
    state: TwoLevelState,
    data: Data,
    precision: np.ndarray,
    flat: np.ndarray,
) -> None:
    """`precision` is room to work in, and `flat` the same as a vector."""
    q = len(precision)
    for g, hidden in enumerate(data.hidden):
        for a in range(q):
            for b in range(q):
                precision[a, b] = state.within_precision[a, b]
        _eliminate(precision, hidden, found.gains[g])
        blocks = slice(data.block_starts[g], data.block_starts[g + 1])
        sums, sizes = state.block_sums[:, blocks], data.block_size[blocks]
        for k, c in enumerate(data.block_cluster[blocks]):
            add_multiple(found.precision[c], sizes[k], flat)
            for a in range(q):
                total = 0.0
                for b in range(q):
                    total += precision[a, b] * sums[b, k]
                found.linear[c, a] += total


@inlined
def add_rows_gradient(
    gradient: np.ndarray, a: int, state: TwoLevelState, data: Data, evidence: ClusterEvidence
) -> None:
    """That of each cluster's log-likelihood in the intercept of inner column a."""
    add_multiple(gradient, 1.0, evidence.linear[a])
    for b, column in enumerate(data.inner):
        subtract_product(gradient, evidence.precision[a, b], state.intercepts[column])


@kernel
def draw_intercepts(
    state: TwoLevelState, data: Data, evidence: ClusterEvidence, rng: np.random.Generator
) -> None:
    """With the missing cells integrated out, so that small clusters mix as well as large ones."""
    p, clusters = state.intercepts.shape
    precision, step = np.empty((p, p, clusters)), np.zeros((p, clusters))
    _describe_intercepts(precision, step, deviations(state), state, data, evidence)
    _draw_step(precision, step, data.is_free, rng)
    add_multiple(state.intercepts.ravel(), 1.0, step.ravel())


@inlined
def _describe_intercepts(
    precision: np.ndarray,
    gradient: np.ndarray,
    u: np.ndarray,
    state: TwoLevelState,
    data: Data,
    evidence: ClusterEvidence,
) -> None:
    """The lower triangle of their precision, and their log density's gradient where they are."""
    for a in range(len(u)):
        for b in range(len(u)):
            add_multiple(gradient[a], -state.between_precision[a, b], u[b])
        for b in range(a + 1):
            fill(precision[a, b], state.between_precision[a, b])
    for a, column in enumerate(data.inner):
        add_rows_gradient(gradient[column], a, state, data, evidence)
        for b in range(a + 1):
            add_multiple(precision[column, data.inner[b]], 1.0, evidence.precision[a, b])


@inlined
def _draw_step(
    precision: np.ndarray, gradient: np.ndarray, is_free: np.ndarray, rng: np.random.Generator
) -> None:
    """Turn each cluster's `gradient` g into a draw from N(P⁻¹ g, P⁻¹), by Cholesky's P = L L'.

    The diagonal keeps the inverse of L's. A 0 there takes a recorded value out, with a step of 0.
    """
    p, clusters = gradient.shape
    for a in range(p):
        inverse = precision[a, a]
        for b in range(a):
            subtract_product(gradient[a], precision[a, b], gradient[b])
            for later in range(a, p):
                subtract_product(precision[later, a], precision[later, b], precision[a, b])
        for c in range(clusters):
            inverse[c] = is_free[a, c] / math.sqrt(inverse[c])
        multiply(gradient[a], inverse)
        for later in range(a + 1, p):
            multiply(precision[later, a], inverse)
    for a in range(p - 1, -1, -1):
        for c in range(clusters):
            if is_free[a, c]:
                gradient[a, c] += normal(rng)
        for later in range(a + 1, p):
            subtract_product(gradient[a], precision[later, a], gradient[later])
        multiply(gradient[a], precision[a, a])


@inlined
def draw_residuals(
    state: TwoLevelState, data: Data, evidence: ClusterEvidence, rng: np.random.Generator
) -> None:
    residuals = state.residuals
    for a, column in enumerate(data.inner):
        own, values, intercepts = residuals[a], state.values[a], state.intercepts[column]
        for row in range(len(own)):
            own[row] = values[row] - intercepts[data.cluster[row]]
    for g, hidden in enumerate(data.hidden):
        rows, gains = slice(data.starts[g], data.starts[g + 1]), evidence.gains[g]
        for m in range(len(hidden) - 1, -1, -1):
            if hidden[m]:
                own = residuals[m][rows]
                for row in range(len(own)):
                    own[row] = gains[m, m] * normal(rng)
                for b in range(len(hidden)):
                    if b > m or not hidden[b]:
                        add_multiple(own, gains[m, b], residuals[b][rows])


@kernel
def draw_latent(
    k: int,
    values: np.ndarray,
    residuals: np.ndarray,
    precision: np.ndarray,
    ends: np.ndarray,
    codes: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Redraw column k of one level within its categories. Returns each cell's conditional mean."""
    sd, means = precision[k, k] ** -0.5, np.zeros(len(codes))
    for row, code in enumerate(codes):
        if code >= 0:
            pull = 0.0
            for b in range(len(precision)):
                pull += precision[k, b] * residuals[b, row]
            mean = means[row] = values[k, row] - pull * sd**2
            drawn = draw_between((ends[code] - mean) / sd, (ends[code + 1] - mean) / sd, rng)
            residuals[k, row] += mean + sd * drawn - values[k, row]
            values[k, row] = mean + sd * drawn
    return means


@kernel
def deviations(state: TwoLevelState) -> np.ndarray:
    """u of each cluster."""
    found = state.intercepts.copy()
    for a in range(len(found)):
        for c in range(found.shape[1]):
            found[a, c] -= state.mean[a]
    return found


@kernel
def ends_of(j: int, state: TwoLevelState, data: Data) -> np.ndarray:
    return state.edges[data.first_edge[j] : data.first_edge[j] + data.cuts[j] + 2]


@kernel
def complete(state: TwoLevelState, data: Data, sweeps: int, rng: np.random.Generator) -> None:
    """One sweep is an exact draw if no column is discrete."""
    for _ in range(sweeps):
        evidence = gather_evidence(state, data)
        draw_intercepts(state, data, evidence, rng)
        draw_residuals(state, data, evidence, rng)
        for a, j in enumerate(data.inner):
            if data.cuts[j]:
                ends, codes = ends_of(j, state, data), data.row_codes[a]
                draw_latent(
                    a, state.values, state.residuals, state.within_precision, ends, codes, rng
                )
        for j in range(len(state.mean)):
            if data.cuts[j]:
                ends, codes = ends_of(j, state, data), data.cluster_codes[j]
                precision = state.between_precision
                draw_latent(j, state.intercepts, deviations(state), precision, ends, codes, rng)
