"""Carry the uncertainty of the parameters, and of the rows, to the population's moments."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayes_missing.inference.shift import ShiftableMoments, Shifter, latent_cells
from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.ml.maximum import STEP
from bayes_missing.model.population import Population
from bayes_missing.model.problem import Problem

# Past this many rows, normal noise stands in for the bootstrap. Covariates always get the real
# one, which keeps their covariance matrix valid however rare a category is.
BOOTSTRAP_ROWS = 500


class Propagator:
    """Maps flat batches of parameters near `typical` to mixtures."""

    def __init__(self, problem: Problem, typical: Parameters) -> None:
        self.problem, self.typical = problem, typical
        self.population = Population(problem, typical)
        self.shifter = None
        self._blend: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None
        if problem.shifts:
            self.shifter = Shifter(problem, typical, self.population.moments(typical.flat())[0])

    def exact(self, sets: Parameters) -> ShiftableMoments:
        """With the rows taken as the population: for point estimates."""
        mixture = ShiftableMoments(self.problem, *self.population.moments(sets))
        if self.shifter is None:
            return mixture
        sums, scored = self.shifter.responses(sets)
        return self.shifter.mixture(mixture, sums, np.zeros_like(scored))

    def of_draws(self, sets: Parameters, rng: np.random.Generator) -> ShiftableMoments:
        """For posterior draws. The rows vary by the Bayesian bootstrap (Rubin 1981)."""
        return self.of_row_errors(sets, self._bootstrap(len(sets.cov), rng), rng)

    def of_row_errors(
        self, sets: Parameters, row_errors: np.ndarray, rng: np.random.Generator
    ) -> ShiftableMoments:
        """The first call must have a whole posterior sample, which sets the scale of later ones."""
        on_covariates, on_shifts = self._split(row_errors)
        mixture = ShiftableMoments(self.problem, *self.population.moments(sets, on_covariates))
        if self.shifter is None:
            return mixture
        sums, scored = self.shifter.responses(sets)
        if self._blend is None:
            centre = scored.mean(axis=0)
            self._blend = centre, *self.shifter.blend([(scored - centre) / np.sqrt(len(scored))])
        centre, follow, add = self._blend
        mixture = self.shifter.mixture(mixture, sums, (scored - centre) @ follow + on_shifts @ add)
        return replace(mixture, latent=latent_cells(self.problem, sets, rng))

    def of_perturbations(
        self, perturbations: Callable[[], Iterator[Parameters]]
    ) -> Iterator[ShiftableMoments]:
        """For FIML: mixtures `STEP` standard errors away, along each source of error in turn."""
        row_errors = STEP * self.noise_root
        on_covariates, on_shifts = self._split(row_errors)
        unmoved = self.typical.flat().at(np.zeros(len(row_errors), int))
        if self.shifter is None:
            yield from map(self.exact, perturbations())
            if len(row_errors):
                yield ShiftableMoments(
                    self.problem, *self.population.moments(unmoved, on_covariates)
                )
            return
        sums, scored = self.shifter.responses(self.typical.flat())
        responses = [self.shifter.responses(sets) for sets in perturbations()]
        follow, add = self.shifter.blend((moved - scored) / STEP for _, moved in responses)
        for sets, (moved_sums, moved) in zip(perturbations(), responses, strict=True):
            mixture = ShiftableMoments(self.problem, *self.population.moments(sets))
            yield self.shifter.mixture(mixture, moved_sums, (moved - scored) @ follow)
        mixture = ShiftableMoments(self.problem, *self.population.moments(unmoved, on_covariates))
        yield self.shifter.mixture(mixture, sums.repeat(len(row_errors), axis=0), on_shifts @ add)

    def _split(self, row_errors: np.ndarray) -> list[np.ndarray]:
        return np.hsplit(
            row_errors, [row_errors.shape[1] - len(self.shifter.mean if self.shifter else ())]
        )

    @cached_property
    def _contributions(self) -> np.ndarray:
        parts = [self.population.contributions()]
        if self.shifter:
            by_row = np.vstack(self.problem.gather(self.shifter.contributions))
            parts.append(by_row - self.shifter.mean)
        return np.hstack(parts)

    @cached_property
    def noise_root(self) -> np.ndarray:
        """Rows whose cross-products are the covariance of the contributions' means."""
        if self.population.q > 1:
            return np.linalg.qr(self._contributions, mode="r") / self.problem.rows
        if self.shifter is None:
            return np.empty((0, 0))
        values, vectors = np.linalg.eigh(self.shifter.covariance)
        return (vectors * np.sqrt(values.clip(0))) @ vectors.T

    def _bootstrap(self, count: int, rng: np.random.Generator) -> np.ndarray:
        rows = self.problem.rows
        if self.population.q == 1 and (self.shifter is None or rows > BOOTSTRAP_ROWS):
            return rng.standard_normal((count, len(self.noise_root))) @ self.noise_root
        batches = []
        for part in np.array_split(np.arange(count), 1 + count * rows // 10**6):
            weights = rng.standard_exponential((len(part), rows))
            batches.append(weights @ self._contributions / weights.sum(axis=1, keepdims=True))
        return np.concatenate(batches)
