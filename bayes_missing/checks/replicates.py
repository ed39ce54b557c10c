"""Each observed cell predicted from the other observed cells of its row, for ArviZ.

The row's gaps are integrated out, not filled: a filled value would carry the cell's own value into
its prediction.
"""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bayes_missing.checks.predictive import MAX_POINTWISE_BYTES
from bayes_missing.errors import DataError
from bayes_missing.inference.imputation import as_recorded, as_scores
from bayes_missing.inference.inference_data import DRAWS
from bayes_missing.inference.posterior import Posterior
from bayes_missing.likelihood.blocks import ALONE, COUPLED, EXACT, MISSING, Blocks, Cells, group
from bayes_missing.likelihood.completion import Completer
from bayes_missing.likelihood.e_step import e_step_rows
from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.model.problem import Problem
from bayes_missing.runtime.progress import progress
from bayes_missing.runtime.seeds import Stream

if TYPE_CHECKING:
    from xarray import Dataset


def predictive_groups(result: Posterior, columns: Sequence[Hashable]) -> "dict[str, Dataset]":
    """ArviZ's groups, each with a variable per column, over the rows where it is observed."""
    import xarray as xr

    problem = result.problem
    recorded = as_scores(problem, problem.table.values)
    positions = [problem.columns.index(name) for name in columns]
    _require_room(int(problem.recorded_counts[positions].sum()), int(np.prod(result.shape)))

    counters = dict(zip(DRAWS, map(np.arange, result.shape), strict=True))
    observed, replicated, loglik = (
        xr.Dataset(),
        xr.Dataset(None, counters),
        xr.Dataset(None, counters),
    )
    rng = result.generator(Stream.CHECKS)
    with progress("Replicating the observed cells", len(positions)) as advance:
        for j, name in zip(positions, _variable_names(columns), strict=True):
            rows = np.flatnonzero(~np.isnan(recorded[:, j]))
            values, densities = _replicate(result, j, rows, rng)
            # ArviZ treats integers as categories.
            is_whole = problem.discrete[j] and (values % 1 == 0).all()
            dtype = int if is_whole and (recorded[rows, j] % 1 == 0).all() else float
            coords = counters | {f"{name}_row": rows}
            observed[name] = xr.DataArray(recorded[rows, j].astype(dtype), [(f"{name}_row", rows)])
            replicated[name] = xr.DataArray(values.astype(dtype), coords)
            loglik[name] = xr.DataArray(densities, coords)
            advance()
    return {"observed_data": observed, "posterior_predictive": replicated, "log_likelihood": loglik}


def _require_room(cells: int, draws: int) -> None:
    if 2 * 8 * cells * draws > MAX_POINTWISE_BYTES:
        raise DataError(
            f"Replicates of {cells:,} cells in {draws:,} draws are over the limit of "
            f"{MAX_POINTWISE_BYTES >> 30} GB. Choose some `columns`, or fit with fewer draws."
        )


def _variable_names(columns: Sequence[Hashable]) -> list[str]:
    """The columns' names, changed only where netCDF or another variable forbids them."""
    names: list[str] = []
    taken = set(DRAWS)
    for column in columns:
        name = str(column).replace("/", "_")
        while name in taken or f"{name}_row" in taken:
            name += "_"
        names.append(name)
        taken |= {name, f"{name}_row"}
    return names


def _replicate(
    result: Posterior, j: int, rows: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draws from p(y_j | rest of the row, θ), and its log at the observed y_j."""
    problem = result.problem
    cells = problem.cells_of(rows)
    whole = group(cells, collapse=False)
    rest = Completer(_without_column(problem, rows, j), rng, sweeps=3)
    log_jacobian = np.where(cells.status[:, j] == EXACT, -np.log(problem.units[1][j]), 0)

    values, densities = np.empty((2, np.prod(result.shape), len(rows)))
    for draw, parameters in enumerate(result.run.parameters.flat().each()):
        latent = rest(parameters)[:, : problem.p]
        values[draw] = as_scores(problem, as_recorded(problem, parameters, latent))[:, j]
        densities[draw] = _loglik(parameters, whole) - _loglik(parameters, rest.blocks)
    shape = (*result.shape, len(rows))
    return values.reshape(shape), (densities + log_jacobian).reshape(shape)


def _without_column(problem: Problem, rows: np.ndarray, j: int) -> Cells:
    """The rows with the value of column j forgotten, though not that it was recorded."""
    cells = problem.cells_of(rows)
    cells.values[:, j] = 0.0
    cells.status[cells.status == ALONE] = COUPLED  # a selection index may depend on column j
    cells.status[:, j] = MISSING
    if problem.truncated[j]:
        cells.status[:, j] = COUPLED
        cells.bins[:, j] = problem.admission.bins[rows, j]
    return cells


def _loglik(parameters: Parameters, blocks: Blocks) -> np.ndarray:
    return e_step_rows(*parameters.precision(), blocks)[1][np.argsort(blocks.source)]
