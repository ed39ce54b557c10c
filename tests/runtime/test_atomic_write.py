"""An output replaces only an earlier one of its kind, and does so whole or not at all."""

import os
import resource
import signal
import stat
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest
from matplotlib.figure import Figure

import bayes_missing as bm
from bayes_missing.cli import main
from bayes_missing.present.plots import save_figure
from bayes_missing.runtime.atomic_write import atomically
from bayes_missing.runtime.file_kinds import FIGURES, REPORT

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
DATA = ["--example", "aptitude"]
SEED = ["--seed", "1"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def fit():
    return bm.fit(bm.example("aptitude"), seed=1)


@contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.slow
def test_save_and_report_replace_only_their_own_kind(fit):
    Path("parts").mkdir()
    fit.data.to_parquet("parts/a.parquet")
    fit.data.to_csv("data.csv")
    fit.idata.to_netcdf("foreign.nc", engine="h5netcdf")
    Path("index.html").write_text("<!DOCTYPE html><title>My page</title>")
    Path("link.nc").symlink_to("data.csv")
    others = ["parts/a.parquet", "data.csv", "foreign.nc", "index.html", "link.nc"]
    Path("fit").touch()
    for _ in range(2):
        fit.save("fit")
        fit.report("page")
    for write, wrong in ((fit.save, "page"), (fit.report, "fit")):
        for path in map(Path, [*others, wrong]):
            before = path.read_bytes()
            with pytest.raises(bm.DataError, match="exists and is not a"):
                write(path)
            assert path.read_bytes() == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "name", "content"),
    [
        (["impute", *SEED, "--out"], "a.csv", '"x","y"\n1,2\n'),
        (["fiml", "--out"], "a.csv", '"","x","lower","upper"\n"1",1,2,3\n'),
        (["impute", *SEED, "--out"], "a.sav", "$FL2 a survey"),
        (["impute", *SEED, "--out"], "a.dta", "<stata_dta> a survey"),
        (["fiml", "--out"], "a.txt", "x\ty\n1\t2\n"),
        (["fiml", "--out"], "a.json", '[\n  {\n    "x": 1\n  }\n]\n'),
        (["fiml", "--out"], "a.md", "# Notes\n\n| a |\n|---|\n"),
        (["fiml", "--out"], "a.tex", "\\documentclass{article}\n"),
        *((["patterns", "--plot"], f"a.{each}", "%PDF") for each in ("pdf", "png", "svg", "jpg")),
    ],
)
def test_a_command_replaces_its_own_output_but_not_a_users_file(command, name, content, capsys):
    Path(name).write_text(content)
    assert main([*command, name, *DATA]) == 2
    assert "exists and is not a" in capsys.readouterr().err
    assert Path(name).read_text() == content
    Path(name).unlink()
    assert main([*command, name, *DATA]) == main([*command, name, *DATA]) == 0


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".csv", ".json", ".txt", ".md", ".tex"])
def test_any_table_replaces_any_other(suffix):
    for command, tables in (
        (["fiml"], ["summary", "corr"]),
        (
            ["fiml", "--selection", "test", "--slope", "1", "--predictors", "motivation"],
            ["selection", "selection_terms"],
        ),
        (["patterns"], ["patterns", "counts", "coverage", "differences"]),
        (["fit", *SEED], ["check", "missing"]),
        (["sensitivity", "--shift", "test", "--delta", "0,1", *SEED], ["tipping_points", "table"]),
    ):
        for table in tables:
            assert main([*command, *DATA, "--table", table, "--out", f"a{suffix}"]) == 0, table


def test_a_partial_file_is_as_private_as_its_target():
    Path("page").touch(0o640)
    with atomically("page", REPORT) as scratch:
        assert stat.S_IMODE(scratch.stat().st_mode) == 0o640
    assert stat.S_IMODE(Path("page").stat().st_mode) == 0o640


@pytest.mark.slow
@pytest.mark.parametrize("method", ["save", "report"])
def test_a_full_disk_leaves_the_old_file(fit, method):
    write = getattr(fit, method)
    before = write("old").read_bytes()
    with pytest.raises(bm.DataError, match="Free some space"), room_for(len(before) // 2):
        write("old")
    assert os.listdir() == ["old"]
    assert Path("old").read_bytes() == before


def test_a_terminated_command_leaves_nothing_and_says_so(monkeypatch, capsys):
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGTERM))
    assert main(["fiml", *DATA, "--out", "a.json"]) == 143
    assert os.listdir() == []
    assert capsys.readouterr().err.splitlines()[-1].startswith("Stopped: ")


def _stack_by_another_program(path):
    table = pd.DataFrame({"Imputation_": [0, 1], "_mi_m": [0, 1], "mi_m": [0, 1]})
    if path.suffix == ".dta":
        table.to_stata(path, version=118)
    else:
        pyreadstat.write_sav(table.drop(columns="_mi_m"), path)


@pytest.mark.parametrize(
    ("command", "name", "content"),
    [
        ("impute", "a.dta", None),
        ("impute", "a.sav", None),
        ("impute", "a.csv", '".imp",".id","x"\n0,1,2\n'),  # by R
        ("impute", "a.csv", ".imp,.id,x\n0,1,2\n"),
        ("fiml", "a.csv", '"","x","y"\n"x",1,0.5\n"y",0.5,1\n'),
        ("fiml", "a.md", "| a |\n|---|\n| 1 |\n"),
        ("fiml", "a.tex", "\\begin{tabular}{l}\n\\toprule\n\\end{tabular}\n"),
        ("fiml", "a.txt", "a  b\n----------\n"),
        ("fiml", "a.json", '{\n  "warnings": []\n}\n'),
    ],
)
def test_another_programs_file_of_the_same_layout_is_kept(command, name, content, capsys):
    path = Path(name)
    path.write_text(content) if content else _stack_by_another_program(path)
    before = path.read_bytes()
    assert main([command, *DATA, "--out", name]) == 2
    assert "exists and is not a" in capsys.readouterr().err
    assert path.read_bytes() == before


@pytest.mark.parametrize("name", ["a.md", "a.tex", "a.txt", "a.dta", "a.sav"])
def test_an_output_that_has_been_edited_is_kept(name):
    command = ["impute", *SEED] if name.endswith(("dta", "sav")) else ["fiml"]
    assert main([*command, *DATA, "--out", name]) == 0
    Path(name).write_bytes(Path(name).read_bytes().replace(b"test", b"exam", 1))
    assert main([*command, *DATA, "--out", name]) == 2


@pytest.mark.slow
@pytest.mark.parametrize("suffix", FIGURES)
def test_a_plot_replaces_our_figure_but_not_the_users_own(suffix):
    figure = Figure(figsize=(1, 1))
    for _ in range(2):
        save_figure(figure, f"a{suffix}")
    figure.savefig(f"a{suffix}")
    with pytest.raises(bm.DataError, match="exists and is not a figure"):
        save_figure(figure, f"a{suffix}")


@pytest.mark.slow
def test_a_saved_fit_leaves_out_a_files_title_and_footer():
    rows = bm.example("aptitude").to_csv(index=False)
    Path("a.csv").write_text(f"Ward of Dr Zimmer\n{rows}Withdrawn: Jane Quill\n")
    fit = bm.fit("a.csv", seed=1)
    saved = fit.save("a.nc")
    for name in ("Zimmer", "Quill"):
        assert name in str(fit.warnings)
        assert name not in str(bm.load(saved).warnings)
        assert name.encode() not in saved.read_bytes()
    assert "Skipped 1 line of totals or notes at the end." in map(str, bm.load(saved).warnings)
