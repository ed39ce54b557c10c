"""Outcome models against statsmodels, against the truth, and against their forms in PyMC."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import ndtr

import bayes_missing as bm
from testing.montecarlo import (
    assert_recovers,
    assert_same_distribution,
    assert_same_posterior,
    sample_model,
)
from testing.outcomes import REGIONS, missing_given, moderated, regional

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CLASSICAL = {"normal": smf.ols, "logit": smf.logit, "poisson": smf.poisson}


def classical(family, formula, table, **options):
    quiet = {} if family == "normal" else {"disp": 0}
    return CLASSICAL[family](formula, table).fit(**quiet, **options)


@pytest.mark.parametrize("family", CLASSICAL)
def test_complete_data_agree_with_statsmodels(family):
    rng = np.random.default_rng(1)
    table = moderated(rng, 1000, family).assign(
        region=rng.choice(REGIONS, 1000), income=rng.lognormal(10, 1, 1000)
    )
    table["z"] = 50 + 10 * table["z"]
    formula = "y ~ x * z + I(x ** 2) + np.log(income) + region"
    ours = bm.fit(table, outcome=bm.Outcome(formula, family), robust=False, seed=1).regress()
    theirs = classical(family, formula, table)
    assert set(ours.index) == set(theirs.params.index)
    assert ((ours["estimate"] - theirs.params).abs() / theirs.bse).max() < 0.1
    assert (ours["se"] / theirs.bse - 1).abs().max() < 0.1
    np.testing.assert_allclose(ours["complete_case"], theirs.params[ours.index], atol=1e-6)
    np.testing.assert_allclose(ours["complete_case_se"], theirs.bse[ours.index], rtol=1e-5)
    if family == "normal":
        assert ours.sigma == pytest.approx(theirs.scale**0.5, rel=0.005)
        assert ours.r_squared == pytest.approx(theirs.rsquared, abs=0.01)
    else:
        np.testing.assert_allclose(ours.ratios.iloc[:, 0], np.exp(ours["estimate"].iloc[1:]))


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x:region",
        "y ~ region * x - x",
        "y ~ C(grade) + grade:x",
        "y ~ (x + z + region)**2",
        "y ~ 1",
    ],
)
def test_terms_are_those_of_formulaic(formula):
    import formulaic

    rng = np.random.default_rng(2)
    table = regional(rng, 200).assign(x=rng.normal(size=200), grade=rng.integers(1, 4, 200))
    types = {"grade": bm.Ordinal()}
    ours = bm.fit(table, outcome=formula, types=types, sampler=bm.Sampler(20, 1), seed=1).regress()
    y, design = formulaic.model_matrix(formula, table)
    assert list(ours.index) == list(design.columns)
    np.testing.assert_allclose(
        ours["complete_case"], np.linalg.lstsq(design, y)[0][:, 0], atol=1e-8
    )


def test_a_small_logit_lies_nearer_to_0_than_maximum_likelihood():
    rng = np.random.default_rng(15)
    table = pd.DataFrame(rng.normal(size=(150, 8))).add_prefix("x")
    formula = "y ~ " + " + ".join(table)
    table["y"] = (0.6 * table.sum(axis=1) + rng.logistic(size=150) > 0) * 1
    ours = bm.fit(table, outcome=bm.Outcome(formula, "logit"), seed=1).regress().iloc[1:]
    # Under the normal prior alone, the ratio is 1.06.
    assert 0.93 < ours["estimate"].sum() / ours["complete_case"].sum() < 1.03


def test_overdispersed_counts_get_the_sandwich_and_a_warning():
    rng = np.random.default_rng(3)
    table = moderated(rng, 1500)
    table["y"] = rng.poisson(np.exp(1 + 0.3 * table.x) * rng.gamma(2, 0.5, 1500))
    outcome = bm.Outcome("y ~ x", "poisson")
    robust = classical("poisson", "y ~ x", table, cov_type="HC0").bse
    assert (robust / classical("poisson", "y ~ x", table).bse).min() > 1.4
    for setting in (True, "auto"):
        ours = bm.fit(table, ["y"], outcome=outcome, robust=setting, seed=1).regress()
        np.testing.assert_allclose(ours["se"], robust, rtol=0.12)  # 4 errors of a variance
    fit = bm.fit(missing_given(rng, table, "x"), ["y"], outcome=outcome, robust=True, seed=1)
    assert "overdispersed" in [note.code for note in fit.warnings]
    assert fit.check().loc["y", "overdispersed"]


def test_an_interaction_survives_gaps_and_imputation():
    rng = np.random.default_rng(4)
    table = missing_given(rng, moderated(rng, 8000), "x")
    fit = bm.fit(table, outcome="y ~ x * z", sampler=bm.Sampler(500, 2), seed=1)
    assert not fit.warnings
    assert_recovers(fit.draws(bm.Coef("y ~ x * z", "x:z")), 0.3, naive=0.22)
    assert_recovers(fit.draws(bm.Mean("x")), 0.0, naive=table.x.mean())
    pooled = bm.pool(smf.ols("y ~ x * z", each).fit() for each in fit.impute(20))
    ours = fit.regress()
    assert ((pooled["estimate"] - ours["estimate"]).abs() / ours["se"]).max() < 4.5 / np.sqrt(20)


@pytest.mark.parametrize("family", ["normal", "logit"])
def test_standardised_slopes_are_those_of_standardised_columns(family):
    rng = np.random.default_rng(13)
    table = moderated(rng, 1000, family).assign(x=lambda rows: 50 + 10 * rows.x)
    names = ["x", "z", "y"] if family == "normal" else ["x", "z"]
    standard = table.assign(**(table[names] - table[names].mean()) / table[names].std())
    theirs = classical(family, "y ~ x + z", standard)
    fit = bm.fit(table, outcome=bm.Outcome("y ~ x + z", family), seed=1)
    ours = fit.regress(standardize=True)
    assert list(ours.index) == ["x", "z"]
    assert ((ours["estimate"] - theirs.params).abs() / theirs.bse).max() < 0.15
    np.testing.assert_allclose(ours["complete_case"], theirs.params[1:], rtol=1e-6)
    if family == "logit":
        assert list(ours.ratios.index) == ["x", "z"]


def test_one_standardised_slope_has_the_error_of_a_correlation():
    x, error = np.random.default_rng(14).normal(size=(2, 2000))
    table = pd.DataFrame({"x": x, "y": 0.8 * x + 0.6 * error})
    fit = bm.fit(table, outcome="y ~ x", robust=False, seed=1)
    r = table.corr().iloc[0, 1]
    se = fit.regress(standardize=True).loc["x", "se"]
    assert se == pytest.approx((1 - r**2) / np.sqrt(2000), rel=0.07)  # 4 Monte Carlo errors
    described = fit.descriptives(["y", "x"])
    assert list(described.index) == ["1. y", "2. x"]
    np.testing.assert_allclose(described["sd"], table[["y", "x"]].std(), rtol=0.003)
    assert described["1"].iloc[1] == pytest.approx(r, abs=0.001)


def test_an_auxiliary_corrects_gaps_that_depend_on_it():
    rng = np.random.default_rng(5)
    table = moderated(rng, 3000)
    table["proxy"] = table.y + 0.5 * rng.normal(size=3000)
    table = missing_given(rng, table, "y", cause="proxy")
    fit = bm.fit(table, outcome="y ~ x * z", seed=1)
    naive = fit.regress().loc["Intercept", "complete_case"]
    assert_recovers(fit.draws(bm.Coef("y ~ x * z", "Intercept")), 0.0, naive)


def test_a_logged_predictor_is_imputed_above_its_floor():
    rng = np.random.default_rng(6)
    table = moderated(rng, 2000)
    table = missing_given(rng, table.assign(x=np.exp(table.x) - 1), "x")
    fit = bm.fit(table, outcome="y ~ log(x + 1) * z", seed=1)
    assert fit.chain[0].floor == -1
    assert fit.missing()["lower"].min() > -1
    assert_recovers(fit.draws(bm.Coef("y ~ log(x + 1) * z", "log(x+1)")), 0.5, naive=0.3)


def test_the_order_of_the_levels_does_not_matter():
    rng = np.random.default_rng(7)
    table = missing_given(rng, regional(rng, 150), "region")
    fits = [
        bm.fit(
            table, outcome="y ~ region + z", types={"region": bm.Nominal(levels, "east")}, seed=1
        )
        for levels in (REGIONS, ["south", "west", "east", "north"])
    ]
    for target in (bm.Coef("y ~ region + z", "region[T.south]"), bm.Mean("region[west]")):
        assert_same_distribution(*(fit.draws(target) for fit in fits))


@pytest.mark.slow
def test_a_nominal_column_alone_is_imputed_and_regressed_on():
    rng = np.random.default_rng(8)
    whole = regional(rng, 6000)
    table = missing_given(rng, whole, "region").astype({"region": "category"})
    fit = bm.fit(table, types={"region": bm.Nominal()}, sampler=bm.Sampler(400, 2), seed=1)
    share, observed = (np.mean(each.region.dropna() == "south") for each in (whole, table))
    assert_recovers(fit.draws(bm.Mean("region[south]")), share, observed)
    completed = fit.impute(1)[0]
    assert completed.region.dtype == table.region.dtype
    assert completed.region.notna().all()
    assert set(fit.missing()["likeliest"]) <= set(REGIONS)
    north = fit.regress("y ~ region + z").loc["region[T.north]"]
    assert abs(north["estimate"] - 0.8) < 4 * north["se"]


@pytest.mark.slow
def test_a_selection_undoes_gaps_that_depend_on_the_outcome():
    rng = np.random.default_rng(9)
    table = moderated(rng, 2000)
    table["y"] = table.y.where(rng.random(2000) < ndtr(0.4 - table.y))
    mechanism = bm.Selection("y", -table.y.std())
    fit = bm.fit(
        table, outcome="y ~ x * z", mechanism=mechanism, sampler=bm.Sampler(500, 2), seed=1
    )
    naive = fit.regress().loc["Intercept", "complete_case"]
    assert_recovers(fit.draws(bm.Coef("y ~ x * z", "Intercept")), 0.0, naive)


@pytest.mark.slow
def test_a_shift_is_the_regression_of_the_shifted_tables():
    rng = np.random.default_rng(10)
    table = missing_given(rng, moderated(rng, 600), "x")
    fit = bm.fit(table, outcome="y ~ x * z", mechanism=bm.Shift("x", 1.5), robust=True, seed=1)
    at_mar = bm.fit(table, outcome="y ~ x * z", seed=1)
    np.testing.assert_allclose(fit.missing()["mean"], at_mar.missing()["mean"] + 1.5)
    tables = fit.impute(100, method="model")
    pooled = bm.pool(smf.ols("y ~ x * z", each).fit(cov_type="HC0") for each in tables)
    ours = fit.regress()
    assert ((pooled["estimate"] - ours["estimate"]).abs() / ours["se"]).max() < 4.5 / np.sqrt(100)
    np.testing.assert_allclose(ours["se"], pooled["se"], rtol=0.2)


@pytest.mark.slow
def test_the_plain_program_has_the_same_posterior():
    import outcome

    rng = np.random.default_rng(11)
    table = missing_given(rng, moderated(rng, 300), "x")
    ours = bm.fit(table, outcome="y ~ x * z", robust=False, seed=1).idata.posterior
    assert_same_posterior(ours, sample_model(outcome.build(table, *"yxz")), ["coef", "sigma"])


@pytest.mark.slow
def test_pymc_samples_the_same_posterior():
    rng = np.random.default_rng(12)
    table = missing_given(rng, moderated(rng, 100, "logit"), "x")
    arguments = {"outcome": bm.Outcome("y ~ x * z", "logit"), "robust": False, "seed": 1}
    ours = bm.fit(table, **arguments)
    theirs = bm.fit(table, sampler=bm.Sampler(500, 1, "pymc"), **arguments)
    assert theirs.diagnostics.method == "pymc"
    assert_same_posterior(ours.idata.posterior, theirs.idata.posterior, ["coef"])
    assert theirs.impute(1)[0].notna().all().all()
    with pytest.raises(bm.DataError, match="missing category or count"):
        bm.fit(table.assign(y=table.y.mask(table.z > 1)), sampler=theirs.sampler, **arguments)
