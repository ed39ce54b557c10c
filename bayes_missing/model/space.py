"""The coordinates of one problem: where they start, and what a point in them means."""

from dataclasses import dataclass, replace

import numpy as np

from bayes_missing.likelihood.blocks import Blocks, merged
from bayes_missing.likelihood.coordinates import Origin, constrain
from bayes_missing.likelihood.ghk import Nodes, integration_nodes
from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.likelihood.structure import Structure
from bayes_missing.model.problem import Problem


@dataclass(frozen=True)
class Space:
    origin: Origin
    structure: Structure
    blocks: Blocks
    nodes: Nodes
    start: np.ndarray  # θ without latent numbers

    @property
    def arguments(self) -> tuple[Origin, Structure, Blocks, Nodes]:
        return self.origin, self.structure, self.blocks, self.nodes

    @property
    def free_slopes(self) -> np.ndarray:
        """The positions in θ of atanh(rho)."""
        sd = self.structure.slope_sd
        return self.origin.slopes + np.flatnonzero(np.isinf(sd[sd > 0]))

    def refined(self) -> "Space":
        return replace(self, nodes=integration_nodes(self.blocks.most_coupled, fine=True))

    def parameters(self, theta: np.ndarray) -> Parameters:
        point = constrain(theta, self.origin, self.structure)
        latent_sd = np.where(self.structure.cuts > 0, np.sqrt(point.raw_variance), 1.0)
        cov_root = point.raw_cov_root / latent_sd[:, None]
        return Parameters(point.coef, cov_root @ cov_root.T, point.selection, point.edges)

    def near(self, parameters: Parameters) -> np.ndarray:
        """The start, moved to the means and covariance of `parameters`."""
        cov_root = self.origin.cov_root
        precision = cov_root.T @ np.linalg.solve(parameters.cov, cov_root)
        # U'U is that precision, with U lower triangular: a Cholesky factor in reverse order.
        lower = np.linalg.cholesky(precision[::-1, ::-1]).T[::-1, ::-1]
        shift = lower @ self.origin.precision_root @ (parameters.coef - self.origin.coef)
        np.fill_diagonal(lower, np.log(lower.diagonal()))
        triangle = lower[np.tril_indices(len(lower))]
        return np.r_[shift.ravel(), triangle, self.start[self.origin.gamma :]]


def starting_point(problem: Problem, guess: Parameters) -> Parameters:
    """Parameters for the whole model, from a `guess` for the recorded values under MAR."""
    structure = problem.structure
    sd = np.where(problem.discrete, np.sqrt(guess.cov.diagonal()), 1.0)
    coef = guess.coef / sd[:, None]
    coef[problem.discrete, 0] = 0.0
    selection = np.zeros(structure.free.shape)
    selection[np.arange(len(selection)), structure.selected] = structure.slope
    return Parameters(coef, guess.cov / np.outer(sd, sd), selection, structure.edges.copy())


def space_about(problem: Problem, guess: Parameters) -> Space:
    """Its rows are merged where they repeat, which suits quadrature but not latent numbers."""
    structure = problem.structure
    start = starting_point(problem, guess)
    blocks = merged(problem.blocks) if problem.discrete.any() else problem.blocks
    # With the best observed columns first, monotone gaps leave the rows of U independent.
    order = np.argsort(-problem.observed_counts, kind="stable")
    cov_chol = np.linalg.cholesky(start.cov[np.ix_(order, order)])
    cov_root = np.ascontiguousarray(cov_chol[np.argsort(order)])

    p = problem.p
    gamma = p * structure.q + p * (p + 1) // 2
    slopes = gamma + int(structure.free.sum())
    cuts = slopes + int((structure.slope_sd > 0).sum())
    theta = [np.zeros(slopes), structure.slope[structure.slope_sd > 0]]
    for first, count in zip(structure.first_cut, structure.cuts, strict=True):
        thresholds = structure.edges[first : first + count]
        theta += [thresholds[:1], np.log(np.diff(thresholds))]
    origin = Origin(
        start.coef,
        np.linalg.inv(cov_root),
        cov_root,
        -float(np.log(cov_chol.diagonal()).sum()),
        float(problem.n),
        gamma,
        slopes,
        cuts,
        cuts + int(structure.cuts.sum()),
    )
    nodes = integration_nodes(blocks.most_coupled)
    return Space(origin, structure, blocks, nodes, np.concatenate(theta))
