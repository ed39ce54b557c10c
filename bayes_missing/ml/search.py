"""Find the highest peak of the normal likelihood under MAR, and any point that ties with it.

A small EM step is not convergence. A point is accepted only if its gradient vanishes and its
information shows a maximum; saddles are left on both sides, and doubt brings in other starts.
"""

from typing import NamedTuple

import numpy as np

from bayes_missing.likelihood.blocks import Blocks
from bayes_missing.ml import information
from bayes_missing.ml.em import SINGULAR, State, climb, evaluate
from bayes_missing.ml.maximum import FLAT, Maximum, newton_step

AMPLE = 0.02  # with this much information in every direction, a stationary point is a peak
SAME_POINT = 1e-5


class Ending(NamedTuple):
    """Where one ascent stopped."""

    state: State
    least: float  # the smallest eigenvalue of the information; NaN if this is no peak
    ridge: np.ndarray | None = None  # flat directions, as columns


class Failure(NamedTuple):
    """No peak was found; `state` is where the first ascent ended."""

    state: State


def search(blocks: Blocks, *, has_ridge: bool) -> Maximum | Failure:
    """`has_ridge` says that the layout of the gaps is known to leave a flat direction."""
    p, width = blocks.hidden.shape[1], blocks.values.shape[1]
    rng = np.random.default_rng(0)  # starts are fixed, so FIML has no seed
    endings = _ascend(evaluate(blocks, np.eye(p, width, width - p)))
    first = endings[0]
    in_doubt = not first.least > (0.6 if first.state.n < 200 else 0.2)
    if in_doubt and not (np.isnan(first.least) and p > 30):
        for _ in range(10 if p <= 12 else 3 if p <= 50 else 1):
            endings += _ascend(evaluate(blocks, _random_point(p, width - p, rng)), endings)
    # Information also fades on the way to a singular Σ, where there is no peak.
    peaks = [
        peak
        for peak in _highest_first(endings)
        if peak.ridge is None or has_ridge or peak.state.residual_share > 1e-5
    ]
    if not peaks:
        return Failure(first.state)
    best = peaks[0]
    if best.ridge is not None:
        for _ in range(2):
            along = best.ridge @ rng.standard_normal(best.ridge.shape[1])
            nearby = information.moved(best.state, 0.3 * along / np.linalg.norm(along))
            peaks += _highest_first(_ascend(evaluate(blocks, nearby), peaks))
    return _maximum(best, peaks[1:])


def _highest_first(endings: list[Ending]) -> list[Ending]:
    peaks = [ending for ending in endings if not np.isnan(ending.least)]
    return sorted(peaks, key=lambda peak: -round(peak.state.loglik, 6))


def _random_point(p: int, q: int, rng: np.random.Generator) -> np.ndarray:
    factors = rng.standard_normal((p, p + 1))
    cov = 0.9 * np.corrcoef(np.hstack([factors, -factors])).reshape(p, p) + 0.1 * np.eye(p)
    sd = np.exp(0.2 * rng.standard_normal(p))
    return np.hstack([0.3 * rng.standard_normal((p, q)), cov * np.outer(sd, sd)])


def _ascend(state: State | None, known: list[Ending] | None = None, depth: int = 0) -> list[Ending]:
    """The endings reached from `state`, but for those `known` already."""
    if state is None:
        return []
    state = climb(state, 150)
    if _is_known(state, known):
        return []
    regular = state.residual_share >= SINGULAR and state.is_stationary
    if regular and (least := information.least_information(state)) > AMPLE:
        return [Ending(state, least)]

    for _ in range(int(np.clip(2e11 / information.dimension(state) ** 3, 4, 120))):
        if state.residual_share < SINGULAR:
            break
        slope = information.gradient(state)
        step, values, vectors = newton_step(information.information(state), slope)
        flat = max(FLAT, 10 * state.tolerance)
        if np.abs(slope).max() < state.tolerance and np.abs(step).max() < 1e-6:
            if values[0] < -flat and depth < 4:
                sides = (information.moved(state, size * vectors[:, 0]) for size in (0.3, -0.3))
                found: list[Ending] = []
                for side in sides:
                    found += _ascend(evaluate(state.blocks, side), found + (known or []), depth + 1)
                return found or [Ending(state, np.nan)]
            if values[0] > flat:
                return [] if _is_known(state, known) else [Ending(state, values[0])]
            if values[0] > -flat:
                return [Ending(state, 0.0, vectors[:, values <= flat])]
            break
        state = climb(_line_search(state, step), 3)
    return [Ending(state, np.nan)]


def _line_search(state: State, step: np.ndarray) -> State:
    step = step / max(1.0, float(np.abs(step).max()))
    for _ in range(12):
        trial = evaluate(state.blocks, information.moved(state, 0.999 * step))
        if trial and trial.loglik >= state.loglik - state.n * state.tolerance / 100:
            return trial
        step = step / 3
    return state


def _is_known(state: State, known: list[Ending] | None) -> bool:
    return any(np.abs(state.point - other.state.point).max() < SAME_POINT for other in known or ())


def _maximum(best: Ending, others: list[Ending]) -> Maximum:
    state, is_flat = best.state, best.ridge is not None
    drops = [(other.state.parameters, state.loglik - other.state.loglik) for other in others]
    level = 1e-6 + 10 * state.n * state.tolerance

    return Maximum(
        state.parameters,
        state.loglik,
        information.NormalCurvature(state, is_flat),
        tuple(parameters for parameters, drop in drops if drop < level),
        is_flat,
        next(((parameters, drop) for parameters, drop in drops if drop >= level), None),
    )
