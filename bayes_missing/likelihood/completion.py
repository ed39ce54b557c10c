"""Random draws of the hidden cells, for data augmentation and for imputation."""

import math

import numpy as np

from bayes_missing.likelihood import conditional
from bayes_missing.likelihood.blocks import Blocks, Cells, group
from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.likelihood.truncated_normal import draw_between
from bayes_missing.runtime.jit import inlined, kernel


class Completer:
    """Completes a set of rows under one set of parameters after another."""

    def __init__(self, cells: Cells, rng: np.random.Generator, sweeps: int = 30) -> None:
        self.blocks = group(cells, collapse=False)
        self.rng = rng
        self.filled = self.blocks.values.copy()
        self.order = np.argsort(self.blocks.source)
        self.sweeps = sweeps if self.blocks.most_coupled > 1 else 1
        self.burn_in = 5 if self.blocks.most_coupled > 1 else 1

    def __call__(self, parameters: Parameters) -> np.ndarray:
        """The rows in their original order, with every hidden cell drawn."""
        precision, _, edges = parameters.precision()
        sweeps = self.sweeps * self.burn_in
        self.burn_in = 1
        complete(precision, edges, self.blocks, self.filled, sweeps, self.rng)
        return self.filled[self.order]


@kernel
def complete(
    precision: np.ndarray,
    edges: np.ndarray,
    blocks: Blocks,
    filled: np.ndarray,
    sweeps: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draw every hidden cell into `filled`, and return the scatter of the completed rows.

    Interval cells move by `sweeps` Gibbs sweeps from their values in `filled`, with the missing
    cells integrated out; that is an exact draw where a row has no two coupled ones. The missing
    cells follow exactly. The rows that QR removed from a pattern add a Wishart draw.
    """
    values, starts, ends = blocks.values, blocks.starts, blocks.ends
    size = blocks.hidden.shape[1]
    cells, bins = np.zeros(size, np.int64), np.zeros(size, np.int64)
    block_chol = np.zeros((size, size))
    t, hidden, noise, sd = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size)
    half_scatter = np.zeros_like(precision)

    for g in range(len(ends)):
        first, k = ends[g, 0], ends[g, 2]
        if k == 0:
            continue
        for a in range(k):
            cells[a] = blocks.hidden[g, a]
        conditional.factor(precision, cells, k, block_chol)
        _gibbs_sds(block_chol, first, k, sd)

        for row in range(starts[g], starts[g + 1]):
            conditional.centre(precision, cells, k, block_chol, values, row, t)
            for a in range(first, k):  # e = L'h − t
                bins[a] = blocks.bins[row, cells[a]]
                hidden[a] = filled[row, cells[a]]
                noise[a] = hidden[a] / block_chol[a, a] - t[a]
                for b in range(first, a):
                    noise[b] += block_chol[a, b] * hidden[a]
            for _ in range(sweeps):
                _gibbs_sweep(block_chol, first, k, sd, edges, bins, hidden, noise, rng)
            for a in range(first):
                hidden[a] = t[a] + rng.standard_normal()
            conditional.unwhiten(block_chol, first, k, hidden)
            conditional.add_row(half_scatter, cells, k, hidden, values, row, 1.0)
            for a in range(k):
                filled[row, cells[a]] = hidden[a]

        removed = round(blocks.counts[g]) - (starts[g + 1] - starts[g])
        _add_wishart(half_scatter, cells, k, block_chol, removed, hidden, rng)

    return conditional.assemble(blocks.scatter, half_scatter)


@inlined
def _gibbs_sds(block_chol: np.ndarray, first: int, k: int, sd: np.ndarray) -> None:
    """Each interval cell's SD given the others: diag(LL')^(−1/2), in L's block for those cells."""
    for a in range(first, k):
        total = 1 / block_chol[a, a] ** 2
        for b in range(first, a):
            total += block_chol[a, b] ** 2
        sd[a] = 1 / math.sqrt(total)


@inlined
def _gibbs_sweep(
    block_chol: np.ndarray,
    first: int,
    k: int,
    sd: np.ndarray,
    edges: np.ndarray,
    bins: np.ndarray,
    hidden: np.ndarray,
    noise: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Draw each interval cell from its truncated normal given the others (Geweke 1991)."""
    for a in range(first, k):
        grad = noise[a] / block_chol[a, a]
        for b in range(first, a):
            grad += block_chol[a, b] * noise[b]
        mean = hidden[a] - grad * sd[a] ** 2
        lower, upper = (edges[bins[a]] - mean) / sd[a], (edges[bins[a] + 1] - mean) / sd[a]
        step = mean + sd[a] * draw_between(lower, upper, rng) - hidden[a]
        hidden[a] += step
        noise[a] += step / block_chol[a, a]
        for b in range(first, a):
            noise[b] += step * block_chol[a, b]


@inlined
def _add_wishart(
    half_scatter: np.ndarray,
    cells: np.ndarray,
    k: int,
    block_chol: np.ndarray,
    df: int,
    hidden: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Add a Wishart(df, Λ[h, h]⁻¹) draw by Bartlett's decomposition. Overwrites `hidden`."""
    for column in range(min(df, k)):
        for a in range(k):
            hidden[a] = rng.standard_normal() if a > column else 0.0
        hidden[column] = math.sqrt(2 * rng.standard_gamma(0.5 * (df - column)))
        conditional.unwhiten(block_chol, k, k, hidden)
        conditional.add_hidden(half_scatter, cells, k, hidden, 1.0)
