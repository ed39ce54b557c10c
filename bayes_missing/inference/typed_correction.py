"""The correction of a model with binary, ordinal or censored columns.

Its continuous columns move as they do in the model that takes every column as it was recorded, and
a censored one moves to the shape that its exact values support. Categories keep their own model.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_missing.correction.censoring import (
    CensoredColumn,
    ColumnShape,
    ShapedRegression,
    ShapeForm,
    better_shape,
    reshaping,
)
from bayes_missing.correction.chain import RegressionChain
from bayes_missing.correction.estimate import UnsettledError, correct
from bayes_missing.correction.move import EstimatedMove, Move
from bayes_missing.inference.maximum_likelihood import MaximumLikelihood
from bayes_missing.likelihood.case_weights import weighted_blocks
from bayes_missing.likelihood.parameters import Parameters, stacked
from bayes_missing.ml.maximum import ALL_ROWS, STEP, Curvature, Maximum, Rows
from bayes_missing.ml.search import search
from bayes_missing.model.problem import Problem, recorded_cells
from bayes_missing.table.rank import adds_rank

# The moves' own directions are this share of a standard error long, so that they add nothing to
# the model's variance. They serve only to carry the rows' influence.
SHORT = 0.01


@dataclass(frozen=True, eq=False)
class TypedCorrection:
    parts: list[EstimatedMove]  # each moves other columns
    shapes: dict[int, ColumnShape]  # of the censored columns that were moved

    @cached_property
    def move(self) -> Move:
        changes = zip(*(part.change for part in self.parts), strict=True)
        spread, added = (np.sum(terms, axis=0) for terms in changes)
        return Move(np.eye(len(spread)) + spread, added)


@dataclass(frozen=True, eq=False)
class TypedCurvature:
    """The model's own `Curvature`, moved, and then that of the moves themselves."""

    correction: TypedCorrection
    of_model: Curvature
    start: Parameters  # the model's own estimate
    rows: int

    @cached_property
    def _slopes(self) -> list[Move]:
        parts = self.correction.parts
        return [Move(*pair) for part in parts for pair in zip(*part.slopes, strict=True)]

    @property
    def _length(self) -> float:
        return float(SHORT / np.sqrt(self.rows))

    def perturbations(self) -> Iterator[Parameters]:
        move, step = self.correction.move, STEP * self._length
        yield from map(move.applied, self.of_model.perturbations())
        moves = (Move(move.spread + step * a, move.added + step * b) for a, b in self._slopes)
        yield stacked([move.applied(self.start) for move in moves])

    def row_scores(self, problem: Problem, rows: Rows = ALL_ROWS) -> np.ndarray:
        influences = (part.influence(rows) for part in self.correction.parts)
        return np.hstack([self.of_model.row_scores(problem, rows), *influences])

    def loadings(self, jacobian: np.ndarray) -> np.ndarray:
        of_model, of_correction = np.vsplit(jacobian, [len(jacobian) - len(self._slopes)])
        return np.vstack([self.of_model.loadings(of_model), of_correction / self._length])


def censored_places(problem: Problem) -> list[int]:
    """List the columns that have a value at a limit."""
    if not problem.table.has_rows:
        return []
    typed = (j for j, name in enumerate(problem.columns) if name in problem.types)
    kinds, values = problem.kinds, problem.table.counted_values
    return [
        j
        for j in typed
        if kinds[j].key == "censored" and kinds[j].intervals(values[:, j]).rows.any()
    ]


def continuous_gaps(problem: Problem) -> np.ndarray:
    """Mark the columns that have gaps and no type."""
    is_plain = np.array([name not in problem.types for name in problem.columns])
    return np.asarray(is_plain & (problem.gap_counts > 0))


def correct_typed(ml: MaximumLikelihood, others: np.ndarray) -> TypedCorrection | None:
    """Correct the model's own estimate. `others` (row, term) may also bear on the gaps."""
    problem, parts, shapes = ml.problem, [], {}
    if continuous_gaps(problem).any() and (found := _for_gaps(ml, others)):
        parts.append(found)
    for j in censored_places(problem):
        normal, terms, rows = _tobit(problem, j)
        if better := better_shape(normal):
            parts.append(reshaping(normal, better, j, terms, rows))
            shapes[j] = ColumnShape(normal, better, np.hstack(terms))
    return TypedCorrection(parts, shapes) if parts else None


def _tobit(problem: Problem, j: int) -> tuple[ShapedRegression, Move, np.ndarray]:
    """Regress a censored column on the covariates and the complete continuous columns."""
    p, centre, scale = problem.p, problem.centre, problem.scale
    values = (problem.table.values - centre) / scale
    rows = ~np.isnan(values[:, j]) & problem.is_counted
    z = np.hstack([values, np.ones((problem.rows, 1)), problem.covariates.values])[rows].T
    is_complete = ~np.isnan(z[:p]).any(axis=1)
    plain = [k for k in range(p) if is_complete[k] and problem.columns[k] not in problem.types]
    places = np.r_[p : len(z), plain].astype(int)
    places = places[adds_rank(z[places])]
    low, high, zero = (np.array([*problem.kinds[j].bounds, 0.0]) - centre[j]) / scale[j]
    weights = problem.row_weights[rows]
    column = CensoredColumn(z[j].copy(), (low, high), zero, z[places], weights)
    terms = Move(*np.hsplit(np.eye(len(z))[places], [p]))
    return ShapedRegression(column, ShapeForm()), terms, rows


def _for_gaps(ml: MaximumLikelihood, others: np.ndarray) -> EstimatedMove | None:
    problem, estimate = ml.problem, ml.maximum.parameters
    values, p = problem.table.values, problem.p
    cells = recorded_cells(values, problem.centre, problem.scale, problem.covariates.values)
    peak: object = ml.exploration.maximum
    if problem.is_weighted:
        counted = ~np.isnan(values).all(axis=1) & problem.is_counted
        weighted = cells._replace(weights=problem.row_weights).take(counted)
        peak = search(weighted_blocks(weighted), has_ridge=False)
    if not isinstance(peak, Maximum) or peak.ties:
        raise UnsettledError
    chain = RegressionChain.of(cells, problem.row_weights)
    if not (found := correct(chain, peak.parameters, others)):
        return None
    # A recorded value stands in the map as its regression on its latent variable.
    is_typed = np.array([name in problem.types for name in problem.columns])
    ratios = np.sqrt(peak.parameters.cov.diagonal() / estimate.cov.diagonal())
    slopes = np.array(
        [ratios[j] * _with_latent(values[:, j]) if is_typed[j] else 1 for j in range(p)]
    )
    offsets = peak.parameters.coef - slopes[:, None] * estimate.coef

    def on_latent(change: Move) -> Move:
        spread, added = (part * ~is_typed[:, None] for part in change)
        return Move(spread * slopes, added + spread @ offsets)

    change = Move(found.move.spread - np.eye(p), found.move.added)
    return EstimatedMove(on_latent(change), on_latent(found.move_slopes()), found.influence_on_move)


def _with_latent(recorded: np.ndarray) -> float:
    """Find the correlation of a column with a normal variable that has the same order."""
    from scipy.special import ndtri

    seen = recorded[~np.isnan(recorded)]
    distinct, counts = np.unique(seen, return_counts=True)
    thresholds = ndtri(counts.cumsum()[:-1] / len(seen))
    return float(np.diff(distinct) @ np.exp(-(thresholds**2) / 2) / np.sqrt(2 * np.pi) / seen.std())
