import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import bayes_missing as bm
from testing.datasets import EXPECTED, load

MICE = EXPECTED["nhanes"]["pool"]
Q, U = (
    pd.DataFrame(MICE["inputs"][key], columns=MICE["terms"]) for key in ("estimates", "variances")
)


def test_matches_mice():
    pooled = bm.pool(estimates=Q, variances=U, df_complete=MICE["inputs"]["dfcom"])
    assert list(pooled) == ["estimate", "se", "df", "fmi", "lower", "upper", "p"]
    assert list(pooled.index) == MICE["terms"]
    for name, column in pooled.rename(columns={"lower": "ci_lower", "upper": "ci_upper"}).items():
        assert_allclose(column, MICE["outputs"][name], rtol=1e-8, atol=1e-7)


def test_a_large_sample_has_rubins_degrees_of_freedom():
    pooled = bm.pool(estimates=Q, variances=U)
    assert_allclose(pooled["df"], 4 / np.square(MICE["outputs"]["lambda"]), rtol=1e-8)


def test_imputations_that_agree_give_the_complete_data_answer():
    row = bm.pool(estimates=[2, 2, 2], variances=[4, 4, 4], prob=0.9).iloc[0]
    expected = [2, 2, np.inf, 0, *stats.norm.interval(0.9, 2, 2), 2 * stats.norm.sf(1)]
    assert_allclose(row, expected)


def test_terms_are_matched_by_name_or_else_by_position():
    pooled = bm.pool(estimates=Q, variances=U)
    assert_frame_equal(bm.pool(estimates=Q, variances=U.iloc[:, ::-1]), pooled)
    assert_frame_equal(bm.pool(estimates=Q.to_numpy(), variances=U), pooled)
    assert_frame_equal(bm.pool(estimates=Q.to_dict("records"), variances=U.to_numpy()), pooled)


def test_statsmodels_results_bring_their_terms_and_degrees_of_freedom():
    frames = [load("nhanes").fillna({"bmi": 25 + k, "chl": 180 + 9 * k}) for k in range(3)]
    fits = [smf.ols("chl ~ age + bmi", frame).fit() for frame in frames]
    expected = bm.pool(
        estimates=[fit.params for fit in fits],
        variances=[np.diag(fit.cov_params()) for fit in fits],
        df_complete=22,
    )
    fits[1] = smf.ols("chl ~ bmi + age", frames[1]).fit()
    assert_frame_equal(bm.pool(iter(fits)), expected)
    fits[1] = smf.ols("chl ~ age", frames[1]).fit()
    with pytest.raises(bm.DataError, match="imputation 2 .* 'bmi'"):
        bm.pool(fits)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"variances": None}, "both"),
        ({"results": []}, "either"),
        ({"results": [Q, Q], "estimates": None, "variances": None}, "not DataFrame"),
        ({"estimates": Q[:1], "variances": U[:1]}, "at least 2"),
        ({"variances": U[:4]}, "same shape"),
        ({"variances": U.rename(columns={"age": "Age"})}, "same names"),
        ({"variances": np.ones((5, 3, 3))}, "a column per term"),
        ({"variances": U * [1, -1, 1]}, "'age' are not positive"),
        ({"estimates": Q * [1, 1, np.inf]}, "'bmi'"),
        ({"estimates": Q.set_axis(list("aab"), axis=1)}, "twice"),
        ({"estimates": [Q.loc[0], Q.loc[1][::-1]], "variances": np.ones((2, 3))}, "orders"),
        ({"df_complete": 0}, "df_complete"),
        ({"prob": 95}, "prob"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(bm.DataError, match=message):
        bm.pool(**{"estimates": Q, "variances": U} | change)
