"""The joint normal model's own draws of the missing cells, under the fit's mechanism."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from bayes_missing.inference.posterior import Posterior
from bayes_missing.likelihood.completion import Completer
from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.model.population import thresholds
from bayes_missing.model.problem import Problem
from bayes_missing.model.rows import given_the_rest
from bayes_missing.runtime.seeds import Stream
from bayes_missing.table.recoding import two_values

# Draws some columns' gaps anew in the completed rows, and returns those cells in the data's units.
type Redraw = Callable[[Parameters, np.ndarray, np.random.Generator], dict[int, np.ndarray]]


def as_recorded(
    problem: Problem, parameters: Parameters, latent: np.ndarray, *, uncensored: bool = False
) -> np.ndarray:
    """Standardised model values as they would be recorded; categories as their codes."""
    centre, scale = problem.units
    values = latent * scale + centre
    for name, kind in problem.types.items():
        j = problem.columns.index(name)
        if kind.is_discrete:
            values[:, j] = np.searchsorted(thresholds(problem, parameters, j), latent[:, j])
        elif not (uncensored and kind.admitted is None):
            values[:, j] = kind.as_recorded(values[:, j])
    return values


def as_scores(problem: Problem, values: np.ndarray) -> np.ndarray:
    """Recorded values with each category's score in place of its code."""
    values = values.copy()
    for j in np.flatnonzero(problem.discrete).tolist():
        seen = ~np.isnan(values[:, j])
        values[seen, j] = problem.scores(j)[values[seen, j].astype(int)]
    return values


class RowCompleter:
    """Completes some rows of the table, under one posterior draw after another."""

    def __init__(self, result: Posterior, rows: np.ndarray, rng: np.random.Generator) -> None:
        self.result, self.problem, self.sets = result, result.problem, result.run.parameters.flat()
        self.completer = Completer(self.problem.cells_of(rows), rng)
        self.values = self.problem.table.values[rows]
        self.gaps, self.is_counted = np.isnan(self.values), self.problem.is_counted[rows]
        self.shifted = self.problem.shifted[rows] if self.problem.shifts else np.empty((0, 0), bool)
        self.sampled = None
        if result.run.gaps is not None:  # the sampler's own draws are the only right ones
            is_own = np.isin(np.nonzero(np.isnan(self.problem.table.values))[0], rows)
            self.sampled = result.run.gaps.reshape(result.size, -1)[:, is_own]

    def drawn(
        self,
        draw: int,
        two_valued: Mapping[int, tuple[float, float]] = {},
        redraw: Redraw | None = None,
        *,
        uncensored: bool = False,
    ) -> np.ndarray:
        """The completed rows. The gaps of `two_valued` columns get one of their two values."""
        problem, parameters = self.problem, self.sets.at(draw)
        z, scale = self.completer(parameters), problem.units[1]
        if self.sampled is not None:
            z[:, : problem.p][self.gaps] = self.sampled[draw]
        redrawn = redraw(parameters, z, self.completer.rng) if redraw else {}
        for j, shape in self.result.companion.shapes.items() if uncensored else ():
            is_censored = problem.kinds[j].intervals(self.values[:, j]).rows
            reshaped = shape.reshaped(z, j, is_censored, self.completer.rng)
            z[:, j] = np.where(is_censored | self.gaps[:, j], reshaped, z[:, j])
        moves = np.zeros((len(z), problem.p))
        for k, (s, j) in enumerate(problem.shift_cells):
            moves[self.shifted[:, k], j] = self.result.deltas[s, draw] / scale[j]
        rng = self.completer.rng
        return recorded_rows(
            problem,
            parameters,
            z,
            self.gaps & self.is_counted[:, None],  # the others must not sway their chances
            moves,
            two_valued,
            redrawn,
            rng,
            uncensored=uncensored,
        )


def recorded_rows(
    problem: Problem,
    parameters: Parameters,
    z: np.ndarray,
    is_gap: np.ndarray,
    moves: np.ndarray,
    two_valued: Mapping[int, tuple[float, float]],
    redrawn: Mapping[int, np.ndarray],
    rng: np.random.Generator,
    *,
    uncensored: bool = False,
) -> np.ndarray:
    """The completed rows `z`, with the `moves` of any shift, as they would be recorded."""
    centre, scale = problem.units
    # Rounding would bias the rate and blur the associations. Instead the chance of the high
    # value is the cell's mean given the rest of its row, which keeps both.
    for j, pair in two_valued.items():
        (low, high), gaps = (np.array(pair) - centre[j]) / scale[j], is_gap[:, j]
        means = given_the_rest(parameters, z[gaps], j)[0] + moves[gaps, j]
        chances = _chances((means - low) / (high - low), np.delete(z[gaps], j, axis=1))
        is_high = rng.random(len(means)) < chances
        z[gaps, j] = np.where(is_high, high, low) - moves[gaps, j]
    values = as_recorded(problem, parameters, z[:, : problem.p] + moves, uncensored=uncensored)
    for j, (low, high) in two_valued.items():
        values[:, j] = np.where(values[:, j] > (low + high) / 2, high, low)
    for j, cells in redrawn.items():  # a donor's value must not suffer a change of units
        values[is_gap[:, j], j] = cells + moves[is_gap[:, j], j] * scale[j]
    return values


def _chances(means: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Probabilities with the average of `means` and, if they can, its slopes on the `others`."""
    chances = means.clip(0, 1)
    if np.array_equal(chances, means):
        return chances
    directions, sizes, _ = np.linalg.svd(others - others.mean(axis=0), full_matrices=False)
    directions, index = directions[:, sizes > 1e-8 * sizes[0]], means.copy()
    for step in range(60):
        if step < 40:  # the last steps settle the average alone
            index += directions @ ((means - chances) @ directions)
        index += 2 * (means - chances).mean()
        chances = index.clip(0, 1)
    return chances


def censored_cells(problem: Problem) -> np.ndarray:
    """For each cell, whether its recorded number stands for an interval."""
    cells = np.zeros(problem.table.values.shape, bool)
    for j, kind in enumerate(problem.kinds):
        if not kind.is_discrete:
            cells[:, j] = kind.intervals(problem.table.values[:, j]).rows
    return cells


def completed_rows(
    result: Posterior,
    draws: np.ndarray,
    rng: np.random.Generator,
    redraw: Redraw | None = None,
    *,
    uncensored: bool = False,
) -> Iterator[np.ndarray]:
    """A completed copy of the modelled columns for each position in the flattened chains."""
    problem = result.problem
    values = problem.table.values
    is_drawn = np.isnan(values) | (uncensored and censored_cells(problem))
    # Drawing anew takes the complete rows too, as donors.
    rows = np.flatnonzero(is_drawn.any(axis=1) | (redraw is not None))
    gaps = np.isnan(values[rows])
    if not len(rows):
        yield from (values.copy() for _ in draws)
        return
    completer = RowCompleter(result, rows, rng)
    two_valued = {
        j: pair
        for j in np.flatnonzero(gaps.any(axis=0)).tolist()
        if (pair := plain_two_values(problem, j))
    }
    for draw in draws:
        drawn = completer.drawn(draw, two_valued, redraw, uncensored=uncensored)
        filled = values.copy()
        filled[rows] = np.where(is_drawn[rows], drawn, values[rows])
        yield filled


def completed_scores(result: Posterior, most: int) -> Iterator[np.ndarray]:
    """Up to `most` completed copies from the fit's own seed, with categories as their scores."""
    rng = result.generator(Stream.IMPUTATION)
    copies = completed_rows(result, result.spaced(most, rng), rng)
    return (as_scores(result.problem, values) for values in copies)


def plain_two_values(problem: Problem, j: int) -> tuple[float, float] | None:
    """The values of a two-valued column that was fitted as continuous."""
    name = problem.columns[j]
    return None if name in problem.types else two_values(problem.table, name)
