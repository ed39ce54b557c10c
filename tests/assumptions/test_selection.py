"""Selection models: Heckman's ML, known slopes, and the guards."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import bayes_missing as bm
from testing.datasets import EXPECTED, load
from testing.montecarlo import MCSES, assert_recovers, assert_same_posterior, normal_table
from testing.scenarios import scenario

FOLDER = Path(__file__).parents[1] / "cases"
CASES = json.loads((FOLDER / "expected.json").read_text())
INSTRUMENTS = ["nwifeinc", "age", "kidslt6", "kidsge6"]


def case(name):
    return bm.read(FOLDER / CASES[name]["file"]), CASES[name]["selection"]


def selected(rng, n, slope=-1.0):
    """y is seen with probability Φ(0.5 + 0.4 x + slope y); and that slope per observed SD."""
    full = normal_table(rng, n, "xy")
    seen = rng.random(n) < ndtr(0.5 + 0.4 * full.x + slope * full.y)
    df = full.assign(y=full.y.where(seen))
    return df, full, slope * df.y.std()


@pytest.mark.parametrize("as_covariates", [False, True])
def test_heckman_matches_the_reference(as_covariates):
    df, stored = load("mroz"), EXPECTED["mroz"]["heckman"]
    x = stored["predictors"]
    mechanism = bm.Selection("lwage", "free", instruments=INSTRUMENTS)
    ml = bm.fiml(df, mechanism=mechanism, covariates=x if as_covariates else None, robust=False)
    outcome, terms = ml.regress("lwage ~ ."), ml.selection_terms.loc["lwage"]
    for ours, name in ((outcome["estimate"], "beta"), (terms["gamma"], "gamma")):
        assert dict(ours) == pytest.approx(stored[name], rel=1e-4)
    for ours, name in ((outcome["se"], "beta"), (terms["gamma_se"], "gamma")):
        assert dict(ours) == pytest.approx(stored["se"][name], rel=1e-4)
    rho, sigma = ml.selection.loc["lwage", ["rho", "rho_se"]], outcome.overall.loc["sigma"]
    assert list(rho) == pytest.approx([stored["rho"], stored["se"]["rho"]], rel=1e-4)
    assert list(sigma[:2]) == pytest.approx([stored["sigma"], stored["se"]["sigma"]], rel=1e-4)
    assert ml.mean["lwage"] == pytest.approx(stored["mean_outcome"], rel=1e-6)
    predictors = 0 if as_covariates else bm.fiml(df[x]).loglik
    assert ml.loglik - predictors == pytest.approx(stored["loglik"], abs=1e-5)
    assert not ml.warnings


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("mnar_known", "given_slope"),
        ("mnar_known", "given_slope_with_x"),
        ("mnar_known", "zero_slope_with_x"),
        ("skewed_mar", "zero_slope_with_x"),
    ],
)
def test_fixed_slopes_match_the_stored_fits(name, key):
    df, about = case(name)
    stored, y = about[key], df[about["y"]]
    predictors = None if key.endswith("with_x") else []
    ml = bm.fiml(
        df, mechanism=bm.Selection(y.name, stored["slope_y"] * y.std(), predictors), robust=False
    )
    np.testing.assert_allclose([ml.mean, ml.sd], [stored["mean"], stored["sd"]], rtol=1e-6)
    assert ml.loglik == pytest.approx(stored["loglik"], abs=1e-5)
    assert ml.mean_se[y.name] == pytest.approx(stored["se_mean_y"], rel=1e-4)
    assert ml.selection["rho"].item() == pytest.approx(stored["rho"], abs=1e-6)
    intercept, *slope_x = ml.selection_terms["estimate"]
    assert intercept - stored["slope_y"] * y.mean() == pytest.approx(stored["intercept"], rel=1e-5)
    assert sum(slope_x) == pytest.approx(stored["slope_x"], rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("verb", [bm.fiml, bm.fit])
def test_a_free_slope_mistakes_skew_for_selection_and_says_so(verb):
    df, about = case("skewed_mar")
    with pytest.warns(bm.AssumptionWarning, match=r"being normal.*skewness 0\.62"):
        result = verb(df, mechanism=bm.Selection("cost", "free"))
    stored = about["free_slope_with_x"]
    tolerance = 1e-4 if verb is bm.fiml else stored["se_mean_y"]
    assert result.mean["cost"] == pytest.approx(stored["mean"][1], abs=tolerance)


@pytest.mark.slow
def test_a_hard_cutoff_is_named_and_gets_no_coefficient():
    df, _ = case("hard_cutoff")
    mechanism, words = bm.Selection("grade", -0.5), "'admission' separates.*MAR by design.*Shift"
    with pytest.raises(bm.DataError, match=words):
        bm.fiml(df, mechanism=mechanism)
    with pytest.warns(bm.AssumptionWarning, match=words):
        fit = bm.fit(df, mechanism=mechanism, seed=1)
    assert fit.selection_terms.isna().all(axis=None)


def test_a_cutoff_on_a_sum_of_predictors_is_found():
    df = normal_table(np.random.default_rng(1), 200, r=0.2)
    with pytest.raises(bm.DataError, match="'x', 'z' separates"):
        bm.fiml(df.assign(y=df.y.where(df.x + df.z > 0)), mechanism=bm.Selection("y", 0.5))


def test_a_group_with_no_gaps_loses_only_its_own_coefficient():
    df, full, slope = selected(np.random.default_rng(1), 400)
    df = df.assign(arm=np.arange(400) % 2.0, y=df.y.where(np.arange(400) % 2 == 0, full.y))
    with pytest.warns(bm.AssumptionWarning, match="'arm' separates some rows"):
        ml = bm.fiml(df, mechanism=bm.Selection("y", slope))
    assert ml.selection_terms["estimate"].isna().tolist() == [True, False, True]
    assert ml.mean_se.notna().all()


def test_rho_at_its_boundary_is_reported_without_standard_errors():
    df = normal_table(np.random.default_rng(1), 300, "xy")
    df["y"] = df.y.where(df.y > 0)
    with pytest.warns(UserWarning, match="normal") as caught:
        ml = bm.fiml(df, mechanism=bm.Selection("y", "free"))
    assert any("boundary, rho = +1" in str(each.message) for each in caught)
    assert not ml.converged
    assert ml.mean_se.isna().all()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mar", "categories"])
def test_slope_zero_is_the_mar_posterior(name):
    df, options = scenario(name)
    zero = bm.fit(df, mechanism=bm.Selection("z", 0, ["x"]), seed=1, **options)
    assert_same_posterior(zero.idata.posterior, bm.fit(df, seed=2, **options).idata.posterior)
    assert zero.selection["shift"].item() == 0


@pytest.mark.slow
def test_the_true_slope_recovers_what_mar_misses():
    df, full, slope = selected(np.random.default_rng(1), 4000)
    fit, mar = bm.fit(df, mechanism=bm.Selection("y", slope), seed=1), bm.fit(df, seed=1)
    assert_recovers(fit.draws(bm.Mean("y")), 0, naive=mar.mean["y"])
    assert_recovers(fit.draws(bm.Corr("x", "y")), 0.6, naive=0.5)

    hidden, cells = full.y[df.y.isna()].to_numpy(), fit.missing()
    covered = ((cells["lower"] < hidden) & (hidden < cells["upper"])).mean()
    assert abs(covered - 0.95) < MCSES * np.sqrt(0.95 * 0.05 / len(hidden))
    # The shift is the distance between the two fits' predictions, up to Monte Carlo error.
    gap = cells["mean"].mean() - mar.missing()["mean"].mean()
    assert fit.selection["shift"].item() == pytest.approx(gap, abs=0.02)
    assert gap > 0.5


@pytest.mark.slow
def test_intervals_cover_at_a_strong_slope_and_are_no_wider_than_they_must_be():
    rng, runs, tables = np.random.default_rng(1), 150, []
    for seed in range(runs):
        df, _, slope = selected(rng, 150, -1.5)
        with pytest.warns(bm.ConvergenceWarning):  # short chains are enough for coverage
            fit = bm.fit(
                df, mechanism=bm.Selection("y", slope), sampler=bm.Sampler(450, 1), seed=seed
            )
        tables.append(
            fit.estimates().loc[["mean[y]", "corr[x, y]"], ["estimate", "se", "lower", "upper"]]
        )
    estimate, se, lower, upper = np.array(tables).transpose(2, 0, 1)
    covered = ((lower < [0, 0.6]) & (upper > [0, 0.6])).mean(axis=0)
    assert (np.abs(covered - 0.95) < MCSES * np.sqrt(0.95 * 0.05 / runs)).all()
    excess = np.log(np.sqrt((se**2).mean(axis=0)) / estimate.std(axis=0))
    assert (np.abs(excess) < MCSES / np.sqrt(2 * runs)).all()


@pytest.mark.slow
def test_a_slope_with_a_prior_widens_the_interval():
    df, _, slope = selected(np.random.default_rng(1), 300)
    fixed = bm.fit(df, mechanism=bm.Selection("y", slope), seed=1)
    uncertain = bm.fit(df, mechanism=bm.Selection("y", bm.Normal(slope, 0.2)), seed=1)
    assert uncertain.draws(bm.Mean("y")).std() > 1.15 * fixed.draws(bm.Mean("y")).std()
    assert uncertain.compare()["note"].str.contains("FIML takes no prior").all()


@pytest.mark.parametrize(
    ("mechanism", "words"),
    [
        (bm.Selection("y", predictors=["x"]), "needs one `slope`"),
        (bm.Selection("y", [0, 1], ["x"]), "use bm.sensitivity"),
        (bm.Selection("y", 1), "needs `predictors`, because 'z'"),
        (bm.Selection("x", 1, []), "'x' has no missing values"),
        (bm.Selection("Y", 1, []), "Did you mean 'y'"),
        (bm.Selection("y", 1, ["y"]), "through `slope`"),
        (bm.Selection("y", 1, ["w"]), "'w' was not found"),
        (bm.Selection("y", 1, ["x"], ["z"]), "Instrument 'z' is missing in"),
        (bm.Selection("y", bm.Normal(0, 1), ["x"]), "FIML takes no prior"),
        ([bm.Selection("y", 1, ["x"]), bm.Shift("y", 1)], "another mechanism"),
        (bm.Shift("y"), "needs one `delta`"),
        (bm.Shift("x", 1), "'x' has no missing values"),
        (bm.Shift("y", 1, where=[True] * 5), "each of the 60 rows"),
        (bm.Shift("y", 1, where=pd.Series(True, range(1, 61))), "index of `where`"),
        (bm.Shift("y", 1, where=np.arange(60)), "must be boolean"),
        (bm.Shift("y", 1, where=[True, None] * 30), "missing in 30 rows"),
        (bm.Shift("y", 1, where=np.zeros(60, bool)), "nothing to act on"),
        ([bm.Shift("y", 1), bm.Shift(["y", "z"], 2)], "disjoint"),
    ],
)
def test_a_mechanism_that_does_not_fit_the_table_is_refused(mechanism, words):
    with pytest.raises(bm.DataError, match=words):
        bm.fiml(scenario("mar")[0], mechanism=mechanism)
