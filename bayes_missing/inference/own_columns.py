"""A quantity's two variances from its own columns alone, in the rows that have them all.

Their ratio stands in for that of the full information, where FIML is too dear or has no answer.
"""

import numpy as np

from bayes_missing.inference.influence import satterthwaite
from bayes_missing.inference.widening import Variances
from bayes_missing.model.moments import normal_moments
from bayes_missing.model.population import blank_moments
from bayes_missing.model.problem import Problem
from bayes_missing.targets.delta_method import gradient
from bayes_missing.targets.quantities import Quantities


def own_variances(problem: Problem, quantities: Quantities) -> Variances:
    """NaN where those rows are too few."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if quantities.is_default:
            parts = _of_default(problem.row_sample[:, : problem.p])
        else:
            parts = [_of_any(problem, quantities)] * len(quantities.deltas)
    return Variances(*np.hstack(parts))


def _sums(influence: np.ndarray, rows: np.ndarray | int, normal_variance: np.ndarray) -> np.ndarray:
    squares = influence**2 / normal_variance
    second, fourth = squares.sum(axis=0), (squares**2).sum(axis=0)
    return np.array([np.ones(len(second)), second / rows, satterthwaite(second, fourth, rows)])


def _of_any(problem: Problem, quantities: Quantities) -> np.ndarray:
    positions = quantities.positions
    values = problem.row_sample[:, positions]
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
