"""The parameters of the two-level model."""

from typing import Any, NamedTuple

import numpy as np

from bayes_missing.model.prior import Scales
from bayes_missing.model.problem import Problem


class Components(NamedTuple):
    """The model's parameters on the standardised scale, along any leading axes."""

    mean: np.ndarray
    within: np.ndarray  # among the columns that vary within clusters
    between: np.ndarray  # among all the columns
    edges: np.ndarray  # of the categories, laid out as in `Structure`

    def at(self, index: Any) -> "Components":
        return Components(*(part[index] for part in self))

    def flat(self) -> "Components":
        """(chain, draw) as one axis."""
        count = self.mean.shape[0] * self.mean.shape[1]
        return Components(*(part.reshape(count, *part.shape[2:]) for part in self))


def padded(within: np.ndarray, inner: np.ndarray, p: int) -> np.ndarray:
    """A matrix among the `inner` columns, with zeros for the clusters' columns."""
    whole = np.zeros((*within.shape[:-2], p, p))
    whole[..., inner[:, None], inner] = within
    return whole


def rough_components(problem: Problem) -> Components:
    """A positive definite start, from the clusters' means and the rows' distances from them."""
    clusters, inner = problem.clusters, problem.clusters.inner
    values = (problem.table.values - problem.centre) / problem.scale
    means = clusters.sums(np.nan_to_num(values)) / clusters.counts.clip(1)
    distances = np.nan_to_num(values - means[clusters.of_row])[:, inner]
    df = np.sqrt((clusters.counts[:, inner] - 1).clip(0).sum(axis=0))
    within = distances.T @ distances / np.outer(df, df)
    between = means.T @ means / len(means)
    return Components(
        np.zeros(problem.p),
        0.98 * within + 0.02 * np.diag(within.diagonal()),
        0.98 * between + 0.02 * np.diag(between.diagonal() + 0.01),
        problem.structure.edges,
    )


def level_scales(problem: Problem) -> tuple[Scales, Scales]:
    """What the prior is told of the within level, then of the between level."""
    whole, inner = problem.prior_scales, problem.clusters.inner
    between = whole._replace(is_latent=np.zeros(whole.p, bool))
    within = between._replace(
        is_latent=between.is_latent[inner], centre=whole.centre[inner], scale=whole.scale[inner]
    )
    return within, between
