"""What the recorded values can and cannot determine."""

from dataclasses import dataclass, replace

import numpy as np

from bayes_missing.errors import NoMaximumError
from bayes_missing.likelihood.pair_sums import PairSums, pair_sums
from bayes_missing.likelihood.parameters import Parameters, normal_parameters
from bayes_missing.ml.blind_spots import BlindSpot, blind_spots
from bayes_missing.ml.collinearity import WAY_OUT, explain
from bayes_missing.ml.maximum import Maximum
from bayes_missing.ml.search import search
from bayes_missing.model.problem import Problem


@dataclass(frozen=True)
class Exploration:
    """The normal likelihood of the recorded values under MAR, explored."""

    maximum: Maximum | None
    failure: NoMaximumError | None  # why there is no maximum
    guess: Parameters  # the estimate, or else a usable starting point
    ties: tuple[Parameters, ...]  # points that the data cannot tell from `guess`
    sums: PairSums
    blind_spots: list[BlindSpot]

    @property
    def starts(self) -> list[Parameters]:
        """Every peak that may hold posterior mass. Chains start from each, so none is missed."""
        peak = self.maximum
        if peak is None or peak.is_flat:
            return [self.guess]
        close = [peak.runner_up[0]] if peak.runner_up and peak.runner_up[1] < 4 else []
        return [self.guess, *peak.ties, *close]

    @property
    def never_together(self) -> np.ndarray:
        """The pairs (a, b), a < b, that share no row."""
        return np.argwhere(np.triu(self.sums.rows == 0))


def explore(problem: Problem) -> Exploration:
    """Raises DataError where a column is an exact function of others."""
    p, q = problem.p, problem.structure.q
    blocks = problem.counted
    rows = round(blocks.counts.sum())
    sums = pair_sums(blocks)
    spots = blind_spots(blocks, sums)
    if rows < p + q:
        failure = NoMaximumError(
            f"FIML does not exist for {rows} rows and {p + q - 1} columns: it needs more rows "
            f"than columns. {WAY_OUT}"
        )
    elif isinstance(found := search(blocks, has_ridge=bool(spots)), Maximum):
        return Exploration(found, None, found.parameters, found.ties, sums, spots)
    else:
        failure = explain(problem, found.state)

    # Any generic point serves to show which numbers move when the likelihood does not.
    values, vectors = np.linalg.eigh(np.nan_to_num(sums.corr) + 1e-3 * np.cos(np.eye(p) + 1))
    cov = (vectors * values.clip(0.3)) @ vectors.T
    bare = Exploration(None, failure, normal_parameters(np.zeros((p, q)), cov), (), sums, spots)
    return replace(bare, ties=_structural_ties(bare))


def _structural_ties(exploration: Exploration) -> tuple[Parameters, ...]:
    coef, cov = exploration.guess.coef.copy(), exploration.guess.cov.copy()
    for a, b in exploration.never_together:
        cov[a, b] = cov[b, a] = cov[a, b] + 0.1 / len(cov)
    for b, weights in exploration.blind_spots:
        shear = np.eye(len(cov))
        shear[b] += 0.3 * weights[: len(cov)]
        coef, cov = shear @ coef, shear @ cov @ shear.T
        coef[b] += 0.3 * weights[len(cov) :]
    moved = len(exploration.never_together) or exploration.blind_spots
    return (normal_parameters(coef, cov),) if moved else ()
