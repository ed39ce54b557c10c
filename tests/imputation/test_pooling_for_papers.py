"""Ratios, joint tests and degrees of freedom, against mice (tests/reference/pooling.R)."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.genmod.families import Gamma
from statsmodels.miscmodels.ordinal_model import OrderedModel

import bayes_missing as bm

REFERENCE = Path(__file__).parents[1] / "reference"
MICE = json.loads((REFERENCE / "pooling.json").read_text())
FRAMES = [frame for _, frame in pd.read_csv(REFERENCE / "pooling.csv").groupby(".imp")]


def fitted(formula, model=smf.ols, **options):
    return [model(formula, frame).fit(**options) for frame in FRAMES]


@pytest.mark.parametrize(
    ("answer", "formula", "terms", "df"),
    [
        ("region", "y ~ x + z + region", "region", None),
        ("region", "y ~ x + z + C(region, Sum)", ["region"], None),
        ("region", "y ~ x + z + region", ["region[T.b]", "region[T.c]"], None),
        ("region_large_sample", "y ~ x + z + region", ["region"], np.inf),
        ("region_and_z", "y ~ x + z + region", ["region", "z"], None),
        ("interaction", "y ~ x * region", ["region:x"], None),
    ],
)
def test_a_joint_test_is_mices_d1(answer, formula, terms, df):
    found = bm.pool_test(fitted(formula), terms, df_complete=df)
    assert list(found.index) == ["statistic", "df1", "df2", "p"]
    assert_allclose(found, MICE[answer], rtol=1e-5)


def test_one_coefficient_has_about_the_p_of_pool():
    fits = fitted("y ~ x + z")
    found, row = bm.pool_test(fits, "z"), bm.pool(fits).loc["z"]
    assert_allclose(found["statistic"], (row["estimate"] / row["se"]) ** 2)
    assert_allclose(found[["df2", "p"]], row[["df", "p"]])


def test_a_multinomial_term_is_tested_in_every_equation():
    frame = FRAMES[0].assign(code=pd.factorize(FRAMES[0]["region"])[0])
    result = smf.mnlogit("code ~ x + z", frame).fit(disp=0)
    wald = result.wald_test(np.eye(6)[[1, 4]], scalar=True).statistic
    assert_allclose(bm.pool_test([result] * 2, "x")[["statistic", "df1"]], [wald / 2, 2])


@pytest.mark.parametrize(("terms", "cause"), [([], "empty"), ("regoin", r"'region\[T.b\]'")])
def test_an_unknown_term_is_named(terms, cause):
    with pytest.raises(bm.DataError, match=cause):
        bm.pool_test(fitted("y ~ region"), terms)


def test_odds_ratios_are_mices():
    pooled = bm.pool(fitted("high ~ x + z", smf.logit, disp=0), exponentiate=True)
    assert_allclose(pooled[["estimate", "se", "lower", "upper", "p"]], MICE["ratios"], rtol=1e-3)


def test_the_table_has_its_rows_imputations_and_r_squared():
    about = bm.pool(fitted("y ~ x + z + region")).attrs
    assert (about["n"], about["m"]) == (60, 5)
    assert about["r_squared"] == pytest.approx(MICE["r_squared"])


def test_marginal_effects_pool_as_their_own_estimates_do():
    effects = [result.get_margeff() for result in fitted("high ~ x + z", smf.logit, disp=0)]
    by_hand = bm.pool(
        estimates=[effect.margeff for effect in effects],
        variances=[effect.margeff_se**2 for effect in effects],
        df_complete=57,
    )
    assert list(bm.pool(effects).index) == ["x", "z"]
    assert_allclose(bm.pool(effects), by_hand)
    assert bm.pool_test(effects, ["x", "z"])["df1"] == 2


def test_a_cox_model_counts_its_events():
    fits = [smf.phreg("time ~ x + z", frame, status=frame["dead"]).fit() for frame in FRAMES]
    assert_allclose(bm.pool(fits)[["estimate", "se", "df"]], MICE["cox"], rtol=1e-4)


@pytest.fixture(scope="module")
def schools():
    rng, school = np.random.default_rng(1), np.repeat(np.arange(10), 30)
    x, effects = rng.standard_normal(300), rng.standard_normal((2, 10))[:, school]
    y = effects[0] + (1 + effects[1]) * x + rng.standard_normal(300)
    return pd.DataFrame({"school": school, "arm": school % 2, "x": x, "y": y, "high": 1 * (y > 0)})


def by_school(data):
    return {"cov_type": "cluster", "cov_kwds": {"groups": data["school"]}}


@pytest.mark.parametrize(
    ("fit", "of_arm", "of_x"),
    [
        (lambda d: smf.mixedlm("y ~ arm + x", d, groups="school").fit(), 8, 289),
        (lambda d: smf.mixedlm("y ~ arm + x", d, groups="school", re_formula="~x").fit(), 8, 8),
        (lambda d: smf.gee("y ~ arm + x", "school", d).fit(), 8, 8),
        (lambda d: smf.logit("high ~ arm + x", d).fit(disp=0, **by_school(d)), 9, 9),
        (lambda d: smf.phreg("np.exp(y) ~ arm + x", d).fit(groups=d["school"]), 9, 9),
    ],
)
def test_clustered_models_count_their_clusters(schools, fit, of_arm, of_x):
    complete = np.array([of_arm, of_x])
    pooled = bm.pool([fit(schools)] * 3)
    assert_allclose(pooled.loc[["arm", "x"], "df"], complete * (complete + 1) / (complete + 3))


def test_only_coefficients_on_a_log_scale_pass_for_ratios():
    frame = FRAMES[0].assign(count=FRAMES[0]["time"] % 9, grade=FRAMES[0]["time"] % 3)
    counts = smf.negativebinomial("count ~ x", frame).fit(disp=0)
    pooled = bm.pool([counts] * 2, exponentiate=True)
    assert_allclose(pooled["estimate"], [*np.exp(counts.params[:2]), counts.params["alpha"]])
    inverse = smf.glm("time ~ x", frame, family=Gamma()).fit()
    probit = OrderedModel(frame["grade"], frame[["x"]], distr="probit").fit(disp=0)
    for result in (inverse, probit):
        with pytest.raises(bm.DataError, match="None of these models has ratios"):
            bm.regression_table([bm.pool([result] * 2)], ratios=True)
