"""`Dropout` on wide columns, and a delta that grows over the waves."""

import numpy as np
import pandas as pd
import pytest

import bayes_missing as bm
from testing.structural import growth

pytestmark = pytest.mark.filterwarnings("ignore::bayes_missing.errors.Caution")

WAVES = ["y1", "y2", "y3", "y4"]


def with_dropout(rows, seed):
    """High values leave. Returns the case, its table, and the slope per observed SD."""
    rng = np.random.default_rng(seed)
    case = growth(rows, rng)
    data, stays = case.complete.copy(), np.ones(rows, bool)
    for last, wave in zip(WAVES, WAVES[1:], strict=False):
        index = 1.6 + 0.2 * case.complete[last] - 0.6 * case.complete[wave]
        stays &= (index + rng.standard_normal(rows) > 0).to_numpy()
        data.loc[~stays, wave] = np.nan
    return case, data, -0.6 * np.nanstd(data[WAVES])


@pytest.mark.slow
def test_the_true_slope_gives_back_the_curve():
    case, data, slope = with_dropout(5000, 1)
    data.loc[(data.index % 20 == 0) & data["y3"].notna(), "y2"] = np.nan
    found = bm.fiml(data, model=case.model, mechanism=bm.Dropout(slope, WAVES)).parameters()
    errors = (found["estimate"] - pd.Series(case.truth)).dropna() / found["se"]
    assert errors.abs().max() < 4
    under_mar = bm.fiml(data, model=case.model).parameters().loc["s ~ 1"]
    assert under_mar["estimate"] < case.truth["s ~ 1"] - 8 * under_mar["se"]


@pytest.mark.slow
@pytest.mark.parametrize("is_structural", [True, False])
def test_a_sweep_of_dropout_starts_from_mar_and_follows_fiml(is_structural, tmp_path):
    case, data, _ = with_dropout(200, 2)
    arguments = {"model": case.model} if is_structural else {"columns": WAVES}
    target = bm.Param("s ~ 1") if is_structural else bm.Mean("y4")
    settings = {"sampler": bm.Sampler(200, 2), "seed": 1}
    table = bm.sensitivity(
        data, bm.Dropout([-1, 0], WAVES), target=target, **arguments, **settings
    ).table
    assert table["fiml"][1] == pytest.approx(
        bm.fiml(data, **arguments).estimate(target)["estimate"], 1e-5
    )
    assert table["fiml"][0] > table["fiml"][1] + table["fiml_se"][1]
    assert ((table["median"] - table["fiml"]).abs() < 0.4 * table["fiml_se"]).all()
    fit = bm.fit(data, mechanism=bm.Dropout(-1, WAVES), **arguments, **settings)
    assert "the chance of staying" in " ".join(str(bm.load(fit.save(tmp_path / "fit.nc"))).split())
    assert fit.impute(2)[0]["y4"].notna().all()


def test_multiples_are_a_shift_of_each_wave():
    case, data, _ = with_dropout(300, 3)
    data.loc[data["treated"] == 0, "y2"] = case.complete["y2"]
    growing = bm.Shift(WAVES[1:], 0.5, multiples={"y3": 2, "y4": 3})
    apart = [bm.Shift(name, 0.5 * k) for k, name in enumerate(WAVES[1:], 1)]
    found, expected = (bm.fiml(data, WAVES, group="treated", mechanism=x) for x in (growing, apart))
    pd.testing.assert_frame_equal(found.estimates(), expected.estimates())


@pytest.mark.slow
def test_one_sweep_takes_a_growing_delta(tmp_path):
    case, data, _ = with_dropout(300, 3)
    growing, target = bm.Shift(WAVES[1:], [0, 1], multiples={"y3": 2, "y4": 3}), bm.Param("s ~ 1")
    settings = {"model": case.model, "sampler": bm.Sampler(200, 2), "seed": 1}
    table = bm.sensitivity(data, growing, target=target, **settings).table
    apart = [bm.Shift(name, k) for k, name in enumerate(WAVES[1:], 1)]
    expected = bm.fiml(data, model=case.model, mechanism=apart).estimate(target)["estimate"]
    assert table["fiml"][1] == pytest.approx(expected, 1e-6)
    fit = bm.fit(data, mechanism=growing.with_value(1.0), **settings)
    assert bm.load(fit.save(tmp_path / "fit.nc")).mechanism[0].multiples == growing.multiples
