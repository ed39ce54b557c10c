"""Draws of the missing cells under the fit's mechanism, and completed copies of the table."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_missing.arguments import require_count
from bayes_missing.assumptions import Censored, Ordinal
from bayes_missing.errors import DataError
from bayes_missing.inference.posterior import Posterior, Stream, generator
from bayes_missing.inference.summaries import describe_draws, is_determined
from bayes_missing.likelihood.completion import Completer
from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.model.column_types import scores
from bayes_missing.model.moments import column_index
from bayes_missing.model.population import thresholds
from bayes_missing.model.problem import Problem
from bayes_missing.model.rows import expect_recorded
from bayes_missing.runtime.progress import progress
from bayes_missing.runtime.threads import checkpoint, in_parallel

CELLS_AT_ONCE = 5000


def as_recorded(problem: Problem, parameters: Parameters, latent: np.ndarray) -> np.ndarray:
    """Standardised model values as they would be recorded; categories as their codes."""
    centre, scale = problem.units
    values = latent * scale + centre
    for name, kind in problem.types.items():
        j = problem.columns.index(name)
        if isinstance(kind, Ordinal):
            values[:, j] = np.searchsorted(thresholds(problem, parameters, j), latent[:, j])
        elif isinstance(kind, Censored):
            values[:, j] = values[:, j].clip(*kind.bounds)
    return values


def as_scores(problem: Problem, values: np.ndarray) -> np.ndarray:
    """Recorded values with each category's score in place of its code."""
    values = values.copy()
    for j in np.flatnonzero(problem.discrete):
        kind, seen = problem.types[problem.columns[j]], ~np.isnan(values[:, j])
        assert isinstance(kind, Ordinal)
        values[seen, j] = scores(kind)[values[seen, j].astype(int)]
    return values


class Imputer:
    """Completes some rows of the table, under one posterior draw after another."""

    def __init__(self, result: Posterior, rows: np.ndarray, rng: np.random.Generator) -> None:
        self.result, self.problem, self.sets = result, result.problem, result.run.parameters.flat()
        self.completer = Completer(self.problem.cells.take(rows), rng)
        self.gaps = np.isnan(self.problem.table.values[rows])
        self.shifted = self.problem.shifted[rows] if self.problem.shifts else np.empty((0, 0), bool)

    def drawn(self, draw: int, two_valued: Mapping[int, tuple[float, float]] = {}) -> np.ndarray:
        """The completed rows. The gaps of `two_valued` columns get one of their two values."""
        problem, parameters = self.problem, self.sets.at(draw)
        z, (centre, scale) = self.completer(parameters), problem.units
        moves = np.zeros((len(z), problem.p))
        for k, (s, j) in enumerate(problem.shift_cells):
            moves[self.shifted[:, k], j] = self.result.deltas[s, draw] / scale[j]
        # Rounding would bias the rate and blur the associations. Instead the chance of the high
        # value is the cell's mean given the rest of its row, which keeps both.
        for j, pair in two_valued.items():
            (low, high), gaps = (np.array(pair) - centre[j]) / scale[j], self.gaps[:, j]
            row = parameters.precision()[0][j]
            means = z[gaps, j] - z[gaps] @ row / row[j] + moves[gaps, j]
            is_high = self.completer.rng.random(len(means)) < _chances((means - low) / (high - low))
            z[gaps, j] = np.where(is_high, high, low) - moves[gaps, j]
        values = as_recorded(problem, parameters, z[:, : problem.p] + moves)
        for j, (low, high) in two_valued.items():
            values[:, j] = np.where(values[:, j] > (low + high) / 2, high, low)
        return values


def _chances(means: np.ndarray) -> np.ndarray:
    """Probabilities with the same average as `means` and, if they can, the same slope on them."""
    chances, centred = means.clip(0, 1), means - means.mean()
    offset, slope = means.mean(), 1.0
    for step in range(60 * (not np.array_equal(chances, means))):
        if step < 40 and centred.any():  # the last steps settle the average alone
            slope += (means - chances) @ centred / (centred @ centred)
        offset += 2 * (means - chances).mean()
        chances = (offset + slope * centred).clip(0, 1)
    return chances


def describe_missing(result: Posterior, prob: float) -> pd.DataFrame:
    """A row per missing cell, in the order of the table."""
    problem = result.problem
    gaps = np.isnan(problem.table.values)
    rows, columns = np.nonzero(gaps)
    few = len(rows) <= CELLS_AT_ONCE and problem.blocks.most_coupled < 2
    draws, incomplete = result.spaced(4000 if few else 1000), np.unique(rows)
    batches = np.array_split(incomplete, 2 + len(rows) // CELLS_AT_ONCE)
    batches = [batch for batch in batches if len(batch)]

    def job(task: tuple[np.ndarray, np.random.Generator]) -> pd.DataFrame:
        imputer, wanted = Imputer(result, *task), gaps[task[0]]
        values = np.empty((len(draws), wanted.sum()))
        for i, draw in enumerate(draws):
            checkpoint()
            values[i] = as_scores(problem, imputer.drawn(draw))[wanted]
        advance()
        return describe_draws(values, prob)

    with progress("Drawing the missing cells", len(batches)) as advance:
        rngs = generator(result.seed, Stream.CELLS).spawn(len(batches))
        parts = in_parallel(job, zip(batches, rngs, strict=True))
    table = pd.concat(parts or [describe_draws(np.empty((2, 0)), prob)], ignore_index=True)
    if len(rows) and result.exploration.ties:
        table["mean"] = table["mean"].where(_is_determined(result, table["sd"].to_numpy()))
    table.insert(0, "row", problem.table.frame.index.to_flat_index()[rows])
    table.insert(1, "column", column_index(problem.columns)[columns])
    return table.drop(columns="median")


def _is_determined(result: Posterior, sd: np.ndarray) -> np.ndarray:
    problem, exploration = result.problem, result.exploration
    gaps = np.isnan(problem.table.values)
    at_ties = [
        expect_recorded(problem, each)[:, : problem.p]
        for each in (exploration.guess, *exploration.ties)
    ]
    return is_determined(np.array([(values * problem.scale)[gaps] for values in at_ties]), sd)


def completed_values(result: Posterior, m: int, seed: int) -> Iterator[np.ndarray]:
    """`m` completed copies of the modelled columns, from well-separated draws."""
    require_count("m", m, 1)
    if m > result.size:
        raise DataError(f"`m` is {m}, but the fit has only {result.size} draws.")
    problem, rng = result.problem, generator(seed, Stream.IMPUTATION)
    values = problem.table.values
    rows = np.flatnonzero(np.isnan(values).any(axis=1))
    gaps = np.isnan(values[rows])
    if not len(rows):
        yield from (values.copy() for _ in range(m))
        return
    imputer = Imputer(result, rows, rng)
    two_valued = {
        j: pair
        for j in np.flatnonzero(gaps.any(axis=0)).tolist()
        if (pair := _two_values(problem, j))
    }
    for draw in result.spaced(m, rng):
        drawn = imputer.drawn(draw, two_valued)
        filled = values.copy()
        filled[rows] = np.where(gaps, drawn, values[rows])
        yield filled


def completed_scores(result: Posterior, most: int) -> Iterator[np.ndarray]:
    """Up to `most` completed copies from the fit's own seed, with categories as their scores."""
    copies = completed_values(result, min(most, result.size), result.seed)
    return (as_scores(result.problem, values) for values in copies)


def _two_values(problem: Problem, j: int) -> tuple[float, float] | None:
    """The values of a two-valued column that was fitted as continuous."""
    seen = problem.table.values[:, j][~np.isnan(problem.table.values[:, j])]
    low, high = seen.min(), seen.max()
    plain = problem.columns[j] not in problem.types
    return (low, high) if plain and len(seen) > 4 and np.isin(seen, (low, high)).all() else None


def impute(result: Posterior, m: int, seed: int) -> list[pd.DataFrame]:
    problem, frames = result.problem, []
    source, gaps = problem.table.frame, np.isnan(problem.table.values)
    labels = list(source)
    fillers = {
        j: _Filler(problem, j, source.iloc[:, labels.index(problem.columns[j])])
        for j in np.flatnonzero(gaps.any(axis=0)).tolist()
    }
    with progress("Imputing", m) as advance:
        for values in completed_values(result, m, seed):
            frame = source.copy(deep=False)
            for j, filler in fillers.items():
                frame.isetitem(labels.index(problem.columns[j]), filler(values[:, j]))
            frames.append(frame)
            advance()
    return frames


class _Filler:
    """Puts completed values into a column, in its own type where that can hold them."""

    def __init__(self, problem: Problem, j: int, column: pd.Series) -> None:
        values = problem.table.values[:, j]
        self.column, self.gaps = column, np.isnan(values)
        self.values: np.ndarray = np.empty(0)
        self.labels = None
        if levels := problem.table.levels.get(problem.columns[j]):
            self.values = np.arange(len(levels))
            if isinstance(column.dtype, pd.CategoricalDtype):
                unseen = [level for level in levels if level not in column.cat.categories]
                self.column = column.cat.add_categories(unseen)
            self.labels = pd.Series(levels, dtype=self.column.dtype).array
        elif pair := _two_values(problem, j):
            self.values = np.array(pair)
            self.labels = column.array.take([int(np.argmax(values == value)) for value in pair])

    def __call__(self, values: np.ndarray) -> pd.api.extensions.ExtensionArray:
        dtype: Any = self.column.dtype
        if self.labels is not None:
            filled = self.column.array.copy()
            filled[self.gaps] = self.labels.take(np.searchsorted(self.values, values[self.gaps]))
            return filled
        if pd.api.types.is_float_dtype(dtype):
            return pd.array(values, dtype)
        return pd.array(values, "float64" if isinstance(dtype, np.dtype) else "Float64")
