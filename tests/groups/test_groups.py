"""Fits with `group=`."""

import json
import pickle

import numpy as np
import pytest

import bayes_missing as bm
from bayes_missing.cli import main
from testing.datasets import DESIGNS, load
from testing.montecarlo import MCSES
from testing.survey import ANSWERS, DESIGN, FILE, SHORT, XYZ, survey

pytestmark = pytest.mark.filterwarnings("ignore::bayes_missing.errors.Caution")

GAP = bm.Corr("x", "z", group="f") - bm.Corr("x", "z", group="m")
NUMBERS = ["estimate", "se"]


@pytest.fixture(scope="module")
def fit():
    return bm.fit(survey(), XYZ, group="sex", sampler=SHORT, seed=1)


def test_a_group_is_the_fit_of_its_own_rows():
    data = survey()
    ml = bm.fiml(data, XYZ, group="sex")
    women, men = (bm.fiml(data[data["sex"] == sex], XYZ) for sex in "fm")
    assert ml.groups["f"].summary().equals(women.summary())
    assert ml.by_group().loc[("sd[z]", "m"), "se"] == men.sd_se["z"]
    assert ml.loglik == pytest.approx(women.loglik + men.loglik)
    gap = ml.estimate(GAP)
    assert gap["estimate"] == pytest.approx(women.corr.loc["x", "z"] - men.corr.loc["x", "z"])
    errors = [each.corr_se.loc["x", "z"] for each in (women, men)]
    assert gap["se"] == pytest.approx(np.hypot(*errors), rel=1e-4)


@pytest.mark.parametrize("options", [{"robust": True}, DESIGN | {"robust": True}])
def test_without_gaps_everyone_is_the_pooled_sample(options):
    data = survey().assign(y=lambda rows: rows["y"] + 3 * (rows["sex"] == "f"))
    mixed, pooled = (bm.fiml(data, ["x", "y"], group=g, **options) for g in ("sex", None))
    expected = pooled.summary()[NUMBERS].to_numpy()
    assert mixed.summary()[NUMBERS].to_numpy() == pytest.approx(expected, rel=1e-4)


def test_under_a_design_groups_are_domains():
    ml = bm.fiml(survey(), ["x", "y"], group="sex", **DESIGN, robust=True)
    found = {
        "domains": ml.by_group().loc["mean[y]"],
        "difference": ml.estimate(bm.Mean("y", group="f") - bm.Mean("y", group="m")),
    }
    for name, table in found.items():
        for key in NUMBERS:
            assert np.asarray(table[key]) == pytest.approx(ANSWERS[name][key], rel=1e-4)
    slopes = ml.estimate(bm.Coef("y ~ x", "x", group="m") - bm.Coef("y ~ x", "x", group="f"))
    expected = [ANSWERS["interaction"][key][-1] for key in NUMBERS]
    assert slopes[NUMBERS].to_numpy() == pytest.approx(expected, rel=1e-4)


def test_a_domain_has_the_degrees_of_freedom_of_its_own_clusters():
    data = survey().assign(few=lambda rows: rows["school"] <= 4)
    ml = bm.fiml(data, XYZ, group="few", cluster="school")
    assert ml.groups[True].design.df == 3
    own = ml.groups[True].estimate(bm.Mean("z")).to_numpy()
    assert ml.estimate(bm.Mean("z", group=True)).to_numpy() == pytest.approx(own, rel=1e-5)


def test_everyones_latent_correlations_include_the_groups_differences():
    rng = np.random.default_rng(0)
    data = survey().sample(2000, replace=True, random_state=0)[["sex"]]
    x, latent = rng.standard_normal((2, 2000)) + 1.2 * (data["sex"] == "f").to_numpy()
    data = data.assign(x=x, item=np.digitize(latent, [-0.5, 0.5, 1.5]))
    ml = bm.fiml(data, group="sex", types={"item": bm.Ordinal()})
    found = ml.estimate(bm.Corr("x", "item"))
    assert abs(found["estimate"] - 0.36 / 1.36) < 4 * found["se"] < 0.1
    assert ml.mean["item"] == pytest.approx(data["item"].mean(), abs=0.005)


def test_the_posterior_agrees_with_fiml(fit):
    ml = bm.fiml(survey(), XYZ, group="sex")
    for target in (GAP, bm.Mean("z"), bm.Coef("y ~ z", "z")):
        posterior, expected = fit.estimate(target), ml.estimate(target)
        assert abs(posterior["median"] - expected["estimate"]) < 0.25 * expected["se"]
        assert posterior["sd"] == pytest.approx(expected["se"], rel=0.1)
    assert np.allclose(fit.draws(bm.Mean("z", group="f")), fit.groups["f"].draws(bm.Mean("z")))


def test_groups_with_the_same_values_have_independent_draws():
    twice = survey().loc[np.repeat(range(100), 2)].assign(sex=["f", "m"] * 100)
    fit = bm.fit(twice, ["x", "y"], group="sex", sampler=SHORT, seed=1)
    first, second = (fit.draws(bm.Mean("x", group=sex)).ravel() for sex in "fm")
    assert abs(np.corrcoef(first, second)[0, 1]) < MCSES / np.sqrt(first.size)


def test_imputations_keep_each_groups_slope_and_the_rows_order():
    data = survey().iloc[::-1].set_axis([7] * 360)
    is_woman = (data["sex"] == "f").to_numpy()
    slopes = np.where(is_woman, 2.0, -2.0)
    gaps = data["z"].isna().to_numpy()
    data["z"] = slopes * data["x"] + 0.01 * data["z"]
    fit = bm.fit(data, ["x", "z"], group="sex", sampler=SHORT, seed=1)
    (filled,) = fit.impute(1, method="model")
    assert filled.drop(columns="z").equals(data.drop(columns="z"))
    expected = (slopes * data["x"]).to_numpy()
    assert filled["z"].to_numpy() == pytest.approx(expected, abs=0.2)
    assert fit.missing()["mean"].to_numpy() == pytest.approx(expected[gaps], abs=0.05)


@pytest.mark.parametrize("kind", [bm.Shift, bm.Selection])
def test_a_mechanism_acts_on_the_group_in_where(kind):
    data = survey()
    is_woman = data["sex"] == "f"
    ml = bm.fiml(data, ["x", "z"], group="sex", mechanism=kind("z", -1, where=is_woman))
    women = bm.fiml(data[is_woman], ["x", "z"], mechanism=kind("z", -1))
    assert ml.groups["f"].mean.equals(women.mean)
    assert ml.groups["m"].mean.equals(bm.fiml(data[~is_woman], ["x", "z"]).mean)
    assert "where sex = f" in " ".join(str(ml).split())


def test_an_uncertain_delta_is_the_same_in_every_group():
    data = survey()
    shift = bm.Shift("z", bm.Normal(0, 100))
    fit = bm.fit(data, ["x", "z"], group="sex", mechanism=shift, sampler=SHORT, seed=1)
    means = [fit.draws(bm.Mean("z", group=sex)).ravel() for sex in "fm"]
    assert np.corrcoef(means)[0, 1] > 0.9
    cells = [each[data["z"].isna()].groupby("sex")["z"].mean() for each in fit.impute(10)]
    assert np.corrcoef(np.transpose(cells))[0, 1] > 0.99


def test_a_difference_has_a_tipping_point(fit):
    data, gap = survey(), bm.Mean("z", group="f") - bm.Mean("z", group="m")
    where = data["sex"] == "f"
    delta = fit.sensitivity(bm.Shift("z", where=where), target=gap).tipping_point
    shift = bm.Shift("z", delta, where=where)
    there = bm.fiml(data, XYZ, group="sex", mechanism=shift).estimate(gap)
    assert there[["lower", "upper"]].abs().min() < 0.15 * there["se"]


def test_what_one_group_does_not_identify_is_withheld_for_everyone():
    data = survey()
    data["y"] = data["y"].mask((data["sex"] == "f") & data["z"].notna())
    for result in (bm.fiml(data, XYZ, group="sex"), bm.fit(data, XYZ, group="sex", seed=1)):
        assert result.estimates()["identified"].tolist() == [True] * 8 + [False]
        assert result.estimate(bm.Corr("y", "z", group="m")).notna().all()
        assert any(str(note).startswith("In group 'f': 'y' and 'z'") for note in result.warnings)


@pytest.mark.slow
def test_a_fit_with_groups_is_saved_pickled_and_reported(fit, tmp_path):
    for copy in (bm.load(fit.save(tmp_path / "fit.nc")), pickle.loads(pickle.dumps(fit))):
        assert np.allclose(copy.draws(GAP + bm.Mean("z")), fit.draws(GAP + bm.Mean("z")))
        assert copy.impute(1)[0]["z"].equals(fit.impute(1)[0]["z"])
    assert fit.idata.posterior["group_corr"].shape == (2, 1000, 2, 3, 3)
    assert "Each level of sex has its own" in fit.report(tmp_path / "fit.html").read_text()


def test_the_command_line_compares_domains(capsys):
    design = [f"--{role}={name}" for role, name in DESIGN.items()] + ["--robust=yes"]
    question = ["--mean", "y", "--in-group", "f", "--minus-group", "m", "--format", "json"]
    assert main(["fiml", str(FILE), "--columns", "x,y", "--group", "sex", *design, *question]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["target"][0]["se"] == pytest.approx(ANSWERS["difference"]["se"], rel=1e-4)
    assert found["df"] == 16
    assert {row["group"] for row in found["groups"]} == {"f", "m"}


def test_an_indirect_effect_matches_lavaan():
    answer = DESIGNS["indirect"]
    names = [answer[key] for key in ("x", "mediator", "y")]
    found = bm.fiml(load("airquality"), names, robust=False).estimate(bm.Indirect(*names))
    assert found[NUMBERS].to_numpy() == pytest.approx([answer[key] for key in NUMBERS], rel=1e-4)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"sex": lambda d: d["sex"].mask(d.index == 0)}, {}, "'sex' is missing in 1 row"),
        ({"sex": lambda d: d["sex"].mask(d.index < 4, "x")}, {}, "'x': 'sex' leaves it 4 rows"),
        ({"sex": "f"}, {}, "'f' in every row"),
        ({"sex": lambda d: d.index // 6}, {}, "60 values.*multilevel"),
        ({"z": lambda d: d["z"].where(d["sex"] == "f")}, {}, "'m': Column 'z' has no values"),
        ({"sex": lambda d: d["school"] == 1}, {"cluster": "school"}, "fewer than two clusters"),
        ({}, {"mechanism": bm.Shift("z", 1, group="f")}, "only a label"),
        ({}, {"mechanism": bm.Selection("z", 1, where=lambda d: d["x"] > 0)}, "whole groups"),
        ({}, {"types": {"y": bm.Truncated(lower=-9)}}, "`group`.*Truncated"),
    ],
)
def test_bad_groups_are_refused(changes, options, message):
    with pytest.raises(bm.DataError, match=message):
        bm.fiml(survey().assign(**changes), XYZ, group="sex", **options)


def test_an_unknown_group_gets_the_list_of_groups(fit):
    with pytest.raises(bm.DataError, match="no group 'F'. The groups are 'f', 'm'"):
        fit.estimate(bm.Mean("x", group="F"))
