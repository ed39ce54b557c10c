"""The limits and steps of each column of numbers, and how completed tables are brought to them."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np

from bayes_missing.errors import DataError
from bayes_missing.imputation.column_bounds import ColumnBounds, split_bounds
from bayes_missing.imputation.completions import Completions
from bayes_missing.imputation.options import ImputationOptions
from bayes_missing.imputation.regressions import DonorRegressions, predictors
from bayes_missing.inference.imputation import plain_two_values
from bayes_missing.model.problem import Problem
from bayes_missing.table.labelled import labelled_ends, labels_of
from bayes_missing.table.possible_values import (
    SMALLEST_PILE,
    PossibleValues,
    checked_bounds,
    inferred,
    keeping_sign,
    offset_that_keeps_mean,
)
from bayes_missing.wording import listed, require_columns

# A limit is real if the regression expects so many observed cells beyond it, where there are none.
# By chance, the least value of a normal column does that in e^−5 of samples.
CONFIRMING_CELLS = 5.0
MUCH_BEYOND = 0.02  # of the gaps, and so many times the share of the observed cells:
TIMES_THE_OBSERVED = 5.0
MUCH_NEGATIVE = 0.1  # of the gaps' predictions, since a sign is seldom an accident of the sample


class Limits:
    """The limits of one model's columns. `wanted` marks the gaps that the user is sure to get.

    Attributes
    ----------
    possible : dict
        By position, for each incomplete column that can take more than two numbers.
    stated : set
        The columns whose limits come from `bounds`, a scale's range, labels or their family.
    abandoned : dict
        The guesses that gave way to the model.
    moved, beyond : Counter
        The cells that were brought back to a limit, and those past an abandoned one.
    """

    def __init__(self, model: Completions, options: ImputationOptions, wanted: np.ndarray) -> None:
        problem = model.problem
        self.problem, self.wanted, self.method = problem, wanted, options.method
        values = problem.table.values
        self.gaps = np.isnan(values)
        self.is_counted = problem.is_counted
        measured = {
            name: j
            for j, name in enumerate(problem.columns)
            if name not in problem.table.levels and not plain_two_values(problem, j)
        }
        self.seen = {j: values[~self.gaps[:, j] & self.is_counted, j] for j in measured.values()}
        given, pairs = split_bounds(options.bounds or {})
        stated = self._stated(given, measured)
        self.by_column = ColumnBounds(problem, pairs, measured, stated)
        if self.method != "model":
            # A count with few distinct values is no rating, whose highest one would be a ceiling.
            stated = (
                dict.fromkeys(model.counts, (0.0, np.inf)) | _declared(problem, options) | stated
            )
        self.possible: dict[int, PossibleValues] = {}
        for name, j in measured.items():
            if self.gaps[:, j].any():
                self.possible[j] = (
                    PossibleValues(*stated.get(name, (-np.inf, np.inf)))
                    if self.method == "model"
                    else inferred(self.seen[j], stated.get(name))
                )
        self.stated = set(stated)
        is_guessing = self.method == "auto"
        self.guessed = [
            j for j in self.possible if is_guessing and problem.columns[j] not in stated
        ]
        self.leaders = {j: model.leaders(j) for j in self.possible}
        self.abandoned: dict[int, PossibleValues] = {}
        self.moved: Counter[Hashable] = Counter()
        self.beyond: Counter[Hashable] = Counter()

    def _stated(
        self, bounds: Mapping[Hashable, object], measured: Mapping[Hashable, int]
    ) -> dict[Hashable, tuple[float, float]]:
        require_columns(self.problem.table.frame, bounds, "In `bounds`, column")
        if others := [name for name in bounds if name not in measured]:
            raise DataError(
                f"`bounds` cannot apply to {listed(others)}: it is not modelled, or is imputed as "
                "categories, which need none. Leave it out of `bounds`."
            )
        return {
            name: checked_bounds(name, pair, self.seen[measured[name]])
            for name, pair in bounds.items()
        }

    @property
    def has_guesses(self) -> bool:
        possible = [self.possible[j] for j in self.guessed]
        return any(np.isfinite([limits.lower, limits.upper]).any() for limits in possible)

    def give_way(self, completed: np.ndarray) -> None:
        """Drop each guessed limit that the gaps are predicted to pass, as behind a cut-off."""
        rows = self.is_counted
        z, regression = predictors(self.problem, completed)[rows], DonorRegressions(self.gaps[rows])
        for j in self.guessed:
            guess, seen = self.possible[j], self.seen[j]
            if not (self.wanted[rows, j].any() and np.isfinite([guess.lower, guess.upper]).any()):
                continue
            means, sd = regression(z, j)
            centre, scale = self.problem.centre[j], self.problem.scale[j]
            means = centre + scale * means
            found = _given_way(
                guess, seen, means[~self.gaps[rows, j]], means[self.wanted[rows, j]], scale * sd
            )
            if (found.lower, found.upper) != (guess.lower, guess.upper):
                self.possible[j], self.abandoned[j] = found, guess

    def apply(self, values: np.ndarray, rng: np.random.Generator) -> None:
        """Change a completed table in place."""
        problem = self.problem
        assumed = _assumed_gaps(problem, self.wanted & self.is_counted[:, None])
        for j, possible in self.possible.items():
            column, gaps, name = values[:, j].copy(), self.gaps[:, j], problem.columns[j]
            limits = possible.floor(column), possible.upper
            leaders = self.leaders[j]
            for rows in (rows for position, rows in assumed if position == j and leaders is None):
                column[rows] += offset_that_keeps_mean(column[rows], *limits)
            inside = column.clip(*limits)
            # Within half a step of a limit, a draw is only rounded, as those inside it are.
            is_moved = np.abs(inside - column) > possible.step / 2
            self.moved[name] += int(is_moved[self.wanted[:, j]].sum())
            inside[gaps] = possible.rounded(inside[gaps], rng)
            if leaders is not None:  # or each of a cluster's rows would round its own
                inside = inside[leaders]
            values[gaps, j] = inside[gaps]
            if guess := self.abandoned.get(j):
                drawn = inside[self.wanted[:, j]]
                self.beyond[name] += int(((drawn < guess.lower) | (drawn > guess.upper)).sum())
        for j, is_moved in self.by_column.apply(values, self.possible):
            self.moved[problem.columns[j]] += int((is_moved & self.wanted[:, j]).sum())


def _declared(problem: Problem, options: ImputationOptions) -> dict[Hashable, tuple[float, float]]:
    """Give the limits that a scale's range or a file's labels state, and those that are lifted."""
    scales = [scale for scale in problem.spec.scales.values() if not scale.is_range_inferred]
    ranges = {item: scale.range for scale in scales if scale.range for item in scale.items}
    for name, column in zip(problem.columns, problem.table.values.T, strict=True):
        labelled = problem.table.frame[name]
        if name not in ranges and name not in problem.table.levels and labels_of(labelled):
            answers = np.unique(column[~np.isnan(column)])
            ends = labelled_ends(labelled, answers)
            if ends and ends[0] <= answers[0] <= answers[-1] <= ends[1]:
                ranges[name] = ends
    if not options.uncensored:
        return ranges
    lifted = [name for name, kind in problem.types.items() if kind.admitted is None]
    return ranges | dict.fromkeys(lifted, (-np.inf, np.inf))


def _assumed_gaps(problem: Problem, gaps: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Return the column and the rows of each set of gaps whose mean a mechanism sets."""
    columns = [problem.columns.index(equation.column) for equation in problem.selections]
    found = [(j, gaps[:, j]) for j in columns]
    if problem.shifts:
        shifted = zip(problem.shift_cells, problem.shifted.T, strict=True)
        found += [(j, rows & gaps[:, j]) for (_, j), rows in shifted]
    return found


def _given_way(
    guess: PossibleValues, seen: np.ndarray, of_seen: np.ndarray, of_gaps: np.ndarray, sd: float
) -> PossibleValues:
    """Lift the guessed limits that the gaps would pass. `of_seen` and `of_gaps` are predictions."""
    from scipy.special import ndtr

    def is_passed(limit: float, side: int) -> bool:
        edge = limit + side * guess.step / 2
        observed, gaps = (ndtr(side * (means - edge) / sd) for means in (of_seen, of_gaps))
        is_much = gaps.mean() > max(MUCH_BEYOND, TIMES_THE_OBSERVED * observed.mean())
        return bool(is_much and observed.sum() < CONFIRMING_CELLS)

    found = replace(guess, upper=np.inf) if is_passed(guess.upper, 1) else guess
    counts = np.unique(seen, return_counts=True)[1]
    has_zeros = seen.min() == 0 and counts[0] >= max(SMALLEST_PILE, counts[1:2].sum() / 2)
    if has_zeros or not is_passed(guess.lower, -1):
        return found
    found = keeping_sign(found, seen)
    if is_passed(found.lower, -1) and (of_gaps < 0).mean() > MUCH_NEGATIVE:
        return replace(found, lower=-np.inf, is_positive=False)
    return found
