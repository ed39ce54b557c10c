"""The weight of each column's tails within clusters, which rows show better than clusters do."""

import numpy as np

from bayes_missing.inference.influence import satterthwaite
from bayes_missing.inference.widening import FEWEST_ROWS, shape_ratio
from bayes_missing.model.problem import Problem
from bayes_missing.multilevel.rows import standardised


def within_shapes(problem: Problem) -> np.ndarray:
    """For each column, how much wider than under normality its within SD's interval has to be.

    It is the one-level rule, on the rows' distances from their clusters' means.
    """
    clusters, shapes = problem.clusters, np.ones(problem.p)
    distances = clusters.centred(standardised(problem, problem.table.values))
    for j in clusters.inner:
        sizes = clusters.counts[clusters.of_row, j]
        used = (sizes > 1) & ~np.isnan(distances[:, j])
        # The two rows of a pair are at one distance, so a cluster has one row less to tell.
        kept = 1 - 1 / sizes[used]
        if (rows := kept.sum()) < FEWEST_ROWS:
            continue
        squares = distances[used, j] ** 2 / kept
        influence = squares / np.average(squares, weights=kept) - 1
        second, fourth = kept @ influence**2, kept @ influence**4
        plain, df = np.sqrt(second / (2 * rows)), satterthwaite(second, fourth, rows)
        shapes[j] = shape_ratio(plain, df, rows, np.zeros(()))
    return shapes
