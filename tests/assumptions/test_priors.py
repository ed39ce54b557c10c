"""The default prior stays quiet, and the textbook one warns where it pulls."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayes_missing as bm
from calibration import designs
from testing.montecarlo import MCSES, assert_mean, normal_table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def codes(fit):
    return {warning.code for warning in fit.warnings}


def strongly_correlated():
    return designs.at_random(200, 10, 0.6, 0.1).draw(np.random.default_rng(1)).table


@pytest.mark.slow
@pytest.mark.parametrize(("p", "eta"), [(2, 1), (8, 1), (5, 3)])
def test_each_correlation_is_lkj_however_many_columns_there_are(p, eta):
    import pymc as pm

    model = bm.build_model(bm.simulate(30, 0.2, sd=[1] * p, seed=1), prior=bm.MarginalLKJ(eta))
    corr = pm.draw(model["corr"], 1500, random_seed=1, mode="FAST_COMPILE")
    for pair in (corr[:, 0, 1], corr[:, 0, -1]):
        assert stats.kstest(pair, stats.beta(eta, eta, -1, 2).cdf).pvalue > 1e-4


def test_many_correlated_columns_are_not_shrunk():
    table = strongly_correlated()
    fit, ml = bm.fit(table, seed=1), bm.fiml(table)
    pairs = np.triu_indices(10, 1)
    assert np.abs(((fit.corr - ml.corr) / ml.corr_se).to_numpy()[pairs]).max() < 0.5
    assert not fit.warnings


@pytest.mark.slow
def test_a_covariate_and_its_square_get_the_least_squares_answer():
    rng = np.random.default_rng(0)
    year = rng.integers(2000, 2021, 300).astype(float)
    df = pd.DataFrame({"year": year, "square": year**2})
    df["y"] = (0.02 * (year - 2010) ** 2 + rng.normal(size=300)) * np.where(
        df.index > 40, 1, np.nan
    )
    exact = np.polyfit(year[41:] - 2010, df.y[41:], 2)[0]
    options = {"covariates": ["year", "square"], "seed": 1}
    assert_mean(bm.fit(df, **options).draws(bm.Coef("y ~ year + square", "square")), exact)
    assert "lkj-others" in codes(bm.fit(df, prior=bm.Prior(), **options))


@pytest.mark.slow
def test_a_column_that_is_nearly_all_censored_keeps_its_scale():
    table, options, _ = designs.censored(300, 0.95).draw(np.random.default_rng(0))
    fit, ml = bm.fit(table, seed=1, **options), bm.fiml(table, **options)
    for name in ("mean[x2]", "sd[x2]"):
        peak = ml.estimates().loc[name]
        assert abs(fit.estimates().loc[name, "estimate"] - peak["estimate"]) < 0.5 * peak["se"]


@pytest.mark.parametrize(
    ("used", "declared"), [((4, 5), None), ((1, 2, 3), range(11))], ids=["two", "unused"]
)
def test_an_ordinal_column_has_its_observed_mean_and_sd(used, declared):
    rng = np.random.default_rng(0)
    df = pd.DataFrame({"x": rng.normal(size=60), "y": rng.choice(used, 60)})
    fit = bm.fit(df, types={"y": bm.Ordinal(declared)}, seed=1)
    error = df.y.sem()
    assert (fit.mean["y"], fit.sd["y"]) == pytest.approx((df.y.mean(), df.y.std()), abs=error / 4)


def test_a_two_valued_column_under_a_shift_has_one_answer():
    rng = np.random.default_rng(0)
    df = normal_table(rng, 400, "xy")
    df["y"] = (df.y > 0).astype(float).mask(rng.random(400) < 0.4)
    with pytest.warns(bm.DataWarning, match="modelled as two categories"):
        fit = bm.fit(df, mechanism=bm.Shift("y", 2), seed=1)
    rates = pd.Series(each.y.mean() for each in fit.impute(50))
    found = fit.estimate(bm.Mean("y"))
    assert abs(rates.mean() - found["mean"]) < MCSES * rates.sem()
    assert 0.5 < found["lower"] < found["upper"] < 1


@pytest.mark.parametrize("types", [None, {"x1": bm.Binary()}])
def test_the_textbook_prior_warns_of_its_shrinkage(types):
    table = strongly_correlated()
    table = table.assign(x1=table["x1"] > 0) if types else table
    fit = bm.fit(table, types=types, prior=bm.Prior(), seed=1)
    assert "lkj-shrinkage" in codes(fit)
    if not types:
        assert fit.compare()["note"].str.contains("pulls these strong correlations").all()


def test_the_textbook_prior_warns_of_inflated_sds():
    table = bm.simulate(300, 0.0, sd=[1] * 25, seed=1)
    fit = bm.fit(table, prior=bm.Prior(), robust=False, seed=1)
    assert "lkj-inflation" in codes(fit)
    assert (fit.sd > table.std()).all()


def test_weak_correlations_and_the_examples_get_no_such_warning():
    weak = designs.at_random(100, 10, 0.1, 0.2).draw(np.random.default_rng(1)).table
    for table in (weak, *map(bm.example, ["aptitude", "nhanes", "airquality"])):
        assert codes(bm.fit(table, prior=bm.Prior(), seed=1)) <= {"curved"}
