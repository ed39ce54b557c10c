import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import ndtri

import bayes_missing as bm
from testing.datasets import load

N = 20_000
FULL = bm.simulate(N, 0.5, mean=[0, 50, 0], sd=[2, 10, 1], columns=["x", "y", "z"], seed=1)
DESIGNS = {"mcar": {}, "mar": {}, "cutoff": {}, "selection": {"slope": -1}, "shift": {"delta": 5}}


@pytest.mark.parametrize("rate", [0.01, 0.3, 0.9])
@pytest.mark.parametrize("mechanism", DESIGNS)
def test_the_expected_rate_is_exact_and_nothing_else_changes(mechanism, rate):
    given = FULL.copy()
    made = bm.ampute(given, ["y", "z"], rate, mechanism, seed=1, truth=True, **DESIGNS[mechanism])
    assert_allclose(made.probability.mean(), rate, rtol=1e-9)
    assert_allclose(
        made.data.isna().mean(), [0, rate, rate], atol=4 * (rate * (1 - rate) / N) ** 0.5
    )
    assert_frame_equal(made.data.fillna(FULL), FULL)
    assert_frame_equal(given, FULL)


@pytest.mark.parametrize(("mechanism", "slope"), [("mar", None), ("selection", -1.5)])
def test_a_probit_regression_finds_the_stated_coefficients(mechanism, slope):
    made = bm.ampute(FULL, "y", 0.4, mechanism, by={"x": 0.7}, slope=slope, seed=1, truth=True)
    terms = sm.add_constant((FULL - made.data.mean()) / made.data.std())
    probit = sm.Probit(made.data["y"].notna(), terms).fit(disp=False)
    assert (abs(probit.params - [0, 0.7, slope or 0, 0]) < 4 * probit.bse).iloc[1:].all()
    if slope:
        sure = made.probability["y"].between(1e-6, 1 - 1e-6)
        exact = np.linalg.lstsq(terms[sure], -ndtri(made.probability["y"][sure]))[0]
        assert made.mechanism == [bm.Selection("y", made.mechanism[0].slope, predictors=["x"])]
        assert made.mechanism[0].slope == pytest.approx(exact[2])
        assert exact[2] == pytest.approx(slope, rel=4 / np.sqrt(2 * 0.6 * N))


def test_a_cutoff_reproduces_the_aptitude_example():
    df = load("aptitude")
    assert_frame_equal(bm.ampute(df.fillna(0), "test", 0.4, "cutoff", by="IQ"), df)


def test_ties_on_the_cutoff_share_the_remainder():
    df = pd.DataFrame({"grade": [3, 2, 2, 2, 2, 1], "y": range(6)})
    made = bm.ampute(df, "y", 0.5, "cutoff", truth=True)
    assert list(made.probability["y"]) == [0, 0.5, 0.5, 0.5, 0.5, 1]


def test_shifted_values_lie_delta_from_their_mar_prediction():
    made = bm.ampute(FULL, "y", 0.4, "shift", by="x", delta=-5, seed=1, truth=True)
    terms = sm.add_constant(FULL[["x"]].assign(gap=1.0 * made.data["y"].isna()))
    ols = sm.OLS(made.complete["y"], terms).fit()
    assert abs(ols.params["gap"] + 5) < 4 * ols.bse["gap"] < 1
    assert [(each.column, each.delta) for each in made.mechanism] == [("y", -5)]


def test_a_seed_shared_with_the_data_does_not_tie_the_gaps_to_the_values():
    df = pd.DataFrame({"y": np.random.default_rng(1).random(N)})
    kept = bm.ampute(df, "y", 0.5, seed=1)["y"].dropna()
    assert abs(kept.mean() - 0.5) < 4 * kept.sem()


def test_any_index_and_dtype_survive():
    df = pd.DataFrame({0: [True, False] * 10, "s": list("ab") * 10}, index=[7] * 20)
    amputed = bm.ampute(df, [0, "s"], 0.5, seed=1)
    assert list(amputed.dtypes) == ["boolean", "str"]
    assert amputed.index.equals(df.index)
    assert amputed.isna().any().all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rate": 30}, "share"),
        ({"mechanism": "mnar"}, "one of"),
        ({"columns": "w"}, "no column 'w'"),
        ({"data": FULL.to_numpy()}, "DataFrame"),
        ({"data": FULL.mask(FULL > 70)}, "already has gaps"),
        ({"by": "x"}, "takes no `by`"),
        ({"mechanism": "mar", "slope": 1}, "use 'selection'"),
        ({"mechanism": "mar", "by": "y"}, "stay complete"),
        ({"mechanism": "mar", "by": {"x": "high"}}, "weight"),
        ({"mechanism": "mar", "columns": list(FULL)}, "depend on"),
        ({"mechanism": "mar", "data": FULL.assign(x=1)}, "vary"),
        ({"mechanism": "selection"}, "`slope`"),
        ({"mechanism": "selection", "slope": 9, "data": FULL > 40, "rate": 0.5}, "no spread"),
        ({"mechanism": "shift", "delta": 1}, "truth=True"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(bm.DataError, match=message):
        bm.ampute(**{"data": FULL, "columns": "y", "rate": 0.3} | change)
