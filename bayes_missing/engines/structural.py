"""Factor, path and growth models: the collapsed engine, with a structure for its moments."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_missing.bayes.settings import Sampler
from bayes_missing.checks.cautions import about_convergence
from bayes_missing.checks.curvature import curve_warnings
from bayes_missing.checks.monotone import dropout_notes
from bayes_missing.engines.collapsed import Collapsed
from bayes_missing.engines.engine import Engine
from bayes_missing.errors import AssumptionWarning, DataError
from bayes_missing.groups.split import in_group
from bayes_missing.inference.estimated import Estimated
from bayes_missing.inference.fitted import Fitted
from bayes_missing.inference.selection import implied_shifts
from bayes_missing.inference.separation import separations
from bayes_missing.ml.exploration import Exploration
from bayes_missing.model.problem import Problem
from bayes_missing.model.spec import Spec
from bayes_missing.structural.cautions import about_growth, about_peak, about_thresholds
from bayes_missing.structural.estimate import (
    StructuralEstimate,
    estimate_structural,
    explore_groups,
    refuse_indicators,
    unrestricted,
)
from bayes_missing.structural.identification import require_identified
from bayes_missing.structural.inference_data import with_parameter_draws
from bayes_missing.structural.population import structural_blank
from bayes_missing.structural.posterior import sample_structural
from bayes_missing.structural.preparation import (
    prepare_structural,
    structural_model,
)
from bayes_missing.structural.prior import structural_prior
from bayes_missing.structural.starts import starts
from bayes_missing.structural.tables import placed
from bayes_missing.table.table import Data
from bayes_missing.targets.target import Target

if TYPE_CHECKING:
    from pymc import Model
    from xarray import DataTree

MOST_REFINING_DRAWS = 16_000  # each is fitted again at every delta that is tried


class Structural(Collapsed):
    # The user names the model, so nothing is corrected.
    posterior_moves, estimate_moves = Engine.posterior_moves, Engine.estimate_moves

    def prepare(self, data: Data, spec: Spec) -> Problem:
        return prepare_structural(data, spec)

    def answering(self, problem: Problem, target: Target) -> Problem:
        blank = structural_blank(structural_model(problem), None, is_posterior=True)
        target.positions_in(blank)
        if indicators := target.indicators_in(blank):
            refuse_indicators(indicators)
        return problem

    def declare(self, problem: Problem, *, latent: bool) -> "Model":
        from bayes_missing.structural.declare import declare_structural

        if latent or problem.shifts:
            raise DataError(
                "In bm.build_model, `model` cannot be combined with `latent=True` or a Shift, "
                "since its missing entries are integrated out. Leave that out, or use bm.fit."
            )
        model = structural_model(problem)
        start = next(starts(model, unrestricted(model, explore_groups(model))))
        require_identified(model, start)
        return declare_structural(model, structural_prior(model, start), start)

    def sample(
        self, problem: Problem, sampler: Sampler, seed: int, explored: Exploration | None = None
    ) -> Fitted:
        return sample_structural(problem, sampler, seed)

    def estimate(self, problem: Problem) -> Estimated:
        model = structural_model(problem)
        return estimate_structural(model, explore_groups(model))

    def cautions(self, core: Fitted | Estimated) -> tuple[Warning, ...]:
        """The groups share one maximum or one run, whose warnings come once."""
        whole, model, _ = placed(core)
        notes = [*core.problem.table.notes, *about_growth(model), *about_thresholds(model)]
        if isinstance(whole, StructuralEstimate):
            notes += about_peak(model, whole.peak)
        else:
            notes += about_convergence(whole)
        if not core.by_group:
            return (*notes, *_about_gaps(core))
        labelled = zip(core.problem.group_rows, core.by_group, strict=True)
        return (
            *notes,
            *(in_group(label, x) for label, part in labelled for x in _about_gaps(part)),
        )

    def inference_data(self, core: Any) -> "DataTree":
        return with_parameter_draws(super().inference_data(core), core)

    def selection_shifts(self, core: Any) -> np.ndarray:
        problem = core.problem
        if not problem.selections:
            return np.empty(0)
        whole, _, group = placed(core)
        under_mar = whole.problem.under_mar()
        mar: Any = (
            whole.refitted(under_mar) if isinstance(whole, Fitted) else self.estimate(under_mar)
        )
        mar = mar if group is None else mar.by_group[group]
        means = [fit.moments.location.reshape(-1, problem.p).mean(axis=0) for fit in (core, mar)]
        return np.asarray(implied_shifts(problem, means[0] - means[1])[problem.structure.selected])

    def is_light(self, problem: Problem, sampler: Sampler) -> bool:
        return False

    def most_refining_draws(self, problem: Problem) -> int:
        return min(MOST_REFINING_DRAWS, super().most_refining_draws(problem))


def _about_gaps(core: Any) -> Iterator[Warning]:
    """Of one group."""
    problem = core.problem
    yield from (AssumptionWarning(separation.message) for separation in separations(problem))
    yield from dropout_notes(problem)
    if problem.is_plain and problem.gap_counts.any():
        # Without the structure, whose own misfit would look like a curve.
        yield from curve_warnings(problem, core.exploration.guess)
