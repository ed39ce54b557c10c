"""EM for the multivariate normal under MAR, accelerated by SQUAREM (Varadhan and Roland 2008)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_missing.likelihood.blocks import Blocks
from bayes_missing.likelihood.e_step import NO_LATENT, NO_ROWS, e_step
from bayes_missing.likelihood.linalg import cholesky, invert_lower
from bayes_missing.likelihood.parameters import Parameters, normal_parameters

# A column whose residual variance falls below this share is a function of the others.
SINGULAR = 1e-10
CLOSE = 0.05  # times a peak's least information, and its least variance given the other columns


@dataclass(frozen=True, eq=False)
class EMState:
    """The likelihood at one point, held as the matrix [B, Σ]."""

    blocks: Blocks
    point: np.ndarray
    loglik: float
    scatter: np.ndarray  # expected, divided by n
    precision: np.ndarray

    @property
    def p(self) -> int:
        return len(self.point)

    @cached_property
    def n(self) -> float:
        return float(self.blocks.counts.sum())

    @cached_property
    def parameters(self) -> Parameters:
        return normal_parameters(self.point[:, : -self.p], self.point[:, -self.p :])

    @cached_property
    def residual_share(self) -> float:
        """The smallest variance of a column given the others."""
        return 1 / float(self.precision.diagonal()[: self.p].max())

    @cached_property
    def whitener(self) -> np.ndarray:
        """The matrix that takes z to independent residuals and an orthonormal design."""
        p, parameters = self.p, self.parameters
        whitener = np.zeros_like(self.scatter)
        whitener[:p, :p] = invert_lower(self.colour)
        whitener[:p, p:] = -whitener[:p, :p] @ parameters.coef
        whitener[p:, p:] = self._design_whitener
        return whitener

    @cached_property
    def _design_whitener(self) -> np.ndarray:
        return invert_lower(cholesky(self.scatter[self.p :, self.p :].copy()))

    @cached_property
    def colour(self) -> np.ndarray:
        """The Cholesky factor of Σ, which takes independent residuals back to the columns."""
        return cholesky(self.parameters.cov)

    @cached_property
    def discrepancy(self) -> np.ndarray:
        """Expected less model moments, whitened: zero exactly where the gradient is."""
        return self.whitener @ self.scatter @ self.whitener.T - np.eye(len(self.scatter))

    @property
    def tolerance(self) -> float:
        """A discrepancy that counts as zero, allowing for rounding in an ill-conditioned Σ."""
        return max(1e-10, 3e-15 / self.residual_share)

    @property
    def is_stationary(self) -> bool:
        return bool(np.abs(self.discrepancy).max() < self.tolerance)

    def updated(self) -> np.ndarray:
        """The M step."""
        p, scatter = self.p, self.scatter
        coef = scatter[:p, p:] @ self._design_whitener.T @ self._design_whitener
        cov = scatter[:p, :p] - coef @ scatter[p:, :p]
        return np.concatenate([coef, (cov + cov.T) / 2], axis=1)


def evaluate(blocks: Blocks, point: np.ndarray) -> EMState | None:
    """The E step, or None where Σ is not positive definite."""
    p = len(point)
    with np.errstate(all="ignore"):
        precision, log_root_det, edges = normal_parameters(point[:, :-p], point[:, -p:]).precision()
    if not np.isfinite(log_root_det):
        return None
    loglik, scatter, _, _ = e_step(precision, log_root_det, edges, blocks, None, NO_LATENT, NO_ROWS)
    if not np.isfinite(loglik):
        return None
    return EMState(blocks, point, loglik, scatter / blocks.counts.sum(), precision)


def climb(state: EMState, cycles: int, summits: Sequence[tuple[EMState, float]] = ()) -> EMState:
    """Run until the gradient vanishes, Σ turns singular or `cycles` are spent.

    `summits` are peaks, each with its least information. A climb that comes close to one would end
    there.
    """
    blocks = state.blocks
    longest = 4.0
    for _ in range(cycles):
        if state.residual_share < SINGULAR or state.is_stationary:
            break
        once = evaluate(blocks, state.updated())
        if once is None:
            break
        step = once.point - state.point
        bend = once.updated() - once.point - step
        length = min(np.linalg.norm(step) / max(np.linalg.norm(bend), 1e-300), longest)
        leap = evaluate(blocks, state.point + 2 * length * step + length**2 * bend)
        landed = None
        if leap is not None:
            landing = leap.updated()
            if (summit := _close_to(landing, summits)) and summit.loglik >= once.loglik:
                return summit
            landed = evaluate(blocks, landing)
        if landed is not None and landed.loglik >= once.loglik - 1e-13 * abs(once.loglik):
            state = landed
            if length == longest:
                longest *= 4
        else:
            state = once
            longest = max(longest / 4, 1.0)
    return state


def _close_to(point: np.ndarray, summits: Sequence[tuple[EMState, float]]) -> EMState | None:
    for summit, least in summits:
        if np.abs(point - summit.point).max() < CLOSE * least * summit.residual_share:
            return summit
    return None
