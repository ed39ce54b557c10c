"""The two-level log-likelihood and its gradient, with intercepts and gaps integrated out.

A cluster's rows say of its intercepts u what a normal observation with precision A and linear term
h would: A = Σ K and h = Σ K (y − μ), with K the inverse of W on a row's observed cells. Let F hold
A, and a 1 for each observed cluster's column; let E hold a 1 for each other column; and let t hold
h and those observed values less their means. Then, with T = E + F B,

    r = T⁻¹ t is the score of μ,    M = T⁻¹ F its information,    u | data ~ N(B r, B − B M B).

B is never inverted, so it may be singular.
"""

from typing import NamedTuple

import numpy as np

from bayes_missing.inference.influence import chunks
from bayes_missing.likelihood.e_step import NO_LATENT, NO_ROWS, e_step
from bayes_missing.model.problem import Problem
from bayes_missing.multilevel.components import Components
from bayes_missing.multilevel.evidence import gather_evidence, spread_to_gaps
from bayes_missing.multilevel.rows import sorted_rows, standardised


class TwoLevelGradient(NamedTuple):
    """The change in the log-likelihood is the sum of each part times the change in its own."""

    mean: np.ndarray
    within: np.ndarray
    between: np.ndarray


class Evaluation(NamedTuple):
    loglik: float
    within: np.ndarray  # W
    precision: np.ndarray  # its inverse
    score: np.ndarray  # r of each cluster
    information: np.ndarray  # M of each cluster
    intercept_mean: np.ndarray  # of μ + u, for the columns that vary within clusters
    intercept_cov: np.ndarray
    gap_covariance: np.ndarray  # as in `ClusterEvidence`
    scatter: np.ndarray  # expected, of the completed rows about `intercept_mean`


class Likelihood:
    def __init__(self, problem: Problem) -> None:
        self.rows = rows = sorted_rows(problem)
        self.inner = problem.clusters.inner
        recorded = standardised(problem, problem.clusters.own_values)
        self.is_known = ~np.isnan(recorded)
        self.known = np.nan_to_num(recorded)
        self.sums = rows.sets.sums(rows.blocks.values)
        self.is_observed = rows.blocks.observed[rows.blocks.pattern_of_row]

    def evaluate(self, at: Components) -> Evaluation:
        inner, p = self.inner, self.known.shape[1]
        precision = np.linalg.inv(at.within)
        evidence = gather_evidence(precision, self.rows.sets, self.sums)
        from_rows = evidence.precision.transpose(2, 0, 1)

        weight = self.is_known[:, :, None] * np.eye(p)
        weight[:, inner[:, None], inner] = from_rows
        data = (self.known - at.mean) * self.is_known
        data[:, inner] = evidence.linear.T - from_rows @ at.mean[inner]
        system = weight @ at.between + ~self.is_known[:, :, None] * np.eye(p)
        solved = np.linalg.solve(system, np.concatenate([weight, data[..., None]], axis=-1))
        information, score = solved[..., :-1], solved[..., -1]

        # Laplace's formula, at the intercepts' mean, is exact for normal rows.
        reach = at.between[inner]
        intercepts = at.mean[inner] + score @ reach.T
        of_rows, scatter = self._given_intercepts(precision, intercepts)
        of_intercepts = np.vdot(score @ at.between, score) + np.linalg.slogdet(system)[1].sum()
        return Evaluation(
            loglik=of_rows - 0.5 * float(of_intercepts + self.is_known.sum() * np.log(2 * np.pi)),
            within=at.within,
            precision=precision,
            score=score,
            information=information,
            intercept_mean=intercepts,
            intercept_cov=reach[:, inner] - reach @ information @ reach.T,
            gap_covariance=evidence.gap_covariance,
            scatter=scatter,
        )

    def _residuals(self, intercepts: np.ndarray) -> np.ndarray:
        residuals = intercepts.take(self.rows.cluster, axis=0)
        residuals *= self.is_observed
        return np.subtract(self.rows.blocks.values, residuals, out=residuals)

    def _given_intercepts(
        self, precision: np.ndarray, intercepts: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Give the rows' log-likelihood and expected scatter, which are those of one level."""
        residuals = self._residuals(intercepts)
        blocks = self.rows.blocks._replace(values=residuals, scatter=residuals.T @ residuals)
        log_root_det = np.linalg.slogdet(precision)[1] / 2
        found = e_step(precision, log_root_det, np.empty(0), blocks, None, NO_LATENT, NO_ROWS)
        return found.loglik, found.scatter

    def gradient(self, found: Evaluation) -> TwoLevelGradient:
        """By Fisher's identity, the expected gradient of the rows with their intercepts known."""
        precision, sets = found.precision, self.rows.sets
        # An intercept's variance V adds (I − C Λ) V (I − C Λ)' to each completed row's scatter.
        pulled = precision @ found.intercept_cov
        cross = np.tensordot(found.gap_covariance, pulled, ([2, 1], [0, 1]))
        scatter = found.scatter + np.tensordot(sets.cluster_size, found.intercept_cov, 1)
        scatter += spread_to_gaps(precision, sets, pulled @ precision) - cross - cross.T
        within = precision @ scatter @ precision - len(self.rows.cluster) * precision
        between = found.score.T @ found.score - found.information.sum(axis=0)
        return TwoLevelGradient(found.score.sum(axis=0), within / 2, between / 2)

    def cluster_gradients(self, found: Evaluation) -> TwoLevelGradient:
        """Each cluster's part in the gradient, along a leading axis."""
        blocks, within = self.rows.blocks, np.zeros_like(found.intercept_cov)
        is_seen = self.rows.seen_pairs
        on_observed = np.linalg.inv(np.where(is_seen, found.within, np.eye(len(found.within))))
        on_observed *= is_seen
        pattern, residuals = blocks.pattern_of_row, self._residuals(found.intercept_mean)
        for part in chunks(len(pattern), within[0].size):
            cluster, precision = self.rows.cluster[part], on_observed[pattern[part]]
            pull = precision @ residuals[part, :, None]
            unsure = precision @ found.intercept_cov[cluster] @ precision
            np.add.at(within, cluster, pull * pull.mT + unsure - precision)
        between = found.score[:, :, None] * found.score[:, None] - found.information
        return TwoLevelGradient(found.score, within / 2, between / 2)


def between_information(found: Evaluation, mean: np.ndarray, between: np.ndarray) -> np.ndarray:
    """Give the observed information among some changes of μ and B, along the leading axis.

    A cluster adds (dμ + dB r)' M (dμ + dB r) − tr(M dB M dB) / 2.
    """
    scores = np.column_stack([np.ones(len(found.score)), found.score])
    moments = scores[:, :, None] * scores[:, None]
    moments[:, 1:, 1:] -= found.information / 2
    changes = np.concatenate([mean[..., None], between], axis=-1).reshape(len(mean), -1)
    products = np.tensordot(found.information, moments, (0, 0)).transpose(0, 2, 1, 3)
    return changes @ products.reshape(changes.shape[1], -1) @ changes.T
