"""How far the model's category probabilities lie from those that the rows themselves give.

The model averages a category's probability over normal columns. Where one of those is skewed, that
can miss the share of the rows, even in a column with no gaps.
"""

import numpy as np

from bayes_missing.likelihood.completion import Completer
from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.model.problem import Problem

COMPLETIONS = 20
# In standard errors. Less arises by chance under the model, whose answer is then the better one.
IGNORED, IN_FULL = 0.75, 1.25


def category_drift(
    problem: Problem, typical: Parameters, cumulative: dict[int, np.ndarray]
) -> dict[int, np.ndarray]:
    """What to add to each discrete column's `cumulative` probabilities at `typical`."""
    values, weights = problem.table.values, problem.relative_weights / problem.rows
    incomplete = np.flatnonzero(np.isnan(values[:, problem.discrete]).any(axis=1))
    latent = np.empty((COMPLETIONS, 0, problem.p))
    if len(incomplete):
        completer = Completer(problem.cells.take(incomplete), np.random.default_rng(0), sweeps=3)
        latent = np.array([completer(typical)[:, : problem.p] for _ in range(COMPLETIONS)])

    drift = {}
    for j, by_model in cumulative.items():
        first, is_gap = problem.structure.first_cut[j], np.isnan(values[incomplete, j])
        drawn = latent[:, is_gap, j]
        by_rows = [
            weights @ (values[:, j] <= k)
            + weights[incomplete[is_gap]] @ (drawn <= cut).mean(axis=0)
            for k, cut in enumerate(typical.edges[first : first + len(by_model)])
        ]
        difference, seen = by_rows - by_model, problem.observed_counts[j]
        # A prior moves a rare category by a row or so, and rightly.
        se = np.sqrt(by_model * (1 - by_model) / seen) + 2 / seen
        size = np.abs(difference / se).max(initial=0)
        drift[j] = difference * np.interp(size, (IGNORED, IN_FULL), (0, 1))
    return drift
