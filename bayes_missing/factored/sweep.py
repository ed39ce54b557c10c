"""Follow a target of a chain of regressions over a grid of assumptions."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from bayes_missing.bayes.ess_and_rhat import ess_and_rhat
from bayes_missing.bayes.settings import Sampler
from bayes_missing.factored.building import build_factored
from bayes_missing.factored.fitting import fit_problem
from bayes_missing.factored.posterior import FactoredPosterior, factored_posterior
from bayes_missing.factored.questions import problem_for, regression_in
from bayes_missing.inference.summaries import describe_draws
from bayes_missing.model.problem import Problem
from bayes_missing.runtime.progress import progress
from bayes_missing.sweeps.crossings import located, normal_error_of_end, tabulated
from bayes_missing.sweeps.grid import Axis, Point
from bayes_missing.sweeps.sweep import FIML_COLUMNS
from bayes_missing.sweeps.traced import Traced
from bayes_missing.targets.target import Target


@dataclass(frozen=True, eq=False)
class FactoredSweep:
    """A slope takes a fit of its own, and the deltas share it. Only the rows are kept."""

    problem: Problem
    sampler: Sampler
    seed: int
    axes: list[Axis]
    target: Target
    threshold: float | None
    prob: float
    at_mar: FactoredPosterior
    executor: Executor | None = None
    _rows: dict[Point, dict] = field(default_factory=dict, init=False)

    @property
    def origin(self) -> Point:
        return (0.0,) * len(self.axes)

    def table(self, points: Sequence[Point], fiml: bool = True) -> pd.DataFrame:
        """A row for each point, in order. This model has no FIML to stand beside it."""
        by_fit: dict[Point, list[Point]] = {}
        for point in dict.fromkeys(points):
            if point not in self._rows:
                pairs = zip(self.axes, point, strict=True)
                refit = tuple(value if axis.needs_refit else 0.0 for axis, value in pairs)
                by_fit.setdefault(refit, []).append(point)
        refits = [at for at in by_fit if at != self.origin]
        job = partial(_fitted, sampler=self.sampler, seed=self.seed)
        problems = (problem_at(self.problem, self.axes, at) for at in refits)
        fits = (self.executor.map if self.executor else map)(job, problems)
        with progress("Fitting along the grid", sum(map(len, by_fit.values()))) as advance:
            for at, alike in by_fit.items():
                fit = self.at_mar if at == self.origin else next(fits)
                for point in alike:
                    self._rows[point] = self._row(fit, point)
                    advance()
        values = pd.DataFrame(points, columns=["value", "value_2"][: len(self.axes)])
        return values.join(pd.DataFrame([self._rows[point] for point in points]))

    def interval(self, point: Point) -> np.ndarray:
        return self.table([point])[["lower", "upper"]].to_numpy()[0]

    def _row(self, fit: FactoredPosterior, point: Point) -> dict:
        shifts = fit.model.shifts(problem_at(self.problem, self.axes, point))
        draws = fit.margins(self.target, shifts).draws
        row = describe_draws(draws, self.prob).iloc[0].to_dict()
        row["prob_above"] = np.nan if self.threshold is None else (draws > self.threshold).mean()
        row |= dict.fromkeys(FIML_COLUMNS, np.nan)
        row |= zip(("ess_bulk", "ess_tail", "r_hat"), ess_and_rhat(draws)[0], strict=True)
        row |= {"identified": True, "ok": fit.sample.diagnostics.ok}
        if len(self.axes) == 1 and self.axes[0].needs_refit:
            row["shift"] = self._mean_of_gaps(fit) - self._mean_of_gaps(self.at_mar)
        return row

    def _mean_of_gaps(self, fit: FactoredPosterior) -> float:
        j = self.problem.columns.index(self.axes[0].mechanism.columns[0])
        cells, scores = fit.cells[:, fit.model.gaps[0] == j], fit.model.variables[j].scores
        return float((np.array(scores)[cells.astype(int)] if scores else cells).mean())


def trace(
    given: Problem,
    sampler: Sampler,
    seed: int,
    axes: list[Axis],
    target: Target,
    threshold: float | None,
    prob: float,
    executor: Executor | None,
) -> Traced:
    problem, origin = problem_for(given, regression_in(target)), (0.0,) * len(axes)
    at_mar, notes = fit_problem(problem_at(problem, axes, origin), sampler, seed, target)
    sweep = FactoredSweep(problem, sampler, seed, axes, target, threshold, prob, at_mar, executor)
    table = sweep.table(list(product(*(axis.values for axis in axes))))
    tipping = tabulated(located(sweep, table, partial(normal_error_of_end, prob=prob)), axes)
    widening = float(at_mar.margins(target).ratios[0])
    return Traced(sweep, table, sweep.table([origin]).iloc[0], tipping, widening, notes)


def problem_at(problem: Problem, axes: list[Axis], point: Point) -> Problem:
    mechanisms = list(problem.mechanisms)
    for axis, value in zip(axes, point, strict=True):
        mechanisms[axis.position] = axis.mechanism.with_value(float(value))
    return problem.under(mechanisms=tuple(mechanisms))


def _fitted(problem: Problem, sampler: Sampler, seed: int) -> FactoredPosterior:
    return factored_posterior(build_factored(problem), sampler, seed)
