"""Each row's score, from which a quantity's influence values u_i = ∇f' H⁻¹ s_i follow."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayes_missing.runtime.threads import in_parallel

CHUNK = 300_000  # numbers held at once


class Scores(NamedTuple):
    """A row of `matrix` for each of the table's, except that its last few may stand for many."""

    matrix: np.ndarray
    has_rows: bool = True  # False in format 2, where all of `matrix` stands for very many rows
    pooled: int = 0  # the last rows of `matrix`, which have the cross-products of the `others`
    others: int = 0

    def variance(self, loadings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Σ u² of each quantity, and its degrees of freedom. `loadings` take scores to u."""
        # Fourth powers of values near 1e-100 would vanish.
        unit = np.abs(loadings).max(axis=0, initial=1e-300)
        loadings = loadings / unit

        def power_sums(rows: slice) -> list[np.ndarray]:
            squares = self.matrix[rows] @ loadings
            squares *= squares
            return [squares.sum(axis=0), np.einsum("ij,ij->j", squares, squares)]

        whole = len(self.matrix) - self.pooled
        parts = in_parallel(power_sums, chunks(whole, loadings.shape[1]))
        second, fourth = sum(map(np.array, parts), np.zeros((2, loadings.shape[1])))
        if self.others:  # they have no long tail, so their fourth powers are about a normal's
            of_others = power_sums(slice(whole, None))[0]
            second, fourth = second + of_others, fourth + 3 * of_others**2 / self.others
        df = satterthwaite(second, fourth, whole + self.others)
        return second * unit**2, df if self.has_rows else np.full(len(df), np.inf)


def satterthwaite(second: np.ndarray, fourth: np.ndarray, n: np.ndarray | int) -> np.ndarray:
    """2 (Σ u²)² / (n Var u²), from Σ u² and Σ u⁴."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return 2 * second**2 / (fourth - second**2 / n).clip(0)


def chunks(rows: int, width: int) -> Iterator[slice]:
    """Of one size, so that threads finish together."""
    count = math.ceil(rows / max(CHUNK // max(width, 1), 200))
    return (slice(rows * k // count, rows * (k + 1) // count) for k in range(count))
