"""FIML against stored answers from lavaan, norm and survival, and its invariances."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import t

import bayes_missing as bm
from bayes_missing.errors import NoMaximumError
from testing.datasets import EXPECTED, load
from testing.montecarlo import normal_table, with_gaps

SETS = ["aptitude", "airquality", "airquality6", "nhanes", "bfi", "mroz", "btheb", "affairs"]


@pytest.mark.parametrize("name", SETS)
def test_matches_the_reference(name):
    ml, stored = bm.fiml(load(name), robust=False), EXPECTED[name]["fiml"]
    sd = np.sqrt(np.diag(stored["cov"]))
    np.testing.assert_allclose((ml.mean - stored["mean"]) / sd, 0, atol=1e-7)
    np.testing.assert_allclose((ml.cov.to_numpy() - stored["cov"]) / np.outer(sd, sd), 0, atol=1e-7)
    np.testing.assert_allclose(ml.corr, stored["corr"], atol=1e-7)
    np.testing.assert_allclose(ml.mean_se, stored["mean_se"], rtol=1e-5)
    np.testing.assert_allclose(ml.corr_se, stored["corr_se"], rtol=1e-5)
    np.testing.assert_allclose(
        ml.summary()["fmi"][: len(sd)], EXPECTED[name]["fmi_mean"], atol=1e-5
    )
    assert (ml.loglik, ml.n) == (pytest.approx(stored["loglik"], rel=1e-8), stored["n"])
    assert ml.converged
    # Ozone really is a curved function of the weather, but its gaps go only with the month.
    expected = [bm.AssumptionWarning] if "Month" in ml.mean else []
    assert [type(each) for each in ml.warnings] == expected


@pytest.mark.parametrize(
    ("name", "key"),
    [(name, "regression") for name in ("aptitude", "airquality", "nhanes", "btheb")]
    + [("btheb", "regression_no_auxiliary")],
)
def test_regression_matches_lavaan(name, key):
    stored = EXPECTED[name][key]
    columns = [stored["formula"].split()[0], *stored["terms"][1:], *stored["auxiliary"]]
    table = bm.fiml(load(name), columns, robust=False).regress(stored["formula"])
    assert list(table.index) == stored["terms"]
    np.testing.assert_allclose(table["estimate"], stored["estimate"], rtol=1e-6)
    np.testing.assert_allclose(table["se"], stored["se"], rtol=1e-4)
    assert table.sigma == pytest.approx(stored["sigma"], rel=1e-7)


def test_correlation_intervals_are_symmetric_in_fishers_z():
    row = bm.fiml(load("aptitude")).parameters(prob=0.9).loc["corr[IQ, test]"]
    half = t.ppf(0.95, row["df"]) * row["se"] / (1 - row["estimate"] ** 2)
    ends = np.arctanh(row[["lower", "upper"]].astype(float)) - np.arctanh(row["estimate"])
    np.testing.assert_allclose(ends, [-half, half], rtol=1e-6)


@settings(max_examples=15)
@given(
    st.integers(0, 2**31),
    st.lists(st.floats(-9, 9), min_size=4, max_size=4),
    st.permutations(range(4)),
)
def test_rescaling_shifting_and_reordering_change_nothing_else(seed, powers, order):
    rng = np.random.default_rng(seed)
    df = with_gaps(rng, normal_table(rng, 80, "wxyz"))
    scale = pd.Series(10.0 ** np.array(powers) * [1, -1, 1, 1], df.columns)
    moved = ((df + 1000) * scale).iloc[rng.permutation(80), order]
    plain, other = bm.fiml(df), bm.fiml(moved)
    names, signs = list(df), np.outer(np.sign(scale), np.sign(scale))
    np.testing.assert_allclose(other.corr.loc[names, names] * signs, plain.corr, atol=1e-7)
    np.testing.assert_allclose(other.corr_se.loc[names, names], plain.corr_se, rtol=1e-4)
    np.testing.assert_allclose(other.mean[names] / scale - 1000, plain.mean, atol=1e-7)
    np.testing.assert_allclose(other.mean_se[names] / scale.abs(), plain.mean_se, rtol=1e-5)
    assert other.loglik + df.count() @ np.log(scale.abs()) == pytest.approx(plain.loglik)


def test_one_column_gives_its_sample_moments():
    ml = bm.fiml(pd.DataFrame({"y": [1.0, 2, 6, 3]}), robust=False)
    assert (ml.mean["y"], ml.sd["y"]) == pytest.approx((3, np.sqrt(3.5)))
    assert ml.mean_se["y"] == pytest.approx(np.sqrt(3.5 / 4))


def test_blocks_never_seen_together_lose_only_their_cross_correlations():
    df = normal_table(np.random.default_rng(1), 400, "xabcd")
    df.loc[:199, ["a", "b"]] = df.loc[200:, ["c", "d"]] = np.nan
    with pytest.warns(bm.IdentificationWarning, match="'b' and 'd' are never observed"):
        ml = bm.fiml(df)
    lost = ml.summary().query("not identified").index
    assert list(lost) == ["corr[a, c]", "corr[a, d]", "corr[b, c]", "corr[b, d]"]
    alone = bm.fiml(df[["x", "a", "b"]])
    np.testing.assert_allclose(ml.corr_se.loc["a", "b"], alone.corr_se.loc["a", "b"], rtol=1e-4)
    assert ml.regress("a ~ x + c")["estimate"].isna().all()
    assert ml.regress("a ~ x + b")["estimate"].notna().all()
    assert np.isnan(ml.estimate(bm.Corr("a", "b", given=["c"]))["estimate"])


def test_a_column_seen_in_only_two_of_three_groups_is_not_identified():
    rng = np.random.default_rng(1)
    df = normal_table(rng, 150, "xy").assign(site=np.repeat(["a", "b", "c"], 50))
    df.loc[100:, "y"] = np.nan
    with pytest.warns(bm.IdentificationWarning, match=r"mean\[y\]"):
        ml = bm.fiml(df, covariates=["site"])
    assert ml.mean.isna().tolist() == [False, True]
    assert np.isfinite(ml.estimate(bm.Corr("x", "y", given="site"))["estimate"])


def test_an_unbounded_likelihood_is_refused_and_the_posterior_still_given():
    df = normal_table(np.random.default_rng(1), 40, "wxyz")
    df.loc[3:, "z"] = np.nan
    with pytest.raises(NoMaximumError, match="only 3 rows have all of them"):
        bm.fiml(df)
    with pytest.warns(bm.IdentificationWarning, match="FIML does not exist"):
        table = bm.fit(df, seed=1).compare()
    assert table["fiml"].isna().all()
    assert table["median"].notna().all()
    assert table["note"].str.contains("FIML does not exist").all()


@pytest.mark.slow
def test_pairs_that_no_correlation_matrix_can_join_have_no_maximum():
    rng = np.random.default_rng(1)
    parts = [
        normal_table(rng, 60, names, r) for names, r in (("ab", 0.9), ("bc", 0.9), ("ac", -0.9))
    ]
    with pytest.raises(NoMaximumError):
        bm.fiml(pd.concat(parts))
