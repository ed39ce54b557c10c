"""Follow a target over a grid of slopes or deltas, with FIML beside the posterior."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_missing.assumptions import Prior, Selection, Shift
from bayes_missing.bayes.ess_and_rhat import ess_and_rhat
from bayes_missing.bayes.settings import Sampler
from bayes_missing.errors import DataError
from bayes_missing.inference.maximum_likelihood import Deltas, MaximumLikelihood, estimate_or_reason
from bayes_missing.inference.posterior import Posterior, posterior
from bayes_missing.inference.shift import ShiftableMoments
from bayes_missing.inference.summaries import describe_draws, withheld
from bayes_missing.ml.exploration import Exploration
from bayes_missing.model.mechanisms import assumed_value, is_swept, with_value
from bayes_missing.model.problem import Problem
from bayes_missing.runtime.progress import progress
from bayes_missing.targets.target import Target

type Point = tuple[float, ...]


class Axis(NamedTuple):
    position: int  # among the problem's selections, then its shifts
    mechanism: Selection | Shift
    values: tuple[float, ...]


class Fitted(NamedTuple):
    """What the sweep keeps of the fits at one set of slopes. Deltas need no refit."""

    mixture: ShiftableMoments  # of the target's columns alone
    means: np.ndarray
    ok: bool
    ml: MaximumLikelihood | str


def axes_of(problem: Problem, order: Sequence[Selection | Shift]) -> list[Axis]:
    """The mechanisms to sweep, in the `order` that the user gave."""
    resolved = problem.mechanisms
    ranks = sorted(range(len(order)), key=lambda k: isinstance(order[k], Shift))
    swept = [
        (ranks.index(k), assumed_value(each)[1]) for k, each in enumerate(order) if is_swept(each)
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
    exploration: Exploration
    prior: Prior | None
    sampler: Sampler | None
    seed: int
    axes: list[Axis]
    target: Target
    threshold: float | None
    prob: float

    def __post_init__(self) -> None:
        self.fits: dict[Point, Fitted] = {}
        self._draws: dict[Point, np.ndarray] = {}
        self.origin: Point = (0.0,) * len(self.axes)
        # FIML's standard errors are a closure, which cannot be sent to another process.
        peak = self.exploration.maximum and replace(self.exploration.maximum, curvature=None)
        sent = replace(self.exploration, maximum=peak)
        self._job = partial(
            posterior, exploration=sent, prior=self.prior, sampler=self.sampler, seed=self.seed
        )
        self.at_mar = self._job(self._problem_at(self.origin))
        self._keep(self.origin, self.at_mar)

    def _problem_at(self, point: Point) -> Problem:
        mechanisms = list(self.problem.mechanisms)
        for axis, value in zip(self.axes, point, strict=True):
            mechanisms[axis.position] = with_value(axis.mechanism, float(value))
        return self.problem.under(*mechanisms)

    def _slopes(self, point: Point) -> Point:
        """The point with its deltas at 0."""
        pairs = zip(self.axes, point, strict=True)
        return tuple(at if isinstance(axis.mechanism, Selection) else 0.0 for axis, at in pairs)

    def _deltas(self, point: Point, others: Deltas) -> Deltas:
        deltas = list(others)
        for axis, value in zip(self.axes, point, strict=True):
            if isinstance(axis.mechanism, Shift):
                deltas[axis.position - len(self.problem.selections)] = value
        return deltas

    def _keep(self, slopes: Point, bayes: Posterior) -> None:
        mixture, ml = bayes.mixture, estimate_or_reason(bayes.problem, self.exploration)
        few, means = (
            mixture.only(self.target.positions(mixture.base)),
            mixture.base.location.mean(0),
        )
        self.fits[slopes] = Fitted(few, means, bayes.run.diagnostics.ok, ml)

    def prefetch(self, points: Sequence[Point], executor: Executor | None = None) -> None:
        """Fit at each distinct set of slopes."""
        wanted = [key for key in dict.fromkeys(map(self._slopes, points)) if key not in self.fits]
        problems = [self._problem_at(slopes) for slopes in wanted]
        fits = (
            executor.map(self._job, problems) if executor and wanted else map(self._job, problems)
        )
        with progress("Fitting along the grid", len(wanted)) as advance:
            for slopes, bayes in zip(wanted, fits, strict=True):
                self._keep(slopes, bayes)
                advance()

    def fitted(self, point: Point) -> Fitted:
        if self._slopes(point) not in self.fits:
            self.prefetch([point])
        return self.fits[self._slopes(point)]

    def draws(self, point: Point) -> np.ndarray:
        """The target, as (chain, draw)."""
        if point not in self._draws:
            mixture = self.fitted(point).mixture
            moments = mixture.moments(self._deltas(point, list(self.at_mar.deltas)))
            values = self.target.evaluate(moments) + self.target.offset(moments)
            self._draws[point] = values.reshape(self.at_mar.shape)
        return self._draws[point]

    def table(self, points: Sequence[Point]) -> pd.DataFrame:
        draws = np.stack([self.draws(point) for point in points], axis=-1)
        table = withheld(describe_draws(draws, self.prob), self._at_ties(points))
        identified = table.pop("identified")
        table["prob_above"] = (
            np.nan if self.threshold is None else (draws > self.threshold).mean((0, 1))
        )
        table[["fiml", "fiml_se", "fiml_lower", "fiml_upper"]] = self._fiml(points).where(
            identified
        )
        table[["ess_bulk", "ess_tail", "r_hat"]] = ess_and_rhat(draws)
        values = pd.DataFrame(points, columns=["value", "value_2"][: len(self.axes)])
        ok = [self.fitted(point).ok for point in points]
        return pd.concat([values, table], axis=1).assign(identified=identified, ok=ok)

    def _at_ties(self, points: Sequence[Point]) -> np.ndarray | None:
        if (tied := self.at_mar.tied) is None:
            return None
        typical = list(self.at_mar.deltas.mean(axis=1))
        grid = (tied.moments(self._deltas(point, typical)) for point in points)
        return np.column_stack([self.target.evaluate(moments) for moments in grid])

    def _fiml(self, points: Sequence[Point]) -> pd.DataFrame:
        columns, parts = ["estimate", "se", "lower", "upper"], []
        for slopes, alike in groupby(points, self._slopes):
            if isinstance(ml := self.fits[slopes].ml, str):
                parts.append(pd.DataFrame(np.nan, range(len(list(alike))), columns))
            else:
                grid = [self._deltas(point, ml.deltas) for point in alike]
                parts.append(ml.describe(self.target, self.prob, grid)[columns])
        return pd.concat(parts, ignore_index=True)
