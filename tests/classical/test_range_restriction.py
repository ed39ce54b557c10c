import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayes_missing as bm
from testing.datasets import EXPECTED, load


@pytest.mark.parametrize("name", ["aptitude", "mroz"])
def test_pearson_lawley_is_fiml_when_one_column_has_gaps(name):
    df = load(name)
    pool = df.dropna(axis=1).iloc[:, ::-1].cov(ddof=0)
    corrected = bm.pearson_lawley(df.dropna().cov(ddof=0).iloc[::-1], pool)
    assert list(corrected) == list(corrected.index) == list(df)
    assert_allclose(corrected, EXPECTED[name]["fiml"]["cov"], rtol=1e-7, atol=1e-9)


def test_thorndike_is_pearson_lawley_for_two_variables():
    df = load("aptitude")[["IQ", "test"]]
    kept = df.dropna()
    cov = bm.pearson_lawley(kept.cov(), df[["IQ"]].cov()).to_numpy()
    r = bm.thorndike(kept.corr().iloc[0, 1], kept["IQ"].std(), df["IQ"].std())
    assert r == pytest.approx(cov[0, 1] / np.sqrt(cov[0, 0] * cov[1, 1]))


@pytest.mark.parametrize(("r", "corrected"), [(0, 0), (-1, -1), (0.5, 2 / np.sqrt(7))])
def test_thorndike_by_hand(r, corrected):
    assert bm.thorndike(r, sd_selected=5, sd_pool=10) == pytest.approx(corrected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((1.2, 1, 2), "`r`"), ((0.3, 0, 2), "sd_selected"), ((0.3, 1, np.nan), "sd_pool")],
)
def test_thorndike_names_bad_input(arguments, message):
    with pytest.raises(bm.DataError, match=message):
        bm.thorndike(*arguments)


def labelled(rows, names="xy"):
    return pd.DataFrame(rows, index=list(names), columns=list(names))


@pytest.mark.parametrize(
    ("selected", "pool", "message"),
    [
        (np.eye(2), labelled([[2]], "x"), "square DataFrame"),
        (labelled(np.eye(2)), labelled([[2]], "z"), "'z'"),
        (labelled(np.eye(2)), labelled([[0]], "x"), "positive variances"),
        (labelled([[1, "?"], [0, 1]]), labelled([[2]], "x"), "finite numbers"),
        (labelled([[1, 0], [0.5, 1]]), labelled([[2]], "x"), "symmetric"),
        (labelled([[1, 2], [2, 1]]), labelled([[2]], "x"), "semi-definite"),
        (labelled(np.ones((2, 2))), labelled(np.eye(2)), "collinear"),
    ],
)
def test_pearson_lawley_names_bad_input(selected, pool, message):
    with pytest.raises(bm.DataError, match=message):
        bm.pearson_lawley(selected, pool)
