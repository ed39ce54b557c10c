"""Say why the search found no peak, and refuse a column that is a function of others."""

import numpy as np

from bayes_missing.errors import DataError, NoMaximumError, StalledError
from bayes_missing.likelihood.blocks import Blocks
from bayes_missing.ml.em import EMState
from bayes_missing.model.problem import Problem
from bayes_missing.wording import listed, quoted

WAY_OUT = "The posterior exists, but leans on the prior; fewer columns may help."


def explain(problem: Problem, state: EMState) -> NoMaximumError:
    """The reason, for an ascent that ended at `state`. Raises DataError for exact dependence."""
    blocks = state.blocks
    values, vectors = np.linalg.eigh(state.updated()[:, -problem.p :])
    if values[0] > 1e-4:
        return StalledError(
            "FIML did not converge: the likelihood is too flat or irregular for its maximum to "
            f"be verified. {WAY_OUT}"
        )
    loadings = np.linalg.norm(vectors[:, values < max(100 * values[0], 1e-9)], axis=1)
    involved = np.flatnonzero(loadings > 1e-3)
    dependent, rows_with_all = _dependent(blocks, involved)
    # The smaller set may share more rows, and must be exact in those too.
    again, rows = _dependent(blocks, np.array(dependent or [0]))
    if again and not problem.discrete[again].any():
        *others, last = dependent or again
        named = []
        if others:
            named.append(listed(problem.columns[j] for j in others))
        if problem.structure.q > 1:
            named.append("the covariates")
        raise DataError(
            f"Column {quoted(problem.columns[last])} is an exact linear function of "
            f"{' and '.join(named)} in all {rows} rows that have them, as a total or a copy is. "
            "Leave it, or one of those, out of `columns`."
        )
    return NoMaximumError(
        f"FIML does not exist: the likelihood keeps rising as "
        f"{listed(problem.columns[j] for j in involved)} become perfectly dependent, and only "
        f"{rows_with_all} rows have all of them. {WAY_OUT}"
    )


def _dependent(blocks: Blocks, columns: np.ndarray) -> tuple[list[int], int]:
    """An exactly dependent subset of `columns` in the rows that have all, and how many do."""
    p = blocks.hidden.shape[1]
    q = blocks.values.shape[1] - p
    has_all = blocks.observed[:, columns].all(axis=1)
    rows = round(blocks.counts[has_all].sum())
    if rows <= len(columns) + q:  # so few rows lie on a plane by themselves, or by chance
        return [], rows
    values = blocks.values[has_all[blocks.pattern_of_row]]
    for k, last in enumerate(columns):
        before = values[:, np.r_[columns[:k], p : p + q]]
        slopes = np.linalg.lstsq(before, values[:, last])[0]
        if np.linalg.norm(values[:, last] - before @ slopes) < 3e-5 * np.sqrt(rows):
            return [*columns[:k][np.abs(slopes[:k]) > 1e-4].tolist(), int(last)], rows
    return [], rows
