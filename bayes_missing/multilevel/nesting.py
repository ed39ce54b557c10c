"""Which cluster each row is in, and which columns vary within a cluster."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_missing.likelihood.blocks import group, plain_cells
from bayes_missing.model.problem import Problem


class Rows(NamedTuple):
    """The columns that vary within clusters, with the rows sorted by pattern and then cluster."""

    values: np.ndarray  # standardised, with 0 in the gaps
    cluster: np.ndarray
    source: np.ndarray  # each row's position in the table
    starts: np.ndarray  # pattern g has the rows from starts[g] up to starts[g + 1]
    hidden: np.ndarray  # (pattern, column)

    @property
    def pattern(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.hidden)), np.diff(self.starts))


@dataclass(frozen=True, eq=False)
class Nesting:
    """A problem with its clusters. A column that never varies within one is a cluster's column."""

    problem: Problem

    @property
    def name(self) -> Hashable:
        return self.problem.spec.multilevel

    @cached_property
    def cluster(self) -> np.ndarray:
        """Each row's, numbered from 0."""
        return pd.factorize(self.problem.table.frame[self.name])[0]

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.cluster)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Of each column of `values` over the rows of each cluster."""
        totals = np.empty((len(self.sizes), values.shape[1]))
        for k, column in enumerate(values.T):
            totals[:, k] = np.bincount(self.cluster, column)
        return totals

    @cached_property
    def counts(self) -> np.ndarray:
        """The observed cells of each cluster and column."""
        return self.sums(~np.isnan(self.problem.table.values))

    @cached_property
    def _highest(self) -> np.ndarray:
        highest = np.full(self.counts.shape, np.nan)
        np.fmax.at(highest, self.cluster, self.problem.table.values)
        return highest

    @cached_property
    def varies(self) -> np.ndarray:
        """For each column, whether it does so within some cluster, by more than rounding."""
        below = self._highest[self.cluster] - self.problem.table.values
        return (below > 1e-9 * self.problem.scale).any(axis=0)

    @property
    def inner(self) -> np.ndarray:
        """The positions of the columns that vary within clusters."""
        return np.flatnonzero(self.varies)

    @property
    def cluster_columns(self) -> list[Hashable]:
        return [self.problem.columns[j] for j in np.flatnonzero(~self.varies)]

    @property
    def cluster_values(self) -> np.ndarray:
        """(cluster, column), as recorded. NaN but for the observed values of clusters' columns."""
        return np.where(self.varies, np.nan, self._highest)

    @property
    def values(self) -> np.ndarray:
        """The table, with a cluster's value in each of its rows if any of them records it."""
        return np.where(self.varies, self.problem.table.values, self._highest[self.cluster])

    @property
    def n_clusters(self) -> int:
        """Those in which something is observed."""
        return int(self.counts.any(axis=1).sum())

    def standardised(self, values: np.ndarray) -> np.ndarray:
        centre, scale = self.problem.units
        return (values - centre) / scale

    @cached_property
    def rows(self) -> Rows:
        by_cluster = np.argsort(self.cluster, kind="stable")
        values = self.standardised(self.problem.table.values)[by_cluster][:, self.inner]
        blocks = group(plain_cells(values), collapse=False)
        source = by_cluster[blocks.source]
        own = np.ascontiguousarray(blocks.values[:, :-1])
        return Rows(own, self.cluster[source], source, blocks.starts, ~blocks.observed)


class Components(NamedTuple):
    """The model's parameters on the standardised scale, along any leading axes."""

    mean: np.ndarray
    within: np.ndarray  # among the columns that vary within clusters
    between: np.ndarray  # among all the columns
    edges: np.ndarray  # of the categories, laid out as in `Structure`

    def at(self, index: object) -> "Components":
        return Components(*(part[index] for part in self))  # type: ignore[call-overload]

    def flat(self) -> "Components":
        """(chain, draw) as one axis."""
        count = self.mean.shape[0] * self.mean.shape[1]
        return Components(*(part.reshape(count, *part.shape[2:]) for part in self))


def padded(within: np.ndarray, inner: np.ndarray, p: int) -> np.ndarray:
    """A matrix among the `inner` columns, with zeros for the clusters' columns."""
    whole = np.zeros((*within.shape[:-2], p, p))
    whole[..., inner[:, None], inner] = within
    return whole


def rough_components(nesting: Nesting) -> Components:
    """A positive definite start, from the clusters' means and the rows' distances from them."""
    problem, inner = nesting.problem, nesting.inner
    values = (problem.table.values - problem.centre) / problem.scale
    means = nesting.sums(np.nan_to_num(values)) / nesting.counts.clip(1)
    distances = np.nan_to_num(values - means[nesting.cluster])[:, inner]
    df = np.sqrt((nesting.counts[:, inner] - 1).clip(0).sum(axis=0))
    within = distances.T @ distances / np.outer(df, df)
    between = means.T @ means / len(means)
    return Components(
        np.zeros(problem.p),
        0.98 * within + 0.02 * np.diag(within.diagonal()),
        0.98 * between + 0.02 * np.diag(between.diagonal() + 0.01),
        problem.structure.edges,
    )
