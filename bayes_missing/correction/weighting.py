"""The weights that make the rows with a value stand for those without, in each regression.

A weight depends only on earlier columns, so a right model stays right. If only the odds are right,
so is the weighted regression (Robins, Rotnitzky and Zhao 1994; Bang and Robins 2005).
"""

from collections.abc import Container
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayes_missing.correction.chain import (
    Expected,
    RegressionChain,
    SelectionProbit,
    Weighting,
    mills_ratio,
)
from bayes_missing.correction.odds import STRICT_LEVEL, LogitTerms, critical_z, gap_odds, truncated
from bayes_missing.likelihood.ghk import normal_nodes

# Two columns are lost together if a gap in one cuts the chance of seeing the other to this share.
RETURNING = 1 / 3
NODES = 31  # of an integral over a residual


class Selected(NamedTuple):
    """Whether a cell is seen, given the earlier ones: Φ(offset + slope × its residual)."""

    offset: np.ndarray
    slope: float

    @classmethod
    def of(cls, probit: SelectionProbit, whitened: np.ndarray) -> "Selected":
        j, loadings = probit.place, probit.loadings
        noise = np.sqrt(1 + (loadings[j + 1 :] ** 2).sum())
        return cls((probit.offset + whitened[:, :j] @ loadings[:j]) / noise, loadings[j] / noise)

    def tilt(self, residuals: np.ndarray | float) -> np.ndarray:
        """Find the factor by which each row's residual changes its odds of a gap."""
        from scipy.special import log_ndtr

        moved = self.offset + self.slope * residuals
        log_tilt = (
            log_ndtr(-moved) - log_ndtr(moved) + log_ndtr(self.offset) - log_ndtr(-self.offset)
        )
        return np.asarray(np.exp(log_tilt.clip(max=30)))

    def weighted_means(self, most_tilt: np.ndarray) -> np.ndarray:
        """Give the means of r and r² − 1 for a seen normal residual r, weighted by its tilt.

        Untruncated, they are those of a missing one. Truncation so biases no right model.
        """
        from scipy.special import ndtr

        totals = np.zeros((3, len(self.offset)))
        for r, share in zip(*normal_nodes(NODES), strict=True):
            chance = ndtr(self.offset + self.slope * r)
            totals += np.outer([1, r, r**2 - 1], share * chance * self.tilt(r).clip(max=most_tilt))
        return np.asarray(totals[1:] / totals[0].clip(1e-300))

    def means_if_missing(self) -> np.ndarray:
        """Give the means of r and r² − 1 for a normal residual r that is missing."""
        scale = 1 / np.hypot(1, self.slope)
        rho, limit = self.slope * scale, self.offset * scale
        return np.asarray(mills_ratio(-limit) * [np.full_like(limit, -rho), rho**2 * limit])

    def skew_if_seen(self) -> np.ndarray:
        """Give the mean of r³ − 3r for a normal residual r that is seen."""
        scale = 1 / np.hypot(1, self.slope)
        rho, limit = self.slope * scale, self.offset * scale
        return np.asarray(mills_ratio(limit) * rho**3 * (limit**2 - 1))


class Weighted(NamedTuple):
    weighting: Weighting
    places: list[int]  # whose weights are not all 1
    selected: dict[int, Selected]


@dataclass(frozen=True, eq=False)
class Weigher:
    """Finds the weights of a chain's regressions, at the model's own estimate."""

    chain: RegressionChain
    whitener: np.ndarray
    expected: Expected
    others: np.ndarray  # (row, term): what else may bear on the gaps
    every: int = 1  # the logits are fitted to one row in so many
    unread: Container[int] = ()  # places that are no terms of any logit

    @cached_property
    def _filled(self) -> np.ndarray:
        return self.chain.filled_forward(self.whitener)

    @cached_property
    def _terms(self) -> LogitTerms:
        is_read = np.array([j not in self.unread for j in range(1, self.chain.width - 1)], bool)
        variables = np.vstack([self.others.T, (self._filled[:, 1:-1] * is_read).T]).T
        return LogitTerms.of(variables, self._is_counted)

    @cached_property
    def _is_counted(self) -> np.ndarray:
        return self.chain.row_weights > 0

    @cached_property
    def _selected(self) -> dict[int, Selected]:
        probits = self.chain.selections
        return {one.place: Selected.of(one, self._filled @ self.whitener.T) for one in probits}

    def _earlier(self, j: int) -> LogitTerms:
        return self._terms.first(self.others.shape[1] + j - 1)

    def weighted(self, seen_only: Container[int] = ()) -> Weighted:
        """Weight each regression. At the places `seen_only`, a gap keeps a weight of 1."""
        chain, selected, places = self.chain, self._selected, []
        weights = np.ones(self._filled.shape, order="F")
        added = np.zeros((2, *weights.shape) if selected else 0)
        together = lost_with(chain.is_gap[self._is_counted])
        for j in chain.incomplete:
            if j in selected:
                weights[:, j], added[:, :, j] = self._of_selected(j, weights)
            elif (odds := self._odds(j, together.get(j), weights, j in seen_only)) is None:
                continue
            else:
                weights[:, j] += odds
            places.append(j)
        return Weighted(Weighting(weights, *added), places, selected)

    def _odds(
        self, j: int, lost_before: int | None, weights: np.ndarray, seen_only: bool
    ) -> np.ndarray | None:
        is_weighted = ~self.chain.is_gap[:, j] if seen_only else True
        missing = self.expected.hidden_shares[:, j] * self._is_counted
        seen = (1 - missing) * (self._is_counted & is_weighted)
        if min(missing.sum(), seen.sum()) < 1:
            return None
        if lost_before is None:
            odds = gap_odds(self._earlier(j), missing, seen, self.every)
        else:
            stayed, so_far = ~self.chain.is_gap[:, lost_before], weights[:, lost_before]
            odds = further_odds(self._earlier(j), missing * stayed, seen * stayed, so_far)
        return None if odds is None else truncated(odds, missing, seen) * is_weighted

    def _of_selected(self, j: int, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the weights at a selected place, and what they add to a residual and its square.

        The odds' tilt by the cell's own value is assumed, and the rest is fitted (Scharfstein,
        Rotnitzky and Robins 1999). The rows that have the earlier selected cells already stand for
        those that lack them, which therefore drop out.
        """
        chain, selection = self.chain, self._selected[j]
        before = [k for k in self._selected if k < j]
        stayed = ~chain.is_gap[:, before].any(axis=1)
        so_far = stayed * (weights[:, max(before)] if before else 1.0)
        has_earlier = ~chain.is_gap[:, :j].any(axis=1) & self._is_counted
        outcomes = next(one.outcomes for one in chain.selections if one.place == j)
        left, seen = has_earlier & (outcomes < 0), 1.0 * (has_earlier & ~chain.is_gap[:, j])
        hidden = np.where(left, 1, self.expected.hidden_shares[:, j] * self._is_counted)
        missing = hidden * stayed
        if min(missing.sum(), seen.sum()) < 1:
            return np.ones(len(seen)), np.zeros((2, len(seen)))
        tilt = selection.tilt(self.expected.means[:, j])
        fitted = gap_odds(self._earlier(j), missing, seen * tilt)
        if fitted is None:
            fitted = np.full(len(seen), missing.sum() / (seen @ tilt))
        most = ((1 + truncated(np.array(np.inf), hidden, seen)) / so_far.clip(1) - 1).clip(0)
        odds = np.minimum(tilt * fitted, most) * seen
        # A gap adds the model's view of it, from the earlier cells alone, and the rows that stand
        # for the gaps put theirs in its place.
        added = left * selection.means_if_missing() - odds * selection.weighted_means(most / fitted)
        return so_far * (~left + odds), so_far * added

    def refined(self, found: Weighted) -> Weighted:
        """Weight again from all rows, by whether later columns seem to cause each one's gaps.

        If not, a row with a gap is better not weighted: all that it knows of the cell has come
        through the later regressions, whose misfit the weight would magnify. If they plainly do,
        the column's filled cells tell of the later ones, whose weights so must not read them.
        """
        is_gap, hidden = self.chain.is_gap, self.expected.hidden_shares
        seen_only, unread = [], []
        for j in self.chain.incomplete:
            if j in found.selected or (hidden[is_gap[:, j], j] > 1 - 1e-9).all():
                continue
            sizes = self._ties_to_later(j, 1 - 1 / found.weighting.weights[:, j].clip(1))
            if max(sizes, default=0) > critical_z(len(sizes), STRICT_LEVEL):
                unread.append(j)
            elif max(sizes, default=0) < critical_z(len(sizes)) and j in found.places:
                seen_only.append(j)
        if unread or self.every > 1:
            return replace(self, every=1, unread=unread).weighted(seen_only)
        return self.weighted(seen_only) if seen_only else found

    def _ties_to_later(self, j: int, chances: np.ndarray) -> list[float]:
        """Give |z| of the gaps at j, beyond their chances, against each later column's residual."""
        root, whitened = np.linalg.inv(self.whitener), self._filled @ self.whitener[:j].T
        sizes = []
        for k in range(j + 1, self.chain.width):
            rows = np.flatnonzero(~self.chain.is_gap[:, k] & self._is_counted)
            residuals = self._filled[:, k] - whitened @ root[k, :j]
            parts = (part[rows] for part in (self.chain.is_gap[:, j], chances, residuals))
            gaps, along, products = (part - part.mean() for part in parts)
            products *= gaps - along * (gaps @ along) / (along @ along + 1e-12)
            sizes.append(abs(products.sum()) / (np.linalg.norm(products) + 1e-9))
        return sizes


def lost_with(is_gap: np.ndarray) -> dict[int, int]:
    """For each place, find the latest earlier one whose gaps take its cell too, as in dropout."""
    gaps = is_gap.astype(np.float32)
    both = gaps.T @ gaps
    lost = both.diagonal()
    seen_if_lost = 1 - both / lost.clip(1)
    seen_if_stayed = 1 - (lost[:, None] - both) / (len(gaps) - lost).clip(1)
    is_together = seen_if_lost < RETURNING * seen_if_stayed
    return {int(j): int(k) for j, k in np.argwhere(np.tril(is_together, -1))}


def further_odds(
    terms: LogitTerms, missing: np.ndarray, seen: np.ndarray, so_far: np.ndarray
) -> np.ndarray | None:
    """Multiply the weights `so_far` by those of being seen once more (Robins and others 1995).

    One logit of all the gaps would have to read the cells that the rows lost before.
    """
    odds = gap_odds(terms, missing, seen) if missing.sum() >= 1 else None
    if odds is None and (so_far == 1).all():
        return None
    return np.asarray(so_far * (1 + (missing.sum() / seen.sum() if odds is None else odds)) - 1)
