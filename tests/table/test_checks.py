"""Any DataFrame becomes the right numbers, and nothing leaves it unannounced."""

import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import bayes_missing as bm
from bayes_missing.table.checks import check
from bayes_missing.table.choice import numbers

CASES = Path(__file__).parents[1] / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_text(encoding="utf-8"))
NAN = np.nan
NOISE = np.random.default_rng(1).normal(size=60)


def beside_noise(column, name="v"):
    return pd.DataFrame({name: column, "noise": NOISE[: len(column)]})


def said(table):
    return " ".join(map(str, table.notes))


@pytest.mark.parametrize(
    "name",
    [
        "constant_column",
        "all_missing_column",
        "single_observation",
        "infinite_value",
        "repeated_names",
        "stray_text",
    ],
)
def test_case_is_refused_by_name(name):
    case = EXPECTED[name]
    with pytest.raises(bm.DataError) as error:
        check(CASES / case["file"])
    row = [f"row {case['data_row']}"] if "data_row" in case else []
    assert all(word in str(error.value) for word in case["names"] + row)


@pytest.mark.parametrize(
    "name", [name for name, case in EXPECTED.items() if case["outcome"] == "estimate"]
)
def test_case_is_read_whole_with_only_the_due_warnings(name):
    case = EXPECTED[name]
    table = check(CASES / case["file"])
    assert table.columns == tuple(case["columns"])
    assert_array_equal((~np.isnan(table.values)).sum(axis=0), case["n_observed"])
    assert bool(table.notes) == bool(case["names"])
    assert all(word in said(table) for word in case["names"])


@pytest.mark.parametrize(
    "column",
    [
        pd.array([1, None, 0], "Int8"),
        pd.array([1, None, 0], "Float32"),
        pd.array([True, None, False], "boolean"),
        pd.array([True, None, False], "bool[pyarrow]"),
        pd.arrays.ArrowExtensionArray(pa.array([1.0, NAN, 0.0])),
        pd.arrays.ArrowExtensionArray(pa.array([Decimal(1), None, Decimal(0)])),
        pd.arrays.SparseArray([1, NAN, 0]),
        pd.Series([Decimal("1.0"), pd.NA, np.int8(0)], dtype=object),
        pd.Series([True, None, False], dtype=object),
        ["1", " NA", "0e0"],
    ],
)
def test_every_kind_of_number(column):
    table = check(beside_noise(column))
    assert_array_equal(table.values[:, 0], [1, NAN, 0])
    assert (table.levels, table.notes) == ({}, ())
    table = check(beside_noise(column), discrete={"v": bm.Binary().categories})
    assert_array_equal(table.values[:, 0], [1, NAN, 0])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.floats(-1e100, 1e100) | st.none(), min_size=1, max_size=10),
    st.sampled_from(["float64", "Float64", "double[pyarrow]", "object", "str"]),
)
def test_conversion_keeps_every_digit(cells, dtype):
    frame = pd.DataFrame({"v": pd.Series(cells, dtype=dtype)})
    assert_array_equal(numbers(frame, "v"), np.array(cells, float))


def test_the_table_and_the_input_are_independent():
    frame = pd.DataFrame({"a": [1.0, 2, 4]}, index=["x", "x", "y"])
    table = check(frame)
    table.values[0] = numbers(frame, "a")[0] = -1
    frame.iloc[1, 0] = 7
    assert frame["a"].tolist() == [1, 7, 4]
    assert table.frame["a"].tolist() == [1, 2, 4]
    assert table.values[:, 0].tolist() == [-1, 2, 4]


@pytest.mark.parametrize("names", [[5, 0], pd.MultiIndex.from_tuples([("a", 1), ("a", 2)])])
def test_names_need_not_be_strings(names):
    frame = pd.DataFrame([[1, 2], [3, 5]], columns=names)
    table = check(frame, list(names)[::-1])
    assert table.columns == tuple(names)[::-1]
    assert table.values.tolist() == [[2, 1], [5, 3]]
    assert table.values.flags.c_contiguous
    assert check(frame).columns == tuple(names)
    assert check(frame, names[1]).values.tolist() == [[2], [5]]


def test_default_columns_name_all_that_they_leave_out():
    frame = beside_noise(NOISE[:4] * 2).assign(
        when=pd.date_range("2020", periods=4),
        site=list("abab"),
        arm=pd.Categorical([1, 2, 3, 1]),
        lists=[[1], [2], [], [3]],
        z=[1, 5, 2, 2],
        sex=list("fmmf"),
    )
    table = check(frame, discrete={"sex": bm.Binary().categories}, set_aside=["z"])
    assert table.columns == ("v", "noise", "sex")
    assert "'when' (dates), 'site' (text), 'arm' (categories), 'lists' (text)." in said(table)
    assert check(frame, "arm").values[:, 0].tolist() == [1, 2, 3, 1]


@pytest.mark.parametrize(
    ("name", "values", "kept"),
    [
        ("subjectID", [507, 12, 88, 301], False),
        ("id", [1, 1, 2, 2, 3, 3], False),
        ("X", [1, 2, 5, 9], False),
        ("code", range(101, 131), False),
        ("case_id", ["1", "2", "2b"], False),
        ("party_id", [1, 3, 2, 1, 3, 3], True),
        ("obs", [14, 3, 27, 9], True),
        ("year", range(1990, 2020), True),
        ("height", range(58, 73), True),
        ("lipid", [140, 152, 171, 190], True),
    ],
)
def test_identifiers_leave_and_variables_stay(name, values, kept):
    table = check(beside_noise(values, name))
    assert (name in table.columns) == kept
    assert (name in said(table)) != kept


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([*(50 + 9 * NOISE[:40]), 999], "999"),
        ([*(50 + 9 * NOISE[:40]), -99, 998, 999], "-99 and 998 and 999"),
        ([*np.exp(10 + NOISE[:40]), -9], "-9"),
        ([*(500 * NOISE[:40]), *[-99] * 6], "-99"),
        ([1, 2, 3, 4, 5] * 8 + [8, 9, 9], "8 and 9"),
        ([1, 2, 3, 4, 5] * 8 + [-1] * 3, "-1"),
        ([0, 1] * 20 + [99], "99"),
        ([-1, 0, 1] * 10, None),
        (list(range(1, 10)) * 4, None),
        ([*range(60, 98, 2), 99, 99, 99], None),
        ([95, 96, 97] * 10, None),
    ],
)
def test_missing_codes_are_pointed_out_and_left_alone(values, codes):
    table = check(beside_noise(values))
    assert_array_equal(table.values[:, 0], values)
    assert f"real: {codes} in 'v'." in said(table) if codes else table.notes == ()


def test_a_missing_code_is_noticed_among_categories():
    table = check(beside_noise([1, 2, 3] * 5 + [99]), discrete={"v": bm.Ordinal().categories})
    assert "99 in 'v'" in said(table)


def test_empty_rows_are_counted_and_kept():
    table = check(CASES / "empty_rows.csv")
    assert len(table.values) == 190
    assert "40 of 190 rows" in said(table)


@pytest.mark.parametrize(
    ("column", "declared", "levels", "codes"),
    [
        (["yes", None, "no"], None, ("no", "yes"), [1, NAN, 0]),
        (pd.Categorical(["m", "f"], ["m", "f"]), None, ("m", "f"), [0, 1]),
        (pd.Categorical([*"ca"], [*"cba"], ordered=True), None, (*"cba",), [0, 2]),
        ([10.0, 2.0, NAN, 5.0], bm.Ordinal(), (2, 5, 10), [2, 0, NAN, 1]),
        (["10", "2", "5"], bm.Ordinal(), ("2", "5", "10"), [2, 0, 1]),
        (["hi", "lo"], bm.Ordinal(["lo", "mid", "hi"]), ("lo", "mid", "hi"), [2, 0]),
        ([1.0, 2.0], bm.Binary([2, 1]), (2, 1), [1, 0]),
        ([1, 1], bm.Binary(), (0, 1), [1, 1]),
        ([False, False], bm.Binary(), (False, True), [0, 0]),
        (["y", "y"], bm.Binary(["n", "y"]), ("n", "y"), [1, 1]),
    ],
)
def test_discrete_columns(column, declared, levels, codes):
    table = check(
        beside_noise(column), ["v"], discrete={"v": declared.categories} if declared else {}
    )
    assert table.levels == {"v": levels}
    assert_array_equal(table.values[:, 0], codes)


@pytest.mark.parametrize(
    ("column", "declared", "cause"),
    [
        (list("abc"), None, "'a' in data row 1.*bm.Ordinal"),
        (list("abc"), bm.Ordinal(), "no known order"),
        (pd.Categorical(list("abc")), bm.Ordinal(), "no known order"),
        ([1, 2, 3], bm.Binary(), "3 categories"),
        ([1, 2, 3], bm.Ordinal([1, 2]), "3 in data row 3.*`levels`"),
        ([1, 2], bm.Ordinal([1, 2, 1]), "repeat"),
        (["1", "2", "x"], bm.Ordinal(), "'x' in data row 3"),
        (["y", "y"], bm.Binary(), "constant: 'y'"),
        ([NAN, NAN], bm.Binary(), "no values"),
        (range(51), bm.Ordinal(), "limit of 50"),
        ([0.3, 0.1 + 0.2], None, "constant"),
        ([1, 2, 8.99e307], None, "too large"),
        (["1.5", "(0.4)", "2"], None, "leading minus"),
        (["1", "inf"], None, "infinite"),
        ([1, 2j, 3j], None, "not a number"),
        (pd.date_range("2020", periods=3), None, "not a number"),
    ],
)
def test_a_column_that_cannot_be_modelled(column, declared, cause):
    with pytest.raises(bm.DataError, match=f"'v'.*{cause}"):
        check(beside_noise(column), ["v"], discrete={"v": declared.categories} if declared else {})


@pytest.mark.parametrize("column", [[1.5, "<5", 3], ["1", "1,234", "2,5"]])
def test_stray_text_does_not_make_a_text_column(column):
    with pytest.raises(bm.DataError, match=f"'v' holds '{column[1]}' in data row 2"):
        check(beside_noise(column))


def test_describing_patterns_allows_columns_without_variation():
    frame = pd.DataFrame({"a": [1, 1], "b": [None, None], "c": [NAN, 2]})
    assert_array_equal(check(frame, estimable=False).values, [[1, NAN, NAN], [1, NAN, 2]])


@pytest.mark.parametrize(
    ("data", "columns", "cause"),
    [
        (beside_noise([1, 2]), ["Nois"], "Did you mean 'noise'"),
        (beside_noise([1, 2]), ["v", "v"], "only once"),
        (beside_noise([1, 2]), [], "empty"),
        (pd.DataFrame([[1, 2], [3, 4]], columns=["a", "a"]), ["a"], "called 'a'"),
        (pd.DataFrame({"a": ["x", "y"]}), None, "no numeric column"),
        (pd.DataFrame({"a": []}), None, "0 rows"),
        (np.ones((3, 2)), None, "DataFrame"),
    ],
)
def test_bad_input(data, columns, cause):
    with pytest.raises(bm.DataError, match=cause):
        check(data, columns)


def test_the_column_limit_counts_only_modelled_columns():
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(3, 201)))
    assert check(frame, range(200)).values.shape == (3, 200)
    with pytest.raises(bm.DataError, match="201 columns.*200"):
        check(frame)


@pytest.mark.parametrize("verb", ["fit", "fiml", "patterns"])
def test_a_warning_points_at_the_users_line(verb):
    with pytest.warns(bm.DataWarning, match="Left out") as caught:
        getattr(bm, verb)(bm.example("airquality").assign(name="text"))
    assert {each.filename for each in caught} == {__file__}
