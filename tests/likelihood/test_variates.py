"""Random numbers drawn in machine code."""

import numpy as np
from scipy import stats

from bayes_missing.likelihood.variates import TAIL, exponential, gamma, normals, random_bits
from bayes_missing.runtime.jit import kernel
from testing.montecarlo import MCSES


@kernel
def one_of_each(shape, rng):
    return exponential(rng), gamma(shape, rng), random_bits(rng)


def test_library_calls_draw_what_numpy_draws():
    ours, numpys = np.random.default_rng(1), np.random.default_rng(1)
    for shape in np.geomspace(0.01, 1e6, 300):
        assert one_of_each(shape, ours) == one_of_each.function(shape, numpys)


def test_normal_draws_fill_narrow_bins_and_the_tails_in_proportion():
    rng = np.random.default_rng(1)
    ends = np.r_[np.linspace(0, 3.5, 351)[1:], TAIL, 3.8, 4, 4.3, np.inf]
    edges = np.r_[-ends[::-1], 0, ends]
    counts = sum(np.histogram(normals(1000, 1000, rng), edges)[0] for _ in range(10))
    expected = counts.sum() * np.diff(stats.norm.cdf(edges))
    z = (counts - expected) / np.sqrt(expected)
    assert abs(z @ z - len(z)) < MCSES * np.sqrt(2 * len(z))
    assert np.abs(np.r_[z[:5], z[-5:]]).max() < MCSES
