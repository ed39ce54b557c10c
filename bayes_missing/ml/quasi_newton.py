"""Maximise a smooth function of the coordinates: quasi-Newton, then Newton to verify the peak.

It serves the likelihoods that EM does not (selection, censoring, truncation, categories) and the
posterior mode that NUTS starts from.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayes_missing.errors import NoMaximumError
from bayes_missing.likelihood.coordinates import log_likelihood
from bayes_missing.likelihood.ghk import NODES_PER_AXIS, count_nodes
from bayes_missing.likelihood.parameters import Parameters, stacked
from bayes_missing.ml.exploration import Exploration
from bayes_missing.ml.maximum import (
    ALL_ROWS,
    FLAT,
    STEP,
    Maximum,
    Peak,
    Rows,
    along_ridge,
    among_peaks,
    inverse_root,
    newton_step,
)
from bayes_missing.model.problem import Problem
from bayes_missing.model.rows import RowLikelihood
from bayes_missing.model.space import Space, space_about, starting_point

type Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]

# Values of atanh(rho) at which the likelihood is profiled; the last stands for ±1.
RHO_PATH = (0.35, 0.7, 1.1, 1.6, 2.2, 3.0, 4.0, 5.0)

# Quadrature nodes times parameters that take a few seconds: the most spent on a comparison.
UNASKED_WORK = 3_000_000

# A Newton step shorter than this, in squared standard errors, is taken on the gradient's word.
# Its gain in log-likelihood can be smaller than the rounding, which grows as rho nears ±1.
SHORT_STEP = 1e-4

# A step in θ that changes the information by about as much as its rounding error.
NO_MOVE = 1e-6


class Height(NamedTuple):
    """Where a climb ended."""

    value: float
    theta: np.ndarray


@dataclass(frozen=True, eq=False)
class NumericalCurvature:
    """The `Curvature` of any likelihood. Its scores are derivatives along the K directions."""

    space: Space  # with the quadrature rule of the maximum
    theta: np.ndarray
    directions: np.ndarray  # steps of one standard error in θ, as rows

    @cached_property
    def _perturbed(self) -> list[Parameters]:
        return [self.space.parameters(self.theta + STEP * step) for step in self.directions]

    def perturbations(self) -> Iterator[Parameters]:
        yield stacked(self._perturbed)

    def row_scores(self, problem: Problem, rows: Rows = ALL_ROWS) -> np.ndarray:
        positions = np.arange(len(problem.cells.values))[rows]
        loglik = RowLikelihood(problem, positions, self.space.nodes)
        scores = np.empty((len(positions), len(self.directions)))
        here = loglik(self.space.parameters(self.theta))
        for k, parameters in enumerate(self._perturbed):
            scores[:, k] = (loglik(parameters) - here) / STEP
        return scores

    def loadings(self, jacobian: np.ndarray) -> np.ndarray:
        return jacobian  # along the directions, the information is the identity


def ascend(
    objective: Objective, theta: np.ndarray, n: float, held: np.ndarray | None = None
) -> Height:
    """Climb from `theta` by L-BFGS, with the positions `held` fixed."""
    from scipy.optimize import minimize

    root_n = np.sqrt(n)
    free = np.ones(len(theta), bool)
    if held is not None:
        free[held] = False

    def placed(x: np.ndarray) -> np.ndarray:
        full = theta.copy()
        full[free] += x / root_n
        return full

    def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = objective(placed(x))
        if not np.isfinite(value + gradient.sum()):
            return 1e10 * n, np.zeros(len(x))
        return -value, -gradient[free] / root_n

    options = {"maxiter": 600, "maxcor": 25, "ftol": 1e-13, "gtol": 1e-5}
    result = minimize(loss, np.zeros(free.sum()), jac=True, method="L-BFGS-B", options=options)  # type: ignore[call-overload]
    return Height(-result.fun, placed(result.x))


def negative_hessian(objective: Objective, theta: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Minus the Hessian in the positions `free`, by central differences of the gradient."""
    columns = []
    for position in free:
        step = np.zeros(len(theta))
        step[position] = 1e-5
        columns.append((objective(theta - step)[1] - objective(theta + step)[1])[free] / 2e-5)
    return np.add(columns, np.transpose(columns)) / 2


def peaks(
    objective: Objective, problem: Problem, space: Space, exploration: Exploration
) -> list[Height]:
    """Local maxima, highest first: along a profile of each free rho, and near each MAR peak."""
    found = [ascend(objective, space.start, space.origin.rows, space.free_slopes)]
    for position in space.free_slopes:
        tops = _tops(_profile(objective, space, found[0], position))
        found = []
        for top in tops:
            peak = _ascend_within_boundary(objective, space, top.theta)
            if all(np.abs(peak.theta - other.theta).max() > 0.02 for other in found):
                found.append(peak)
        found.sort(key=lambda peak: -peak.value)
    for other in exploration.starts[1:]:
        start = space.near(starting_point(problem, other))
        found.append(_ascend_within_boundary(objective, space, start))
    return sorted(found, key=lambda peak: -peak.value)


def _profile(objective: Objective, space: Space, middle: Height, position: int) -> list[Height]:
    """The profile likelihood of one rho from −1 to 1, traced outwards from `middle`."""

    def outwards(sign: int) -> Iterator[Height]:
        last = middle
        for value in RHO_PATH:
            theta = last.theta.copy()
            theta[position] = sign * value
            last = ascend(objective, theta, space.origin.rows, space.free_slopes)
            yield last

    return [*reversed(list(outwards(-1))), middle, *outwards(1)]


def _tops(profile: list[Height]) -> list[Height]:
    values = [-np.inf, *(height.value for height in profile), -np.inf]
    return [
        height for at, height in enumerate(profile) if values[at] <= height.value > values[at + 2]
    ]


def _ascend_within_boundary(objective: Objective, space: Space, theta: np.ndarray) -> Height:
    """A rho that passes the boundary is held there, and not wherever rounding stopped it."""
    slopes, limit = space.free_slopes, RHO_PATH[-1]
    while True:
        value, theta = ascend(objective, theta, space.origin.rows, at_boundary(space, theta))
        if not (np.abs(theta[slopes]) > limit).any():
            return Height(value, theta)
        theta[slopes] = theta[slopes].clip(-limit, limit)


def at_boundary(space: Space, theta: np.ndarray) -> np.ndarray:
    """The positions of free slopes whose rho has reached ±1."""
    return space.free_slopes[np.abs(theta[space.free_slopes]) >= RHO_PATH[-1]]


def _likelihood(space: Space) -> Objective:
    return lambda theta: log_likelihood(theta, *space.arguments)


def affordable_space(problem: Problem, exploration: Exploration, *, asked: bool) -> Space:
    if problem.blocks.most_coupled > len(NODES_PER_AXIS):
        raise NoMaximumError(
            f"FIML is not available: some rows have {problem.blocks.most_coupled} categorical, "
            f"censored or selected cells to integrate together, and it handles "
            f"{len(NODES_PER_AXIS)}. The posterior has no such limit."
        )
    space = space_about(problem, exploration.guess)
    work = count_nodes(space.blocks, space.nodes) * (len(space.start) + 10)
    if not asked and work > UNASKED_WORK and not space.structure.slope_sd.any():
        raise NoMaximumError("FIML is slow for this model, so it is left out; bm.fiml computes it.")
    return space


def maximise(problem: Problem, exploration: Exploration, *, asked: bool) -> Maximum:
    """The ML estimate of a problem with interval cells. Unless `asked` for, only a quick one."""
    space = affordable_space(problem, exploration, asked=asked)
    theta, *others = (peak.theta for peak in peaks(_likelihood(space), problem, space, exploration))
    held = at_boundary(space, theta)
    free = np.setdiff1d(np.arange(len(theta)), held)
    theta, information = _polish(space, theta, free)
    if _needs_finer_quadrature(space, theta, free, information):
        space = space.refined()
        theta, information = _polish(space, theta, free)

    values, vectors = np.linalg.eigh(information)
    is_flat = bool(values[0] < FLAT)
    if is_flat:
        nearby = theta.copy()
        nearby[free] += 0.2 * along_ridge(vectors[:, values < FLAT], np.random.default_rng(0))
        others.append(_polish(space, nearby, free)[0])
    best = _peak(space, theta)
    least_variance = np.linalg.eigvalsh(best.parameters.cov)[0]
    if least_variance < 1e-4 * np.linalg.eigvalsh(exploration.guess.cov)[0]:
        raise NoMaximumError(
            "FIML does not exist: the likelihood keeps rising as a correlation nears ±1, as when "
            "a table of two categorical columns has an empty cell. bm.fit gives the posterior."
        )
    curvature = None
    if not len(held):
        directions = inverse_root(information, is_flat=is_flat) / np.sqrt(space.origin.rows)
        curvature = NumericalCurvature(space, theta, directions)
    return among_peaks(best, [_peak(space, other) for other in others], curvature, is_flat=is_flat)


def _peak(space: Space, theta: np.ndarray) -> Peak:
    return Peak(space.parameters(theta), _likelihood(space)(theta)[0])


def _needs_finer_quadrature(
    space: Space, theta: np.ndarray, free: np.ndarray, information: np.ndarray
) -> bool:
    """Whether the finer rule moves the estimate. Refuses if it does so by a standard error."""
    if space.blocks.most_coupled <= 1:
        return False
    gradient = _likelihood(space.refined())(theta)[1][free]
    squared_move = newton_step(information, gradient / space.origin.rows)[0] @ gradient
    if squared_move > 1:
        raise NoMaximumError(
            "FIML is not available: the latent correlations are too near ±1 for its "
            "numerical integration. The posterior has no such limit."
        )
    return bool(squared_move > 1e-5)


def _polish(space: Space, theta: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if found := polish(_likelihood(space), theta, free, space.origin.rows):
        return found
    raise NoMaximumError(
        "FIML found no maximum: the likelihood keeps rising towards infinite or degenerate "
        "parameters, so these data do not pin the model down. bm.fit gives the posterior."
    )


def polish(
    objective: Objective, theta: np.ndarray, free: np.ndarray, n: float, most_steps: int = 60
) -> tuple[np.ndarray, np.ndarray] | None:
    """Newton's method until it shows a maximum: that point, and its information per row."""
    has_moved = True
    for _ in range(most_steps):
        value, gradient = objective(theta)
        if has_moved:
            information = negative_hessian(objective, theta, free) / n
        if not np.isfinite(information).all():
            break
        step, values, vectors = newton_step(information, gradient[free] / n)
        squared_length = step @ gradient[free]
        floor = value - 1e-13 * abs(value)
        if np.abs(gradient[free]).max() < 1e-7 * n and squared_length < 1e-11:
            if values[0] > -FLAT:
                return theta, information
            step = 0.3 * vectors[:, 0]  # off a saddle
        elif squared_length < SHORT_STEP:
            floor -= SHORT_STEP
        higher = _line_search(objective, theta, free, step, floor)
        if higher is None:
            break
        has_moved = np.abs(higher - theta).max() > NO_MOVE
        theta = higher
    return None


def _line_search(
    objective: Objective, theta: np.ndarray, free: np.ndarray, step: np.ndarray, floor: float
) -> np.ndarray | None:
    """The first of ever shorter steps at which the objective is at least `floor`."""
    for _ in range(20):
        trial = theta.copy()
        trial[free] += step
        if objective(trial)[0] >= floor:
            return trial
        step = step / 3
    return None
