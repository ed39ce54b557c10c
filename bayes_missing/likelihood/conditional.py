"""The hidden cells of a row given its known ones: the algebra of their mean and covariance.

The model is a precision matrix Λ on z, with density proportional to exp(−z'Λz / 2). For the
hidden cells h of a pattern, let L L' = Λ[h, h] and t = −L⁻¹ Λ[h, :] z, with z zero in those cells.
Then h = L⁻ᵀ (t + e) for standard normal e. A pattern with k gaps costs one k × k factorisation.

These kernels write into work arrays of their caller. `block_chol` is L with its diagonal inverted.
Unsigned indices spare numba its check for negative ones.
"""

import numpy as np

from bayes_missing.likelihood.vectors import add_multiple, dot
from bayes_missing.runtime.jit import compact, inlined


@inlined
def factor(precision: np.ndarray, cells: np.ndarray, k: int, block_chol: np.ndarray) -> None:
    """Fill `block_chol` with the Cholesky factor L of Λ[h, h], for the first k of `cells`."""
    for a in range(k):
        for b in range(a + 1):
            rest = precision[np.uint64(cells[a]), np.uint64(cells[b])]
            for c in range(b):
                rest -= block_chol[a, c] * block_chol[b, c]
            block_chol[a, b] = 1 / np.sqrt(rest) if a == b else rest * block_chol[b, b]


@inlined
def centre(
    precision: np.ndarray,
    cells: np.ndarray,
    k: int,
    block_chol: np.ndarray,
    values: np.ndarray,
    row: int,
    t: np.ndarray,
) -> None:
    """Fill `t` with −L⁻¹ Λ[h, :] z for one row, by forward substitution."""
    for a in range(k):
        rest = -dot(values[row], precision[np.uint64(cells[a])])
        for b in range(a):
            rest -= block_chol[a, b] * t[b]
        t[a] = rest * block_chol[a, a]


@inlined
def unwhiten(block_chol: np.ndarray, k: int, vector: np.ndarray) -> None:
    """Apply L⁻ᵀ in place."""
    for a in range(k - 1, -1, -1):
        rest = vector[a]
        for b in range(a + 1, k):
            rest -= block_chol[b, a] * vector[b]
        vector[a] = rest * block_chol[a, a]


@inlined
def add_row(
    half_scatter: np.ndarray,
    cells: np.ndarray,
    k: int,
    hidden: np.ndarray,
    values: np.ndarray,
    row: int,
    weight: float,
) -> None:
    """Add every product of a completed row that involves a hidden cell.

    The scatter is `half_scatter` plus its transpose.
    """
    for a in range(k):
        add_multiple(half_scatter[np.uint64(cells[a])], weight * hidden[a], values[row])
    for a in range(k):
        cell, scaled = np.uint64(cells[a]), weight * hidden[a]
        half_scatter[cell, cell] += 0.5 * scaled * hidden[a]
        for b in range(a):
            half_scatter[cell, np.uint64(cells[b])] += scaled * hidden[b]


@inlined
def add_covariance(
    half_scatter: np.ndarray,
    cells: np.ndarray,
    k: int,
    block_chol: np.ndarray,
    noise_cov: np.ndarray,
    column: np.ndarray,
) -> None:
    """Add Cov(h) = L⁻ᵀ Cov(e) L⁻¹, from the upper triangle of Cov(e). Overwrites the last two."""
    for a in range(k):
        for b in range(a):
            noise_cov[a, b] = noise_cov[b, a]
    for a in range(k):
        for b in range(k):
            column[b] = noise_cov[a, b]
        unwhiten(block_chol, k, column)
        for b in range(k):
            noise_cov[a, b] = column[b]
    for a in range(k):
        for b in range(k):
            column[b] = noise_cov[b, a]
        unwhiten(block_chol, k, column)
        for b in range(k):
            half_scatter[cells[a], cells[b]] += 0.5 * column[b]


@compact
def assemble(known: np.ndarray, half_scatter: np.ndarray) -> np.ndarray:
    """The scatter of the completed rows: that of the known cells, plus the hidden cells' part."""
    scatter = np.empty_like(known)
    for a in range(len(known)):
        for b in range(len(known)):
            scatter[a, b] = known[a, b] + half_scatter[a, b] + half_scatter[b, a]
    return scatter
