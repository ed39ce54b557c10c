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
from bayes_missing.model.problem import Problem
from bayes_missing.multilevel.components import Components
from bayes_missing.multilevel.rows import sorted_rows, standardised


class TwoLevelGradient(NamedTuple):
    """The change in the log-likelihood is the sum of each part times the change in its own."""

    mean: np.ndarray
    within: np.ndarray
    between: np.ndarray


class Evaluation(NamedTuple):
    loglik: float
    precision: np.ndarray  # K of each pattern
    score: np.ndarray  # r of each cluster
    information: np.ndarray  # M of each cluster
    intercept_mean: np.ndarray  # of μ + u, for the columns that vary within clusters
    intercept_cov: np.ndarray


class Likelihood:
    """The rows collapse to a count and a sum for each cluster and pattern, and a scatter."""

    def __init__(self, problem: Problem) -> None:
        from scipy.sparse import csr_array

        self.rows = rows = sorted_rows(problem)
        self.inner = problem.clusters.inner
        recorded = standardised(problem, problem.clusters.own_values)
        self.is_known = ~np.isnan(recorded)
        self.known = np.nan_to_num(recorded)

        clusters = len(recorded)
        patterns, q = rows.hidden.shape
        self.seen_pairs = rows.seen_pairs
        self.pattern_rows = np.diff(rows.starts)
        self.scatter = np.array(
            [each.T @ each for each in np.split(rows.values, rows.starts[1:-1])]
        )
        ones = np.ones(len(rows.values))
        self.counts = csr_array((ones, (rows.cluster, rows.pattern)), (clusters, patterns))
        places = np.repeat(rows.cluster, q), (rows.pattern[:, None] * q + np.arange(q)).ravel()
        self.sums = csr_array((rows.values.ravel(), places), (clusters, patterns * q))
        self.counts_by_pattern, self.sums_by_pattern = self.counts.T, self.sums.T
        self.cells = self.pattern_rows @ (~rows.hidden).sum(axis=1) + self.is_known.sum()

    def evaluate(self, at: Components) -> Evaluation:
        inner = self.inner
        clusters, p = self.known.shape
        q = len(inner)
        observed = np.where(self.seen_pairs, at.within, np.eye(q))
        precision = np.linalg.inv(observed) * self.seen_pairs
        from_rows = (self.counts @ precision.reshape(-1, q * q)).reshape(clusters, q, q)
        at_zero = self.sums @ precision.reshape(-1, q)
        linear = at_zero - from_rows @ at.mean[inner]

        weight = self.is_known[:, :, None] * np.eye(p)
        weight[:, inner[:, None], inner] = from_rows
        data = (self.known - at.mean) * self.is_known
        data[:, inner] = linear
        system = weight @ at.between + ~self.is_known[:, :, None] * np.eye(p)
        solved = np.linalg.solve(system, np.concatenate([weight, data[..., None]], axis=-1))
        information, score = solved[..., :-1], solved[..., -1]

        reach = at.between[inner]
        intercepts = score @ reach.T
        squares = (
            np.vdot(precision, self.scatter)
            - (at_zero + linear).sum(axis=0) @ at.mean[inner]
            - np.vdot(linear, intercepts)
            + np.vdot(data * self.is_known, score)
        )
        log_det = self.pattern_rows @ np.linalg.slogdet(observed)[1]
        log_det += np.linalg.slogdet(system)[1].sum()
        return Evaluation(
            -0.5 * float(squares + log_det + self.cells * np.log(2 * np.pi)),
            precision,
            score,
            information,
            at.mean[inner] + intercepts,
            reach[:, inner] - reach @ information @ reach.T,
        )

    def gradient(self, found: Evaluation) -> TwoLevelGradient:
        """By Fisher's identity, the expected gradient of the rows with their intercepts known."""
        mean, precision = found.intercept_mean, found.precision
        products = found.intercept_cov + mean[:, :, None] * mean[:, None]
        cross = (self.sums_by_pattern @ mean).reshape(precision.shape)
        own = (self.counts_by_pattern @ products.reshape(len(mean), -1)).reshape(precision.shape)
        residual = self.scatter - cross - cross.mT + own
        within = precision @ residual @ precision - self.pattern_rows[:, None, None] * precision
        between = found.score.T @ found.score - found.information.sum(axis=0)
        return TwoLevelGradient(found.score.sum(axis=0), within.sum(axis=0) / 2, between / 2)

    def cluster_gradients(self, found: Evaluation) -> TwoLevelGradient:
        """Each cluster's part in the gradient, along a leading axis."""
        within = np.zeros_like(found.intercept_cov)
        pattern = self.rows.pattern
        for part in chunks(len(pattern), within[0].size):
            cluster, precision = self.rows.cluster[part], found.precision[pattern[part]]
            pull = precision @ (self.rows.values[part] - found.intercept_mean[cluster])[..., None]
            unsure = precision @ found.intercept_cov[cluster] @ precision
            np.add.at(within, cluster, pull * pull.mT + unsure - precision)
        between = found.score[:, :, None] * found.score[:, None] - found.information
        return TwoLevelGradient(found.score, within / 2, between / 2)
