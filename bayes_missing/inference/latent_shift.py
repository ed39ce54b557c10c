"""The latent moments of a population in which some binary or ordinal cells are shifted.

Adding δ to some cells of a latent variable leaves it a mixture, whose covariances do not describe
the categories: a cell that is surely in the top one gains nothing. So each such column gets the
probit, on the other columns x, that reproduces E[x 1(y ≤ c)] in the shifted population. That is
solved once, on rows completed at typical parameters. Each draw follows by linearising those
equations in its own probit under MAR, with the sampling error of the rows added.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from bayes_missing.model.moments import Moments
from bayes_missing.targets.projection import project

POOLED_ROWS, MOST_COPIES = 20_000, 100  # enough that the completions add no visible error
DELTA_NODES = 9  # between which an uncertain delta is interpolated
MOST_STEPS = 50

type Delta = float | np.ndarray


def copies_for(rows: int) -> int:
    return min(-(-POOLED_ROWS // rows), MOST_COPIES)


class LatentColumn(NamedTuple):
    """On the latent variable's own scale, which is that of its moments."""

    means: np.ndarray  # of each pooled row's cell, given the rest of its row
    sd: float  # likewise
    thresholds: np.ndarray  # (draw, threshold)


@dataclass(frozen=True, eq=False)
class LatentShift:
    base: Moments  # a flat batch under MAR, of all the columns
    cells: Sequence[tuple[int, int]]  # the shift and the position of each group of cells
    values: np.ndarray  # (pooled row, position): completed copies of the table, less the centres
    shifted: np.ndarray  # (row of the table, group of cells)
    weights: np.ndarray  # of the table's rows
    latent: Mapping[int, LatentColumn]  # the discrete columns that move, by position
    seed: int
    keeps_spread: bool = False  # the mixture's variance, and not that under MAR

    @cached_property
    def _others(self) -> list[int]:
        return [k for k in range(len(self.base.names)) if k not in self.latent]

    @cached_property
    def _unit(self) -> np.ndarray:
        return np.asarray(self.values[:, self._others].std(axis=0))

    @cached_property
    def _probits(self) -> dict[int, "_Probit"]:
        found, others = {}, self._others
        for j, column in self.latent.items():
            slopes, left = project(self.base.cov, [j], others)
            slopes, sd = slopes[..., 0], np.sqrt(left[:, 0])
            intercept = self.base.mean[:, j] - (slopes * self.base.mean[:, others]).sum(axis=1)
            draws = np.hstack([column.thresholds - intercept[:, None], slopes * self._unit]) / sd
            noise = np.random.default_rng([self.seed, j]).standard_normal(draws.shape)
            found[j] = _Probit(draws, noise, float(sd.mean()), column)
        return found

    def moves(self, deltas: Sequence[Delta]) -> bool:
        return any(np.any(deltas[s]) for s, j in self.cells if j in self.latent)

    def applied(self, mixed: Moments, deltas: Sequence[Delta]) -> Moments:
        """Mend `mixed`, which are the moments of the mixture under those deltas."""
        others, moving = self._others, list(self.latent)
        fitted = self._coefficients(deltas)
        slopes = np.stack([coef[:, coef.shape[1] - len(others) :] for coef in fitted], axis=1)
        slopes /= self._unit
        residual = project(mixed.cov, moving, others)[1]
        sd = np.sqrt(np.diagonal(residual, axis1=1, axis2=2))
        cross = slopes @ mixed.cov[:, others][..., others]
        among = cross @ slopes.mT + residual / (sd[:, :, None] * sd[:, None])
        variance = (mixed if self.keeps_spread else self.base).cov[:, moving, moving]
        scale = np.sqrt(variance / np.diagonal(among, axis1=1, axis2=2))

        cov, threshold, places = mixed.cov.copy(), mixed.threshold.copy(), np.array(moving)[:, None]
        cov[:, places, others] = cov[:, others, places] = cross * scale[..., None]
        cov[:, places, moving] = among * scale[:, :, None] * scale[:, None]
        index = (slopes @ mixed.mean[:, others, None])[..., 0]
        lowest = np.column_stack([coef[:, 0] for coef in fitted])
        threshold[:, moving] = mixed.mean[:, moving] + (lowest - index) * scale
        return replace(mixed, cov=cov, threshold=threshold)

    def _coefficients(self, deltas: Sequence[Delta]) -> list[np.ndarray]:
        """Draw each column's probit. An uncertain delta adds its effect on the typical one."""
        centre = [float(np.mean(delta)) for delta in deltas]
        at_centre = self._solved(centre)
        draws = [found.draws for found in at_centre]
        for s, delta in enumerate(deltas):
            if np.ptp(delta) > 0:
                nodes = np.linspace(np.min(delta), np.max(delta), DELTA_NODES)
                along = [self._solved([*centre[:s], node, *centre[s + 1 :]]) for node in nodes]
                for k, found in enumerate(at_centre):
                    curves = np.array([solved[k].typical - found.typical for solved in along]).T
                    draws[k] += np.column_stack([np.interp(delta, nodes, y) for y in curves])
        return draws

    def _solved(self, deltas: Sequence[float]) -> list["_Solution"]:
        copies = len(self.values) // len(self.weights)
        added = np.zeros((len(self.weights), self.values.shape[1]))
        for rows, (s, j) in zip(self.shifted.T, self.cells, strict=True):
            added[rows, j] += deltas[s]
        added = np.tile(added, (copies, 1))
        before = self.values[:, self._others] / self._unit
        after = before + added[:, self._others] / self._unit
        shares = self.weights / self.weights.sum()
        return [
            probit.solved(before, after, added[:, j], shares) for j, probit in self._probits.items()
        ]


class _Solution(NamedTuple):
    typical: np.ndarray
    draws: np.ndarray


class _Probit(NamedTuple):
    """P(y ≤ c) = Φ(a_c − b'x), with the coefficients (a, b)."""

    draws: np.ndarray  # under MAR
    noise: np.ndarray  # standard normal, for the sampling error of the rows
    residual_sd: float
    column: LatentColumn

    def solved(
        self, before: np.ndarray, after: np.ndarray, added: np.ndarray, shares: np.ndarray
    ) -> _Solution:
        """`before` and `after` are x without and with the shifts, and `added` moves y's cells."""
        copies, start = len(added) // len(shares), self.draws.mean(axis=0)
        weights = np.tile(shares, copies)[:, None] / copies
        gap = (self.column.thresholds.mean(axis=0) - self.column.means[:, None]) / self.column.sd
        moved = gap - added[:, None] / self.column.sd
        at_mar = _index(start, before)
        wanted = ndtr(at_mar) + ndtr(moved) - ndtr(gap)

        coef = start.copy()
        for _ in range(MOST_STEPS):
            index = _index(coef, after)
            slope = _products(after, after, weights * _density(index))
            step = np.linalg.lstsq(slope, _sums(after, weights * (wanted - ndtr(index))).sum(0))[0]
            size = np.abs(_index(step, after)).max()
            coef += step / max(size, 1.0)
            if size < 1e-6:
                break

        # Where a draw makes a cell likelier to be high already, a shift has less left to do.
        feedback = (_density(moved) - _density(gap)) * self.residual_sd / self.column.sd
        response = _products(after, before, weights * (_density(at_mar) + feedback))
        by_row = _sums(after, weights * (wanted - ndtr(_index(coef, after))))
        root = np.linalg.qr(by_row.reshape(copies, len(shares), -1).sum(axis=0), mode="r")
        errors = (self.draws - start) @ response.T + self.noise[:, : len(root)] @ root
        return _Solution(coef, coef + errors @ np.linalg.pinv(slope))


def _density(x: np.ndarray) -> np.ndarray:
    return np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi)


def _index(coef: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Give a_c − b'x, as (row, threshold)."""
    count = len(coef) - x.shape[1]
    return coef[:count] - (x @ coef[count:])[:, None]


def _sums(x: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Sum each row's terms, one for each threshold, times the gradient of their index."""
    return np.hstack([terms, -x * terms.sum(axis=1, keepdims=True)])


def _products(left: np.ndarray, right: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Sum all the terms times the outer product of their index's gradients at two sets of x."""
    both = (left.T * terms.sum(axis=1)) @ right
    return np.block([[np.diag(terms.sum(axis=0)), -terms.T @ right], [-left.T @ terms, both]])
