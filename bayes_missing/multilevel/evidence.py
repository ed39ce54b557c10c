"""What each cluster's observed cells say of its intercepts, with the gaps integrated out.

Let Λ be the inverse of W, and C a row's covariance of its gaps given its observed cells, with
zeros elsewhere. The inverse of W on the observed cells is then K = Λ − Λ C Λ. So a sum of K over a
cluster's rows needs only a sum of the small matrices C, and no product for each row.
"""

from typing import NamedTuple

import numpy as np

from bayes_missing.likelihood import conditional
from bayes_missing.likelihood.linalg import product
from bayes_missing.likelihood.vectors import copy_rows, dot, fill
from bayes_missing.multilevel.rows import RowSets
from bayes_missing.runtime.jit import inlined, kernel


class ClusterEvidence(NamedTuple):
    """The observed cells of cluster c have the log-likelihood h'b − b'Ab / 2 in its intercepts."""

    precision: np.ndarray  # A, as (inner column, inner column, cluster)
    linear: np.ndarray  # h, as (inner column, cluster)
    gap_covariance: np.ndarray  # the sum of C, laid out as A is


@inlined
def _gap_covariance(
    precision: np.ndarray, cells: np.ndarray, k: int, block_chol: np.ndarray, found: np.ndarray
) -> None:
    """Fill `found` with C among the first k of `cells`. `block_chol` is room to work in."""
    conditional.factor(precision, cells, k, block_chol)
    for a in range(k):  # row a of L⁻ᵀ L⁻¹
        for b in range(k):
            rest = 1.0 if a == b else 0.0
            for c in range(b):
                rest -= block_chol[b, c] * found[a, c]
            found[a, b] = rest * block_chol[b, b]
        conditional.unwhiten(block_chol, k, found[a])


@kernel
def gather_evidence(precision: np.ndarray, sets: RowSets, sums: np.ndarray) -> ClusterEvidence:
    """`precision` is Λ, and `sums` has the sum of each set's rows, with 0 in the gaps."""
    q, clusters = len(precision), len(sets.cluster_size)
    covariances, completed = np.zeros((q, q, clusters)), np.zeros((q, clusters))
    block_chol, cov = np.zeros((q, q)), np.zeros((q, q))
    for g, k in enumerate(sets.gaps):
        cells = sets.hidden[g]
        _gap_covariance(precision, cells, k, block_chol, cov)
        for s in range(sets.starts[g], sets.starts[g + 1]):
            c = sets.cluster[s]
            for a in range(q):
                completed[a, c] += sums[s, a]
            for a in range(k):
                pull = dot(precision[cells[a]], sums[s])
                for b in range(k):
                    completed[cells[b], c] -= cov[a, b] * pull
                    covariances[cells[a], cells[b], c] += sets.size[s] * cov[a, b]

    total = product(precision, covariances.reshape(q, q * clusters)).reshape(q, q, clusters)
    for a in range(q):
        total[a, a] -= sets.cluster_size
        copy_rows(total[a], product(-precision, total[a]))
    return ClusterEvidence(total, product(precision, completed), covariances)


@kernel
def spread_to_gaps(precision: np.ndarray, sets: RowSets, matrices: np.ndarray) -> np.ndarray:
    """Sum C X C over the rows, where X is the symmetric matrix of the row's cluster."""
    q = len(precision)
    total, block_chol, cov = np.zeros((q, q)), np.zeros((q, q)), np.zeros((q, q))
    summed = np.zeros(q)
    for g, k in enumerate(sets.gaps):
        cells = sets.hidden[g]
        _gap_covariance(precision, cells, k, block_chol, cov)
        for a in range(k):
            fill(summed[:k], 0.0)  # row a of X, summed over the pattern's rows
            for s in range(sets.starts[g], sets.starts[g + 1]):
                for b in range(k):
                    summed[b] += sets.size[s] * matrices[sets.cluster[s], cells[a], cells[b]]
            for b in range(k):
                entry = dot(summed[:k], cov[b])
                for c in range(k):
                    total[cells[c], cells[b]] += cov[c, a] * entry
    return total
