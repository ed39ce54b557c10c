"""Analysis files as they come: several parameters, baseline rows, a population and labels."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import bayes_missing as bm
from bayes_missing.cli import main
from testing.trials import adam_files

QUICK = {"sampler": bm.Sampler(50, 1), "seed": 1}
ROLES = {"subject": "USUBJID", "visit": "AVISIT", "outcome": "CHG", "covariates": ["BASE"]}
CHOSEN = "PARAMCD == 'HBA1C' and ANL01FL == 'Y'"
LABELLED = Path(__file__).parents[1] / "files" / "samples" / "labels_a.dta"

pytestmark = pytest.mark.filterwarnings("ignore::bayes_missing.errors.ConvergenceWarning")


@pytest.fixture
def files():
    return adam_files()


def run(data, **options):
    planned = {"arm": "TRT01P", "reference": "Placebo", "main_effects": ["SITEID"]}
    return bm.trial(data, **ROLES | planned | QUICK | options)


def planned(adeff, adsl, **options):
    return run(adeff, **{"where": CHOSEN, "population": adsl, "baseline": "Baseline"} | options)


def by_hand(adeff, adsl):
    """A row for every randomised subject and scheduled visit."""
    rows = adeff[adeff["PARAMCD"] == "HBA1C"]
    subjects = adsl.dropna().merge(rows[["USUBJID", "BASE"]].drop_duplicates())
    grid = subjects.merge(pd.DataFrame({"AVISIT": ["Week 4", "Week 12", "Week 24"]}), how="cross")
    observed = rows.loc[rows["ANL01FL"] == "Y", ["USUBJID", "AVISIT", "CHG"]]
    return grid.merge(observed, how="left").astype({"SITEID": "category"})


def test_the_files_give_the_analysis_of_everyone_randomised(files):
    trial, expected = planned(*files, strategy="JR"), run(by_hand(*files), strategy="JR")
    np.testing.assert_allclose(trial.effects, expected.effects)
    assert list(trial.means.index.levels[0]) == ["Placebo", "5 mg", "10 mg"]
    assert list(trial.flow.loc["Randomised"]) == [30, 30, 30]
    assert list(trial.flow.loc["With an outcome after baseline"]) == [29, 29, 30]
    assert "SITEID (4 categories)" in trial.methods
    assert "90 subjects whom the population file lists as randomised" in trial.methods
    assert "1 subject with no arm" in trial.methods


def test_without_a_population_no_claim_is_made_about_the_randomised(files):
    adeff = files[0].merge(files[1])
    trial = run(adeff, where="PARAMCD == 'HBA1C'", baseline="Baseline")
    np.testing.assert_allclose(trial.effects, planned(*files).effects)  # baseline rows keep them
    flagged = run(adeff, where=CHOSEN, baseline="Baseline")  # though the flag drops those rows
    np.testing.assert_allclose(flagged.effects, trial.effects)
    assert "all randomised" not in trial.methods
    assert "anyone randomised who has no row is not counted" in trial.methods
    assert "3 rows outside the scheduled visits" in trial.methods
    with pytest.raises(bm.DataError, match="give baseline='Baseline'"):
        run(adeff.fillna({"CHG": 0}), where="PARAMCD == 'HBA1C'")


def test_a_subgroup_leaves_the_population_too(files):
    adeff, adsl = files
    women = adsl[adsl["SEX"] == "F"]
    chosen = planned(adeff, adsl, where=f"{CHOSEN} and SEX == 'F'")
    with pytest.warns(bm.DataWarning, match="45 subjects whom `population` does not list"):
        np.testing.assert_allclose(chosen.effects, planned(adeff, women).effects)
    adeff = adeff.merge(adsl[["USUBJID", "SEX"]])
    with pytest.raises(bm.DataError, match="chooses whole subjects.*Add that column"):
        planned(adeff, adsl.drop(columns="SEX"), where=f"{CHOSEN} and SEX == 'F'")
    assert planned(adeff, adsl, where=f"{CHOSEN} and SEX == 'F'").effects.equals(chosen.effects)


def test_a_subgroup_by_one_parameters_baseline_does_not_come_back_as_dropouts(files):
    adeff, adsl = files
    where = f"{CHOSEN} and BASE >= 8"
    with pytest.raises(bm.DataError, match="BASE >= 8 chooses whole subjects"):
        planned(adeff, adsl, where=where)
    adsl = adsl.merge(by_hand(*files)[["USUBJID", "BASE"]].drop_duplicates())
    assert planned(adeff, adsl, where=where).flow.iloc[0].sum() == (adsl["BASE"] >= 8).sum()


def test_a_subject_with_no_row_at_all_needs_covariates_in_the_population(files):
    adeff, adsl = files
    absent = adeff[adeff["USUBJID"] != "S-001"]
    with pytest.raises(bm.DataError, match="'BASE' is missing for subject 'S-001'"):
        planned(absent, adsl)
    adsl = adsl.merge(by_hand(*files)[["USUBJID", "BASE"]].drop_duplicates())
    np.testing.assert_allclose(planned(absent, adsl).effects, planned(*files).effects)


def test_a_site_with_no_outcome_at_all_is_named(files):
    adeff, adsl = files
    adsl.loc[adsl["USUBJID"] == "S-001", "SITEID"] = "999"
    with pytest.warns(bm.DataWarning, match="1 subject in a category of 'SITEID' with no outcome"):
        np.testing.assert_allclose(planned(adeff, adsl).mmrm, planned(*adam_files()).mmrm, 1e-6)


def test_the_files_numbers_order_its_visits_and_a_list_chooses_them(files):
    adeff, adsl = files
    adeff["AVISIT"] = adeff["AVISIT"].replace("Week 24", "End of treatment")
    assert list(planned(adeff, adsl).dropout.loc["5 mg"].index)[-1] == "End of treatment"
    assert len(planned(adeff, adsl, visits=["Week 4", "Week 12"]).effects) == 4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda e, s: (e, s, {"where": "PARAMCD == 'HBA1c'"}), "No row has.*'HBA1C', 'FPG'"),
        (lambda e, s: (e, s, {"where": "ANL01FL == 'Y'"}), "more than one row"),
        (lambda e, s: (e, s, {"where": "PARAMCD.startswith('H')"}), "not a comparison"),
        (lambda e, s: (e, s, {"baseline": "BASELINE"}), "`baseline` names 'BASELINE'"),
        (lambda e, s: (e, pd.concat([s, s]), {}), "one row for each subject"),
        (lambda e, s: (e, s.assign(USUBJID=range(91)), {}), "share no subject"),
        (lambda e, s: (e.assign(TRT01P="5 mg"), s, {}), "'5 mg' in the data and 'Placebo' in"),
        (lambda e, s: (e.assign(DTYPE="XYZ"), s, {}), "'XYZ', which may or may not"),
    ],
)
def test_mistakes_are_named(files, change, message):
    adeff, adsl, options = change(*files)
    with pytest.raises(bm.DataError, match=message):
        planned(adeff, adsl, **options)


@pytest.mark.parametrize("column", ["DTYPE", "dtype", "LOCFFL"])
def test_rows_that_the_file_marks_as_imputed_are_gaps(column):
    rows = pd.read_csv(Path(__file__).parent / "locf_a.csv")  # synthetic
    is_carried = rows.pop("DTYPE").notna()
    rows[column] = np.where(is_carried, "Y" if column == "LOCFFL" else "LOCF", "")
    options = {"arm": "TRTP", "main_effects": None}
    with pytest.warns(bm.DataWarning, match="marks 71 rows as imputed"):
        trial = run(rows, **options)
    assert trial.effects.equals(run(rows[~is_carried], **options).effects)
    assert trial.effects["ml"].iloc[-1] == pytest.approx(-3.80, abs=0.005)
    assert "marks 71 rows as imputed" in trial.methods
    with pytest.warns(bm.DataWarning, match="marks 71 rows as imputed"):
        wide = bm.widen(rows, subject="USUBJID", time="AVISIT", columns=["BASE", "CHG"])
    assert wide.isna().sum(axis=None) == 71
    averaged = run(rows.assign(DTYPE="AVERAGE").drop(columns={column} - {"DTYPE"}), **options)
    assert averaged.effects["ml"].iloc[-1] == pytest.approx(-2.53, abs=0.005)


def test_a_subject_spelt_in_two_ways_is_not_two_subjects():
    rows = pd.read_csv(Path(__file__).parent / "locf_a.csv").drop(columns="DTYPE")
    listed = rows[["USUBJID"]].drop_duplicates()
    rows.loc[1, "USUBJID"] += " "
    for options in ({}, {"population": listed}):
        with pytest.raises(bm.DataError, match="'01-1000 ' differ only in spaces"):
            run(rows, arm="TRTP", main_effects=None, **options)


def test_a_label_names_its_code_and_the_figures_use_it(tmp_path):
    roles = ROLES | QUICK | {"visit": "visit", "arm": "arm"}
    by_label = bm.trial(LABELLED, **roles, reference="Placebo", delta={2: 1})
    by_code = bm.trial(LABELLED, **roles, reference=1, delta={"Active": 1})
    assert by_label.effects.loc["Active"].equals(by_code.effects.loc[2])
    loaded = bm.load(by_code.save(tmp_path / "trial.nc", other_columns=True))
    assert str(loaded) == str(by_label)
    (ax,) = loaded.plot().axes
    assert ax.get_ylabel() == "Change in score, less Placebo"
    assert ax.get_legend_handles_labels()[1] == [" Active"]


@pytest.mark.slow
def test_imputations_keep_the_files_labels_and_dates(tmp_path):
    roles = "--subject USUBJID --visit visit --outcome CHG --arm arm --reference Placebo -m 2"
    assert main(["trial", str(LABELLED), *roles.split(), "--imputed", str(tmp_path / "i.dta")]) == 0
    _, about = pyreadstat.read_dta(tmp_path / "i.dta")
    assert about.variable_value_labels["arm"] == {1: "Placebo", 2: "Active"}
    assert about.column_names_to_labels["CHG"] == "Change in score"
    assert about.original_variable_types["seen"] == "%td"


@pytest.mark.slow
def test_one_command_goes_from_the_transport_files_to_the_page(files, tmp_path, capsys):
    adeff, adsl, page = (str(tmp_path / name) for name in ("adeff.xpt", "adsl.xpt", "page.html"))
    pyreadstat.write_xport(files[0], adeff, column_labels={"CHG": "Change from baseline"})
    pyreadstat.write_xport(files[1], adsl)
    options = (
        "--subject USUBJID --visit AVISIT --outcome CHG --arm TRT01P --reference Placebo --seed 1 "
        "--covariates BASE --main-effects SITEID --baseline Baseline --format json "
        "--responder CHG<-1 --missing failure --strata SEX"
    )
    asked = ["--where", CHOSEN, "--population", adsl, "--report", page]
    asked += ["--contrast", "10 mg,5 mg", "--over-visits", "Week 12,Week 24"]
    assert main(["trial", adeff, *options.split(), *asked]) == 0
    found, trial = json.loads(capsys.readouterr().out), planned(*files, sampler=None)
    assert [row["ml"] for row in found["effects"]] == pytest.approx(list(trial.effects["ml"]))
    average = trial.contrast("10 mg", "5 mg", ["Week 12", "Week 24"])
    assert found["contrasts"][0]["ml"] == pytest.approx(average["ml"])
    text = Path(page).read_text(encoding="utf-8")
    for part in ("ICH E9(R1)", "Change from baseline (CHG)", "Flow of subjects", "10 mg - 5 mg"):
        assert part in text
    assert "S-0" not in text
    assert '<p class="warning">' not in text  # nothing about LMCF, which was not asked for


def test_no_input_of_the_command_is_replaced(files, tmp_path, capsys):
    files[0].to_csv(adeff := tmp_path / "adeff.csv", index=False)
    files[1].to_excel(adsl := tmp_path / "adsl.xlsx", index=False)
    before = adsl.read_bytes()
    for option in ("--population", "--events"):
        assert main(["trial", str(adeff), option, str(adsl), "--out", str(adsl)]) == 2
        assert "--subject" not in capsys.readouterr().err  # refused before anything else
    assert adsl.read_bytes() == before
