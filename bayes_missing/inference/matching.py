"""Predictive mean matching (Little 1988), which can also reach beyond its donors.

A gap takes the observed value of a donor, a row with about the same prediction. Three things
differ from the usual method:

- The donors are the neighbours whose predictions *average* the gap's own. The nearest ones lie
  mostly towards the centre, which biases a strong relation.
- Each imputation weighs the donors by a Bayesian bootstrap, since they are only a sample.
- Where no donors are alike, the gap takes its own prediction plus a donor's residual.
"""

from typing import NamedTuple

import numpy as np

DONORS = 10
MOST_SPREAD = 0.5  # of the donors' predictions, in residual SDs
MOST_BIAS = 0.1  # in the column's mean, in standard errors, from gaps beyond the donors


class Matches(NamedTuple):
    donors: np.ndarray  # for each gap, a position among the observed cells
    is_far: np.ndarray  # whether the donor's prediction is too unlike its own


def match(
    observed: np.ndarray, wanted: np.ndarray, residual_sd: float, rng: np.random.Generator
) -> Matches:
    """`observed` and `wanted` are the predictions for the observed cells and for the gaps."""
    order = np.argsort(observed)
    # Rounded, so that rows with the same predictors tie exactly.
    known = ((observed[order] - observed.mean()) / residual_sd).round(9)
    wanted = ((wanted - observed.mean()) / residual_sd).round(9)
    size = min(DONORS, max(len(known) // 2, 1))
    centres = np.maximum.accumulate(_running_mean(known, size))
    first = np.searchsorted((centres[1:] + centres[:-1]) / 2, wanted)
    is_far = (_running_mean(known**2, size) - centres**2)[first] > MOST_SPREAD**2
    last = first + size - 1

    largest = MOST_BIAS * np.sqrt(len(known) + len(wanted))
    # The more gaps lie beyond an end, the more donors must lend them residuals.
    below = wanted < centres[0]
    if (centres[0] - wanted[below]).sum() > largest:
        is_far |= below
        last[below] = np.clip(below.sum(), size, len(known)) - 1
    above = wanted > centres[-1]
    if (wanted[above] - centres[-1]).sum() > largest:
        is_far |= above
        first[above] = len(known) - np.clip(above.sum(), size, len(known))

    # Enough donors with the gap's very prediction need no others.
    start = np.searchsorted(known, wanted, "left")
    stop = np.searchsorted(known, wanted, "right")
    is_exact = stop - start >= size
    start = np.where(is_exact, start, np.searchsorted(known, known[first], "left"))
    stop = np.where(is_exact, stop, np.searchsorted(known, known[last], "right"))
    chosen = _bootstrap_choice(len(known), start, stop, rng)
    return Matches(order[chosen], is_far & ~is_exact)


def _running_mean(values: np.ndarray, size: int) -> np.ndarray:
    return np.convolve(values, np.full(size, 1 / size), "valid")


def _bootstrap_choice(
    count: int, start: np.ndarray, stop: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """One position from each range, under one set of random weights for all."""
    # With this shape, not 1, a weighted mean of DONORS values has the variance s² / DONORS.
    edges = np.r_[0.0, rng.standard_gamma(1 - 2 / DONORS, count).cumsum()]
    chosen = np.searchsorted(edges, rng.uniform(edges[start], edges[stop]), "right") - 1
    return chosen.clip(start, stop - 1)
