"""Rank-normalised split R-hat, and bulk and tail effective sample sizes (Vehtari et al. 2021).

They equal ArviZ's, which tests check. One compiled pass over thousands of quantities takes less
time than importing ArviZ.
"""

import math
from functools import cache

import numpy as np

from bayes_missing.likelihood.vectors import dot
from bayes_missing.runtime.jit import inlined, kernel
from bayes_missing.runtime.threads import checkpoint, in_parallel

BATCH = 8


def ess_and_rhat(draws: np.ndarray) -> np.ndarray:
    """For draws of shape (chain, draw, quantity): a row (ess_bulk, ess_tail, r_hat) for each."""
    chains, length, count = draws.shape
    half = length // 2
    scores = _normal_scores(2 * chains * half)

    def job(first: int) -> np.ndarray:
        checkpoint()
        batch = np.moveaxis(draws[..., first : first + BATCH], -1, 0)
        split = np.concatenate([batch[..., :half], batch[..., -half:]], axis=1)
        series = np.ascontiguousarray(split.reshape(len(batch), -1))
        return _measure(series, np.argsort(series, axis=1).view(np.uint64), half, scores)

    return np.concatenate([np.empty((0, 3)), *in_parallel(job, range(0, count, BATCH))])


@cache
def _normal_scores(size: int) -> np.ndarray:
    """The score of each rank from 1 to `size` in steps of a half, since ties share their mean."""
    from scipy.special import ndtri

    return ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))


@kernel
def _measure(series: np.ndarray, order: np.ndarray, length: int, scores: np.ndarray) -> np.ndarray:
    """Each series holds its chains, of that length, one after another."""
    count, size = series.shape
    result, work, ordered = np.empty((count, 3)), np.empty(size), np.empty(size)
    distances, outward = np.empty(size), np.empty(size, np.uint64)
    for i in range(count):
        values, rising = series[i], order[i]
        for at in range(size):
            ordered[at] = values[rising[at]]
        if not ordered[0] < ordered[size - 1]:
            result[i, 0] = result[i, 1] = result[i, 2] = np.nan
            continue
        _score(ordered, rising, scores, work)
        result[i, 0], bulk = _ess_and_r_hat(work, length)

        _fold(ordered, rising, distances, outward)
        _score(distances, outward, scores, work)
        result[i, 2], result[i, 1] = max(bulk, _ess_and_r_hat(work, length)[1]), np.inf

        for share in (0.05, 0.95):
            cut = ordered[int(share * (size - 1))]
            for at in range(size):
                work[at] = values[at] <= cut
            result[i, 1] = min(result[i, 1], _ess_and_r_hat(work, length)[0])
    return result


@inlined
def _fold(
    ordered: np.ndarray, rising: np.ndarray, distances: np.ndarray, outward: np.ndarray
) -> None:
    """Distances from the median in rising order, by merging from both ends; no second sort."""
    size = len(ordered)
    median, low, high = 0.5 * (ordered[size // 2 - 1] + ordered[size // 2]), 0, size - 1
    for at in range(size - 1, -1, -1):
        below, above = abs(ordered[np.uint64(low)] - median), abs(ordered[np.uint64(high)] - median)
        takes_low = below > above  # at random, so arithmetic is faster than a branch
        farthest = np.uint64(high + takes_low * (low - high))
        distances[at], outward[at] = abs(ordered[farthest] - median), rising[farthest]
        low, high = low + takes_low, high + takes_low - 1


@inlined
def _score(ordered: np.ndarray, places: np.ndarray, scores: np.ndarray, out: np.ndarray) -> None:
    """Put the score of each of the `ordered` values in its place."""
    first = last = -1  # the ranks of a run of ties
    for rank in range(len(ordered)):
        if rank > last:
            first = last = rank
            while last + 1 < len(ordered) and ordered[np.uint64(last + 1)] == ordered[rank]:
                last += 1
        out[places[rank]] = scores[np.uint64(first + last)]


@kernel
def _autocovariance(centred: np.ndarray, length: int, lag: int) -> float:
    total = 0.0
    for start in range(0, len(centred), length):
        total += dot(centred[start + lag : start + length], centred[start:])
    return total / len(centred)


@kernel
def _ess_and_r_hat(series: np.ndarray, length: int) -> tuple[float, float]:
    """Geyer's initial monotone sequence estimate. Centres `series` in place."""
    chains, total, squares = len(series) // length, 0.0, 0.0
    origin = series[0]  # from which a constant series is exactly 0
    for start in range(0, len(series), length):
        chain, mean = series[start : start + length], 0.0
        for t in range(length):
            mean += (chain[t] - origin) / length
        for t in range(length):
            chain[t] -= origin + mean
        total, squares = total + mean, squares + mean**2
    variance = _autocovariance(series, length, 0)
    within = variance * length / (length - 1)
    pooled = variance + (squares - total**2 / chains) / (chains - 1)
    if not pooled > 1e-20:
        return float(len(series)), np.nan

    even, odd = 1.0, 1 - (within - _autocovariance(series, length, 1)) / pooled
    lag, ceiling, time = 1, np.inf, -1.0
    while lag < length - 3 and even + odd > 0:
        ceiling = min(ceiling, even + odd)
        time += 2 * ceiling
        even = 1 - (within - _autocovariance(series, length, lag + 1)) / pooled
        odd = 1 - (within - _autocovariance(series, length, lag + 2)) / pooled
        lag += 2
    time += even if even > 0 or even + odd >= 0 else 0.0
    return len(series) / max(time, 1 / math.log10(len(series))), math.sqrt(pooled / within)
