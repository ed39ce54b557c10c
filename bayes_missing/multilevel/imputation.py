"""Draws of the missing cells that keep both levels, with one value a cluster for its own columns.

Given the intercepts, the rows are a one-level regression on them, and the intercepts themselves are
a one-level table with a row for each cluster. So each level is finished as a one-level table is.
"""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_missing.inference.donors import FEWEST_DONORS, Matcher
from bayes_missing.inference.filling import finished
from bayes_missing.inference.finishing import Finisher, Imputations
from bayes_missing.inference.imputation import (
    Redraw,
    as_scores,
    plain_two_values,
    recorded_rows,
    require_draws,
)
from bayes_missing.inference.missing_cells import labelled_cells
from bayes_missing.inference.summaries import describe_draws
from bayes_missing.likelihood.parameters import Parameters, normal_parameters
from bayes_missing.multilevel.components import padded
from bayes_missing.multilevel.gibbs.chains import Completer
from bayes_missing.multilevel.posterior import TwoLevelPosterior
from bayes_missing.multilevel.shift import shifted_cells
from bayes_missing.runtime.progress import progress
from bayes_missing.runtime.seeds import Stream

SWEEPS = 30  # of the latent values, between two draws that are far apart
MOST_NUMBERS = 50_000_000  # of cells' draws, held at once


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
        self.completer = Completer(problem, self.sets.at(0), rng, SWEEPS)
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


class Imputer:
    """Completes the table under one posterior draw after another."""

    def __init__(
        self, result: TwoLevelPosterior, rng: np.random.Generator, finisher: Finisher | None = None
    ) -> None:
        self.result = result
        self.rng = rng
        self.finisher = finisher
        self.problem = problem = result.problem
        self.clusters = clusters = problem.clusters
        self.sets = result.components.flat()
        self.completer = Completer(problem, self.sets.at(0), rng, SWEEPS)
        self.values = clusters.spread_values
        self.gaps = np.isnan(self.values)
        self.shifted = shifted_cells(problem) if problem.shifts else np.empty((0, 0), bool)
        self.two_valued = {
            j: pair
            for j in np.flatnonzero(self.gaps.any(axis=0)).tolist()
            if (pair := plain_two_values(problem, j))
        }
        self.of_rows = self.of_clusters = None
        if finisher:
            self.of_rows = Matcher(problem, finisher)
            self.of_rows.candidates = [j for j in self.of_rows.candidates if clusters.varies[j]]
            one_each = replace(problem.table, values=self.values[clusters.first_rows])
            self.of_clusters = Matcher(replace(problem, table=one_each), finisher)
            donors = (clusters.counts > 0).sum(axis=0)
            may_match = ~clusters.varies & self.gaps.any(axis=0)
            may_match &= (donors >= FEWEST_DONORS) | (finisher.method == "match")
            self.of_clusters.candidates = [j for j in self.of_clusters.candidates if may_match[j]]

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
        own = self._level(between, z, self.gaps[first], moves[first], self.of_clusters)
        own = self._made_possible(own)

        # The clusters' columns ride along here as independent noise, and are then dropped.
        cov = padded(at.within, clusters.inner, p) + np.diag(~clusters.varies)
        within = normal_parameters(np.eye(p), cov)._replace(edges=at.edges)
        z = np.tile(intercepts[clusters.of_row], 2)
        z[:, clusters.inner] += residuals
        drawn = self._level(within, z, self.gaps, moves, self.of_rows)
        drawn = np.where(clusters.varies, drawn, own[clusters.of_row])
        return np.where(self.gaps, drawn, self.values)

    def _level(
        self,
        parameters: Parameters,
        z: np.ndarray,
        gaps: np.ndarray,
        moves: np.ndarray,
        matcher: Matcher | None,
    ) -> np.ndarray:
        is_within = len(z) == len(self.values)
        own = {
            j: pair for j, pair in self.two_valued.items() if self.clusters.varies[j] == is_within
        }
        redrawn = matcher(parameters, z, self.rng) if matcher and matcher.candidates else {}
        return recorded_rows(self.problem, parameters, z, gaps, moves, own, redrawn, self.rng)

    def _made_possible(self, values: np.ndarray) -> np.ndarray:
        """Limit and round the clusters' values now, or each of their rows would round its own."""
        if not self.finisher:
            return values
        first = self.clusters.first_rows
        for name in self.finisher.possible.keys() & set(self.clusters.own_columns):
            j, possible = self.problem.columns.index(name), self.finisher.possible[name]
            gaps = self.gaps[first, j]
            whole = np.where(gaps, values[:, j], self.values[first, j])
            inside = whole.clip(possible.floor(whole), possible.upper)
            self.finisher.moved[name] += int(self.clusters.sizes @ (inside != whole))
            values[:, j] = possible.rounded(inside, self.rng)
        return values

    def matches(self) -> tuple[Counter[Hashable], Counter[Hashable]]:
        """The values that were matched, and those that were far from their donors."""
        assert self.of_rows
        assert self.of_clusters
        rows, clusters = self.of_rows, self.of_clusters
        return rows.matched + clusters.matched, rows.far + clusters.far


def impute(result: TwoLevelPosterior, m: int, seed: int, **arguments: Any) -> Imputations:
    """`arguments` are `method`, `bounds` and `derived`. The warnings are not yet issued."""
    require_draws(result, m)
    problem, rng = result.problem, result.generator(Stream.IMPUTATION, seed)
    finisher = Finisher.of(problem, **arguments)
    imputer = Imputer(result, rng, finisher)
    assumed = [
        (problem.columns[j], imputer.shifted[:, k])
        for k, (_, j) in enumerate(problem.shift_cells)
        if problem.clusters.varies[j]
    ]
    tables: Iterator[np.ndarray] = map(imputer, result.spaced(m, rng))
    frames = finished(problem, tables, m, lambda frame: finisher(frame, rng, assumed))
    return finisher.imputations(frames, *imputer.matches())


def describe_missing(result: TwoLevelPosterior, prob: float) -> pd.DataFrame:
    """A row per missing cell. One that another row of its cluster records has an SD of 0."""
    problem = result.problem
    gaps = np.isnan(problem.table.values)
    draws = result.spaced(np.clip(MOST_NUMBERS // max(gaps.sum(), 1), 200, 1000))
    imputer = Imputer(result, result.generator(Stream.CELLS))
    values = np.empty((len(draws), gaps.sum()))
    with progress("Drawing the missing cells", len(draws)) as advance:
        for k, draw in enumerate(draws):
            values[k] = as_scores(problem, imputer(draw))[gaps]
            advance()
    return labelled_cells(problem, describe_draws(values, prob))
