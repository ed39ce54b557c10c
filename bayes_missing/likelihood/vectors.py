"""Loops along vectors. The `native` ones need contiguous vectors, and suit short ones too."""

import numpy as np

from bayes_missing.runtime.jit import inlined, native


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


@native
def dot(x: np.ndarray, y: np.ndarray) -> float:
    """Over the length of x."""
    return x @ y[: len(x)]


@native
def add_multiple(target: np.ndarray, factor: float, x: np.ndarray) -> None:
    """Over the length of the shorter."""
    target[: len(x)] += factor * x[: len(target)]


@native
def copy_into(target: np.ndarray, x: np.ndarray) -> None:
    """Put x at the start of `target`."""
    target[: len(x)] = x


@inlined
def copy_rows(target: np.ndarray, matrix: np.ndarray) -> None:
    """Slice assignment compiles far more slowly."""
    for row in range(len(matrix)):
        copy_into(target[row], matrix[row])


def padded(length: int) -> int:
    """The next length at which a short loop has no odd numbers left over."""
    return length + -length % 4
