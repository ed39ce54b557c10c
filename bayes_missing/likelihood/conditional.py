"""The hidden cells of a row given its known ones: the algebra that every method shares.

The model is a precision matrix Λ on z, with density proportional to exp(−z'Λz / 2). For the
hidden cells h of a pattern, let L L' = Λ[h, h] and t = −L⁻¹ Λ[h, :] z, with z zero in those cells.
Then h = L⁻ᵀ (t + e) for standard normal e. A pattern with k gaps costs one k × k factorisation.

These kernels write into work arrays of their caller, and read `root` with its diagonal inverted.
Unsigned indices spare numba its check for negative ones.
"""

import math

import numpy as np

from bayes_missing.runtime.jit import inlined, kernel


@inlined
def factor(precision: np.ndarray, cells: np.ndarray, k: int, root: np.ndarray) -> None:
    """Fill `root` with L for the first k of `cells`."""
    for a in range(k):
        for b in range(a + 1):
            rest = precision[np.uint64(cells[a]), np.uint64(cells[b])]
            for c in range(b):
                rest -= root[a, c] * root[b, c]
            root[a, b] = 1 / math.sqrt(rest) if a == b else rest * root[b, b]


@inlined
def centre(
    precision: np.ndarray,
    cells: np.ndarray,
    k: int,
    root: np.ndarray,
    values: np.ndarray,
    row: int,
    t: np.ndarray,
) -> None:
    """Fill `t` for one row."""
    for a in range(k):
        rest, cell = 0.0, np.uint64(cells[a])
        for j in range(values.shape[1]):
            rest -= precision[cell, j] * values[row, j]
        for b in range(a):
            rest -= root[a, b] * t[b]
        t[a] = rest * root[a, a]


@inlined
def unwhiten(root: np.ndarray, first: int, k: int, vector: np.ndarray) -> None:
    """Apply L⁻ᵀ in place to the entries before `first`; the later ones are solved already."""
    for a in range(first - 1, -1, -1):
        rest = vector[a]
        for b in range(a + 1, k):
            rest -= root[b, a] * vector[b]
        vector[a] = rest * root[a, a]


@inlined
def add_hidden(
    half: np.ndarray, cells: np.ndarray, k: int, hidden: np.ndarray, weight: float
) -> None:
    """Add the products among hidden cells to `half`, of which the scatter is half + half'."""
    for a in range(k):
        scaled, cell = weight * hidden[a], np.uint64(cells[a])
        half[cell, cell] += 0.5 * scaled * hidden[a]
        for b in range(a):
            half[cell, np.uint64(cells[b])] += scaled * hidden[b]


@inlined
def add_row(
    half: np.ndarray,
    cells: np.ndarray,
    k: int,
    hidden: np.ndarray,
    values: np.ndarray,
    row: int,
    weight: float,
) -> None:
    """Add every product of a completed row that involves a hidden cell."""
    for a in range(k):
        scaled, cell = weight * hidden[a], np.uint64(cells[a])
        for j in range(values.shape[1]):
            half[cell, j] += scaled * values[row, j]
    add_hidden(half, cells, k, hidden, weight)


@kernel
def assemble(known: np.ndarray, half: np.ndarray) -> np.ndarray:
    """The scatter matrix of the completed rows."""
    scatter = np.empty_like(known)
    for a in range(len(known)):
        for b in range(len(known)):
            scatter[a, b] = known[a, b] + half[a, b] + half[b, a]
    return scatter
