"""What SPSS, Stata and SAS files say of their columns."""

import pandas as pd
import pyreadstat
import pytest

import bayes_missing as bm
from bayes_missing.files import labels

SCALE = {1: "Never", 2: "Rarely", 3: "Don't know", 4: "Often", 5: "Always"}


@pytest.fixture
def survey(tmp_path):
    path = tmp_path / "survey.sav"
    pyreadstat.write_sav(
        pd.DataFrame({"q": [2.0, 4, 5, 7, 77], "age": [30.0, 41, 52, 63, 74]}),
        path,
        column_labels={"q": "How often?"},
        variable_value_labels={"q": SCALE | {7: "Absent", 9: "Refused", 77: "Spoilt"}},
        missing_ranges={"q": [{"lo": 6, "hi": 8}]},
        variable_measure={"q": "ordinal"},
    )
    return bm.read(path, na_values=[77])


def test_the_labels_of_answers_span_the_scale_and_leave_out_every_kind_of_gap(survey):
    assert labels.value_labels(survey, "q") == SCALE
    assert labels.value_labels(survey, "age") == {}
    assert labels.variable_labels(survey) == {"q": "How often?"}
    assert [labels.measure(survey, name) for name in survey] == ["ordinal", None]


def test_labels_outlast_a_selection_and_a_parquet_file(survey, tmp_path):
    survey.loc[survey["age"] > 35, ["q"]].to_parquet(tmp_path / "part.parquet")
    assert labels.value_labels(bm.read(tmp_path / "part.parquet"), "q") == SCALE


def test_the_label_of_a_stata_missing_value_is_no_answer(tmp_path):
    path = tmp_path / "survey.dta"
    pyreadstat.write_dta(
        pd.DataFrame({"q": [1, 2, "a"]}),
        path,
        variable_value_labels={"q": {1: "No", 2: "Yes", "a": "Away"}},
        missing_user_values={"q": ["a"]},
    )
    assert labels.value_labels(bm.read(path), "q") == {1: "No", 2: "Yes"}


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        *((name, 2) for name in ["YEARFMT", "DTHFMT", "DATEGRP", "YYQUEST", "JULIANF", "TIME8"]),
        *(
            (name, pd.Timestamp("1960-01-03"))
            for name in ["DATE9", "YYMMDD10", "DDMMYYP10", "E8601DA", "YEAR4", "WEEKDATX"]
        ),
        *(
            (name, pd.Timestamp("1960-01-01 00:00:02"))
            for name in ["DATETIME20.3", "DTDATE9", "E8601DT"]
        ),
    ],
)
def test_only_sas_own_date_formats_are_dates(tmp_path, shown, expected):
    path = tmp_path / "a.xpt"
    pyreadstat.write_xport(pd.DataFrame({"x": [1.0, 2.0]}), path, variable_format={"x": shown})
    assert bm.read(path)["x"][1] == expected
