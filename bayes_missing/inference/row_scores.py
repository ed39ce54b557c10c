"""The scores of a table's rows at FIML's maximum, a chunk at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import batched
from operator import add

import numpy as np

from bayes_missing.inference.influence import CHUNK, MOST_ROWS, Scores, chunks
from bayes_missing.inference.propagation import Propagator
from bayes_missing.likelihood.blocks import sort_by_pattern
from bayes_missing.ml.maximum import Curvature, Rows
from bayes_missing.model.problem import Problem
from bayes_missing.runtime.threads import in_parallel

HELD = 5_000_000  # numbers in the results that threads have finished and not yet handed on


@dataclass(frozen=True)
class RowScorer:
    """Each row's score in the parameters, then its part in the means over rows."""

    curvature: Curvature
    propagator: Propagator

    def gather(self, problem: Problem) -> Scores:
        """One pass over the rows, in memory or in pieces."""
        if problem.rows <= MOST_ROWS:
            return Scores(np.vstack(problem.reduce(self._listed, add)), has_rows=True)
        values, vectors = np.linalg.eigh(problem.reduce(self._cross_products, add))
        return Scores((vectors * np.sqrt(values.clip(0))).T, has_rows=False)

    def in_table_order(self, piece: Problem) -> Iterator[np.ndarray]:
        return self._in_chunks(piece, np.arange(piece.rows), lambda scores: scores)

    def _listed(self, piece: Problem) -> list[np.ndarray]:
        return list(self.in_table_order(piece))

    def _cross_products(self, piece: Problem) -> np.ndarray:
        # In this order a chunk has few patterns, each of which costs a factorisation.
        order, _ = sort_by_pattern(np.isnan(piece.table.values))
        return np.asarray(sum(self._in_chunks(piece, order, lambda scores: scores.T @ scores)))

    def _in_chunks(
        self, piece: Problem, order: np.ndarray, finish: Callable[[np.ndarray], np.ndarray]
    ) -> Iterator[np.ndarray]:
        own = self.propagator.row_loadings(piece)

        def of_rows(rows: Rows) -> np.ndarray:
            scores = self.curvature.row_scores(piece, rows)
            if piece.is_weighted:
                scores *= piece.row_weights[rows, None]
            return finish(np.hstack([scores, own[rows]]) if own.size else scores)

        width = piece.layout.width**2 // 2
        parts = [order[rows] for rows in chunks(piece.rows, width)]
        at_once = max(HELD // max(CHUNK, width**2), 1)
        if not piece.is_plain:  # one on its own fills the caches that the threads share
            yield of_rows(parts.pop(0))
        for batch in batched(parts, at_once):  # noqa: B911  # `strict` needs Python 3.13
            yield from in_parallel(of_rows, batch)
