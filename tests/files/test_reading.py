"""Files as people save them give the right numbers, or a message that names the cause."""

import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import bayes_missing as bm
from bayes_missing.files import limits
from bayes_missing.files.reading import read_with_notes
from bayes_missing.table.checks import check

CASES = Path(__file__).parents[1] / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_text(encoding="utf-8"))
CLEAN = pd.read_csv(CASES / "clean.csv")
NAN = np.nan


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "data.xlsx")
        return tmp_path / "data.xlsx"

    return save


def said(notes):
    return " ".join(map(str, notes))


@pytest.mark.parametrize(
    "name", [name for name, case in EXPECTED.items() if case["outcome"] == "same_as_clean"]
)
def test_case_is_the_same_as_clean(name):
    case, options = EXPECTED[name], EXPECTED[name].get("options", {})
    frame = read_with_notes(
        CASES / case["file"], na_values=options.get("na_values"), encoding=case.get("encoding")
    )[0]
    table = check(frame, options.get("columns"))
    assert table.columns == tuple(case["columns"])
    assert len(table.values) == case["n_rows"]
    assert_array_equal(table.values[~np.isnan(table.values).all(axis=1)], CLEAN)


@pytest.mark.parametrize(
    "text",
    [
        "a,b\r1.5,\r-2,3000\r",
        "a;b\n1,5;\n-2;3.000\n",
        "a;b\n1,5;NA\n−2;3\u00a0000\n",
        'a,b\n"1,5",\n-2,3000\n',
        'a,b\n1.5,\n-2,"3,000"\n',
        "a|b\n1.5|.\n-2|3'000",
        "a   b\n 1.5  NA\n-2    3e3\n",
        '"a", "b"\n"1.5", ""\n"-2", "3000"\n',
        "a ,b ,\n1.5,,\n-2,3000,\n",
        "a,b\n1.5,,\n-2,3000,\n",
        "a,b,\n1.5,\n-2,3000\n",
        "a,b\n\n1.5,\n   \n-2,3000\n\n",
    ],
)
def test_spellings_of_one_table(saved, text):
    frame, notes = read_with_notes(saved(text))
    assert list(frame) == ["a", "b"]
    assert_array_equal(frame, [[1.5, NAN], [-2, 3000]])
    assert notes == []


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("My survey\n\na,b\n1.5,\n-2,3000\n", "My survey"),
        ("# Exported: 2020\nsep=,\na,b\n1.5,\n-2,3000\n", "Exported"),
        ("a,b\n1.5,\n-2,3000\n\nSource: us\n", "Source: us"),
        ("a,b\n1.5,\n-2,3000\n,\nSource: us,\n", "Source: us"),
        ("a,b\n1.5,\n-2,3000\nTotal,3000\n", "Total"),
        ("a,b\n1.5,#DIV/0!\n-2,3000\n", "'#DIV/0!' in 'b'"),
        ("a,b\n,-\n1.5,\n-2,3000\n", "dashes"),
        ("a,b\n1.5,-\n-2,3000\n", "'-' in 'b'"),
    ],
)
def test_what_is_skipped_is_told(saved, text, told):
    with pytest.warns(bm.DataWarning, match=told):
        frame = bm.read(saved(text))
    assert_array_equal(frame[["a", "b"]].dropna(how="all"), [[1.5, NAN], [-2, 3000]])


def test_summary_rows_below_text_labels_are_not_data(saved):
    frame, notes = read_with_notes(saved("who,x\nAnn,1\nBob,3\nMean,2\nSD,1.4\n"))
    assert frame["x"].tolist() == [1, 3]
    assert "Mean" in said(notes)
    assert len(bm.read(saved("state,x\nNY,1\nSD,3\n"))) == 2
    assert len(bm.read(saved("grade,x\naverage,1\ngood,3\naverage,2\n"))) == 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("\n \n", "empty"),
        ("a,b\n", "no rows"),
        ("a,b\n,\n", "no values"),
        ("1.5,2\n3,4\n", "header_line=0"),
        ("a,a\n1,2\n", "called 'a'"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "Line 3 has 2"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8", "Line 4 .* cut short"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "Line 3 has 3"),
        ("a,b\n12,5,3\n11,2,4\n", "decimal comma"),
        ('a,b\n1,"x\n2,y\n3,z\n', "Line 2 .* quotation"),
        ('a,b\n1,"x\n2,y\n3,"z\n4,w\n', "Line 2 .* quotation"),
        ('a,b\n1,"1,234"\n2,950\n', "'b' .* '1,234'.*`decimal"),
        ("a;b\n1;1.234\n2;5.678\n", "'b' .* '1.234'.*`decimal"),
        ("a\tb\n1\t1.234\n2\t5.678\n", "'b' .* '1.234'.*`decimal"),
        ("a\tb\n1\t1.234\n2\t950\n", "'b' .* '1.234'.*`decimal"),
        ('a,b\n"0,5",1.234\n"2,5",5.678\n', "'b' .* '1.234'.*`decimal"),
        ("a,b\n1,2\n\0\0\0", "damaged"),
    ],
)
def test_doubtful_text_is_refused(saved, text, cause):
    with pytest.raises(bm.DataError, match=cause):
        check(saved(text))


@pytest.mark.parametrize(
    ("text", "options", "columns"),
    [
        ("a;b\n1;1.234\n", {"decimal": "."}, {"a": [1], "b": [1.234]}),
        ("a;b\n1;1.234\n", {"thousands": "."}, {"a": [1], "b": [1234]}),
        ("a\n1,5\n2,5\n", {"decimal": ","}, {"a": [1.5, 2.5]}),
        ("1,2\n3,4\n", {"header_line": 0}, {"V1": [1, 3], "V2": [2, 4]}),
        ('"x,y\n7,5\n1,2\n', {"header_line": 2}, {"7": [1], "5": [2]}),
        ("a:b\n1:2\n", {"delimiter": ":"}, {"a": [1], "b": [2]}),
        ("a\n1\n\n3\n", {}, {"a": [1, NAN, 3]}),
        ("a,b\n-99.00,9\n9,-99\n", {"na_values": "-99"}, {"a": [NAN, 9], "b": [9, NAN]}),
        ("a,b\n9,9\n1,x\n", {"na_values": {"b": [9, "x"]}}, {"a": [9, 1], "b": [NAN, NAN]}),
        ("a;b\n-99,0;1,5\n", {"na_values": -99}, {"a": [NAN], "b": [1.5]}),
        ("a,b\nTRUE,1\n,2\nfalse,3\n", {}, {"a": [1, NAN, 0], "b": [1, 2, 3]}),
    ],
)
def test_options(saved, text, options, columns):
    frame = bm.read(saved(text), **options)
    pd.testing.assert_frame_equal(frame.astype(float), pd.DataFrame(columns, dtype=float))


@pytest.mark.parametrize(
    "options",
    [
        {"sheet": "a"},
        {"encoding": "no-such"},
        {"delimiter": "::"},
        {"decimal": ";"},
        {"decimal": ",", "thousands": ","},
        {"header_line": -1},
        {"header_line": 900},
        {"na_values": {"incom": -99}},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(bm.DataError, match=f"`{list(options)[-1]}`"):
        bm.read(CASES / "clean.csv", **options)


@pytest.mark.parametrize(
    "text", [",a,b\n0,1,5\n1,2,4\n2,4,4\n", '"a" "b"\n"1" 1 5\n"3" 2 4\n"4" 4 4\n']
)
def test_row_names_from_pandas_and_r_are_left_out(saved, text):
    table = check(saved(text))
    assert table.columns == ("a", "b")
    assert_array_equal(table.values, [[1, 5], [2, 4], [4, 4]])
    assert "'Unnamed: 0' (row identifier)" in said(table.notes)


def test_years_can_be_column_names(saved):
    frame, notes = read_with_notes(saved("site,2019,2020\nA,1,2\nB,3,4\n"))
    assert frame["2020"].tolist() == [2, 4]
    assert "taken as the header" in said(notes)


def test_text_keeps_its_line_breaks_and_its_words(saved):
    frame = bm.read(saved('a,b\n1,"two\nlines"\n2,None\n3,-\n'))
    assert frame["b"].tolist() == ["two\nlines", "None", "-"]


def test_another_encoding_must_be_declared(tmp_path):
    with pytest.raises(bm.DataError, match="`encoding`"):
        bm.read(CASES / "japanese_names_cp932.csv")
    CLEAN.to_csv(tmp_path / "wide.txt", sep="\t", index=False, encoding="utf-16")
    assert_array_equal(bm.read(tmp_path / "wide.txt", encoding="utf-16"), CLEAN)


def test_sheets(workbook):
    table = [["a", "b"], [1, 2], [3, 4], [5, 6]]
    frame, notes = read_with_notes(workbook(about=[["Read me"]], data=table))
    assert frame["b"].tolist() == [2, 4, 6]
    assert "'about'" in said(notes)
    path = workbook(one=table, two=[*table, [7, 8]])
    with pytest.raises(bm.DataError, match="'one', 'two'.*`sheet`"):
        bm.read(path)
    with pytest.raises(bm.DataError, match="no `sheet` 'three'"):
        bm.read(path, sheet="three")
    assert len(bm.read(path, sheet="two")) == len(bm.read(path, sheet=1)) == 4


def test_workbook_numbers_are_not_confused_by_numbers_stored_as_text(workbook):
    rows = [["Title"], [], [None, "a", "b"], [None, 1.234, "2,5"], [None, "#DIV/0!", 1.234]]
    frame, notes = read_with_notes(workbook(data=rows))
    assert_array_equal(frame, [[1.234, 2.5], [NAN, 1.234]])
    assert "#DIV/0!" in said(notes)


@pytest.mark.parametrize("suffix", ["parquet", "dta"])
def test_codes_match_single_precision_and_text(tmp_path, suffix):
    frame = pd.DataFrame({"a": np.float32([-99.9, 2]), "b": ["x", "-99.90"]})
    path = tmp_path / f"data.{suffix}"
    frame.to_parquet(path) if suffix == "parquet" else frame.to_stata(path, write_index=False)
    assert_array_equal(bm.read(path, na_values="-99.9").isna(), [[True, False], [False, True]])


@pytest.mark.parametrize("kept", [0.1, 0.6, 0.9])
@pytest.mark.parametrize(
    "name",
    [
        "excel_workbook.xlsx",
        "spss_user_missing.sav",
        "stata_extended_missing.dta",
        "nullable_ints.parquet",
    ],
)
def test_a_truncated_file_is_refused(tmp_path, name, kept):
    whole = (CASES / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(bm.DataError, match="cut short"):
        bm.read(tmp_path / name)


def test_absent_unknown_and_oversized_files(tmp_path, monkeypatch):
    with pytest.raises(bm.DataError, match="absent.csv.*no such file"):
        bm.read(tmp_path / "absent.csv")
    with pytest.raises(bm.DataError, match="extension"):
        bm.read(CASES / "expected.json")
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    with pytest.raises(bm.DataError, match="over the limit"):
        bm.read(CASES / "clean.csv")


@pytest.mark.slow
@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    rows=st.lists(st.tuples(*[st.floats(allow_infinity=False)] * 3), max_size=8),
    marks=st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), (",", ",")]),
    gap=st.sampled_from(["", "NA", "."]),
    ending=st.sampled_from(["\n", "\r\n"]),
)
def test_every_digit_survives_a_round_trip(tmp_path_factory, rows, marks, gap, ending):
    frame = pd.DataFrame([*rows, (0.5, 0.5, 0.5)], columns=["a", "b c", "d"])
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    frame.to_csv(
        path, index=False, sep=marks[0], decimal=marks[1], na_rep=gap, lineterminator=ending
    )
    pd.testing.assert_frame_equal(bm.read(path), frame, check_exact=True)


@pytest.mark.parametrize(
    ("name", "shape", "gaps"),
    [("aptitude", (10, 3), 4), ("airquality", (153, 4), 44), ("nhanes", (25, 4), 27)],
)
def test_examples(name, shape, gaps):
    table = check(bm.example(name))
    assert (table.values.shape, np.isnan(table.values).sum(), table.notes) == (shape, gaps, ())


def test_an_unknown_example_gets_the_list():
    with pytest.raises(bm.DataError, match="'airquality'"):
        bm.example("air")


def test_long_identifiers_keep_their_digits(saved):
    table = check(saved("id,a\n12345678901234567890,1\n12345678901234567891,2\n"))
    assert table.frame["id"].tolist() == ["12345678901234567890", "12345678901234567891"]
    assert table.columns == ("a",)


@pytest.mark.slow
def test_a_large_file_is_judged_by_all_its_rows(saved):
    rows = "a;b\n" + "1;1.234\n" * 200_000
    assert bm.read(saved(rows + "2,5;950\n")).sum().tolist() == [200_002.5, 246_800_950]
    with pytest.raises(bm.DataError, match="'<5' in data row 200001"):
        check(saved(rows + "<5;0.5\n"))


def test_codes_in_parquet_spare_columns_of_other_kinds(tmp_path):
    frame = pd.DataFrame(
        {
            "a": pd.array([1, -99, 3], "Int8"),
            "arm": pd.Categorical(["x", "-99", "y"]),
            "shape": [b"\xff", b"\xfe", b"a"],
            "when": pd.date_range("2020", periods=3),
        }
    )
    frame.to_parquet(tmp_path / "data.parquet")
    frame = bm.read(tmp_path / "data.parquet", na_values=-99)
    assert frame.isna().sum().tolist() == [1, 1, 0, 0]
    assert check(frame).columns == ("a",)


def test_full_width_digits_are_numbers(tmp_path):
    path = tmp_path / "typed.csv"
    path.write_text("a,b\n１２．５,1\n－３,2\n4,3\n", encoding="utf-8")
    assert bm.read(path)["a"].tolist() == [12.5, -3, 4]
