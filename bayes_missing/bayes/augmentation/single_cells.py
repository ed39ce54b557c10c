"""Draw the hidden cells one at a time, each given the rest of its row.

Rows with interval cells cannot be collapsed, and to draw a row's cells together costs a Cholesky
factor for each pattern and two triangular solves for each row. One at a time costs a third as
much, and mixes as well unless the hidden cells nearly determine each other.
"""

import math
from typing import NamedTuple

import numpy as np

from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.likelihood.truncated_normal import draw_cell
from bayes_missing.model.problem import Problem
from bayes_missing.runtime.jit import kernel

LEAST_EIGENVALUE = 0.1  # of their precision with a unit diagonal; Gibbs takes about 1 / that sweeps


class SingleCells(NamedTuple):
    """The hidden cells outside the discrete columns. Entry j of z has those from starts[j] on."""

    starts: np.ndarray
    rows: np.ndarray
    bins: np.ndarray  # as in `Blocks`, or −1 for a gap


def single_cells(problem: Problem) -> SingleCells:
    blocks = problem.blocks
    if not blocks.has_intervals:
        return SingleCells(np.zeros(1, np.int64), np.zeros(0, np.int64), np.zeros(0, np.int32))
    is_hidden = _hidden(problem)[blocks.pattern_of_row]
    columns, rows = np.nonzero(is_hidden.T)
    is_interval = blocks.recorded[blocks.pattern_of_row[rows], columns]
    bins = np.where(is_interval, blocks.bins[rows, columns], np.int32(-1))
    return SingleCells(np.r_[0, is_hidden.sum(axis=0).cumsum()], rows.copy(), bins)


def suits_single_cells(problem: Problem, start: Parameters) -> bool:
    """Whether every row is held, and its hidden cells depend little on each other near `start`."""
    if not problem.blocks.has_intervals or len(problem.blocks.values) < problem.n:
        return False
    hidden = np.flatnonzero(_hidden(problem).any(axis=0))
    precision = start.precision()[0][np.ix_(hidden, hidden)]
    root = np.sqrt(precision.diagonal())
    return bool((np.linalg.eigvalsh(precision / np.outer(root, root)) > LEAST_EIGENVALUE).all())


def _hidden(problem: Problem) -> np.ndarray:
    """Which cells each pattern hides, outside the discrete columns."""
    is_hidden = ~problem.blocks.observed
    is_hidden[:, np.flatnonzero(problem.discrete)] = False
    return is_hidden


@kernel
def complete_singly(
    precision: np.ndarray,
    edges: np.ndarray,
    cells: SingleCells,
    filled: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """One Gibbs sweep from the values in `filled`. Returns the scatter of the completed rows."""
    terms, slopes = np.zeros(len(precision), np.uint64), np.zeros(len(precision))
    for j in range(len(cells.starts) - 1):
        count = 0  # a selection index depends on few of the others
        for b in range(len(precision)):
            if b != j and precision[j, b] != 0:
                terms[count], slopes[count] = b, -precision[j, b] / precision[j, j]
                count += 1
        sd = 1 / math.sqrt(precision[j, j])
        for cell in range(cells.starts[j], cells.starts[j + 1]):
            row, mean = np.uint64(cells.rows[cell]), 0.0
            for a in range(count):
                mean += slopes[a] * filled[row, terms[a]]
            filled[row, j] = draw_cell(mean, sd, edges, cells.bins[cell], rng)
    return np.dot(filled.T, filled)
