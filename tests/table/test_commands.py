"""The command line refuses what Python does, and its options are the ways out."""

import re

import numpy as np
import pandas as pd
import pytest

from bayes_missing.cli import main

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.integers(2, 6, (120, 2)), columns=["a", "b"]).assign(
    x=np.r_[np.nan, RNG.normal(size=119)],
    status=RNG.choice(["case", "control"], 120),
    square=lambda table: table.x**2,
    unit=np.r_[-99, -99, np.arange(118) // 6],
    coded=np.r_[-99, -99, RNG.uniform(size=118)],
)


@pytest.mark.parametrize(
    ("refused", "cause", "way_out"),
    [
        ("fiml --columns a --scale s=a,b --reverse a", "needs the lowest", "--scale-range 1:5"),
        ("fiml --columns a,coded", "-99 in 'coded'", "--na coded=-99"),
        ("fiml --columns a,coded", "-99 in 'coded'", "--continuous coded"),
        ("fiml --columns a,b --cluster unit", "-99 looks like a code", None),
        ("fit --columns a --outcome a~x+(x-1)^2", r"I\(\(x - 1\)\*\*2\)", None),
        ("fit --columns a --outcome a~x+square", r"I\(x\*\*2\)", None),
        pytest.param(
            "fit --columns a --outcome status~a --family logit --seed 1",
            "which is the event",
            "--binary status=control,case",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_refusal_and_its_option(tmp_path, capsys, run, refused, cause, way_out):
    TABLE.to_csv(path := tmp_path / "table.csv", index=False)
    assert main([*refused.split(), str(path)]) != 0
    assert re.search(cause, " ".join(capsys.readouterr().err.split()))
    if way_out:
        run(*refused.split(), path, *way_out.split())
