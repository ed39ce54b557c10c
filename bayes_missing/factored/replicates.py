"""Observed cells beside replicates of them from their own regressions, for the figures."""

from collections.abc import Hashable

import numpy as np

from bayes_missing.checks.predictive import KEPT_REPLICATES
from bayes_missing.factored.model import Variable
from bayes_missing.factored.posterior import FactoredPosterior
from bayes_missing.runtime.seeds import Stream

type ByColumn = dict[Hashable, np.ndarray]


def replicated_cells(posterior: FactoredPosterior) -> tuple[ByColumn, ByColumn]:
    """Give the observed cells of each column that has a regression, and (replicate, cell)."""
    model, rng = posterior.model, posterior.generator(Stream.CHECKS)
    completions = [
        (draw, model.completed(cells))
        for draw, cells in posterior.sample.completions(KEPT_REPLICATES)
    ]
    observed, replicated = {}, {}
    for k, equation in enumerate(model.equations):
        if variable := model.column_of(equation.response):
            j = variable.position
            seen = ~np.isnan(model.values[j]) & model.problem.is_counted
            replicates = [model.replicate(k, *completion, rng)[seen] for completion in completions]
            if variable.latent is not None:
                edges = (draw[model.slots[k]][len(equation.kept) + 1 :] for draw, _ in completions)
                replicates = [
                    np.searchsorted(cuts[: len(equation.thresholds)], latent)
                    for cuts, latent in zip(edges, replicates, strict=True)
                ]
            observed[variable.name] = _shown(variable, model.values[variable.position, seen])
            replicated[variable.name] = model.problem.kinds[j].as_recorded(
                _shown(variable, np.array(replicates))
            )
    return observed, replicated


def _shown(variable: Variable, held: np.ndarray) -> np.ndarray:
    """Give numbers in the data's units, ordered categories as scores, and others as codes."""
    return (
        np.take(variable.scores, held.astype(int)) if variable.scores else variable.recorded(held)
    )
