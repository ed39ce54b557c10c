"""Weights, clusters and strata."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import t, ttest_1samp, ttest_ind, ttest_rel

import bayes_missing as bm
from testing.survey import ANSWERS, DESIGN, SHORT, XYZ, survey

pytestmark = pytest.mark.filterwarnings("ignore::bayes_missing.errors.Caution")

MODELS = {
    "plain": (XYZ, {}),
    "shift": (XYZ, {"mechanism": bm.Shift("z", 2)}),
    "covariates": (["y", "z"], {"covariates": ["x", "sex"]}),
    "binary, covariate": (["z", "ill"], {"types": {"ill": bm.Binary()}, "covariates": ["x"]}),
    "truncated": (["y", "z"], {"types": {"y": bm.Truncated(lower=-4.5)}, "covariates": ["sex"]}),
    "groups, shift": (["x", "z"], {"group": "sex", "mechanism": bm.Shift("z", 2)}),
}


def assert_matches(table, answer, rel=1e-4):
    assert np.asarray(table["estimate"]) == pytest.approx(answer["estimate"], rel=1e-4)
    assert np.asarray(table["se"]) == pytest.approx(answer["se"], rel=rel)


def test_clusters_match_lavaan():
    assert_matches(bm.fiml(survey(), XYZ, cluster="school").summary(), ANSWERS["cluster"])


def test_weights_match_lavaan_but_for_its_divisor():
    table = bm.fiml(survey(), XYZ, weights="w").summary()
    assert_matches(table.assign(se=table["se"] * np.sqrt(359 / 360)), ANSWERS["weights"])


@pytest.mark.slow
@pytest.mark.parametrize("types", [{}, {"ill": bm.Binary()}])
def test_a_rate_matches_survey(types):
    ml = bm.fiml(survey(), ["ill"], types=types, robust=True, **DESIGN)
    assert_matches(ml.estimate(bm.Mean("ill")), ANSWERS["rate"])
    assert ml.design.df == ANSWERS["df"]


@pytest.mark.parametrize("roles", [{"columns": ["x", "y"]}, {"columns": "y", "covariates": "x"}])
def test_a_regression_matches_survey_with_a_t_interval(roles):
    table = bm.fiml(survey(), robust=True, **roles, **DESIGN).regress("y ~ x", prob=0.9)
    assert_matches(table, ANSWERS["regression"])
    half_widths = (table["upper"] - table["estimate"]) / table["se"]
    assert half_widths.to_numpy() == pytest.approx(t.ppf(0.95, 16))


@pytest.mark.parametrize("name", MODELS)
def test_a_whole_weight_counts_as_that_many_rows(name):
    columns, options = MODELS[name]
    data = survey().assign(w=lambda rows: rows["w"] // 40)  # some are 0
    weighted = bm.fiml(data, columns, weights="w", **options)
    repeated = bm.fiml(data.loc[data.index.repeat(data["w"])], columns, robust=False, **options)
    expected = repeated.summary()["estimate"].to_numpy()
    assert weighted.summary()["estimate"].to_numpy() == pytest.approx(expected, abs=1e-4)
    assert weighted.n_observed.equals(data[columns].count().rename("n_observed"))


@pytest.mark.slow
@pytest.mark.parametrize("name", [*MODELS, "selection"])
def test_the_variance_is_that_of_the_infinitesimal_jackknife(name):
    columns, options = MODELS.get(name, (["x", "z"], {"mechanism": bm.Selection("z", -0.7)}))
    data = survey().assign(third=lambda rows: rows["school"] % 3)

    def fitted(weights):
        design = {"weights": "w", "cluster": "third", "robust": True}
        ml = bm.fiml(data.assign(w=weights), columns, **design, **options)
        return pd.concat([ml.estimates(), ml.selection_terms])

    def slope(k):
        step = 0.01 * (data["third"] == k)
        up, down = (fitted(data["w"] * (1 + each))["estimate"] for each in (step, -step))
        return (up - down).to_numpy() / 0.02

    expected = np.sqrt(3 / 2 * sum(slope(k) ** 2 for k in range(3)))
    assert fitted(data["w"])["se"].to_numpy() == pytest.approx(expected, rel=0.01, abs=1e-4)


@pytest.fixture(scope="module")
def fit():
    return bm.fit(survey(), XYZ, sampler=SHORT, seed=1, **DESIGN)


def test_the_posterior_has_the_designs_interval(fit):
    posterior, ml = fit.estimates(), bm.fiml(survey(), XYZ, **DESIGN).estimates()
    assert ((posterior["estimate"] - ml["estimate"]).abs() < 0.25 * ml["se"]).all()
    widths = [(each["upper"] - each["lower"]).to_numpy() for each in (posterior, ml)]
    assert widths[0] == pytest.approx(widths[1], rel=0.03)


def test_strata_can_narrow_the_posterior():
    data = survey().assign(band=lambda rows: pd.qcut(rows["y"], 10, labels=False))
    assert bm.fit(data, ["y"], strata="band", seed=1).widening["mean[y]"] < 0.4


def test_the_scale_of_the_weights_changes_nothing(fit):
    data = survey().assign(w=lambda rows: rows["w"] * 1e-7 / 3)
    assert bm.fit(data, XYZ, sampler=SHORT, seed=1, **DESIGN).summary().equals(fit.summary())


def test_deletion_and_the_worst_cases_are_weighted(fit):
    data = survey()
    seen = data.dropna(subset="z")
    expected = np.average(seen[XYZ], axis=0, weights=seen["w"])
    assert fit.compare("mean")["listwise"].to_numpy() == pytest.approx(expected)
    bounds = bm.fiml(data, ["ill"], types={"ill": bm.Binary()}, weights="w").bounds.loc["ill"]
    ends = [np.average(data["ill"].fillna(value), weights=data["w"]) for value in (0, 1)]
    assert bounds.to_numpy() == pytest.approx(ends)


def test_weighted_imputations_give_the_weighted_estimate():
    data = survey()
    fit = bm.fit(data, XYZ, weights="w", sampler=SHORT, seed=1)
    means = [np.average(each["z"], weights=each["w"]) for each in fit.impute(200)]
    expected = ANSWERS["weights"]["estimate"][2]
    assert abs(np.mean(means) - expected) < 4.5 * np.std(means) / np.sqrt(200)


def test_a_sweep_keeps_the_design(fit):
    sweep = fit.sensitivity(bm.Shift("z", [-1, 0, 1]))
    expected = bm.fiml(survey(), XYZ, mechanism=bm.Shift("z", 1), **DESIGN).estimate(bm.Mean("z"))
    last = sweep.table.iloc[-1]
    assert last["fiml_se"] == pytest.approx(expected["se"])
    assert last["upper"] - last["lower"] == pytest.approx(expected["upper"] - expected["lower"])


def test_the_design_is_saved_and_reported(fit, tmp_path):
    loaded = bm.load(fit.save(tmp_path / "fit.nc"))
    assert np.allclose(loaded.draws(bm.Coef("y ~ z", "z")), fit.draws(bm.Coef("y ~ z", "z")))
    said = (
        "weights in w, 24 clusters in psu (numbered within each stratum) and 8 strata in stratum, "
        "with 16 degrees of freedom"
    )
    assert said in " ".join(str(loaded).split())
    assert said in loaded.report(tmp_path / "fit.html").read_text()


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"w": lambda d: d["w"].mask(d.index == 4)}, DESIGN, "'w' is missing in 1 row.*row 5"),
        ({"psu": lambda d: d["psu"].mask(d.index < 2)}, DESIGN, "'psu' is missing in 2 rows"),
        ({"w": lambda d: d["w"].mask(d.index == 4, -9)}, DESIGN, "'w' holds -9.*negative"),
        ({"w": 0}, DESIGN, "'w' is 0 in every row"),
        ({"psu": lambda d: d["psu"] * (d["stratum"] != 3)}, DESIGN, "one cluster of 'psu' in 3"),
        (
            {},
            {"cluster": "school", "strata": "sex"},
            "24 lie in several strata of 'sex'.*'sex', 'school'",
        ),
        ({"psu": 1}, {"cluster": "psu"}, "at least two clusters"),
        ({"psu": lambda d: d.index}, {"cluster": "psu"}, "'psu' is a single row"),
        ({"z": lambda d: d["z"].where(d["school"] == 2)}, DESIGN, "'z' is observed in fewer"),
        ({}, {"weights": "x"}, "both modelled and the `weights`"),
        ({}, {"weights": np.ones(360)}, "name of one column"),
        ({}, {"cluster": "scool"}, "Did you mean 'school'"),
        ({}, {"cluster": "school", "robust": False}, "`robust=False`.*`cluster`"),
        ({}, {"weights": "w", "mechanism": bm.Shift("z", bm.Normal(0, 1))}, "`weights`.*prior"),
    ],
)
def test_a_bad_design_is_refused(changes, options, message):
    with pytest.raises(bm.DataError, match=message):
        bm.fit(survey().assign(**changes), XYZ, **options)


def in_clusters(clusters=40, size=10):
    rng = np.random.default_rng(0)
    school = np.repeat(np.arange(clusters), size)
    x, noise = rng.standard_normal((2, len(school)))
    y = x + noise + 2 * rng.standard_normal(clusters)[school]
    return pd.DataFrame({"x": x, "y": y, "school": school})


def assert_same_interval(found, test):
    assert list(found[["lower", "upper"]]) == pytest.approx([*test.confidence_interval()], rel=1e-3)


def test_a_group_in_few_clusters_has_the_t_interval_of_their_means():
    data = in_clusters().assign(arm=lambda rows: rows["school"] < 3)
    ml, means = bm.fiml(data, group="arm", cluster="school"), data.groupby("school")["y"].mean()
    few = bm.Mean("y", group=True)
    welch = ttest_ind(means[:3], means[3:], equal_var=False)
    gap = ml.estimate(few - bm.Mean("y", group=False))
    assert gap["estimate"] / gap["se"] == pytest.approx(welch.statistic, rel=1e-3)
    quantile = (gap["upper"] - gap["estimate"]) / gap["se"]
    assert t.ppf(0.975, welch.df) - 1e-3 < quantile < t.ppf(0.975, 2)
    assert_same_interval(ml.estimate(few), ttest_1samp(means[:3], 0))
    assert_same_interval(ml.groups[True].estimate(bm.Mean("y")), ttest_1samp(means[:3], 0))
    assert ml.mean_se["y"] == pytest.approx(means.sem(), rel=1e-3)


def test_matched_pairs_of_clusters_have_the_paired_t_interval():
    data = in_clusters(12).assign(pair=lambda d: d["school"] // 2, arm=lambda d: d["school"] % 2)
    means, first = data.groupby("school")["y"].mean(), bm.Mean("y", group=0)
    gap = first - bm.Mean("y", group=1)
    as_clusters = bm.fiml(data, ["x", "y"], group="arm", cluster="pair")
    assert_same_interval(as_clusters.estimate(gap), ttest_rel(means[::2], means[1::2]))
    as_strata = bm.fiml(data, group="arm", cluster="school", strata="pair")
    assert_same_interval(as_strata.estimate(first), ttest_1samp(means[::2], 0))
    assert as_strata.groups[0].design.df == 5
    assert any("`cluster='pair'`" in str(note) for note in as_strata.warnings)


def test_many_labels_that_recur_in_more_strata_are_split_with_a_warning():
    data = in_clusters().assign(region=lambda d: d["school"] // 5, psu=lambda d: d["school"] % 5)
    restarting, own = (
        bm.fiml(data, ["x", "y"], cluster=name, strata="region") for name in ("psu", "school")
    )
    assert restarting.summary().equals(own.summary())
    assert [note.code for note in restarting.warnings] == ["nesting"]
    assert not own.warnings


def test_littles_test_is_withheld(fit):
    little = fit.patterns().little
    assert np.isnan(little.p)
    assert "`cluster`" in little.reason


def test_a_plain_curve_is_found_among_few_clusters():
    rng = np.random.default_rng(0)
    x, noise = rng.standard_normal((2, 2000))
    data = pd.DataFrame({"x": x, "y": 0.5 * x**2 + noise, "school": np.arange(2000) % 10})
    data["y"] = data["y"].mask(rng.random(2000) < 0.05 + 0.1 * (x > 0))
    assert "curved" in [note.code for note in bm.fiml(data, cluster="school").warnings]


def test_a_difference_is_no_surer_than_a_group_that_fills_two_strata():
    rng, school = np.random.default_rng(0), np.repeat(np.arange(200), 5)
    y = rng.normal(size=1000) + rng.normal(size=200)[school]
    data = pd.DataFrame({"y": y, "school": school, "stratum": school // 2, "few": school < 4})
    ml = bm.fiml(data, ["y"], group="few", cluster="school", strata="stratum")
    few = bm.Mean("y", group=True)
    gap = ml.estimate(few - bm.Mean("y", group=False))
    assert (gap["upper"] - gap["estimate"]) / gap["se"] > t.ppf(0.975, 2.5)


def test_a_curve_that_only_the_sampling_made_is_no_alarm():
    rng = np.random.default_rng(0)
    x, noise = rng.standard_normal((2, 20_000))
    chance = np.where((np.abs(x) > 1) & (noise < 0), 0.03, 0.3)
    data = pd.DataFrame({"x": x, "y": x + noise, "w": 1 / chance})[rng.random(len(x)) < chance]
    data["y"] = data["y"].mask(rng.random(len(data)) < 0.1 + 0.2 * (data["x"] > 0))
    data["bent"] = data["y"] + 0.3 * data["x"] ** 2

    def is_curved(name, **design):
        return any(note.code == "curved" for note in bm.fiml(data, ["x", name], **design).warnings)

    assert is_curved("y")
    assert not is_curved("y", weights="w")
    assert is_curved("bent", weights="w")


def test_the_check_judges_a_clusters_values_as_one():
    rng = np.random.default_rng(0)
    x, y = np.linspace(-1, 1, 12), np.r_[3, rng.normal(0, 0.7, 11)]
    data = pd.DataFrame({"x": x, "y": y, "school": range(12)}).loc[np.repeat(range(12), 60)]
    data = data.reset_index(drop=True)
    data["y"] = (data["y"] + rng.normal(0, 0.1, 720)).mask(rng.random(720) < 0.2)
    plain, clustered = (
        bm.fit(data, ["x", "y"], sampler=SHORT, seed=1, **design).check().loc["y"]
        for design in ({}, {"cluster": "school"})
    )
    assert plain["curved"]
    assert not clustered["curved"]
    assert clustered[["skew_p", "kurtosis_p"]].isna().all()


def test_the_check_is_weighted(fit):
    seen = survey().dropna(subset="z")
    expected = np.average(seen[XYZ[2]], weights=seen["w"])
    assert fit.check().loc["z", "observed_mean"] == pytest.approx(expected)


def test_a_regression_takes_a_group():
    ml = bm.fiml(survey(), XYZ, group="sex", **DESIGN)
    slope = ml.regress("y ~ x", group="f").loc["x"]
    alone = ml.estimate(bm.Coef("y ~ x", "x", group="f"))
    ends = ["estimate", "se", "lower", "upper"]
    assert list(slope[ends]) == pytest.approx(list(alone[ends]), 1e-3)
    with pytest.raises(bm.DataError, match="no group 'x'"):
        ml.regress("y ~ x", group="x")
    with pytest.raises(bm.DataError, match="`multilevel=`"):
        ml.regress("y ~ x", level="within")
    with pytest.raises(bm.DataError, match="has no groups"):
        bm.fiml(survey(), XYZ).regress("y ~ x", group="f")


def test_the_values_in_rows_of_weight_0_do_not_move_a_selection_model():
    data = in_clusters().drop(columns="school").assign(w=np.repeat([0, 1], [30, 370]))
    data.loc[data.index % 4 == 0, "y"] = np.nan
    other = data.assign(y=data["y"].mask(data["w"] == 0, 10 * data["y"]))
    first, second = (
        bm.fiml(each, weights="w", mechanism=bm.Selection("y", 0.5)).mean for each in (data, other)
    )
    np.testing.assert_allclose(first, second, rtol=1e-5)


def test_everyones_latent_correlation_is_that_of_the_rows_repeated_by_their_weights():
    # So many rows that the half count added to each category no longer matters.
    data = in_clusters(size=400).assign(arm=lambda rows: rows["school"] < 10)
    data["y"] = np.digitize(data["y"] + 2 * data["arm"], [-2, 0, 2])
    weights = np.where(data["y"] == 2, 8, 1)
    options = {"columns": ["x", "y"], "group": "arm", "types": {"y": bm.Ordinal()}}
    weighted = bm.fiml(data.assign(w=weights), weights="w", **options)
    repeated = bm.fiml(data.loc[data.index.repeat(weights)], **options)
    np.testing.assert_allclose(weighted.corr, repeated.corr, atol=5e-4)
