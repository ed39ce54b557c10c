"""The normal model as a chain of regressions, each column on the known terms and earlier columns.

A chain is held as its whitener W. For a row z, the entries of w = W z are the known terms,
orthonormalised, and then each regression's standardised residual. A change of the chain is a lower
triangular E, which takes w to w − E w. The score for entry (j, k) of E is E[w_j w_k] − δ_jk, given
the row's observed cells.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from bayes_missing.correction.move import Move
from bayes_missing.likelihood.blocks import Blocks, Cells, group
from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.likelihood.whitened import whitened_moments

CHUNK = 2_000_000  # numbers held at once


class Weighting(NamedTuple):
    """How much each row counts in each regression. All are (row, place in the chain)."""

    weights: np.ndarray
    # Under a selection, what is added to a row's residual and to its square.
    added: np.ndarray | None = None
    added_square: np.ndarray | None = None

    def times(self, factors: np.ndarray) -> "Weighting":
        return Weighting(*(None if part is None else part * factors for part in self))  # type: ignore[arg-type]


class SelectionProbit(NamedTuple):
    """A selection equation: the cell at `place` is seen with the chance Φ(offset + loadings·w)."""

    place: int
    offset: np.ndarray  # of each row
    loadings: np.ndarray
    outcomes: np.ndarray  # of each row: 1 if seen or staying, −1 if not, 0 if it left before


def mills_ratio(index: np.ndarray) -> np.ndarray:
    """Give φ / Φ."""
    from scipy.special import log_ndtr

    return np.asarray(np.exp(-(index**2) / 2 - log_ndtr(index)) / np.sqrt(2 * np.pi))


@cache
def packed_places(width: int) -> np.ndarray:
    """Find where entry (a, b) of a symmetric matrix is in its packed upper triangle."""
    places, upper = np.zeros((width, width), np.intp), np.triu_indices(width)
    places[upper] = places[upper[::-1]] = np.arange(len(upper[0]))
    return places


@dataclass(frozen=True, eq=False)
class Expected:
    """The mean and covariance of each row's w, given its observed cells."""

    means: np.ndarray  # (row, place)
    covariances: np.ndarray  # (pattern, packed)
    pattern: np.ndarray  # of each row; rows of one pattern lie together
    # For each selection equation, as (row, place): a row's covariance is less the square of this.
    revealed: tuple[np.ndarray, ...] = ()

    def given(self, probit: SelectionProbit) -> "Expected":
        """Condition also on whether each row's selected cell was seen (Heckman 1979).

        A row that a first equation has made skewed is taken as normal by a second.
        """
        loadings = probit.loadings
        along = (self.covariances[:, packed_places(len(loadings))] @ loadings)[self.pattern]
        for part in self.revealed:
            along -= part * (part @ loadings)[:, None]
        scale = probit.outcomes / np.sqrt(1 + along @ loadings)
        index = scale * (probit.offset + self.means @ loadings)
        direction, ratio = along * scale[:, None], mills_ratio(index)
        return replace(
            self,
            means=self.means + direction * ratio[:, None],
            revealed=(*self.revealed, direction * np.sqrt(ratio * (ratio + index))[:, None]),
        )

    @cached_property
    def by_place(self) -> np.ndarray:
        """The means as (place, row), in which each regression's part lies together."""
        return np.ascontiguousarray(self.means.T)

    @cached_property
    def hidden_shares(self) -> np.ndarray:
        """The share of each residual's variance that its row leaves unknown, as (row, place)."""
        diagonal = packed_places(self.means.shape[1]).diagonal()
        return self.covariances.T[diagonal].clip(0, 1).take(self.pattern, axis=1).T

    def variances(self, loadings: np.ndarray) -> np.ndarray:
        """Give that of each entry of `loadings @ w`, as (row, entry), apart from any selection."""
        a, b = np.triu_indices(self.means.shape[1])
        products = loadings[:, a] * loadings[:, b] * (1 + (a != b))
        return np.asarray(self.covariances @ products.T)[self.pattern]

    def scores(self, j: int, rows: np.ndarray | slice) -> np.ndarray:
        """Give some rows' scores in the regression at place j, as (k ≤ j, row)."""
        means, places = self.by_place[: j + 1, rows], packed_places(len(self.by_place))[j, : j + 1]
        scores = self.covariances.T[places].take(self.pattern[rows], axis=1)
        scores += means * means[j]
        scores[j] -= 1
        for part in self.revealed:
            scores -= part.T[: j + 1, rows] * part[rows, j]
        return scores

    def weighted(
        self, scores: np.ndarray, weighting: Weighting, rows: np.ndarray | slice
    ) -> np.ndarray:
        """Weight what `scores` gave for those rows."""
        j = len(scores) - 1
        scores = scores * weighting.weights[rows, j]
        if weighting.added is not None and weighting.added_square is not None:
            scores[:j] += self.by_place[:j, rows] * weighting.added[rows, j]
            scores[j] += weighting.added_square[rows, j]
        return scores

    def by_pattern(self, weights: np.ndarray) -> np.ndarray:
        """Sum some weights over the rows of each pattern."""
        return np.add.reduceat(weights, np.flatnonzero(np.diff(self.pattern, prepend=-1)))

    def total_score(self, weighting: Weighting) -> np.ndarray:
        """Sum the weighted scores, as a lower triangular matrix."""
        means, weights = self.means, weighting.weights
        residuals = means * weights
        total = residuals.T @ means - np.diag(weights.sum(axis=0))
        for part in self.revealed:
            total -= (part * weights).T @ part
        by_pattern = self.by_pattern(weights).T @ self.covariances
        total += np.take_along_axis(by_pattern, packed_places(len(total)), axis=1)
        if weighting.added is not None and weighting.added_square is not None:
            total += np.tril(weighting.added.T @ means, -1)
            total += np.diag(weighting.added_square.sum(axis=0))
        return np.tril(total)

    def products(self, j: int, weights: np.ndarray) -> np.ndarray:
        """Sum E[ww'] over the first j + 1 places, under one weight for each row."""
        means, places = self.means[:, : j + 1], packed_places(self.means.shape[1])
        unknown = (self.by_pattern(weights) @ self.covariances)[places[: j + 1, : j + 1]]
        return (means.T * weights) @ means + unknown


@dataclass(frozen=True, eq=False)
class RegressionChain:
    """The rows of a table, as `blocks` sorts them, and the order of their regressions."""

    blocks: Blocks  # not collapsed, and with no intervals
    order: np.ndarray  # the position in z of each place: the known terms, then the columns
    row_weights: np.ndarray  # those of a sampling design
    selections: tuple[SelectionProbit, ...] = ()
    clusters: np.ndarray | None = None  # each row's, where the model has them

    @classmethod
    def of(
        cls,
        cells: Cells,
        row_weights: np.ndarray,
        ranks: np.ndarray | int = 0,
        clusters: np.ndarray | None = None,
    ) -> "RegressionChain":
        """Order the columns by their `ranks`, and then from the fewest gaps to the most."""
        blocks, p = group(cells, collapse=False), cells.status.shape[1]
        rows = blocks.source
        counts = np.bincount(blocks.pattern_of_row, row_weights[rows] > 0) @ blocks.observed
        order = np.r_[p : cells.values.shape[1], np.lexsort([-counts, np.broadcast_to(ranks, p)])]
        of_row = None if clusters is None else clusters[rows]
        return cls(blocks, order, row_weights[rows], clusters=of_row)

    @property
    def width(self) -> int:
        return len(self.order)

    @property
    def known(self) -> int:
        """The number of known terms, of which the first is the constant."""
        return self.width - self.blocks.hidden.shape[1]

    @cached_property
    def is_gap(self) -> np.ndarray:
        """Whether each cell is missing, as (row, place)."""
        by_pattern = np.zeros((len(self.blocks.counts), self.width), bool)
        by_pattern[:, self.known :] = ~self.blocks.observed[:, self.order[self.known :]]
        return by_pattern[self.blocks.pattern_of_row]

    @cached_property
    def incomplete(self) -> list[int]:
        """The places whose residuals some rows leave unknown."""
        return list(range(int(self.is_gap.any(axis=0).argmax()), self.width))

    @cached_property
    def entries(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows and columns of the free entries of E, row by row."""
        j, k = np.tril_indices(self.width)
        return j[j >= self.known], k[j >= self.known]

    @cached_property
    def _known_root(self) -> np.ndarray:
        terms = self.blocks.values[:, -self.known :]
        return np.linalg.cholesky((terms.T * self.row_weights) @ terms / self.row_weights.sum())

    def root(self, parameters: Parameters) -> np.ndarray:
        """Give L, the inverse of W, with both axes in the chain's order; or a batch of them."""
        known, columns = self.known, self.order[self.known :]
        root = np.zeros((*parameters.cov.shape[:-2], self.width, self.width))
        root[..., :known, :known] = self._known_root
        root[..., known:, :known] = parameters.coef[..., columns, :] @ self._known_root
        root[..., known:, known:] = np.linalg.cholesky(
            parameters.cov[..., columns[:, None], columns]
        )
        return root

    def move(self, before: np.ndarray, after: np.ndarray) -> Move:
        """Find the map of the columns that takes one `root` to another, or to each of a batch."""
        known = self.known
        places = known + np.argsort(self.order[known:])
        linear = (after @ np.linalg.inv(before))[..., places, :]
        return Move(linear[..., places], linear[..., :known])

    def expected(self, whitener: np.ndarray) -> Expected:
        blocks, rows = self.blocks, len(self.blocks.values)
        columns = np.ascontiguousarray(whitener.T[np.argsort(self.order)])
        means = blocks.values @ columns
        covariances, _ = whitened_moments(
            columns, means, blocks.starts, blocks.hidden, blocks.ends, np.zeros(rows, np.int64), 1
        )
        expected = Expected(means, covariances, blocks.pattern_of_row)
        for probit in self.selections:
            expected = expected.given(probit)
        return expected

    def filled_forward(self, whitener: np.ndarray) -> np.ndarray:
        """Complete the rows, as (row, place), with each gap predicted from the places before it."""
        values = np.asfortranarray(self.blocks.values[:, self.order])
        for j in self.incomplete:
            prediction = values[:, :j] @ (-whitener[j, :j] / whitener[j, j])
            np.copyto(values[:, j], prediction, where=self.is_gap[:, j])
        return values

    def slope(self, expected: Expected, weights: np.ndarray) -> np.ndarray:
        """Find how fast the total score falls with each of the `entries`.

        As in Louis (1982), it is that of complete rows less the covariance of their scores.
        """
        places, (rows, columns) = packed_places(self.width), self.entries
        slope = np.zeros((len(rows), len(rows)))
        for j in range(self.known, self.width):
            block = np.flatnonzero(rows == j)
            slope[np.ix_(block, block)] = expected.products(j, weights[:, j])
            slope[block[-1]] *= 2
        # Isserlis: Cov(w_j w_k, w_l w_m) sums C_jl M_km over the four ways to pair them.
        for j, sums in zip(self.incomplete, self._moment_products(expected, weights), strict=True):
            with_k = places[: j + 1]
            slope[rows == j] -= sums[rows, with_k[:, columns]] + sums[columns, with_k[:, rows]]
        return slope

    def _moment_products(self, expected: Expected, weights: np.ndarray) -> np.ndarray:
        """For each incomplete j, Σ weight (C_j ⊗ M + M_j ⊗ C), where M = E[w] E[w]' + C / 2."""
        places, (a, b) = packed_places(self.width), np.triu_indices(self.width)
        sums = np.zeros((len(self.incomplete), self.width, len(a)))
        with_gaps = np.flatnonzero(self.is_gap.any(axis=1))
        for rows in np.array_split(with_gaps, 1 + len(with_gaps) * len(a) // CHUNK):
            means, covariances = expected.means[rows], expected.covariances[expected.pattern[rows]]
            moments = means[:, a] * means[:, b] + covariances / 2
            for total, j in zip(sums, self.incomplete, strict=True):
                weight = weights[rows, j, None]
                total += (weight * covariances[:, places[j]]).T @ moments
                total += (weight * moments[:, places[j]]).T @ covariances
        return sums
