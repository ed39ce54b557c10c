"""Move the mean of a group in which a column is always censored, together with its cells.

The data bound such a mean on one side only, so it ranges as far as the prior lets it, while its
own imputations hold it to steps of one standard error. Here the group's hidden values are carried
along. No residual then changes, and the step is a draw from the prior, truncated to where every
value stays in its interval.
"""

import math
from typing import NamedTuple

import numpy as np

from bayes_missing.bayes.augmentation.chain import Chain
from bayes_missing.bayes.prior_terms import PriorTerms, coef_squares
from bayes_missing.likelihood.truncated_normal import draw_between
from bayes_missing.model.problem import Problem
from bayes_missing.runtime.jit import kernel


class CensoredGroups(NamedTuple):
    """Directions of a column's coefficients that change its mean in no row where it is exact."""

    columns: np.ndarray
    directions: np.ndarray  # (directions, q)
    shifts: np.ndarray  # (directions, rows): how far each censored cell moves in a unit step


def censored_groups(problem: Problem, eligible: np.ndarray) -> CensoredGroups | None:
    """Those of the `eligible` columns, if there are any."""
    blocks = problem.blocks
    design = blocks.values[:, problem.layout.design]
    observed, recorded = blocks.observed, blocks.recorded
    has_intervals = (recorded & ~observed)[:, : problem.p].any(axis=0)
    found = []
    for j in np.flatnonzero(eligible & has_intervals):
        is_exact = observed[blocks.pattern_of_row, j]
        is_censored = recorded[blocks.pattern_of_row, j] & ~is_exact
        squares, vectors = np.linalg.eigh(design[is_exact].T @ design[is_exact] / problem.n)
        for direction in vectors.T[squares < 1e-12]:
            found.append((j, direction, (design @ direction) * is_censored))
    return CensoredGroups(*map(np.array, zip(*found, strict=True))) if found else None


@kernel
def update_censored_groups(
    chain: Chain,
    groups: CensoredGroups | None,
    bins: np.ndarray,
    prior: PriorTerms,
    rng: np.random.Generator,
) -> None:
    """Step along each direction. `chain.filled` must be a draw that goes with the parameters."""
    if groups is None:
        return
    for k, j in enumerate(groups.columns):
        direction, shifts = groups.directions[k], groups.shifts[k]
        lowest, highest = -np.inf, np.inf
        for row, shift in enumerate(shifts):
            if shift != 0:
                down = (chain.edges[bins[row, j]] - chain.filled[row, j]) / shift
                up = (chain.edges[bins[row, j] + 1] - chain.filled[row, j]) / shift
                lowest, highest = max(lowest, min(down, up)), min(highest, max(down, up))

        # The log prior is a quadratic in the step, so three points give its mean and SD.
        here = coef_squares(j, chain.coef, 0, prior)
        ahead = _squares_at(j, chain.coef, direction, 1.0, prior)
        behind = _squares_at(j, chain.coef, direction, -1.0, prior)
        sd = 1 / math.sqrt((ahead + behind) / 2 - here)
        mean = (behind - ahead) / 4 * sd**2
        step = mean + sd * draw_between((lowest - mean) / sd, (highest - mean) / sd, rng)

        for c in range(len(direction)):
            chain.coef[j, c] += step * direction[c]
        for row, shift in enumerate(shifts):
            chain.filled[row, j] += step * shift


@kernel
def _squares_at(
    j: int, coef: np.ndarray, direction: np.ndarray, step: float, prior: PriorTerms
) -> float:
    moved = coef.copy()
    for c in range(len(direction)):
        moved[j, c] += step * direction[c]
    return coef_squares(j, moved, 0, prior)
