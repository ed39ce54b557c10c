"""The posterior of a problem, and of any function of its moments."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
import pandas as pd

from bayes_missing.arguments import require_count
from bayes_missing.assumptions import Normal, Prior
from bayes_missing.bayes.sampling import Run, sample
from bayes_missing.bayes.settings import Sampler
from bayes_missing.errors import DataError
from bayes_missing.inference.propagation import Propagator
from bayes_missing.inference.shift import ShiftableMoments
from bayes_missing.inference.summaries import describe_draws, withheld
from bayes_missing.inference.ties import tied_points
from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.ml.exploration import Exploration
from bayes_missing.model.moments import Moments, headline, headline_labels, headline_offsets
from bayes_missing.model.problem import Problem
from bayes_missing.targets.target import Target


class Stream(IntEnum):
    """Independent uses of the one seed, so that no result depends on what was asked before."""

    SAMPLER, ROWS, DELTA, CELLS, IMPUTATION, CHECKS = range(6)


def settle_seed(seed: int | None) -> int:
    """The user's seed, or a fresh one that the result records."""
    if seed is None:
        return secrets.randbits(31)
    require_count("seed", seed, 0)
    return int(seed)


def settle_prior(prior: Prior | None) -> Prior:
    return _settle(prior, Prior)


def settle_sampler(sampler: Sampler | None) -> Sampler:
    return _settle(sampler, Sampler)


def _settle[T](value: T | None, kind: type[T]) -> T:
    if not isinstance(value, kind | None):
        name = kind.__name__
        raise DataError(f"`{name.lower()}` must be a bm.{name}(...), not {value!r}.")
    return kind() if value is None else value


def generator(seed: int, stream: Stream) -> np.random.Generator:
    return np.random.default_rng([stream.value, seed])


@dataclass(frozen=True, eq=False)
class Posterior:
    problem: Problem
    exploration: Exploration
    prior: Prior
    sampler: Sampler
    seed: int
    run: Run

    @property
    def shape(self) -> tuple[int, ...]:
        """(chain, draw)."""
        return self.run.parameters.cov.shape[:2]

    @property
    def size(self) -> int:
        """The number of draws in all chains."""
        return int(np.prod(self.shape))

    @property
    def typical(self) -> Parameters:
        """The mean of the parameters."""
        return Parameters(*(part.mean(axis=(0, 1)) for part in self.run.parameters))

    @cached_property
    def mixture(self) -> ShiftableMoments:
        propagator = Propagator(self.problem, self.typical)
        return propagator.of_draws(self.run.parameters.flat(), generator(self.seed, Stream.ROWS))

    @cached_property
    def deltas(self) -> np.ndarray:
        """(shift, draw of the flattened chains). The data say nothing of a delta."""
        shape = (len(self.problem.shifts), self.size)
        deltas = generator(self.seed, Stream.DELTA).standard_normal(shape)
        for row, shift in zip(deltas, self.problem.shifts, strict=True):
            if isinstance(shift.delta, Normal):
                row[:] = shift.delta.mean + shift.delta.sd * row
            else:
                row[:] = shift.delta if isinstance(shift.delta, float) else 0.0
        return deltas

    @cached_property
    def moments(self) -> Moments:
        """With leading axes (chain, draw)."""
        return self.mixture.moments(list(self.deltas)).reshaped(*self.shape)

    @cached_property
    def tied(self) -> ShiftableMoments | None:
        """Points that the recorded values cannot tell apart, if there are any."""
        return tied_points(self.problem, self.exploration)

    def at_ties(self, function: Callable[[Moments], np.ndarray]) -> np.ndarray | None:
        return function(self.tied.moments(list(self.deltas.mean(axis=1)))) if self.tied else None

    def describe(
        self, function: Callable[[Moments], np.ndarray], prob: float, offset: np.ndarray | float
    ) -> pd.DataFrame:
        """mean, sd, median, lower, upper and identified, for each entry of a vector function."""
        table = describe_draws(function(self.moments), prob, offset)
        return withheld(table, self.at_ties(function))

    def describe_target(self, target: Target, prob: float) -> pd.Series:
        offset = target.offset(self.moments)
        table = self.describe(lambda moments: target.evaluate(moments)[..., None], prob, offset)
        return table.drop(columns="identified").iloc[0].rename(target.label)

    @cached_property
    def _headlines(self) -> dict[float, pd.DataFrame]:
        return {}

    def statistic(self, name: str) -> np.ndarray:
        """A column of `headline`."""
        return self.headline()[name].to_numpy()

    def headline(self, prob: float = 0.95) -> pd.DataFrame:
        """A row per mean, SD and correlation."""
        if prob not in self._headlines:
            table = self.describe(headline, prob, headline_offsets(self.moments))
            self._headlines[prob] = table.set_axis(headline_labels(self.problem.columns))
        return self._headlines[prob].copy()

    def spaced(self, count: int, rng: np.random.Generator | None = None) -> np.ndarray:
        """At most `count` positions in the flattened chains, as far apart as they can be."""
        count, start = min(count, self.size), rng.random() if rng else 0.0
        return ((np.arange(count) + start) * self.size / count).astype(int)


def posterior(
    problem: Problem,
    exploration: Exploration,
    prior: Prior | None,
    sampler: Sampler | None,
    seed: int | None,
) -> Posterior:
    prior, sampler, seed = settle_prior(prior), settle_sampler(sampler), settle_seed(seed)
    stream = np.random.SeedSequence([Stream.SAMPLER.value, seed])
    run = sample(problem, exploration, prior, sampler, stream)
    return Posterior(problem, exploration, prior, sampler, seed, run)
