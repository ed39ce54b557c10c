"""The short loops and the dense algebra, in machine code, against NumPy."""

import numpy as np
import pytest

from bayes_missing.likelihood.linalg import cholesky, invert_lower, product
from bayes_missing.likelihood.vectors import short_add, short_copy, short_dot
from bayes_missing.runtime.jit import kernel


@kernel
def short_loops(x, added, copied):
    dot = short_dot(x, added)
    short_add(added, 0.5, x)
    short_copy(copied, x)
    return dot


@pytest.mark.parametrize("length", range(14))
def test_short_loops_keep_to_their_length(length):
    x, y = np.random.default_rng(length).normal(size=(2, 20))
    added, copied = y.copy(), y.copy()
    assert short_loops(x[:length], added, copied) == pytest.approx(x[:length] @ y[:length])
    is_within = np.arange(20) < length
    assert added == pytest.approx(y + 0.5 * x * is_within)
    assert (copied == np.where(is_within, x, y)).all()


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
