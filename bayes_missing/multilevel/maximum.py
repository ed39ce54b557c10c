"""The maximum of the two-level likelihood, and its curvature there.

The search runs over roots of the two covariance matrices. The root of B is free to be singular, so
a between variance of 0 is an ordinary stationary point.

With several columns and few clusters, B is often singular there though no variance is 0 and no
correlation ±1. The likelihood then peaks at a matrix that is not positive definite, whose entries
are each still possible. They are the usual estimates, as in lavaan, and `beyond` finds them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_missing.errors import NoMaximumError
from bayes_missing.inference.influence import Scores
from bayes_missing.model.moments import pair_correlations
from bayes_missing.model.problem import Problem
from bayes_missing.multilevel.components import Components, padded, rough_components
from bayes_missing.multilevel.likelihood import (
    Evaluation,
    Likelihood,
    TwoLevelGradient,
    between_information,
)
from bayes_missing.runtime.threads import checkpoint, in_parallel

MOST_COLUMNS = 40
EM_STEPS = 8
ROUNDS = 4
MOST_SCORING_STEPS = 300
FLAT = 1e-3  # a gradient this small, per standard error, counts as none
NEGLIGIBLE = 1e-7  # a share of the variance of a cluster's mean that counts as 0
STEP = 1e-5  # in standard errors, for the derivative of the gradient

NO_MAXIMUM = (
    "FIML does not exist: the two-level likelihood has no single maximum, as happens when some "
    "columns are seen together in too few rows or clusters. Model fewer columns, or use bm.fit."
)


class Axes:
    """Coordinates around a point in which each parameter has a standard error near 1."""

    def __init__(self, problem: Problem, at: Components) -> None:
        self.at = at
        p, q = len(at.between), len(at.within)
        rows, clusters = problem.n, problem.clusters.n
        of_means = at.between + padded(at.within, problem.clusters.inner, p) * clusters / rows
        self.within_root = np.linalg.cholesky(at.within)
        self.between_root = np.linalg.cholesky(of_means)
        self.within_step, self.between_step = (rows - clusters / 2) ** -0.5, clusters**-0.5
        self.within_cells, self.between_cells = np.tril_indices(q), np.tril_indices(p)
        self.ends = [p, p + q * (q + 1) // 2]
        self.size = self.ends[1] + p * (p + 1) // 2

    @cached_property
    def whitened_between(self) -> np.ndarray:
        """B as a share of the covariance of a cluster's means."""
        inverse = np.linalg.inv(self.between_root)
        return inverse @ self.at.between @ inverse.T

    def unpacked(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean, and a lower triangle for each level, along any leading axes of `x`."""
        of_mean, of_within, of_between = np.split(x, self.ends, axis=-1)
        within = np.zeros(x.shape[:-1] + self.at.within.shape)
        between = np.zeros(x.shape[:-1] + self.at.between.shape)
        within[..., *self.within_cells] = of_within * self.within_step
        between[..., *self.between_cells] = of_between * self.between_step
        return self.at.mean + of_mean @ self.between_root.T * self.between_step, within, between

    def packed(self, mean: np.ndarray, within: np.ndarray, between: np.ndarray) -> np.ndarray:
        """The adjoint of `unpacked`."""
        parts = [
            mean @ self.between_root * self.between_step,
            within[..., *self.within_cells] * self.within_step,
            between[..., *self.between_cells] * self.between_step,
        ]
        return np.concatenate(parts, axis=-1)

    def moved(self, x: np.ndarray) -> Components:
        """The covariances change linearly with `x`, and so can pass the boundary."""
        mean, within, between = self.unpacked(x)
        return Components(
            mean,
            self.at.within + self.within_root @ (within + within.mT) @ self.within_root.T,
            self.at.between + self.between_root @ (between + between.mT) @ self.between_root.T,
            np.empty((*x.shape[:-1], 0)),
        )

    def slopes(self, gradient: TwoLevelGradient) -> np.ndarray:
        """The gradient in the `x` of `moved`."""
        return self.packed(
            gradient.mean,
            2 * self.within_root.T @ gradient.within @ self.within_root,
            2 * self.between_root.T @ gradient.between @ self.between_root,
        )


@dataclass(frozen=True, eq=False)
class TwoLevelMaximum:
    likelihood: Likelihood
    axes: Axes
    is_interior: bool  # whether the likelihood is flat there

    @property
    def components(self) -> Components:
        return self.axes.at

    @cached_property
    def evaluation(self) -> Evaluation:
        return self.likelihood.evaluate(self.components)

    @cached_property
    def directions(self) -> np.ndarray:
        """In each row, a step of one standard error along `axes`, independent of the others."""
        axes, likelihood = self.axes, self.likelihood
        gradient = likelihood.gradient(self.evaluation)
        information = self._information(gradient)
        if not self.is_interior:
            # The likelihood would still rise past the boundary, and that slope enters its
            # curvature. Without it the information is that of data with their maximum here.
            change = axes.moved(np.eye(axes.size)).between - self.components.between
            typical = self.evaluation.information.mean(axis=0)
            left = (gradient.between @ change @ typical).reshape(axes.size, -1)
            information -= 2 * left @ change.reshape(axes.size, -1).T
        values, vectors = np.linalg.eigh((information + information.T) / 2)
        if values[0] < 1e-6:
            raise NoMaximumError(NO_MAXIMUM)
        return (vectors / np.sqrt(values)).T

    def _information(self, gradient: TwoLevelGradient) -> np.ndarray:
        """That of μ and B has a closed form. W's rows are differences of the gradient."""
        axes, likelihood, at = self.axes, self.likelihood, self.components
        steps, of_within = np.eye(axes.size), np.arange(*axes.ends)
        others = np.delete(np.arange(axes.size), of_within)

        def slopes_beside(k: int) -> np.ndarray:
            checkpoint()
            return axes.slopes(
                likelihood.gradient(likelihood.evaluate(axes.moved(STEP * steps[k])))
            )

        rows = (
            axes.slopes(gradient) - np.array(in_parallel(slopes_beside, range(*axes.ends)))
        ) / STEP
        information, away = np.empty_like(steps), axes.moved(steps[others])
        information[of_within], information[:, of_within] = rows, rows.T
        information[np.ix_(others, others)] = between_information(
            self.evaluation, away.mean - at.mean, away.between - at.between
        )
        return information

    @cached_property
    def scores(self) -> Scores:
        """Each cluster's, along `directions`."""
        scores = self.axes.slopes(self.likelihood.cluster_gradients(self.evaluation))
        scores = scores[scores.any(axis=1)]
        return Scores((scores - scores.mean(axis=0)) @ self.directions.T, has_rows=True)

    def inside(self, distance: float) -> Components:
        """A few points at about that distance from a maximum on the boundary, in the root of B."""
        axes = self.axes
        count = 4
        values, vectors = np.linalg.eigh(axes.whitened_between)
        root = vectors * np.sqrt(np.where(values > NEGLIGIBLE, values, 0.0))
        ways = np.linalg.qr(np.random.default_rng(0).standard_normal((count, *root.shape)))[0]
        roots = axes.between_root @ (root + distance * ways)
        return axes.moved(np.zeros((count, axes.size)))._replace(between=roots @ roots.mT)


def maximise(problem: Problem) -> TwoLevelMaximum:
    """Raises NoMaximumError where there is none."""
    if (p := problem.p) > MOST_COLUMNS:
        raise NoMaximumError(
            f"FIML with `multilevel` takes at most {MOST_COLUMNS} columns, and there are {p}. "
            "Choose fewer with `columns`, or use bm.fit."
        )
    likelihood = Likelihood(problem)
    at = rough_components(problem)
    try:
        with np.errstate(all="ignore"):
            for _ in range(EM_STEPS):
                at = _em_step(problem, likelihood, at)
            for _ in range(ROUNDS):
                at, is_flat = _climb(likelihood, Axes(problem, at))
                if is_flat:
                    return _settled(problem, likelihood, at)
    except np.linalg.LinAlgError:
        raise NoMaximumError(NO_MAXIMUM) from None
    raise NoMaximumError(NO_MAXIMUM)


def _em_step(problem: Problem, likelihood: Likelihood, at: Components) -> Components:
    gradient = likelihood.gradient(likelihood.evaluate(at))
    clusters, rows = len(problem.clusters.sizes), len(problem.clusters.of_row)
    return at._replace(
        mean=at.mean + at.between @ gradient.mean / clusters,
        within=at.within + 2 / rows * at.within @ gradient.within @ at.within,
        between=at.between + 2 / clusters * at.between @ gradient.between @ at.between,
    )


def _climb(likelihood: Likelihood, axes: Axes) -> tuple[Components, bool]:
    """By L-BFGS from the centre of `axes`. Also says whether it reached a stationary point."""
    from scipy.optimize import minimize

    start = np.linalg.cholesky(axes.whitened_between + 1e-4 * np.eye(len(axes.at.between)))

    def point(x: np.ndarray) -> tuple[Components, np.ndarray, np.ndarray]:
        mean, within, between = axes.unpacked(x)
        within = axes.within_root @ (np.eye(len(within)) + within)
        between = axes.between_root @ (start + between)
        at = Components(mean, within @ within.T, between @ between.T, np.empty(0))
        return at, within, between

    def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        at, within, between = point(x)
        found = likelihood.evaluate(at)
        gradient = likelihood.gradient(found)
        return -found.loglik, -axes.packed(
            gradient.mean,
            2 * axes.within_root.T @ gradient.within @ within,
            2 * axes.between_root.T @ gradient.between @ between,
        )

    limits = {"ftol": 0.0, "gtol": 1e-5, "maxiter": 500, "maxcor": 30}
    result = minimize(loss, np.zeros(axes.size), jac=True, method="L-BFGS-B", options=limits)  # type: ignore[call-overload]
    return point(result.x)[0], bool(np.abs(result.jac).max() < FLAT)


def _settled(problem: Problem, likelihood: Likelihood, at: Components) -> TwoLevelMaximum:
    """With the variances that the search has all but removed at exactly 0."""
    axes = Axes(problem, at)
    values, vectors = np.linalg.eigh(axes.whitened_between)
    kept = values > NEGLIGIBLE
    root = axes.between_root @ vectors[:, kept] * np.sqrt(values[kept])
    root[(root**2).sum(axis=1) < NEGLIGIBLE * (axes.between_root**2).sum(axis=1)] = 0.0
    return TwoLevelMaximum(
        likelihood, Axes(problem, at._replace(between=root @ root.T)), bool(kept.all())
    )


def beyond(problem: Problem, boundary: TwoLevelMaximum) -> TwoLevelMaximum | None:
    """The maximum past the boundary, if each of its variances and correlations is possible."""
    axes, likelihood = boundary.axes, boundary.likelihood
    x = np.zeros(axes.size)
    found = boundary.evaluation
    step = 1.0
    for _ in range(MOST_SCORING_STEPS):
        slopes = boundary.directions @ axes.slopes(likelihood.gradient(found))
        if np.abs(slopes).max() < FLAT / 30:
            return TwoLevelMaximum(likelihood, Axes(problem, axes.moved(x)), is_interior=True)
        while True:
            at = axes.moved(proposed := x + step * slopes @ boundary.directions)
            if _is_possible(problem, at) and (new := likelihood.evaluate(at)).loglik > found.loglik:
                break
            step /= 2
            if step < 0.01:
                return None
        x, found = proposed, new
    return None


def _is_possible(problem: Problem, at: Components) -> bool:
    variances, clusters = at.between.diagonal(), problem.clusters
    if variances.min() <= 0 or (np.abs(pair_correlations(at.between)) >= 1).any():
        return False
    of_means = at.between + padded(at.within, clusters.inner, problem.p) / clusters.sizes.max()
    return bool(np.linalg.eigvalsh(of_means)[0] > 0 and np.linalg.eigvalsh(at.within)[0] > 0)
