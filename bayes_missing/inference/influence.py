"""Each row's score, from which a quantity's influence values u_i = ∇f' H⁻¹ s_i follow."""

from collections.abc import Callable, Iterator
from functools import partial
from operator import add
from typing import NamedTuple

import numpy as np

from bayes_missing.model.problem import Problem

# Past this many rows only the scores' cross-products are kept, and the degrees of freedom are
# taken as infinite.
MOST_ROWS = 10_000
CHUNK = 500_000  # numbers held at once

type RowScores = Callable[[Problem], Iterator[np.ndarray]]  # of a piece, in chunks of rows


class Scores(NamedTuple):
    matrix: np.ndarray  # the scores, or else a matrix with the same cross-products
    has_rows: bool

    def variance(self, loadings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Σ u² of each quantity, and its degrees of freedom. `loadings` take scores to u."""
        second, fourth = np.zeros((2, loadings.shape[1]))
        # Fourth powers of values near 1e-100 would vanish.
        unit = np.abs(loadings).max(axis=0, initial=1e-300)
        loadings = loadings / unit
        for rows in chunks(len(self.matrix), loadings.shape[1]):
            squares = self.matrix[rows] @ loadings
            squares *= squares
            second += squares.sum(axis=0)
            fourth += np.einsum("ij,ij->j", squares, squares)
        df = satterthwaite(second, fourth, len(self.matrix))
        return second * unit**2, df if self.has_rows else np.full(len(df), np.inf)


def satterthwaite(second: np.ndarray, fourth: np.ndarray, n: np.ndarray | int) -> np.ndarray:
    """2 (Σ u²)² / (n Var u²), from Σ u² and Σ u⁴."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return 2 * second**2 / (fourth - second**2 / n).clip(0)


def chunks(rows: int, width: int) -> Iterator[slice]:
    size = max(CHUNK // max(width, 1), 200)
    return (slice(start, start + size) for start in range(0, rows, size))


def gather_scores(problem: Problem, row_scores: RowScores) -> Scores:
    """One pass over the rows, in memory or in pieces."""
    if problem.rows <= MOST_ROWS:
        return Scores(np.vstack(problem.reduce(partial(_listed, row_scores), add)), has_rows=True)
    values, vectors = np.linalg.eigh(problem.reduce(partial(_cross_products, row_scores), add))
    return Scores((vectors * np.sqrt(values.clip(0))).T, has_rows=False)


def _listed(row_scores: RowScores, piece: Problem) -> list[np.ndarray]:
    return list(row_scores(piece))


def _cross_products(row_scores: RowScores, piece: Problem) -> np.ndarray:
    return np.asarray(sum(scores.T @ scores for scores in row_scores(piece)))
