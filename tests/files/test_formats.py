"""Each format gives the table that its file describes, by its labels, formats and layout."""

import datetime
import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import bayes_missing as bm
from bayes_missing.files.reading import read_with_notes
from bayes_missing.table.checks import check

SAMPLES = Path(__file__).parent / "samples"
NAN = np.nan
TABLE = pd.DataFrame({"A": [1.5, NAN, 0, -4], "B": [2, 3, NAN, 1e6]})
WRITERS = {
    "csv": lambda path: TABLE.to_csv(path, index=False),
    "tsv": lambda path: TABLE.to_csv(path, index=False, sep="\t"),
    "txt": lambda path: TABLE.to_csv(path, index=False, sep="|"),
    "dat": lambda path: TABLE.to_csv(path, index=False, sep=" ", na_rep="."),
    "xlsx": lambda path: TABLE.to_excel(path, index=False),
    "xlsm": lambda path: TABLE.to_excel(path, index=False),
    "sav": lambda path: pyreadstat.write_sav(TABLE, path),
    "zsav": lambda path: pyreadstat.write_sav(TABLE, path, compress=True),
    "por": lambda path: pyreadstat.write_por(TABLE, path),
    "dta": lambda path: TABLE.to_stata(path, write_index=False),
    "xpt": lambda path: pyreadstat.write_xport(TABLE, path),
    "parquet": TABLE.to_parquet,
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_one_table_in_every_format(tmp_path, suffix):
    WRITERS[suffix](tmp_path / f"data.{suffix}")
    assert_frame_equal(bm.read(tmp_path / f"data.{suffix}"), TABLE)


@pytest.mark.parametrize("suffix", ["sas7bdat", "xpt"])
def test_special_missing_values_and_dates_of_sas(suffix):
    frame = bm.read(SAMPLES / f"special_missing.{suffix}")
    assert_array_equal(frame[["x", "y"]], [[1.5, 2], [NAN, 3], [0, NAN], [4, NAN]])
    assert frame["day"].tolist() == list(pd.date_range("2020-01-31", periods=4))
    assert frame["site"].isna().tolist() == [False, True, False, False]


def test_user_missing_codes_of_a_portable_file(tmp_path):
    pyreadstat.write_por(pd.DataFrame({"A": [1.0, 99, 3]}), path := tmp_path / "data.por")
    text = "".join(path.read_text().splitlines())
    # After the name and its two formats, record 8 declares a missing value: 99 in base 30.
    text = re.sub(r"(1/A(\w+/){6})", r"\g<1>839/", text)
    path.write_text("".join(f"{text[k : k + 80]:Z<80}\n" for k in range(0, len(text), 80)))
    assert_array_equal(bm.read(path)["A"], [1, NAN, 3])


def test_ods_is_refused_with_the_way_out(tmp_path):
    (tmp_path / "data.ods").write_bytes(b"PK")
    with pytest.raises(bm.DataError, match="error cell.*xlsx"):
        bm.read(tmp_path / "data.ods")


def test_merged_and_error_cells_of_xls():
    frame, _ = read_with_notes(SAMPLES / "merged_and_error.xls")
    assert_array_equal(frame, [[0.5, 1.5], [0.5, NAN], [10, 0]])


def test_merged_cells_and_durations_of_xlsx(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.active
    long, short = datetime.timedelta(hours=36, seconds=1), datetime.timedelta(hours=1)
    for row in (["Title"], ["arm", "dose", "time"], ["a", 5, long], [None, None, short]):
        sheet.append(row)
    for cells in ("A1:C1", "A3:A4", "B3:B4"):
        sheet.merge_cells(cells)
    book.save(path := tmp_path / "data.xlsx")
    assert read_with_notes(path)[0].to_numpy().tolist() == [["a", 5, 129_601], ["a", 5, 3600]]
    sheet.append(["b", 7])
    sheet.merge_cells("B5:C5")
    book.save(path)
    with pytest.raises(bm.DataError, match="line 5, a number is merged"):
        bm.read(path)
    assert len(read_with_notes(path, skip_lines=5)[0]) == 2


JULY_2020 = (datetime.date(2020, 7, 1) - datetime.date(1582, 10, 14)).days * 86_400.0


@pytest.mark.parametrize(
    ("suffix", "shown", "stored", "expected"),
    [
        *(("sav", shown, JULY_2020, "2020-07-01") for shown in ("MOYR8", "QYR6", "EDATE10")),
        ("sav", "DATETIME20", JULY_2020 + 61, "2020-07-01 00:01:01"),
        ("sav", "TIME8", 129_747.0, 129_747),
        ("sav", "DTIME11", 129_747.0, 129_747),
        ("dta", "%ty", 1986.0, 1986),
        ("dta", "%-tdCCYY", -1.0, "1959-12-31"),
        ("dta", "%tc", 1500.0, "1960-01-01 00:00:01.5"),
        ("dta", "%tw", 53.0, "1961-01-08"),
        ("dta", "%tm", 726.0, "2020-07-01"),
        ("dta", "%tq", 242.0, "2020-07-01"),
        ("dta", "%th", 121.0, "2020-07-01"),
        ("xpt", "DATETIME20.", 61.0, "1960-01-01 00:01:01"),
        ("xpt", "MONYY7.", 31.0, "1960-02-01"),
        ("xpt", "TIME8.", 129_747.0, 129_747),
    ],
)
def test_dates_are_dates_and_durations_are_numbers(tmp_path, suffix, shown, stored, expected):
    write = getattr(pyreadstat, {"xpt": "write_xport"}.get(suffix, f"write_{suffix}"))
    path = tmp_path / f"data.{suffix}"
    write(pd.DataFrame({"v": [stored, NAN]}), path, variable_format={"v": shown})
    found, gap = bm.read(path)["v"]
    assert found == (pd.Timestamp(expected) if isinstance(expected, str) else expected)
    assert pd.isna(gap)


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_codes_labelled_as_no_answer_are_missing(tmp_path, suffix):
    frame = pd.DataFrame(
        {"health": [1, 2, 3, 7, 8], "pay": [-9, 10, 98, 250, 30], "view": [1, 2, 3, 1, 3]}
    )
    labels = {
        "health": {1: "Good", 2: "Fair", 3: "Refused treatment", 7: "Refusal", 8: "DK/NA"},
        "pay": {-9: "-9. Not applicable", 98: "Don't know (spontaneous)"},
        "view": {1: "Agree", 2: "Don't know", 3: "Disagree"},
    }
    path = tmp_path / f"data.{suffix}"
    getattr(pyreadstat, f"write_{suffix}")(frame, path, variable_value_labels=labels)
    found, (masked, kept) = read_with_notes(path)
    assert_array_equal(found.T, [[1, 2, 3, NAN, NAN], [NAN, 10, NAN, 250, 30], frame["view"]])
    assert "'health' (7 'Refusal', 8 'DK/NA')" in str(masked)
    assert "'view'" in str(kept)
    assert_array_equal(read_with_notes(path, na_values={"pay": []})[0]["pay"], frame["pay"])


def test_the_integer_na_of_r_is_missing(tmp_path):
    frame = pd.DataFrame({"party": np.int32([1, 2, 4, 3, 5, 2, -(2**31)])})
    frame.to_parquet(path := tmp_path / "data.parquet")
    for data in (path, bm.scan(path)):
        with pytest.warns(bm.DataWarning, match="2147483648.*'party'"):
            assert bm.fiml(data).mean["party"] == pytest.approx(17 / 6)
    assert "-2147483648 in 'party'" in str(check(frame).notes[0])


def parts():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=[*"xyz"])
    return frame[:30], frame[30:]


@pytest.mark.parametrize("kind", [None, "int64", "Int64", "float32"])
def test_the_parts_of_a_folder_are_one_table(tmp_path, kind):
    first, second = parts()
    first = first.assign(z=first["z"].round().astype(kind)) if kind else first.drop(columns="z")
    first.to_parquet(tmp_path / "0.parquet", index=False)
    second.to_parquet(tmp_path / "1.parquet", index=False)
    for found in (bm.read(tmp_path), bm.scan(tmp_path).head()):
        assert_frame_equal(found, pd.concat([first, second]).astype(float))


def test_parts_that_disagree_on_a_type_are_refused(tmp_path):
    first, second = parts()
    first.assign(z="a").to_parquet(tmp_path / "0.parquet")
    second.to_parquet(tmp_path / "1.parquet")
    with pytest.raises(bm.DataError, match="disagree on the type .* z "):
        bm.read(tmp_path)


@pytest.mark.parametrize("keys", [[1, 2], [0.5, 2.5], [False, True], ["a b", "c/d"], ["007", "7"]])
def test_partition_keys_keep_their_type_whole_or_scanned(tmp_path, keys):
    frame = pd.concat(parts()).assign(key=np.repeat(keys, 30))
    frame.to_parquet(tmp_path / "table", partition_cols=["key"])
    whole = bm.read(tmp_path / "table")
    assert_frame_equal(whole, bm.scan(tmp_path / "table").head())
    assert whole["key"].tolist() == frame["key"].tolist()
    assert ("key" in check(whole).columns) != isinstance(keys[0], str)


@pytest.mark.parametrize(
    ("kind", "stored", "expected"),
    [("", "", None), ("", "0", None), ("", "6", 6), (' t="str"', "", NAN)],
    ids=["no result", "a placeholder", "a number", "empty text"],
)
def test_a_formula_needs_its_result(kind, stored, expected, tmp_path):
    written, path = tmp_path / "written.xlsx", tmp_path / "book.xlsx"
    pd.DataFrame({"a": [1, 2, 3, 4], "b": [2, 4, "=A4*2", 8]}).to_excel(written, index=False)
    cell = f'<c r="B4"{kind}><f>A4*2</f><v>{stored}</v></c>'.encode()
    with zipfile.ZipFile(written) as source, zipfile.ZipFile(path, "w") as book:
        for name in source.namelist():
            book.writestr(name, re.sub(rb'<c r="B4".*?</c>', cell, source.read(name)))
    if expected is not None:
        assert_array_equal(bm.read(path)["b"], [2, 4, expected, 8])
        return
    for each in (written, path):
        with pytest.raises(bm.DataError, match="1 formula with no stored result, first in cell B4"):
            bm.read(each)
    assert bm.read(path, skip_lines=[4])["b"].tolist() == [2, 4, 8]
