"""What the recorded values can and cannot determine, and why FIML fails where it does."""

from dataclasses import dataclass

import numpy as np

from bayes_missing.data.naming import listed
from bayes_missing.data.problem import Problem
from bayes_missing.errors import DataError, NoMaximumError, StalledError
from bayes_missing.likelihood.parameters import Parameters, normal_parameters
from bayes_missing.ml.em import State
from bayes_missing.ml.maximum import Maximum
from bayes_missing.ml.pairwise import PairSums, pair_sums
from bayes_missing.ml.search import search

WAY_OUT = "The posterior exists, but leans on the prior; fewer columns may help."


@dataclass(frozen=True)
class Survey:
    """The normal likelihood of the recorded values under MAR, explored."""

    maximum: Maximum | None
    failure: NoMaximumError | None  # why there is no maximum
    guess: Parameters  # the estimate, or else a usable starting point
    ties: tuple[Parameters, ...]  # points that the data cannot tell from `guess`
    sums: PairSums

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

    @property
    def skipped(self) -> np.ndarray:
        """The pairs (a, b) where b is seen at a single value of a, and a is always seen with it."""
        count = self.sums.rows
        return np.argwhere(
            self.sums.is_constant & (count == count.diagonal()) & ~np.eye(len(count), dtype=bool)
        )


def survey(problem: Problem) -> Survey:
    """Raises DataError where a column is an exact function of others."""
    blocks, p, q = problem.recorded, problem.p, problem.structure.q
    sums, rows = pair_sums(blocks), round(blocks.counts.sum())
    if rows < p + q:
        failure = NoMaximumError(
            f"FIML does not exist for {rows} rows and {p + q - 1} columns: it needs more rows "
            f"than columns. {WAY_OUT}"
        )
    elif isinstance(found := search(blocks), Maximum):
        return Survey(found, None, found.parameters, found.ties, sums)
    else:
        failure = _explain(problem, found.state)

    # Any generic point serves to show which numbers move when the likelihood does not.
    values, vectors = np.linalg.eigh(np.nan_to_num(sums.corr) + 1e-3 * np.cos(np.eye(p) + 1))
    cov = (vectors * values.clip(0.3)) @ vectors.T
    bare = Survey(None, failure, normal_parameters(np.zeros((p, q)), cov), (), sums)
    return Survey(None, failure, bare.guess, _structural_ties(bare), sums)


def pair_bounds(survey: Survey, a: int, b: int) -> tuple[float, float]:
    """The correlations of a pair never seen together that keep the matrix positive definite."""
    together, cov = survey.sums.rows > 0, survey.guess.cov
    links: list[int] = []
    for j in np.flatnonzero(together[a] & together[b]).tolist():
        if together[j, links].all():
            links.append(j)
    pair = [a, b]
    through = cov[np.ix_(pair, links)]
    explained = through @ np.linalg.solve(cov[np.ix_(links, links)], through.T)
    slack = np.sqrt(np.prod(cov[pair, pair] - explained.diagonal()))
    scale = np.sqrt(cov[a, a] * cov[b, b])
    return (explained[0, 1] - slack) / scale, (explained[0, 1] + slack) / scale


def _structural_ties(survey: Survey) -> tuple[Parameters, ...]:
    coef, cov = survey.guess.coef.copy(), survey.guess.cov.copy()
    for a, b in survey.never_together:
        cov[a, b] = cov[b, a] = cov[a, b] + 0.1 / len(cov)
    for a, b in survey.skipped:  # adding a multiple of (a − its one value) to b changes no cell
        shear = np.eye(len(cov))
        shear[b, a] = 0.3
        coef, cov = shear @ coef, shear @ cov @ shear.T
        coef[b, 0] -= 0.3 * survey.sums.mean[a, b]
    moved = len(survey.never_together) or len(survey.skipped)
    return (normal_parameters(coef, cov),) if moved else ()


def _explain(problem: Problem, state: State) -> NoMaximumError:
    """Why the ascent that ended at `state` found no peak."""
    blocks, p = state.blocks, problem.p
    values, vectors = np.linalg.eigh(state.updated()[:, -p:])
    if values[0] > 1e-4:
        return StalledError(
            "FIML did not converge: the likelihood is too flat or irregular for its maximum to "
            f"be verified. {WAY_OUT}"
        )
    loadings = np.linalg.norm(vectors[:, values < max(100 * values[0], 1e-9)], axis=1)
    involved = np.flatnonzero(loadings > 1e-3)
    names = listed(problem.columns[j] for j in involved)
    has_all = blocks.observed[:, involved].all(axis=1)
    rows, design = round(blocks.counts[has_all].sum()), np.arange(p, blocks.values.shape[1])
    if rows > len(involved) + len(design) and not problem.discrete[involved].any():
        together = blocks.values[has_all[blocks.pattern_of_row]][:, np.r_[design, involved]]
        left = np.abs(np.diag(np.linalg.qr(together, mode="r")))[len(design) :] / np.sqrt(rows)
        for j in involved[left < 3e-5][-1:]:
            others = [repr(problem.columns[k]) for k in involved if k != j]
            raise DataError(
                f"Column {problem.columns[j]!r} is an exact linear function of "
                f"{', '.join(others + ['the covariates'] * (len(design) > 1))} in all {rows} rows "
                "that have them, as a total or a copy is. Leave it, or one of those, out of "
                "`columns`."
            )
    return NoMaximumError(
        f"FIML does not exist: only {rows} rows have all of {names}, and the likelihood keeps "
        f"rising as these columns become perfectly dependent. {WAY_OUT}"
    )
