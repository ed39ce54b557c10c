"""`group=` with `multilevel=`: groups of whole clusters."""

import numpy as np
import pandas as pd
import pytest

import bayes_missing as bm
from testing.survey import SHORT
from testing.two_levels import Schools

pytestmark = pytest.mark.filterwarnings("ignore::bayes_missing.errors.Caution")

ROLES = {"group": "arm", "multilevel": "school"}
GAP = bm.ICC("y", group="a") - bm.ICC("y", group="b")


@pytest.fixture(scope="module")
def trial():
    rng = np.random.default_rng(0)
    first, second = Schools(40, 0.25).draw(rng), Schools(60, 0.5).draw(rng)
    second = second.assign(school=second["school"] + 40, y=second["y"] + 1)
    return pd.concat([first.assign(arm="a"), second.assign(arm="b")], ignore_index=True)


@pytest.fixture(scope="module")
def ml(trial):
    return bm.fiml(trial, **ROLES)


@pytest.fixture(scope="module")
def fit(trial):
    return bm.fit(trial, sampler=SHORT, seed=1, **ROLES)


def test_each_group_is_its_own_fit_and_their_variances_add(trial, ml):
    apart = {
        arm: bm.fiml(rows, ["x", "y", "z"], multilevel="school")
        for arm, rows in trial.groupby("arm")
    }
    np.testing.assert_allclose(ml.groups["a"].by_level(), apart["a"].by_level())
    a, b = (each.estimate(bm.ICC("y")) for each in apart.values())
    expected = [a["estimate"] - b["estimate"], np.hypot(a["se"], b["se"])]
    assert list(ml.estimate(GAP)[["estimate", "se"]]) == pytest.approx(expected, rel=1e-4)
    assert ml.loglik == pytest.approx(apart["a"].loglik + apart["b"].loglik)
    assert ml.selection.empty


def test_the_distance_between_the_groups_lies_between_everyones_clusters(ml):
    a, b = ml.groups.values()
    within = 0.4 * a.within.sd**2 + 0.6 * b.within.sd**2
    between = 0.4 * a.between.sd**2 + 0.6 * b.between.sd**2 + 0.24 * (a.mean - b.mean) ** 2
    np.testing.assert_allclose(ml.within.sd**2, within)
    np.testing.assert_allclose(ml.between.sd**2, between)
    assert ml.icc["y"] == pytest.approx(between["y"] / (between["y"] + within["y"]))
    variance = (0.4 * a.mean_se) ** 2 + (0.6 * b.mean_se) ** 2 + 0.0024 * (a.mean - b.mean) ** 2
    np.testing.assert_allclose(ml.mean_se**2, variance, rtol=1e-3)


def test_a_group_on_the_boundary_leaves_the_others_their_errors(trial):
    means = trial.groupby("school")["x"].transform("mean")
    ml = bm.fiml(trial.assign(x=trial["x"] - means * (trial["arm"] == "a")), **ROLES)
    assert not ml.converged
    assert any("In group 'a': The between variance of 'x'" in str(note) for note in ml.warnings)
    assert ml.estimate(bm.ICC("x", group="a"))["estimate"] == pytest.approx(0, abs=1e-12)
    own = ml.groups["b"].estimate(bm.Corr("x", "y", level="between"))
    np.testing.assert_allclose(
        ml.estimate(bm.Corr("x", "y", group="b", level="between")), own, 1e-4
    )


def test_the_posterior_agrees_with_fiml(fit, ml):
    for posterior, peak in ((fit.by_level(), ml.by_level()), (fit.by_group(), ml.by_group())):
        assert ((posterior["estimate"] - peak["estimate"]).abs() < 0.75 * peak["se"]).all()
    assert fit.estimate(GAP)["sd"] == pytest.approx(ml.estimate(GAP)["se"], rel=0.15)
    assert fit.regress("y ~ x", level="between").overall.notna().all(axis=None)


def test_imputations_keep_the_groups_apart(trial, fit):
    copies = fit.impute(5)
    assert copies[0].mask(trial.isna()).equals(trial)
    assert (copies[0].groupby("school")["z"].nunique() == 1).all()
    means = pd.concat(copies).groupby("arm")["y"].mean()
    assert list(means) == pytest.approx([each.mean["y"] for each in fit.groups.values()], abs=0.1)


@pytest.mark.slow
def test_a_shift_acts_on_one_group(trial, fit):
    gap, treated = bm.Mean("y", group="b") - bm.Mean("y", group="a"), trial["arm"] == "b"
    sweep = fit.sensitivity(bm.Shift("y", [-1, 0], where=treated), target=gap)
    share = trial["y"].isna()[treated].mean()
    assert sweep.table["median"].diff().iloc[-1] == pytest.approx(share, abs=0.02)


def test_it_is_saved(fit, tmp_path):
    loaded = bm.load(fit.save(tmp_path / "fit.nc"))
    assert isinstance(loaded, bm.Fit)
    np.testing.assert_allclose(loaded.draws(GAP), fit.draws(GAP))
    assert loaded.idata["posterior"]["group_icc"].shape == (2, 1000, 2, 3)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        (
            {"arm": lambda d: d.index % 2},
            {},
            "'arm' varies within 100 clusters.*`cluster='school'`",
        ),
        ({"arm": lambda d: d["school"] < 2}, {}, "In group True: .* at least 3"),
        ({"x": lambda d: d["x"].mask(d["arm"] == "a", d["school"])}, {}, "'a': 'x' never varies"),
        (
            {"x": lambda d: 1 * (d["x"] > 0)},
            {"types": {"x": bm.Binary()}},
            "categorical column 'x'",
        ),
    ],
)
def test_what_does_not_compose_is_refused(trial, changes, options, message):
    with pytest.raises(bm.DataError, match=message):
        bm.fit(trial.assign(**changes), **ROLES, **options)
