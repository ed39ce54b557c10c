"""Imputations, the classical methods beside them, the description of the gaps, and model checks."""

from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import bayes_missing as bm
from testing.datasets import EXPECTED, load
from testing.montecarlo import MCSES, normal_table, with_gaps

CASES = Path(__file__).parents[1] / "cases"

pytestmark = pytest.mark.filterwarnings("ignore::bayes_missing.DataWarning")


def test_everything_but_the_gaps_comes_back_unchanged():
    df = bm.read(CASES / "empty_rows.csv").astype({"stress": "Int8", "score": "float32"})
    df = df.assign(note=["a", None] * 95, flag=pd.array([True, False, None, True, False] * 38))
    df = df.astype({"income": "double[pyarrow]"}).set_axis(["r", "s"] * 95)
    before, frames = df.copy(), bm.fit(df, seed=1).impute(3, seed=2)
    assert len(frames) == 3
    for frame in frames:
        assert frame.drop(columns="note").notna().all(axis=None)
        pd.testing.assert_frame_equal(frame.mask(df.isna()), df.astype({"stress": "Float64"}))
        assert (frame["stress"] % 1 == 0).all()
        frame.iloc[:, 0] = 0.0
    pd.testing.assert_frame_equal(df, before)
    assert not frames[0].equals(frames[1])


def test_a_strong_predictor_is_used():
    frames = bm.fit(CASES / "strong_predictor.csv", seed=1).impute(20)
    means = [frame.iloc[:, 1].mean() for frame in frames]
    assert abs(np.mean(means) - 74.74) < MCSES * np.std(means) / np.sqrt(20) + 0.005
    assert min(frame.corr().iloc[0, 1] for frame in frames) > 0.99


def test_pooled_least_squares_agrees_with_fiml():
    rng, m = np.random.default_rng(1), 50
    df = with_gaps(rng, normal_table(rng, 2000, "wxyz"))
    fits = [sm.OLS(f.y, sm.add_constant(f[["x", "z"]])).fit() for f in bm.fit(df, seed=1).impute(m)]
    pooled, ml = bm.pool(fits), bm.fiml(df).regress("y ~ x + z")
    se, fmi = ml["se"].to_numpy(), pooled["fmi"].to_numpy()
    assert (
        abs(pooled["estimate"] - ml["estimate"].to_numpy()) < MCSES * se * np.sqrt(fmi / m)
    ).all()
    assert (abs(pooled["se"] / se - 1) < MCSES * fmi / np.sqrt(2 * (m - 1))).all()


def test_a_two_valued_column_keeps_its_values_and_its_rate():
    rng = np.random.default_rng(1)
    df = normal_table(rng, 2000, "xy").assign(y=lambda d: 1.0 + (d.y > 1.6))
    df.loc[:999, "y"] = np.nan
    fit = bm.fit(df, seed=1)
    frames = fit.impute(100)
    assert all(set(frame.y) == {1, 2} for frame in frames)
    means = np.array([frame.y.mean() for frame in frames])
    assert abs(means.mean() - bm.fiml(df).mean["y"]) < MCSES * means.std() / 10


def test_a_two_valued_column_keeps_its_associations():
    df = normal_table(np.random.default_rng(1), 4000, "xyz", r=0.7)
    df = df.assign(y=1.0 * (df.y > 0), z=1.0 * (df.z > 0.3))
    df.loc[:1999, "y"] = df.loc[1000:2499, "z"] = np.nan
    ml, found = bm.fiml(df), np.array([each.corr() for each in bm.fit(df, seed=1).impute(50)])
    assert (np.abs(found.mean(axis=0) - ml.corr) <= 0.5 * ml.corr_se + 1e-12).all(axis=None)


def test_range_restriction_equals_fiml_where_theory_says():
    for df, method in (
        (load("aptitude"), "pearson_lawley"),
        (load("mroz").iloc[:, :2], "thorndike"),
    ):
        fit = bm.fit(df, seed=1)
        for kind in ("corr", "mean"):
            table = fit.compare(kind, also=[method])
            np.testing.assert_allclose(table[method], table["fiml"], rtol=1e-7)


def test_imputation_methods_in_the_comparison():
    df = load("airquality")
    table = bm.fit(df, seed=1).compare(also=["mean_imputation", "multiple_imputation"])
    filled = df.fillna(df.mean()).corr().to_numpy()[np.triu_indices(4, 1)]
    np.testing.assert_allclose(table["mean_imputation"], filled)
    assert ((table["multiple_imputation"] - table["fiml"]).abs() < 0.5 * table["fiml_se"]).all()


@pytest.mark.parametrize("name", EXPECTED)
def test_littles_test_and_the_pattern_count_match_the_reference(name):
    found, stored = bm.patterns(load(name)), EXPECTED[name]["little"]
    assert found.little.df == stored["df"]
    assert found.little.statistic == pytest.approx(stored["statistic"], rel=1e-7)
    assert found.little.p == pytest.approx(stored["p"] or np.nan, rel=1e-5, nan_ok=True)
    assert len(found.table) == EXPECTED[name]["fiml"]["patterns"]


def test_counts_coverage_and_differences_equal_pandas():
    df = bm.read(CASES / "empty_rows.csv")
    found, seen = bm.patterns(df), df.notna()
    assert found.table.set_index(list(df))["count"].to_dict() == seen.value_counts().to_dict()
    np.testing.assert_allclose(found.coverage, seen.T.astype(float) @ seen.astype(float) / 190)
    np.testing.assert_array_equal(found.columns["missing"], df.isna().sum())
    without, having = df.score[~seen.income], df.score[seen.income]
    size = (without.mean() - having.mean()) / np.sqrt((without.var() + having.var()) / 2)
    assert found.differences.loc["income", "score"] == pytest.approx(size)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("all_missing_column", "followup"),
        ("sum_score", "total"),
        ("skip_pattern", "not identified"),
    ],
)
def test_gaps_are_described_even_where_nothing_can_be_fitted(name, words):
    found = bm.patterns(CASES / f"{name}.csv")
    assert found.table["count"].sum() == found.n
    assert np.isnan(found.little.p)
    assert words in found.little.reason


@pytest.mark.slow
def test_the_check_flags_skew_but_not_a_margin_that_mar_has_bent():
    rng = np.random.default_rng(1)
    df = normal_table(rng, 3000, "xy", r=0.98).assign(z=rng.lognormal(size=3000))
    df["y"] = df.y.where(df.x > 1)
    assert df.y.skew() > 0.6
    table = bm.fit(df, seed=1).check()
    assert table["far_from_normal"].tolist() == [False, False, True]
    assert abs(table.loc["y", "skew"]) < MCSES * np.sqrt(6 / df.y.count())
    assert table.loc["y", "imputed_mean"] < 0 < table.loc["y", "observed_mean"]


def test_prior_sensitivity_shows_what_ten_rows_leave_to_the_prior():
    fit, target = bm.fit(load("aptitude"), seed=1), bm.Corr("IQ", "test")
    table = fit.prior_sensitivity(target, [bm.Prior(eta=20)])
    assert table["median"][0] == fit.corr.IQ.test
    assert table["sd"][1] == pytest.approx(1 / np.sqrt(42), rel=0.1)  # the prior's own SD
    assert len(fit.prior_sensitivity(target)) == 7


def test_pointwise_loglik_is_the_observed_data_density():
    df = load("airquality")
    idata = bm.fit(df, seed=1, log_likelihood=True).idata
    draw = idata["joint"].to_dataset().isel(chain=2, draw=7)
    mean, cov = draw["mean"].values, draw["corr"].values * np.outer(draw["sd"], draw["sd"])
    exact = [
        stats.multivariate_normal(mean[seen], cov[np.ix_(seen, seen)]).logpdf(row[seen])
        for row, seen in zip(df.to_numpy(), df.notna().to_numpy(), strict=True)
    ]
    np.testing.assert_allclose(idata.log_likelihood["y"][2, 7], exact)
    assert az.loo(idata).elpd < bm.fiml(df).loglik


def test_too_many_log_likelihoods_are_refused_before_sampling(monkeypatch):
    monkeypatch.setattr("bayes_missing.inference.posterior.sample", None)
    with pytest.raises(bm.DataError, match="70000 rows in 4000 draws is over the limit"):
        bm.fit(bm.simulate(70_000, 0.5, seed=1), log_likelihood=True)
