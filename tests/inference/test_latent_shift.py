"""Under a Shift of a binary or ordinal column, estimates are those of the shifted population."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import ndtri

import bayes_missing as bm
from testing.montecarlo import MCSES

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

BINARY = {"y": bm.Binary()}
COPIES = 200


def trial(rng, n):
    """Those likeliest to respond are the likeliest to leave, so a shift has little left to do."""
    table = pd.DataFrame({"arm": rng.integers(0, 2, n), "x": rng.normal(size=n)})
    table["site"] = rng.integers(0, 40, n)
    latent = 0.6 - 0.4 * table.arm + 0.9 * table.x + rng.normal(size=n)
    return table.assign(y=(latent > 0).astype(float).mask(table.x + rng.normal(size=n) > 0.4))


def assert_matches_imputations(fit, formula, term):
    frames = fit.impute(COPIES)
    pooled = bm.pool([smf.probit(formula, frame).fit(disp=0) for frame in frames]).loc[term]
    found = fit.regress(formula).loc[term]
    # The imputations' mean and variance are estimated from so many copies.
    assert abs(found["estimate"] - pooled["estimate"]) < MCSES * pooled["se"] / np.sqrt(COPIES)
    assert found["se"] == pytest.approx(pooled["se"], rel=MCSES / np.sqrt(2 * COPIES))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("delta", "model"),
    [
        (2, {"columns": ["x", "y"], "covariates": ["arm"]}),
        (-2, {"columns": ["x", "y"], "covariates": ["arm"]}),
        (2, {"columns": ["arm", "x", "y"], "multilevel": "site"}),
        (bm.Normal(-1, 0.5), {"columns": ["arm", "x", "y"]}),
    ],
)
def test_a_probit_is_that_of_the_fits_own_imputations(delta, model):
    table = trial(np.random.default_rng(1), 1500)
    shift = bm.Shift("y", delta, where=table.arm == 1)
    fit = bm.fit(table, mechanism=shift, types=BINARY, seed=1, **model)
    assert_matches_imputations(fit, "y ~ arm", "arm")
    assert_matches_imputations(fit, "y ~ arm + x", "arm")


def test_a_huge_shift_counts_every_gap_as_a_response():
    table = trial(np.random.default_rng(2), 1000)
    arguments = {"covariates": ["arm"], "types": BINARY, "seed": 1}
    fit = bm.fit(table, ["y"], mechanism=bm.Shift("y", 10), **arguments)
    rates = table.y.fillna(1).groupby(table.arm).mean()
    found = fit.regress("y ~ arm")
    expected = [ndtri(rates[0]), ndtri(rates[1]) - ndtri(rates[0])]
    # The posterior median differs from maximum likelihood by a small part of its SD.
    np.testing.assert_array_less((found["estimate"] - expected).abs(), 0.25 * found["se"])


def test_a_sweep_passes_through_the_fit_at_each_delta():
    table = trial(np.random.default_rng(3), 400)
    model = {"columns": ["x", "y"], "covariates": ["arm"], "types": BINARY, "seed": 1}
    target, treated = bm.Coef("y ~ arm", "arm"), table.arm == 1
    sweep = bm.sensitivity(table, bm.Shift("y", [0, 1.5], treated), target=target, **model)
    fit = bm.fit(table, mechanism=bm.Shift("y", 1.5, treated), **model)
    assert sweep.table["median"][1] == pytest.approx(fit.estimate(target)["median"])
