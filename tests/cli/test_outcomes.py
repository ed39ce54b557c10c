"""Outcome models on the command line give the library's numbers."""

import json

import numpy as np
import pandas as pd
import pytest

import bayes_missing as bm
from bayes_missing.cli import main
from testing.regressions import mediated, single_level, three_tenths_missing, two_level

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

QUICK = {"sampler": bm.Sampler(50, 1), "seed": 1}
NOT_CONVERGED = 3  # as so few draws are


@pytest.fixture
def run(capsys, tmp_path):
    def run(table, *arguments, status=NOT_CONVERGED):
        """Give what was printed, and the table as it was read."""
        three_tenths_missing(np.random.default_rng(1), table, "x", "x").to_csv(
            path := tmp_path / "table.csv", index=False
        )
        sampling = ["--draws", "50", "--chains", "1", "--seed", "1", "--columns", "x"]
        assert main(["fit", str(path), *sampling, "--format", "json", *arguments]) == status
        printed = capsys.readouterr()
        found = (
            json.loads(printed.out) if status == NOT_CONVERGED else " ".join(printed.err.split())
        )
        return found, bm.read(path)

    return run


def assert_same(rows, table, column="estimate"):
    assert pd.DataFrame(rows)[column].to_numpy() == pytest.approx(table[column].to_numpy())


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("Surv(time, dead) ~ x", "cox"),
        ("grade ~ x", "ordinal"),
        ("party ~ x", "multinomial"),
        ("visits ~ x + offset(log(days))", "negbin"),
    ],
)
def test_every_family(run, formula, family):
    table = single_level(np.random.default_rng(1), 100)
    found, data = run(table, "--outcome", formula, "--family", family)
    fit = bm.fit(data, ["x"], outcome=bm.Outcome(formula, family), **QUICK)
    assert_same(found["ratios"], fit.regress().ratios, "lower")


@pytest.mark.slow
def test_a_mixed_model_with_its_tests_predictions_and_regions(run, tmp_path):
    formula, plot = "y ~ x * w + (1 + x | school)", tmp_path / "regions.png"
    asked = ["--test", "w,x:w", "--predict", "x=0,1", "--slopes", "x", "--johnson-neyman"]
    table = two_level(np.random.default_rng(1), 30, 6)
    found, data = run(table, "--outcome", formula, *asked, "--plot", str(plot))
    fit = bm.fit(data, ["x"], outcome=formula, **QUICK)
    assert_same(found["random"], fit.regress().random)
    assert_same(found["predictions"], fit.predict({"x": [0, 1]}))
    assert_same(found["regions"], fit.regress().simple_slopes("x").johnson_neyman(), "to")
    assert found["tests"][0]["p"] == pytest.approx(fit.regress().test("w", "x:w")["p"])
    assert plot.exists()


def test_several_equations_and_an_indirect_effect(run):
    table, formulas = mediated(np.random.default_rng(1), 150), ["m ~ x * w", "ill ~ x + m"]
    equations = ["--outcome", formulas[0], "--outcome", formulas[1], "--family", "normal"]
    asked = ["--family", "logit", "--indirect", "x", "m", "ill", "--moderator", "w=1"]
    found, data = run(table, *equations, *asked)
    fit = bm.fit(data, ["x"], outcome=[formulas[0], bm.Outcome(formulas[1], "logit")], **QUICK)
    assert_same(found["coefficients"], pd.concat([pd.DataFrame(fit.regress(f)) for f in formulas]))
    assert_same(found["target"], fit.estimate([bm.Indirect("x", "m", "ill", at={"w": 1})]), "lower")
    assert "--family once for each --outcome" in run(table, *equations, status=2)[0]
