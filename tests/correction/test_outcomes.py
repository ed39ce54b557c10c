"""An outcome's regression that misfits is estimated on tables that a richer model completed."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayes_missing as bm
from calibration.misfit_outcomes import MISFITS, SAMPLER, truth_of, with_gaps
from testing.montecarlo import MCSES
from testing.outcomes import missing_given, moderated

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning"), pytest.mark.slow]

LOGNORMAL, _, SQUARE, LOGIT, COUNTS, EARLIER = MISFITS
QUICK = {"sampler": SAMPLER, "seed": 1}
SLOPE = bm.Param("x")


def table_of(misfit, rows=4000):
    return with_gaps(misfit._replace(rows=rows), np.random.default_rng(1))


@pytest.mark.parametrize(
    "misfit", [LOGNORMAL, SQUARE, LOGIT, COUNTS, EARLIER], ids=lambda misfit: misfit.name
)
def test_the_complete_tables_regression_is_recovered(misfit):
    fit = bm.fit(table_of(misfit), outcome=bm.Outcome("y ~ x + z", misfit.family), **QUICK)
    errors = fit.correction[["model", "corrected"]].sub(truth_of(misfit, 1, 4000), axis=0)
    largest = errors.div(fit.summary()["sd"], axis=0).abs().max()
    assert largest["corrected"] < MCSES
    assert largest["corrected"] < largest["model"] / 2


def test_every_output_has_the_corrected_draws(tmp_path):
    table = table_of(SQUARE)
    fit, plain = (bm.fit(table, outcome="y ~ x + z", robust=r, **QUICK) for r in ("auto", False))
    moves, found = fit.correction, fit.estimate(SLOPE)
    np.testing.assert_allclose(moves["model"], plain.summary()["median"])
    np.testing.assert_allclose(fit.idata["joint"]["coef"], plain.idata.posterior["coef"])
    np.testing.assert_allclose(moves["corrected"], fit.regress()["estimate"])
    np.testing.assert_allclose(
        moves["corrected"], fit.idata.posterior["coef"].median(["chain", "draw"])
    )
    assert not plain.correction["in_se"].any()
    at_mar = fit.sensitivity(bm.Shift("y", [0, 1]), target=SLOPE).at_mar
    assert at_mar["median"] == pytest.approx(found["median"])
    unselected = fit.sensitivity(bm.Selection("y", [0, 0.5]), target=SLOPE).at_mar
    assert abs(unselected["median"] - found["median"]) < found["sd"] / 4
    pooled = [np.linalg.lstsq(t[["x", "z"]].assign(one=1), t["y"])[0][0] for t in fit.impute(10)]
    assert abs(np.mean(pooled) - found["median"]) < found["sd"]
    assert "x from {model:.4g} to {corrected:.4g}".format(**moves.loc["x"]) in " ".join(
        str(fit).split()
    )
    pd.testing.assert_frame_equal(bm.load(fit.save(tmp_path / "fit.nc")).correction, moves)


@pytest.mark.parametrize("options", [{"group": "arm"}, {"weights": "w"}], ids=str)
def test_groups_and_designs_are_corrected(options):
    table = table_of(SQUARE).assign(arm=np.arange(4000) % 2, w=1 + np.arange(4000) % 3)
    fit = bm.fit(table, [], outcome="y ~ x + z", **QUICK, **options)
    assert fit.correction.loc["x", "in_se"] > 2
    for found in (fit.estimate(replace(SLOPE, group=arm)) for arm in (None, *fit.groups)):
        assert abs(found["median"] - 0.5) < MCSES * found["sd"]


def test_each_of_several_equations_is_corrected():
    table = table_of(SQUARE)
    table["later"] = table["z"] + np.random.default_rng(2).normal(size=len(table))
    fit = bm.fit(table, outcome=["y ~ x + z", "later ~ y + z"], **QUICK)
    found = fit.estimate(bm.Coef("y ~ x + z", "x"))
    assert abs(found["median"] - 0.5) < MCSES * found["sd"]
    assert fit.correction["in_se"].max() > 2


def test_a_right_model_is_mostly_left_alone_though_its_complete_cases_are_skewed():
    def is_corrected(rng):
        table = moderated(rng, 1500)
        table["x"] = table["x"].mask(rng.random(1500) < expit(4 * table["y"]))
        return bm.fit(table, outcome="y ~ x * z", **QUICK).correction["in_se"].any()

    assert sum(map(is_corrected, np.random.default_rng(1).spawn(10))) <= 3


def test_a_mixed_model_says_that_it_is_not_corrected():
    rng = np.random.default_rng(1)
    table = missing_given(rng, moderated(rng, 200), "y", "x").assign(school=np.arange(200) // 10)
    fit = bm.fit(table, outcome="y ~ x + (1 | school)", **QUICK)
    assert "since the model has random effects" in " ".join(str(fit).split())
