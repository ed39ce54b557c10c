"""Rank-normalised split R-hat, and bulk and tail effective sample sizes (Vehtari et al. 2021).

They equal ArviZ's, which tests check. One compiled pass over thousands of quantities takes less
time than importing ArviZ.
"""

import math
from functools import cache

import numpy as np

from bayes_missing.runtime.jit import kernel
from bayes_missing.runtime.threads import checkpoint, in_parallel

BATCH = 32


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
        return _measure(series, np.argsort(series, axis=1), 2 * chains, scores)

    return np.concatenate([np.empty((0, 3)), *in_parallel(job, range(0, count, BATCH))])


@cache
def _normal_scores(size: int) -> np.ndarray:
    """The score of each rank from 1 to `size` in steps of a half, since ties share their mean."""
    from scipy.special import ndtri

    return ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))


@kernel
def _measure(series: np.ndarray, order: np.ndarray, chains: int, scores: np.ndarray) -> np.ndarray:
    size = series.shape[1]
    result = np.full((len(series), 3), np.nan)
    work, distance, outward = np.empty(size), np.empty(size), np.empty(size, np.int64)
    for i in range(len(series)):
        values, rising = series[i], order[i]
        if not values[rising[0]] < values[rising[-1]]:
            continue
        _score(values, rising, scores, work)
        result[i, 0], bulk = _ess_and_r_hat(work, chains)

        # Distances from the median come in order by merging outwards; no second sort.
        median = 0.5 * (values[rising[size // 2 - 1]] + values[rising[size // 2]])
        low, high = size // 2 - 1, size // 2
        for at in range(size):
            distance[at] = abs(values[at] - median)
        for at in range(size):
            if high == size or (low >= 0 and distance[rising[low]] < distance[rising[high]]):
                outward[at], low = rising[low], low - 1
            else:
                outward[at], high = rising[high], high + 1
        _score(distance, outward, scores, work)
        result[i, 2], result[i, 1] = max(bulk, _ess_and_r_hat(work, chains)[1]), np.inf

        for share in (0.05, 0.95):
            cut = values[rising[int(share * (size - 1))]]
            for at in range(size):
                work[at] = values[at] <= cut
            result[i, 1] = min(result[i, 1], _ess_and_r_hat(work, chains)[0])
    return result


@kernel
def _score(values: np.ndarray, rising: np.ndarray, scores: np.ndarray, out: np.ndarray) -> None:
    first = 0
    while first < len(values):
        last = first
        while last + 1 < len(values) and values[rising[last + 1]] == values[rising[first]]:
            last += 1
        for at in range(first, last + 1):
            out[rising[at]] = scores[first + last]
        first = last + 1


@kernel
def _autocovariance(centred: np.ndarray, lag: int) -> float:
    total = 0.0
    for chain in centred:
        early, late = chain[: len(chain) - lag], chain[lag:]
        for t in range(len(late)):
            total += early[t] * late[t]
    return total / centred.size


@kernel
def _ess_and_r_hat(series: np.ndarray, chains: int) -> tuple[float, float]:
    """Geyer's initial monotone sequence estimate. Centres `series` in place."""
    centred, length = series.reshape((chains, -1)), len(series) // chains
    total = squares = 0.0
    for chain in centred:
        mean = 0.0
        for t in range(length):
            mean += chain[t] / length
        for t in range(length):
            chain[t] -= mean
        total, squares = total + mean, squares + mean**2
    variance = _autocovariance(centred, 0)
    within = variance * length / (length - 1)
    pooled = variance + (squares - total**2 / chains) / (chains - 1)
    if not pooled > 1e-20:
        return float(len(series)), np.nan

    even, odd = 1.0, 1 - (within - _autocovariance(centred, 1)) / pooled
    lag, ceiling, time = 1, np.inf, -1.0
    while lag < length - 3 and even + odd > 0:
        ceiling = min(ceiling, even + odd)
        time += 2 * ceiling
        even = 1 - (within - _autocovariance(centred, lag + 1)) / pooled
        odd = 1 - (within - _autocovariance(centred, lag + 2)) / pooled
        lag += 2
    time += even if even > 0 or even + odd >= 0 else 0.0
    return len(series) / max(time, 1 / math.log10(len(series))), math.sqrt(pooled / within)
