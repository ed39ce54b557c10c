"""A scale's name works like a column's, and gives what its score would give with complete data."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import bayes_missing as bm
from bayes_missing.classical.complete_data import CompleteTables
from bayes_missing.preparation.prepare import prepare
from testing.montecarlo import MCSES

ITEMS = ["a1", "a2", "a3"]
SCALES = {"agree": bm.Scale(ITEMS, reverse=["a1"], range=(1, 5))}
ORDINAL = {"a1": bm.Ordinal()}
QUICK = bm.Sampler(chains=2, draws=300)

pytestmark = pytest.mark.filterwarnings("ignore::bayes_missing.errors.Caution")


def answers(rows):
    rng = np.random.default_rng(1)
    trait = rng.standard_normal(rows)
    latent = 0.75 * trait + 0.66 * rng.standard_normal((3, rows))
    a1, a2, a3 = 1.0 + np.searchsorted([-1.4, -0.7, 0, 0.9], latent)
    age = 40 + 5 * trait + 9 * rng.standard_normal(rows)
    return pd.DataFrame({"a1": 6 - a1, "a2": a2, "a3": a3, "age": age, "sex": np.arange(rows) % 2})


def scored(frame):
    return frame.assign(agree=(6 - frame.a1 + frame.a2 + frame.a3) / 3)


def alpha(frame):
    return 1.5 * (1 - frame[ITEMS].var().sum() / (3 * scored(frame).agree).var())


@pytest.fixture(scope="module")
def complete():
    return answers(400)


@pytest.fixture(scope="module")
def gappy(complete):
    lost = np.random.default_rng(2).random((400, 3)) < 0.25
    return complete.assign(**complete[ITEMS].mask(lost))


@pytest.fixture(scope="module")
def fit(gappy):
    return bm.fit(gappy, ["agree", "age"], scales=SCALES, sampler=QUICK, seed=1)


@pytest.mark.parametrize("types", [None, ORDINAL], ids=["numbers", "ordinal"])
def test_complete_data_give_the_scores_own_statistics(complete, types):
    ml, frame = bm.fiml(complete, ["age"], scales=SCALES, types=types), scored(complete)
    plain = bm.fiml(frame, ["agree", "age"])
    for target in (
        bm.Mean("agree"),
        bm.SD("agree"),
        bm.Corr("agree", "age"),
        bm.Coef("age ~ agree", "Intercept"),
        bm.Mean("agree") / bm.SD("agree"),
    ):
        tolerance = 1e-2 if len(target.terms) > 1 else 1e-4  # a compound one counts the items
        np.testing.assert_allclose(ml.estimate(target), plain.estimate(target), rtol=tolerance)
    found, expected = ml.regress("agree ~ age"), plain.regress("agree ~ age")
    np.testing.assert_allclose(found, expected, rtol=1e-4)
    np.testing.assert_allclose(found.overall, expected.overall, rtol=1e-4)
    assert found.link == "identity"
    assert ml.estimate(bm.Alpha("agree"))["estimate"] == pytest.approx(alpha(complete))


def test_alphas_error_is_feldts(complete):
    found = bm.fiml(complete, ITEMS, scales=SCALES, robust=False).estimate(bm.Alpha("agree"))
    # For parallel items, Var log(1 − α) = 2k / ((k − 1) n).
    assert found["se"] == pytest.approx((1 - alpha(complete)) * np.sqrt(3 / 400), rel=0.02)


def test_worded_and_two_valued_items_count_as_their_scores(complete):
    words = ["never", "seldom", "sometimes", "often", "always"]
    data = complete.assign(a1=[words[int(k) - 1] for k in complete.a1], a2=2 + (complete.a2 > 3))
    types = {"a1": bm.Ordinal(words), "a2": bm.Ordinal()}
    scales = {"total": bm.Scale(ITEMS, "a1", total=True)}
    ml = bm.fiml(data, ["age"], scales=scales, types=types)
    assert ml.scales["total"].range == (1, 5)
    total = 6 - complete.a1 + data.a2 + data.a3
    assert ml.estimate(bm.Mean("total"))["estimate"] == pytest.approx(total.mean())
    assert ml.estimate(bm.Corr("total", "age"))["estimate"] == pytest.approx(total.corr(data.age))


def test_every_answered_item_counts_under_mar():
    whole = answers(5000)
    data = whole.assign(a2=whole.a2.mask(whole.a3 >= 4), a1=whole.a1.mask(whole.age < 35))
    found = bm.fiml(data, ["age"], scales=SCALES).estimate(bm.Mean("agree"))
    truth = scored(whole).agree.mean()
    assert abs(found["estimate"] - truth) < MCSES * found["se"]
    assert truth - scored(data).agree.mean() > 10 * found["se"]


def test_imputed_tables_hold_the_score_and_agree_with_the_fit(fit):
    frames = fit.impute(30, derived={"twice": "2 * agree"})
    np.testing.assert_allclose(frames[0].twice, 2 * scored(frames[0]).agree)
    assert set(pd.concat(frames).a1) == {1, 2, 3, 4, 5}
    pooled = bm.pool([smf.ols("age ~ agree", each).fit() for each in frames]).loc["agree"]
    own = fit.regress("age ~ agree").loc["agree"]
    assert abs(pooled["estimate"] - own["estimate"]) < 0.5 * own["se"]


def test_groups_share_one_range(complete):
    data = complete[(complete.sex == 0) | (complete[ITEMS] > 1).all(axis=1)]
    ml = bm.fiml(
        data, ["age"], scales={"agree": bm.Scale(ITEMS, "a1", (1, 5))}, types=ORDINAL, group="sex"
    )
    means = scored(data).groupby("sex").agree.mean()
    gap = bm.Mean("agree", group=1) - bm.Mean("agree", group=0)
    assert ml.estimate(gap)["estimate"] == pytest.approx(means[1] - means[0])
    assert ml.groups[1].estimate(bm.Mean("agree"))["estimate"] == pytest.approx(means[1])
    found = ml.estimate(bm.Alpha("agree", group=0))["estimate"]
    assert found == pytest.approx(alpha(data[data.sex == 0]))


def test_a_shift_of_a_reversed_item_moves_the_score_the_other_way(fit, gappy):
    sens = fit.sensitivity(bm.Shift("a1", delta=[0, 1]), target=bm.Mean("agree"))
    assert sens.table["fiml"].diff().iloc[-1] == pytest.approx(-gappy.a1.isna().mean() / 3)


def test_the_textbook_analysis_takes_a_scale(complete):
    problem = prepare(complete, bm.fiml(complete, ["age"], scales=SCALES, types=ORDINAL).spec)
    analysis = CompleteTables(problem, [complete[list(problem.columns)].to_numpy()])
    mean = analysis.summarise(bm.Mean("agree"), 0.95)
    assert mean["estimate"] == pytest.approx(scored(complete).agree.mean())
    assert mean["se"] == pytest.approx(scored(complete).agree.sem(), rel=1e-4)
    assert analysis.summarise(bm.Alpha("agree"), 0.95)["estimate"] == pytest.approx(alpha(complete))


@pytest.mark.slow
def test_a_scale_is_printed_saved_and_reported(fit, tmp_path):
    words = "agree is the mean of a1, a2 and a3, with a1 reversed on a range of 1 to 5"
    assert words in " ".join(repr(fit).split())
    loaded = bm.load(fit.save(tmp_path / "fit.nc"))
    assert loaded.scales == fit.scales
    pd.testing.assert_frame_equal(loaded.descriptives(), fit.descriptives())
    page = loaded.report(
        tmp_path / "r.html", tables={"<b>": fit.regress("age ~ agree")}
    ).read_text()
    assert words in page
    assert "1. agree" in page
    assert "<caption>&lt;b&gt;</caption>" in page


@pytest.mark.parametrize(("reverse", "named"), [([], "a1"), (["a1", "a3"], "a3"), (["a1"], None)])
def test_an_item_that_runs_the_wrong_way_is_named(gappy, reverse, named):
    notes = bm.fiml(gappy, ITEMS, scales={"agree": bm.Scale(ITEMS, reverse, (1, 5))}).warnings
    found = [str(note) for note in notes if note.code == "item_direction"]
    assert [f", '{named}' correlates" in text for text in found] == [True] * bool(named)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda d: bm.Scale(["a1"]), "two or more"),
        (lambda d: bm.Scale(ITEMS, ["a4"]), "not among"),
        (lambda d: bm.Scale(ITEMS, range=(5, 1)), "lowest and highest"),
        (lambda d: bm.fiml(d, scales=ITEMS), "maps names"),
        (lambda d: bm.fiml(d, scales={"s": ["a1", "a22"]}), "item 'a22' was not found"),
        (lambda d: bm.fiml(d, scales={"age": ITEMS}), "already have a column"),
        (lambda d: bm.fiml(d, scales={"s": bm.Scale(ITEMS, range=(1, 4))}), "outside the range"),
        (lambda d: bm.fiml(d, scales={"s": ["a1", "sex"]}, covariates="sex"), "no other role"),
        (lambda d: bm.fiml(d, scales=SCALES, types={"a1": bm.Censored(1)}), "is censored"),
        (lambda d: bm.fiml(d).estimate(bm.Alpha("agree")), "no scale 'agree'"),
        (lambda d: bm.fiml(d, scales=SCALES).regress("agree ~ ."), "exact sum"),
        (
            lambda d: bm.fiml(d, scales=SCALES, types={"a1": bm.Ordinal()}).regress("a1 ~ agree"),
            "both as a latent variable",
        ),
        (
            lambda d: bm.sensitivity(
                d, bm.Shift("a1"), target=bm.Mean("agree"), scales=SCALES, types=ORDINAL
            ),
            "item of a scale",
        ),
    ],
)
def test_bad_input_is_named(gappy, call, cause):
    with pytest.raises(bm.DataError, match=cause):
        call(gappy)


def test_a_dot_leaves_out_the_scales(gappy):
    terms = bm.fiml(gappy, scales=SCALES).regress("age ~ .").index
    assert list(terms) == ["Intercept", *ITEMS, "sex"]
