"""A formula means what it seems to, or is refused with the spelling that does."""

import re

import numpy as np
import pytest

import bayes_missing as bm
from bayes_missing.factored.formula import parse_formula
from bayes_missing.table.expressions import parse

COLUMNS = ["y", "a", "b", "c", "Solar.R", "bdi.8m", "BDI-II", "class", "a*b", 2]


def terms(formula):
    parsed = parse_formula(formula, COLUMNS)
    return [":".join(factor.label for factor in term) for term in parsed.terms]


@pytest.mark.parametrize(
    ("right", "spelling"),
    [
        ("a + (a - 10)^2", "I((a - 10)**2)"),
        ("a + (a + 10)**2", "I((a + 10)**2)"),
        ("a + (a - b)^2", "I((a - b)**2)"),
        ("a + (a * b)^2", "I((a * b)**2)"),
        ("a + a^2", "I(a**2)"),
        ("a^0.5", "I(a**0.5)"),
        ("log(a)^2", "I(log(a)**2)"),
        ("a * (b - 3)", "I(b - 3)"),
        ("a * (b - 1)", "I(b - 1)"),
        ("a:(1 - b)", "I(1 - b)"),
        ("a * (b - c)", "I(b - c)"),
        ("(a - 1)", "I(a - 1)"),
        ("c + a - b", "I(a - b)"),
        ("a - 3", "I(a - 3)"),
        ("a + 3", "I(a + 3)"),
        ("-a", "I(- a)"),
        ("2 * a", "I(2 * a)"),
        ("a:2", "I(a * 2)"),
        ("a / 10", "I(a / 10)"),
        ("a / b", "I(a / b)"),
        ("a * b * a", "I(a**2)"),
        ("(Solar.R - 3)^2", "I((Solar.R - 3)**2)"),
    ],
)
def test_arithmetic_outside_i_is_refused_with_a_spelling_that_works(right, spelling):
    with pytest.raises(bm.DataError, match=re.escape(spelling)):
        terms(f"y ~ {right}")
    assert len(terms(f"y ~ {spelling}")) == 1


def test_nesting_is_refused_with_the_terms_that_it_stands_for():
    with pytest.raises(bm.DataError, match=re.escape("b + b:a")):
        terms("y ~ a %in% b")
    assert len(terms("y ~ b + b:a")) == 2


@pytest.mark.parametrize("left", ["y - a", "y - 3", "-y", "y + a", "y / 2"])
def test_arithmetic_on_the_left_is_not_dropped(left):
    with pytest.raises(bm.DataError, match="left side"):
        terms(f"{left} ~ b")


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("(a + b + c)^2 - a:b", ["a", "b", "c", "a:c", "b:c"]),
        ("a:b + c + 1", ["c", "a:b"]),
        ("a*b", ["a", "b", "a:b"]),
        ("`a*b` + `2` + I(a^2)", ["a*b", "2", "I(a ** 2)"]),
        ("log(Solar.R) + sqrt(bdi.8m)", ["log(Solar.R)", "sqrt(bdi.8m)"]),
        ("log(`Solar.R`)", ["log(`Solar.R`)"]),
        ("BDI-II + log(class)", ["BDI-II", "log(`class`)"]),
    ],
)
def test_terms(right, expected):
    assert terms(f"y ~ {right}") == expected


def test_a_dotted_name_is_a_column_in_arithmetic():
    values = {"Solar.R": np.array([1.0, 4.0])}
    found = parse("np.log(Solar.R) + 1.5", values).evaluate(values)
    np.testing.assert_allclose(found, np.log(values["Solar.R"]) + 1.5)


def test_a_linear_regression_has_the_same_rules():
    ml = bm.fiml(bm.example("airquality"), ["Temp", "Wind", "Solar.R"])
    for formula in ("Temp ~ (Wind - 10)", "Temp ~ Wind - Solar.R"):
        with pytest.raises(bm.DataError, match=r"I\(Wind - .* `outcome`"):
            ml.regress(formula)
    assert list(ml.regress("Temp ~ . - Wind").index) == ["Intercept", "Solar.R"]
