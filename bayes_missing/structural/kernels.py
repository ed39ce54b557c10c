"""From a structural model's parameters to its likelihood, and the gradient back again.

The variables v are the columns and then the factors, all standardised. In the reticular action
model of McArdle and McDonald (1984), v = α + A v + e with Cov(e) = S. So Cov(v) = T S T', where
T = (I − A)⁻¹ holds the total effects. Where a variable's intercept is unconstrained, α holds its
mean instead, which the paths into it do not move.

A group's *cells* are A, S, α, the selection equations and the edges, laid end to end. They are an
affine function of θ, which carries the fixed values and the constraints.
"""

from typing import NamedTuple

import numpy as np

from bayes_missing.likelihood.blocks import Blocks
from bayes_missing.likelihood.e_step import e_step
from bayes_missing.likelihood.ghk import Nodes
from bayes_missing.likelihood.linalg import product, transposed
from bayes_missing.likelihood.parameters import precision_from
from bayes_missing.runtime.jit import compact


class CellMap(NamedTuple):
    """Group g's cells are `base[g]`, plus `weight` × θ[`parameter`] in each of its `cell`s."""

    p: int
    variables: int
    equations: int
    width: int  # of a row z
    base: np.ndarray
    starts: np.ndarray  # where each group's terms start in the next three
    cell: np.ndarray
    parameter: np.ndarray
    weight: np.ndarray
    holds_mean: np.ndarray  # (group, variable): whether α is the mean, and not the intercept
    power: np.ndarray  # of each group's likelihood, which puts its weights on the whole's scale


class GroupBlocks(NamedTuple):
    """The groups' `Blocks` end to end, so that one compiled kernel serves any number of them."""

    blocks: Blocks
    first_pattern: np.ndarray  # (groups + 1,)
    scatters: np.ndarray


class Implied(NamedTuple):
    """One group's matrices, and the moments that they imply."""

    residual: np.ndarray  # S
    total: np.ndarray  # T
    with_residuals: np.ndarray  # T S
    mean_total: np.ndarray  # what takes α to the means
    means: np.ndarray  # of all the variables
    coef: np.ndarray  # this and the rest are as in `Parameters`
    cov: np.ndarray
    selection: np.ndarray
    edges: np.ndarray


@compact
def cells_at(theta: np.ndarray, cell_map: CellMap, g: int) -> np.ndarray:
    cells = cell_map.base[g].copy()
    for k in range(cell_map.starts[g], cell_map.starts[g + 1]):
        cells[cell_map.cell[k]] += cell_map.weight[k] * theta[cell_map.parameter[k]]
    return cells


@compact
def _total_effects(cells: np.ndarray, is_cut: np.ndarray) -> np.ndarray:
    """(I − A)⁻¹ without the paths into the variables `is_cut`, by Gauss–Jordan on its nonzeros."""
    size = len(is_cut)
    matrix = np.zeros((size, size))
    for a in range(size):
        for b in range(0 if is_cut[a] else size):
            matrix[a, b] = -cells[a * size + b]
        matrix[a, a] += 1.0
    for k in range(size):
        pivot = 1 / matrix[k, k]
        matrix[k, k] = 1.0
        for b in range(size):
            matrix[k, b] *= pivot
        for a in range(size):
            multiple = matrix[a, k]
            if a != k and multiple != 0:
                matrix[a, k] = 0.0
                for b in range(size):
                    matrix[a, b] -= multiple * matrix[k, b]
    return matrix


@compact
def _matrix(cells: np.ndarray, start: int, rows: int, columns: int) -> np.ndarray:
    matrix = np.zeros((rows, columns))
    for a in range(rows):
        for b in range(columns):
            matrix[a, b] = cells[start + a * columns + b]
    return matrix


@compact
def implied(theta: np.ndarray, cell_map: CellMap, g: int) -> Implied:
    p, size = cell_map.p, cell_map.variables
    cells = cells_at(theta, cell_map, g)
    residual = _matrix(cells, size * size, size, size)
    total = _total_effects(cells, np.zeros(size, np.bool_))
    with_residuals = product(total, residual)
    cov = product(total[:p], transposed(with_residuals[:p]))

    mean_total, means = _total_effects(cells, cell_map.holds_mean[g]), np.zeros(size)
    at = 2 * size * size
    for a in range(size):
        for b in range(size):
            means[a] += mean_total[a, b] * cells[at + b]
    selection = _matrix(cells, at + size, cell_map.equations, cell_map.width)
    edges = cells[at + size + selection.size :].copy()
    coef = _matrix(means, 0, p, 1)
    return Implied(residual, total, with_residuals, mean_total, means, coef, cov, selection, edges)


@compact
def add_gradient(
    model: Implied,
    precision: np.ndarray,
    scatter: np.ndarray,
    n: float,
    by_variance: np.ndarray,
    by_edge: np.ndarray,
    cell_map: CellMap,
    g: int,
    gradient: np.ndarray,
) -> None:
    """Add the gradient in θ of the likelihood of n complete rows with that `scatter`.

    By Fisher's identity, an expected scatter gives that of the observed cells. Further terms come
    with their own gradients, in the columns' variances and in the edges.
    """
    p, size, constant = cell_map.p, cell_map.variables, cell_map.p + cell_map.equations
    inverse, errors, excess = np.zeros((p, p)), np.zeros((1, p)), np.zeros((p, p))
    for a in range(p):
        errors[0, a] = scatter[a, constant] - n * model.means[a]
    for a in range(p):
        for b in range(p):
            about_mean = scatter[a, b] - scatter[a, constant] * model.means[b]
            excess[a, b] = (about_mean - model.means[a] * errors[0, b] - n * model.cov[a, b]) / 2
            inverse[a, b] = precision[a, b]
            for k in range(cell_map.equations):
                inverse[a, b] -= model.selection[k, a] * model.selection[k, b]
    by_cov = product(product(inverse, excess), inverse)
    for a in range(p):
        by_cov[a, a] += by_variance[a]
    effects = transposed(model.total[:p])
    by_residual = product(effects, transposed(product(effects, by_cov)))
    by_intercept = product(product(errors, inverse), model.mean_total[:p])[0]

    selection_at = 2 * size * size + size
    edges_at = selection_at + model.selection.size
    for k in range(cell_map.starts[g], cell_map.starts[g + 1]):
        cell, slope = cell_map.cell[k], 0.0
        a, b = cell // size, cell % size
        if a < size:
            for c in range(size):
                slope += 2 * by_residual[a, c] * model.with_residuals[b, c]
            if not cell_map.holds_mean[g, a]:
                slope += by_intercept[a] * model.means[b]
        elif a < 2 * size:
            slope = by_residual[a - size, b]
        elif cell < selection_at:
            slope = by_intercept[b]
        elif cell < edges_at:
            a, b = (cell - selection_at) // cell_map.width, (cell - selection_at) % cell_map.width
            slope = scatter[p + a, b]
            for c in range(cell_map.width):
                slope -= model.selection[a, c] * scatter[c, b]
        else:
            slope = by_edge[cell - edges_at]
        gradient[cell_map.parameter[k]] += cell_map.power[g] * cell_map.weight[k] * slope


@compact
def add_observed(
    model: Implied,
    cell_map: CellMap,
    data: GroupBlocks,
    nodes: Nodes | None,
    g: int,
    gradient: np.ndarray,
) -> float:
    """One group's observed-data log-likelihood. Its gradient is added to `gradient`."""
    every, first, last = data.blocks, data.first_pattern[g], data.first_pattern[g + 1]
    blocks = Blocks(
        every.values, every.bins, every.weights, every.source, every.starts[first : last + 1],
        every.counts[first:last], every.hidden[first:last], every.ends[first:last],
        data.scatters[g],
    )  # fmt: skip
    precision, log_root_det = precision_from(model.coef, model.cov, model.selection)
    if not np.isfinite(log_root_det):
        return -np.inf
    loglik, scatter, by_edge, _ = e_step(
        precision, log_root_det, model.edges, blocks, nodes, np.empty(0), np.empty((0, 0))
    )
    n = 0.0
    for count in blocks.counts:
        n += count
    add_gradient(model, precision, scatter, n, np.zeros(cell_map.p), by_edge, cell_map, g, gradient)
    return cell_map.power[g] * loglik


@compact
def log_likelihood(
    theta: np.ndarray, cell_map: CellMap, data: GroupBlocks, nodes: Nodes | None
) -> tuple[float, np.ndarray]:
    """Of all the groups, on the standardised scale, with its gradient."""
    value, gradient = 0.0, np.zeros(len(theta))
    for g in range(len(cell_map.base)):
        value += add_observed(implied(theta, cell_map, g), cell_map, data, nodes, g, gradient)
    return value, gradient


@compact
def implied_batch(
    thetas: np.ndarray, cell_map: CellMap, g: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each θ: the means and covariances of all the variables, and the cells after α."""
    size, first = cell_map.variables, 2 * cell_map.variables**2 + cell_map.variables
    means, covs = np.zeros((len(thetas), size)), np.zeros((len(thetas), size, size))
    rest = np.zeros((len(thetas), cell_map.base.shape[1] - first))
    for i in range(len(thetas)):
        model = implied(thetas[i], cell_map, g)
        cov = product(model.total, transposed(model.with_residuals))
        for a in range(size):
            means[i, a] = model.means[a]
            for b in range(a + 1):
                covs[i, a, b] = covs[i, b, a] = cov[a, b]
        cells = cells_at(thetas[i], cell_map, g)
        for k in range(rest.shape[1]):
            rest[i, k] = cells[first + k]
    return means, covs, rest


def end_to_end(groups: list[Blocks]) -> GroupBlocks:
    rows = np.cumsum([0, *(len(blocks.values) for blocks in groups)])
    starts = [blocks.starts[:-1] + first for blocks, first in zip(groups, rows[:-1], strict=True)]
    joined = Blocks(*(np.concatenate(parts) for parts in zip(*groups, strict=True)))
    return GroupBlocks(
        joined._replace(starts=np.concatenate([*starts, rows[-1:]])),
        np.cumsum([0, *(len(blocks.counts) for blocks in groups)]),
        np.array([blocks.scatter for blocks in groups]),
    )
