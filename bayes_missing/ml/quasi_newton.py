"""Maximise a smooth function of the coordinates: quasi-Newton, then Newton to verify the peak.

It serves the likelihoods that EM does not (selection, censoring, truncation, categories) and the
posterior mode that NUTS starts from.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from bayes_missing.errors import NoMaximumError
from bayes_missing.likelihood.coordinates import log_likelihood
from bayes_missing.likelihood.ghk import NODES_PER_AXIS, count_nodes
from bayes_missing.likelihood.parameters import Parameters, stacked
from bayes_missing.ml.exploration import Exploration
from bayes_missing.ml.maximum import ALL_ROWS, FLAT, STEP, Maximum, inverse_root, newton_step
from bayes_missing.model.problem import Problem
from bayes_missing.model.rows import RowLikelihood
from bayes_missing.model.space import Space, space_about, starting_point

type Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]

# Values of atanh(rho) at which the likelihood is profiled; the last stands for ±1.
RHO_PATH = (0.35, 0.7, 1.1, 1.6, 2.2, 3.0, 4.0, 5.0)

# Quadrature nodes times parameters that take a few seconds: the most spent on a comparison.
UNASKED_WORK = 3_000_000


@dataclass(frozen=True, eq=False)
class NumericalCurvature:
    """The `Curvature` of any likelihood. Its scores are derivatives along the K directions."""

    space: Space  # with the quadrature rule of the maximum
    theta: np.ndarray
    directions: np.ndarray  # steps of one standard error in θ, as rows

    def perturbations(self) -> Iterator[Parameters]:
        yield stacked([self.space.parameters(self.theta + STEP * step) for step in self.directions])

    def row_scores(self, problem: Problem, rows: slice = ALL_ROWS) -> np.ndarray:
        positions = np.arange(*rows.indices(len(problem.cells.values)))
        loglik = RowLikelihood(problem, positions, self.space.nodes)
        scores = np.empty((len(positions), len(self.directions)))
        for k, step in enumerate(STEP * self.directions):
            ahead = loglik(self.space.parameters(self.theta + step))
            behind = loglik(self.space.parameters(self.theta - step))
            scores[:, k] = (ahead - behind) / (2 * STEP)
        return scores

    def loadings(self, jacobian: np.ndarray) -> np.ndarray:
        return jacobian  # along the directions, the information is the identity


def ascend(
    objective: Objective, theta: np.ndarray, n: float, held: np.ndarray | None = None
) -> tuple[float, np.ndarray]:
    """Climb from `theta` by L-BFGS, with the positions `held` fixed."""
    from scipy.optimize import minimize

    free, root_n = np.ones(len(theta), bool), np.sqrt(n)
    free[[] if held is None else held] = False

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
    return -result.fun, placed(result.x)


def curvature(objective: Objective, theta: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Minus the Hessian in the positions `free`, by central differences of the gradient."""
    columns = []
    for position in free:
        step = np.zeros(len(theta))
        step[position] = 1e-5
        columns.append((objective(theta - step)[1] - objective(theta + step)[1])[free] / 2e-5)
    return np.add(columns, np.transpose(columns)) / 2


def peaks(
    objective: Objective, problem: Problem, space: Space, exploration: Exploration
) -> list[tuple[float, np.ndarray]]:
    """Local maxima, highest first: along a profile of each free rho, and near each MAR peak."""
    n, slopes = space.origin.rows, space.free_slopes
    found = [ascend(objective, space.start, n, slopes)]
    for position in slopes:
        profile = [found[0]]
        for sign in (-1, 1):
            for value in RHO_PATH:
                theta = profile[-1][1].copy()
                theta[position] = sign * value
                profile.append(ascend(objective, theta, n, slopes))
            profile = profile[::-1] if sign < 0 else profile
        heights = np.r_[-np.inf, [height for height, _ in profile], -np.inf]
        tops = np.flatnonzero((heights[1:-1] >= heights[:-2]) & (heights[1:-1] > heights[2:]))
        found = []
        for _, theta in (profile[top] for top in tops):
            height, theta = ascend(objective, theta, n, at_boundary(space, theta))
            if all(np.abs(theta - other).max() > 0.02 for _, other in found):
                found.append((height, theta))
        found.sort(key=lambda peak: -peak[0])
    for other in exploration.starts[1:]:
        found.append(ascend(objective, space.near(starting_point(problem, other)), n))
    return sorted(found, key=lambda peak: -peak[0])


def at_boundary(space: Space, theta: np.ndarray) -> np.ndarray:
    """The positions of free slopes whose rho has reached ±1."""
    return space.free_slopes[np.abs(theta[space.free_slopes]) >= RHO_PATH[-1]]


def _likelihood(space: Space) -> Objective:
    return lambda theta: log_likelihood(theta, *space.arguments)


def _affordable_space(problem: Problem, exploration: Exploration, *, asked: bool) -> Space:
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
    space = _affordable_space(problem, exploration, asked=asked)
    objective = _likelihood(space)
    (_, theta), *others = peaks(objective, problem, space, exploration)
    held = at_boundary(space, theta)
    free = np.setdiff1d(np.arange(len(theta)), held)
    loglik, theta, information = _polish(objective, theta, free, problem.n)
    if problem.blocks.most_coupled > 1:
        space = space.refined()
        objective = _likelihood(space)
        gradient = objective(theta)[1][free]
        # How far a finer quadrature would move the estimate, in squared standard errors.
        error = newton_step(information, gradient / problem.n)[0] @ gradient
        if error > 1:
            raise NoMaximumError(
                "FIML is not available: the latent correlations are too near ±1 for its "
                "numerical integration. The posterior has no such limit."
            )
        if error > 1e-5:
            loglik, theta, information = _polish(objective, theta, free, problem.n)
    values, vectors = np.linalg.eigh(information)
    is_flat = bool(values[0] < FLAT)
    if is_flat:
        along = vectors[:, values < FLAT] @ np.random.default_rng(0).normal(size=sum(values < FLAT))
        nearby = theta.copy()
        nearby[free] += 0.2 * along / np.linalg.norm(along)
        others.append(_polish(objective, nearby, free, problem.n)[:2])
    estimate = space.parameters(theta)
    if np.linalg.eigvalsh(estimate.cov)[0] < 1e-4 * np.linalg.eigvalsh(exploration.guess.cov)[0]:
        raise NoMaximumError(
            "FIML does not exist: the likelihood keeps rising as a correlation nears ±1, as when "
            "a table of two categorical columns has an empty cell. bm.fit gives the posterior."
        )
    directions = np.zeros((int((values > FLAT).sum()), len(theta)))
    directions[:, free] = inverse_root(information, is_flat=is_flat) / np.sqrt(problem.n)
    drops = [(space.parameters(other), loglik - height) for height, other in others]
    return Maximum(
        estimate,
        loglik,
        None if len(held) else NumericalCurvature(space, theta, directions),
        tuple(parameters for parameters, drop in drops if drop < 1e-5),
        is_flat,
        next(((parameters, drop) for parameters, drop in drops if drop >= 1e-5), None),
    )


def _polish(
    objective: Objective, theta: np.ndarray, free: np.ndarray, n: int
) -> tuple[float, np.ndarray, np.ndarray]:
    """Newton's method, until gradient and information per row show a maximum."""
    for _ in range(60):
        value, gradient = objective(theta)
        information = curvature(objective, theta, free) / n
        if not np.isfinite(information).all():
            break
        step, values, vectors = newton_step(information, gradient[free] / n)
        if np.abs(gradient[free]).max() < 1e-7 * n and step @ gradient[free] < 1e-11:
            if values[0] > -FLAT:
                return value, theta, information
            step = 0.3 * vectors[:, 0]
        for _ in range(20):
            trial = theta.copy()
            trial[free] += step
            if objective(trial)[0] >= value - 1e-13 * abs(value):
                theta = trial
                break
            step = step / 3
        else:
            break
    raise NoMaximumError(
        "FIML found no maximum: the likelihood keeps rising towards infinite or degenerate "
        "parameters, so these data do not pin the model down. bm.fit gives the posterior."
    )
