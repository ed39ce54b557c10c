"""The moments of a population in which some missing cells are shifted.

With S the indicators of those cells, the shifted values are y + δ S. So their moments follow from
the MAR moments, E[S z] and E[S S'], and a sweep over δ needs no refit. Those two expectations are
uncertain, and their errors go with those of the parameters:

- On the complete columns x, S is a regression: E[S x] = E[x x'] γ.
- On the rest, E[S w] = β E[S x] + E[S ε], with ε the residual of w on x, whose expectation in each
  row follows from the parameters.
- The sampling error of γ, E[S ε] and E[S S'] is that of a mean over rows. The part of it that
  goes with the model's score follows the parameters; only the remainder is added as noise.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayes_missing.likelihood.blocks import Blocks, Cells, as_cells, group, stack
from bayes_missing.likelihood.case_weights import weighted_blocks
from bayes_missing.likelihood.completion import Completer
from bayes_missing.likelihood.e_step import (
    NO_LATENT,
    NO_ROWS,
    e_step,
    e_step_rows,
    e_step_sums,
    nodes_for,
)
from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.model.moments import Moments
from bayes_missing.model.population import described, thresholds
from bayes_missing.model.problem import Problem
from bayes_missing.model.rows import given_the_rest
from bayes_missing.runtime.threads import checkpoint, cores, in_parallel
from bayes_missing.targets.quantities import Quantities

if TYPE_CHECKING:
    from bayes_missing.inference.latent_shift import LatentShift


@dataclass(frozen=True)
class ShiftableMoments:
    """A flat batch of MAR moments, with what it takes to shift them by any deltas."""

    problem: Problem
    base: Moments
    cumulative: dict[int, np.ndarray]
    share: np.ndarray | None = None  # E[S]
    cross: np.ndarray | None = None  # Cov(S, columns), in the data's units
    among: np.ndarray | None = None  # Cov(S, S)
    # For the cells of a discrete column, the output of `latent_cells`.
    latent: dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]] | None = None
    # What makes those cells' latent moments describe their categories, and its whole source.
    latent_shift: "tuple[LatentShift, ShiftableMoments] | None" = None

    def only(self, positions: Sequence[int]) -> "ShiftableMoments":
        """For some of the problem's columns, which makes each shift cheaper."""
        names = self.problem.columns + self.problem.covariates.terms
        if len(positions) == len(self.base.names):
            return self
        kept = sorted({self.base.names.index(names[k]) for k in positions})
        cross = None if self.cross is None else self.cross[..., kept]
        return replace(self, base=self.base.only(kept), cross=cross)

    def evaluate(self, quantities: Quantities, deltas: Sequence[float | np.ndarray]) -> np.ndarray:
        """As (member of the batch, quantity). `deltas` hold wherever the quantities set none."""
        few = self.only(quantities.positions)
        parts = [
            quantities.function(
                few.moments([at_point.get(s, delta) for s, delta in enumerate(deltas)])
            )
            for at_point in quantities.deltas
        ]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def moments(self, deltas: Sequence[float | np.ndarray] = ()) -> Moments:
        """`deltas` has a number, or one for each member of the batch, for each shift."""
        if self.latent_shift is None:
            return self.mixed(deltas)
        (shift, whole), names = self.latent_shift, self.base.names
        positions = whole.base.places(names)
        if not shift.moves(deltas) or shift.latent.keys().isdisjoint(positions):
            return self.mixed(deltas)
        return shift.applied(whole.mixed(deltas), deltas).only(positions)

    def mixed(self, deltas: Sequence[float | np.ndarray]) -> Moments:
        """Give the moments of y + δ S, which for a discrete column is its latent variable."""
        if self.share is None or self.cross is None or self.among is None:
            return self.base
        base, columns = self.base, self.problem.columns
        mean, cov, cumulative = base.mean.copy(), base.cov.copy(), dict(self.cumulative)
        moving = [
            (k, j, base.names.index(columns[j]), deltas[s])
            for k, (s, j) in enumerate(self.problem.shift_cells)
            if columns[j] in base.names[: base.p]
        ]
        for k, j, at, delta in moving:
            mean[:, at] += delta * self.share[:, k]
            change = np.reshape(delta, (-1, 1)) * self.cross[:, k]
            cov[:, at] += change
            cov[:, :, at] += change
            for other, _, other_at, other_delta in moving:
                cov[:, at, other_at] += delta * other_delta * self.among[:, k, other]
            # An estimate that only gives corrected draws their width has no latent cells.
            if j in cumulative and self.latent is not None:
                cumulative[j] = cumulative[j] + self._crossings(k, delta)
        shifted = replace(base, mean=mean, cov=cov)
        return described(self.problem, shifted, lambda name: cumulative[columns.index(name)])

    def _crossings(self, k: int, delta: float | np.ndarray) -> np.ndarray:
        """The change in P(z ≤ threshold) when the cells of group k move."""
        from scipy.special import ndtr

        assert self.latent is not None
        assert self.share is not None
        means, sd, cuts = self.latent[k]
        change = np.empty(cuts.shape)
        for c in range(cuts.shape[1]):
            gap = (cuts[:, c, None] - means) / sd[:, None]
            change[:, c] = (ndtr(gap - (delta / sd)[:, None]) - ndtr(gap)).mean(axis=1)
        return self.share[:, k, None] * change


class ErrorParts(NamedTuple):
    """The matrices that take t and ν of `Shifter.split_error` to their parts of the error."""

    from_score: np.ndarray
    from_noise: np.ndarray


class Shifter:
    """Estimates the moments of S. Positions refer to v = (columns, covariates, 1), standardised."""

    def __init__(self, problem: Problem, typical: Parameters, moments: Moments) -> None:
        self.problem, self.typical = problem, typical
        layout, q = problem.layout, problem.structure.q
        self.in_z = np.r_[layout.columns, layout.covariates, layout.constant]
        self.scale = np.r_[problem.units[1], problem.covariates.scale]
        exact = [name not in problem.types for name in problem.columns]
        complete = np.r_[(problem.gap_counts == 0) & exact, np.ones(q, bool)]
        self.x, self.w = np.flatnonzero(complete), np.flatnonzero(~complete)
        self.pairs = np.triu_indices(len(problem.shift_cells), 1)
        self.in_gaps = np.zeros((len(problem.shift_cells), len(self.in_z)))  # added to E[S v]

        xx, sx, ss, members = zip(*problem.gather(self._first_pass), strict=True)
        self.xx, self.ss = np.sum(xx, axis=0) / problem.rows, np.sum(ss, axis=0) / problem.rows
        self.gamma = np.linalg.lstsq(self.xx, np.sum(sx, axis=0).T / problem.rows)[0].T
        self.beta = self._slopes(self._products(moments))[0]
        grouped = weighted_blocks if problem.is_weighted else group
        self.members: list[Blocks] = [
            grouped(stack(*cells)) for cells in zip(*members, strict=True)
        ]

        total, squares, scatters, edges = (
            np.sum(parts, axis=0) for parts in zip(*problem.gather(self._second_pass), strict=True)
        )
        self.mean = total / problem.rows
        self.covariance = (squares / problem.rows - np.outer(self.mean, self.mean)) / problem.rows
        # How each mean moves when the rows are reweighted towards other parameters.
        self.scatters = (scatters[1:] - np.outer(self.mean, scatters[0])) / problem.rows
        self.edges = (edges[1:] - np.outer(self.mean, edges[0])) / problem.rows

    def reconcile(self, moments: Moments) -> None:
        """Put in each column's gaps what its completed rows lack of its corrected mean.

        A corrected regression is of all the rows, so it misses those with a value by as much as it
        misses those without, and only the first can be seen.
        """
        problem, p = self.problem, self.problem.p
        blocks, shares = group(problem.cells, collapse=False), problem.relative_weights
        completed = e_step_rows(*self.typical.precision(), blocks)[0][:, :p]
        lack = (
            moments.mean[0, :p] / self.scale[:p] - shares[blocks.source] @ completed / problem.rows
        )
        gaps = np.isnan(problem.table.values) * shares[:, None]
        self.in_gaps[:, :p] = lack * (problem.shifted.T @ gaps) / gaps.sum(axis=0).clip(1e-300)

    def _first_pass(self, piece: Problem) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[Cells]]:
        x, shifted = piece.cells.values[:, self.in_z[self.x]], piece.shifted
        weights = piece.relative_weights
        members = [piece.cells._replace(weights=weights).take(rows) for rows in shifted.T]
        if piece.is_plain and not piece.is_weighted:
            members = [as_cells(group(cells)) if len(cells.values) else cells for cells in members]
        by_weight = shifted.T * weights
        return (x.T * weights) @ x, by_weight @ x, by_weight @ shifted, members

    def contributions(self, piece: Problem) -> np.ndarray:
        """Each row's part in γ, E[S ε] and E[S S']."""
        blocks, s = group(piece.cells, collapse=False), piece.shifted.astype(float)
        v = np.empty((len(s), len(self.in_z)))
        v[blocks.source] = e_step_rows(*self.typical.precision(), blocks)[0][:, self.in_z]
        x, residual = v[:, self.x], v[:, self.w] - v[:, self.x] @ self.beta.T
        on_x = (s - x @ self.gamma.T)[:, :, None] * x[:, None]
        on_w = s[:, :, None] * residual[:, None]
        together = s[:, self.pairs[0]] * s[:, self.pairs[1]]
        return np.hstack([on_x.reshape(len(s), -1), on_w.reshape(len(s), -1), together])

    def _second_pass(self, piece: Problem) -> tuple[np.ndarray, ...]:
        h, blocks = self.contributions(piece), group(piece.cells, collapse=False)
        model, nodes = self.typical.precision(), nodes_for(blocks)
        weighted = h.T * piece.relative_weights
        passes = [
            e_step(*model, blocks.reweighted(weights[blocks.source]), nodes, NO_LATENT, NO_ROWS)
            for weights in (piece.relative_weights, *weighted)
        ]
        scatters = np.array([step.scatter.ravel() for step in passes])
        edges = np.array([step.edge_gradient for step in passes])
        return weighted.sum(axis=1), weighted @ h, scatters, edges

    def _products(self, moments: Moments) -> np.ndarray:
        """E[v v']."""
        mean = np.column_stack([moments.mean / self.scale, np.ones(len(moments.mean))])
        products = mean[:, :, None] * mean[:, None]
        products[:, :-1, :-1] += moments.cov / np.outer(self.scale, self.scale)
        return products

    def _slopes(self, products: np.ndarray) -> np.ndarray:
        rows = products[:, self.x]
        return np.swapaxes(np.linalg.solve(rows[..., self.x], rows[..., self.w]), 1, 2)

    def responses(self, sets: Parameters) -> tuple[np.ndarray, np.ndarray]:
        """For each set: E[S v] with the rows as they are, and the score's part in the error."""

        def job(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            checkpoint()
            results = [
                e_step_sums(sets.at(rows), blocks, nodes_for(blocks), scatters)
                for blocks, scatters in zip(self.members, wanted, strict=True)
            ]
            return np.stack([sums for sums, _ in results], axis=1), results[0][1]

        wanted = [self.scatters] + [self.scatters[:0]] * (len(self.members) - 1)
        pieces = min(len(sets.cov), cores() * (1 if self.problem.is_plain else 20))
        sums, traces = zip(
            *in_parallel(job, np.array_split(np.arange(len(sets.cov)), pieces)), strict=True
        )
        cuts = np.where(np.isfinite(sets.edges), sets.edges, 0.0)
        scored = cuts @ self.edges.T - np.concatenate(traces) / 2
        return np.concatenate(sums)[..., self.in_z] / self.problem.rows + self.in_gaps, scored

    def split_error(self, scored: Iterable[np.ndarray]) -> ErrorParts:
        """How to make up the sampling error e of the means over rows.

        Let V be its covariance, and t its regression on the model's score, which the parameters
        carry. `scored` has batches of rows whose cross-products add up to the covariance of t.
        Choose axes in which V is I and that covariance is diagonal, with entries λ. For independent
        noise ν of covariance V, e = t + √(1 − λ) ν then has variance 1 along each axis and the
        right covariance with the parameters. In a small sample λ can pass 1; then e = t / √λ.
        """
        values, vectors = np.linalg.eigh(self.covariance)
        keep = values > 1e-12 / self.problem.rows
        whiten = vectors[:, keep] / np.sqrt(values[keep])
        unwhiten = (vectors[:, keep] * np.sqrt(values[keep])).T
        explained, axes = np.linalg.eigh(sum((t @ whiten).T @ (t @ whiten) for t in scored))
        whiten, unwhiten = whiten @ axes, axes.T @ unwhiten
        return ErrorParts(
            from_score=(whiten / np.sqrt(explained.clip(1))) @ unwhiten,
            from_noise=(whiten * np.sqrt(1 - explained.clip(0, 1))) @ unwhiten,
        )

    def shiftable(
        self, unshifted: ShiftableMoments, sums: np.ndarray, error: np.ndarray
    ) -> ShiftableMoments:
        products, (count, groups, _) = self._products(unshifted.base), sums.shape
        on_x, on_w, together = np.split(
            error, groups * np.cumsum([len(self.x), len(self.w)]), axis=1
        )
        gamma = self.gamma + on_x.reshape(count, groups, -1) @ np.linalg.pinv(self.xx)
        with_v = np.empty_like(sums)
        with_v[..., self.x] = gamma @ products[:, self.x][..., self.x]
        with_v[..., self.w] = sums[..., self.w] + on_w.reshape(count, groups, -1)
        moved = with_v[..., self.x] - sums[..., self.x]
        with_v[..., self.w] += moved @ np.swapaxes(self._slopes(products), 1, 2)

        share, (a, b) = with_v[..., -1], self.pairs
        joint = share[..., None] * np.eye(groups)
        joint[:, a, b] = joint[:, b, a] = self.ss[a, b] + together
        # In small samples a draw can ask for more than a covariance matrix allows.
        explained = with_v @ np.linalg.solve(products, np.swapaxes(with_v, 1, 2))
        values, vectors = np.linalg.eigh(joint - explained)
        joint = explained + (vectors * values.clip(0)[:, None]) @ np.swapaxes(vectors, 1, 2)
        cross = (with_v - share[..., None] * products[:, None, -1])[..., :-1] * self.scale
        return replace(
            unshifted, share=share, cross=cross, among=joint - share[..., None] * share[:, None]
        )


def latent_cells(
    problem: Problem, sets: Parameters, rng: np.random.Generator
) -> dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For shifted discrete cells: their conditional means and SD, and the thresholds, by draw."""
    found = {}
    for k, (_, j) in enumerate(problem.shift_cells):
        if problem.discrete[j]:
            rows = rng.permutation(np.flatnonzero(problem.shifted[:, k]))[:5000]
            completer = Completer(problem.cells_of(rows), rng, sweeps=5)
            means, sd = np.empty((len(sets.cov), len(rows))), np.empty(len(sets.cov))
            for i, parameters in enumerate(sets.each()):
                means[i], sd[i] = given_the_rest(parameters, completer(parameters), j)
            found[k] = means, sd, thresholds(problem, sets, j)
    return found


def with_latent_shift(
    source: ShiftableMoments, sets: Parameters, typical: Parameters, rng: np.random.Generator
) -> ShiftableMoments:
    """Let the shifts of discrete columns act through their categories."""
    problem = source.problem
    moving = sorted({j for _, j in problem.shift_cells if problem.discrete[j]})
    if not moving:
        return source
    from bayes_missing.inference.latent_shift import LatentColumn, LatentShift, copies_for

    completer = Completer(problem.cells, rng, sweeps=5)
    z = np.vstack([completer(typical) for _ in range(copies_for(problem.rows))])
    layout, scale = problem.layout, np.r_[problem.units[1], problem.covariates.scale]
    shift = LatentShift(
        source.base,
        problem.shift_cells,
        z[:, np.r_[layout.columns, layout.covariates]] * scale,
        problem.shifted,
        problem.row_weights,
        {
            j: LatentColumn(*given_the_rest(typical, z, j), thresholds(problem, sets, j))
            for j in moving
        },
        int(rng.integers(2**32)),
    )
    return replace(source, latent_shift=(shift, source))
