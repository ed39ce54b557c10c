"""Random draws of the hidden cells, for data augmentation and for imputation."""

import math

import numpy as np

from bayes_missing.likelihood import conditional
from bayes_missing.likelihood.blocks import Blocks, Cells, group
from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.likelihood.truncated_normal import draw_between
from bayes_missing.runtime.jit import kernel


class Completer:
    """Completes a set of rows under one set of parameters after another."""

    def __init__(self, cells: Cells, rng: np.random.Generator, sweeps: int = 30) -> None:
        self.blocks, self.rng = group(cells, collapse=False), rng
        self.filled = self.blocks.values.copy()
        self.order = np.argsort(self.blocks.source)
        self.sweeps = sweeps if self.blocks.most_coupled > 1 else 1
        self.burn_in = 5 if self.blocks.most_coupled > 1 else 1

    def __call__(self, parameters: Parameters) -> np.ndarray:
        """The rows in their original order, with every hidden cell drawn."""
        precision, _, edges = parameters.precision()
        sweeps, self.burn_in = self.sweeps * self.burn_in, 1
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
    root, cells = np.zeros((size, size)), np.zeros(size, np.int64)
    t, hidden, noise, sd = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size)
    half = np.zeros_like(precision)

    for g in range(len(ends)):
        first, k = ends[g, 0], ends[g, 2]
        if k == 0:
            continue
        for a in range(k):
            cells[a] = blocks.hidden[g, a]
        conditional.factor(precision, cells, k, root)
        for a in range(first, k):
            total = 1 / root[a, a] ** 2
            for b in range(first, a):
                total += root[a, b] ** 2
            sd[a] = 1 / math.sqrt(total)

        for row in range(starts[g], starts[g + 1]):
            conditional.centre(precision, cells, k, root, values, row, t)
            for a in range(first, k):
                hidden[a] = filled[row, cells[a]]
                noise[a] = hidden[a] / root[a, a] - t[a]
                for b in range(first, a):
                    noise[b] += root[a, b] * hidden[a]
            for _ in range(sweeps):
                for a in range(first, k):
                    grad = noise[a] / root[a, a]
                    for b in range(first, a):
                        grad += root[a, b] * noise[b]
                    mean, bin_ = hidden[a] - grad * sd[a] ** 2, blocks.bins[row, cells[a]]
                    lower, upper = (edges[bin_] - mean) / sd[a], (edges[bin_ + 1] - mean) / sd[a]
                    step = mean + sd[a] * draw_between(lower, upper, rng) - hidden[a]
                    hidden[a] += step
                    noise[a] += step / root[a, a]
                    for b in range(first, a):
                        noise[b] += step * root[a, b]
            for a in range(first):
                hidden[a] = t[a] + rng.standard_normal()
            conditional.unwhiten(root, first, k, hidden)
            conditional.add_row(half, cells, k, hidden, values, row, 1.0)
            for a in range(k):
                filled[row, cells[a]] = hidden[a]

        removed = round(blocks.counts[g]) - (starts[g + 1] - starts[g])
        for column in range(min(removed, k)):  # Bartlett's decomposition
            for a in range(k):
                hidden[a] = rng.standard_normal() if a > column else 0.0
            hidden[column] = math.sqrt(2 * rng.standard_gamma(0.5 * (removed - column)))
            conditional.unwhiten(root, k, k, hidden)
            conditional.add_hidden(half, cells, k, hidden, 1.0)

    return conditional.assemble(blocks.scatter, half)
