"""The rows as the two-level likelihood and sampler read them."""

from typing import NamedTuple

import numpy as np

from bayes_missing.likelihood.blocks import group, plain_cells
from bayes_missing.model.problem import Problem


class ClusteredRows(NamedTuple):
    """The columns that vary within clusters, with the rows sorted by pattern and then cluster."""

    values: np.ndarray  # standardised, with 0 in the gaps
    cluster: np.ndarray
    source: np.ndarray  # each row's position in the table
    starts: np.ndarray  # pattern g has the rows from starts[g] up to starts[g + 1]
    hidden: np.ndarray  # (pattern, column)

    @property
    def seen_pairs(self) -> np.ndarray:
        """(pattern, column, column)."""
        return ~(self.hidden[:, :, None] | self.hidden[:, None, :])

    @property
    def pattern(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.hidden)), np.diff(self.starts))


def standardised(problem: Problem, values: np.ndarray) -> np.ndarray:
    centre, scale = problem.units
    return (values - centre) / scale


def sorted_rows(problem: Problem) -> ClusteredRows:
    clusters = problem.clusters
    by_cluster = np.argsort(clusters.of_row, kind="stable")
    values = standardised(problem, problem.table.values)[by_cluster][:, clusters.inner]
    blocks = group(plain_cells(values), collapse=False)
    source = by_cluster[blocks.source]
    own = np.ascontiguousarray(blocks.values[:, :-1])
    return ClusteredRows(own, clusters.of_row[source], source, blocks.starts, ~blocks.observed)
