"""Loops along vectors.

The compiler vectorises those along rows or clusters well. Those along the columns of one row are
too short for that, and have versions of their own.
"""

import numpy as np

from bayes_missing.runtime.jit import inlined, native


@inlined
def add_multiple(target: np.ndarray, factor: float, x: np.ndarray) -> None:
    for i in range(len(target)):
        target[i] += factor * x[i]


@inlined
def subtract_product(target: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
    for i in range(len(target)):
        target[i] -= x[i] * y[i]


@inlined
def multiply(target: np.ndarray, x: np.ndarray) -> None:
    for i in range(len(target)):
        target[i] *= x[i]


@inlined
def dot(x: np.ndarray, y: np.ndarray) -> float:
    """Over the length of x."""
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


@inlined
def fill(target: np.ndarray, value: float) -> None:
    for i in range(len(target)):
        target[i] = value


@native
def short_dot(x: np.ndarray, y: np.ndarray) -> float:
    """For contiguous vectors, over the length of x."""
    return x @ y[: len(x)]


@native
def short_add(target: np.ndarray, factor: float, x: np.ndarray) -> None:
    """Add a multiple of x to the start of `target`. Both are contiguous."""
    target[: len(x)] += factor * x


@native
def short_copy(target: np.ndarray, x: np.ndarray) -> None:
    """Put x at the start of `target`. Both are contiguous."""
    target[: len(x)] = x


@inlined
def copy_rows(target: np.ndarray, matrix: np.ndarray) -> None:
    """Slice assignment compiles far more slowly."""
    for row in range(len(matrix)):
        short_copy(target[row], matrix[row])


def padded(length: int) -> int:
    """The next length at which a short loop has no odd numbers left over."""
    return length + -length % 4
