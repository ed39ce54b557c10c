"""Look for a curved relation, which biases what the linear model predicts for the gaps.

The gaps are filled by one draw from the model. If the model holds, an observed cell's residual
given the rest of its completed row is then unrelated to the square of any other column, whatever
the mechanism. The test is a score test, with White's (1980) variance. Under a sampling design
the scores are weighted and summed within clusters. Strata are left out, which can only lose power.
"""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from bayes_missing.correction.gate import LEAST_MOVE
from bayes_missing.correction.odds import LogitTerms, gap_odds, truncated
from bayes_missing.errors import AssumptionWarning
from bayes_missing.inference.companion import Companion
from bayes_missing.inference.corrected import design_terms, obstacle
from bayes_missing.inference.maximum_likelihood import may_trust_information
from bayes_missing.inference.protocol import Unavailable
from bayes_missing.inference.typed_correction import continuous_gaps
from bayes_missing.likelihood.completion import Completer
from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.model.problem import Problem
from bayes_missing.model.rows import given_the_rest
from bayes_missing.wording import quoted

MOST_ROWS = 5000
MOST_NAMED = 5
LEVEL = 0.005  # the chance that a table which meets the model is flagged
LEAST_SHARE = 0.02  # of the residual variance; a slighter curve biases little
LEAST_REACH = 0.75  # the share of the gaps that rows with a value must stand for
SEVERAL = "several columns together"


class CurvedRelation(NamedTuple):
    """A column's most curved relation."""

    other: Hashable | None  # None where none was tested
    p: float  # after Bonferroni's correction for every test in the table
    share: float

    @property
    def is_found(self) -> bool:
        return self.p < LEVEL and self.share > LEAST_SHARE


def curves(problem: Problem, parameters: Parameters) -> list[CurvedRelation]:
    """One for each column. Only the regressions that fill gaps are tested."""
    from scipy.special import ndtr

    rows = _some_rows(problem)
    z = Completer(problem.cells_of(rows), np.random.default_rng(0), sweeps=2)(parameters)
    layout, seen = problem.layout, ~np.isnan(problem.table.values[rows].T.copy())
    fitted = given_the_rest(parameters, z, layout.columns)[0].T.copy()
    others = z.T[np.r_[layout.columns, layout.covariates]]
    residuals = (others[: problem.p] - fitted) * seen
    weights, design = seen * problem.row_weights[rows], problem.design
    clusters = design.unit_of_row[rows] if design and design.cluster is not None else None
    by_other, share = _square_tests(others, residuals, weights, clusters)
    # The square of the prediction catches an interaction (Ramsey 1969).
    together = _square_tests(fitted[:, None], residuals[:, None], weights[:, None], clusters)
    by_other = np.vstack([by_other, together[0].ravel()])
    share = np.vstack([share, together[1].ravel()])

    has_gaps = problem.gap_counts > 0
    tested = np.tile(has_gaps, (len(by_other), 1))
    np.fill_diagonal(tested, False)
    sizes = np.where(tested, np.nan_to_num(np.abs(by_other)), 0.0)
    sizes[-1] *= 0.999  # where it only repeats one column's test, that column is named
    names = (*problem.columns, *problem.covariates.terms, SEVERAL)
    return [
        CurvedRelation(names[k], min(1.0, 2 * ndtr(-sizes[k, j]) * tested.sum()), share[k, j])
        if sizes[k, j]
        else CurvedRelation(None, np.nan, np.nan)
        for j, k in enumerate(sizes.argmax(axis=0))
    ]


def _some_rows(problem: Problem) -> np.ndarray:
    rows = np.flatnonzero(problem.is_counted)
    return rows[:: -(-len(rows) // MOST_ROWS)]


def _square_tests(
    x: np.ndarray, residuals: np.ndarray, weights: np.ndarray, clusters: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """For each variable of x and of `residuals`: the z-score of x², and the share it explains.

    Arrays are (..., variable, row), and `weights` are 0 where a residual is not seen.
    """
    powers = np.ones((5, *x.shape))
    x = np.subtract(x, x.mean(axis=-1, keepdims=True), out=powers[1])
    for k in range(2, 5):
        np.multiply(powers[k - 1], x, out=powers[k])
    weighted = weights * residuals
    plain, by_residual = powers @ weights.mT, powers[:3] @ weighted.mT
    by_square = powers @ (weighted**2).mT
    with np.errstate(divide="ignore", invalid="ignore"):
        # x² less its regression on 1 and x, in the rows where the residual is seen.
        slope = (plain[3] * plain[0] - plain[2] * plain[1]) / (plain[2] * plain[0] - plain[1] ** 2)
        level = (plain[2] - slope * plain[1]) / plain[0]
        square = [
            level**2,
            2 * level * slope,
            slope**2 - 2 * level,
            -2 * slope,
            np.ones_like(level),
        ]
        score = by_residual[2] - slope * by_residual[1] - level * by_residual[0]
        spread, variance = ((np.array(square) * sums).sum(axis=0) for sums in (plain, by_square))
        score[~(spread > 1e-8 * plain[4])] = np.nan  # a column of two values has no curve
        if clusters is not None:
            for *batch, k, j in np.ndindex(variance.shape):
                test, column = (*batch, k, j), x[*batch, k]
                scores = (column * (column - slope[test]) - level[test]) * weighted[*batch, j]
                variance[test] = (np.bincount(clusters, scores) ** 2).sum()
        z = score / np.sqrt(variance)
        if clusters is not None:
            z = _from_few_sums(z, len(np.unique(clusters)))
        return z, score**2 / spread / np.vecdot(weighted, residuals)[..., None, :]


def _from_few_sums(z: np.ndarray, count: int) -> np.ndarray:
    """Uncentred, z is under √count however plain the curve. This is the z of Student's test."""
    from scipy.special import ndtri, stdtr

    t = np.abs(z) * np.sqrt((count - 1) / (count - z**2).clip(1e-9))
    return np.asarray(-ndtri(stdtr(count - 1, -t).clip(1e-300)))


def curve_warnings(
    problem: Problem, parameters: Parameters, companion: Companion | None = None
) -> list[Warning]:
    """Warn of the curves that leave a bias. A posterior's `companion` corrects some."""
    if not (problem.table.has_rows and problem.gap_counts.any()) or problem.spec.needs_pymc:
        return []
    tested = enumerate(curves(problem, parameters))
    biased = {j: curve for j, curve in tested if curve.is_found and _can_bias(problem, j, curve)}
    can_correct = obstacle(problem) is None and may_trust_information(problem)
    is_corrected = False
    if biased and companion and problem.spec.robust == "auto":
        is_corrected = can_correct = not isinstance(companion.correction, Unavailable)
    enough = np.where(is_corrected & continuous_gaps(problem), LEAST_REACH, np.inf)
    left = [j for j in biased if _reach(problem, j) < enough[j]]
    if not continuous_gaps(problem)[left].all():
        is_corrected = can_correct = False
    found = [
        f"{quoted(problem.columns[j])} on {other if other is SEVERAL else quoted(other)}"
        for j, other in ((j, biased[j].other) for j in left)
    ]
    if not found:
        return []
    more = f"; and {len(found) - MOST_NAMED} more" if len(found) > MOST_NAMED else ""
    cause = "The gaps are not spread evenly"
    way_out = "Transform the columns towards straight lines."
    if is_corrected:
        cause = "Many gaps lie where hardly any row has a value, which no correction can reach"
        way_out = "Transform the columns towards straight lines, or try bm.sensitivity."
    elif can_correct:
        way_out = 'bm.fit corrects it under `robust="auto"`, where rows like the gaps have values.'
    text = (
        f"Some relations are curved, not linear: {'; '.join(found[:MOST_NAMED])}{more}. {cause}, "
        f"so that biases the estimates, and wider intervals do not mend it. {way_out}"
    )
    return [AssumptionWarning(text, code="curved")]


def _can_bias(problem: Problem, j: int, curve: CurvedRelation) -> bool:
    """Say whether missing every gap by the curve's SD would move the column's mean notably."""
    return bool(problem.gap_counts[j] * np.sqrt(curve.share / problem.counted_rows) > LEAST_MOVE)


def _reach(problem: Problem, j: int) -> float:
    """Find the share of column j's gaps that rows with a value can stand for.

    It is infinite where the gaps seem to be completely at random, and so cause no bias.
    """
    rows = _some_rows(problem)
    values = (problem.table.values[rows] - problem.centre) / problem.scale
    missing, others = np.isnan(values[:, j]) * 1.0, np.nan_to_num(np.delete(values, j, axis=1))
    if not 0 < missing.mean() < 1:
        return np.inf
    terms = np.hstack([others, problem.covariates.values[rows], design_terms(problem)[rows]])
    if (odds := gap_odds(LogitTerms.of(terms), missing, 1 - missing)) is None:
        return 1.0 if problem.selections else np.inf
    return float(truncated(odds, missing, 1 - missing) @ (1 - missing) / missing.sum())
