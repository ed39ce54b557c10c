"""Does the two-level model describe the observed cells?

A row's cell is compared with what the rest of its row predicts, within its cluster. A cluster's
value is compared with what the cluster's other values and means predict.
"""

import numpy as np

from bayes_missing.checks.predictive import (
    DRAWS,
    KEPT_REPLICATES,
    ModelCheck,
    shape_table,
    skew_and_kurtosis,
)
from bayes_missing.inference.imputation import as_scores
from bayes_missing.multilevel.imputation import LevelCompleter
from bayes_missing.multilevel.posterior import TwoLevelPosterior
from bayes_missing.runtime.seeds import Stream
from bayes_missing.runtime.threads import checkpoint
from bayes_missing.table.clusters import Clusters


def check_levels(result: TwoLevelPosterior) -> ModelCheck:
    """Categories have no residuals here, so they get no skew, kurtosis or replicates."""
    problem, rng = result.problem, result.generator(Stream.CHECKS)
    clusters, imputer = problem.clusters, LevelCompleter(result, rng)
    recorded = as_scores(problem, problem.table.values)
    gaps, seen = np.isnan(recorded), _judged_cells(clusters) & ~problem.discrete
    shapes, filled = [], []
    replicates: list[np.ndarray] = []
    for draw in result.spaced(DRAWS):
        checkpoint()
        values = as_scores(problem, imputer(draw))
        residuals = _residuals(clusters, values)
        noise = _residuals(clusters, _like(clusters, rng.standard_normal(values.shape)))
        noise *= residuals.std(axis=0) / noise.std(axis=0)
        room = np.where(clusters.varies, 1 - 1 / clusters.sizes[clusters.of_row, None], 1.0)
        shapes.append(
            [skew_and_kurtosis(x / np.sqrt(room.clip(0.5)), seen) for x in (residuals, noise)]
        )
        if len(replicates) < KEPT_REPLICATES:
            filled.append(values[gaps])
            replicates.append(values - residuals + noise)
    stack, numbers = np.array(replicates), np.flatnonzero(~problem.discrete)
    return ModelCheck(
        shape_table(problem, np.array(shapes), np.array(filled)),
        {problem.columns[j]: recorded[seen[:, j], j] for j in numbers},
        {problem.columns[j]: stack[:, seen[:, j], j] for j in numbers},
    )


def _judged_cells(clusters: Clusters) -> np.ndarray:
    """Mark the observed cells that have a neighbour, and one for each value of a cluster's."""
    observed = ~np.isnan(clusters.table.values)
    judged = observed & (clusters.sizes[clusters.of_row, None] > 1)
    for j in np.flatnonzero(~clusters.varies):
        rows = np.flatnonzero(observed[:, j])
        judged[:, j] = False
        judged[rows[np.unique(clusters.of_row[rows], return_index=True)[1]], j] = True
    return judged


def _like(clusters: Clusters, noise: np.ndarray) -> np.ndarray:
    """Give each cluster one value in the columns that are the clusters' own."""
    return np.where(clusters.varies, noise, noise[clusters.first_rows][clusters.of_row])


def _residuals(clusters: Clusters, values: np.ndarray) -> np.ndarray:
    means = clusters.sums(values) / clusters.sizes[:, None]
    residuals = np.empty(values.shape)
    between = means - means.mean(axis=0)
    if len(means) > 2 * means.shape[1]:  # or else the others would explain any of them
        between = _given_the_rest(between)
    residuals[:] = between[clusters.of_row]
    within = (values - means[clusters.of_row])[:, clusters.inner]
    residuals[:, clusters.inner] = _given_the_rest(within)
    return residuals


def _given_the_rest(centred: np.ndarray) -> np.ndarray:
    scale = centred.std(axis=0)
    precision = np.linalg.pinv((centred / scale).T @ (centred / scale), hermitian=True)
    return np.asarray(centred / scale @ precision / precision.diagonal() * scale)
