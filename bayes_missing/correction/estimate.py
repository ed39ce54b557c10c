"""The corrected estimate of a normal model, and each row's influence on it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayes_missing.correction.chain import Expected, RegressionChain, Weighting
from bayes_missing.correction.gate import information, is_needed, plainly_misfits
from bayes_missing.correction.move import Move
from bayes_missing.correction.odds import pseudoinverse
from bayes_missing.correction.weighting import Weigher
from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.runtime.threads import checkpoint

MOST_STEPS, REMEMBERED = 200, 6
GATE_ROWS = 10_000  # which suffice for weights to test with; the test itself reads every row
TOLERANCE = 1e-4  # of a step, in standard errors
# Past the last seen row, a line is doubted by so many times its rise: 1 levels it, and 2 turns it
# back. See `calibration/correction_constants.py`.
TURN = 2.0
# Steepness is the SD of a column's predictions over that of a gap given its row, and 3 is a
# correlation of 0.95. A steeper line is doubted no more, or a correlation of 0.99 would get an
# interval down to 0. See `calibration/correction_constants.py`.
STEEPEST = 3.0


class UnsettledError(ArithmeticError):
    """The weighted regressions have no solution that could be found."""


@dataclass(frozen=True, eq=False)
class Correction:
    chain: RegressionChain
    weighting: Weighting  # apart from the design's weights
    start: np.ndarray  # the whitener of the model's own estimate
    whitener: np.ndarray  # of the corrected one
    turn: float  # `TURN`, or 0 where the residuals may be the model's

    @cached_property
    def move(self) -> Move:
        return self.chain.move(np.linalg.inv(self.start), np.linalg.inv(self.whitener))

    @cached_property
    def _expected(self) -> Expected:
        return self.chain.expected(self.whitener)

    @cached_property
    def _weights(self) -> np.ndarray:
        return self.weighting.weights * self.chain.row_weights[:, None]

    @cached_property
    def slope(self) -> np.ndarray:
        """Of the total score in the chain's entries. Its inverse takes scores to influences."""
        return self.chain.slope(self._expected, self._weights)

    @cached_property
    def _left_out(self) -> Weighting:
        """A heavy row pulls its regression towards itself, which HC3 undoes."""
        expected, factors = self._expected, np.ones(self._weights.shape)
        for j in self.chain.incomplete:
            weights, earlier = self._weights[:, j], expected.means[:, :j]
            inverse = pseudoinverse(information(expected, weights, j)[:j, :j])
            leverage = np.vecdot(earlier @ inverse, earlier) * weights
            leverage *= 1 - expected.hidden_shares[:, j]
            factors[:, j] = 1 / np.where(leverage < 1 - 1e-6, 1 - leverage, 1.0)
        return self.weighting.times(factors)

    @cached_property
    def _turns(self) -> np.ndarray:
        """The change in each row's w, if the line turned back after the last seen row."""
        means, whitener, root = self._expected.means, self.whitener, np.linalg.inv(self.whitener)
        is_counted = (self.chain.row_weights > 0)[:, None]
        is_seen = ~self.chain.is_gap & is_counted
        precisions = (whitener**2).sum(axis=0)
        # Each cell's mean given the rest of its completed row.
        predicted = means @ (root.T - whitener / precisions)
        lowest = predicted.min(axis=0, where=is_seen, initial=np.inf)
        highest = predicted.max(axis=0, where=is_seen, initial=-np.inf)
        # A near copy of the column makes the line steep only in the rows that have that copy.
        variances = np.maximum(self._expected.variances(root), 1 / precisions)
        steepness = predicted.std(axis=0, where=is_counted) / np.sqrt(variances)
        rise = (predicted - predicted.clip(lowest, highest)) / (steepness / STEEPEST).clip(1)
        return np.asarray(-self.turn * rise @ whitener.T)

    @cached_property
    def _sorted_place(self) -> np.ndarray:
        return np.argsort(self.chain.blocks.source)

    def row_scores(self, rows: np.ndarray | slice) -> np.ndarray:
        """Give the scores of some of the table's rows, before any design's weights.

        No seen row shows that the line holds for a gap that is predicted past them all. What a turn
        of the line would change counts as that row's error, which matters where a few such rows
        have great leverage.
        """
        places, (j, k) = self._sorted_place[rows], self.chain.entries
        scores, is_past = self._scores(rows), self._turns[places].any(axis=1)
        means = self._expected.means[places[is_past]]
        turned = means + self._turns[places[is_past]]
        # Unseen values would change the complete table's moments, but not the fitted line.
        changes = turned[:, j] * turned[:, k] - means[:, j] * means[:, k]
        scores[is_past] += changes / (1 + (j == k)) @ self.slope.T / self.chain.row_weights.sum()
        return scores

    def _scores(self, rows: np.ndarray | slice) -> np.ndarray:
        chain, places = self.chain, self._sorted_place[rows]
        expected = self._expected
        plain = (expected.scores(j, places) for j in range(chain.known, chain.width))
        return np.vstack([expected.weighted(part, self._left_out, places) for part in plain]).T

    @cached_property
    def _plain(self) -> "Correction":
        unweighted = Weighting(np.ones_like(self.weighting.weights))
        return replace(self, weighting=unweighted, whitener=self.start)

    @cached_property
    def _inverse_slope(self) -> np.ndarray:
        return np.linalg.inv(self.slope)

    def influence_on_move(self, rows: np.ndarray | slice) -> np.ndarray:
        """Find some rows' influence on the corrected chain, less that on the plain one."""
        before = self._plain._scores(rows) @ self._plain._inverse_slope.T  # noqa: SLF001
        return np.asarray(self.row_scores(rows) @ self._inverse_slope.T - before)

    def move_slopes(self) -> Move:
        """Give the derivative of `move` in each entry of the corrected chain."""
        chain = self.chain
        changes = np.zeros((len(chain.entries[0]), chain.width, chain.width))
        changes[np.arange(len(changes)), *chain.entries] = 1
        return chain.move(np.linalg.inv(self.start), np.linalg.inv(self.whitener) @ changes)

    def entries(self, sets: Parameters, about: Parameters) -> np.ndarray:
        """Express a batch of parameters near `about` as changes of the chain."""
        changes = self.whitener @ (self.chain.root(sets) - self.chain.root(about))
        return changes[:, *self.chain.entries]


def correct(chain: RegressionChain, estimate: Parameters, others: np.ndarray) -> Correction | None:
    """Correct the model's own estimate, or give None where the data show no need.

    `others` are further terms, as (row, term), that may bear on the gaps.
    """
    root = chain.root(estimate)
    whitener = np.linalg.inv(root)
    expected = chain.expected(whitener)
    every = max(len(others) // GATE_ROWS, 1)
    weigher = Weigher(chain, whitener, expected, others[chain.blocks.source], every)
    found = weigher.weighted()
    if not is_needed(chain, root, expected, found):
        return None
    turn = TURN * plainly_misfits(chain, expected, found)
    weighting = weigher.refined(found).weighting
    return Correction(chain, weighting, whitener, _solved(chain, whitener, weighting), turn)


def _solved(chain: RegressionChain, start: np.ndarray, weighting: Weighting) -> np.ndarray:
    """Find the whitener at which the weighted scores vanish, by EM with Anderson mixing."""
    weighting, expected = weighting.times(chain.row_weights[:, None]), chain.expected(start)
    totals = weighting.weights.sum(axis=0)
    inverses = {
        j: pseudoinverse(expected.products(j - 1, weighting.weights[:, j]))
        for j in chain.incomplete
    }
    identity = np.eye(chain.width)
    point = identity
    points: list[np.ndarray] = []
    steps: list[np.ndarray] = []
    for _ in range(MOST_STEPS):
        checkpoint()
        score, change = expected.total_score(weighting), identity.copy()
        for j, inverse in inverses.items():
            slopes = inverse @ score[j, :j]
            change[j, :j] = -slopes
            change[j] /= np.sqrt(max(1 + (score[j, j] - slopes @ score[j, :j]) / totals[j], 0.1))
        step = change @ point - point
        if not np.isfinite(step).all():
            break
        if np.abs(step).max() * np.sqrt(len(chain.row_weights)) < TOLERANCE:
            return np.asarray(point @ start)
        points, steps = [*points[-REMEMBERED:], point + step], [*steps[-REMEMBERED:], step.ravel()]
        shares = np.linalg.lstsq(np.diff(steps, axis=0).T, steps[-1])[0]
        point = points[-1] - np.tensordot(shares, np.diff(points, axis=0), 1)
        if (point.diagonal() < points[-1].diagonal() / 2).any():
            point, points, steps = points[-1], [], []
        expected = chain.expected(point @ start)
    raise UnsettledError
