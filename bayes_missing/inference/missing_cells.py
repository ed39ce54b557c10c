"""The posterior of each missing cell."""

import numpy as np
import pandas as pd

from bayes_missing.inference.imputation import RowCompleter, as_scores
from bayes_missing.inference.posterior import Posterior
from bayes_missing.inference.stretching import FEWEST_ROWS
from bayes_missing.inference.summaries import describe_draws, is_determined
from bayes_missing.model.labels import column_index
from bayes_missing.model.problem import Problem
from bayes_missing.model.rows import expect_recorded
from bayes_missing.runtime.progress import progress
from bayes_missing.runtime.seeds import Stream
from bayes_missing.runtime.threads import checkpoint, in_parallel

CELLS_AT_ONCE = 5000


def describe_missing(result: Posterior, prob: float) -> pd.DataFrame:
    """A row per missing cell, in the order of the table."""
    problem = result.problem
    gaps = np.isnan(problem.table.values)
    rows, columns = np.nonzero(gaps)
    few = len(rows) <= CELLS_AT_ONCE and problem.blocks.most_coupled < 2
    draws, incomplete = result.spaced(4000 if few else 1000), np.unique(rows)
    batches = np.array_split(incomplete, 2 + len(rows) // CELLS_AT_ONCE)
    batches = [batch for batch in batches if len(batch)]

    def job(task: tuple[np.ndarray, np.random.Generator]) -> pd.DataFrame:
        imputer, wanted = RowCompleter(result, *task), gaps[task[0]]
        values = np.empty((len(draws), wanted.sum()))
        for i, draw in enumerate(draws):
            checkpoint()
            values[i] = as_scores(problem, imputer.drawn(draw))[wanted]
        advance()
        return describe_draws(values, prob)

    with progress("Drawing the missing cells", len(batches)) as advance:
        rngs = result.generator(Stream.CELLS).spawn(len(batches))
        parts = in_parallel(job, zip(batches, rngs, strict=True))
    table = pd.concat(parts or [describe_draws(np.empty((2, 0)), prob)], ignore_index=True)
    ratio = _cell_ratios(problem)[columns]
    table["sd"] *= ratio
    for end in ("lower", "upper"):
        table[end] += (ratio - 1) * (table[end] - table["median"])
    if len(rows) and result.exploration.ties:
        table["mean"] = table["mean"].where(_is_determined(result, table["sd"].to_numpy()))
    return labelled_cells(problem, table)


def labelled_cells(problem: Problem, table: pd.DataFrame) -> pd.DataFrame:
    """The draws' summary for each gap, with its row and column."""
    rows, columns = np.nonzero(np.isnan(problem.table.values))
    table.insert(0, "row", problem.table.frame.index.to_flat_index()[rows])
    table.insert(1, "column", column_index(problem.columns)[columns])
    return table.drop(columns="median")


def _cell_ratios(problem: Problem) -> np.ndarray:
    """By how much each continuous column's cells are widened, for the prior's sure regressions."""
    if not problem.spec.robust or problem.n < FEWEST_ROWS:
        return np.ones(problem.p)
    predictors = problem.p + len(problem.covariates.terms) - 1
    inflation = problem.spec.prior.residual_inflation(problem.observed_counts, predictors)
    is_typed = [name in problem.types for name in problem.columns]
    return np.where(is_typed, 1.0, np.sqrt(inflation))


def _is_determined(result: Posterior, sd: np.ndarray) -> np.ndarray:
    problem, exploration = result.problem, result.exploration
    gaps = np.isnan(problem.table.values)
    at_ties = [
        expect_recorded(problem, each)[:, : problem.p]
        for each in (exploration.guess, *exploration.ties)
    ]
    return is_determined(np.array([(values * problem.scale)[gaps] for values in at_ties]), sd)
