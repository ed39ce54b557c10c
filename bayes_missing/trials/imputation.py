"""Complete the outcomes under each subject's strategy.

Subjects with the same arm, strategy and event share one normal distribution given their design.
So the likelihood's kernels complete them together, and a regression on the completed outcomes
needs only their scatter matrix, whose cost does not grow with the number of subjects.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayes_missing.likelihood.blocks import Blocks, Cells, group, plain_cells
from bayes_missing.likelihood.e_step import e_step_rows
from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.trials import leaving, scatters
from bayes_missing.trials.estimates import Estimates
from bayes_missing.trials.strategies import STRATEGIES, Course
from bayes_missing.trials.subjects import Subjects


class Totals(NamedTuple):
    """Sums over subjects, for each set of parameters, of the completed outcome y at each visit."""

    with_design: np.ndarray  # X'y: (sets, terms, visits)
    squares: np.ndarray  # y'y: (sets, visits)
    with_steps: np.ndarray  # in each arm, y times the steps of delta: (sets, arms, visits)


@dataclass(frozen=True, eq=False)
class Stratum:
    """Subjects whose gaps are imputed alike."""

    arm: int
    strategy: str
    start: int
    members: np.ndarray
    cells: Cells

    @cached_property
    def blocks(self) -> Blocks:
        return group(self.cells)

    @cached_property
    def rows(self) -> Blocks:
        return group(self.cells, collapse=False)


@dataclass(frozen=True, eq=False)
class Imputer:
    subjects: Subjects
    outcomes: np.ndarray  # standardised: those to condition on
    starts: np.ndarray
    strategies: np.ndarray
    steps: np.ndarray  # (subjects, visits): how many times each cell gets its arm's delta
    slopes: np.ndarray  # of `Dropout`, in each arm

    @cached_property
    def _strata(self) -> list[Stratum]:
        known = np.hstack([self.subjects.design, self.steps])
        if self.slopes.any():
            cells = leaving.leaving_cells(self.subjects, known)
        else:
            cells = plain_cells(self.outcomes, known)
        members: dict[tuple[int, str, int], list[int]] = {}
        described = self.subjects.arm.tolist(), self.strategies.tolist(), self.starts.tolist()
        for i, (arm, strategy, start) in enumerate(zip(*described, strict=True)):
            is_mar = strategy == "MAR" or (arm == 0 and STRATEGIES[strategy].borrows)
            members.setdefault((arm, "MAR", 0) if is_mar else (arm, strategy, start), []).append(i)
        return [
            Stratum(*key, np.array(rows), cells.take(np.array(rows)))
            for key, rows in sorted(members.items())
        ]

    def _parameters(self, stratum: Stratum, sets: Estimates) -> Parameters:
        own = Course(sets.coef, sets.cov_of(stratum.arm))
        reference = Course(sets.coef @ self.subjects.into_arm[0], sets.cov_of(0))
        course = STRATEGIES[stratum.strategy].course(own, reference, stratum.start)
        count, width = len(sets.coef), stratum.cells.values.shape[1]
        selection = np.empty((count, 0, width))
        if sets.staying is not None:
            staying = sets.staying[:, stratum.arm]
            selection = leaving.equations(staying, self.slopes[stratum.arm], width)
        edges = np.tile(leaving.EDGES, (count, 1))
        coef, cov = map(np.ascontiguousarray, course)
        return Parameters(coef, cov, selection, edges)

    def _with_design(self, stratum: Stratum, scatter: np.ndarray) -> np.ndarray:
        first = stratum.cells.status.shape[1]
        return scatter[:, :, first : first + self.subjects.design.shape[1]].mT

    def drawn_totals(self, sets: Estimates, rng: np.random.Generator) -> Totals:
        """Of one random completion for each set."""
        count, visits, terms = sets.coef.shape
        with_design, squares = np.zeros((count, terms, visits)), np.zeros((count, visits))
        with_steps = np.zeros((count, len(self.slopes), visits))
        for each in self._strata:
            scatter = scatters.drawn_scatters(self._parameters(each, sets), each.blocks, rng)
            with_design += self._with_design(each, scatter)
            squares += scatter.diagonal(0, 1, 2)
            with_steps[:, each.arm] += scatter.diagonal(each.cells.status.shape[1] + terms, 1, 2)
        return Totals(with_design, squares, with_steps)

    def expected_totals(self, sets: Estimates, *, leaving_out: bool = False) -> np.ndarray:
        """X'y with conditional means in the gaps. If `leaving_out`, set i lacks subject i."""
        with_design = np.zeros_like(sets.coef.mT)
        for each in self._strata:
            parameters = self._parameters(each, sets)
            scatter = scatters.expected_scatters(parameters, each.blocks)
            if leaving_out:
                scatter[each.members] -= scatters.own_scatters(
                    parameters.at(each.members), each.rows, np.arange(len(each.members))
                )
            with_design += self._with_design(each, scatter)
        return with_design

    def conditional_means(self, one: Estimates) -> np.ndarray:
        """The outcomes with conditional means in the gaps, under one set of parameters."""
        completed = np.empty_like(self.outcomes)
        for each in self._strata:
            rows = e_step_rows(*self._parameters(each, one).at(0).precision(), each.rows)[0]
            completed[each.members[each.rows.source]] = rows[:, : completed.shape[1]]
        return completed

    def drawn(self, sets: Estimates, rng: np.random.Generator) -> np.ndarray:
        """The outcomes completed at random, as (sets, subjects, visits)."""
        completed = np.empty((len(sets.coef), *self.outcomes.shape))
        for each in self._strata:
            rows = scatters.drawn_rows(self._parameters(each, sets), each.rows, rng)
            completed[:, each.members[each.rows.source]] = rows
        return completed
