"""Carry the uncertainty of the parameters, and of the rows, to the population's moments."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayes_missing.inference.shift import (
    ErrorParts,
    ShiftableMoments,
    Shifter,
    latent_cells,
    with_latent_shift,
)
from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.ml.maximum import STEP, Curvature
from bayes_missing.model.population import Population
from bayes_missing.model.problem import Problem

# Past this many rows, normal noise stands in for the bootstrap. Covariates always get the real
# one, which keeps their covariance matrix valid however rare a category is.
BOOTSTRAP_ROWS = 500


class Reference(NamedTuple):
    """What a posterior sample says of the score's part in a shift's error."""

    centre: np.ndarray
    parts: ErrorParts


def _reference(shifter: Shifter, scored: np.ndarray) -> Reference:
    centre = scored.mean(axis=0)
    return Reference(centre, shifter.split_error([(scored - centre) / np.sqrt(len(scored))]))


class Propagator:
    """Maps flat batches of parameters near `typical` to the population's moments."""

    def __init__(
        self,
        problem: Problem,
        typical: Parameters,
        *,
        anchored: bool = False,
        is_corrected: bool = False,
    ) -> None:
        self.problem, self.typical = problem, typical
        self.population = Population(problem, typical, anchored=anchored)
        self.shifter = None
        if problem.shifts:
            moments = self.population.moments(typical.flat())[0]
            self.shifter = Shifter(problem, typical, moments)
            if is_corrected:
                self.shifter.reconcile(moments)

    def exact(self, sets: Parameters) -> ShiftableMoments:
        """With the rows taken as the population: for point estimates."""
        unshifted = self._unshifted(sets)
        if self.shifter is None:
            return unshifted
        sums, scored = self.shifter.responses(sets)
        return self.shifter.shiftable(unshifted, sums, np.zeros_like(scored))

    def of_draws(
        self,
        sets: Parameters,
        rng: np.random.Generator,
        row_errors: np.ndarray | None = None,
        reference: Reference | None = None,
    ) -> ShiftableMoments:
        """For posterior draws. The rows vary by the Bayesian bootstrap (Rubin 1981).

        A draw on its own needs its `row_errors`, and the `reference` of a whole sample.
        """
        if row_errors is None:
            row_errors = self._bootstrap(len(sets.cov), rng)
        on_covariates, on_shifts = self._split(row_errors)
        unshifted = self._unshifted(sets, on_covariates)
        if self.shifter is None:
            return unshifted
        sums, scored = self.shifter.responses(sets)
        centre, parts = reference or _reference(self.shifter, scored)
        error = (scored - centre) @ parts.from_score + on_shifts @ parts.from_noise
        shiftable = self.shifter.shiftable(unshifted, sums, error)
        shiftable = replace(shiftable, latent=latent_cells(self.problem, sets, rng))
        # The shift is solved at the centre of these draws, which for a lone one is itself.
        return with_latent_shift(shiftable, sets, sets.at(0) if reference else self.typical, rng)

    def reference(self, sets: Parameters) -> Reference | None:
        """Of a whole posterior sample; None without a shift, where none is needed."""
        if self.shifter is None:
            return None
        return _reference(self.shifter, self.shifter.responses(sets)[1])

    def by_source(self, curvature: Curvature) -> Iterator[ShiftableMoments]:
        """For FIML: moments `STEP` standard errors away, in the parameters and then in the rows."""
        yield from map(self.exact, curvature.perturbations())
        if len(self.noise_root):
            yield self._by_rows(None)

    def by_model(self, curvature: Curvature) -> Iterator[ShiftableMoments]:
        """The same under a shift, with the rows' error split so that the two are independent."""
        assert self.shifter
        scored = self.shifter.responses(self.typical.flat())[1]
        responses = [self.shifter.responses(sets) for sets in curvature.perturbations()]
        parts = self.shifter.split_error((moved - scored) / STEP for _, moved in responses)
        for sets, (sums, moved) in zip(curvature.perturbations(), responses, strict=True):
            error = (moved - scored) @ parts.from_score
            yield self.shifter.shiftable(self._unshifted(sets), sums, error)
        yield self._by_rows(parts.from_noise)

    def row_loadings(self, piece: Problem) -> np.ndarray:
        """How far each row of a piece moves the means over rows, along each row of `noise_root`."""
        if self.population.q > 1:  # such a table is one piece
            contributions = self._contributions
        elif self.shifter:
            centred = self.shifter.contributions(piece) - self.shifter.mean
            contributions = centred * piece.relative_weights[:, None]
        else:
            return np.empty((piece.rows, 0))
        return contributions @ np.linalg.pinv(self.noise_root, rtol=1e-7) / self.problem.rows

    def _unshifted(
        self, sets: Parameters, row_errors: np.ndarray | None = None
    ) -> ShiftableMoments:
        return ShiftableMoments(self.problem, *self.population.moments(sets, row_errors))

    def _by_rows(self, from_noise: np.ndarray | None) -> ShiftableMoments:
        on_covariates, on_shifts = self._split(STEP * self.noise_root)
        typical, count = self.typical.flat(), len(on_shifts)
        unshifted = self._unshifted(typical.at(np.zeros(count, int)), on_covariates)
        if self.shifter is None:
            return unshifted
        sums = self.shifter.responses(typical)[0].repeat(count, axis=0)
        error = on_shifts if from_noise is None else on_shifts @ from_noise
        return self.shifter.shiftable(unshifted, sums, error)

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
        return np.hstack(parts) * self.problem.relative_weights[:, None]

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
            totals = weights @ self.problem.relative_weights
            batches.append(weights @ self._contributions / totals[:, None])
        return np.concatenate(batches)
