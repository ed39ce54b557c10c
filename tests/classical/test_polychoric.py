import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats

from bayes_missing import DataError
from bayes_missing.classical.polychoric import pairwise_latent, thresholds
from testing.datasets import EXPECTED, load


def rows_of(table):
    table = np.array(table)
    return np.repeat(np.argwhere(table >= 0), table.ravel(), axis=0).astype(float)


def argmax(loglik, low=-0.99, high=0.999):
    return optimize.fminbound(lambda r: -loglik(r), low, high, xtol=1e-9)


def test_bfi_matches_lavaan():
    codes, stored = load("bfi").to_numpy() - 1, EXPECTED["bfi"]["polychoric"]
    assert_allclose([thresholds(column, 6) for column in codes.T], stored["thresholds"], atol=1e-8)
    assert_allclose(pairwise_latent(codes, [6] * 25), stored["corr"], rtol=0, atol=1e-6)


def test_median_splits_have_sheppards_closed_form():
    r = pairwise_latent(rows_of([[40, 10], [10, 40]]), [2, 2])[0, 1]
    assert r == pytest.approx(np.cos(np.pi * 0.2), abs=1e-6)


@pytest.mark.slow
def test_a_stray_row_in_a_far_corner_counts_in_full():
    table = np.array([[3000, 100, 1], [100, 3000, 100], [0, 100, 3000]])
    values = rows_of(table)
    a, b = (np.r_[-9, thresholds(column, 3), 9] for column in values.T)

    def cell(i, j, r):
        def density(y, x):
            return math.exp(-(x * x - 2 * r * x * y + y * y) / (2 - 2 * r * r)) / (1 - r * r) ** 0.5

        return integrate.dblquad(density, *a[i : i + 2], *b[j : j + 2], epsabs=0, epsrel=1e-9)[0]

    def loglik(r):
        return sum(table[i, j] * np.log(cell(i, j, r)) for i, j in np.argwhere(table))

    expected = argmax(loglik, 0.98, 0.998)
    assert cell(0, 2, expected) < 1e-13, "the corner must be too small for differences of a CDF"
    assert pairwise_latent(values, [3, 3])[0, 1] == pytest.approx(expected, abs=1e-6)


def test_polyserial_maximises_the_conditional_likelihood():
    x, y = np.random.default_rng(1).multivariate_normal([0, 0], [[1, -0.6], [-0.6, 1]], 500).T
    codes = np.digitize(y, [-1, 0.3])
    cuts = np.r_[-np.inf, thresholds(codes, 3), np.inf]

    def loglik(r):
        given = stats.norm(r * stats.zscore(x), np.sqrt(1 - r**2))
        return np.log(given.cdf(cuts[codes + 1]) - given.cdf(cuts[codes])).sum()

    corr = pairwise_latent(np.c_[codes, 50 + 7 * x, codes], [3, 0, 3])
    assert_allclose(corr[1, [0, 2]], argmax(loglik, -0.9, 0), atol=1e-6)


def test_continuous_pairs_are_pearson_by_pairwise_deletion():
    df = load("airquality")
    assert_allclose(pairwise_latent(df.to_numpy(), [0] * 4), df.corr())


def test_empty_categories_change_nothing():
    values = load("bfi").to_numpy()[:, :3] - 1
    spread_out = pairwise_latent(2 * values + 1, [13, 13, 0])
    assert_allclose(spread_out, pairwise_latent(values, [6, 6, 0]), atol=1e-6)


@pytest.mark.parametrize(
    ("table", "r"), [([[30, 0], [0, 20]], 1), ([[30, 9], [0, 20]], 1), ([[5, 40], [1, 0]], -1)]
)
def test_an_empty_cell_puts_a_tetrachoric_on_the_boundary(table, r):
    assert pairwise_latent(rows_of(table), [2, 2])[0, 1] == r


@pytest.mark.parametrize("categories", [[0, 0], [0, 2], [2, 2]])
@pytest.mark.parametrize("other", [[np.nan, np.nan, 0, 1], [1, 1, 0, 1], [np.nan] * 4])
def test_a_pair_without_joint_variation_has_no_correlation(other, categories):
    assert np.isnan(pairwise_latent(np.c_[[0, 1, np.nan, np.nan], other], categories)[0, 1])


def test_values_that_are_not_codes_are_refused():
    with pytest.raises(DataError, match="codes 0 to 1"):
        pairwise_latent(np.array([[1.0, 0], [2, 1]]), [2, 2])
