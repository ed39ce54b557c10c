"""`Dropout`, and the samplers of the models that `fit` does not have."""

import numpy as np
import pytest

import bayes_missing as bm
from testing.montecarlo import assert_same_distribution, sample_model
from testing.trials import ANTIDEPRESSANT, SIMULATED, simulated_trial


def assert_same(first, second):
    first, second = (each.to_numpy().reshape(*each.shape[:2], -1) for each in (first, second))
    for k in range(first.shape[-1]):
        assert_same_distribution(first[..., k], second[..., k])


def test_a_slope_of_zero_is_mar(analysed):
    assert analysed(bm.Dropout(0), "frequentist").effects.equals(analysed().effects)
    compared = analysed(bm.Dropout(0), "frequentist").strategies()
    assert compared.table.equals(analysed().strategies().table)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayes_missing.errors.ConvergenceWarning")
def test_the_true_slope_removes_the_bias_of_mar():
    rng = np.random.default_rng(1)
    long = simulated_trial(rng, 600, 3, [-0.5], stay=0.5, on_last=0.5, on_current=-1.2)
    truth = -0.5 + 0.5 * long.groupby("id")["baseline"].first().mean()
    short = {"sampler": bm.Sampler(200, 2), "seed": 1}
    mar, right = (
        bm.trial(long, **SIMULATED, strategy=each, **short).means.loc["arm 0", 3]
        for each in ("MAR", bm.Dropout(-1.2 * long["y"].std()))
    )
    assert abs(right["estimate"] - truth) < 4 * right["se"] < abs(mar["estimate"] - truth)
    assert np.isnan(right["ml"])


@pytest.mark.slow
def test_the_plain_program_has_the_same_posterior(long, analysed):
    import dropout

    model = dropout.build(long, "PATIENT", "VISIT", "CHANGE", "THERAPY", -1.5, ["BASVAL"])
    ours = analysed(bm.Dropout(-1.5)).idata.posterior["mean"]
    assert_same(ours, sample_model(model, 1000)["mean"].sel(arm=ours["arm"]))


@pytest.mark.slow
def test_pymc_has_the_same_posterior_with_a_slope_and_a_covariance_for_each_arm(long):
    options = {"strategy": bm.Dropout({"DRUG": -1, "PLACEBO": 0.5}), "covariance": "by_arm"}
    ours, declared = (
        bm.trial(long, **ANTIDEPRESSANT, **options, sampler=bm.Sampler(method=method), seed=1)
        for method in ("auto", "pymc")
    )
    assert [each.diagnostics.method for each in (ours, declared)] == ["augmentation", "pymc"]
    for name in ("mean", "cov"):
        assert_same(ours.idata.posterior[name], declared.idata.posterior[name])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayes_missing.errors.ConvergenceWarning")
def test_sweeps_of_slopes_are_the_trials_at_those_slopes(long):
    options = ANTIDEPRESSANT | {"sampler": bm.Sampler(100, 1), "seed": 1}
    trial = bm.trial(long, **options, strategy="JR")
    sens = trial.sensitivity(slope={"DRUG": [-2, 0], "PLACEBO": [0, 0.25]})
    alone = bm.trial(long, **options, strategy=bm.Dropout({"DRUG": -2, "PLACEBO": 0.25}))
    assert sens.table["mean"][1] == pytest.approx(alone.effects["estimate"].iloc[-1])
    assert -2 < sens.tipping_point[0] < 0
    assert sens.conclusion.startswith("Under MAR")
    assert trial.sensitivity(slope=[0, 0.2]).table["mean"][0] == pytest.approx(sens.at_mar["mean"])


def test_a_selection_on_one_visit_is_pointed_here(long):
    wide = bm.widen(long, subject="PATIENT", time="VISIT", columns=["CHANGE"]).reset_index(
        drop=True
    )
    with pytest.warns(bm.AssumptionWarning, match=r"bm\.Dropout"):
        bm.fiml(wide, mechanism=bm.Selection("CHANGE_7", -0.5, ["CHANGE_4"]))
