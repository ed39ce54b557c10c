"""`trial` writes its events again, but never over those that it is reading."""

from pathlib import Path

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


@pytest.mark.parametrize("name", ["e.csv", "e.xlsx"])
def test_events_can_be_written_again_but_not_while_they_are_an_input(name, capsys):
    write = [*TRIAL, "--table", "events", "--out", name]
    assert main(write) == main(write) == 0
    before = Path(name).read_bytes()
    assert main([*TRIAL, "--events", name, "--out", name]) == 2
    assert "is the input file" in capsys.readouterr().err
    assert Path(name).read_bytes() == before
    assert main([*TRIAL, "--events", name]) == 0
