"""Follow a target over a grid of slopes or deltas, with FIML beside the posterior."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_missing.analysis.estimate import Estimate, estimate_or_reason
from bayes_missing.analysis.posterior import Posterior, posterior
from bayes_missing.analysis.summaries import describe_draws, withheld
from bayes_missing.analysis.targets import Target
from bayes_missing.assumptions import Prior, Selection, Shift
from bayes_missing.bayes.mixing import mixing
from bayes_missing.bayes.settings import Sampler
from bayes_missing.data.mechanisms import assumed_value, with_value
from bayes_missing.data.problem import Problem
from bayes_missing.errors import DataError
from bayes_missing.ml.identification import Survey
from bayes_missing.progress import progress

type Point = tuple[float, ...]


class Axis(NamedTuple):
    position: int  # among the problem's selections, then its shifts
    mechanism: Selection | Shift
    values: tuple[float, ...]


class Fitted(NamedTuple):
    """Both fits at one set of slopes. Deltas need no refit."""

    bayes: Posterior
    ml: Estimate | str


def axes_of(problem: Problem, order: Sequence[Selection | Shift]) -> list[Axis]:
    """The mechanisms to sweep, in the `order` that the user gave."""
    resolved = problem.mechanisms
    ranks = sorted(range(len(order)), key=lambda k: isinstance(order[k], Shift))
    swept = [
        (ranks.index(k), value)
        for k, each in enumerate(order)
        if isinstance(value := assumed_value(each)[1], tuple | None)
    ]
    if not 1 <= len(swept) <= 2:
        raise DataError(
            "A sensitivity analysis sweeps one mechanism, or two for a two-way grid; got "
            f"{len(swept)}. Sweep a bm.Shift or bm.Selection by giving its delta or slope as a "
            "sequence, or by leaving it out."
        )
    axes = []
    for position, values in swept:
        grid = values or _default_grid(problem, resolved[position], len(swept))
        axes.append(Axis(position, resolved[position], tuple(sorted(set(grid)))))
    return axes


def _default_grid(problem: Problem, mechanism: Selection | Shift, ways: int) -> tuple[float, ...]:
    """Round values, to at least a slope of 1 or a delta of 2 SDs on each side of MAR."""
    if isinstance(mechanism, Selection):
        steps = 10 if ways == 1 else 4
        reach = 2 if mechanism.column in problem.table.levels else 1
        return tuple(reach * k / steps for k in range(-steps, steps + 1))
    sd = max(problem.units[1][problem.columns.index(name)] for name in mechanism.columns)
    power = 10 ** np.floor(np.log10(sd / 5))
    step = next(power * size for size in (1, 2, 2.5, 5, 10) if power * size >= sd / 5)
    return tuple(float(f"{k * step:.6g}") for k in range(-10, 11))


@dataclass
class Sweep:
    """Every point has the same seed, so the curve is as smooth as Monte Carlo error allows."""

    problem: Problem
    survey: Survey
    prior: Prior | None
    sampler: Sampler | None
    seed: int
    axes: list[Axis]
    target: Target
    threshold: float | None
    prob: float

    def __post_init__(self) -> None:
        self.fits: dict[Point, Fitted] = {}

    def problem_at(self, point: Point) -> Problem:
        mechanisms = list(self.problem.mechanisms)
        for axis, value in zip(self.axes, point, strict=True):
            mechanisms[axis.position] = with_value(axis.mechanism, float(value))
        return self.problem.under(*mechanisms)

    def _slopes(self, point: Point) -> Point:
        """The point with its deltas at 0."""
        pairs = zip(self.axes, point, strict=True)
        return tuple(
            value if isinstance(axis.mechanism, Selection) else 0.0 for axis, value in pairs
        )

    def prefetch(self, points: Sequence[Point], executor: Executor | None = None) -> None:
        """Fit at each distinct set of slopes."""
        wanted = [key for key in dict.fromkeys(map(self._slopes, points)) if key not in self.fits]
        problems = [self.problem_at(key) for key in wanted]
        # FIML's standard errors are a closure, which cannot be sent to another process.
        peak = self.survey.maximum and replace(self.survey.maximum, nudged=None)
        sent = replace(self.survey, maximum=peak)
        job = partial(
            posterior, survey=sent, prior=self.prior, sampler=self.sampler, seed=self.seed
        )
        # A sweep of deltas is a single fit, which gains nothing elsewhere.
        futures = (
            [executor.submit(job, each) for each in problems] if executor and wanted[1:] else []
        )
        try:
            with progress("Fitting along the grid", len(wanted)) as advance:
                for k, (key, problem) in enumerate(zip(wanted, problems, strict=True)):
                    bayes = futures[k].result() if futures else job(problem)
                    bayes = replace(bayes, problem=problem, survey=self.survey)
                    self.fits[key] = Fitted(bayes, estimate_or_reason(problem, self.survey))
                    advance()
        finally:
            for future in futures:
                future.cancel()

    def fitted(self, point: Point) -> Fitted:
        if self._slopes(point) not in self.fits:
            self.prefetch([point])
        return self.fits[self._slopes(point)]

    def _deltas(
        self, point: Point, others: Sequence[float | np.ndarray]
    ) -> list[float | np.ndarray]:
        deltas = list(others)
        for axis, value in zip(self.axes, point, strict=True):
            if isinstance(axis.mechanism, Shift):
                deltas[axis.position - len(self.problem.selections)] = value
        return deltas

    def draws(self, point: Point) -> np.ndarray:
        """The target in the flattened chains."""
        bayes = self.fitted(point).bayes
        base, deltas = bayes.mixture.base, self._deltas(point, list(bayes.deltas))
        moments = bayes.mixture.moments(deltas, self.target.positions(base))
        return self.target.evaluate(moments) + self.target.offset(base)

    def table(self, points: Sequence[Point]) -> pd.DataFrame:
        draws = np.column_stack([self.draws(point) for point in points])
        table = describe_draws(draws, self.prob)
        ties = np.column_stack([self._at_ties(point) for point in points])
        table = withheld(table, ties if len(ties) else None)
        shape = self.fitted(points[0]).bayes.shape
        table.insert(
            5,
            "prob_above",
            np.nan if self.threshold is None else (draws > self.threshold).mean(axis=0),
        )
        fiml = pd.concat([self._fiml(point) for point in points], ignore_index=True)
        fiml = (
            fiml.where(table["identified"])
            .add_prefix("fiml_")
            .rename(columns={"fiml_estimate": "fiml"})
        )
        measures = pd.DataFrame(
            mixing(draws.reshape(*shape, -1)), columns=["ess_bulk", "ess_tail", "r_hat"]
        )
        ok = [self.fitted(point).bayes.run.diagnostics.ok for point in points]
        values = pd.DataFrame(points, columns=["value", "value_2"][: len(self.axes)])
        identified = table.pop("identified")
        return pd.concat([values, table, fiml, measures], axis=1).assign(
            identified=identified, ok=ok
        )

    def _at_ties(self, point: Point) -> np.ndarray:
        bayes = self.fitted(point).bayes
        deltas = self._deltas(point, list(bayes.deltas.mean(axis=1)))
        return self.target.evaluate(bayes.tied.moments(deltas)) if bayes.tied else np.empty(0)

    def _fiml(self, point: Point) -> pd.DataFrame:
        ml, columns = self.fitted(point).ml, ["estimate", "se", "lower", "upper"]
        if isinstance(ml, str):
            return pd.DataFrame(np.nan, [0], columns)
        return ml.describe(self.target, self.prob, self._deltas(point, ml.deltas))[columns]
