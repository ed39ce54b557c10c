"""Every hard case gives its stated outcome, through both verbs."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest

import bayes_missing as bm

FOLDER = Path(__file__).parents[1] / "cases"
CASES = json.loads((FOLDER / "expected.json").read_text())


def attempt(verb, case, **more):
    """The result or None, and all that the user was told."""
    options = case.get("options", {})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            data = bm.read(FOLDER / case["file"], na_values=options.get("na_values"))
            result = verb(data, columns=options.get("columns"), **more)
        except bm.DataError as error:
            return None, str(error).lower()
    return result, " ".join(str(each.message) for each in caught).lower()


def assert_told(case, told):
    assert [name for name in case["names"] if name.lower() not in told] == []


def stored(case, key):
    return np.array(case[key], float)


def test_no_case_is_lost():
    assert len(CASES) == 42


@pytest.mark.parametrize("name", CASES)
def test_fiml(name):
    case = CASES[name]
    ml, told = attempt(bm.fiml, case, robust=False)
    if case["outcome"] == "refuse" or (ml is None and case.get("may_refuse")):
        assert ml is None
        assert_told(case, told)
        return
    if case.get("must_warn") or case["outcome"] == "not_identified":
        assert_told(case, told)
    assert ml.columns == case["columns"]
    sd = stored(case, "sd")
    np.testing.assert_allclose(ml.sd, sd, rtol=1e-5)
    np.testing.assert_allclose((ml.mean - stored(case, "mean")) / sd, 0 * sd, atol=1e-5)
    np.testing.assert_allclose(ml.corr, stored(case, "corr"), atol=1e-5)
    assert ml.loglik == pytest.approx(case["loglik"], abs=1e-4)
    if "se_mean" in case:
        np.testing.assert_allclose(ml.mean_se, case["se_mean"], rtol=1e-4)
    for number in (*case.get("bounds", ()), *([case["abs_corr"]] if "modes" in case else ())):
        assert f"{number:.3f}".removesuffix(".000") in told


@pytest.mark.parametrize(
    "name",
    [
        "strong_predictor", "tiny_scale", "mixed_scales", "huge_offset", "slow_em", "empty_rows",
        "few_complete_rows", "no_complete_rows", "near_collinear",
        "never_together", "skip_pattern", "two_modes",
    ],
)  # fmt: skip
def test_posterior_converges_around_the_answer_and_withholds_the_same_numbers(name):
    case = CASES[name]
    fit, told = attempt(bm.fit, case, seed=1)
    assert fit.diagnostics.ok
    assert_told(case, told)
    pairs = stored(case, "corr")[np.triu_indices(len(case["columns"]), 1)]
    answer, table = np.r_[stored(case, "mean"), stored(case, "sd"), pairs], fit.summary()
    np.testing.assert_array_equal(table["median"].isna(), np.isnan(answer))
    np.testing.assert_array_equal(table["identified"], ~np.isnan(answer))
    assert table[["lower", "upper"]].notna().all(axis=None)
    assert not ((answer < table["lower"]) | (answer > table["upper"])).any()


def test_posterior_of_a_pair_never_together_fills_its_bounds():
    fit, _ = attempt(bm.fit, CASES["never_together"], prior=bm.Prior(), seed=1)
    lower, upper = fit.summary().loc["corr[form_a, form_b]", ["lower", "upper"]]
    assert lower < 0
    assert upper > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("name", ["skip_pattern", "never_together"])
def test_cells_that_the_data_cannot_predict_have_no_mean(name):
    fit, _ = attempt(bm.fit, CASES[name], seed=1)
    assert fit.missing()["mean"].isna().all()


def test_posterior_refuses_a_sum_score():
    fit, told = attempt(bm.fit, CASES["sum_score"], seed=1)
    assert fit is None
    assert "'total' is an exact linear function" in told


def test_posterior_exists_with_more_columns_than_rows():
    case = CASES["more_columns_than_rows"]
    fit, told = attempt(bm.fit, case, seed=1)
    assert fit.diagnostics.ok
    assert_told(case, told)
    assert fit.compare()["fiml"].isna().all()


def test_patterns_that_differ_past_column_64_stay_apart():
    case = CASES["many_columns"]
    assert len(attempt(bm.patterns, case)[0].table) == case["n_patterns"]
