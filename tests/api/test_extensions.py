"""A kind defined in one file outside the package fits, prints, saves and loads."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayes_missing as bm
from testing.extensions.independent import Independent
from testing.extensions.logistic_selection import LogisticSelection
from testing.extensions.rounded import Rounded
from testing.extensions.variation import Variation
from testing.montecarlo import assert_recovers, normal_table, with_gaps


def reloaded(fit, folder):
    loaded = bm.load(fit.save(folder / "fit.nc"))
    assert str(loaded) == str(fit)
    pd.testing.assert_frame_equal(loaded.impute(1)[0], fit.impute(1)[0])
    return loaded


def run(program, *arguments):
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])


@pytest.fixture(scope="module")
def coarse():
    rng = np.random.default_rng(1)
    df = with_gaps(rng, normal_table(rng, 3000, "xy"))
    return df.assign(y=(df.y / 2).round() * 2)


@pytest.mark.slow
def test_a_column_type(coarse, tmp_path):
    fit = bm.fit(coarse, types={"y": Rounded(2)}, seed=1)
    assert_recovers(fit.idata.posterior["sd"].sel(feature="y"), 1, naive=bm.fiml(coarse).sd["y"])
    assert bm.fiml(coarse, types=fit.types).sd["y"] == pytest.approx(fit.sd["y"], abs=0.01)
    assert "rounded to a multiple of 2" in " ".join(str(fit).split())
    assert (fit.impute(1)[0]["y"] % 2 == 0).all()
    assert reloaded(fit, tmp_path).types == {"y": Rounded(2)}
    failed = run("import sys, bayes_missing as bm; bm.load(sys.argv[1])", tmp_path / "fit.nc")
    assert "column type 'rounded', which is not registered" in failed.stderr


@pytest.mark.slow
def test_a_mechanism(tmp_path):
    rng = np.random.default_rng(1)
    df = normal_table(rng, 300, "xy", r=0.3)
    df["y"] = df.y.where(rng.random(300) < expit(0.3 + 2.5 * df.y))
    mechanism = LogisticSelection("y", 2.5 * df.y.std())
    fit = bm.fit(df, mechanism=mechanism, seed=1)
    assert (fit.diagnostics.method, fit.diagnostics.ok) == ("pymc", True)
    assert_recovers(fit.draws(bm.Mean("y")), 0, naive=bm.fiml(df).mean["y"])
    assert fit.missing()["mean"].mean() < df.y.mean() - 1
    assert "LogisticSelection for y" in str(fit)
    assert reloaded(fit, tmp_path).mechanism == (mechanism,)
    with pytest.raises(bm.DataError, match="declared only in PyMC"):
        bm.fiml(df, mechanism=mechanism)


@pytest.mark.slow
def test_a_prior(coarse, tmp_path):
    fit = bm.fit(coarse[:100], prior=Independent(), seed=1)
    assert fit.diagnostics.method == "pymc"
    assert not fit.draws(bm.Corr("x", "y")).any()
    assert reloaded(fit, tmp_path).prior == Independent()


def test_a_target(tmp_path):
    df, target = normal_table(np.random.default_rng(1), 500, "xy") + 4, Variation("y")
    cv = df.y.std(ddof=0) / df.y.mean()
    exact_se = cv * np.sqrt((0.5 + cv**2) / 500)
    found = bm.fiml(df, robust=False).estimate(target)
    assert (found["estimate"], found["se"]) == pytest.approx((cv, exact_se), rel=1e-4)
    fit = bm.fit(df.mask(df > 6), seed=1)
    pd.testing.assert_series_equal(reloaded(fit, tmp_path).estimate(target), fit.estimate(target))
    sweep = fit.sensitivity(bm.Shift("y", [0, 1]), target=target)
    assert "coefficient of variation of y" in str(sweep)


@pytest.mark.slow
def test_their_flags_reach_the_command_line(coarse, tmp_path):
    coarse[:200].to_csv(file := tmp_path / "data.csv", index=False)
    program = (
        "import testing.extensions.rounded, testing.extensions.variation, runpy;"
        "runpy.run_module('bayes_missing', run_name='__main__')"
    )
    done = run(program, "sensitivity", file, "--rounded=y", "--shift=y", "--variation=y")
    assert "coefficient of variation of y" in done.stdout


@pytest.mark.slow
def test_a_kind_that_could_not_be_loaded_is_not_saved(coarse, tmp_path):
    @dataclass(frozen=True)
    class Halves(Rounded):
        step: float = 2.0

    with pytest.raises(bm.DataError, match="belongs to Rounded"):
        bm.register(Halves)
    with pytest.raises(bm.DataError, match=r"call bm.register\(Halves\)"):
        bm.fit(coarse[:100], types={"y": Halves()}, seed=1).save(tmp_path / "fit.nc")
    assert not list(tmp_path.iterdir())
