"""The vector loops and the dense algebra, in machine code, against NumPy."""

import numpy as np
import pytest

from bayes_missing.likelihood.linalg import cholesky, invert_lower, product
from bayes_missing.likelihood.vectors import add_multiple, copy_into, dot
from bayes_missing.runtime.jit import kernel


@kernel
def short_loops(x, added, copied):
    total = dot(x, added)
    add_multiple(added, 0.5, x)
    copy_into(copied, x)
    return total


@pytest.mark.parametrize("length", range(40))
def test_short_loops_keep_to_their_length(length):
    x, y = np.random.default_rng(length).normal(size=(2, 60))
    added, copied = y.copy(), y.copy()
    assert short_loops(x[:length], added, copied) == pytest.approx(x[:length] @ y[:length])
    is_within = np.arange(60) < length
    assert added == pytest.approx(y + 0.5 * x * is_within)
    assert (copied == np.where(is_within, x, y)).all()


def test_a_multiple_of_a_longer_vector_stops_at_the_end_of_the_target():
    whole = np.zeros(40)
    kernel(lambda target, x: add_multiple(target, 2.0, x))(whole[:21], np.ones(40))
    assert whole.tolist() == [2] * 21 + [0] * 19


@pytest.mark.parametrize("sizes", [(0, 3, 2), (2, 0, 3), (3, 5, 7), (30, 17, 41), (1, 9000, 1)])
def test_a_product_by_loop_or_by_blas(sizes):
    rng = np.random.default_rng(1)
    left, right = rng.normal(size=sizes[:2]), rng.normal(size=sizes[1:])
    assert product(left, right) == pytest.approx(left @ right)


@pytest.mark.parametrize("p", [1, 4, 7, 30])
def test_the_cholesky_factor_and_its_inverse(p):
    root = np.random.default_rng(p).normal(size=(p, p))
    matrix = root @ root.T + np.eye(p)
    assert cholesky(matrix) == pytest.approx(np.linalg.cholesky(matrix))
    assert invert_lower(cholesky(matrix)) @ cholesky(matrix) == pytest.approx(np.eye(p))
    matrix[0, 0] = -1.0
    assert not cholesky(matrix)[-1, -1] > 0
