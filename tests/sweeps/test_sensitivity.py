"""Sweeps, tipping points, targets and fits side by side."""

import numpy as np
import pandas as pd
import pytest

import bayes_missing as bm
from testing.datasets import load
from testing.montecarlo import normal_table, with_gaps

EFFECT = bm.Coef("bdi.8m ~ treatment + bdi.pre", "treatment")
SUMMARY = ["mean", "sd", "median", "lower", "upper"]


@pytest.fixture(scope="module")
def trial():
    return load("btheb")


@pytest.fixture(scope="module")
def pair():
    rng = np.random.default_rng(1)
    return with_gaps(rng, normal_table(rng, 300, "xy"), 0.35)


def test_the_trial_tips_where_significance_appears(trial):
    treated = trial.treatment == 1
    sens = bm.sensitivity(trial, bm.Shift("bdi.8m", where=treated), target=EFFECT, seed=1)
    assert sens.table["value"].tolist() == list(range(-20, 21, 2))
    assert sens.table["ok"].all()
    assert sens.tipping_points[["end", "before", "after"]].to_numpy().tolist() == [
        ["upper", "includes", "below"],
        ["lower", "includes", "above"],
    ]
    assert "where treatment = 1 lie about" in sens.conclusion
    assert sens.tipping_point == sens.tipping_points["value"][0]
    there = bm.fit(trial, mechanism=bm.Shift("bdi.8m", sens.tipping_point, treated), seed=1)
    assert there.estimate(EFFECT)["upper"] == pytest.approx(0, abs=1e-6)
    # FIML's upper limit, −1.541 + 0.483 δ + 1.96 SE, reaches 0 near −5.2.
    assert np.interp(0, sens.table["fiml_upper"], sens.table["value"]) == pytest.approx(
        -5.2, abs=0.1
    )


@pytest.mark.parametrize("kind", [bm.Shift, bm.Selection])
def test_each_row_is_the_fit_at_that_value(pair, kind):
    target, options = bm.Corr("x", "y"), {"prior": bm.Prior(eta=2), "seed": 3}
    row = bm.sensitivity(pair, kind("y", [0.5, -1]), target=target, **options).table.iloc[1]
    fit, ml = (
        bm.fit(pair, mechanism=kind("y", 0.5), **options),
        bm.fiml(pair, mechanism=kind("y", 0.5)),
    )
    np.testing.assert_allclose(row[SUMMARY].astype(float), fit.estimate(target))
    assert (row["fiml"], row["fiml_se"]) == pytest.approx((ml.corr.x.y, ml.corr_se.x.y))
    assert row["prob_above"] == (fit.draws(target) > 0).mean()


def test_a_coarse_slope_grid_is_refined_to_the_tipping_point(pair):
    sens = bm.sensitivity(pair, bm.Selection("y", [-2, 0, 2]), threshold=0.3, seed=1)
    first = sens.nearest
    assert (first["end"], first["before"], first["after"]) == ("upper", "below", "includes")
    there = bm.fit(pair, mechanism=bm.Selection("y", sens.tipping_point), seed=2)
    found = there.estimate(bm.Mean("y"))
    # Each end has a Monte Carlo error of 2.7 / √ESS posterior SDs.
    assert abs(found["upper"] - 0.3) < 4.5 * np.sqrt(2) * 2.7 * found["sd"] / np.sqrt(400)
    assert sens.table["shift"].is_monotonic_decreasing


def test_the_monte_carlo_error_of_a_tipping_point_is_its_spread_over_seeds(pair):
    runs, shift = 40, bm.Shift("y", [0, 1])
    found = pd.DataFrame(
        bm.sensitivity(pair, shift, threshold=0.3, seed=seed).nearest for seed in range(runs)
    )
    assert abs(np.log(found["value"].std() / found["mcse"].mean())) < 4.5 / np.sqrt(2 * runs)


def test_no_tipping_point_is_invented(pair):
    narrow = bm.sensitivity(pair, bm.Shift("y", [-0.1, 0.1]), target=bm.Corr("x", "y"), seed=1)
    assert narrow.tipping_point is None
    assert narrow.tipping_points.empty
    no_threshold = bm.sensitivity(pair, bm.Shift("y"), seed=1)
    assert no_threshold.tipping_point is None
    assert no_threshold.table["prob_above"].isna().all()


def test_two_way_boundary_lies_where_the_interval_meets_the_threshold(trial):
    arms = [trial.treatment == 1, trial.treatment == 0]
    shifts = [bm.Shift("bdi.8m", [-8, -4, 0, 4], where) for where in arms]
    sens = bm.sensitivity(trial, shifts, target=EFFECT, seed=1)
    assert len(sens.table) == 16
    there = [bm.Shift("bdi.8m", *both) for both in zip(sens.tipping_point, arms, strict=True)]
    assert bm.fit(trial, mechanism=there, seed=1).estimate(EFFECT)["upper"] == pytest.approx(
        0, abs=0.02
    )


def test_axes_keep_the_users_order():
    rng = np.random.default_rng(1)
    df = with_gaps(rng, normal_table(rng, 100))
    mechanisms = [bm.Shift("z", [0, 10]), bm.Selection("y", [0, 0.2], ["x"])]
    table = bm.sensitivity(df, mechanisms, seed=1).table
    assert table[["value", "value_2"]].to_numpy().tolist() == [[0, 0], [0, 0.2], [10, 0], [10, 0.2]]
    assert table["mean"][2] - table["mean"][0] == pytest.approx(10 * df.z.isna().mean(), rel=0.05)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"mechanism": bm.Shift("y", 1)}, "sweeps one mechanism"),
        ({"mechanism": bm.Shift("y"), "target": "y"}, "must be bm.Mean"),
        ({"mechanism": bm.Shift("y"), "target": bm.Mean("q")}, "'q' was not found"),
        ({"mechanism": bm.Shift("y"), "threshold": "0"}, "`threshold` must be"),
    ],
)
def test_bad_sweeps_are_refused(pair, options, words):
    with pytest.raises(bm.DataError, match=words):
        bm.sensitivity(pair, **options)


NAMES = ["test score", "bdi.8m", "年収（円）", "a+b", "a"]


@pytest.fixture(scope="module")
def named():
    df = normal_table(np.random.default_rng(1), 50, NAMES) * [1, 1e6, 1e-6, 1, 1] + 3
    return df, bm.fiml(df)


@pytest.mark.parametrize(
    "formula",
    [
        "test score ~ bdi.8m + 年収（円） + a+b + a",
        " `test score`~1+`bdi.8m`+年収（円）+`a+b`+a ",
        "test score ~ .",
    ],
)
def test_formulas_take_any_name_and_give_least_squares(named, formula):
    df, ml = named
    x = np.column_stack([np.ones(50), df[NAMES[1:]] - 3])
    exact = np.linalg.lstsq(x / x.max(axis=0), df[NAMES[0]])[0] / x.max(axis=0)
    table = ml.regress(formula)
    assert list(table.index) == ["Intercept", *NAMES[1:]]
    np.testing.assert_allclose(table["estimate"][1:], exact[1:], rtol=1e-6)
    assert table.r_squared == pytest.approx(np.var(x @ exact) / df[NAMES[0]].var(ddof=0))
    for term in ("Intercept", "a+b"):
        np.testing.assert_allclose(ml.estimate(bm.Coef(formula, term)), table.loc[term], rtol=1e-4)


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("a ~ bdi.8m * test score", "interaction"),
        ("a ~ bdi.8m:test score", "interaction"),
        ("log(a) ~ bdi.8m", "transform"),
        ("a ~ bdi.8m - 1", "with an intercept"),
        ("a ~ 0 + bdi.8m", "with an intercept"),
        ("a ~ bdi.9m", "Did you mean 'bdi.8m'"),
        ("a ~ a", "both sides"),
        ("a ~ ", "one outcome"),
        ("a", "looks like"),
    ],
)
def test_terms_that_a_joint_normal_cannot_give_are_refused(named, formula, words):
    with pytest.raises(bm.DataError, match=words):
        named[1].regress(formula)


def test_partial_correlation_is_that_of_the_residuals(named):
    df, ml = named
    precision = np.linalg.inv(df[["a", "a+b", "bdi.8m"]].corr())
    exact = -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])
    found = ml.estimate(bm.Corr("a", "a+b", given=["bdi.8m"]))
    assert (found["estimate"], found["se"]) == pytest.approx(
        (exact, (1 - exact**2) / 50**0.5), 1e-4
    )


def test_fits_side_by_side_are_matched_by_name():
    df = load("airquality")
    fits = {"MAR": bm.fit(df, seed=1), "FIML": bm.fiml(df[["Temp", "Wind", "Ozone"]])}
    table = bm.compare_fits(fits).table
    assert len(table) == 2 * (3 + 3)
    assert table.loc["corr[Ozone, Temp]", "median"].to_dict() == {
        name: each.corr.Ozone.Temp for name, each in fits.items()
    }
    target = bm.Coef("Ozone ~ Wind", "Wind")
    row = bm.compare_fits(fits, target).table.loc[target.label, "MAR"]
    pd.testing.assert_series_equal(
        row[SUMMARY[1:]].astype(float), fits["MAR"].estimate(target)[1:], check_names=False
    )
