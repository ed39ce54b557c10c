"""One latent scale for all the groups' versions of a binary or ordinal column.

Each group's own latent variable has mean 0, so it cannot show that groups differ. For everyone's
moments, each is given SD 1 and the mean at which shared thresholds reproduce that group's mean
score. For a binary column that is the probit of its rate.
"""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from bayes_missing.errors import DataError
from bayes_missing.model.problem import Problem
from bayes_missing.wording import quoted

LATENT_MEANS = np.linspace(-7, 7, 14_001)


class LatentScale(NamedTuple):
    mean_scores: np.ndarray  # at each of `LATENT_MEANS`, times `direction`
    direction: float  # −1 if the scores fall as the latent variable rises
    has_lowest: list[bool]  # whether each group's model has the lowest category

    def latent_mean(self, mean_score: np.ndarray) -> np.ndarray:
        return np.interp(self.direction * mean_score, self.mean_scores, LATENT_MEANS)


def latent_scale(problem: Problem, parts: list[Problem], name: Hashable) -> LatentScale:
    """The shared thresholds are the average of the groups' observed ones."""
    from scipy.special import ndtr, ndtri

    j, levels = problem.columns.index(name), problem.table.levels[name]
    steps = np.diff(problem.scores(j))
    if not ((steps > 0).all() or (steps < 0).all()):
        raise DataError(
            f"The levels of {quoted(name)} are numbers out of order, so its mean cannot compare "
            "groups. Recode them in order."
        )
    cuts = np.zeros(len(steps))
    codes = problem.table.values[:, j]
    weights = problem.row_weights
    for rows in problem.group_rows.values():
        seen = rows[~np.isnan(codes[rows])]
        counts = np.bincount(codes[seen].astype(int), weights[seen], len(levels)) + 0.5
        cuts += ndtri(np.cumsum(counts)[:-1] / counts.sum()) * weights[rows].sum() / weights.sum()
    mean_scores = problem.scores(j)[0] + ndtr(LATENT_MEANS[:, None] - cuts) @ steps
    direction = float(np.sign(steps[0]))
    has_lowest = [part.table.levels[name][0] == levels[0] for part in parts]
    return LatentScale(direction * mean_scores, direction, has_lowest)
