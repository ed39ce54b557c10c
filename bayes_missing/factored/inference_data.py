"""The posterior of a chain of regressions as ArviZ reads it."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_missing import __version__
from bayes_missing.factored import families
from bayes_missing.factored.posterior import FactoredPosterior
from bayes_missing.factored.reported import Reported, overall_draws
from bayes_missing.inference.inference_data import DRAWS
from bayes_missing.model.labels import coordinate

if TYPE_CHECKING:
    from xarray import DataTree


def inference_data(posterior: FactoredPosterior, reported: Reported) -> "DataTree":
    """`reported` has the coefficients or, without an outcome, the means."""
    import xarray as xr

    model, dimension = posterior.model, reported.labels.name
    name = "mean" if model.outcome is None else "coef"
    coords: dict[Any, Any] = dict(zip(DRAWS, map(np.arange, reported.draws.shape), strict=False))
    coords[dimension] = coordinate(list(reported.labels))
    median = np.median(reported.draws, axis=(0, 1))
    unwidened = median + (reported.draws - median) / reported.ratios
    margins: dict[str, Any] = {name: ((*DRAWS, dimension), reported.draws.copy())}
    joint: dict[str, Any] = {name: ((*DRAWS, dimension), unwidened)}
    if model.outcome is not None and model.outcome_equation.family == families.NORMAL:
        margins["sigma"] = DRAWS, overall_draws(posterior)[..., 0]
    attrs = {"inference_library": "bayes-missing", "inference_library_version": __version__}
    groups = {"posterior": margins, "joint": joint}
    return xr.DataTree.from_dict(
        {group: xr.Dataset(variables, coords, attrs) for group, variables in groups.items()}
    )
