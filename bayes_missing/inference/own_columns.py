"""A quantity's two variances from its own columns alone.

Their ratio stands in for that of the full information, where FIML is too dear or has no answer.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_missing.inference.influence import satterthwaite
from bayes_missing.inference.row_scores import MOST_ROWS
from bayes_missing.inference.widening import Variances
from bayes_missing.likelihood.blocks import plain_cells
from bayes_missing.likelihood.completion import Completer
from bayes_missing.ml.exploration import Exploration
from bayes_missing.model.moments import normal_moments
from bayes_missing.model.population import blank_moments
from bayes_missing.model.problem import Problem
from bayes_missing.targets.delta_method import gradient
from bayes_missing.targets.quantities import Quantities


@dataclass(frozen=True, eq=False)
class OwnColumns:
    problem: Problem
    exploration: Exploration

    def variances(self, quantities: Quantities) -> Variances:
        """NaN where the rows are too few.

        The rows that have the columns may lack the tail that drives the gaps, and completed rows
        dilute any other. Whichever shows more is taken.
        """
        found = self._among(self.problem.row_sample, quantities)
        if self._completed is not None:
            filled = self._among(self._completed, quantities)
            found = np.where(filled[1] > found[1], filled, found)
        return Variances(*found)

    def _among(self, rows: np.ndarray, quantities: Quantities) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            if quantities.is_default:
                return np.hstack(_of_default(rows[:, : self.problem.p]))
            return np.hstack([_of_any(self.problem, rows, quantities)] * len(quantities.deltas))

    @cached_property
    def _completed(self) -> np.ndarray | None:
        problem, rows = self.problem, self.problem.row_sample
        if self.exploration.failure or not np.isnan(rows).any():
            return None
        # Sorted, so that the order of the table does not matter.
        rows = rows[np.lexsort(rows.T)][:: -(-len(rows) // MOST_ROWS)]
        offset = problem.centre - problem.units[0]
        values, terms = np.hsplit(rows, [problem.p])
        design = np.column_stack([np.ones(len(rows)), terms / problem.covariates.scale])
        cells = plain_cells((values - offset) / problem.scale, design)
        z = Completer(cells, np.random.default_rng(0))(self.exploration.guess)
        return np.hstack([z[:, : problem.p] * problem.scale + offset, terms])


def _sums(influence: np.ndarray, rows: np.ndarray | int, normal_variance: np.ndarray) -> np.ndarray:
    squares = influence**2 / normal_variance
    second, fourth = squares.sum(axis=0), (squares**2).sum(axis=0)
    return np.array([np.ones(len(second)), second / rows, satterthwaite(second, fourth, rows)])


def _of_any(problem: Problem, rows: np.ndarray, quantities: Quantities) -> np.ndarray:
    positions = quantities.positions
    values = rows[:, positions]
    values = values[~np.isnan(values).any(axis=1)]
    unknown = np.full((3, len(quantities.labels) // len(quantities.deltas)), np.nan)
    if len(values) <= len(positions):
        return unknown
    mean = values.mean(axis=0)
    centred = values - mean
    like = blank_moments(problem).only(positions)
    try:
        found = gradient(
            quantities.function, normal_moments(like, mean, centred.T @ centred / len(values))
        )
    except np.linalg.LinAlgError:
        return unknown
    return _sums(found.influence(centred), len(values), found.normal_variance)


def _of_default(values: np.ndarray) -> list[np.ndarray]:
    """The same in closed form, for every mean, SD and pair."""
    seen, values = ~np.isnan(values), np.nan_to_num(values)
    z, rows = _standardised(values, seen), seen.sum(axis=0)
    parts = [_sums(z, rows, np.ones(1)), _sums(z**2 - seen, rows, np.full(1, 2.0))]
    for a in range(values.shape[1] - 1):
        both = seen[:, a, None] & seen[:, a + 1 :]
        x, y = _standardised(values[:, a, None], both), _standardised(values[:, a + 1 :], both)
        rows = both.sum(axis=0)
        r = (x * y).sum(axis=0) / rows
        parts.append(_sums(x * y - r / 2 * (x**2 + y**2), rows, (1 - r**2) ** 2))
    return parts


def _standardised(values: np.ndarray, seen: np.ndarray) -> np.ndarray:
    rows = seen.sum(axis=0)
    centred = (values - (values * seen).sum(axis=0) / rows) * seen
    return centred / np.sqrt((centred**2).sum(axis=0) / rows)
