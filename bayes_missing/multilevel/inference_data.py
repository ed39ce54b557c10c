"""The two-level posterior as ArviZ reads it."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_missing.inference.inference_data import DRAWS, inference_data
from bayes_missing.inference.posterior import Posterior
from bayes_missing.model.labels import coordinate
from bayes_missing.multilevel.quantities import iccs, sds_and_correlations

if TYPE_CHECKING:
    from xarray import DataTree

VARIABLES = ("icc", "within_sd", "within_corr", "between_sd", "between_corr")
DIMENSIONS = {"within": ("inner", "inner_other"), "between": ("feature", "other")}


def two_level_inference_data(result: Posterior) -> "DataTree":
    return with_levels(inference_data(result), result)


def with_levels(tree: "DataTree", result: Posterior) -> "DataTree":
    """Add `VARIABLES` to the result's own tree."""
    problem = result.problem
    names = coordinate(problem.columns)
    inner = [names[j] for j in problem.clusters.inner]
    for group in {"posterior", "joint"} & tree.children.keys():
        variables = _variables(result, widen=group == "posterior")
        dataset = tree[group].to_dataset().assign_coords(inner=inner, inner_other=inner)
        tree[group] = dataset.assign(variables)
    return tree


def _variables(result: Posterior, *, widen: bool) -> dict[str, Any]:
    problem, margins = result.problem, result.population.margins
    icc = np.ones((*result.shape, problem.p))
    icc[..., problem.clusters.inner] = margins(iccs(result.blank), widen=widen).draws
    variables: dict[str, Any] = {"icc": ((*DRAWS, "feature"), icc)}
    for level, size in (("within", len(problem.clusters.inner)), ("between", problem.p)):
        values = margins(sds_and_correlations(result.blank, level), widen=widen).draws
        corr, (a, b) = np.ones((*result.shape, size, size)), np.triu_indices(size, 1)
        corr[..., a, b] = corr[..., b, a] = values[..., size:]
        variables[f"{level}_sd"] = (*DRAWS, DIMENSIONS[level][0]), values[..., :size].copy()
        variables[f"{level}_corr"] = (*DRAWS, *DIMENSIONS[level]), corr
    return variables
