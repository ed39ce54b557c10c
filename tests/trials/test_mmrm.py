"""The planned model: main effects, Kenward and Roger's errors, and contrasts."""

import json

import numpy as np
import pandas as pd
import pytest

import bayes_missing as bm
from testing.datasets import FOLDER
from testing.montecarlo import assert_same_distribution
from testing.trials import ANTIDEPRESSANT, SIMULATED, simulated_trial

MMRM = json.loads((FOLDER / "mmrm.json").read_text())  # by mmrm.R
QUICK = {"sampler": bm.Sampler(draws=50, chains=1), "seed": 1}
MODELS = {
    "sex": ANTIDEPRESSANT | {"main_effects": ["GENDER"]},
    "sites": ANTIDEPRESSANT | {"covariates": [], "main_effects": ["BASVAL", "POOLINV"]},
    "three_arms": SIMULATED | {"main_effects": ["site"]},
    "by_arm": ANTIDEPRESSANT | {"main_effects": ["GENDER"], "covariance": "by_arm"},
}

pytestmark = pytest.mark.filterwarnings("ignore::bayes_missing.errors.ConvergenceWarning")


def assert_as_in_mmrm(found, expected):
    # R's optimiser stops within about 1e-4 of the maximum.
    assert (abs(found["estimate"] - expected["estimate"]) < 1e-3 * found["se"]).all()
    np.testing.assert_allclose(found["se"], expected["se"], rtol=1e-3)
    np.testing.assert_allclose(found["df"], expected["df"], rtol=1e-3)


@pytest.mark.parametrize("name", MODELS)
def test_effects_and_averages_are_those_of_mmrm(long, name):
    data = FOLDER / "three_arms.csv" if name == "three_arms" else long
    trial = bm.trial(data, **MODELS[name], **QUICK, strategy="JR")
    assert trial.mmrm.index.equals(trial.effects.index)
    assert_as_in_mmrm(trial.mmrm, MMRM[name]["effects"])
    arms, visits = trial.means.index.levels
    average = trial.contrast(arms[-1], arms[-2], visits[-2:], mmrm=True)
    assert_as_in_mmrm(average.to_frame().T, MMRM[name]["average"])


def test_a_site_with_no_completer_is_a_main_effect(long):
    long["site"] = np.where(long["PATIENT"] == 1513, "lone", "main")  # who left after visit 4
    with pytest.raises(bm.DataError, match="Move it to `main_effects`"):
        bm.trial(long, **ANTIDEPRESSANT | {"covariates": ["BASVAL", "site"]}, **QUICK)
    found = bm.trial(long, **ANTIDEPRESSANT, main_effects=["site"], **QUICK)
    without = bm.trial(long.query("PATIENT != 1513"), **ANTIDEPRESSANT, **QUICK)
    # The subject's one outcome is spent on their site.
    np.testing.assert_allclose(found.mmrm, without.mmrm, rtol=1e-4)
    np.testing.assert_allclose(found.effects["ml"], without.effects["ml"], rtol=1e-4)
    assert (found.idata.posterior["coef"].sel(term="site[main]").std("visit") < 1e-9).all()


def test_a_main_effect_is_not_a_covariate_too(long):
    with pytest.raises(bm.DataError, match="two roles"):
        bm.trial(long, **ANTIDEPRESSANT, main_effects=["BASVAL"])


def test_a_covariance_that_cannot_be_fitted_names_its_visits(long):
    copied = pd.concat([long, long.query("VISIT == 6").assign(VISIT=8)])
    with pytest.raises(bm.DataError, match="cannot be estimated at visits 6 and 8"):
        bm.trial(copied, **ANTIDEPRESSANT, **QUICK)
    assert len(bm.trial(copied, **ANTIDEPRESSANT, where="VISIT != 8", **QUICK).mmrm) == 4


@pytest.mark.parametrize("variance", ["anchored", "frequentist"])
def test_a_contrast_at_one_visit_is_that_row_of_the_effects(variance):
    long = simulated_trial(np.random.default_rng(1), 40, 3, [-1, 1])
    options = SIMULATED | QUICK | {"variance": variance, "delta": {"arm 2": 1}}
    trial = bm.trial(long, **options, strategy="CIR")
    row = trial.effects.loc["arm 2", 2]
    np.testing.assert_allclose(trial.contrast("arm 2", visits=2)[row.index], row)
    # Under MAR it does not matter which arm is the reference.
    names = ["ml", "ml_se"]
    found = bm.trial(long, **options).contrast("arm 2", "arm 1")
    other = bm.trial(long, **options | {"reference": "arm 1"}).effects.loc["arm 2", 3]
    np.testing.assert_allclose(found[names], other[names], rtol=1e-4)


@pytest.mark.slow
def test_an_average_is_the_ancova_of_each_subjects_average(long):
    import statsmodels.api as sm

    trial = bm.trial(long, **ANTIDEPRESSANT, strategy="JR", delta={"DRUG": 4}, seed=1)
    fits = []
    for table in trial.impute(400, method="model"):
        rows = table[table["VISIT"] > 5].assign(drug=table["THERAPY"] == "DRUG")
        subjects = rows.groupby("PATIENT")[["CHANGE", "drug", "BASVAL"]].mean()
        fits.append(sm.OLS(subjects.pop("CHANGE"), sm.add_constant(subjects)).fit())
    expected, found = bm.pool(fits).loc["drug"], trial.contrast("DRUG", "PLACEBO", [6, 7])
    spread = np.std([fit.params["drug"] for fit in fits])
    assert abs(found["estimate"] - expected["estimate"]) < 4.5 * spread / np.sqrt(360)
    # Only the variance between imputations has a Monte Carlo error, of √(2 / m) of itself.
    assert abs(found["se"] ** 2 - expected["se"] ** 2) < 4.5 * spread**2 * np.sqrt(2 / 360)


@pytest.mark.slow
def test_pymc_has_the_same_posterior_with_main_effects(long):
    ours, declared = (
        bm.trial(long, **MODELS["sex"], sampler=bm.Sampler(1000, 2, method), seed=1).idata.posterior
        for method in ("auto", "pymc")
    )
    for name in ("mean", "coef", "cov"):
        first, second = (draws[name].to_numpy().reshape(2, 1000, -1) for draws in (ours, declared))
        for k in range(first.shape[-1]):
            assert_same_distribution(first[..., k], second[..., k])
