"""The examples in the README and the manual run, and the manual keeps up with the package."""

import re
import shlex
from pathlib import Path

import numpy as np
import pyreadstat
import pytest

import bayes_missing as bm
from bayes_missing.cli import main
from testing.trials import adam_files, simulated_discrete_trial

ROOT = Path(__file__).parents[2]
PAGES = [
    "README.md",
    "docs/choosing-an-assumption.md",
    "docs/column-types.md",
    "docs/command-line.md",
    "docs/getting-started.md",
    "docs/imputation.md",
    "docs/input.md",
    "docs/large-data.md",
    "docs/methods.md",
    "docs/outcome-models.md",
    "docs/reporting.md",
    "docs/saved-fits.md",
    "docs/scales.md",
    "docs/sensitivity.md",
    "docs/structural-models.md",
    "docs/surveys.md",
    "docs/teaching.md",
    "docs/trials.md",
    "docs/two-level.md",
]


def examples(path):
    """In order, each Python block as text and each `bayes-missing` command as its arguments."""
    text, found = path.read_text(encoding="utf-8"), []
    for block in re.finditer(r"^```(python|sh)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if block[1] == "python":
            # Blank lines in front give a traceback the page's own line numbers.
            found.append("\n" * text.count("\n", 0, block.start(2)) + block[2])
            continue
        for line in block[2].replace("\\\n", " ").splitlines():
            program, _, arguments = line.partition(" ")
            if Path(program).name == "bayes-missing":
                found.append(shlex.split(arguments, comments=True))
    return found


def sample(columns, mean, sd, incomplete):
    complete = bm.simulate(200, 0.4, mean=mean, sd=sd, columns=columns, seed=1).round(1)
    return bm.ampute(complete, incomplete, 0.25, "mar", seed=1)


@pytest.fixture
def sample_files(tmp_path, monkeypatch):
    """A working folder with the files that the pages name."""
    monkeypatch.chdir(tmp_path)
    sample(["IQ", "test"], 100, 15, "test").to_csv("scores.csv", index=False)
    survey = sample(["age", "income", "stress"], [45, 50, 4], [10, 12, 1], ["income", "stress"])
    pyreadstat.write_sav(survey.fillna({"income": -99, "stress": 9}), "scores.sav")

    trial = sample(["baseline", "outcome"], 20, 8, "outcome").assign(arm=np.arange(200) % 2)
    trial.to_csv("trial.csv", index=False)
    trial.to_csv("visits.csv", index=False, na_rep="-99")
    trial.to_parquet("visits.parquet")
    for table, name in zip(adam_files(), ("adeff.xpt", "adsl.xpt"), strict=True):
        pyreadstat.write_xport(table, name)
    for family, name in (("logit", "remission.csv"), ("negbin", "attacks.csv")):
        simulated_discrete_trial(np.random.default_rng(1), family, 60).to_csv(name, index=False)

    wages = sample(["age", "wage"], [40, 20], [8, 4], "wage")
    kids = np.random.default_rng(1).poisson(1 + wages["wage"].isna())
    wages.assign(kids=kids).to_csv("wages.csv", index=False)


@pytest.mark.slow
@pytest.mark.usefixtures("sample_files")
@pytest.mark.filterwarnings("error::bayes_missing.errors.ConvergenceWarning")
@pytest.mark.parametrize("page", PAGES)
def test_the_examples_of_a_page_run(page):
    steps, namespace = examples(ROOT / page), {"__name__": "example"}
    assert steps
    for step in steps:
        if isinstance(step, str):
            exec(compile(step, ROOT / page, "exec"), namespace)
        else:
            assert main(step) == 0, shlex.join(step)


def test_every_page_with_examples_is_listed():
    pages = [path for path in (ROOT / "docs").glob("*.md") if examples(path)]
    assert {f"docs/{path.name}" for path in pages} <= set(PAGES)


def test_each_measured_table_stands_in_one_page():
    pages = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "docs").glob("*.md"))
    included = re.findall(r"^\[.+\]\(figures/(\S+)\)$", pages, re.MULTILINE)
    assert sorted(included) == sorted(path.name for path in (ROOT / "docs/figures").iterdir())


@pytest.mark.parametrize("page", ["methods.md", "architecture.md"])
def test_the_functions_and_files_that_a_page_names_exist(page):
    package = ROOT / "bayes_missing"
    source = " ".join(
        f"{path.stem} {path.read_text(encoding='utf-8')}" for path in package.rglob("*.py")
    )
    words = set(re.findall(r"\w+", source))

    def exists(name):
        if "/" in name:
            return (ROOT / name).exists() or (package / name).exists()
        return set(name.split(".")) <= words

    names = re.findall(r"`([\w./]+)`", (ROOT / "docs" / page).read_text(encoding="utf-8"))
    assert len(names) > 20
    assert [name for name in names if not exists(name)] == []


def test_every_citation_is_in_the_reference_list():
    entries = re.findall(
        r"^- (.+?) \((\d{4})\)", (ROOT / "docs/references.md").read_text(encoding="utf-8"), re.M
    )
    listed = {(name, year) for authors, year in entries for name in re.findall(r"\w+", authors)}
    citation = r"([A-Z][a-z]\w*)(?:'s| et al\.| and others)? \(?((?:19|20)\d\d)[);]"
    cited = {
        found
        for path in [*(ROOT / "docs").glob("*.md"), *(ROOT / "notebooks").glob("*.ipynb")]
        for found in re.findall(citation, " ".join(path.read_text(encoding="utf-8").split()))
    }
    assert len(cited) > 50
    assert cited - listed == set()


def test_the_api_page_has_every_public_name():
    documented = re.findall(r"^\.\. auto\w+:: (\w+)", (ROOT / "docs/api.md").read_text(), re.M)
    assert sorted(documented) == sorted(bm.__all__)


def test_the_citation_has_the_current_version():
    assert f"version: {bm.__version__}" in (ROOT / "CITATION.cff").read_text().splitlines()
