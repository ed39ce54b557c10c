"""Where a linear, normal regression would impute a column wrongly, and what to use in its place.

Each choice reads the rows that have the column. It departs from the plain regression only if the
departure is beyond chance, and the gaps are enough for it to move an estimate.
`calibration/shape_constants.py` measures what the constants here and in `knots` are for.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import chdtri, ndtr

from bayes_missing import families
from bayes_missing.correction.gate import LEAST_MOVE
from bayes_missing.correction.odds import critical_z
from bayes_missing.factored import knots, trees
from bayes_missing.factored.parts import ChainEquation
from bayes_missing.ml.newton import find_mode
from bayes_missing.table.expressions import Column, Node, Operation

FEWEST_ROWS = 30  # beyond those that the regressors use up, for large-sample tests to hold
LEVEL = 0.01  # of each family of tests, after Bonferroni's correction
# The bias that a normal regression leaves, in standard errors, per unit of a departure times
# gaps / √rows; and the least that is worth a slower one.
BIAS_OF_SHAPE, NOTABLE_BIAS = 0.08, 0.1
END_PILE = 2.0  # the departure that a floor or a ceiling is, per share of the rows on it
LONG_TAIL = 4.8  # SDs from the mean, which one of a million normal values reaches
SHAPE_SDS = 0.7, 0.4  # of the priors of the skew and the log tail weight


class Observed(NamedTuple):
    """A column and its regressors, in the rows that have it."""

    response: np.ndarray
    design: np.ndarray  # (feature, row)
    design_of_gaps: np.ndarray

    @property
    def exposure(self) -> float:
        gaps = self.design_of_gaps.shape[1]
        return float(gaps / np.sqrt(gaps + len(self.response)))

    @property
    def can_judge(self) -> bool:
        return len(self.response) >= len(self.design) + FEWEST_ROWS

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """Of each row of `values`, on the design."""
        return values - np.linalg.lstsq(self.design.T, values.T)[0].T @ self.design


def _root(tree: Node) -> Node:
    return Operation("sqrt", (Operation("+", (Operation("**", (tree, 2.0)), 1.0)),))


def step_of(position: int) -> Node:
    return Operation("/", (Column(position), _root(Column(position))))


def log_of(position: int, seen: np.ndarray) -> Node:
    """The inverse hyperbolic sine of a column's distance from its nearer end."""
    origin = seen.min() if seen.max() > -seen.min() else seen.max()
    unit = (seen.mean() - origin) / 8
    distance = trees.affine(-origin / unit, 1 / unit, Column(position))
    return Operation("log", (Operation("+", (distance, _root(distance))),))


def curves_of(position: int, seen: np.ndarray) -> list[Node]:
    """A step, a bend, and a square or, for a column with a long tail, something like its log."""
    x, is_long = Column(position), np.abs(seen).max() >= LONG_TAIL
    last = log_of(position, seen) if is_long else Operation("**", (x, 2.0))
    return [step_of(position), _root(x), last]


def curves(observed: Observed, candidates: np.ndarray) -> list[int]:
    """Which rows of `candidates` to add to the design, chosen forwards."""
    chosen: list[int] = []
    if not (len(candidates) and observed.can_judge):
        return chosen
    left = observed.residuals(np.vstack([observed.response, candidates]))
    floor = 1e-6 * np.linalg.norm(candidates, axis=1)
    for _ in candidates:
        lengths = np.linalg.norm(left, axis=1)
        products = left[1:] * left[0]
        with np.errstate(divide="ignore", invalid="ignore"):
            corr = np.abs(products.sum(axis=1)) / (lengths[1:] * lengths[0])
            z = np.abs(products.sum(axis=1)) / np.linalg.norm(products, axis=1)
        is_needed = (lengths[1:] > floor) & (z > critical_z(len(candidates), LEVEL))
        is_needed &= (
            corr * observed.exposure > LEAST_MOVE
        )  # if every gap were off by the curve's SD
        if not is_needed.any():
            break
        chosen.append(int(np.where(is_needed, corr, 0).argmax()))
        direction = left[1 + chosen[-1]] / lengths[1 + chosen[-1]]
        left = left - np.outer(left @ direction, direction)
    return chosen


def departure(observed: Observed) -> float:
    """How far the rows are from a normal regression, on about the scale of a skewness, or 0."""
    if not observed.can_judge:
        return 0.0
    response, rows = observed.response, len(observed.response)
    unscaled = observed.residuals(response)
    residuals = unscaled / unscaled.std()
    squares, freedom = residuals**2, max(len(observed.design) - 1, 1)
    trend, z = squares - observed.residuals(squares), critical_z(3, LEVEL)
    # Each measure, and the most that chance gives it on normal rows: skewness, kurtosis (Jarque and
    # Bera 1980), and a spread that follows the regressors (Breusch and Pagan 1979).
    measures = [
        (abs((squares * residuals).mean()), z * np.sqrt(6 / rows)),
        (abs(np.log((squares**2).mean() / 3)), z * np.sqrt(24 / 9 / rows)),
        (trend.std(), np.sqrt(2 * chdtri(freedom, LEVEL / 3) / rows)),
    ]
    # The residuals of a rating scale look normal, though its gaps are then filled past its ends.
    measures += [(END_PILE * share, 0.0) for share in _shares_at_limits(response, unscaled)]
    size = max((size for size, by_chance in measures if size > by_chance), default=0.0)
    return float(size) if BIAS_OF_SHAPE * size * observed.exposure > NOTABLE_BIAS else 0.0


def _shares_at_limits(response: np.ndarray, residuals: np.ndarray) -> Iterator[float]:
    """Give the share of the rows on a floor, and on a ceiling, if there is one.

    An end of the values is a limit if a normal regression would hardly have left no row past it.
    A cut-off of the gaps piles the rounded values at an end too, but fails that test.
    """
    distinct, piles, fitted = np.unique(response), knots.piles(response), response - residuals
    for end, neighbour in (distinct[:2], distinct[:-3:-1]):
        if end in piles:
            edge, outwards = end + (end - neighbour) / 2, np.sign(end - neighbour)
            expected_past = ndtr(outwards * (fitted - edge) / residuals.std()).sum()
            if np.exp(-expected_past) < LEVEL / 2:
                yield float((response == end).mean())


class Candidate(NamedTuple):
    knots: np.ndarray
    fitted: int  # knots or limits taken from the data, each of which costs 1 (Akaike 1974)


def sinh_arcsinh(
    normal: ChainEquation, scale_basis: np.ndarray, observed: Observed, zero: float
) -> ChainEquation:
    """In place of a normal regression. The prior of its log scale is `scale_basis` θ.

    `zero` is where the data's own 0 lies.
    """
    count = len(normal.features)

    def judged(candidate: Candidate) -> tuple[float, ChainEquation]:
        """By Laplace's approximation to the log evidence."""
        shape = [sd * np.eye(count, 1) for sd in SHAPE_SDS]
        fixed, basis = np.zeros((4, count)), block_diag(normal.basis, scale_basis, *shape)
        family = families.SINH_ARCSINH
        equation = normal._replace(family=family, fixed=fixed, basis=basis, knots=candidate.knots)
        response, design, _ = observed
        precision = equation.prior_precision
        mode = find_mode(family, response, design, fixed, basis, precision, candidate.knots)
        evidence = mode.height - np.linalg.slogdet(mode.information)[1] / 2
        return np.nan_to_num(evidence, nan=-np.inf) - candidate.fitted, equation

    return max(
        map(judged, _candidates(observed.response, zero)), key=lambda judgement: judgement[0]
    )[1]


def _candidates(seen: np.ndarray, zero: float) -> Iterator[Candidate]:
    """Regressors may move a column, as they do an error, or stretch it, as they do an income.

    The first suits the values as they are. The second suits their normal scores or, if they lie
    above `zero`, their logs.
    """
    piles = knots.piles(seen)
    ends = [value for value in piles if value in (seen.min(), seen.max())]
    for count in range(len(ends) + 1):
        for limits in combinations(ends, count):
            line = knots.rounded(knots.straight(), seen, limits)
            yield Candidate(line, count)
    if seen.min() > zero:
        yield Candidate(knots.rounded(knots.log_scores(seen, zero), seen), 0)
    line = knots.normal_scores(seen)
    fitted = len(np.unique(line[1, (seen.min() <= line[0]) & (line[0] <= seen.max())]))
    yield Candidate(line, fitted)
