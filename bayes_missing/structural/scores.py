"""Factor scores: each row's factors, given all that was recorded of it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayes_missing.errors import DataError
from bayes_missing.likelihood.blocks import Blocks, group
from bayes_missing.likelihood.completion import Completer
from bayes_missing.likelihood.e_step import e_step_rows
from bayes_missing.runtime.threads import checkpoint
from bayes_missing.structural.kernels import implied_batch
from bayes_missing.structural.model import StructuralModel

DRAWS = 400


def factor_scores(
    model: StructuralModel, thetas: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    """Each factor's mean and SD in each row, over the `thetas` and the row's hidden cells."""
    factors, problem = model.table.factors, model.problem
    if not factors:
        raise DataError("The model has no factor to score. Define one with `=~`.")
    if problem.shifts:
        raise DataError(
            "Factor scores cannot be combined with a Shift, which moves columns and says nothing "
            "of the factors behind them. Score a fit under MAR or a bm.Selection."
        )
    if not problem.is_plain:  # the hidden cells are drawn, so even one θ takes many passes
        thetas = np.resize(thetas, (DRAWS, model.size))
    columns = np.empty((problem.rows, len(factors), 2))
    for g, rows in enumerate(model.rows):
        passes = _given_rows(model, g, thetas, rng)
        first, squares = next(passes)
        total = np.zeros_like(first)
        for mean, variance in passes:
            total, squares = total + (mean - first), squares + (mean - first) ** 2 + variance
        apart, scale = total / len(thetas), model.units.scale[g, model.p :]
        columns[rows, :, 0] = (first + apart) * scale
        columns[rows, :, 1] = np.sqrt(np.maximum(squares / len(thetas) - apart**2, 0)) * scale
    names = [name for factor in factors for name in (factor, f"{factor}_se")]
    return pd.DataFrame(columns.reshape(problem.rows, -1), problem.table.frame.index, names)


def _given_rows(
    model: StructuralModel, g: int, thetas: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each θ, the standardised factors' conditional means and variances, as (row, factor)."""
    part, p = model.parts[g], model.p
    blocks = group(part.cells, collapse=False)
    order = np.argsort(blocks.source)
    completer = None if part.is_plain else Completer(part.cells, rng, sweeps=3)
    means, covs, _ = implied_batch(thetas, model.cell_map, g)
    for point, mean, cov in zip(model.implied(thetas, g).each(), means, covs, strict=True):
        checkpoint()
        with_columns = cov[p:, :p] / np.where(part.discrete, np.sqrt(cov.diagonal()[:p]), 1.0)
        slopes = np.linalg.solve(point.cov, with_columns.T)
        variance = cov.diagonal()[p:] - (with_columns * slopes.T).sum(axis=1)
        if completer:
            z = completer(point)
        else:
            z = e_step_rows(*point.precision(), blocks)[0][order]
            from_gaps = _from_gaps(blocks, np.linalg.inv(point.cov), slopes)
            variance = variance + from_gaps[blocks.pattern_of_row[order]]
        yield mean[p:] + (z[:, :p] - point.coef.T) @ slopes, variance


def _from_gaps(blocks: Blocks, precision: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """For each pattern, the variance of the factors' predictions that its gaps leave."""
    counts = blocks.ends[:, 0]
    variances = np.zeros((len(counts), slopes.shape[1]))
    for count in np.unique(counts[counts > 0]):
        gaps = blocks.hidden[counts == count, :count]
        solved = np.linalg.solve(precision[gaps[:, :, None], gaps[:, None]], slopes[gaps])
        variances[counts == count] = (solved * slopes[gaps]).sum(axis=1)
    return variances
