"""The posterior of a chain of regressions, and of any target."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_missing.bayes.settings import Sampler
from bayes_missing.factored.coefficients import Coefficients, Margins
from bayes_missing.factored.model import FactoredModel
from bayes_missing.factored.population import Population
from bayes_missing.factored.questions import as_function
from bayes_missing.factored.sampling import Sample, sample
from bayes_missing.model.problem import Problem
from bayes_missing.runtime.seeds import Seed, Stream
from bayes_missing.targets.quantities import of_target
from bayes_missing.targets.target import Target


@dataclass(frozen=True, eq=False)
class FactoredPosterior:
    model: FactoredModel
    sampler: Sampler
    seed: int
    sample: Sample

    @property
    def problem(self) -> Problem:
        return self.model.problem

    def stream(self, use: Stream, seed: int | None = None) -> np.random.SeedSequence:
        return Seed(self.seed if seed is None else seed, self.problem.fingerprint).sequence(use)

    @cached_property
    def coefficients(self) -> Coefficients:
        return Coefficients(self.model, self.sample)

    @cached_property
    def population(self) -> Population:
        return Population(self.model, self.sample, self.stream(Stream.ROWS))

    @cached_property
    def shifts(self) -> np.ndarray:
        return self.model.shifts(self.problem)

    @cached_property
    def cells(self) -> np.ndarray:
        """(completion, gap), as a `Table` holds them, under the mechanism."""
        chains, kept, gaps = self.sample.cells.shape
        return self.model.recorded(self.sample.cells.reshape(chains * kept, gaps)) + self.shifts

    def margins(self, target: Target, shifts: np.ndarray | None = None) -> Margins:
        """Under the fit's own shifts, unless others are given."""
        shifts = self.shifts if shifts is None else shifts
        if function := as_function(target, self.model):
            return self.coefficients.margins(function, shifts)
        draws = self.population.draws(of_target(target, self.population.blank), shifts)
        return Margins(draws, np.array([self.population.ratio]))


def factored_posterior(model: FactoredModel, sampler: Sampler, seed: int) -> FactoredPosterior:
    stream = Seed(seed, model.problem.fingerprint).sequence(Stream.SAMPLER)
    return FactoredPosterior(model, sampler, seed, sample(model, sampler, stream))
