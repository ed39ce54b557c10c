"""Describe the gaps: how many, in which patterns, and how the rows that have them differ."""

import numpy as np
import pandas as pd

from bayes_missing.classical.little import Little, little
from bayes_missing.errors import DataError
from bayes_missing.likelihood.pair_sums import PairSums
from bayes_missing.ml.exploration import Exploration, explore
from bayes_missing.model.labels import column_index
from bayes_missing.model.problem import Problem

IGNORED_BY_LITTLE = ("multilevel", "cluster", "weights")


def pattern_table(problem: Problem) -> pd.DataFrame:
    """A row per pattern, commonest first: True where observed, then its count and share."""
    observed, counts = problem.recorded.observed, problem.recorded.counts.round().astype(int)
    if empty := problem.rows - counts.sum():
        observed, counts = np.vstack([observed, np.zeros(problem.p, bool)]), np.r_[counts, empty]
    order = np.lexsort((-observed.sum(axis=1), -counts))
    table = pd.DataFrame(observed[order], columns=column_index(problem.columns))
    extras = {"n_missing": (~observed).sum(axis=1), "count": counts, "share": counts / problem.rows}
    for name, values in extras.items():
        while name in table:  # a user's column keeps its name
            name += "_"
        table[name] = values[order]
    return table


def column_table(problem: Problem) -> pd.DataFrame:
    missing = problem.rows - problem.recorded_counts
    return pd.DataFrame(
        {
            "observed": problem.recorded_counts,
            "missing": missing,
            "share_missing": missing / problem.rows,
        },
        index=column_index(problem.columns, "feature"),
    )


def differences(problem: Problem, sums: PairSums) -> pd.DataFrame:
    """For each incomplete column (rows), how each other column differs where it is missing.

    The difference of means, missing less observed, is divided by the root mean of the two
    groups' variances.
    """
    count, mean = sums.rows, np.nan_to_num(sums.mean)
    squares = count * (np.nan_to_num(sums.variance) + mean**2)
    rest = count.diagonal()[:, None] - count
    with np.errstate(divide="ignore", invalid="ignore"):
        rest_mean = ((count * mean).diagonal()[:, None] - count * mean) / rest
        rest_variance = (squares.diagonal()[:, None] - squares - rest * rest_mean**2) / (rest - 1)
        spread = np.sqrt((rest_variance + sums.variance * count / (count - 1)) / 2)
        sizes = np.where(
            (rest > 1) & (count > 1) & (spread > 1e-6), (rest_mean - mean) / spread, np.nan
        )
    names = column_index(problem.columns)
    table = pd.DataFrame(sizes.T, names.rename("missing"), names)
    return table[problem.recorded_counts < problem.rows]


def mcar_test(problem: Problem, sums: PairSums, found: Exploration | None = None) -> Little:
    """Little's test, or the reason that there is none. `problem` has no covariates."""
    try:
        if ignored := [role for role in IGNORED_BY_LITTLE if role in problem.spec.row_roles]:
            raise DataError(
                "It takes the rows as a simple random sample, so its p-value would be wrong with "
                f"`{ignored[0]}`."
            )
        if unusable := [
            name
            for j, name in enumerate(problem.columns)
            if sums.rows[j, j] < 2 or sums.is_constant[j, j]
        ]:
            raise DataError(f"Column {unusable[0]!r} does not vary. Leave it out of `columns`.")
        found = found or explore(problem)
        if found.failure:
            raise DataError(str(found.failure))
        if found.blind_spots or (found.maximum and found.ties and not found.maximum.is_flat):
            raise DataError("It needs the FIML means and covariances, which are not identified.")
    except DataError as error:
        return Little(np.nan, 0, np.nan, str(error))
    return little(problem.recorded, found.guess)


def rate_bounds(problem: Problem) -> pd.DataFrame:
    """For each discrete column, its mean if every gap held the lowest category, or the highest."""
    rows = {}
    is_ordered = [kind.is_cut_from_normal for kind in problem.kinds]
    for j in np.flatnonzero(problem.discrete & is_ordered).tolist():
        codes, declared = problem.table.values[:, j], problem.kinds[j].scores()
        seen = ~np.isnan(codes)
        weights = problem.relative_weights[seen]
        counts = np.bincount(codes[seen].astype(int), weights, len(problem.scores(j)))
        ends = (problem.rows - counts.sum()) * np.array([declared.min(), declared.max()])
        rows[problem.columns[j]] = (counts @ problem.scores(j) + ends) / problem.rows
    return pd.DataFrame(
        list(rows.values()), column_index(list(rows), "feature"), ["lower", "upper"], float
    )
