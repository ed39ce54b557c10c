"""`fiml` on a small plain table runs without numba, and gives what machine code gives."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import bayes_missing as bm
from bayes_missing.cli import inputs, main
from bayes_missing.cli.options import Source

CASES = Path(__file__).parents[1] / "cases"


@pytest.mark.parametrize(("more", "loads_numba"), [([], False), (["--shift", "Ozone"], True)])
def test_numba_is_loaded_only_for_more_than_a_plain_model(more, loads_numba):
    program = "import sys; from bayes_missing.cli import main; main(); print(*sys.modules)"
    arguments = ["fiml", "--example", "airquality", *more, *(["--delta", "1"] if more else [])]
    run = subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True, check=True
    )
    assert "Correlations" in run.stdout
    assert ("numba" in run.stdout.split()) == loads_numba


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name",
    ["clean", "two_modes", "few_complete_rows", "near_collinear", "never_together", "huge_offset"],
)
def test_hard_tables_get_the_same_numbers_and_warnings(name, capsys):
    path = CASES / f"{name}.csv"
    assert inputs.from_table(Source(file=path)).is_light
    assert main(["fiml", str(path), "--format", "json"]) == 0
    found, ml = json.loads(capsys.readouterr().out), bm.fiml(path)
    for key in ("mean", "corr", "mean_se", "corr_se"):
        expected = np.asarray(getattr(ml, key))
        assert np.array(found[key], float) == pytest.approx(expected, rel=1e-5, nan_ok=True)
    assert len(found["warnings"]) == len(ml.warnings)
