"""Intervals are as wide as the data's shape needs, and a quantity has only one."""

import json
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import bayes_missing as bm
from testing.datasets import load
from testing.montecarlo import MCSES, normal_table, with_gaps

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

MLR = json.loads((Path(__file__).parents[1] / "reference" / "designs.json").read_text())["robust"]
ENDS = ["lower", "upper"]


@pytest.fixture(scope="module")
def skewed():
    rng = np.random.default_rng(1)
    return with_gaps(rng, np.exp(0.7 * normal_table(rng, 300)))


@pytest.fixture(scope="module")
def fit(skewed):
    return bm.fit(skewed, seed=1)


def test_the_plain_sandwich_is_lavaans_mlr():
    found = bm.fiml(load("airquality"), robust=True).estimates()["se"]
    np.testing.assert_allclose(found, MLR["mean_se"] + MLR["sd_se"] + MLR["corr_se"], rtol=1e-4)


def test_without_gaps_a_slopes_sandwich_is_whites(skewed):
    df = skewed.dropna()
    theirs = sm.OLS(df.z, sm.add_constant(df[["x", "y"]])).fit(cov_type="HC0")
    found = bm.fiml(df, robust=True).regress("z ~ x + y")
    np.testing.assert_allclose(found["se"], theirs.bse, rtol=1e-4)


def test_auto_multiplies_the_models_error_and_never_narrows(skewed):
    auto, model = bm.fiml(skewed), bm.fiml(skewed, robust=False)
    t_ratio = stats.t.ppf(0.975, auto.parameters()["df"]) / stats.norm.ppf(0.975)
    widened = model.estimates()["se"] * auto.widening
    np.testing.assert_allclose(auto.estimates()["se"] * t_ratio, widened)
    assert auto.widening.min() >= 1
    assert auto.widening["sd[x]"] > 2
    assert (model.widening == 1).all()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the diagonal of `corr` is constant
def test_a_quantity_has_one_interval(fit):
    target, summary = bm.Corr("x", "y"), fit.summary()
    assert fit.widening["corr[x, y]"] > 1.1
    sweep = fit.sensitivity(bm.Shift("y", [0, 1]), target=target)
    arviz = az.summary(fit.idata, round_to="none", ci_prob=0.95)
    for ends in (
        fit.estimate(target)[ENDS],
        np.quantile(fit.draws(target), [0.025, 0.975]),
        fit.compare().loc[("x", "y"), ENDS],
        sweep.table.loc[0, ENDS],
        arviz.loc["corr[x, y]", ["eti95_lb", "eti95_ub"]],
    ):
        np.testing.assert_allclose(
            np.array(ends, float), summary.loc["corr[x, y]", ENDS].astype(float), rtol=1e-5
        )
    slope = fit.estimate(bm.Coef("z ~ x + y", "x"))[ENDS]
    np.testing.assert_allclose(fit.regress("z ~ x + y").loc["x", ENDS], slope, rtol=1e-5)


def test_the_models_own_draws_stay_within_reach(fit, skewed):
    own = bm.fit(skewed, robust=False, seed=1)
    np.testing.assert_allclose(fit.idata["joint"]["sd"], own.idata.posterior["sd"])
    pd.testing.assert_frame_equal(fit.impute(1)[0], own.impute(1)[0])
    np.testing.assert_allclose(fit.correction["model"], own.estimates()["estimate"])


def test_the_printed_fit_says_what_was_widened(fit):
    assert "sd[x] by" in " ".join(str(fit).split())


def test_too_few_rows_leave_the_posterior_alone():
    assert (bm.fit(bm.example("aptitude"), seed=1).widening == 1).all()


def test_the_ratio_ignores_row_order_units_and_pieces(skewed, tmp_path):
    expected = bm.fiml(skewed).widening
    skewed.to_parquet(tmp_path / "data.parquet", row_group_size=70)
    for data in (
        skewed[::-1],
        skewed * [1e-9, 1, 1e9] + [0, 1e5, 0],
        bm.scan(tmp_path / "data.parquet"),
    ):
        np.testing.assert_allclose(bm.fiml(data).widening, expected, rtol=1e-3)


def test_a_pair_seen_together_in_a_few_rows_gets_no_fiml_interval():
    df = normal_table(np.random.default_rng(1), 200, "xy")
    df.loc[:96, "x"] = df.loc[102:, "y"] = np.nan
    table = bm.fiml(df).estimates()
    assert table.loc["corr[x, y]", ["se", *ENDS]].isna().all()
    assert table.loc["mean[x]", ["se", *ENDS]].notna().all()


def test_fits_of_different_data_with_one_seed_have_independent_draws():
    rng = np.random.default_rng(1)
    fits = [bm.fit(normal_table(rng, 200, "xy"), seed=1) for _ in range(2)]
    first, second = (fit.draws(bm.Mean("x")).ravel() for fit in fits)
    ess = min(fit.diagnostics.ess for fit in fits)
    assert abs(np.corrcoef(first, second)[0, 1]) < MCSES / np.sqrt(ess)


def test_a_curved_relation_is_found_and_said():
    rng = np.random.default_rng(1)
    df = with_gaps(rng, normal_table(rng, 400, "xy"))
    with pytest.warns(bm.AssumptionWarning, match="curved"):
        bent = bm.fit(df.assign(y=df.y + 0.5 * df.x**2), robust=False, seed=1)
    assert bent.check().loc["y", ["curved", "curved_in"]].tolist() == [True, "x"]
    straight = bm.fit(df, seed=1)
    assert not straight.check()["curved"].any()
    assert not straight.warnings


def test_a_skewed_complete_predictor_of_a_straight_line_is_no_curve():
    rng = np.random.default_rng(1)
    df = normal_table(rng, 600, "xy", r=0).assign(x=lambda d: np.exp(d.x), y=lambda d: d.x + d.y)
    assert not bm.fiml(df.assign(y=df.y[:400])).warnings


def test_a_wide_table_is_widened_for_a_tail_that_is_missing(monkeypatch):
    rng = np.random.default_rng(1)
    df = normal_table(rng, 600, "xy", r=0).assign(x=lambda d: np.exp(0.7 * d.x))
    df["y"] = (df.x + 0.4 * df.y).where(df.x < df.x.quantile(0.85))
    full_information = bm.fiml(df).widening["sd[y]"]
    monkeypatch.setattr("bayes_missing.inference.maximum_likelihood.MOST_COLUMNS", 1)
    assert bm.fiml(df).widening["sd[y]"] >= full_information > 1.5


def test_doubt_about_a_delta_is_not_widened():
    rng = np.random.default_rng(1)
    df = normal_table(rng, 5000, "xy", r=0).assign(x=lambda d: np.exp(0.7 * d.x))
    df["y"] = (df.x + 0.5 * df.y)[:3500]

    def interval(delta):
        return bm.fit(df, mechanism=bm.Shift("y", delta), seed=1).estimate(bm.Corr("x", "y"))[ENDS]

    lower, upper = interval(bm.Normal(1, 0.5))
    assert interval(1.98)["lower"] < lower < interval(1)["lower"]
    assert interval(1)["upper"] < upper < interval(0.02)["upper"]


@pytest.mark.slow
def test_fimls_interval_for_a_small_r_squared_covers():
    cov, runs = np.eye(11), 100
    cov[0, 1:] = cov[1:, 0] = 0.1
    tables = [bm.fiml(bm.simulate(200, cov, seed=k)).regress("x1 ~ .").overall for k in range(runs)]
    held = np.mean([each["lower"].iloc[1] < 0.1 < each["upper"].iloc[1] for each in tables])
    assert held > 0.95 - MCSES * np.sqrt(0.95 * 0.05 / runs)
