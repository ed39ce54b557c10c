"""Update the discrete columns one at a time, each given the completed values of all the others."""

import math
from typing import NamedTuple

import numpy as np

from bayes_missing.bayes.augmentation.chain import Chain, set_covariance, standardise_latent
from bayes_missing.bayes.augmentation.latent_regression import Joint, joint_of, regression_of
from bayes_missing.bayes.augmentation.multiple_correlation import update_multiple_correlation
from bayes_missing.bayes.augmentation.reflection import reflect_column
from bayes_missing.bayes.augmentation.thresholds import move_thresholds
from bayes_missing.bayes.prior_terms import PriorTerms
from bayes_missing.likelihood.structure import Structure
from bayes_missing.likelihood.truncated_normal import draw_cell
from bayes_missing.likelihood.variates import exponential, normal
from bayes_missing.model.problem import Problem
from bayes_missing.runtime.jit import inlined, kernel

DOMINANT_SHARE = 0.85  # a column with more of its values in one category mixes slowly
INTEGRATED = 2  # slow columns in a sweep, on average, take the dear step without their values
ROUNDS = 3  # of reflection, over the slow columns


class Latent(NamedTuple):
    """The discrete columns."""

    categories: np.ndarray  # (p, rows): each row's category in a discrete column, or −1
    slow: np.ndarray  # the columns that get the steps for what the data barely hold
    reflects: bool  # whether those include reflection


def latent_columns(problem: Problem) -> Latent | None:
    """If there are any."""
    if not problem.discrete.any():
        return None
    blocks = problem.blocks
    categories = np.full((problem.p, len(blocks.values)), -1, np.int32)
    slow = []
    for j in np.flatnonzero(problem.discrete).tolist():
        seen = blocks.recorded[blocks.pattern_of_row, j]
        categories[j, seen] = blocks.bins[seen, j] - problem.structure.first_cut[j] + 1
        counts = problem.category_counts(j)
        if counts.max() > DOMINANT_SHARE * counts.sum():
            slow.append(j)
    # Reflection inverts the scatter for each column, which must exist and cost less than the rows.
    rows, width = blocks.values.shape
    reflects = not problem.selections and rows >= 2 * width and width**3 <= 200 * rows
    return Latent(categories, np.array(slow, np.int64), reflects)


@kernel
def update_latent_columns(
    chain: Chain,
    latent: Latent,
    redraws: bool,
    prior: PriorTerms,
    structure: Structure,
    rng: np.random.Generator,
) -> None:
    """Move their thresholds and, if it `redraws`, their values. Leaves them standardised."""
    standardise_latent(chain, structure)
    joint = joint_of(chain)
    for j in range(len(joint.cov)):
        if not structure.cuts[j]:
            continue
        span = _span(j, structure)
        ends, bins, values = chain.edges[span], latent.categories[j], joint.columns[j]
        is_chosen = j in latent.slow and rng.random() * len(latent.slow) < INTEGRATED
        if is_chosen:
            update_multiple_correlation(j, ends, bins, joint, chain, prior, structure, rng)
        slopes, variance = regression_of(j, joint)
        means = np.dot(slopes, joint.columns)
        if is_chosen or (redraws and structure.cuts[j] == 1):
            _draw_values(values, ends, bins, means, math.sqrt(variance), rng)
        elif redraws:
            _slice_values(values, ends, bins, means, math.sqrt(variance), rng)
        powers = prior.category_power[span][:-1]
        move_thresholds(ends, powers, values, bins, means, 1 / variance, rng)

    if len(latent.slow) and latent.reflects:
        scatter = np.dot(joint.columns, joint.columns.T)
        for _ in range(ROUNDS):
            for j in latent.slow:
                ends, bins = chain.edges[_span(j, structure)], latent.categories[j]
                reflect_column(j, ends, bins, scatter, joint, chain, prior, structure, rng)
    _put_back(joint, chain)
    if len(latent.slow):
        set_covariance(chain, joint.cov)
        standardise_latent(chain, structure)


@inlined
def _span(j: int, structure: Structure) -> slice:
    """Where the ends of column j's categories lie among the edges."""
    return slice(structure.first_cut[j] - 1, structure.first_cut[j] + structure.cuts[j] + 1)


@inlined
def _put_back(joint: Joint, chain: Chain) -> None:
    filled, columns = chain.filled, joint.columns
    for row in range(len(filled)):
        for j in range(len(joint.cov)):
            filled[row, j] = columns[j, row]


@inlined
def _draw_values(
    values: np.ndarray,
    ends: np.ndarray,
    bins: np.ndarray,
    means: np.ndarray,
    sd: float,
    rng: np.random.Generator,
) -> None:
    for row in range(len(values)):
        values[row] = draw_cell(means[row], sd, ends, bins[row], rng)


@inlined
def _slice_values(
    values: np.ndarray,
    ends: np.ndarray,
    bins: np.ndarray,
    means: np.ndarray,
    sd: float,
    rng: np.random.Generator,
) -> None:
    """A step of slice sampling. In a narrow category it is as good as a draw, and far cheaper."""
    for row in range(len(values)):
        c, mean = bins[row], means[row]
        if c < 0:
            values[row] = mean + sd * normal(rng)
        else:
            reach = math.sqrt((values[row] - mean) ** 2 + 2 * sd**2 * exponential(rng))
            lower, upper = max(ends[c], mean - reach), min(ends[c + 1], mean + reach)
            values[row] = lower + (upper - lower) * rng.random()
