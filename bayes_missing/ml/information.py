"""The observed information of the multivariate normal under MAR (Louis 1982).

Coordinates are the natural parameters, whitened so that complete data would have the identity
as their information per row. Observed information is then I − F, where the eigenvalues of F are
fractions of missing information: 1 along a flat direction and above 1 at a saddle.
"""

from functools import cache

import numpy as np

from bayes_missing.likelihood.e_step import e_step_rows
from bayes_missing.ml.em import State, evaluate

CHUNK = 4_000_000  # numbers held at once for a batch of patterns


@cache
def _layout(p: int, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each coordinate: its row (a residual), its column, and the SD-based weight."""
    a, b = np.triu_indices(width)
    a, b = a[a < p], b[a < p]
    return a, b, np.where(a == b, np.sqrt(0.5), 1.0)


def dimension(state: State) -> int:
    return len(_layout(state.p, len(state.scatter))[0])


def gradient(state: State) -> np.ndarray:
    a, b, weight = _layout(state.p, len(state.scatter))
    return -weight * state.discrepancy[a, b]


def moved(state: State, steps: np.ndarray, *, linear: bool = False) -> np.ndarray:
    """The points [B, Σ] at `steps` (..., coordinates) from `state`; `linear` for tiny steps."""
    p, width = state.p, len(state.scatter)
    a, b, weight = _layout(p, width)
    change = np.zeros((*steps.shape[:-1], width, width))
    change[..., a, b] = change[..., b, a] = steps / weight
    change = change[..., :p, :]
    if not linear:
        change = np.linalg.solve(np.eye(p) + change[..., :p], change)
    colour = np.linalg.inv(state.whitener[:p, :p])
    change = colour @ change
    cov = change[..., :p] @ colour.T
    coef = change[..., p:] @ state.whitener[p:, p:]
    return state.point - np.concatenate([coef, (cov + np.swapaxes(cov, -1, -2)) / 2], axis=-1)


def least_information(state: State, steps: int = 16) -> float:
    """The smallest eigenvalue of the information, by Lanczos, without forming the matrix."""
    a, b, weight = _layout(state.p, len(state.scatter))
    basis, images = np.empty((0, len(a))), []
    direction = np.random.default_rng(0).standard_normal(len(a))
    for _ in range(min(steps, len(a))):
        for _ in range(2):
            direction = direction - (basis @ direction) @ basis
        if np.linalg.norm(direction) < 1e-7:
            break
        basis = np.vstack([basis, direction / np.linalg.norm(direction)])
        nearby = evaluate(state.blocks, moved(state, 1e-4 * basis[-1], linear=True))
        if nearby is None:
            return 0.0
        change = state.whitener @ (nearby.scatter - state.scatter) @ state.whitener.T
        direction = -weight * change[a, b] / 1e-4
        images.append(direction)
    return 1 - float(np.linalg.eigvalsh(basis @ np.transpose(images))[-1])


def information(state: State) -> np.ndarray:
    """I − F."""
    p, width = state.p, len(state.scatter)
    a, b, weight = _layout(p, width)
    products = _moment_products(state)
    pair = np.zeros((width, width), np.intp)
    upper = np.triu_indices(width)
    pair[upper] = pair[upper[::-1]] = np.arange(len(upper[0]))

    # Isserlis: Cov(z_i z_j, z_a z_b) is the sum of C_ia M_jb over the four ways to pair them.
    result = np.eye(len(a))
    for i in range(p):
        rows = np.flatnonzero(a == i)
        ia, ib, ja, jb = pair[i, a], pair[i, b], pair[i:, a], pair[i:, b]
        total = products[ia, jb] + products[ib, ja] + products[ja, ib] + products[jb, ia]
        result[rows] -= total * weight * (weight[rows, None] / state.n)
    return result


def _moment_products(state: State) -> np.ndarray:
    """Σ over patterns of C ⊗ M, packed: C the conditional covariance and M = Σ ẑẑ' + n C / 2."""
    blocks, p, width = state.blocks, state.p, len(state.scatter)
    a, b = np.triu_indices(width)
    expected = e_step_rows(*state.parameters.precision(), blocks)[0] @ state.whitener.T
    gaps, root = ~blocks.observed, state.whitener[:, :p]
    products = np.zeros((len(a), len(a)))
    n_gaps = blocks.ends[:, 2]
    for k in np.unique(n_gaps[n_gaps > 0]):
        alike = np.flatnonzero(n_gaps == k)
        for chunk in np.array_split(alike, 1 + len(alike) * width**2 // CHUNK):
            cells = np.nonzero(gaps[chunk])[1].reshape(len(chunk), k)
            basis = np.linalg.qr(np.swapaxes(root.T[cells], 1, 2))[0]
            conditional = (basis @ np.swapaxes(basis, 1, 2))[:, a, b]
            moments = conditional * (blocks.counts[chunk, None] / 2)
            sizes = np.diff(blocks.starts)[chunk]
            for size in np.unique(sizes):
                rows = expected[blocks.starts[chunk[sizes == size], None] + np.arange(size)]
                moments[sizes == size] += (np.swapaxes(rows, 1, 2) @ rows)[:, a, b]
            for first in range(0, len(a), 2048):
                products[first : first + 2048] += conditional[:, first : first + 2048].T @ moments
    return products
