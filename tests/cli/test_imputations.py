"""`impute` changes no cell that it does not fill, in any format."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

from bayes_missing.cli import main

NAN = np.nan
ODD = """\
id,country,card,version,lot,note,seen,x,y
0095,NA,9007199254740993,1.10,1E5,null,true,1.1,2.3
0096,US,,1.1,2E3,=1+1,false,2.4,
99,NA,9007199254740995,2.0,3E1,a ,,3.2,3.1
0098,US,,2.1,4E1,,true,4.9,5.5
0099,US,,99,5E1,N/A,true,5.3,99
0100,US,,2.3,6E1,b,false,6.1,7.7
"""


@pytest.fixture
def impute(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main(["impute", *arguments, "--columns", "x,y", "-m", "2", "--seed", "1"])
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return printed

    return run


def as_text(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


def test_csv_keeps_each_character_in_the_form_that_mice_reads(impute):
    Path("in.csv").write_text(ODD)
    long = as_text(impute("in.csv", "--na", "99").out)
    expected = as_text(ODD).replace({"": "NA", "true": "TRUE", "false": "FALSE", "=1+1": "'=1+1"})
    expected.loc[4, ["version", "y"]] = "NA"
    # as.mids needs the original as .imp 0, then copies of equal length in the same order of .id.
    assert long[".imp"].tolist() == [*"000000111111222222"]
    assert long[".id"].tolist() == [*"123456"] * 3
    assert_array_equal(long.iloc[:6, 2:], expected)
    for start in (6, 12):
        copy = long.iloc[start : start + 6, 2:].reset_index(drop=True)
        assert np.isfinite(copy["y"].astype(float)).all()
        copy.loc[[1, 4], "y"] = "NA"
        assert_array_equal(copy, expected)


def test_decimal_commas_become_points_and_label_rows_are_skipped(impute):
    rows = [f"{k},5;{k * k % 7},25;1.234,5;{k}b" for k in range(9)]
    Path("in.csv").write_text("\n".join(["x;y;pay;room", "cm;kg;EUR;no", *rows, "3;;-;7"]))
    long = as_text(impute("in.csv", "--skip-lines", "2").out)
    assert long["pay"].tolist() == (["1234.5"] * 9 + ["NA"]) * 3


def labelled(suffix):
    frame = pd.DataFrame(
        {
            "x": [1.1, 2.4, 3.2, 4.9, 5.3, 6.1],
            "y": [2.3, 9, 3.1, 5.5, NAN, 7.7],
            "mood": [1, 2, 8, 1, 2, 1.0],
            "month": [726.0] * 6 if suffix == "dta" else [13_812_940_800.0] * 6,
            "site": ["a", "", "é", "b", "b", "b"],
        }
    )
    about = {
        "column_labels": {"y": "Outcome", "mood": "Mood today"},
        "variable_value_labels": {"y": {9: "Refused"}, "mood": {1: "Low", 2: "High", 8: "Refused"}},
        "variable_format": {"month": "%tm" if suffix == "dta" else "MOYR8"},
    }
    if suffix == "sav":
        about["missing_ranges"] = {"mood": [2]}
    else:
        frame["mood"] = [1, "a", 8, 1, 2, 1]
        about["missing_user_values"] = {"mood": ["a"]}
    getattr(pyreadstat, f"write_{suffix}")(frame, f"in.{suffix}", **about)


def stored(name):
    read = getattr(pyreadstat, f"read_{name[-3:]}")
    return read(name, user_missing=True, disable_datetime_conversion=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("suffix", "layout"), [("sav", ["Imputation_"]), ("dta", ["mi_m", "mi_id"])]
)
def test_a_programs_own_file_comes_back_with_its_labels_and_codes(impute, suffix, layout):
    labelled(suffix)
    for _ in range(2):  # the second replaces the first
        told = impute(f"in.{suffix}", "--out", f"out.{suffix}").err
    given, before = stored(f"in.{suffix}")
    stack, after = stored(f"out.{suffix}")
    assert list(stack) == [*layout, *given]
    assert stack[layout[0]].tolist() == [0] * 6 + [1] * 6 + [2] * 6
    for name in given.columns.drop("y"):
        assert stack[name].tolist() == given[name].tolist() * 3
    assert_array_equal(stack["y"][:6], [2.3, NAN, 3.1, 5.5, NAN, 7.7])
    assert stack["y"][6:].notna().all()
    for part in ("variable_value_labels", "missing_ranges", "missing_user_values"):
        assert getattr(after, part) == getattr(before, part)
    for part in ("column_names_to_labels", "original_variable_types"):
        assert getattr(before, part).items() <= getattr(after, part).items()
    assert ("mi import flong, m(mi_m) id(mi_id) imputed(y)" in told) == (suffix == "dta")


@pytest.mark.parametrize(("source", "target"), [("sav", "dta"), ("dta", "sav")])
def test_labels_and_dates_cross_to_the_other_program(impute, source, target):
    labelled(source)
    impute(f"in.{source}", "--out", f"out.{target}")
    stack, about = getattr(pyreadstat, f"read_{target}")(f"out.{target}")
    assert about.variable_value_labels["mood"] == {1: "Low", 2: "High", 8: "Refused"}
    assert stack["mood"][2] == 8
    assert pd.Timestamp(stack["month"][0]) == pd.Timestamp("2020-07-01")


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_names_that_the_format_forbids_are_changed_and_told(impute, suffix):
    Path("in.csv").write_text(ODD.replace("version", "2nd try"))
    assert "'2nd try' to v_2nd_try" in impute("in.csv", "--out", f"out.{suffix}").err
    stack, about = stored(f"out.{suffix}")
    assert about.column_names_to_labels["v_2nd_try"] == "2nd try"
    assert stack.loc[6, ["id", "country", "card", "seen"]].tolist() == [
        "0095",
        "NA",
        "9007199254740993",
        1,
    ]
