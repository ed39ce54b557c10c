"""Each notebook runs, and its last cell asserts the numbers that its text quotes."""

import re

import nbformat
import pytest

from testing.notebook_runner import FOLDER, NAMES, execute, read, standard_error


def figures(notebook):
    return [
        sum("image/png" in output.get("data", {}) for output in cell.get("outputs", []))
        for cell in notebook.cells
    ]


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_a_notebook_runs_without_warnings_and_draws_its_stored_figures(name, tmp_path):
    fresh = execute(name, tmp_path)
    assert "Warning" not in standard_error(fresh)
    assert figures(fresh) == figures(read(name))


@pytest.mark.parametrize("name", NAMES)
def test_a_notebook_is_stored_as_one_clean_run(name):
    notebook = read(name)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1)), "run `make notebooks`"
    assert standard_error(notebook) == "", "run `make notebooks`"
    assert not re.search(r"site-packages|ipykernel_\d", nbformat.writes(notebook))


def test_every_notebook_is_listed():
    assert sorted(path.stem for path in FOLDER.glob("*.ipynb")) == NAMES
