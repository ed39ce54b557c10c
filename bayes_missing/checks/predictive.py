"""Does the normal model describe the observed cells?

Gaps that are missing at random distort each column's margin, so a cell is never compared with the
margin. It is compared with what the model predicts for it from the rest of its completed row.

Under a sampling design each summary is weighted. Chance is then judged as if a cluster's rows were
all alike, which guards against a false alarm but gives no p-value.
"""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayes_missing.bayes.settings import Sampler
from bayes_missing.checks.curvature import curves
from bayes_missing.errors import DataError
from bayes_missing.groups.estimate import needs_one_group
from bayes_missing.inference.imputation import (
    as_recorded,
    as_scores,
    completed_scores,
)
from bayes_missing.inference.posterior import Posterior
from bayes_missing.likelihood.blocks import EXACT, MISSING
from bayes_missing.likelihood.completion import Completer
from bayes_missing.model.labels import column_index
from bayes_missing.model.problem import Problem
from bayes_missing.model.rows import RowLikelihood
from bayes_missing.runtime.progress import progress
from bayes_missing.runtime.seeds import Stream
from bayes_missing.runtime.threads import checkpoint

DRAWS, KEPT_REPLICATES, MOST_ROWS = 100, 30, 5000
# Far from normal: beyond chance, and large enough to bend intervals.
FAR_SKEW, FAR_KURTOSIS, CHANCE = 1.0, 3.0, 0.02
MAX_POINTWISE_BYTES = 2 * 2**30


@dataclass(frozen=True, eq=False)
class ModelCheck:
    """Each dictionary has an entry per column; categories appear as their scores."""

    table: pd.DataFrame
    observed: dict[Hashable, np.ndarray]  # of at most MOST_ROWS random rows
    replicated: dict[Hashable, np.ndarray]  # (replicate, those same cells)


def check_model(result: Posterior) -> ModelCheck:
    from scipy.special import ndtr, ndtri

    problem, rng, p = result.problem, result.generator(Stream.CHECKS), result.problem.p
    recorded = as_scores(problem, problem.table.values)
    rows = np.sort(rng.permutation(np.flatnonzero(problem.is_counted))[:MOST_ROWS])
    seen, completer = ~np.isnan(recorded[rows]), Completer(problem.cells_of(rows), rng, sweeps=3)
    cut = np.flatnonzero(problem.truncated)
    bounds = problem.structure.edges[problem.structure.first_cut[cut] + np.array([[0], [1]])]
    weights, design = seen * problem.row_weights[rows, None], problem.design
    alike = np.arange(len(rows))  # for each row, the first of its cluster
    if design:
        _, first, unit, _ = np.unique_all(design.unit_of_row[rows])
        alike = first[unit]

    shapes = []
    replicates: list[np.ndarray] = []
    for parameters in result.run.parameters.flat().at(result.spaced(DRAWS)).each():
        checkpoint()
        z, precision = completer(parameters), parameters.precision()[0]
        sd = precision.diagonal()[:p] ** -0.5
        residual, noise = z @ precision[:, :p] * sd, rng.standard_normal(seen.shape)
        mean, drawn = z[:, :p] - residual * sd, noise.copy()
        # A truncated column is compared with the normal distribution within its bounds.
        low, high = ndtr((bounds[:, None] - mean[:, cut]) / sd[cut])
        drawn[:, cut] = ndtri(low + (high - low) * ndtr(noise[:, cut]))
        residual[:, cut] = ndtri(
            ((ndtr(residual[:, cut]) - low) / (high - low)).clip(1e-12, 1 - 1e-12)
        )
        shapes.append(
            [skew_and_kurtosis(residual, weights), skew_and_kurtosis(noise[alike], weights)]
        )
        if len(replicates) < KEPT_REPLICATES:
            replicates.append(
                as_scores(problem, as_recorded(problem, parameters, mean + drawn * sd))
            )

    filled = [values[np.isnan(recorded)] for values in completed_scores(result, 10)]
    bends = curves(problem, result.typical)
    table = shape_table(problem, np.array(shapes), np.array(filled)).assign(
        curved=[curve.is_found for curve in bends],
        curved_in=pd.array([curve.other if curve.is_found else "" for curve in bends], object),
        curve_p=[curve.p for curve in bends],
    )
    stack = np.array(replicates)
    return ModelCheck(
        table,
        {name: recorded[rows, j][seen[:, j]] for j, name in enumerate(problem.columns)},
        {name: stack[:, seen[:, j], j] for j, name in enumerate(problem.columns)},
    )


def shape_table(problem: Problem, shapes: np.ndarray, filled: np.ndarray) -> pd.DataFrame:
    """Tabulate each column's observed and imputed values, and the shape of its residuals.

    `shapes` has, for each draw, the `skew_and_kurtosis` of the residuals and of their replicates.
    `filled` is (imputation, gap), with the gaps row by row.
    """
    recorded = as_scores(problem, problem.table.values)
    found, expected = np.moveaxis(shapes, 1, 0)
    above = np.where(np.isnan(found), np.nan, expected > found).mean(axis=0)
    (skew, kurtosis), chance = found.mean(axis=0), 2 * np.minimum(above, 1 - above)
    two_valued = [len(np.unique(column[~np.isnan(column)])) == 2 for column in recorded.T]
    far = (np.abs([skew, kurtosis]) > [[FAR_SKEW], [FAR_KURTOSIS]]) & (chance <= CHANCE)
    if problem.spec.weights is not None or problem.spec.cluster is not None:
        chance[:] = np.nan

    gaps = np.isnan(recorded)
    owner, of_observed, of_imputed = np.nonzero(gaps)[1], [], []
    for j, (column, is_gap) in enumerate(zip(recorded.T, gaps.T, strict=True)):
        of_observed.append(mean_and_sd(column[~is_gap], problem.row_weights[~is_gap]))
        of_imputed.append(mean_and_sd(filled[:, owner == j], problem.row_weights[is_gap]))
    return pd.DataFrame(
        {
            "type": [kind.key for kind in problem.kinds],
            "observed_mean": [mean for mean, _ in of_observed],
            "imputed_mean": [mean for mean, _ in of_imputed],
            "observed_sd": [sd for _, sd in of_observed],
            "imputed_sd": [sd for _, sd in of_imputed],
            "skew": skew,
            "skew_p": chance[0],
            "kurtosis": kurtosis,
            "kurtosis_p": chance[1],
            "far_from_normal": (far.any(axis=0) | two_valued) & ~problem.discrete,
        },
        index=column_index(problem.columns, "feature"),
    )


def mean_and_sd(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """`weights` lie along the last axis."""
    weights = np.broadcast_to(weights, values.shape).ravel()
    if np.count_nonzero(weights) < 2:
        return np.nan, np.nan
    variance = np.cov(values.ravel(), aweights=weights)
    return float(np.average(values.ravel(), weights=weights)), float(np.sqrt(variance))


def skew_and_kurtosis(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each column's skewness and excess kurtosis. `weights` are 0 for the cells to leave out."""
    count = weights.sum(axis=0)
    with np.errstate(invalid="ignore"):
        centred = values - (values * weights).sum(axis=0) / count
        squares = weights * centred * centred
        variance = squares.sum(axis=0) / count
        third, fourth = (squares * centred).sum(axis=0), (squares * centred**2).sum(axis=0)
        return np.array([third / count / variance**1.5, fourth / count / variance**2 - 3])


def pointwise_rows(problem: Problem, sampler: Sampler) -> np.ndarray:
    """The positions of the informative rows, unless their log-likelihoods would be too many."""
    if problem.spec.needs_pymc:
        raise DataError("A mechanism that is declared in PyMC has no log-likelihood row by row.")
    if problem.group_rows:
        needs_one_group(problem)
    if problem.spec.multilevel is not None:
        raise DataError(
            "With `multilevel` the rows are not independent, so there is no `log_likelihood` row "
            "by row. bm.fiml gives the whole table's `loglik`."
        )
    if problem.design:
        raise DataError(
            "The log-likelihood row by row is for `az.loo`, which takes the rows as a simple "
            "random sample. Fit without `weights`, `cluster` and `strata` to compare models."
        )
    rows = np.flatnonzero((problem.cells.status != MISSING).any(axis=1))
    if 8 * len(rows) * (draws := sampler.chains * sampler.draws) > MAX_POINTWISE_BYTES:
        raise DataError(
            f"The log-likelihood of {len(rows)} rows in {draws} draws is over the limit of "
            f"{MAX_POINTWISE_BYTES >> 30} GB. Fit with fewer draws, or on a sample of the rows."
        )
    return rows


def pointwise_loglik(result: Posterior) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the informative rows, and their log-likelihoods as (chain, draw, row)."""
    problem, sets = result.problem, result.run.parameters.flat()
    rows = pointwise_rows(problem, result.sampler)
    row_loglik = RowLikelihood(problem, rows)
    exact = problem.cells.status[rows, : problem.p] == EXACT
    loglik = np.tile(-(exact @ np.log(problem.units[1])), (len(sets.cov), 1))
    with progress("Computing the log-likelihood", len(loglik)) as advance:
        for values, parameters in zip(loglik, sets.each(), strict=True):
            values += row_loglik(parameters)
            advance()
    return rows, loglik.reshape(*result.shape, len(rows))
