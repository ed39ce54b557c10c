"""Delta adjustment: its estimates, and that its uncertainty is neither too small nor too large."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayes_missing as bm
from testing.datasets import load
from testing.montecarlo import MCSES, assert_mean, assert_recovers, normal_table
from testing.scenarios import scenario

EFFECT = bm.Coef("bdi.8m ~ treatment + bdi.pre", "treatment")
TARGETS = [bm.Mean("y"), bm.Corr("x", "y"), bm.Corr("y", "z"), bm.Coef("y ~ x", "x")]


def shifted_population(design, rng, n):
    """The table as seen, the whole of it, and the mechanism: a delta of 2 SDs."""
    full, where = normal_table(rng, n), np.ones(n, bool)
    gaps = pd.DataFrame(False, full.index, full.columns)
    if design == "cut-off":
        gaps["y"] = full.x < -0.3
    elif design == "dropout":
        gaps["z"] = rng.random(n) < expit(full.x - 1.5)
        gaps["y"] = gaps.z | (rng.random(n) < expit(1.5 * full.z - 1))
    else:
        where = rng.random(n) < 0.5
        full = full.assign(x=1.0 * where, y=full.y + where)
        gaps["y"] = rng.random(n) < expit(full.z - 0.5)
    seen = full.mask(gaps)
    return seen, full.assign(y=full.y + 2 * (gaps.y & where)), bm.Shift("y", 2, where)


def true_values(design):
    full = shifted_population(design, np.random.default_rng(0), 2_000_000)[1]
    cov, corr = full.cov(), full.corr()
    return np.array([full.y.mean(), corr.x.y, corr.y.z, cov.x.y / cov.x.x])


def test_the_trial_effect_moves_by_the_known_amount():
    df = load("btheb")
    effects = [
        bm.fiml(df, mechanism=bm.Shift("bdi.8m", delta, df.treatment == 1), robust=False).estimate(
            EFFECT
        )
        for delta in (0, 1)
    ]
    assert effects[0][["estimate", "se"]].round(3).tolist() == [-1.541, 2.099]
    assert round(effects[1]["estimate"] - effects[0]["estimate"], 3) == 0.483


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mar", "covariates", "selection", "censored"])
def test_delta_zero_is_mar(name):
    df, options = scenario(name)
    others = [options.pop("mechanism")] if "mechanism" in options else []
    for verb in (bm.fiml, lambda *args, **more: bm.fit(*args, seed=1, **more)):
        plain = verb(df, mechanism=others, **options)
        zero = verb(df, mechanism=[bm.Shift("z", 0), *others], **options)
        pd.testing.assert_frame_equal(zero.summary(), plain.summary(), rtol=1e-4, atol=1e-5)


def test_fiml_equals_the_moments_of_shifted_imputations():
    rng = np.random.default_rng(1)
    df, _, _ = shifted_population("dropout", rng, 3000)
    half = np.arange(3000) < 1500
    mechanism = [bm.Shift(["y", "z"], 2, half), bm.Shift("y", -1, ~half)]
    ml, frames = (
        bm.fiml(df, mechanism=mechanism),
        bm.fit(df, mechanism=mechanism, seed=1).impute(60),
    )
    for ours, theirs in (
        (ml.mean, [each.mean() for each in frames]),
        (ml.cov, [each.cov(ddof=0) for each in frames]),
    ):
        error = np.abs(np.mean(theirs, axis=0) - ours)
        # The prior adds a difference of order 1 / n.
        assert np.all(error < MCSES * np.std(theirs, axis=0) / np.sqrt(60) + 10 / 3000)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The sampler did not")  # short chains are enough for coverage
@pytest.mark.parametrize("design", ["cut-off", "dropout", "one arm"])
def test_intervals_cover_and_are_no_wider_than_they_need_be(design):
    rng, truth, runs = np.random.default_rng(1), true_values(design), 200
    found = np.empty((runs, len(TARGETS), 3))
    for run in range(runs):
        df, _, mechanism = shifted_population(design, rng, 400)
        fit = bm.fit(df, mechanism=mechanism, sampler=bm.Sampler(450, 1), seed=run)
        ml = bm.fiml(df, mechanism=mechanism)
        for k, target in enumerate(TARGETS):
            (lower, upper), point = (
                np.quantile(fit.draws(target), [0.025, 0.975]),
                ml.estimate(target),
            )
            found[run, k] = lower < truth[k] < upper, point["estimate"], point["se"]
    covered, estimates, errors = np.moveaxis(found, -1, 0)
    assert (np.abs(covered.mean(axis=0) - 0.95) < MCSES * np.sqrt(0.95 * 0.05 / runs)).all()
    ratio = errors.mean(axis=0) / estimates.std(axis=0)
    assert (np.abs(np.log(ratio)) < MCSES / np.sqrt(2 * runs)).all()


def test_the_true_delta_recovers_what_mar_misses():
    df, _, mechanism = shifted_population("cut-off", np.random.default_rng(1), 3000)
    fit, mar = bm.fit(df, mechanism=mechanism, seed=1), bm.fit(df, seed=1)
    for target, truth in zip(TARGETS[:2], true_values("cut-off"), strict=False):
        assert_recovers(fit.draws(target), truth, naive=mar.draws(target).mean())


@pytest.mark.slow
def test_only_the_chosen_cells_move_and_by_delta():
    df = load("btheb").set_axis(np.arange(100)[::-1])
    where = (df.treatment == 1).sort_index()  # aligned by label, not by position
    plain = bm.fit(df, seed=1).missing()
    moved = bm.fit(df, mechanism=bm.Shift("bdi.8m", -5, where), seed=1).missing()
    chosen = (plain["column"] == "bdi.8m") & where[plain["row"]].to_numpy()
    expected = (plain["mean"] - 5 * chosen).clip(lower=0)  # the score's least value
    np.testing.assert_allclose(moved["mean"], expected, atol=1e-9)


def test_a_prior_on_delta_adds_its_variance():
    df = normal_table(np.random.default_rng(1), 4000, "xy")
    df.loc[:999, "y"] = np.nan
    fixed, uncertain = (
        bm.fit(df, mechanism=bm.Shift("y", delta), seed=1).draws(bm.Mean("y"))
        for delta in (1, bm.Normal(1, 2))
    )
    assert_mean(uncertain, fixed.mean())
    assert_mean((uncertain - fixed.mean()) ** 2, fixed.var() + (0.25 * 2) ** 2)


def test_a_huge_shift_in_ten_rows_still_gives_correlation_matrices():
    fit = bm.fit(bm.example("aptitude"), mechanism=bm.Shift("test", -500), seed=1)
    assert np.linalg.eigvalsh(fit.idata.posterior["corr"].to_numpy()).min() > -1e-9
