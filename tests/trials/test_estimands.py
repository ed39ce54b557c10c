"""Intercurrent events and responders, and whether the text says what was computed."""

import numpy as np
import pandas as pd
import pytest

import bayes_missing as bm
from testing.datasets import FOLDER
from testing.trials import ANTIDEPRESSANT

pytestmark = pytest.mark.filterwarnings("ignore::bayes_missing.errors.ConvergenceWarning")


def run(long, **options):
    return bm.trial(long, **ANTIDEPRESSANT | {"sampler": bm.Sampler(50, 1), "seed": 1} | options)


def halved(rows):
    return rows["CHANGE"] <= -rows["BASVAL"] / 2


@pytest.fixture
def events():
    """Some have outcomes after them."""
    return pd.read_csv(FOLDER / "antidepressant_ice_post_event.csv")[["PATIENT", "VISIT"]]


def test_an_argument_that_the_table_overrules_everywhere_is_refused(long):
    of_mar = run(long).events
    with pytest.raises(bm.DataError, match=r'events\.drop\(columns="strategy"\)'):
        run(long, strategy="JR", events=of_mar)
    jumped = run(long, strategy="JR", events=of_mar.drop(columns="strategy"))
    assert jumped.effects.equals(run(long, strategy="JR").effects)
    assert run(long, events=jumped.events).strategy == "JR"
    for column, argument in (("delta", {"DRUG": 1}), ("after_event", "set_aside")):
        stated = of_mar.assign(**{column: {"delta": 2, "after_event": "keep"}[column]})
        with pytest.raises(bm.DataError, match=f'columns="{column}"'):
            run(long, events=stated, **{column: argument})
        run(long, events=stated.drop(columns=column), **{column: argument})
    with pytest.raises(bm.DataError, match='columns="delta"'):
        run(long, events=of_mar.assign(delta=2)).sensitivity(delta={"DRUG": [0, 1]})


@pytest.mark.parametrize("variance", ["anchored", "frequentist"])
def test_a_column_of_deltas_is_used(long, variance):
    options = {"cumulative": True, "variance": variance}
    events = run(long).events
    is_active = events["PATIENT"].isin(long["PATIENT"][long["THERAPY"] == "DRUG"])
    events["Delta"] = np.where(is_active & (events["PATIENT"] % 2 == 0), 3, np.nan)
    stated = run(long, events=events, delta={"DRUG": 3}, **options)
    expected = run(long, delta={"DRUG": 3}, **options)
    np.testing.assert_allclose(stated.effects[["ml", "ml_se"]], expected.effects[["ml", "ml_se"]])
    first, second = (trial.impute(1, method="model")[0]["CHANGE"] for trial in (stated, expected))
    # The same distribution, and with these rows in one order the same draws too.
    np.testing.assert_allclose(first, second)
    count = int(events["Delta"].count())
    assert f"For {count} subjects, the event's own delta (3)" in stated.methods
    assert f"A delta of 3 for {20 - count} subjects in DRUG" in stated.methods


def test_an_unknown_column_is_named(long, events):
    with pytest.warns(bm.DataWarning, match="Column 'comment' of `events` is not used"):
        run(long, events=events.assign(comment="none"))
    with pytest.raises(bm.DataError, match="'deltas' of `events` seems to hold deltas"):
        run(long, events=events.assign(deltas=1))


def test_a_conclusion_says_how_many_subjects_get_the_delta(long, analysed):
    grid = {"DRUG": range(12)}
    assert "of 20 subjects with an event in DRUG" in analysed().sensitivity(delta=grid).conclusion
    events = analysed().events
    half = events[events["PATIENT"].isin(long["PATIENT"][long["THERAPY"] == "DRUG"])].iloc[::2]
    assert "of 10 subjects with" in run(long, events=half).sensitivity(delta=grid).conclusion


def test_outcomes_after_an_event_are_kept_or_set_aside(long, events, tmp_path):
    is_later = long["VISIT"] >= long["PATIENT"].map(events.set_index("PATIENT")["VISIT"])
    events["reason"] = np.where(events["PATIENT"].isin(long["PATIENT"][is_later]), "Rescue", "")
    kept, aside = (run(long, events=events, after_event=word) for word in ("keep", "set_aside"))
    np.testing.assert_allclose(kept.effects["ml"], run(long).effects["ml"])
    assert f"after a MAR event ({is_later.sum()}) are fitted and analysed as they" in kept.methods
    assert "subjects): treatment policy, with" in kept.estimand["Intercurrent events"]

    deleted = run(long.assign(CHANGE=long["CHANGE"].mask(is_later)), events=events)
    assert aside.effects.equals(deleted.effects)
    assert aside.mmrm.equals(deleted.mmrm)
    assert "treatment policy" not in aside.methods
    assert f"had the event not occurred, with {is_later.sum()} outcomes recorded" in aside.methods
    assert aside.dropout.equals(kept.dropout)
    rescued = long[is_later].groupby("THERAPY")["PATIENT"].nunique()
    for row in (aside.reasons.loc["Rescue"], aside.flow.loc["With outcomes set aside"]):
        assert row[row > 0].to_dict() == rescued.to_dict()

    assert run(long, events=aside.events).effects.equals(aside.effects)
    assert str(bm.load(aside.save(tmp_path / "t.nc", other_columns=True))) == str(aside)
    with pytest.raises(bm.DataError, match="needs `events`"):
        run(long, after_event="set_aside")


def test_a_rule_cannot_read_a_set_aside_outcome_from_another_column(long):
    complete = long[long.groupby("PATIENT")["VISIT"].transform("size") == 4]
    events = pd.DataFrame({"PATIENT": [1503], "VISIT": [6]})
    trial = run(complete, events=events, after_event="set_aside")
    with pytest.raises(bm.DataError, match="HAMDTL17"):
        trial.responders(lambda rows: rows["HAMDTL17"] <= 7, 2)


def test_the_baseline_table(long):
    table = run(long, main_effects=["GENDER"]).baseline["DRUG"]
    subjects = long[long["THERAPY"] == "DRUG"].drop_duplicates("PATIENT")
    mean, sd = subjects["BASVAL"].agg(["mean", "std"])
    assert table["BASVAL", "mean (SD)"] == f"{mean:.2f} ({sd:.2f})"
    assert table["GENDER", "F"].startswith(f"{(subjects['GENDER'] == 'F').sum()} (")


def test_the_error_that_was_used_is_named():
    rng, is_small = np.random.default_rng(1), np.arange(250) >= 200
    y = rng.normal(size=250) * np.where(is_small, 2, 1)
    long = pd.DataFrame({"id": range(250), "week": 1, "y": y, "arm": is_small.astype(int)})
    trial = bm.trial(long, subject="id", visit="week", outcome="y", arm="arm", reference=0, seed=1)
    variances = long.groupby("arm")["y"].var(ddof=0)
    pooled = np.sqrt(variances @ [200, 50] / 248 * (1 / 200 + 1 / 50))
    ratio = trial.effects["se"].item() / pooled
    assert f"as Welch's does. That makes it {ratio:.2f} times the pooled error" in trial.methods
    # Each arm's mean has its own variance too.
    np.testing.assert_allclose(trial.means["se"], np.sqrt(variances / [200, 50] * 250 / 248))
    alike = long.assign(y=y / np.where(is_small, 2, 1))
    assert "Welch" not in bm.trial(alike, **trial.roles._asdict(), reference=0, seed=1).methods


def test_nothing_is_said_of_what_was_not_asked_for(long):
    selected = run(long, strategy=bm.Dropout(-0.5))
    assert "REML" not in str(selected) + selected.methods
    events = selected.events.assign(strategy=np.resize(["JR", "MAR"], 43))
    sens = run(long, events=events).sensitivity(delta={"DRUG": range(-5, 9), "PLACEBO": [-1, 0, 1]})
    assert sens.conclusion.startswith("Under a mix of JR and MAR and")
    assert "the tipping point nearest 0" in sens.conclusion


def test_imputations_are_values_that_the_outcome_could_hold(long):
    trial = run(long, outcome="HAMDTL17", delta={"DRUG": -4})
    drawn, possible = (pd.concat(trial.impute(50, method=method)) for method in ("model", "auto"))
    assert drawn["HAMDTL17"].min() < 0 == possible["HAMDTL17"].min()
    assert (possible["HAMDTL17"] % 1 == 0).all()
    moved = (possible["HAMDTL17"] - drawn["HAMDTL17"])[drawn["THERAPY"] == "DRUG"]
    assert abs(moved.mean()) < 4.5 * 0.5 * np.sqrt((moved != 0).sum()) / len(moved)  # rounding
    top = long["HAMDTL17"].max()
    assert pd.concat(trial.impute(50, bounds=(0, top)))["HAMDTL17"].max() == top


def test_three_spellings_of_one_rule_on_a_whole_score_agree(long):
    trial = run(long, outcome="PGIIMP", where="PGIIMP != ''")
    rules = [lambda y: y.isin([1, 2]), lambda y: y <= 2, lambda y: y < 3]
    first, *others = (trial.responders(lambda rows, f=f: f(rows["PGIIMP"]), 20) for f in rules)
    assert all(first.equals(other) for other in others)
    failure = trial.responders(lambda rows: rows["PGIIMP"] <= 2, missing="failure")
    assert first["rate"].iloc[-1] > failure["rate"].iloc[-1]


def test_non_responder_imputation_within_strata_is_mantel_and_haenszels(long, analysed):
    from statsmodels.stats.contingency_tables import StratifiedTable, Table2x2

    subjects = long.drop_duplicates("PATIENT").set_index("PATIENT")
    responded = long["PATIENT"][halved(long) & (long["VISIT"] == 7)]
    subjects["failed"] = ~subjects.index.isin(responded)
    tables = [
        pd.crosstab(rows["THERAPY"], rows["failed"]).to_numpy()
        for _, rows in subjects.groupby("GENDER")
    ]
    expected = StratifiedTable(tables)
    found = analysed("JR").responders(halved, missing="failure", strata="GENDER").loc["DRUG", 7]
    odds = [expected.oddsratio_pooled, *expected.oddsratio_pooled_confint()]
    np.testing.assert_allclose(found[["odds_ratio", "odds_ratio_lower", "odds_ratio_upper"]], odds)
    assert found["cmh_p"] == pytest.approx(expected.test_null_odds().pvalue)
    sizes = np.sum(tables, axis=2)
    rates, weights = np.array(tables)[..., 0] / sizes, sizes.prod(axis=1) / sizes.sum(axis=1)
    assert found["estimate"] == pytest.approx(
        np.average(rates[:, 0] - rates[:, 1], weights=weights)
    )
    # Greenland and Robins's variance differs from Sato's only in small strata.
    variance = weights**2 @ (rates * (1 - rates) / sizes).sum(axis=1) / weights.sum() ** 2
    assert found["se"] == pytest.approx(np.sqrt(variance), rel=0.02)

    crude = analysed().responders(
        lambda rows: ~(rows["CHANGE"] > -rows["BASVAL"] / 2), missing="failure"
    )
    whole = sum(tables)
    shares = whole[:, 0] / whole.sum(axis=1)
    assert crude["se"].iloc[-1] ** 2 == pytest.approx((shares * (1 - shares) / whole.sum(1)).sum())
    assert crude["odds_ratio_upper"].iloc[-1] == pytest.approx(
        Table2x2(whole).oddsratio_confint()[1]
    )


@pytest.mark.slow
def test_responders_have_tipping_points(long, analysed):
    trial = analysed()
    by_rate = trial.sensitivity(rate={"PLACEBO": [0, 0.5, 1]}, responders=halved, threshold=-0.1)
    failure = trial.responders(halved, missing="failure").iloc[-1]
    assert by_rate.table["lower"][0] == pytest.approx(failure["lower"])
    assert by_rate.table["mean"][2] == pytest.approx(failure["estimate"] - 23 / 88)
    assert "among 23 subjects with no outcome in PLACEBO" in by_rate.conclusion
    by_delta = trial.sensitivity(delta={"DRUG": [-20, 0]}, responders=halved, strata=["GENDER"])
    moved = bm.trial(long, **ANTIDEPRESSANT, delta={"DRUG": by_delta.tipping_point}, seed=1)
    at_tipping_point = moved.responders(halved, 200, strata=["GENDER"]).iloc[-1]
    assert at_tipping_point["lower"] == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(
    "ask",
    [
        lambda t: t.responders(halved, m=10**9),
        lambda t: t.impute(10**9),
        lambda t: t.sensitivity(delta={"DRUG": range(10**9)}),
        lambda t: t.sensitivity(slope=range(10**9)),
        lambda t: t.sensitivity(rate={"DRUG": range(10**9)}, responders=halved),
        lambda t: t.sensitivity(delta={"DRUG": range(2000)}, responders=halved),
        lambda t: t.contrast("DRUG", visits=range(10**9)),
        lambda t: run(t.data, visits=range(10**9)),
    ],
)
def test_a_request_past_a_limit_is_refused_at_once(analysed, ask):
    with pytest.raises(bm.DataError, match="limit"):
        ask(analysed())
