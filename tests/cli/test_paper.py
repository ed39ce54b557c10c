"""Scales, imputed values and a paper's tables on the command line."""

import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

import bayes_missing as bm
from bayes_missing.cli import main
from testing.montecarlo import normal_table

SCALE = ["--scale", "s=a,b", "--reverse", "b", "--scale-range", "1:5"]


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = normal_table(np.random.default_rng(1), 120, "aby")
    table = table.assign(a=(3 + table.a).round().clip(1, 5), b=(3 - table.b).round().clip(1, 5))
    table.to_csv("whole.csv", index=False)
    table.assign(a=table.a.mask(table.index < 30)).to_csv("gappy.csv", index=False)
    return table.assign(s=(table.a + 6 - table.b) / 2)


@pytest.fixture
def run(capsys, data):
    def run(*arguments, status=0):
        assert main(list(arguments)) == status
        printed = capsys.readouterr()
        return " ".join(printed.err.split()) if status else printed.out

    return run


def test_a_scale_works_in_targets_and_regressions(run, data):
    asked = ["--mean", "s", "--regress", "y ~ s", "--standardize", "--format", "json"]
    found = json.loads(run("fiml", "whole.csv", *SCALE, *asked))
    assert found["target"][0]["estimate"] == pytest.approx(data.s.mean())
    assert found["regression"][0]["estimate"] == pytest.approx(data.s.corr(data.y))
    assert found["scales"]["s"]["reverse"] == ["b"]
    assert "alpha of s" in run("fiml", "whole.csv", *SCALE, "--alpha", "s")


def test_a_regression_takes_its_level(run, data):
    schools = data.assign(school=data["y"].rank(method="first") // 10)
    schools.to_csv("schools.csv", index=False)
    asked = ["--columns", "a,y", "--regress", "a ~ y", "--level", "within", "--format", "json"]
    found = json.loads(run("fiml", "schools.csv", "--multilevel", "school", *asked))
    within = bm.fiml(schools, ["a", "y"], multilevel="school").regress("a ~ y", level="within")
    assert found["regression"][1]["estimate"] == pytest.approx(within.loc["y", "estimate"])
    assert "needs --multilevel" in run("fiml", "whole.csv", *asked, status=2)


def test_tables_are_printed_and_go_to_excel(run, data):
    asked = ["--regress", "y ~ s", "--regress", "y ~ a + b", "--descriptives", "--out", "t.xlsx"]
    printed = run("fiml", "whole.csv", *SCALE, *asked)
    assert "Model 2" in printed
    assert "Standard errors are in parentheses." in printed
    book = openpyxl.load_workbook("t.xlsx")
    assert book.sheetnames == ["regression", "descriptives"]
    assert book["descriptives"]["B2"].value == pytest.approx(data.s.mean())


def test_imputations_have_their_options_and_new_columns(run):
    common = ["impute", "gappy.csv", *SCALE, "-m", "3", "--seed", "1", "--derived", "d=s^2"]
    stack = pd.read_csv(io.StringIO(run(*common))).query("`.imp` > 0")
    assert set(stack.a) <= {1, 2, 3, 4, 5}
    np.testing.assert_allclose(stack.d, ((stack.a + 6 - stack.b) / 2) ** 2)
    plain = pd.read_csv(io.StringIO(run(*common, "--impute-method", "model", "--bounds", "a=1:")))
    assert plain.a.min() == 1
    assert (plain.a.dropna() % 1 != 0).any()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["fiml", "--scale", "a,b"], "NAME=A,B"),
        (["fiml", "--reverse", "a"], "item of no --scale"),
        (["fiml", "--scale", "s=a,b", "--scale-range", "5"], "LO:HI"),
        (["fiml", "--standardize"], "needs a --regress"),
        (["impute", "--bounds", "a"], "age=18:100"),
        (["impute", "--derived", "d=print(a)"], "not a known function"),
    ],
)
def test_bad_options_are_named(run, arguments, cause):
    assert cause in run(*arguments, "gappy.csv", status=2)


def test_the_options_of_a_regressions_table(run):
    asked = ["fiml", "whole.csv", "--p-values", "--digits", "1", "--label", "a=Item A"]
    text = run(*asked, "--regress", "y ~ a", "--table", "regression", "--format", "markdown")
    model = bm.fiml("whole.csv").regress("y ~ a")
    expected = bm.regression_table([model], p=True, digits=1, labels={"a": "Item A"})
    assert text.strip() == bm.to_markdown(expected)
    assert "--p-values needs a --regress" in run(*asked, status=2)
    assert "Leave out --ratios" in run(*asked, "--regress", "y ~ a", "--ratios", status=2)
