"""Small dense linear algebra. At these sizes a loop beats the overhead of a LAPACK call."""

import math

import numpy as np

from bayes_missing.runtime.jit import kernel


@kernel
def cholesky(matrix: np.ndarray) -> np.ndarray:
    """The lower factor; its last entry is not positive if `matrix` is not positive definite."""
    lower = np.zeros_like(matrix)
    for a in range(len(matrix)):
        for b in range(a + 1):
            rest = matrix[a, b]
            for c in range(b):
                rest -= lower[a, c] * lower[b, c]
            lower[a, b] = math.sqrt(rest) if a == b else rest / lower[b, b]
    return lower


@kernel
def invert_lower(lower: np.ndarray) -> np.ndarray:
    """The inverse of a lower triangular matrix, by forward substitution."""
    inverse = np.zeros_like(lower)
    for a in range(len(lower)):
        inverse[a, a] = 1 / lower[a, a]
        for b in range(a):
            ratio = lower[a, b] * inverse[a, a]
            for c in range(b + 1):
                inverse[a, c] -= ratio * inverse[b, c]
    return inverse


@kernel
def transposed(matrix: np.ndarray) -> np.ndarray:
    result = np.empty((matrix.shape[1], matrix.shape[0]))
    for a in range(matrix.shape[0]):
        for b in range(matrix.shape[1]):
            result[b, a] = matrix[a, b]
    return result


@kernel
def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """left @ right, skipping the zeros of `left`."""
    result = np.zeros((left.shape[0], right.shape[1]))
    for a in range(left.shape[0]):
        for b in range(left.shape[1]):
            factor = left[a, b]
            if factor != 0:
                for c in range(right.shape[1]):
                    result[a, c] += factor * right[b, c]
    return result


@kernel
def gram(matrix: np.ndarray) -> np.ndarray:
    """matrix' matrix."""
    return product(transposed(matrix), matrix)
