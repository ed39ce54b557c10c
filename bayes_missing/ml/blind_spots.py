"""What the layout of the gaps hides, whatever the estimate: null spaces and unseen pairs."""

from typing import NamedTuple

import numpy as np

from bayes_missing.likelihood.blocks import Blocks
from bayes_missing.likelihood.pair_sums import PairSums

MOST_UNKNOWN = 60  # correlations that the search for a pair's bounds varies at once


class BlindSpot(NamedTuple):
    """A combination of z that is 0 wherever `column` is seen, as with a skipped question.

    Adding any multiple of it to the column changes no observed cell.
    """

    column: int
    weights: np.ndarray


def blind_spots(blocks: Blocks, sums: PairSums) -> list[BlindSpot]:
    p, width = len(sums.rows), blocks.values.shape[1]
    found = []
    seen = blocks.observed[blocks.pattern_of_row]
    for b in np.flatnonzero(sums.rows.diagonal() < blocks.counts.sum()).tolist():
        rows = sums.rows[b, b]
        companions = (sums.rows[b] == rows) & (np.arange(p) != b)
        if rows <= companions.sum() + width - p:  # so few rows always have a null space
            companions &= sums.is_constant[:, b]
        known = np.r_[np.flatnonzero(companions), p:width]
        values = blocks.values[:, known][seen[:, b]]
        squares, vectors = np.linalg.eigh(values.T @ values / rows)
        null = vectors[:, squares < 1e-12]
        # A dependence that holds in all rows is collinearity, which is another matter.
        if null.size and np.trace(null.T @ blocks.scatter[np.ix_(known, known)] @ null) > 1e-6:
            weights = np.zeros(width)
            weights[known] = null @ np.cos(np.arange(null.shape[1]))
            found.append(BlindSpot(b, weights / np.abs(weights).max()))
    return found


def pair_bounds(corr: np.ndarray, together: np.ndarray, a: int, b: int) -> tuple[float, float]:
    """The range of corr[a, b] over the positive definite matrices that agree where `together`.

    With very many unseen pairs some columns are left out, which can only widen the range.
    """
    kept = [a, b]
    for j in np.argsort(-together[kept].sum(axis=0), kind="stable").tolist():
        wider = [*kept, j]
        if j not in kept and (~together[np.ix_(wider, wider)]).sum() <= 2 * MOST_UNKNOWN:
            kept.append(j)
    i, j = np.nonzero(np.triu(~together[np.ix_(kept, kept)]))  # the pair itself comes first
    ends = []
    for sign in (-1, 1):
        matrix = corr[np.ix_(kept, kept)]
        # A barrier method: damped Newton steps on weight × r + log|R|, for a growing weight.
        for weight in 10.0 ** np.arange(7):
            for _ in range(50):
                inverse = np.linalg.inv(matrix)
                gradient = 2 * inverse[i, j]
                gradient[0] += sign * weight
                hessian = inverse[i][:, i] * inverse[j][:, j] + inverse[i][:, j] * inverse[j][:, i]
                step = np.linalg.lstsq(2 * hessian, gradient)[0]
                size = np.sqrt(max(step @ gradient, 0))
                matrix[i, j] = matrix[j, i] = matrix[i, j] + step / (1 + size)
                if size < 0.01:
                    break
        ends.append(float(matrix[0, 1]))
    return ends[0], ends[1]
