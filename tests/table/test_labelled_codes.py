"""Codes are read as their labels say: as categories, as a rating, or as a yes and a no."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import bayes_missing as bm
from bayes_missing.files.labels import with_labels
from bayes_missing.preparation.inferred_types import infer_type
from bayes_missing.table.checks import check
from bayes_missing.table.choice import reason_to_pass_over
from bayes_missing.table.labelled import coding_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FILE = Path(__file__).parent / "samples" / "nominal_a.sav"
FORMULA = "wellbeing ~ age + marital"
QUICK = {"sampler": bm.Sampler(300, 2), "seed": 1}
AGREEMENT = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]
POLISH = ["Nigdy", "Rzadko", "Czasem", "Często", "Zawsze"]


def labelled(labels, names=("v",), mark=None, values=None):
    labels = labels if isinstance(labels, dict) else dict(enumerate(labels, 1))
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.choice(values or list(labels), 80) * 1.0 for name in names})
    frame["y"] = rng.normal(size=80)
    return with_labels(frame, {}, dict.fromkeys(names, labels), dict.fromkeys(names, mark))


@pytest.mark.parametrize(
    ("labels", "mark", "coding"),
    [
        (["Single", "Married", "Never married", "Widowed"], None, "unordered"),
        (["1. North", "2. South", "3. Middle East"], "scale", "unordered"),
        (["1 White", "2 Black", "3 Some other race"], None, "unordered"),
        (["Site 1", "Site 2", "Site 3"], "nominal", "unordered"),
        (AGREEMENT, "nominal", "numbers"),
        (
            ["Not at all", "Several days", "More than half the days", "Nearly every day"],
            None,
            "numbers",
        ),
        (["Under 25", "25-44", "45-64", "65 or older"], "nominal", "numbers"),
        (["Left", "2", "3", "4", "Right"], "nominal", "numbers"),
        (POLISH, "ordinal", "numbers"),
        (["Male", "Female"], "nominal", "numbers"),
    ],
)
def test_labels_say_whether_codes_have_an_order(labels, mark, coding):
    frame = labelled(labels, mark=mark)
    assert coding_of(frame["v"]) == coding
    assert infer_type(frame, "v") == (bm.Nominal() if coding == "unordered" else None)


def test_a_nominal_mark_or_a_few_labels_leave_numbers_as_they_are():
    frame = labelled({1: "Left", 4: "Centre", 7: "Right"}, mark="nominal", values=[*range(1, 8)])
    assert coding_of(frame["v"]) == coding_of(frame["y"]) == "numbers"


@pytest.mark.slow
@pytest.mark.parametrize("how", ["outcome", "columns", "default", "categorical"])
def test_a_regression_has_a_term_for_each_category(how):
    frame = bm.read(FILE).dropna()
    exact = smf.ols("wellbeing ~ age + C(marital)", frame).fit()
    if how == "categorical":
        frame = frame.assign(marital=pd.Categorical(frame.marital.astype(int)))
        frame.attrs = {}
    columns = None if how == "default" else ["wellbeing", "age", "marital"]
    fit = bm.fit(frame, columns, outcome=FORMULA if how == "outcome" else None, **QUICK)
    table = fit.regress(FORMULA)
    for level in (2, 3, 4):
        term = f"C(marital)[T.{level}.0]"
        error = table.loc[f"marital[T.{level}]", "estimate"] - exact.params[term]
        assert abs(error) < 4 * exact.bse[term] / np.sqrt(300)


@pytest.mark.slow
def test_the_command_line_reads_the_labels(run):
    result = run("fit", FILE, "--outcome", FORMULA, "--seed", 1, "--format", "json")
    assert "marital[T.4]" in json.dumps(json.loads(result))


def test_fiml_says_that_it_has_no_nominal_model_and_each_way_out_works():
    frame, columns = bm.read(FILE).dropna(), ["wellbeing", "age", "marital"]
    with pytest.raises(bm.DataError, match="'marital' have no known order.*`covariates`"):
        bm.fiml(frame, columns)
    found = bm.fiml(frame, columns[:2], covariates=["marital"]).regress(FORMULA)
    assert "marital[4]" in found.index
    assert found.r_squared == pytest.approx(
        smf.ols(f"{FORMULA[:-7]}C(marital)", frame).fit().rsquared
    )
    found = bm.fiml(frame, columns, types={"marital": bm.Continuous()}).regress(FORMULA)
    assert found.r_squared == pytest.approx(smf.ols(FORMULA, frame).fit().rsquared)
    assert "marital" in bm.fiml(frame, columns, types={"marital": bm.Ordinal()}).types


def test_fiml_leaves_codes_out_of_its_default_columns_and_patterns_keeps_them():
    ml = bm.fiml(FILE)
    assert "marital" not in ml.columns
    assert "'marital' (unordered categories)" in str(ml.warnings[0])
    assert "marital" in check(FILE, estimable=False).columns


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [{"multilevel": "unit"}, {"types": {"age": bm.Censored(10)}}, {"prior": bm.Prior()}],
)
def test_so_does_a_fit_that_cannot_hold_a_nominal_column(arguments):
    fit = bm.fit(bm.read(FILE).assign(unit=np.arange(260) // 10), **arguments, **QUICK)
    assert "'marital' (unordered categories)" in " ".join(map(str, fit.warnings))


def test_items_in_unknown_words_are_asked_about_unless_they_form_a_scale():
    items = ["a", "b", "c", "d"]
    frame = labelled(POLISH, items)
    with pytest.raises(bm.DataError, match="'a' holds codes for 'Nigdy'.*bm.Continuous"):
        bm.fit(frame, items)
    plain = bm.fiml(frame, items, types=dict.fromkeys(items, bm.Continuous()))
    assert plain.mean.equals(bm.fiml(frame, items, scales={"s": items}).mean)


@pytest.mark.parametrize(
    ("values", "one"),
    [
        (["Yes", "no"], "Yes"),
        (["smoker", "non-smoker"], "smoker"),
        (["employed", "unemployed"], "employed"),
        (["absent", "present"], "present"),
        (["high", "low"], "high"),
        (["Ja", "Nein"], "Ja"),
    ],
)
@pytest.mark.parametrize("dtype", ["str", "category"])
def test_words_that_settle_which_is_one(values, one, dtype):
    table = check(pd.DataFrame({"v": pd.Series(values * 3, dtype=dtype)}), ["v"])
    assert (table.levels["v"][1], table.notes) == (one, ())


def events(event, other):
    rng = np.random.default_rng(1)
    x = rng.normal(size=200)
    return pd.DataFrame({"x": x, "v": np.where(x + rng.logistic(size=200) > 0, event, other)})


def log_odds_ratio(frame, **arguments):
    fit = bm.fit(frame, outcome=bm.Outcome("v ~ x", "logit"), **QUICK, **arguments)
    return fit.regress().loc["x", "estimate"]


@pytest.mark.parametrize(
    "frame",
    [
        events("case", "control"),
        events("dead", "alive").astype({"v": "category"}),
        events("relapse", "remission"),
        with_labels(events(1, 2), {}, {"v": {1: "Case", 2: "Control"}}, {}),
    ],
)
def test_a_logit_asks_which_word_is_the_event(frame):
    with pytest.raises(bm.DataError, match=r"which is the event.*bm.Binary\(levels="):
        log_odds_ratio(frame)


@pytest.mark.slow
def test_a_logit_models_the_event():
    expected = log_odds_ratio(events(1, 0))
    assert expected > 0.5
    coded = with_labels(events(1, 2), {}, {"v": {1: "Yes", 2: "No"}}, {})
    ordered = {"v": bm.Binary(levels=["control", "case"])}
    assert log_odds_ratio(coded) == pytest.approx(expected)
    assert log_odds_ratio(events("case", "control"), types=ordered) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("visit_date", 45_000 + np.arange(60) * 7 % 90, "dates"),
        ("DOB", 19_700_101 + 10_000 * (np.arange(60) % 30), "dates"),
        ("days_to_date", 3000 + np.arange(60) * 7 % 90, None),
        ("income", 45_000 + np.arange(60) * 7 % 90, None),
        ("comment", [f"text {k}" for k in range(60)], "free text"),
        ("USUBJID", [f"01-{k}" for k in range(60)], "free text"),
        ("region", list("abc") * 20, None),
    ],
)
def test_columns_that_are_no_variables(name, values, reason):
    assert reason_to_pass_over(pd.Series(values, name=name)) == reason
