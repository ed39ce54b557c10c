"""The observed-data log-likelihood and the expected scatter matrix, in one pass.

By Fisher's identity the expected scatter S gives both the EM update and the gradient: the
derivative of the log-likelihood in Λ is −S / 2.
"""

import math
from typing import NamedTuple

import numpy as np

from bayes_missing.likelihood import conditional, ghk
from bayes_missing.likelihood.blocks import Blocks
from bayes_missing.likelihood.ghk import LOG_REST, LOG_U, MASS, NOISE, Nodes
from bayes_missing.likelihood.linalg import cholesky, gram, invert_lower
from bayes_missing.likelihood.parameters import Parameters, regressions
from bayes_missing.likelihood.truncated_normal import LOG_ROOT_2PI, log_pdf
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
    nodes: Nodes,
    latent: np.ndarray,
    by_row: np.ndarray,
) -> Expectation:
    """Integrate out the hidden cells.

    Parameters
    ----------
    precision, log_root_det
        Λ, and half the log determinant of its part for the columns and indices.
    latent
        The normal numbers that stand in for quadrature in coupled intervals, or `NO_LATENT`.
    by_row
        `NO_ROWS`, or an array that receives each row's expected hidden cells, and in its last
        column the row's log-likelihood less −z'Λz / 2 of its known cells. The scatter matrix is
        then left unfinished.
    """
    values, weights, starts, ends = blocks.values, blocks.weights, blocks.starts, blocks.ends
    size = blocks.hidden.shape[1]
    root, spread = np.zeros((size, size)), np.zeros((size, size))
    cells, bins = np.zeros(size, np.int64), np.zeros(size, np.int64)
    t, hidden, mean = np.zeros(size), np.zeros(size), np.zeros(size)
    grad, noise_grad = np.zeros(size), np.zeros(size)
    path, log_terms = np.zeros((len(nodes.log_u), size, 6)), np.zeros(len(nodes.log_u))
    half = np.zeros_like(precision)
    edge_gradient, latent_gradient = np.zeros(len(edges)), np.zeros(len(latent))
    loglik, used = 0.0, 0

    for g in range(len(ends)):
        first, coupled, k = ends[g, 0], ends[g, 1], ends[g, 2]
        for a in range(k):
            cells[a] = blocks.hidden[g, a]
        conditional.factor(precision, cells, k, root)
        constant = log_root_det - (size - k) * LOG_ROOT_2PI
        for a in range(k):
            constant += math.log(root[a, a])
            for b in range(a, k):
                spread[a, b] = blocks.counts[g] if a == b else 0.0
        loglik += blocks.counts[g] * constant
        axes = max(coupled - first - 1, 0)

        for row in range(starts[g], starts[g + 1]):
            weight, gain = weights[row], 0.0
            conditional.centre(precision, cells, k, root, values, row, t)
            for a in range(k):
                gain += 0.5 * t[a] * t[a]
                mean[a] = 0.0
            if k > first:
                for a in range(first, k):
                    bins[a] = blocks.bins[row, cells[a]]
                # A negative weight marks a truncation's normalising constant, which must be exact.
                sampled = len(latent) > 0 and weight > 0
                offset = nodes.starts[0 if sampled else axes]
                count = 1 if sampled else nodes.starts[axes + 1] - offset
                top = -math.inf
                for node in range(count):
                    for axis in range(axes):
                        cell = first + 1 + axis
                        if sampled:
                            ghk.place_latent(path, cell, latent[used + axis])
                        else:
                            path[node, cell, LOG_U] = nodes.log_u[offset + node, axis, 0]
                            path[node, cell, LOG_REST] = nodes.log_u[offset + node, axis, 1]
                    log_terms[node] = nodes.log_weights[offset + node] + ghk.ghk_log_prob(
                        root, t, bins, edges, first, coupled, k, path, node, hidden
                    )
                    top = max(top, log_terms[node])
                if count > 1:
                    total = 0.0
                    for node in range(count):
                        total += math.exp(log_terms[node] - top)
                    top += math.log(total)
                gain += top
                for node in range(count):
                    share = math.exp(log_terms[node] - top) if count > 1 else 1.0
                    ghk.ghk_gradient(
                        root, bins, first, coupled, k, path, node, weight * share,
                        grad, noise_grad, spread, edge_gradient,
                    )  # fmt: skip
                    for a in range(first, k):
                        mean[a] += share * grad[a]
                for a in range(first, k):
                    for b in range(a, k):
                        spread[a, b] -= weight * mean[a] * mean[b]
                for cell in range(first + 1, coupled if sampled else 0):
                    log_rate = log_pdf(latent[used]) - log_pdf(path[0, cell, NOISE])
                    log_rate += path[0, cell, MASS]
                    latent_gradient[used] = noise_grad[cell] * math.exp(log_rate)
                    used += 1
            loglik += weight * gain
            for a in range(k):
                hidden[a] = t[a] + mean[a]
            conditional.unwhiten(root, k, k, hidden)
            if len(by_row):
                by_row[row, -1] = constant + gain
                for a in range(k):
                    by_row[row, cells[a]] = hidden[a]
            else:
                conditional.add_row(half, cells, k, hidden, values, row, weight)
        if len(by_row):
            continue

        # The conditional covariance, L⁻ᵀ spread L⁻¹, a column at a time.
        for a in range(k):
            for b in range(a):
                spread[a, b] = spread[b, a]
        for a in range(k):
            for b in range(k):
                hidden[b] = spread[a, b]
            conditional.unwhiten(root, k, k, hidden)
            for b in range(k):
                spread[a, b] = hidden[b]
        for a in range(k):
            for b in range(k):
                hidden[b] = spread[b, a]
            conditional.unwhiten(root, k, k, hidden)
            for b in range(k):
                half[cells[a], cells[b]] += 0.5 * hidden[b]

    for a in range(len(precision)):
        for b in range(len(precision)):
            loglik -= 0.5 * precision[a, b] * blocks.scatter[a, b]
    scatter = conditional.assemble(blocks.scatter, half)
    return Expectation(loglik, scatter, edge_gradient, latent_gradient)


@kernel
def e_step_sums(
    sets: Parameters, blocks: Blocks, nodes: Nodes, scatters: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each set of parameters: the expected sum of the rows, and tr(Λ S) for each S given."""
    count, (equations, width) = len(sets.cov), sets.selection.shape[1:]
    sums, traces = np.zeros((count, width)), np.zeros((count, len(scatters)))
    by_row = np.zeros((len(blocks.values), width + 1))
    for i in range(count):
        root = invert_lower(cholesky(sets.cov[i]))
        precision = gram(regressions(root, sets.coef[i], sets.selection[i]))
        e_step(precision, 0.0, sets.edges[i], blocks, nodes, np.empty(0), by_row)
        for row in range(len(by_row)):
            weight = blocks.weights[row] * blocks.values[row, len(root) + equations]
            for a in range(width):
                sums[i, a] += weight * (blocks.values[row, a] + by_row[row, a])
        flat = precision.ravel()
        for k in range(len(scatters)):
            total = 0.0
            for a in range(len(flat)):
                total += flat[a] * scatters[k, a]
            traces[i, k] = total
    return sums, traces


def count_latent(blocks: Blocks) -> int:
    """How many numbers `e_step` reads from `latent`."""
    axes = np.maximum(blocks.ends[:, 1] - blocks.ends[:, 0] - 1, 0)
    return int(axes[blocks.pattern_of_row][blocks.weights > 0].sum())


def e_step_rows(
    precision: np.ndarray, log_root_det: float, edges: np.ndarray, blocks: Blocks
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's conditional expectation, and its log-likelihood if it is not collapsed."""
    known = blocks.values
    by_row = np.column_stack([known, np.zeros(len(known))])
    nodes = ghk.integration_nodes(blocks.most_coupled)
    e_step(precision, log_root_det, edges, blocks, nodes, NO_LATENT, by_row)
    return by_row[:, :-1], by_row[:, -1] - 0.5 * np.einsum("ij,ij->i", known @ precision, known)
