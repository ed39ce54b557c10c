"""One repeat of a simulation study: a table from the design, and each method's answer on it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayes_missing.classical.complete_data import CompleteData
from bayes_missing.errors import DataError
from bayes_missing.inference.imputation import as_scores, completed_scores
from bayes_missing.inference.maximum_likelihood import MaximumLikelihood, estimate_or_reason
from bayes_missing.inference.posterior import Posterior, posterior
from bayes_missing.ml.exploration import Exploration, explore
from bayes_missing.model.mechanisms import as_mechanisms, require_values
from bayes_missing.model.preparation import prepare
from bayes_missing.model.problem import Problem
from bayes_missing.simulation.amputation import Amputation
from bayes_missing.targets.target import Target

type Design = Callable[[np.random.Generator], pd.DataFrame | Amputation]

METHODS = ("listwise", "pairwise", "mean_imputation", "fiml", "multiple_imputation", "posterior")
OPTIONS = ("columns", "mechanism", "types", "covariates", "prior", "sampler")
IMPUTATIONS = 20
ENDS = ["estimate", "lower", "upper"]
UNSETTLED = "The sampler did not converge; the answer is counted all the same."


@dataclass(frozen=True)
class Replicate:
    """What a worker needs to run any repeat."""

    design: Design
    targets: tuple[Target, ...]
    methods: tuple[str, ...]
    options: Mapping[str, Any]
    seed: int
    prob: float

    def __call__(self, repeat: int) -> list[tuple[Any, ...]]:
        """For each target and method: estimate, lower, upper and a note."""
        of_data, of_fit = np.random.SeedSequence([repeat, self.seed]).spawn(2)
        data, mechanism = self.design(np.random.default_rng(of_data)), self.options.get("mechanism")
        if isinstance(data, Amputation):
            data, mechanism = data.data, mechanism or data.mechanism
        if not isinstance(data, pd.DataFrame):
            raise DataError(
                f"`design` must return a DataFrame or a bm.Amputation, not {type(data).__name__}."
            )
        require_values(as_mechanisms(mechanism))
        get = self.options.get
        try:
            problem = prepare(data, get("columns"), mechanism, get("types"), get("covariates"))
        except DataError as error:
            return [(np.nan, np.nan, np.nan, str(error))] * (len(self.targets) * len(self.methods))
        methods = _Methods(problem, self, int(of_fit.generate_state(1)[0]))
        analyses = [CompleteData(problem, target) for target in self.targets]
        return [methods.answer(name, each) for each in analyses for name in self.methods]


class _Methods:
    """A function for each of METHODS. They share the fits, which are made only when needed."""

    def __init__(self, problem: Problem, trial: Replicate, seed: int) -> None:
        self.problem, self.options, self.prob, self.seed = problem, trial.options, trial.prob, seed
        self.values = as_scores(problem, problem.table.values)

    def answer(self, name: str, analysis: CompleteData) -> tuple[Any, ...]:
        try:
            ends = getattr(self, name)(analysis)
        except DataError as error:
            return np.nan, np.nan, np.nan, str(error)
        if not np.isfinite(ends).all():
            return np.nan, np.nan, np.nan, "Not identified, or without a standard error."
        sampled = name in ("multiple_imputation", "posterior")
        return *ends, UNSETTLED if sampled and not self._bayes.run.diagnostics.ok else ""

    def listwise(self, analysis: CompleteData) -> np.ndarray:
        incomplete = np.isnan(self.values).any(axis=1, keepdims=True)
        found = analysis.analyse(np.where(incomplete, np.nan, self.values))
        return analysis.interval(found, self.prob)

    def pairwise(self, analysis: CompleteData) -> np.ndarray:
        return analysis.interval(analysis.analyse(self.values), self.prob)

    def mean_imputation(self, analysis: CompleteData) -> np.ndarray:
        gaps = np.isnan(self.values)
        latent = [j for j in analysis.columns if analysis.types and self.problem.discrete[j]]
        if gaps[:, latent].any():
            raise DataError("A mean is not a category, so it gives no latent estimate.")
        filled = np.where(gaps, np.nanmean(self.values, axis=0), self.values)
        return analysis.interval(analysis.analyse(filled), self.prob)

    def fiml(self, analysis: CompleteData) -> np.ndarray:
        if isinstance(self._ml, str):
            raise DataError(self._ml)
        return self._ml.describe(analysis.target, self.prob)[ENDS].to_numpy()[0]

    def multiple_imputation(self, analysis: CompleteData) -> np.ndarray:
        # Where the data are silent, imputations echo the prior.
        if self._survey.ties and np.isnan(ends := self.posterior(analysis)).any():
            return ends
        found = analysis.pooled([analysis.analyse(values) for values in self._imputed])
        return analysis.interval(found, self.prob)

    def posterior(self, analysis: CompleteData) -> np.ndarray:
        found = self._bayes.describe_target(analysis.target, self.prob)
        return found[["median", "lower", "upper"]].to_numpy()

    @cached_property
    def _survey(self) -> Exploration:
        return explore(self.problem)

    @cached_property
    def _ml(self) -> MaximumLikelihood | str:
        return estimate_or_reason(self.problem, self._survey, asked=True)

    @cached_property
    def _bayes(self) -> Posterior:
        prior, sampler = self.options.get("prior"), self.options.get("sampler")
        return posterior(self.problem, self._survey, prior, sampler, self.seed)

    @cached_property
    def _imputed(self) -> list[np.ndarray]:
        return list(completed_scores(self._bayes, IMPUTATIONS))
