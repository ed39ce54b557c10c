"""FIML's estimate after the doubly robust correction, for any function of its moments."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

import numpy as np

from bayes_missing.correction.chain import RegressionChain, SelectionProbit
from bayes_missing.correction.estimate import Correction, UnsettledError, correct
from bayes_missing.inference.maximum_likelihood import MOST_COLUMNS, MaximumLikelihood
from bayes_missing.inference.propagation import Propagator
from bayes_missing.inference.protocol import Unavailable
from bayes_missing.inference.typed_correction import (
    TypedCorrection,
    TypedCurvature,
    censored_places,
    continuous_gaps,
    correct_typed,
)
from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.ml.maximum import ALL_ROWS, STEP, Curvature, Rows
from bayes_missing.model.problem import Problem, recorded_cells
from bayes_missing.runtime.threads import one_blas_thread

MOST_BYTES = 2**30  # of the patterns' covariance matrices
MOST_STRATA = 100
UNDETERMINED = Unavailable("the data hardly determine the model")


@dataclass(frozen=True, eq=False)
class CorrectedCurvature:
    """The `Curvature` of the weighted equations. Its directions are the model's own, moved."""

    correction: Correction
    of_model: Curvature
    estimate: Parameters  # the corrected one

    def perturbations(self) -> Iterator[Parameters]:
        return map(self.correction.move.applied, self.of_model.perturbations())

    def row_scores(self, problem: Problem, rows: Rows = ALL_ROWS) -> np.ndarray:
        return self.correction.row_scores(rows)

    @cached_property
    def _to_loadings(self) -> np.ndarray:
        changes = [self.correction.entries(sets, self.estimate) for sets in self.perturbations()]
        directions = np.vstack(changes) / STEP
        # A selection equation's own parameters add directions, but no entries.
        to_gradient = np.linalg.solve(directions.T @ directions, directions.T)
        return np.asarray(np.linalg.solve(self.correction.slope.T, to_gradient))

    def loadings(self, jacobian: np.ndarray) -> np.ndarray:
        return self._to_loadings @ jacobian


@dataclass(frozen=True, eq=False)
class CorrectedEstimate(MaximumLikelihood):
    correction: Correction | TypedCorrection = field(kw_only=True)

    @cached_property
    def _propagator(self) -> Propagator:
        return Propagator(self.problem, self.maximum.parameters, anchored=True, is_corrected=True)


def obstacle(problem: Problem) -> str | None:
    """Say why a fit with gaps cannot be corrected, as the end of a sentence."""
    spec, width = problem.spec, problem.layout.design.stop
    if spec.model:
        return "`model` names the model"
    if not problem.table.has_rows:
        return "the rows are not in memory"
    if problem.truncated.any():
        return "a column is truncated"
    if problem.types and (spec.multilevel is not None or problem.structure.slope.any()):
        return "columns in `types` meet a Selection or two levels"
    if problem.types and not (continuous_gaps(problem).any() or censored_places(problem)):
        return "only columns in `types` have gaps"
    if spec.needs_pymc or problem.structure.slope_sd.any():
        return "the mechanism has parameters of its own to learn"
    if _selection_order(problem) is None:
        return "the Selections have each other's columns as predictors"
    if problem.p > MOST_COLUMNS:
        return f"there are over {MOST_COLUMNS} columns"
    if 4 * width**2 * len(problem.recorded.counts) > MOST_BYTES:
        return "the gaps have too many patterns"
    return None


@one_blas_thread
def corrected(ml: MaximumLikelihood | Unavailable) -> CorrectedEstimate | Unavailable | None:
    """Correct the estimate of a problem that has no `obstacle`; None if it has no need."""
    if isinstance(ml, Unavailable):
        return Unavailable("FIML, from which the correction starts, has no answer")
    if not ml.is_trusted or ml.has_ties:
        return UNDETERMINED
    try:
        found = _typed(ml) if ml.problem.types else _plain(ml)
    except (UnsettledError, np.linalg.LinAlgError):
        return UNDETERMINED
    if found is None:
        return None
    estimate = found.correction.move.applied(ml.maximum.parameters)
    moved = replace(ml.maximum, parameters=estimate, curvature=found)
    return CorrectedEstimate(ml.problem, ml.exploration, moved, correction=found.correction)


def _plain(ml: MaximumLikelihood) -> CorrectedCurvature | None:
    problem, peak = ml.problem, ml.maximum
    chain = _chain(problem)
    chain = replace(chain, selections=_selections(problem, chain, peak.parameters))
    others = design_terms(problem)
    if chain.selections:
        others = np.hstack([others, problem.selectors.values])
    assert peak.curvature
    found = correct(chain, peak.parameters, others)
    if found is None:
        return None
    return CorrectedCurvature(found, peak.curvature, found.move.applied(peak.parameters))


def _typed(ml: MaximumLikelihood) -> TypedCurvature | None:
    problem, peak = ml.problem, ml.maximum
    assert peak.curvature
    found = correct_typed(ml, design_terms(problem))
    return TypedCurvature(found, peak.curvature, peak.parameters, problem.rows) if found else None


def _chain(problem: Problem) -> RegressionChain:
    """Order the columns from the fewest gaps to the most.

    But the columns of the selection equations come before the other incomplete ones.
    """
    cells = recorded_cells(
        problem.table.values, problem.centre, problem.scale, problem.covariates.values
    )
    first, ranks = _selection_order(problem) or [], np.full(problem.p, problem.p + 1)
    ranks[first] = 1 + np.arange(len(first))
    ranks[problem.gap_counts == 0] = 0
    return RegressionChain.of(cells, problem.row_weights, ranks)


def _selection_order(problem: Problem) -> list[int] | None:
    """List the columns of the equations that depart from MAR, each after its predictors."""
    structure, counts = problem.structure, problem.observed_counts
    sorter: TopologicalSorter[int] = TopologicalSorter()
    for k in np.flatnonzero(structure.slope):
        column, predictors = int(structure.selected[k]), structure.free[k, : problem.p]
        sorter.add(column, *(j for j in np.flatnonzero(predictors).tolist() if j != column))
    try:
        sorter.prepare()
    except CycleError:
        return None
    order: list[int] = []
    ready: list[int] = []
    while ready := sorted([*ready, *sorter.get_ready()], key=lambda j: (counts[j], -j)):
        order.append(ready.pop())
        sorter.done(order[-1])
    return order


def _selections(
    problem: Problem, chain: RegressionChain, estimate: Parameters
) -> tuple[SelectionProbit, ...]:
    """Put each selection equation that departs from MAR in the chain's terms."""
    layout, structure, found = problem.layout, problem.structure, []
    for k in np.flatnonzero(structure.slope):
        row = estimate.selection[k]
        on_chain = row[np.r_[layout.columns, layout.design]][chain.order]
        offset = problem.selectors.values[chain.blocks.source] @ row[layout.selectors]
        place = chain.order.tolist().index(structure.selected[k])
        applies, stays = problem.selections[k].outcomes(problem.table)
        outcomes = (applies * np.where(stays, 1, -1))[chain.blocks.source]
        found.append(SelectionProbit(place, offset, on_chain @ chain.root(estimate), outcomes))
    return tuple(found)


def design_terms(problem: Problem) -> np.ndarray:
    """Give the log of the weight, and whether a row is in each stratum, as (row, term)."""
    design, terms = problem.design, [np.empty((problem.rows, 0))]
    if design and design.is_weighted:
        terms.append(np.log(np.where(design.row_weights > 0, design.row_weights, 1.0))[:, None])
    if design and 1 < design.n_strata <= MOST_STRATA:
        strata = design.stratum_of_unit[design.unit_of_row]
        terms.append(strata[:, None] == np.unique(strata))
    return np.hstack(terms)
