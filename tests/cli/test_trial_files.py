"""`trial` keeps a file's labels in its imputations, and never writes over its events."""

from pathlib import Path

import pandas as pd
import pyreadstat
import pytest

from bayes_missing.cli import main

pytestmark = pytest.mark.slow
TRIAL = [
    *("trial", str(Path(__file__).parents[1] / "files" / "samples" / "labels_a.dta")),
    *("--subject", "USUBJID", "--visit", "visit", "--outcome", "CHG", "--arm", "arm"),
    *("--reference", "Placebo", "--seed", "1"),
]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_imputations_keep_labels_and_dates():
    assert main([*TRIAL, "-m", "2", "--imputed", "x.dta"]) == 0
    stack, about = pyreadstat.read_dta("x.dta")
    assert about.variable_value_labels == {"arm": {1: "Placebo", 2: "Active"}}
    assert about.column_names_to_labels["CHG"] == "Change in score"
    assert about.original_variable_types["seen"] == "%td"
    assert pd.Timestamp(stack["seen"][0]) == pd.Timestamp("2020-01-29")


@pytest.mark.parametrize("name", ["e.csv", "e.xlsx"])
def test_events_can_be_written_again_but_not_while_they_are_an_input(name, capsys):
    write = [*TRIAL, "--table", "events", "--out", name]
    assert main(write) == main(write) == 0
    before = Path(name).read_bytes()
    assert main([*TRIAL, "--events", name, "--out", name]) == 2
    assert "is the input file" in capsys.readouterr().err
    assert Path(name).read_bytes() == before
    assert main([*TRIAL, "--events", name]) == 0
