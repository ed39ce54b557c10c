"""The rows as the two-level likelihood and sampler read them."""

from typing import NamedTuple

import numpy as np

from bayes_missing.likelihood.blocks import Blocks, group, plain_cells
from bayes_missing.model.problem import Problem


class RowSets(NamedTuple):
    """A set is the rows of one cluster that have one pattern. Sets are sorted as the rows are.

    Unsigned positions spare the kernels a test for negative ones.
    """

    of_row: np.ndarray
    cluster: np.ndarray  # of each set
    size: np.ndarray
    starts: np.ndarray  # each pattern's first set
    hidden: np.ndarray  # (pattern, inner column): the missing columns come first
    gaps: np.ndarray  # how many each pattern has
    cluster_size: np.ndarray

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Add up the rows of each set."""
        return np.column_stack([np.bincount(self.of_row, column) for column in values.T])


class ClusteredRows(NamedTuple):
    """The columns that vary within clusters, with the rows sorted by pattern and then cluster."""

    blocks: Blocks  # standardised, with 0 in the gaps and no design
    cluster: np.ndarray
    source: np.ndarray  # each row's position in the table
    sets: RowSets

    @property
    def seen_pairs(self) -> np.ndarray:
        """(pattern, column, column)."""
        observed = self.blocks.observed
        return observed[:, :, None] & observed[:, None, :]


def standardised(problem: Problem, values: np.ndarray) -> np.ndarray:
    centre, scale = problem.units
    return (values - centre) / scale


def sorted_rows(problem: Problem) -> ClusteredRows:
    clusters = problem.clusters
    by_cluster = np.argsort(clusters.of_row, kind="stable")
    values = standardised(problem, problem.table.values)[by_cluster][:, clusters.inner]
    blocks = group(plain_cells(values, np.empty((len(values), 0))), collapse=False)
    source = by_cluster[blocks.source]
    cluster = clusters.of_row[source]
    keys = blocks.pattern_of_row * len(clusters.sizes) + cluster
    _, first_rows, set_of_row, sizes = np.unique_all(keys)
    sets = RowSets(
        of_row=set_of_row.astype(np.uint32),
        cluster=cluster[first_rows].astype(np.uint32),
        size=sizes.astype(float),
        starts=np.searchsorted(first_rows, blocks.starts),
        hidden=blocks.hidden.astype(np.uint32),
        gaps=blocks.ends[:, 0].copy(),
        cluster_size=clusters.sizes.astype(float),
    )
    return ClusteredRows(blocks, cluster, source, sets)
