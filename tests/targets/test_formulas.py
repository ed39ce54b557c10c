"""Formulas and partial correlations, against least squares."""

import numpy as np
import pytest

import bayes_missing as bm
from testing.montecarlo import normal_table

NAMES = ["test score", "bdi.8m", "年収（円）", "a+b", "a"]


@pytest.fixture(scope="module")
def named():
    df = normal_table(np.random.default_rng(1), 50, NAMES) * [1, 1e6, 1e-6, 1, 1] + 3
    return df, bm.fiml(df, robust=False)


@pytest.mark.parametrize(
    "formula",
    [
        "test score ~ bdi.8m + 年収（円） + a+b + a",
        " `test score`~1+`bdi.8m`+年収（円）+`a+b`+a ",
        "test score ~ .",
    ],
)
def test_formulas_take_any_name_and_give_least_squares(named, formula):
    df, ml = named
    x = np.column_stack([np.ones(50), df[NAMES[1:]] - 3])
    exact = np.linalg.lstsq(x / x.max(axis=0), df[NAMES[0]])[0] / x.max(axis=0)
    table = ml.regress(formula)
    assert list(table.index) == ["Intercept", *NAMES[1:]]
    np.testing.assert_allclose(table["estimate"][1:], exact[1:], rtol=1e-6)
    assert table.r_squared == pytest.approx(np.var(x @ exact) / df[NAMES[0]].var(ddof=0))
    for term in ("Intercept", "a+b"):
        found = ml.estimate(bm.Coef(formula, term))
        np.testing.assert_allclose(found, table.loc[term, found.index], rtol=1e-4)


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("a ~ bdi.8m * test score", "interaction"),
        ("a ~ bdi.8m:test score", "interaction"),
        ("log(a) ~ bdi.8m", "transform"),
        ("a ~ bdi.8m - 1", "with an intercept"),
        ("a ~ 0 + bdi.8m", "with an intercept"),
        ("a ~ bdi.9m", "Did you mean 'bdi.8m'"),
        ("a ~ a", "both sides"),
        ("a ~ ", "one outcome"),
        ("a", "looks like"),
    ],
)
def test_terms_that_a_joint_normal_cannot_give_are_refused(named, formula, words):
    with pytest.raises(bm.DataError, match=words):
        named[1].regress(formula)


def test_partial_correlation_is_that_of_the_residuals(named):
    df, ml = named
    precision = np.linalg.inv(df[["a", "a+b", "bdi.8m"]].corr())
    exact = -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])
    found = ml.estimate(bm.Corr("a", "a+b", given=["bdi.8m"]))
    assert (found["estimate"], found["se"]) == pytest.approx(
        (exact, (1 - exact**2) / 50**0.5), 1e-4
    )


def test_a_column_that_was_not_modelled_is_told_how_to_be():
    ml = bm.fiml(bm.example("nhanes"), ["bmi", "chl"])
    with pytest.raises(bm.DataError, match="fit again with it in `columns` or `covariates`"):
        ml.regress("chl ~ bmi + age")
