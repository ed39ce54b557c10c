"""The one rule for an interval's width, and what unequal clusters add to it."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayes_missing as bm
from bayes_missing.inference.unequal_clusters import design_df
from bayes_missing.inference.widening import robust_width
from bayes_missing.table.sampling_design import read_design
from testing.montecarlo import MCSES

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_the_rule_is_least_squares_or_else_the_sandwich_on_its_own_df():
    width = robust_width(np.array([0.7, 2.0]), np.array([90.0, 12.0]), np.array(100), np.array(3))
    np.testing.assert_allclose(width.ratio, np.sqrt(100 / 96) * np.array([1, 2]), rtol=0.005)
    np.testing.assert_allclose(width.df, [96, 8], rtol=0.005)


def test_a_complete_columns_mean_gets_students_interval():
    x = np.random.default_rng(1).uniform(size=25)
    found = bm.fiml(pd.DataFrame({"x": x})).parameters().loc["mean[x]"]
    theirs = stats.ttest_1samp(x, 0)
    np.testing.assert_allclose(found[["se", "df", "p"]], [stats.sem(x), 24, theirs.pvalue], 1e-3)
    np.testing.assert_allclose(found[["lower", "upper"]], theirs.confidence_interval(), 1e-4)


def test_one_more_row_makes_no_cliff():
    table = pd.DataFrame({"x": np.random.default_rng(1).lognormal(size=10_001)})
    short, long = (bm.fiml(table[:n]).parameters().loc["sd[x]"] for n in (10_000, 10_001))
    assert short["df"] < 30
    np.testing.assert_allclose(long[["se", "df"]], short[["se", "df"]], rtol=0.01)


def clustered(rng, sizes, icc=0.2):
    school = np.repeat(np.arange(len(sizes)), sizes)
    effects = rng.normal(0, icc**0.5, len(sizes))[school]
    return pd.DataFrame(
        {"y": effects + rng.normal(0, (1 - icc) ** 0.5, len(school)), "school": school}
    )


def test_a_means_error_under_clusters_is_the_jackknifes():
    table = clustered(np.random.default_rng(1), [60, 5, 8, 20, 3, 11, 7, 30])
    left_out = np.array([table.y[table.school != g].mean() for g in range(8)])
    found = bm.fiml(table, cluster="school").parameters().loc["mean[y]"]
    assert found["se"] == pytest.approx(np.sqrt(7 * left_out.var()), rel=1e-4)
    assert found["df"] < 5
    assert bm.fiml(table, cluster="school", robust=True).parameters().loc["mean[y]", "df"] == 7


def test_the_degrees_of_freedom_are_those_of_the_quadratic_form():
    sizes, strata = np.array([60, 5, 8, 20, 3, 11, 7, 30, 9]), np.repeat([0, 1, 2], [4, 2, 3])
    table = clustered(np.random.default_rng(1), sizes).assign(region=np.repeat(strata, sizes))
    shares, same = sizes / sizes.sum(), strata[:, None] == strata
    counts = same.sum(axis=1)
    residuals = (np.eye(9) - shares[:, None]) * np.sqrt(sizes) / (1 - shares[:, None])
    root = np.sqrt(counts / (counts - 1))[:, None] * (np.eye(9) - same / counts) @ residuals
    values = np.linalg.eigvalsh(root @ root.T)
    found = design_df(read_design(table, None, "school", "region"), "auto")
    assert found == pytest.approx(values.sum() ** 2 / (values @ values), rel=1e-5)


@pytest.mark.slow
def test_one_cluster_with_half_the_rows_still_covers():
    runs, rng = 300, np.random.default_rng(1)
    fits = (bm.fiml(clustered(rng, [290] + [10] * 29), cluster="school") for _ in range(runs))
    ends = np.array([fit.estimate(bm.Mean("y"))[["lower", "upper"]] for fit in fits])
    assert np.mean((ends[:, 0] < 0) & (ends[:, 1] > 0)) > 0.95 - MCSES * np.sqrt(0.95 * 0.05 / runs)
