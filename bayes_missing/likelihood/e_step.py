"""The observed-data log-likelihood and the expected scatter matrix, in one pass.

By Fisher's identity the expected scatter S gives both the EM update and the gradient: the
derivative of the log-likelihood in Λ is (nΣ − S) / 2. `e_step` takes the log determinant as an
argument of its own, so its callers use −S / 2 in Λ, and n in that argument.
"""

from typing import NamedTuple

import numpy as np

from bayes_missing.likelihood import conditional, ghk
from bayes_missing.likelihood.blocks import Blocks
from bayes_missing.likelihood.ghk import Box, HiddenRuns, Nodes
from bayes_missing.likelihood.parameters import Parameters, precision_from
from bayes_missing.likelihood.truncated_normal import LOG_ROOT_2PI
from bayes_missing.likelihood.vectors import dot
from bayes_missing.runtime.jit import kernel

NO_LATENT = np.empty(0)
NO_ROWS = np.empty((0, 0))


class Expectation(NamedTuple):
    loglik: float
    scatter: np.ndarray
    edge_gradient: np.ndarray
    latent_gradient: np.ndarray


@kernel
def e_step(
    precision: np.ndarray,
    log_root_det: float,
    edges: np.ndarray,
    blocks: Blocks,
    nodes: Nodes | None,
    latent: np.ndarray,
    by_row: np.ndarray,
) -> Expectation:
    """Integrate out the hidden cells (Dempster, Laird and Rubin 1977).

    With L and t as in `conditional`, a row's log-likelihood is
    log|T| − log|L| − (z'Λz − t't + its exact cells × log 2π) / 2 + log P(its intervals).

    Parameters
    ----------
    precision, log_root_det
        Λ, and half the log determinant of its part for the columns and indices.
    nodes
        None only if `blocks` has no intervals; the code for them is then not compiled.
    latent
        The normal numbers that stand in for quadrature in coupled intervals, or `NO_LATENT`.
    by_row
        `NO_ROWS`, or an array that receives each row's expected hidden cells, and in its last
        column the row's log-likelihood less −z'Λz / 2 of its known cells. The scatter matrix is
        then left unfinished.
    """
    values, starts, ends = blocks.values, blocks.starts, blocks.ends
    size = blocks.hidden.shape[1]
    cells = np.zeros(size, np.int64)
    block_chol, noise_cov = np.zeros((size, size)), np.zeros((size, size))
    t, noise_mean, hidden = np.zeros(size), np.zeros(size), np.zeros(size)
    if nodes is not None:
        box = Box(
            bins=np.zeros(size, np.int64),
            path=np.zeros((len(nodes.log_u), size, 6)),
            log_terms=np.zeros(len(nodes.log_u)),
            values=hidden,
            t_grad=np.zeros(size),
            noise_grad=np.zeros(size),
        )
    half_scatter = np.zeros_like(precision)
    edge_grad, latent_grad = np.zeros(len(edges)), np.zeros(len(latent))
    loglik = 0.0
    latent_at = 0

    for g in range(len(ends)):
        runs = HiddenRuns(ends[g, 0], ends[g, 1], ends[g, 2])
        k = runs.hidden
        axes = max(runs.coupled - runs.missing - 1, 0)
        for a in range(k):
            cells[a] = blocks.hidden[g, a]
            for b in range(a, k):
                noise_cov[a, b] = blocks.counts[g] if a == b else 0.0
        conditional.factor(precision, cells, k, block_chol)
        log_constant = log_root_det - (size - k) * LOG_ROOT_2PI
        for a in range(k):
            log_constant += np.log(block_chol[a, a])
        loglik += blocks.counts[g] * log_constant

        for row in range(starts[g], starts[g + 1]):
            weight = blocks.weights[row]
            conditional.centre(precision, cells, k, block_chol, values, row, t)
            log_integral = 0.0
            for a in range(k):
                log_integral += 0.5 * t[a] * t[a]
                noise_mean[a] = 0.0

            if nodes is not None and k > runs.missing:
                for a in range(runs.missing, k):
                    box.bins[a] = blocks.bins[row, cells[a]]
                # A negative weight marks a truncation's normalising constant, which must be exact.
                is_sampled = len(latent) > 0 and weight > 0
                if is_sampled:
                    paths = 1
                    ghk.place_latent(box, runs, latent, latent_at)
                else:
                    paths = ghk.place_nodes(box, runs, nodes, axes)
                log_prob = ghk.box_log_prob(box, runs, paths, block_chol, t, edges)
                log_integral += log_prob
                ghk.box_adjoint(
                    box, runs, paths, block_chol, log_prob, weight, noise_mean, noise_cov, edge_grad
                )
                if is_sampled:
                    ghk.place_latent_adjoint(box, runs, latent, latent_at, latent_grad)
                    latent_at += axes
            loglik += weight * log_integral

            for a in range(k):
                hidden[a] = t[a] + noise_mean[a]
            conditional.unwhiten(block_chol, k, hidden)
            if len(by_row):
                by_row[row, -1] = log_constant + log_integral
                for a in range(k):
                    by_row[row, cells[a]] = hidden[a]
            else:
                conditional.add_row(half_scatter, cells, k, hidden, values, row, weight)
        if not len(by_row):
            conditional.add_covariance(half_scatter, cells, k, block_chol, noise_cov, hidden)

    for a in range(len(precision)):
        loglik -= 0.5 * dot(precision[a], blocks.scatter[a])
    scatter = conditional.assemble(blocks.scatter, half_scatter)
    return Expectation(loglik, scatter, edge_grad, latent_grad)


@kernel
def e_step_sums(
    sets: Parameters, blocks: Blocks, nodes: Nodes | None, scatters: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each set of parameters: the expected sum of the rows, and tr(Λ S) for each S given."""
    count, equations, width = sets.selection.shape
    constant = sets.cov.shape[1] + equations  # the position of the 1 in z
    sums, traces = np.zeros((count, width)), np.zeros((count, len(scatters)))
    by_row = np.zeros((len(blocks.values), width + 1))
    for i in range(count):
        precision, _ = precision_from(sets.coef[i], sets.cov[i], sets.selection[i])
        e_step(precision, 0.0, sets.edges[i], blocks, nodes, np.empty(0), by_row)
        for row in range(len(by_row)):
            weight = blocks.weights[row] * blocks.values[row, constant]
            for a in range(width):
                sums[i, a] += weight * (blocks.values[row, a] + by_row[row, a])
        flat = precision.ravel()
        for k in range(len(scatters)):
            total = 0.0
            for a in range(len(flat)):
                total += flat[a] * scatters[k, a]
            traces[i, k] = total
    return sums, traces


def nodes_for(blocks: Blocks) -> Nodes | None:
    """The usual `nodes` of `e_step` for these rows."""
    return ghk.integration_nodes(blocks.most_coupled) if blocks.has_intervals else None


def count_latent(blocks: Blocks) -> int:
    """How many numbers `e_step` reads from `latent`."""
    return int(ghk.count_axes(blocks)[blocks.pattern_of_row][blocks.weights > 0].sum())


def e_step_rows(
    precision: np.ndarray,
    log_root_det: float,
    edges: np.ndarray,
    blocks: Blocks,
    nodes: Nodes | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's conditional expectation, and its log-likelihood if it is not collapsed."""
    known = blocks.values
    by_row = np.column_stack([known, np.zeros(len(known))])
    if nodes is None:
        nodes = nodes_for(blocks)
    e_step(precision, log_root_det, edges, blocks, nodes, NO_LATENT, by_row)
    return by_row[:, :-1], by_row[:, -1] - 0.5 * np.einsum("ij,ij->i", known @ precision, known)
