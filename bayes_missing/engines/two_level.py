"""The fast path for jointly normal columns in clusters, each with a random intercept."""

from typing import TYPE_CHECKING, Any

from bayes_missing.bayes.settings import Sampler
from bayes_missing.checks import cautions, two_levels
from bayes_missing.checks.predictive import ModelCheck
from bayes_missing.checks.within_clusters import check_levels
from bayes_missing.engines.collapsed import Collapsed
from bayes_missing.groups.inference_data import grouped_inference_data
from bayes_missing.inference.estimated import Estimated
from bayes_missing.inference.fitted import Fitted
from bayes_missing.ml.exploration import Exploration
from bayes_missing.model.problem import Problem
from bayes_missing.multilevel.grouped_estimate import estimate_levels
from bayes_missing.multilevel.grouped_posterior import sample_levels
from bayes_missing.multilevel.inference_data import VARIABLES, two_level_inference_data, with_levels
from bayes_missing.multilevel.quantities import require_defined
from bayes_missing.targets.target import Target

if TYPE_CHECKING:
    from xarray import DataTree


class TwoLevel(Collapsed):
    key = "two_level"

    def answering(self, problem: Problem, target: Target) -> Problem:
        require_defined(problem, target)
        return super().answering(problem, target)

    def sample(
        self, problem: Problem, sampler: Sampler, seed: int, explored: Exploration | None = None
    ) -> Fitted:
        return sample_levels(problem, sampler, seed)

    def estimate(self, problem: Problem) -> Estimated:
        return estimate_levels(problem)

    def posterior_cautions(self, core: Any) -> list[Warning]:
        return two_levels.for_posterior(core) + cautions.about_convergence(core)

    def estimate_cautions(self, core: Any) -> list[Warning]:
        return two_levels.for_estimate(core)

    def check(self, core: Any) -> ModelCheck:
        return check_levels(core)

    def inference_data(self, core: Any) -> "DataTree":
        if not core.by_group:
            return two_level_inference_data(core)
        return with_levels(grouped_inference_data(core, two_level_inference_data, VARIABLES), core)
