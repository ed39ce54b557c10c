"""Small dense linear algebra, on contiguous matrices."""

import numpy as np

from bayes_missing.likelihood.vectors import add_multiple, dot
from bayes_missing.runtime.jit import compact, kernel

# Multiplications. Below this a loop is as fast, and threads do not queue for BLAS's buffers.
WORTH_BLAS = 8_000


@compact
def cholesky(matrix: np.ndarray) -> np.ndarray:
    """The lower factor; its last entry is not positive if `matrix` is not positive definite."""
    lower = np.zeros(matrix.shape)
    for b in range(len(matrix)):  # by columns, whose entries do not wait for each other
        before = lower[b, :b]
        lower[b, b] = np.sqrt(matrix[b, b] - dot(before, before))
        for a in range(b + 1, len(matrix)):
            lower[a, b] = (matrix[a, b] - dot(before, lower[a])) / lower[b, b]
    return lower


@compact
def invert_lower(lower: np.ndarray) -> np.ndarray:
    """The inverse of a lower triangular matrix, by forward substitution."""
    inverse = np.zeros(lower.shape)
    for b in range(len(lower)):
        inverse[b, b] = 1 / lower[b, b]
    for b in range(len(lower)):
        finished = inverse[b, : b + 1]
        for a in range(b + 1, len(lower)):
            add_multiple(inverse[a], -lower[a, b] * inverse[a, a], finished)
    return inverse


@kernel
def transposed(matrix: np.ndarray) -> np.ndarray:
    result = np.empty((matrix.shape[1], matrix.shape[0]))
    for a in range(matrix.shape[0]):
        for b in range(matrix.shape[1]):
            result[b, a] = matrix[a, b]
    return result


@compact
def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    if len(left) * right.size >= WORTH_BLAS:
        return left @ right
    result = np.zeros((left.shape[0], right.shape[1]))
    for b in range(left.shape[1]):
        for a in range(left.shape[0]):
            if left[a, b] != 0:
                add_multiple(result[a], left[a, b], right[b])
    return result


@kernel
def gram(matrix: np.ndarray) -> np.ndarray:
    """matrix' matrix."""
    return product(transposed(matrix), matrix)
