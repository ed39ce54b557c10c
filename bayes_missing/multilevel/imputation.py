"""Draws of the missing cells that keep both levels, with one value a cluster for its own columns.

Given the intercepts, the rows are a one-level regression on them, and the intercepts themselves are
a one-level table with a row for each cluster. So each level is finished as a one-level table is.
"""

import numpy as np

from bayes_missing.inference.imputation import (
    Redraw,
    plain_two_values,
    recorded_rows,
)
from bayes_missing.likelihood.parameters import Parameters, normal_parameters
from bayes_missing.multilevel.components import padded
from bayes_missing.multilevel.gibbs.chains import ClusterCompleter
from bayes_missing.multilevel.posterior import TwoLevelPosterior
from bayes_missing.multilevel.shift import shifted_cells

SWEEPS = 30  # of the latent values, between two draws that are far apart


class LevelCompleter:
    """Completes the table under one posterior draw after another."""

    def __init__(
        self,
        result: TwoLevelPosterior,
        rng: np.random.Generator,
        of_rows: Redraw | None = None,
        of_clusters: Redraw | None = None,
    ) -> None:
        self.result = result
        self.rng = rng
        self.of_rows = of_rows
        self.of_clusters = of_clusters
        self.problem = problem = result.problem
        self.clusters = problem.clusters
        self.sets = result.components.flat()
        self.completer = ClusterCompleter(problem, self.sets.at(0), rng, SWEEPS)
        self.values = self.clusters.spread_values
        self.gaps = np.isnan(self.values)
        self.shifted = shifted_cells(problem) if problem.shifts else np.empty((0, 0), bool)
        self.two_valued = {
            j: pair
            for j in np.flatnonzero(self.gaps.any(axis=0)).tolist()
            if (pair := plain_two_values(problem, j))
        }

    def __call__(self, draw: int) -> np.ndarray:
        """The modelled columns as they would be recorded, with categories as their codes."""
        clusters = self.clusters
        p = self.problem.p
        at = self.sets.at(draw)
        intercepts, residuals = self.completer(at)
        moves = np.zeros(self.values.shape)
        for k, (s, j) in enumerate(self.problem.shift_cells):
            moves[self.shifted[:, k], j] = self.result.deltas[s, draw] / self.problem.units[1][j]

        first = clusters.first_rows
        between = normal_parameters(at.mean[:, None], at.between)._replace(edges=at.edges)
        z = np.column_stack([intercepts, np.ones(len(first))])
        by_cluster = self._level(between, z, self.gaps[first], moves[first], is_within=False)

        # The clusters' columns ride along here as independent noise, and are then dropped.
        cov = padded(at.within, clusters.inner, p) + np.diag(~clusters.varies)
        within = normal_parameters(np.eye(p), cov)._replace(edges=at.edges)
        z = np.tile(intercepts[clusters.of_row], 2)
        z[:, clusters.inner] += residuals
        by_row = self._level(within, z, self.gaps, moves, is_within=True)
        drawn = np.where(clusters.varies, by_row, by_cluster[clusters.of_row])
        return np.where(self.gaps, drawn, self.values)

    def _level(
        self,
        parameters: Parameters,
        z: np.ndarray,
        gaps: np.ndarray,
        moves: np.ndarray,
        *,
        is_within: bool,
    ) -> np.ndarray:
        pairs = {
            j: pair for j, pair in self.two_valued.items() if self.clusters.varies[j] == is_within
        }
        redraw = self.of_rows if is_within else self.of_clusters
        redrawn = redraw(parameters, z, self.rng) if redraw else {}
        return recorded_rows(self.problem, parameters, z, gaps, moves, pairs, redrawn, self.rng)
