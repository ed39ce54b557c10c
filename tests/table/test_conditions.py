"""Conditions on rows are read as statisticians write them, and never run."""

import numpy as np
import pandas as pd
import pytest

import bayes_missing as bm
from bayes_missing.table.conditions import parse_condition

FRAME = pd.DataFrame(
    {
        "code": ["A ", "B", None, "x and y"],
        "age": [30, 65, 70, np.nan],
        "dose mg": np.array([0.1, 0.2, 0.1, np.nan], "float32"),
        "is_adult": [True, False, True, False],
        "grade": pd.Categorical([1, 2, None, 2]),
        "unused": np.nan,
    }
)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("code == 'A'", [0]),
        ("code != 'A'", [1, 2, 3]),
        ("code == ''", [2]),
        ("age != ''", [0, 1, 2]),
        ('code = "x and y" OR age > 65', [2, 3]),
        ("code == 'B' & age >= 65", [1]),
        ("30 < age <= 70 and not code in ('B', 'C')", [2]),
        ("age not in [30, 70]", [1, 3]),
        ("`dose mg` == 0.1", [0, 2]),
        ("age / 10 > 2^2", [1, 2]),
        ("is_adult == True", [0, 2]),
        ("grade == 2", [1, 3]),
        ("unused != 'LOCF'", [0, 1, 2, 3]),
        ("unused == 1", []),
    ],
)
def test_the_rows_that_a_condition_holds_in(text, rows):
    assert list(np.flatnonzero(parse_condition(text, FRAME).holds(FRAME))) == rows


def test_clauses_and_their_columns():
    condition = parse_condition("code == 'A' and (age > 1 or grade == 2) and 1 < age < 9", FRAME)
    assert [part.columns for part in condition.clauses] == [("code",), ("age", "grade"), ("age",)]
    assert condition.clauses[0].text == "code == 'A'"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("code == A", "put it in quotes"),
        ("code == 1", "needs numbers in 'code'"),
        ("age == '30'", "without quotes"),
        ("age < 'B'", "puts text in order"),
        ("age", "not a comparison"),
        ("code.upper() == 'A'", "other than arithmetic"),
        ("print(age) == 1", "not a known function"),
        ("code == 'A", "do not fit"),
        ("age > 1 # and more", "'#'"),
    ],
)
def test_what_cannot_be_read_is_named(text, message):
    with pytest.raises(bm.DataError, match=message):
        parse_condition(text, FRAME).holds(FRAME)
