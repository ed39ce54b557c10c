"""The completions of each kind of posterior."""

from typing import Any

import numpy as np

from bayes_missing.errors import ConvergenceWarning, DataError
from bayes_missing.factored.posterior import FactoredPosterior
from bayes_missing.groups.posterior import sharing_deltas
from bayes_missing.imputation.completions import Completions
from bayes_missing.imputation.design import with_design_as_covariates
from bayes_missing.imputation.factored import FactoredCompletions
from bayes_missing.imputation.normal import NormalCompletions, TwoLevelCompletions
from bayes_missing.multilevel.posterior import TwoLevelPosterior


def own_completions(core: Any) -> list[Completions]:
    """Those of the fitted model itself, for each of its groups or else for the whole."""
    return [_completions(part, _shares_a_delta(core)) for part in _parts(core)]


def imputation_models(core: Any, m: int) -> list[Completions]:
    """As `own_completions`, but a normal model of a sampling design is fitted again to hold it."""
    problem, parts = core.problem, _parts(core)
    has_gaps = np.isnan(problem.table.values).any()
    if not (problem.design and has_gaps) or isinstance(parts[0], FactoredPosterior):
        return own_completions(core)
    if problem.design.cluster is not None:
        raise DataError(
            "A fit with `cluster` cannot impute: its model takes no account of what a cluster's "
            "rows share, so the imputations would weaken the intraclass correlation. Fit with "
            f"`multilevel={problem.spec.cluster!r}` in its place, once each cluster has a label "
            "of its own."
        )
    refits = [with_design_as_covariates(part) for part in parts]
    if problem.group_rows:
        refits = sharing_deltas(problem, refits)
    models = []
    for part, refit in zip(parts, refits, strict=True):
        model = NormalCompletions(refit, _shares_a_delta(core), part.problem)
        if part.run.diagnostics.ok and not refit.run.diagnostics.ok:
            text = f"The imputation model, which holds the design: {refit.run.diagnostics!r}"
            model.warnings = (ConvergenceWarning(text),)
        models.append(model)
    return list(models)


def _parts(core: Any) -> list[Any]:
    return list(core.parts) if core.problem.group_rows else [core]


def _shares_a_delta(core: Any) -> bool:
    """Whether its groups must impute from the same draws, to have the same uncertain delta."""
    problem = core.problem
    return bool(problem.group_rows and problem.shifts and np.ptp(core.deltas, axis=1).any())


def _completions(core: Any, is_in_step: bool) -> Completions:
    if isinstance(core, FactoredPosterior):
        return FactoredCompletions(core)
    if isinstance(core, TwoLevelPosterior):
        return TwoLevelCompletions(core, is_in_step)
    return NormalCompletions(core, is_in_step)
