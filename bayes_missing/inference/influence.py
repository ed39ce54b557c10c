"""Each row's score, from which a quantity's influence values u_i = ∇f' H⁻¹ s_i follow."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayes_missing.runtime.threads import in_parallel

# Past this many rows only the scores' cross-products are kept, and the degrees of freedom are
# taken as infinite.
MOST_ROWS = 10_000
CHUNK = 300_000  # numbers held at once


class Scores(NamedTuple):
    matrix: np.ndarray  # the scores, or else a matrix with the same cross-products
    has_rows: bool

    def variance(self, loadings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Σ u² of each quantity, and its degrees of freedom. `loadings` take scores to u."""
        # Fourth powers of values near 1e-100 would vanish.
        unit = np.abs(loadings).max(axis=0, initial=1e-300)
        loadings = loadings / unit

        def power_sums(rows: slice) -> list[np.ndarray]:
            squares = self.matrix[rows] @ loadings
            squares *= squares
            return [squares.sum(axis=0), np.einsum("ij,ij->j", squares, squares)]

        parts = in_parallel(power_sums, chunks(len(self.matrix), loadings.shape[1]))
        second, fourth = sum(map(np.array, parts), np.zeros((2, loadings.shape[1])))
        df = satterthwaite(second, fourth, len(self.matrix))
        return second * unit**2, df if self.has_rows else np.full(len(df), np.inf)


def satterthwaite(second: np.ndarray, fourth: np.ndarray, n: np.ndarray | int) -> np.ndarray:
    """2 (Σ u²)² / (n Var u²), from Σ u² and Σ u⁴."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return 2 * second**2 / (fourth - second**2 / n).clip(0)


def chunks(rows: int, width: int) -> Iterator[slice]:
    """Of one size, so that threads finish together."""
    count = math.ceil(rows / max(CHUNK // max(width, 1), 200))
    return (slice(rows * k // count, rows * (k + 1) // count) for k in range(count))
