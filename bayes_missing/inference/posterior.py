"""The posterior of a problem, and of any function of its moments."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bayes_missing.bayes.diagnostics import Diagnostics
from bayes_missing.bayes.run import Run
from bayes_missing.bayes.sampling import sample
from bayes_missing.bayes.settings import Sampler
from bayes_missing.errors import ConvergenceWarning, announce
from bayes_missing.inference.companion import Companion
from bayes_missing.inference.corrected import CorrectedEstimate
from bayes_missing.inference.fitted import Fitted
from bayes_missing.inference.margins import Margins
from bayes_missing.inference.moment_draws import (
    MomentDraws,
    assumed_slopes,
)
from bayes_missing.inference.propagation import Propagator
from bayes_missing.inference.shift import ShiftableMoments
from bayes_missing.inference.stretching import residual_inflation
from bayes_missing.inference.ties import tied_points
from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.ml.exploration import Exploration, explore
from bayes_missing.model.moments import Moments
from bayes_missing.model.normal import Normal
from bayes_missing.model.population import blank_moments
from bayes_missing.model.problem import Problem
from bayes_missing.preparation.assemble import with_indicators
from bayes_missing.runtime.seeds import Seed, Stream
from bayes_missing.targets.quantities import Quantities
from bayes_missing.wording import listed


@dataclass(frozen=True, eq=False)
class Posterior(Fitted):
    """The posterior of a jointly normal model, whose parameters give the moments."""

    companion: Companion
    sampler: Sampler
    seed: int
    run: Run
    stored: MomentDraws | None = None  # of a saved fit, which must not be drawn again
    stored_corrected: ShiftableMoments | None = field(default=None, kw_only=True)  # likewise
    _refits: dict[tuple[Hashable, ...], "Posterior"] = field(default_factory=dict)

    @property
    def problem(self) -> Problem:
        return self.companion.problem

    @property
    def exploration(self) -> Exploration:
        return self.companion.exploration

    @property
    def shape(self) -> tuple[int, ...]:
        """(chain, draw)."""
        return self.run.parameters.cov.shape[:2]

    @property
    def diagnostics(self) -> Diagnostics:
        return self.run.diagnostics

    @cached_property
    def blank(self) -> Moments:
        return blank_moments(self.problem)

    def margins(self, quantities: Quantities, *, widen: bool = True) -> Margins:
        return self.reported.margins(quantities, widen=widen)

    def reduced_to(self, quantities: Quantities) -> MomentDraws:
        return self.reported.only(quantities.positions)

    @cached_property
    def typical(self) -> Parameters:
        """The mean of the parameters."""
        return Parameters(*(part.mean(axis=(0, 1)) for part in self.run.parameters))

    def spaced(self, count: int, rng: np.random.Generator | None = None) -> np.ndarray:
        """At most `count` positions in the flattened chains, as far apart as they can be."""
        count = min(count, self.size)
        start = rng.random() if rng else 0.0
        return ((np.arange(count) + start) * self.size / count).astype(int)

    @cached_property
    def reported(self) -> MomentDraws:
        """The draws behind every reported number: those of `population`, corrected if need be."""
        source = self.stored_corrected
        if source is None:
            if not isinstance(found := self.companion.correction, CorrectedEstimate):
                return self.population
            move = found.correction.move
            propagator = Propagator(
                self.problem, move.applied(self.typical), anchored=True, is_corrected=True
            )
            sets = move.applied(self.run.parameters.flat())
            source = propagator.of_draws(sets, self.generator(Stream.ROWS))
        return replace(self.population, companion=self.companion.corrected, source=source)

    @cached_property
    def population(self) -> MomentDraws:
        """The model's own draws."""
        if self.stored:
            return self.stored
        propagator = Propagator(
            self.problem, self.typical, anchored=self.problem.spec.robust == "auto"
        )
        source = propagator.of_draws(self.run.parameters.flat(), self.generator(Stream.ROWS))
        tied = tied_points(self.problem, self.exploration)
        return MomentDraws(
            self.companion,
            source,
            self.deltas,
            self.shape,
            tied,
            slopes=assumed_slopes(self.problem, self.run.parameters),
        )

    @cached_property
    def deltas(self) -> np.ndarray:
        """(shift, draw of the flattened chains). The data say nothing of a delta."""
        if self.stored:
            return self.stored.deltas
        deltas = self.generator(Stream.DELTA).standard_normal((len(self.problem.shifts), self.size))
        for row, (_, delta, _) in zip(deltas, self.problem.shifts, strict=True):
            row[:] = delta.mean + delta.sd * row if isinstance(delta, Normal) else delta
        return deltas

    @cached_property
    def moments(self) -> Moments:
        """The model's own joint draws, with leading axes (chain, draw)."""
        return self.population.source.moments(list(self.deltas)).reshaped(*self.shape)

    def refitted(self, problem: Problem) -> "Posterior":
        """The same table under another prior, or other values of its mechanisms."""
        return posterior(problem, self.exploration, self.sampler, self.seed)

    def recoded(self, problem: Problem) -> "Posterior":
        """The same rows with other types, which need a new exploration."""
        return posterior(problem, explore(problem), self.sampler, self.seed)

    def residual_inflation(self, quantities: Quantities) -> np.ndarray:
        """By what factor the prior makes each one's variance too small."""
        return residual_inflation(self.problem, quantities)

    def taking(self, indicators: tuple[Hashable, ...]) -> "Posterior":
        """The fit in which those columns of two categories are zeros and ones."""
        if indicators and indicators not in self._refits:
            problem = replace(
                with_indicators(self.problem, indicators), fingerprint=self.problem.fingerprint
            )
            refit = self.recoded(problem)
            self._refits[indicators] = refit
            if not refit.run.diagnostics.ok:
                text = f"With {listed(indicators)} as 0 and 1: {refit.run.diagnostics!r}"
                announce([ConvergenceWarning(text)])
        return self._refits.get(indicators, self)


def posterior(problem: Problem, exploration: Exploration, sampler: Sampler, seed: int) -> Posterior:
    companion = Companion(problem, exploration)
    if problem.design:
        companion.for_design()  # refuses before sampling
    stream = Seed(seed, problem.fingerprint).sequence(Stream.SAMPLER)
    run = sample(problem, exploration, sampler, stream)
    return Posterior(companion, sampler, seed, run)
