"""The antidepressant trial gives the answers of rbmi and mmrm."""

import json

import numpy as np
import pandas as pd
import pytest

import bayes_missing as bm
from testing.datasets import FOLDER
from testing.montecarlo import MCSES
from testing.trials import ANTIDEPRESSANT, SIMULATED, simulated_trial

RBMI = json.loads((FOLDER / "trial.json").read_text())["answers"]
STRATEGIES = ["MAR", "JR", "CR", "CIR", "LMCF"]
QUICK = bm.Sampler(draws=50, chains=1)

pytestmark = pytest.mark.filterwarnings("ignore::bayes_missing.errors.ConvergenceWarning")


def effects(block):
    return {name: np.array(each) for name, each in block["effects"]["DRUG - PLACEBO"].items()}


def assert_ml(table, expected):
    margin = 0.005 * table["ml_se"]
    assert (abs(table["ml"] - expected["estimate"]) < margin).all()
    assert (abs(table["ml_se"] - expected.get("se", table["ml_se"])) < margin).all()


@pytest.mark.slow
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_conditional_means_and_their_jackknife(analysed, strategy):
    trial, expected = analysed(strategy, "frequentist"), RBMI["condmean_reml"][strategy]
    assert_ml(trial.effects, effects(expected))
    for arm, means in expected["ls_means"].items():
        assert_ml(trial.means.loc[arm], means)


@pytest.mark.slow
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_the_anchored_jackknife(analysed, strategy):
    blocks = RBMI["condmean_reml"] | RBMI["condmean_reml_information_anchored"]
    assert_ml(analysed(strategy).effects, effects(blocks[strategy]))


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["MAR", "JR", "CR", "CIR"])
def test_the_anchored_posterior_and_responders_agree_with_bayesian_imputation(analysed, strategy):
    trial, block = analysed(strategy), RBMI["approx_bayes_rubin"][strategy]
    expected = effects(block)
    # Ours has at least as many effective draws as rbmi's 1,000 imputations.
    margin = 3 * np.sqrt(2) * expected["mcse_estimate"] + 1e-7
    assert (abs(trial.effects["estimate"] - expected["estimate"]) < margin).all()
    assert np.allclose(trial.effects["se"], expected["se"], rtol=0.03)

    found = trial.responders(lambda rows: rows["CHANGE"] <= -rows["BASVAL"] / 2).loc["DRUG", 7]
    risk = block["responder_last_visit"]["risk_difference"]
    assert abs(found["estimate"] - risk["estimate"]) < MCSES * np.sqrt(2) * risk["mcse_estimate"]
    assert found["se"] == pytest.approx(risk["se"], rel=0.03)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_the_frequentist_posterior_agrees_with_the_jackknife(analysed, strategy):
    table = analysed(strategy, "frequentist").effects
    assert np.allclose(table["se"], table["ml_se"], rtol=0.05)
    assert (abs(table["estimate"] - table["ml"]) < 0.03 * table["se"]).all()


@pytest.mark.slow
def test_the_variance_flips_the_conclusion_and_every_table_names_it(analysed):
    anchored, frequentist = analysed("JR"), analysed("JR", "frequentist")
    assert frequentist.effects["p"].iloc[-1] < 0.02 < 0.05 < anchored.effects["p"].iloc[-1]
    sweep = frequentist.sensitivity(delta={"DRUG": [0, 9]})
    compared = frequentist.strategies()
    shown = [frequentist, frequentist.effects, frequentist.means, compared, compared.table, sweep]
    shown += [bm.to_markdown(frequentist.effects), bm.to_latex(frequentist.effects)]
    assert all("frequentist" in str(each) for each in (*shown, sweep.conclusion))


@pytest.mark.parametrize(("name", "cumulative"), [("JR_flat", False), ("JR_cumulative", True)])
def test_deltas(long, name, cumulative):
    options = {"delta": {"DRUG": 3}, "cumulative": cumulative, "variance": "frequentist"}
    trial = bm.trial(long, **ANTIDEPRESSANT, strategy="JR", **options, seed=1)
    assert_ml(trial.effects, effects(RBMI["condmean_reml_delta"][name]))
    assert np.allclose(trial.effects["se"], trial.effects["ml_se"], rtol=0.05)


def test_a_two_way_grid(analysed):
    grid = analysed().sensitivity(delta={"DRUG": [3, 6], "PLACEBO": [-3, 0]})
    table = grid.table.set_index(["value", "value_2"])
    for each in RBMI["condmean_reml_MAR_two_way_last_visit"]:
        row = table.loc[(each["delta_active"], each["delta_reference"])]
        assert np.allclose(
            list(row[["fiml", "fiml_se"]]), [each["estimate"], each["se"]], atol=5e-3
        )


@pytest.mark.slow
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_covariance_for_each_arm(long, strategy):
    trial = bm.trial(long, **ANTIDEPRESSANT, strategy=strategy, covariance="by_arm", sampler=QUICK)
    assert_ml(trial.effects, effects(RBMI["condmean_reml_covariance_by_arm"][strategy]))


@pytest.mark.slow
@pytest.mark.parametrize("strategy", STRATEGIES[1:])
def test_outcomes_observed_after_an_event(long, strategy):
    events = FOLDER / "antidepressant_ice_post_event.csv"
    trial = bm.trial(long, **ANTIDEPRESSANT, strategy=strategy, events=events, sampler=QUICK)
    assert_ml(trial.effects, effects(RBMI["condmean_reml_post_event"][strategy]))
    # Under MAR those outcomes return to the fit.
    assert_ml(trial.strategies().table.loc["MAR"], {"estimate": -2.80177264})


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["CR", "LMCF"])
def test_imputations_centre_on_each_cells_conditional_mean(analysed, strategy):
    cells = pd.read_csv(FOLDER / "antidepressant_imputed_cells.csv", index_col=[0, 1])[strategy]
    copies = analysed(strategy).impute(1000)
    draws = pd.DataFrame(np.transpose([each["CHANGE"] for each in copies]))
    draws = draws.set_axis(pd.MultiIndex.from_frame(copies[0][["PATIENT", "VISIT"]])).loc[
        cells.index
    ]
    assert (abs(draws.mean(axis=1) - cells) < MCSES * draws.sem(axis=1)).all()


@pytest.mark.slow
@pytest.mark.parametrize("covariance", ["common", "by_arm"])
def test_the_jackknife_is_that_of_whole_refits_in_a_small_trial_of_three_arms(covariance):
    long = simulated_trial(np.random.default_rng(1), 14, 3, [-1, 1], stay=1.5, gaps=0.1)
    long["site"] = np.where(long["id"] % 3, "north", "south")
    options = SIMULATED | {"covariates": ["baseline", "site"], "covariance": covariance}
    options |= {"strategy": "CIR", "delta": {"arm 2": 1}}

    def means(rows, variance="anchored"):
        return bm.trial(rows, **options, variance=variance, sampler=bm.Sampler(4, 1)).means

    refits = [means(long[long["id"] != each])["ml"] for each in long["id"].unique()]
    jackknife = np.sqrt(41 * np.var(refits, axis=0))
    assert np.allclose(means(long, "frequentist")["ml_se"], jackknife, rtol=1e-3)


@pytest.mark.parametrize("variance", ["anchored", "frequentist"])
def test_a_small_arm_that_varies_more_gets_welchs_error(variance):
    rng, is_small = np.random.default_rng(1), np.arange(250) >= 200
    wide = rng.normal(size=(250, 2)) * np.where(is_small, 2, 1)[:, None]
    long = pd.DataFrame(wide).assign(arm=np.where(is_small, "drug", "placebo")).reset_index()
    long = long.melt(["index", "arm"], var_name="week").astype({"week": int})
    roles = {"subject": "index", "visit": "week", "outcome": "value", "arm": "arm"}
    trial = bm.trial(long, **roles, reference="placebo", variance=variance, seed=1)
    welch = np.sqrt(wide[:200].var(axis=0) / 200 + wide[200:].var(axis=0) / 50)
    # A posterior SD has a Monte Carlo error of 1 / √(2 ESS).
    error = MCSES / np.sqrt(2 * trial.diagnostics.ess)
    np.testing.assert_allclose(trial.effects["se"], welch, rtol=error)
