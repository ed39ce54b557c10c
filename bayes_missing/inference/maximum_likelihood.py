"""The maximum-likelihood estimate of a problem, and of any function of its moments."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayes_missing.assumptions import Binary, Normal
from bayes_missing.errors import NoMaximumError
from bayes_missing.inference.propagation import Propagator
from bayes_missing.inference.separation import separations
from bayes_missing.inference.shift import ShiftableMoments
from bayes_missing.inference.summaries import describe_estimates, standard_errors
from bayes_missing.inference.ties import tied_points
from bayes_missing.likelihood.parameters import stacked
from bayes_missing.ml import quasi_newton
from bayes_missing.ml.exploration import Exploration
from bayes_missing.ml.maximum import Maximum
from bayes_missing.model.mechanisms import assumed_value
from bayes_missing.model.moments import Moments, headline, headline_labels, headline_offsets
from bayes_missing.model.problem import Problem
from bayes_missing.runtime.progress import progress
from bayes_missing.targets.target import Corr, Mean, Target

type Deltas = Sequence[float | np.ndarray]


@dataclass(frozen=True, eq=False)
class MaximumLikelihood:
    problem: Problem
    exploration: Exploration
    maximum: Maximum

    @cached_property
    def _propagator(self) -> Propagator:
        return Propagator(self.problem, self.maximum.parameters)

    @cached_property
    def _points(self) -> ShiftableMoments:
        """The estimate, then the points that tie with it."""
        return self._propagator.exact(stacked([self.maximum.parameters, *self.maximum.ties]))

    @cached_property
    def tied(self) -> ShiftableMoments | None:
        """The ties of the recorded values, where those are not the estimate's own."""
        return None if self.problem.is_plain else tied_points(self.problem, self.exploration)

    def at_ties(
        self, function: Callable[[Moments], np.ndarray], deltas: Deltas | None = None
    ) -> np.ndarray:
        """A vector function at the estimate, then at each point that ties with it."""
        values = function(self._points.moments(self.deltas if deltas is None else deltas))
        if self.tied is None:
            return values
        others = function(self.tied.base)
        return np.vstack([values, values[0] + others - others[0]])

    @cached_property
    def _kept(self) -> list[ShiftableMoments]:
        assert self.maximum.curvature
        return list(self._propagator.of_perturbations(self.maximum.curvature.perturbations))

    def _perturbations(self) -> Iterator[ShiftableMoments]:
        assert self.maximum.curvature
        if self.problem.p > 60 and not self.problem.shifts:  # too large to keep
            return self._propagator.of_perturbations(self.maximum.curvature.perturbations)
        return iter(self._kept)

    @property
    def deltas(self) -> list[float]:
        return [
            each.delta if isinstance(each.delta, float) else 0.0 for each in self.problem.shifts
        ]

    @property
    def moments(self) -> Moments:
        """A batch: the estimate, then its ties."""
        return self._points.moments(self.deltas)

    def measure(
        self, function: Callable[[Moments], np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """The estimate, the standard error and the values at the ties, of a vector function."""
        values, perturbations = self.at_ties(function), None
        if self.maximum.curvature:
            perturbations = (function(each.moments(self.deltas)) for each in self._perturbations())
        return (
            values[0],
            standard_errors(values[0], perturbations),
            values if len(values) > 1 else None,
        )

    def describe(self, target: Target, prob: float, grid: Sequence[Deltas] = ()) -> pd.DataFrame:
        """estimate, se, lower, upper and identified: one row, or one for each set of deltas."""
        base, grid, perturbations = self._points.base, grid or [self.deltas], None
        positions = target.positions(base)
        values = np.hstack([self.at_ties(lambda m: target.evaluate(m)[:, None], at) for at in grid])
        if self.maximum.curvature:
            perturbations = (
                np.column_stack([target.evaluate(few.moments(at)) for at in grid])
                for few in (each.only(positions) for each in self._perturbations())
            )
        se, ties = standard_errors(values[0], perturbations), values if len(values) > 1 else None
        return describe_estimates(
            values[0], se, ties, prob, self.scale_of(target), target.offset(base)
        )

    def scale_of(self, target: Target) -> str:
        if isinstance(target, Mean) and isinstance(self.problem.types.get(target.column), Binary):
            return "logit"
        return "fisher" if isinstance(target, Corr) else "plain"

    @cached_property
    def _headline(self) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        with progress("Computing standard errors"):
            return self.measure(headline)

    def statistic(self, name: str) -> np.ndarray:
        """A column of `headline`. Estimates alone do not wait for the standard errors."""
        if name == "estimate" and not (self.maximum.ties or self.tied):
            return headline(self.moments)[0] + headline_offsets(self.moments)
        return self.headline(0.95)[name].to_numpy()

    def headline(self, prob: float) -> pd.DataFrame:
        """A row per mean, SD and correlation, with its fraction of missing information."""
        problem, p = self.problem, self.problem.p
        estimate, se, _ = self._headline
        scales = [self.scale_of(Mean(name)) for name in problem.columns] + ["log"] * p
        scales += ["fisher"] * (len(estimate) - 2 * p)
        table = describe_estimates(
            *self._headline, prob, np.array(scales), headline_offsets(self.moments)
        )

        sd, r, (a, b) = estimate[p : 2 * p], estimate[2 * p :], np.triu_indices(p, 1)
        if_complete = np.r_[sd**2, sd**2 / 2, (1 - r**2) ** 2] / problem.n
        # That variance is the one of a normal column, so it says nothing of the other types.
        normal = np.array([name not in problem.types for name in problem.columns])
        normal = np.r_[normal, normal, normal[a] & normal[b]] & table["identified"]
        with np.errstate(divide="ignore", invalid="ignore"):
            table.insert(
                4, "fmi", np.where(normal, (1 - if_complete / se**2).clip(0).round(6), np.nan)
            )
        return table.set_axis(headline_labels(problem.columns))


def estimate(
    problem: Problem, exploration: Exploration, *, asked: bool = True
) -> MaximumLikelihood:
    """Raises NoMaximumError, with the reason, where FIML has no answer."""
    for mechanism in problem.mechanisms:
        name, value = assumed_value(mechanism)
        if isinstance(value, Normal):
            raise NoMaximumError(
                f"FIML takes no prior, and the {name} of {mechanism.column!r} has one. "
                "Give it a number, or use the posterior."
            )
    for _, j in problem.shift_cells:
        if problem.discrete[j]:
            raise NoMaximumError(
                f"FIML is not available for a Shift of the categorical column "
                f"{problem.columns[j]!r}. Use the posterior."
            )
    if exploration.failure and not problem.discrete.any():
        raise type(exploration.failure)(*exploration.failure.args)
    if problem.is_plain:
        assert exploration.maximum
        return MaximumLikelihood(problem, exploration, exploration.maximum)
    separated = separations(problem)
    if any(each.is_complete for each in separated):
        raise NoMaximumError(f"FIML does not exist. {' '.join(each.message for each in separated)}")
    try:
        with progress("Maximising the likelihood"):
            return MaximumLikelihood(
                problem, exploration, quasi_newton.maximise(problem, exploration, asked=asked)
            )
    except NoMaximumError as error:
        raise type(error)(" ".join([str(error), *(each.message for each in separated)])) from None


def estimate_or_reason(
    problem: Problem, exploration: Exploration, *, asked: bool = False
) -> MaximumLikelihood | str:
    try:
        return estimate(problem, exploration, asked=asked)
    except NoMaximumError as error:
        return str(error)
