"""The two-level posterior, and that of any function of its moments."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayes_missing.bayes.settings import Sampler
from bayes_missing.correction.two_levels import LevelCorrection
from bayes_missing.errors import NoMaximumError
from bayes_missing.inference.companion import Companion
from bayes_missing.inference.fitted import Fitted
from bayes_missing.inference.moment_draws import MomentDraws
from bayes_missing.inference.posterior import Posterior
from bayes_missing.inference.protocol import Unavailable
from bayes_missing.inference.stretching import ratios_to
from bayes_missing.inference.widening import Z, normal_width
from bayes_missing.model.problem import Problem
from bayes_missing.multilevel.components import Components
from bayes_missing.multilevel.corrected import level_correction, moved
from bayes_missing.multilevel.estimate import TwoLevelErrors, TwoLevelEstimate, estimate_two_levels
from bayes_missing.multilevel.moments import LevelMoments, level_moments
from bayes_missing.multilevel.quantities import require_defined
from bayes_missing.multilevel.sampling import sample
from bayes_missing.multilevel.shift import ShiftMoments, shift_moments, shiftable, with_latent_shift
from bayes_missing.preparation.assemble import as_recorded
from bayes_missing.runtime.seeds import Seed, Stream
from bayes_missing.targets.quantities import Quantities
from bayes_missing.targets.scales import on_scales
from bayes_missing.targets.target import Target


def _if_possible(problem: Problem) -> TwoLevelEstimate | Unavailable:
    try:
        return estimate_two_levels(problem)
    except NoMaximumError as error:
        return Unavailable(str(error))


class TwoLevelCompanion(Companion):
    @cached_property
    def ml(self) -> TwoLevelEstimate | Unavailable:  # type: ignore[override]
        return _if_possible(self.problem)

    @cached_property
    def plain_ml(self) -> TwoLevelEstimate | Unavailable:
        """Under MAR, with categories as numbers. Its scores show the shape of the data."""
        if not (self.problem.types or self.problem.mechanisms):
            return self.ml
        return _if_possible(as_recorded(self.problem.table, self.problem.spec))

    def _correct(self) -> LevelCorrection | Unavailable | None:
        return level_correction(self.problem)

    def errors(self, quantities: Quantities) -> TwoLevelErrors | None:
        """Those of `plain_ml`, if it exists and intervals are to allow for the data's shape."""
        if self.problem.spec.robust and isinstance(self.plain_ml, TwoLevelEstimate):
            return self.plain_ml.errors(quantities)
        return None

    def residual_inflation(self, quantities: Quantities) -> np.ndarray:
        """By what factor the prior makes each one's variance too small."""
        if (errors := self.errors(quantities)) is None:
            return np.ones(len(quantities.labels))
        return self.problem.spec.prior.residual_inflation(errors.units, quantities.predictors)


class LevelDraws(MomentDraws):
    companion: TwoLevelCompanion

    def ratios(self, quantities: Quantities, ordered: np.ndarray) -> np.ndarray:
        """The posterior has the tails that few clusters call for, so only the shape is added."""
        problem = self.companion.problem
        ones = np.ones(len(ordered))
        if (errors := self.companion.errors(quantities)) is None:
            return ones
        ratios = errors.sandwich
        if problem.spec.robust == "auto":
            slope = on_scales("slope", quantities.scales, errors.estimate)
            if_normal = normal_width(errors.units, quantities.predictors).stretch
            with np.errstate(invalid="ignore"):  # an estimate at the end of its range has no width
                needed = Z * errors.model_se * slope * if_normal
            # A posterior that is already wider than normal data need has less to make up.
            shortfall = ratios_to(needed, ordered, quantities.scales).clip(max=1)
            inflation = self.companion.residual_inflation(quantities)
            ratios = (errors.shape * shortfall).clip(np.sqrt(inflation))
        return np.where(problem.discrete[quantities.columns].any(axis=1), ones, ratios)


@dataclass(frozen=True, eq=False, kw_only=True)
class CorrectedLevelDraws(MomentDraws):
    """Its draws hold the correction's error, and are stretched as far as the model's own."""

    of_model: MomentDraws

    def only(self, positions: Sequence[int]) -> "CorrectedLevelDraws":
        return replace(
            self, source=self.source.only(positions), of_model=self.of_model.only(positions)
        )

    def ratios(self, quantities: Quantities, ordered: np.ndarray) -> np.ndarray:
        own_draws = self.of_model.margins(quantities, widen=False).ordered
        return self.of_model.ratios(quantities, own_draws)


@dataclass(frozen=True, eq=False)
class TwoLevelPosterior(Posterior):
    """The parameters of its `run` are `Components`."""

    companion: TwoLevelCompanion
    stored_shifts: ShiftMoments | None = None  # of a saved fit, which must not be drawn again
    shifts_categories: bool = True  # False in format 2, whose draws are those of the mixture
    stored_components: Components | None = None  # the corrected ones of a saved fit

    @property
    def components(self) -> Components:
        return self.run.parameters  # type: ignore[return-value]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.components.mean.shape[:2]

    @cached_property
    def shifts(self) -> ShiftMoments | None:
        if self.stored_shifts or not self.problem.shifts:
            return self.stored_shifts
        return shift_moments(self.problem, self.components.flat(), self.generator(Stream.ROWS))

    @cached_property
    def population(self) -> MomentDraws:
        if self.stored:
            return self.stored
        source = self._moments_of(self.components.flat())
        return LevelDraws(self.companion, source, self.deltas, self.shape, None)

    @cached_property
    def corrected_components(self) -> Components | None:
        """The flattened chains after the correction, if there is one."""
        if self.stored_components is not None:
            return self.stored_components
        if not isinstance(found := self.companion.correction, LevelCorrection):
            return None
        return moved(self.components.flat(), found, self.generator(Stream.ROWS).spawn(1)[0])

    @cached_property
    def reported(self) -> MomentDraws:
        plain = self.population
        if self.corrected_components is None:
            return plain
        source = self._moments_of(self.corrected_components)
        return CorrectedLevelDraws(
            self.companion,
            source,
            plain.deltas,
            self.shape,
            None,
            plain.saved_ratios,
            of_model=plain,
        )

    def _moments_of(self, sets: Components) -> LevelMoments:
        source = level_moments(self.problem, sets)
        if self.shifts:
            source = shiftable(source, sets, self.shifts)
            if self.shifts_categories:
                source = with_latent_shift(source, sets, self.generator(Stream.CELLS))
        return source

    def refitted(self, problem: Problem) -> "TwoLevelPosterior":
        return two_level_posterior(problem, self.sampler, self.seed)

    def recoded(self, problem: Problem) -> "TwoLevelPosterior":
        return self.refitted(problem)

    def residual_inflation(self, quantities: Quantities) -> np.ndarray:
        return self.companion.residual_inflation(quantities)

    def answering(self, target: Target) -> tuple[Fitted, Quantities]:
        require_defined(self.problem, target)
        return super().answering(target)


def two_level_posterior(problem: Problem, sampler: Sampler, seed: int) -> TwoLevelPosterior:
    run = sample(problem, sampler, Seed(seed, problem.fingerprint).sequence(Stream.SAMPLER))
    return TwoLevelPosterior(TwoLevelCompanion(problem), sampler, seed, run)
