"""What goes in the study report: tables, imputations, figures, files and the command line."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

import bayes_missing as bm
from bayes_missing.cli import main
from testing.trials import ANTIDEPRESSANT, SIMULATED, simulated_trial

COMMAND = (
    "trial --example antidepressant --subject PATIENT --visit VISIT --outcome CHANGE --arm THERAPY "
    "--reference PLACEBO --covariates BASVAL --seed 1"
)


def test_dropout_and_profiles(analysed, long):
    table = analysed().dropout
    assert list(table["observed"]) == [88, 81, 76, 65, 84, 77, 73, 64]
    assert list(table.loc["DRUG", "intermittent"]) == [0, 1, 0, 0]
    assert list(table.loc["DRUG", "dropped_out"]) == [0, 6, 11, 20]
    last = long.groupby("PATIENT")["VISIT"].transform("max")
    expected = long.groupby(["THERAPY", last, "VISIT"])["CHANGE"].mean()
    assert np.allclose(analysed().profiles["mean"].sort_index(), expected)


def test_imputations_keep_the_data_and_a_delta_moves_only_cells_after_an_event(analysed, long):
    plain = analysed("JR").impute(1)[0]
    moved = bm.trial(long, **ANTIDEPRESSANT, strategy="JR", delta={"DRUG": 3}, seed=1).impute(1)[0]
    keys = ["PATIENT", "VISIT"]
    assert len(plain) == 688
    assert plain[["CHANGE", "GENDER", "BASVAL"]].notna().all(axis=None)
    pd.testing.assert_frame_equal(
        long[keys].merge(moved),
        long[[*keys, *long.columns.difference(keys, sort=False)]],
        check_dtype=False,
    )
    is_after = plain["HAMDTL17"].isna() & (plain["THERAPY"] == "DRUG") & (plain["PATIENT"] != 3618)
    assert np.allclose(moved["CHANGE"] - plain["CHANGE"], 3 * is_after)


def test_the_interval_ends_at_the_threshold_at_the_tipping_point(analysed, long):
    sens = analysed().sensitivity(delta={"DRUG": range(10)}, visit=6, threshold=0.5)
    assert isinstance(sens, bm.Sensitivity)
    tipped = bm.trial(long, **ANTIDEPRESSANT, delta={"DRUG": sens.tipping_point}, seed=1)
    assert tipped.effects.loc[("DRUG", 6), "upper"] == pytest.approx(0.5)


def test_a_sweep_of_three_arms_follows_the_one_that_is_meant():
    long = simulated_trial(np.random.default_rng(1), 40, 3, [-1, 1])
    trial = bm.trial(long, **SIMULATED, seed=1)
    sens = trial.sensitivity(delta={"arm 2": [-1, 0]})
    assert sens.at_mar["mean"] == pytest.approx(trial.effects.loc[("arm 2", 3), "estimate"])
    with pytest.raises(bm.DataError, match="`arm`"):
        trial.sensitivity(delta={"arm 0": [0, 1]})
    with pytest.raises(bm.DataError, match="one or two"):
        trial.sensitivity()


def test_a_responder_rule_cannot_read_a_column_that_was_not_imputed(analysed):
    with pytest.raises(bm.DataError, match="HAMDTL17"):
        analysed().responders(lambda rows: rows["HAMDTL17"] <= 7)
    with pytest.raises(bm.DataError, match="True or False"):
        analysed().responders(lambda rows: rows["CHANGE"])
    nobody = analysed().responders(lambda rows: rows["CHANGE"] < -1000, m=5)
    assert (nobody["estimate"] == 0).all()
    assert nobody["p"].isna().all()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayes_missing.errors.ConvergenceWarning")
@pytest.mark.parametrize("strategy", ["CIR", bm.Dropout({"DRUG": -1})])
def test_a_saved_trial_gives_the_same_answers(long, strategy, tmp_path):
    options = {"strategy": strategy, "delta": {"DRUG": 1}, "sampler": bm.Sampler(50, 2)}
    trial = bm.trial(long, **ANTIDEPRESSANT, **options, variance="frequentist")
    with pytest.warns(bm.DataWarning, match="leaves out 'HAMATOTL'"):
        loaded = bm.load(trial.save(tmp_path / "trial.nc"))
    for copy in (loaded, pickle.loads(pickle.dumps(trial))):
        assert str(copy) == str(trial)
        assert copy.impute(1)[0]["CHANGE"].equals(trial.impute(1)[0]["CHANGE"])
        assert np.allclose(copy.strategies().table, trial.strategies().table, equal_nan=True)


@pytest.mark.slow
def test_the_report_keeps_text_as_text_and_names_no_subject(long, analysed, tmp_path):
    name = "<script>$x_$</script>"
    long = long.assign(
        THERAPY=long["THERAPY"].replace("DRUG", name), PATIENT="p-" + long["PATIENT"].astype(str)
    )
    trial = bm.trial(long, **ANTIDEPRESSANT, strategy="JR", seed=1)
    sweep = trial.sensitivity(delta={name: range(-3, 4)})
    rules = {name: lambda rows: rows["CHANGE"] < -10}
    page = trial.report(tmp_path / "r.html", sweep, rules).read_text(encoding="utf-8")
    assert "<script" not in page
    assert "p-15" not in page
    assert page.count("<figure>") == 6
    assert "Jump to reference (JR), for 43 subjects" in page
    other = bm.trial(long.iloc[8:], **ANTIDEPRESSANT, seed=1)
    with pytest.raises(bm.DataError, match="this trial's own"):
        other.report(tmp_path / "r.html", sweep)


@pytest.mark.slow
def test_the_command_gives_the_librarys_numbers(analysed, tmp_path, capsys):
    saved, imputed = str(tmp_path / "t.nc"), tmp_path / "i.csv"
    options = ["--strategy", "JR", "--variance", "frequentist", "--format", "json", "--out", saved]
    assert main([*COMMAND.split(), *options, "--imputed", str(imputed), "-m", "2"]) == 0
    found, trial = json.loads(capsys.readouterr().out), analysed("JR", "frequentist")
    assert [row["se"] for row in found["effects"]] == list(trial.effects["se"])
    assert found["effects"][0]["variance"] == "frequentist"
    assert list(pd.read_csv(imputed).groupby(".imp")["CHANGE"].count()) == [608, 688, 688]

    asked = ["--delta", "DRUG=0:9:1", "--responder", "CHANGE <= -BASVAL / 2", "--format", "json"]
    assert main(["trial", saved, *asked]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["tipping_point"] == trial.sensitivity(delta={"DRUG": range(10)}).tipping_point
    assert found["responders"][0]["rate"] == pytest.approx(7 / 84)
    assert main(["trial", saved, "--at-visit", "5", "--report", str(tmp_path / "r.html")]) == 0
    assert "CHANGE at visit 5: each arm" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert main(["trial", saved, "--strategy", "CR"]) == 2
    assert main(["impute", saved]) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--delta 3", "needs its arm"),
        ("--slope -1 --strategy JR", "strategy of its own"),
        ("--threshold 1", "need a sweep"),
        ("--at-visit 5", "--at-visit needs"),
        ("--responder CHANGE", "not a comparison"),
    ],
)
def test_the_command_refuses(options, message, capsys):
    assert main([*COMMAND.split(), *options.split()]) == 2
    assert message in capsys.readouterr().err
