"""The posterior of a structural model: the usual one, with θ behind each draw."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bayes_missing.bayes.diagnostics import Diagnostics
from bayes_missing.bayes.run import Run
from bayes_missing.bayes.settings import Sampler
from bayes_missing.errors import DataError, NoMaximumError
from bayes_missing.groups.posterior import GroupedPosterior, Runs
from bayes_missing.inference.companion import Companion
from bayes_missing.inference.maximum_likelihood import MaximumLikelihood
from bayes_missing.inference.moment_draws import MomentDraws, assumed_slopes
from bayes_missing.inference.posterior import Posterior
from bayes_missing.inference.propagation import Propagator
from bayes_missing.inference.protocol import Unavailable
from bayes_missing.inference.stretching import needs_row_sample
from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.ml.exploration import Exploration
from bayes_missing.model.moments import Moments
from bayes_missing.model.problem import Problem
from bayes_missing.runtime.seeds import Seed, Stream
from bayes_missing.runtime.threads import one_blas_thread
from bayes_missing.structural.estimate import (
    StructuralEstimate,
    estimate_structural,
    explore_groups,
    refuse_indicators,
    unrestricted,
)
from bayes_missing.structural.model import StructuralModel
from bayes_missing.structural.population import StructuralMoments, as_widened, structural_blank
from bayes_missing.structural.preparation import structural_model
from bayes_missing.structural.sampling.runs import StructuralRun, sample_theta
from bayes_missing.targets.quantities import Quantities


@dataclass(frozen=True, eq=False)
class JointLikelihood:
    """The likelihood's side of all the groups together, computed on first use."""

    model: StructuralModel

    @cached_property
    def explorations(self) -> list[Exploration]:
        return explore_groups(self.model)

    @cached_property
    @one_blas_thread
    def ml(self) -> StructuralEstimate | Unavailable:
        is_needed = self.model.problem.design is not None
        try:
            return estimate_structural(self.model, self.explorations, asked=is_needed)
        except NoMaximumError as error:
            return Unavailable(str(error))


@dataclass(frozen=True, eq=False)
class StructuralCompanion(Companion):
    joint: JointLikelihood = field(kw_only=True)
    group: int | None = field(kw_only=True)

    @cached_property
    def exploration(self) -> Exploration:
        if self.problem.group_rows:
            return super().exploration
        return self.joint.explorations[self.group or 0]

    @cached_property
    def ml(self) -> MaximumLikelihood | Unavailable:
        whole = self.joint.ml
        if self.group is None or isinstance(whole, Unavailable):
            return whole
        return whole.by_group[self.group]


@dataclass(frozen=True, eq=False)
class StructuralDraws(MomentDraws):
    companion: StructuralCompanion

    def ratios(self, quantities: Quantities, ordered: np.ndarray) -> np.ndarray:
        """A parameter has no sandwich but FIML's."""
        companion = self.companion
        if (
            quantities.reads_parameters
            and needs_row_sample(companion)
            and not companion.problem.design
        ):
            return np.ones(len(ordered))
        return super().ratios(as_widened(companion.joint.model, quantities), ordered)


@dataclass(frozen=True, eq=False)
class JointDraws:
    """The draws of θ, and all that follows from them for every group."""

    likelihood: JointLikelihood
    sampler: Sampler
    seed: int
    run: StructuralRun

    @property
    def model(self) -> StructuralModel:
        return self.likelihood.model

    @property
    def thetas(self) -> np.ndarray:
        """Of the flattened chains."""
        return self.run.thetas.reshape(-1, self.model.size)

    @cached_property
    def runs(self) -> list[Run]:
        """Each group's draws as the usual parameters."""
        shape, found = self.run.thetas.shape[:2], []
        for g in range(len(self.model.parts)):
            parts = (x.reshape(*shape, *x.shape[1:]) for x in self.model.implied(self.thetas, g))
            found.append(Run(Parameters(*parts), self.run.statistics, self.run.diagnostics))
        return found

    @cached_property
    def moments(self) -> StructuralMoments:
        model, sources = self.model, []
        for part, run in zip(model.parts, self.runs, strict=True):
            sets = run.parameters.flat()
            typical = Parameters(*(values.mean(axis=0) for values in sets))
            propagator = Propagator(part, typical, anchored=part.spec.robust == "auto")
            sources.append(propagator.of_draws(sets, self._generator(part, Stream.ROWS)))
        rng = self._generator(model.problem, Stream.ROWS)
        shares = rng.dirichlet(model.grouping.sizes if sources[1:] else [1.0], len(self.thetas))
        return StructuralMoments(model, self.thetas, sources, shares)

    def _generator(self, problem: Problem, stream: Stream) -> np.random.Generator:
        return Seed(self.seed, problem.fingerprint).generator(stream)

    @cached_property
    def posterior(self) -> "StructuralPosterior":
        """Of everyone."""
        problem = self.model.problem
        if not problem.group_rows:
            return self._of_one(problem, None)
        parts = [self._of_one(part, g) for g, part in enumerate(self.model.parts)]
        companion = StructuralCompanion(problem, joint=self.likelihood, group=None)
        runs = Runs(problem, self.runs)
        return StructuralGroups(
            companion, self.sampler, self.seed, runs, joint=self, parts=[*parts]
        )

    def _of_one(self, problem: Problem, group: int | None) -> "StructuralPosterior":
        companion = StructuralCompanion(problem, joint=self.likelihood, group=group)
        run = self.runs[group or 0]
        return StructuralPosterior(companion, self.sampler, self.seed, run, joint=self, group=group)


@dataclass(frozen=True, eq=False)
class StructuralPosterior(Posterior):
    """Of a model without groups, or of one `group`."""

    joint: JointDraws = field(kw_only=True)
    group: int | None = field(default=None, kw_only=True)

    @property
    def diagnostics(self) -> Diagnostics:
        return self.joint.run.diagnostics

    @cached_property
    def blank(self) -> Moments:
        return structural_blank(self.joint.model, self.group, is_posterior=True)

    @cached_property
    def deltas(self) -> np.ndarray:
        if self.group is None:
            return Posterior.deltas.func(self)  # type: ignore[attr-defined]  # not that of groups
        return self.joint.posterior.deltas[self.joint.model.own_shifts[self.group]]

    @cached_property
    def population(self) -> MomentDraws:
        joint, source = self.joint, self.joint.moments
        if self.group is not None:
            source = source.of_group(self.group, list(joint.posterior.deltas))
        pairs = zip(joint.model.parts, joint.runs, strict=True)
        slopes = np.vstack([assumed_slopes(part, run.parameters) for part, run in pairs])
        assert isinstance(self.companion, StructuralCompanion)
        return StructuralDraws(self.companion, source, self.deltas, self.shape, None, slopes=slopes)

    def refitted(self, problem: Problem) -> Posterior:
        if self.group is not None:
            raise DataError(
                "The groups of a `model` are fitted together, so one cannot be fitted again on its "
                "own. Ask the whole fit, with `group=` in the target."
            )
        return sample_structural(problem, self.sampler, self.seed)

    def taking(self, indicators: tuple[Hashable, ...]) -> Posterior:
        return refuse_indicators(indicators) if indicators else self


@dataclass(frozen=True, eq=False, kw_only=True)
class StructuralGroups(StructuralPosterior, GroupedPosterior):  # type: ignore[misc]
    """Of everyone, in a model with groups."""

    @cached_property
    def shares(self) -> np.ndarray:
        return self.joint.moments.shares


@one_blas_thread
def sample_structural(problem: Problem, sampler: Sampler, seed: int) -> StructuralPosterior:
    likelihood = JointLikelihood(structural_model(problem))
    if problem.design:
        StructuralCompanion(problem, joint=likelihood, group=None).for_design()  # or it refuses
    model, stream = likelihood.model, Seed(seed, problem.fingerprint).sequence(Stream.SAMPLER)
    run = sample_theta(model, unrestricted(model, likelihood.explorations), sampler, stream)
    return JointDraws(likelihood, sampler, seed, run).posterior
