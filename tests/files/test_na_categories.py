"""NA among text categories may be North America, and is never lost in silence."""

import warnings
from pathlib import Path

import pandas as pd
import pytest

import bayes_missing as bm
from bayes_missing.files.reading import read_with_notes

REGIONS = Path(__file__).parent / "samples" / "region_a.csv"


def spelt():
    return pd.read_csv(REGIONS, keep_default_na=False, na_values=[""])


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_na_beside_empty_cells_is_a_category(tmp_path, suffix):
    path = REGIONS
    if suffix == ".xlsx":
        spelt().to_excel(path := tmp_path / "a.xlsx", index=False)
    with pytest.warns(bm.DataWarning, match="NA was kept as a category"):
        found = bm.read(path)["region"]
    pd.testing.assert_series_equal(found, spelt()["region"].astype("category"))


def test_a_file_in_pieces_is_read_alike():
    pd.testing.assert_series_equal(bm.scan(REGIONS).head()["region"], spelt()["region"])


@pytest.mark.parametrize(("na_values", "is_kept"), [({"region": []}, True), ("NA", False)])
def test_na_values_settles_it_either_way(na_values, is_kept):
    with warnings.catch_warnings(action="error"):
        assert (bm.read(REGIONS, na_values=na_values)["region"] == "NA").any() == is_kept


@pytest.mark.parametrize(
    ("words", "numbers", "expected", "told"),
    [
        ("US,NA,DE,US", "1,,3,4", "NA", "kept as a category"),  # Namibia
        ("US,NA,DE,US", "1,2,3,4", None, "may be a category"),
        ("US,NA,DE,US", "1,NA,3,4", None, None),  # as R writes a gap
        ("east,NA,,west", "1,NA,3,4", None, "may be a category"),
        ("east,NA,east,west", "1,,3,4", None, None),
        ("low,N/A,,high", "1,2,3,4", None, "may be a category"),
        ("mild,None,,severe", "1,2,3,4", "None", None),
        ("2020-01-01,NA,,2020-01-02", "1,2,3,4", None, None),
    ],
)
def test_the_rest_of_the_file_decides(tmp_path, words, numbers, expected, told):
    rows = map(",".join, zip(words.split(","), numbers.split(","), strict=True))
    (path := tmp_path / "a.csv").write_text("\n".join(["word,x", *rows]))
    frame, notes = read_with_notes(path)
    assert frame["word"].astype("str").fillna("gap")[1] == (expected or "gap")
    assert [told in str(note) for note in notes] == ([True] if told else [])
