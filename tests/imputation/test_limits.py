"""Guessed limits give way to a model that extrapolates. Stated ones, and a column's steps, hold."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes_missing as bm
from testing.montecarlo import MCSES

QUICK = {"sampler": bm.Sampler(chains=2, draws=200), "seed": 1}

pytestmark = pytest.mark.filterwarnings("ignore::bayes_missing.errors.Caution")


def behind_a_cut_off(mean, sd, step, side=1, rows=2000):
    """A table with r = 0.95 and half of y cut off, and the complete y."""
    x, error = np.random.default_rng(1).standard_normal((2, rows))
    y = mean + sd * (0.95 * x + 0.312 * error)
    y = step * (y / step).round() if step else y
    return pd.DataFrame({"x": x, "y": np.where(side * x > 0, y, np.nan)}), y


def pooled_mean(frames, name="y"):
    means, variances = zip(*((f[name].mean(), f[name].sem() ** 2) for f in frames), strict=True)
    return bm.pool(estimates=means, variances=variances).iloc[0]


@pytest.mark.parametrize(
    ("mean", "sd", "step", "side", "model"),
    [
        (10, 2, 1, 1, {}),
        (10, 2, 1, -1, {}),
        (50, 10, 5, 1, {}),
        (8, 10, 0, 1, {}),
        (3, 2, 1, 1, {}),
        (10, 2, 1, 1, {"outcome": "y ~ x"}),
        (10, 2, 1, 1, {"group": "half"}),
    ],
)
def test_a_guessed_limit_gives_way_behind_a_cut_off(mean, sd, step, side, model):
    data, y = behind_a_cut_off(mean, sd, step, side)
    fit = bm.fit(data.assign(half=data.index % 2), ["x", "y"], **model, **QUICK)
    with pytest.warns(bm.AssumptionWarning, match="state the limits in `bounds`"):
        frames = fit.impute(20)
    found = pooled_mean(frames)
    assert (
        abs(found["estimate"] - y.mean()) < MCSES * found["se"] < 0.2 * sd
    )  # clipping moves it further
    assert not step or (pd.concat(frames)["y"] % step == 0).all()


def test_a_stated_limit_holds_behind_a_cut_off():
    data, y = behind_a_cut_off(8, 10, 0)
    with pytest.warns(bm.AssumptionWarning, match="moved to that limit"):
        frames = bm.fit(data, **QUICK).impute(20, bounds={"y": (0, None)})
    assert pd.concat(frames)["y"].min() == 0
    assert frames.summary.loc["y", "moved"] / 20 == pytest.approx((y < 0).sum(), rel=0.1)


@pytest.mark.parametrize(
    "shape",
    [lambda y: y.clip(0), lambda y: np.exp(y), lambda y: y.round().clip(0, 2) + 1],
    ids=["zeros", "lognormal", "rating"],
)
def test_a_floor_that_the_data_show_holds_behind_a_cut_off(shape):
    x, error = np.random.default_rng(1).standard_normal((2, 1000))
    data = pd.DataFrame({"x": x, "y": np.where(x > -0.3, shape(0.7 * x + 0.7 * error), np.nan)})
    imputed = pd.concat(bm.fit(data, **QUICK).impute(5))["y"]
    assert imputed.min() >= np.floor(data["y"].min())


ITEMS = ["gh1", "gh2", "gh3", "gh4"]


@pytest.mark.parametrize(
    ("recode", "model", "options"),
    [
        ({}, {"weights": "pw", "scales": {"gh": bm.Scale(ITEMS, range=(0, 100))}}, {}),
        ({}, {"weights": "pw"}, {"bounds": dict.fromkeys(ITEMS, (0, 100))}),
        ({}, {"outcome": "gh1 ~ gh2"}, {"bounds": dict.fromkeys(ITEMS, (-10, 110))}),
        (
            {25: 0.1, 50: 0.2, 75: 0.3, 100: 0.4},
            {"outcome": "gh1 ~ gh2"},
            {"bounds": {"gh1": (0, 0.4)}},
        ),
        ({25: 33, 50: 33, 75: 67}, {"outcome": "gh1 ~ gh2"}, {"bounds": {"gh1": (0, 100)}}),
    ],
)
def test_values_stay_on_the_steps(recode, model, options):
    data = pd.read_csv(Path(__file__).with_name("steps_a.csv"))
    data[ITEMS] = data[ITEMS].replace(recode)
    frames = bm.fit(data, [*ITEMS, "age"], **model, **QUICK).impute(3, **options)
    assert set(pd.concat(frames)[ITEMS].stack()) == set(data[ITEMS].stack().dropna())


def test_many_steps_are_kept_too():
    data, _ = behind_a_cut_off(500, 100, 10, rows=400)
    assert (pd.concat(bm.fit(data, **QUICK).impute(3))["y"] % 10 == 0).all()


@pytest.mark.parametrize("model", [{}, {"outcome": "Ozone ~ Wind"}, {"multilevel": "Month"}])
def test_the_cells_of_a_positive_column_have_positive_intervals(model):
    data = bm.example("airquality").assign(Month=lambda frame: frame.index // 8)
    cells = bm.fit(data, ["Ozone", "Wind", "Temp"], **model, **QUICK).missing()
    assert (cells["lower"] > 0).all()
    assert (cells["lower"] <= cells["mean"]).all()
    assert (cells["lower"] < cells["upper"]).all()


@pytest.fixture(scope="module")
def smokers():
    rng = np.random.default_rng(1)
    age = rng.integers(18, 80, 400).astype(float)
    smoked = (age * rng.beta(3, 1, 400)).round()
    table = pd.DataFrame(
        {"age": age, "smoked": smoked, "heavily": (smoked * rng.random(400)).round()}
    )
    return table.mask(rng.random(table.shape) < 0.3).assign(x=rng.standard_normal(400))


def test_a_bound_that_is_a_column_holds_whichever_is_imputed(smokers):
    fit = bm.fit(smokers, **QUICK)
    free = pd.concat(fit.impute(5))
    assert (free["smoked"] > free["age"]).any()
    frames = fit.impute(5, bounds={"smoked": (0, "age"), "heavily": (0, "smoked")})
    stacked = pd.concat(frames)
    assert ((stacked["heavily"] <= stacked["smoked"]) & (stacked["smoked"] <= stacked["age"])).all()
    assert (stacked.drop(columns="x") % 1 == 0).all(axis=None)
    pd.testing.assert_frame_equal(frames[0].mask(smokers.isna()), smokers)
    with pytest.raises(bm.DataError, match=r"data row \d+.*`bounds` needs it to be"):
        fit.impute(2, bounds={"smoked": ("age", None)})
    with pytest.raises(bm.DataError, match="Did you mean 'age'"):
        fit.impute(2, bounds={"smoked": (0, "agee")})


def product_table():
    x, z, error, chance = np.random.default_rng(1).standard_normal((4, 300))
    return pd.DataFrame({"x": np.where(chance > 0.5, np.nan, x + 5), "z": z, "y": x * z + error})


def term_warnings(frames):
    return [str(note) for note in frames.warnings if note.code == "derived_term"]


@pytest.mark.parametrize("text", ["x * z", "x**2", "z / x", "exp(x)", "maximum(x, 5)"])
def test_a_derived_curve_points_to_an_outcome_model(text):
    (message,) = term_warnings(bm.fit(product_table(), **QUICK).impute(2, derived={"t": text}))
    assert f'I({text})"' in message


def test_the_recommended_outcome_model_settles_a_derived_product():
    data, derived = product_table(), {"t": "x * z"}
    (message,) = term_warnings(bm.fit(data, **QUICK).impute(2, derived=derived))
    fit = bm.fit(data, outcome=message.split('"')[1], **QUICK)
    frames = fit.impute(20, derived=derived)
    assert not term_warnings(frames)
    slopes = [np.linalg.lstsq(f[["t", "x", "z"]].assign(one=1), f["y"])[0][0] for f in frames]
    assert abs(np.mean(slopes) - 1) < MCSES * fit.regress()["se"].iloc[-1] < 0.4


def test_sums_logs_and_complete_columns_need_no_warning():
    derived = {"a": "x + 2 * z", "b": "log(x / 2)", "c": "z * y"}
    assert not term_warnings(bm.fit(product_table(), **QUICK).impute(2, derived=derived))
