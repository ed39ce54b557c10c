"""The posterior as ArviZ reads it."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_missing import __version__
from bayes_missing.assumptions import Normal
from bayes_missing.inference import selection
from bayes_missing.inference.posterior import Posterior
from bayes_missing.model.population import thresholds

if TYPE_CHECKING:
    from xarray import DataTree

DRAWS = ("chain", "draw")


def coordinate(names: Sequence[Hashable]) -> list[Any]:
    """Names as one coordinate can hold them: all integers, or else all text."""
    return list(names) if all(type(name) is int for name in names) else list(map(str, names))


def inference_data(result: Posterior) -> "DataTree":
    """Users' names go in coordinates, never in the names of variables."""
    import xarray as xr

    problem, moments, sets, p = (
        result.problem,
        result.moments,
        result.run.parameters,
        result.problem.p,
    )
    counters: dict[str, Any] = dict(zip(DRAWS, map(np.arange, result.shape), strict=True))
    names = coordinate(problem.columns)
    coords = counters | {"feature": names, "other": names}
    variables: dict[str, Any] = {
        "mean": ((*DRAWS, "feature"), (moments.centre + moments.location)[..., :p]),
        "sd": ((*DRAWS, "feature"), moments.spread[..., :p].copy()),
        "corr": ((*DRAWS, "feature", "other"), moments.corr),
    }

    def add(name: str, dimension: str, labels: list[Any], values: np.ndarray) -> None:
        if labels:
            coords[dimension], variables[name] = labels, ((*DRAWS, dimension), values)

    if problem.selections:
        selected = [each.column for each in problem.selections]
        add("rho", "selected", coordinate(selected), selection.rhos(problem, sets))
        if problem.structure.slope_sd.any():
            add("slope", "selected", coordinate(selected), selection.slopes(problem, sets))
        terms = [f"{column}: {term}" for column, term in selection.term_names(problem)]
        add("selection_coef", "term", terms, selection.coefficients(problem, sets))
    uncertain = [s for s, shift in enumerate(problem.shifts) if isinstance(shift.delta, Normal)]
    add(
        "delta",
        "shift",
        uncertain,
        result.deltas[uncertain].T.reshape(*result.shape, len(uncertain)),
    )
    if levels := problem.table.levels:
        cuts = [f"{name}: above {level}" for name in levels for level in levels[name][:-1]]
        values = [thresholds(problem, sets, problem.columns.index(name)) for name in levels]
        add("threshold", "cut", cuts, np.concatenate(values, axis=-1))

    attrs = {"inference_library": "bayes-missing", "inference_library_version": __version__}
    statistics = {name: (DRAWS, values) for name, values in result.run.statistics.items()}
    if "maxdepth_reached" in statistics:  # the name that ArviZ's own checks look for
        statistics["reached_max_treedepth"] = statistics["maxdepth_reached"]
    return xr.DataTree.from_dict(
        {
            "posterior": xr.Dataset(variables, coords, attrs),
            "sample_stats": xr.Dataset(statistics, counters),
        }
    )
