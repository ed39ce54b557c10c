"""What SPSS and Stata cannot hold is shortened or left out, and named. All else is kept."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes_missing as bm
from bayes_missing.files.programs import PROGRAMS
from bayes_missing.files.statistical import read_stored
from bayes_missing.files.statistical_writing import (
    Codebook,
    codebook_of,
    require_stackable,
    write_stack,
)

pytestmark = pytest.mark.filterwarnings("error")
SAMPLES = Path(__file__).parent / "samples"


@pytest.fixture
def written(tmp_path):
    def write(suffix, columns, codebook=None):
        path = tmp_path / f"out{suffix}"
        write_stack(iter([pd.DataFrame(columns)]), path, PROGRAMS[suffix], codebook or Codebook())
        return read_stored(path, None, user_missing=True)

    return write


def test_a_stata_file_is_in_the_format_that_every_edition_opens(written, tmp_path):
    written(".dta", {"x": [1.0]})
    assert b"<release>118</release>" in (tmp_path / "out.dta").read_bytes()


@pytest.mark.parametrize(("suffix", "kept"), [(".dta", 80), (".sav", 128)])
def test_a_long_label_or_header_is_shortened_and_named(written, suffix, kept):
    header = "How often " * 30
    with pytest.warns(bm.DataWarning, match="Shortened the label of 'x', 'How often"):
        _, about = written(suffix, {"x": [1.0], header: [2.0]}, Codebook({"x": "é" * 300}))
    assert about.column_names_to_labels["x"] == "é" * kept
    assert header.startswith(about.column_labels[-1])


def test_every_labelled_column_keeps_its_own_labels_in_stata(written):
    # With the number of their sets, q11 and q1 would both name one q110.
    names = ["q11", *"abcdefghi", "q1", "n" * 32, "n" * 31 + "m"]
    labels = {name: {1: name} for name in names}
    _, about = written(".dta", dict.fromkeys(names, [1.0]), Codebook(value_labels=labels))
    assert list(about.variable_value_labels.values()) == list(labels.values())
    assert len(set(about.column_names)) == len(names) + 2


def test_labels_of_text_and_fractions_are_kept_in_spss_and_named_in_stata(written):
    columns = {"site": ["a"], "dose": [0.5], "code": [1.0]}
    labels = {"site": {"a": "Aachen"}, "dose": {0.5: "Half", 1.0: "Full"}, "code": {1e10: "None"}}
    assert written(".sav", columns, Codebook({}, labels))[1].variable_value_labels == labels
    with pytest.warns(bm.DataWarning, match="Left out the labels .* 'site', 'dose', 'code'"):
        _, about = written(".dta", columns, Codebook({}, labels))
    assert about.variable_value_labels == {"dose": {1: "Full"}}


def test_a_long_value_label_is_kept_in_stata_and_named_in_spss(written):
    columns = {"x": pd.Categorical(["語" * 41])}
    assert written(".dta", columns)[1].variable_value_labels == {"x": {1: "語" * 41}}
    with pytest.warns(bm.DataWarning, match="Shortened some value labels of 'x'"):
        assert written(".sav", columns)[1].variable_value_labels == {"x": {1: "語" * 40}}


@pytest.mark.parametrize("suffix", PROGRAMS)
def test_text_after_a_nul_is_kept(written, suffix):
    with pytest.warns(bm.DataWarning, match="NUL characters .* 'x'"):
        assert written(suffix, {"x": ["a\0b", None]})[0]["x"].tolist() == ["ab", ""]


def test_infinity_is_a_named_gap_in_stata(written):
    with pytest.warns(bm.DataWarning, match="infinite values of 'x'"):
        stack, _ = written(".dta", {"x": [np.inf, 2.0]})
    np.testing.assert_array_equal(stack["x"], [np.nan, 2])


def test_stata_missing_values_come_back_with_their_labels(written):
    origin = bm.scan(SAMPLES / "tags_a.dta")
    given, before = read_stored(origin.file, None, user_missing=True)
    stack, after = written(".dta", given, codebook_of(origin, PROGRAMS[".dta"]))
    pd.testing.assert_frame_equal(stack[given.columns], given, check_dtype=False)
    assert after.variable_value_labels == before.variable_value_labels
    assert after.readstat_variable_types["why"] == "double"


@pytest.mark.parametrize(
    ("suffix", "shown", "count"),
    [
        *((".dta", shown, 250.0) for shown in ("%td", "%tc", "%tw", "%tm", "%tq", "%th")),
        (".sav", "MOYR8", 13_812_940_800.0),
    ],
)
def test_a_date_that_was_read_goes_back_as_it_was_stored(written, tmp_path, suffix, shown, count):
    program, path = PROGRAMS[suffix], tmp_path / f"in{suffix}"
    program.write(pd.DataFrame({"seen": [count, np.nan]}), path, variable_format={"seen": shown})
    stack, about = written(suffix, bm.read(path), codebook_of(bm.scan(path), program))
    np.testing.assert_array_equal(stack["seen"], [count, np.nan])
    assert about.original_variable_types["seen"] == shown


def test_a_day_is_written_as_a_date_and_a_moment_as_a_time(written):
    day = pd.to_datetime(["2020-01-29", None])
    _, about = written(".dta", {"day": day, "moment": day + pd.Timedelta(hours=1)})
    assert [about.original_variable_types[name] for name in ("day", "moment")] == ["%td", "%tc"]


@pytest.mark.parametrize(
    ("columns", "refused", "message"),
    [
        (["mi_id"], "a.dta", "have a column 'mi_id'"),
        ([".imp"], "a.csv", "have a column '.imp'"),
        (range(32_766), "a.dta", "32,766 columns"),
    ],
)
def test_what_cannot_be_stacked_is_refused_beforehand(columns, refused, message):
    table = pd.DataFrame(np.zeros((1, len(columns))), columns=columns)
    with pytest.raises(bm.DataError, match=message):
        require_stackable(table, Path(refused))
    require_stackable(table, Path("a.sav"))


def test_the_labels_of_statas_missing_values_are_named_in_spss(written):
    origin = bm.scan(SAMPLES / "tags_a.dta")
    with pytest.warns(bm.DataWarning, match="Stata's .a to .z of 'satisf', 'why'"):
        _, about = written(".sav", bm.read(origin.file), codebook_of(origin, PROGRAMS[".sav"]))
    assert about.variable_value_labels["satisf"] == {1: "Low", 5: "High"}
