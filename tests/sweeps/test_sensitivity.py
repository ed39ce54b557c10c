"""Sweeps and tipping points."""

import numpy as np
import pandas as pd
import pytest

import bayes_missing as bm
from testing.datasets import load
from testing.montecarlo import MCSES, normal_table, with_gaps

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
    # With this many draws no crossing is found again from more, so a fit repeats it exactly.
    options = {"sampler": bm.Sampler(4000), "seed": 1}
    sens = bm.sensitivity(trial, bm.Shift("bdi.8m", where=treated), target=EFFECT, **options)
    assert sens.table["value"].tolist() == list(range(-20, 21, 2))
    assert sens.table["ok"].all()
    assert sens.tipping_points[["end", "before", "after"]].to_numpy().tolist() == [
        ["upper", "includes", "below"],
        ["lower", "includes", "above"],
    ]
    assert "where treatment = 1 lie about" in sens.conclusion
    assert sens.tipping_point == sens.tipping_points["value"][0]
    there = bm.fit(trial, mechanism=bm.Shift("bdi.8m", sens.tipping_point, treated), **options)
    assert there.estimate(EFFECT)["upper"] == pytest.approx(0, abs=1e-6)
    # By normal theory FIML's upper limit, −1.541 + 0.483 δ + 1.96 SE, reaches 0 near −5.2.
    plain = bm.sensitivity(
        trial, bm.Shift("bdi.8m", where=treated), target=EFFECT, robust=False, seed=1
    )
    crossing = np.interp(0, plain.table["fiml_upper"], plain.table["value"])
    assert crossing == pytest.approx(-5.2, abs=0.1)


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_coarse_slope_grid_is_refined_to_the_tipping_point(pair):
    sens = bm.sensitivity(pair, bm.Selection("y", [-2, 0, 2]), threshold=0.3, seed=1)
    first = sens.nearest
    assert (first["end"], first["before"], first["after"]) == ("upper", "below", "includes")
    there = bm.fit(pair, mechanism=bm.Selection("y", sens.tipping_point), seed=2)
    found = there.estimate(bm.Mean("y"))
    # Each end has a Monte Carlo error of 2.7 / √ESS posterior SDs.
    assert abs(found["upper"] - 0.3) < 4.5 * np.sqrt(2) * 2.7 * found["sd"] / np.sqrt(400)
    assert sens.table["shift"].is_monotonic_decreasing


@pytest.mark.slow
def test_the_monte_carlo_error_of_a_tipping_point_is_its_spread_over_seeds(pair):
    runs, shift = 40, bm.Shift("y", [0, 1])
    found = pd.DataFrame(
        bm.sensitivity(pair, shift, threshold=0.3, seed=seed).nearest for seed in range(runs)
    )
    assert abs(np.log(found["value"].std() / found["mcse"].mean())) < 4.5 / np.sqrt(2 * runs)


def test_a_rough_tipping_point_gets_more_draws(pair):
    few = bm.Sampler(draws=150)
    sens = bm.sensitivity(pair[:60], bm.Shift("y"), threshold=0.3, sampler=few, seed=1)
    assert 0 < sens.tipping_points["mcse"].max() < 0.02 * pair.y[:60].std()


def test_a_grid_past_the_limit_is_refused_before_any_fit(trial):
    shifts = [bm.Shift("bdi.8m", range(1001), trial.treatment == arm) for arm in (0, 1)]
    with pytest.raises(bm.DataError, match="The limits are 20,000 points"):
        bm.sensitivity(trial, shifts)


def test_no_tipping_point_is_invented(pair):
    narrow = bm.sensitivity(pair, bm.Shift("y", [-0.1, 0.1]), target=bm.Corr("x", "y"), seed=1)
    assert narrow.tipping_point is None
    assert narrow.tipping_points.empty
    no_threshold = bm.sensitivity(pair, bm.Shift("y"), seed=1)
    assert no_threshold.tipping_point is None
    assert no_threshold.table["prob_above"].isna().all()


@pytest.mark.slow
def test_two_way_boundary_lies_where_the_interval_meets_the_threshold(trial):
    arms = [trial.treatment == 1, trial.treatment == 0]
    shifts = [bm.Shift("bdi.8m", [-8, -4, 0, 4], where) for where in arms]
    sens = bm.sensitivity(trial, shifts, target=EFFECT, seed=1)
    assert len(sens.table) == 16
    there = [bm.Shift("bdi.8m", *both) for both in zip(sens.tipping_point, arms, strict=True)]
    found = bm.fit(trial, mechanism=there, sampler=bm.Sampler(10_000), seed=2).estimate(EFFECT)
    # Each end has a Monte Carlo error of 2.7 / √ESS posterior SDs, and a delta moves it by half.
    error = np.hypot(2.7 * found["sd"] / np.sqrt(10_000), sens.nearest["mcse"] / 2)
    assert abs(found["upper"]) < MCSES * error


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


def test_a_huge_range_is_refused_before_it_is_made():
    for mechanism in (bm.Shift, bm.Selection):
        with pytest.raises(bm.DataError, match="over 20,000 values"):
            mechanism("y", range(10**9))
