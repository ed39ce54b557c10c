"""What the one imputer does for every kind of model."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayes_missing as bm
from testing.montecarlo import MCSES

QUICK = {"sampler": bm.Sampler(chains=2, draws=200), "seed": 1}
NOMINAL = {"types": {"region": bm.Nominal()}}

pytestmark = pytest.mark.filterwarnings("ignore::bayes_missing.errors.Caution")


def pooled(values):
    """The mean of each imputation's values, with its standard error."""
    means, variances = zip(*((v.mean(), v.var() / len(v)) for v in values), strict=True)
    return bm.pool(estimates=means, variances=variances).iloc[0]


@pytest.fixture(scope="module")
def survey():
    rng, rows = np.random.default_rng(1), 900
    x, region = rng.standard_normal(rows), rng.choice(["east", "north", "west"], rows)
    latent = 0.5 * x + (region == "west") + 0.7 * rng.standard_normal((3, rows))
    complete = pd.DataFrame(
        {
            "region": region,
            "income": (1000 * np.exp(latent[0] + 0.3 * rng.standard_t(3, rows))).round(),
            "a": 1.0 + np.searchsorted([-1, 0, 0.5, 1.5], latent[1]),
            "b": 1.0 + np.searchsorted([-1, 0, 0.5, 1.5], latent[2]),
        }
    )
    return complete.mask(rng.random(complete.shape) < 0.25).assign(x=x), complete


@pytest.fixture(scope="module")
def fit(survey):
    return bm.fit(survey[0], **NOMINAL, **QUICK)


@pytest.fixture(scope="module")
def frames(fit):
    return fit.impute(10)


def test_a_nominal_column_leaves_the_others_their_donors(survey, fit, frames):
    summary, complete = frames.summary, survey[1]
    assert list(summary.index) == ["region", "income", "a", "b"]
    assert list(summary["cells"]) == list(10 * survey[0].isna().sum()[:4])
    assert list(summary["matched"] == summary["cells"]) == [False, True, True, True]
    assert pd.concat(frames)["income"].between(1, 2 * survey[0]["income"].max()).all()
    # A standard error from ten imputations is itself off by about a tenth.
    found = pooled([frame.query("region == 'west'")["a"] for frame in fit.impute(40)])
    truth = complete.query("region == 'west'")["a"].mean()
    assert abs(found["estimate"] - truth) < MCSES * found["se"] < 0.4


def test_an_outcome_models_draws_stay_within_reach(survey):
    fit = bm.fit(survey[0], outcome="a ~ x", **NOMINAL, **QUICK)
    assert pd.concat(fit.impute(20))["income"].max() < 2 * survey[0]["income"].max()


def test_table_one_averages_the_imputations(frames):
    table, stacked = frames.describe(by="region"), pd.concat(frames)
    assert list(table) == ["All", "region: east", "region: north", "region: west", "Imputed"]
    west = stacked.query("region == 'west'")
    assert table.loc[("N", ""), "region: west"] == f"{len(west) / 10:.0f}"
    assert table.loc[("x", "mean (SD)"), "region: west"].startswith(f"{west['x'].mean():.3f} (")
    shares = frames.describe(["region"]).loc[("region", "west"), "All"]
    assert shares == f"{len(west) / 10:.0f} ({len(west) / len(stacked):.1%})"


def test_the_words_and_the_figure_are_of_what_was_delivered(frames):
    assert "For income, a and b, each draw was replaced" in frames.methods
    assert "10 data sets of 900 rows" in frames.methods
    assert "nominal" in str(frames)
    imputed = frames.plot(["a"]).axes[0].patches[1].get_data().values
    gaps = frames.original["a"].isna()
    shares = pd.concat([frame["a"][gaps] for frame in frames]).value_counts(normalize=True)
    np.testing.assert_allclose(imputed, shares.sort_index())
    assert pickle.loads(pickle.dumps(frames)).methods == frames.methods


def test_a_scale_has_its_value_in_the_original_wherever_its_items_do(survey):
    data = survey[0].drop(columns="region")
    frames = bm.fit(data, scales={"s": bm.Scale(["a", "b"])}, **QUICK).impute(2)
    np.testing.assert_array_equal(frames.original["s"], (data["a"] + data["b"]) / 2)


def test_a_censored_cell_is_drawn_from_beyond_its_limit_on_request():
    x, error, chance = np.random.default_rng(1).standard_normal((3, 800))
    y = 0.6 * x + 0.8 * error
    data = pd.DataFrame({"x": x, "y": np.where(chance > 1, np.nan, y.clip(0))})
    fit = bm.fit(data, types={"y": bm.Censored(lower=0)}, **QUICK)
    assert pd.concat(fit.impute(2))["y"].min() == 0
    frames = fit.impute(20, uncensored=True)
    assert all((frame["y"][data["y"] == 0] < 0).all() for frame in frames)
    assert frames[0]["y"][data["y"] > 0].equals(data["y"][data["y"] > 0])
    assert frames.original["y"].count() == (data["y"] > 0).sum()
    found = pooled([frame["y"] for frame in frames])
    assert abs(found["estimate"] - y.mean()) < MCSES * found["se"] < 0.25
    with pytest.raises(bm.DataError, match="needs a Censored column"):
        bm.fit(data, **QUICK).impute(2, uncensored=True)


@pytest.fixture(scope="module")
def births():
    """Only women are asked, and only mothers when they first gave birth."""
    rng, rows = np.random.default_rng(1), 1500
    sex, x = rng.integers(1, 3, rows).astype(float), rng.standard_normal(rows)
    count = np.where(sex == 2, rng.poisson(np.exp(0.3 + 0.4 * x)), np.nan)
    first = np.where(count > 0, (26 - 2 * x + 3 * rng.standard_normal(rows)).round(), np.nan)
    complete = pd.DataFrame({"sex": sex, "births": count, "first": first})
    is_lost = rng.random(complete.shape) < expit(x - 1.5)[:, None]
    return complete.mask(is_lost).assign(x=x), complete


@pytest.mark.slow
def test_a_skipped_question_stays_empty_in_step_with_its_filter(births):
    data, complete = births
    frames = bm.fit(data, **QUICK).impute(
        10, applies={"first": "births != 0", "births": "sex == 2"}
    )
    for frame in frames:
        assert frame["births"].notna().equals(frame["sex"] == 2)
        assert frame["first"].notna().equals(frame["births"] > 0)
        pd.testing.assert_frame_equal(frame.mask(data.isna()), data)
    for name in ("births", "first"):
        found = pooled([frame[name].dropna() for frame in frames])
        assert abs(found["estimate"] - complete[name].mean()) < MCSES * found["se"]
    # A blank makes a man likelier, which the model alone does not know.
    blank = data["sex"].isna() & data["births"].isna() & data["first"].isna()
    found = pooled([frame["sex"][blank] for frame in frames])
    truth = complete["sex"][blank].mean()
    assert abs(found["estimate"] - truth) < MCSES * found["se"] < 1.5 - truth
    assert frames.summary.loc["births", "cells"] == sum(
        frame["births"].count() - data["births"].count() for frame in frames
    )


@pytest.mark.parametrize(
    ("applies", "cause"),
    [
        ("a == 1", "maps columns"),
        ({"aa": "b == 1"}, "Did you mean 'a'"),
        ({"a": False}, "needs a condition"),
        ({"a": "b > 1", "b": "a > 1"}, "depends on that column itself"),
        ({"income": "b > 1"}, "not modelled"),
    ],
)
def test_a_bad_condition_is_named(survey, applies, cause):
    with pytest.raises(bm.DataError, match=cause):
        bm.fit(survey[0], ["a", "b"], **QUICK).impute(2, applies=applies)


def test_gaps_that_depend_on_the_stratum_leave_a_weighted_mean_unbiased():
    rng, stratum = np.random.default_rng(1), np.repeat(np.arange(4), 400)
    x, weight = rng.standard_normal(1600), np.array([1.0, 4, 2, 1])[stratum]
    y = 0.5 * x + np.array([0, 0, 2, -1])[stratum] + 0.7 * rng.standard_normal(1600)
    is_lost = rng.random(1600) < np.array([0.1, 0.1, 0.7, 0.1])[stratum]
    data = pd.DataFrame({"x": x, "y": np.where(is_lost, np.nan, y), "w": weight, "s": stratum})
    data.loc[:9, ["y", "w"]] = 999.0, 0.0
    frames = bm.fit(data, weights="w", strata="s", **QUICK).impute(20)
    means = [np.average(frame["y"], weights=data["w"]) for frame in frames]
    assert abs(np.mean(means) - np.average(y, weights=data["w"])) < MCSES * np.std(means) < 0.1
    assert (frames[0]["y"][:10] == 999).all()
    assert "the weights (w) and the strata (s) as predictors" in frames.methods


@pytest.mark.parametrize("types", [{}, NOMINAL["types"]])
def test_a_curve_in_what_drives_the_gaps_leaves_the_mean_unbiased(types):
    rng = np.random.default_rng(1)
    x, error = rng.standard_normal((2, 2000))
    y = x + 0.5 * np.abs(x) + 0.5 * error
    region = rng.choice(["east", "north", "west"], 2000)
    data = pd.DataFrame({"x": x, "y": np.where(rng.random(2000) < expit(1.5 * x), np.nan, y)})
    fit = bm.fit(data.assign(region=region), ["x", "y", *types], types=types, **QUICK)
    means = [frame["y"].mean() for frame in fit.impute(20)]
    line = np.polyval(np.polyfit(*data.dropna().T.to_numpy(), 1), x).mean()
    assert abs(np.mean(means) - y.mean()) < MCSES * np.std(means) < abs(line - y.mean())
