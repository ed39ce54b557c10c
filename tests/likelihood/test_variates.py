"""Random numbers and SciPy's quantile function in machine code."""

import numpy as np
import pytest
from scipy import special

from bayes_missing.likelihood.truncated_normal import ndtri_exp
from bayes_missing.likelihood.variates import exponential, gamma, normal, normals


def test_kernels_draw_what_numpy_draws():
    ours, numpys = np.random.default_rng(1), np.random.default_rng(1)
    for shape in np.geomspace(0.01, 1e6, 300):
        assert exponential(ours) == pytest.approx(numpys.standard_exponential())
        assert gamma(shape, ours) == pytest.approx(numpys.standard_gamma(shape))
        assert normal(ours) == pytest.approx(numpys.standard_normal())
    assert normals(100, 50, ours) == pytest.approx(numpys.standard_normal((100, 50)))


@pytest.mark.parametrize("log_p", [-1e4, -3.0, -1e-12])
def test_the_quantile_of_a_log_probability_is_scipys(log_p):
    assert ndtri_exp(log_p) == special.ndtri_exp(log_p)
