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
from bayes_missing.likelihood.vectors import dot
from bayes_missing.model.problem import Problem
from bayes_missing.runtime.jit import inlined, kernel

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
    slopes = np.empty(len(precision))
    for j in range(len(cells.starts) - 1):
        for b in range(len(precision)):
            slopes[b] = 0.0 if b == j else -precision[j, b] / precision[j, j]
        _draw_column(j, slopes, 1 / math.sqrt(precision[j, j]), edges, cells, filled, rng)
    return np.dot(filled.T, filled)


@inlined
def _draw_column(
    j: int,
    slopes: np.ndarray,
    sd: float,
    edges: np.ndarray,
    cells: SingleCells,
    filled: np.ndarray,
    rng: np.random.Generator,
) -> None:
    for cell in range(cells.starts[j], cells.starts[j + 1]):
        row = filled[cells.rows[cell]]
        row[j] = draw_cell(dot(slopes, row), sd, edges, cells.bins[cell], rng)
