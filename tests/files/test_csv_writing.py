"""CSV keeps every value, and text stays text."""

import csv
import io

import pandas as pd

from bayes_missing.files.csv_writing import to_csv


def test_csv_disarms_formulas_and_leaves_numbers_alone():
    texts = ["=1+1", "@SUM(A1)", "-2+3", " +A1", "-5", "-", "a\r=b"]
    table = pd.DataFrame({"=name": texts, "x": -1 / 3}, pd.Index(texts, name="label"))
    back = pd.read_csv(io.StringIO(to_csv(table)))
    expected = ["'=1+1", "'@SUM(A1)", "'-2+3", "' +A1", "-5", "-", "a\r=b"]
    assert back.to_dict("list") == {"label": expected, "'=name": expected, "x": [-1 / 3] * 7}
    assert list(table["=name"]) == texts


def test_csv_keeps_every_kind_of_column():
    table = pd.DataFrame(
        {
            "small": [1e-300, None],
            "large": pd.array([2**62 + 1, None], "Int64"),
            "flag": pd.array([True, None], "boolean"),
            "day": pd.to_datetime(["2020-01-31", None]),
            "level": pd.Categorical(["=a", None]),
            "mixed": [1, 'say "b",\nthen c'],
            "empty": [None, None],
            "raw": [b"\xff", None],
            "sparse": pd.arrays.SparseArray([0.5, float("nan")]),
        }
    )
    assert list(csv.reader(io.StringIO(to_csv(table, "NA"))))[1:] == [
        ["1e-300", str(2**62 + 1), "TRUE", "2020-01-31", "'=a", "1", "NA", r"b'\xff'", "0.5"],
        ["NA", "NA", "NA", "NA", "NA", 'say "b",\nthen c', "NA", "NA", "NA"],
    ]
