"""Loops along vectors, which allocate nothing and compile sooner than array expressions."""

import numpy as np

from bayes_missing.runtime.jit import inlined


@inlined
def subtract_product(target: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
    for i in range(len(target)):
        target[i] -= x[i] * y[i]


@inlined
def multiply(target: np.ndarray, x: np.ndarray) -> None:
    for i in range(len(target)):
        target[i] *= x[i]


@inlined
def fill(target: np.ndarray, value: float) -> None:
    for i in range(len(target)):
        target[i] = value


@inlined
def dot(x: np.ndarray, y: np.ndarray) -> float:
    """Return the inner product over the length of x."""
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


@inlined
def add_multiple(target: np.ndarray, factor: float, x: np.ndarray) -> None:
    """Add `factor * x` to `target`, over the length of the shorter."""
    for i in range(len(x) if len(x) < len(target) else len(target)):
        target[i] += factor * x[i]


@inlined
def copy_into(target: np.ndarray, x: np.ndarray) -> None:
    """Put x at the start of `target`."""
    for i in range(len(x)):
        target[i] = x[i]


@inlined
def copy_rows(target: np.ndarray, matrix: np.ndarray) -> None:
    """Slice assignment compiles far more slowly."""
    for row in range(len(matrix)):
        copy_into(target[row], matrix[row])


def padded(length: int) -> int:
    """The next length at which a short loop has no odd numbers left over."""
    return length + -length % 4
