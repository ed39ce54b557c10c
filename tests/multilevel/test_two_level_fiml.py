"""Two-level FIML against lavaan, and against the likelihood written out in full."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

import bayes_missing as bm
from testing import combinations
from testing.datasets import FOLDER
from testing.two_levels import Schools

LAVAAN = json.loads((FOLDER / "two_level.json").read_text())["with_cluster_column"]


@pytest.fixture(scope="module")
def schools():
    return pd.read_csv(FOLDER / LAVAAN["file"])


def covariance(level):
    return (level.corr * np.outer(level.sd, level.sd)).to_numpy()


def dense_loglik(df, mean, within, between):
    """Each cluster's cells as one normal vector."""
    total = 0.0
    for _, rows in df.groupby("school"):
        values, n = rows.drop(columns="school").to_numpy().ravel(), len(rows)
        cov = np.kron(np.eye(n), within) + np.kron(np.ones((n, n)), between)
        seen = ~np.isnan(values)
        total += multivariate_normal.logpdf(
            values[seen], np.tile(mean, n)[seen], cov[seen][:, seen]
        )
    return total


def test_it_matches_lavaan(schools):
    ml = bm.fiml(schools, multilevel="school", robust=False)
    assert (ml.cluster_columns, ml.n_clusters, ml.icc["z"]) == (["z"], 40, 1)
    assert ml.loglik == pytest.approx(LAVAAN["loglik"], abs=1e-4)
    np.testing.assert_allclose(ml.mean, LAVAAN["mean"], atol=1e-4)
    np.testing.assert_allclose(ml.mean_se, LAVAAN["mean_se"], rtol=1e-3)
    for level in (ml.within, ml.between):
        table, theirs = level.estimates(), LAVAAN[level.name]
        np.testing.assert_allclose(
            table["estimate"], np.r_[theirs["sd"], theirs["corr"]], atol=1e-4
        )
        np.testing.assert_allclose(
            table["se"], np.r_[theirs["sd_se"], theirs["corr_se"]], rtol=1e-3
        )


def test_possible_correlations_that_form_no_matrix_are_the_maximum_and_are_said_to():
    df = pd.read_csv(FOLDER / "two_level_improper.csv")
    with pytest.warns(bm.IdentificationWarning, match="no correlation matrix"):
        ml = bm.fiml(df, multilevel="school")
    within, between = covariance(ml.within), covariance(ml.between)
    assert np.linalg.det(between) < 0
    assert dense_loglik(df, ml.mean, within, between) == pytest.approx(ml.loglik, abs=1e-6)
    for step in (0.002, -0.002):
        assert dense_loglik(df, ml.mean, within, between + step * np.eye(3)) < ml.loglik
    proper = ml.regress("a ~ b + c", level="between")
    assert (proper.sigma, proper.r_squared) == (0, 1)


def test_a_between_variance_of_zero_is_said_to_be_so():
    df = Schools(30).complete(np.random.default_rng(1))
    df["x"] -= df.groupby("school")["x"].transform("mean")
    with pytest.warns(bm.IdentificationWarning, match="between variance of 'x' is estimated at 0"):
        ml = bm.fiml(df, ["x", "z"], multilevel="school")
    assert (ml.icc["x"], ml.between.sd["x"], ml.converged) == (0, 0, False)
    assert np.isnan([ml.between.sd_se["x"], ml.between.corr.loc["x", "z"]]).all()
    assert ml.within.sd["x"] == pytest.approx(df["x"].std(ddof=0), rel=1e-5)
    assert ml.between.sd_se["z"] > 0


@pytest.mark.filterwarnings("ignore::bayes_missing.errors.IdentificationWarning")
def test_a_slope_on_columns_that_are_one_between_clusters_is_withheld():
    df = Schools(30).complete(np.random.default_rng(1))
    df["x"] += df["z"] - df.groupby("school")["x"].transform("mean")
    ml = bm.fiml(df, multilevel="school")
    assert ml.between.corr.loc["x", "z"] == 1
    assert ml.regress("y ~ x + z", level="between").loc[["x", "z"]].isna().all(axis=None)
    assert ml.regress("y ~ z", level="between").notna().all(axis=None)


def test_a_balanced_column_has_the_answers_of_the_analysis_of_variance():
    rng = np.random.default_rng(1)
    values = rng.normal(size=(25, 1)) + rng.normal(size=(25, 6))
    df = pd.DataFrame({"y": 1e6 + values.ravel(), "school": np.repeat(np.arange(25), 6)})
    ml, means = bm.fiml(df, multilevel="school", robust=True), values.mean(axis=1)
    within = values.var(axis=1, ddof=1).mean()
    between = means.var() - within / 6
    assert ml.estimate(bm.ICC("y"))["estimate"] == pytest.approx(between / (between + within), 1e-5)
    assert ml.mean_se["y"] == pytest.approx(means.std() / 5, rel=1e-4)


def test_regressions_and_their_difference_follow_from_each_level(schools):
    ml = bm.fiml(schools, multilevel="school")
    slopes = [covariance(each)[0, 1] / covariance(each)[0, 0] for each in (ml.within, ml.between)]
    assert ml.within.regress("y ~ x").loc["x", "estimate"] == pytest.approx(slopes[0])
    contextual = bm.Coef("y ~ x", "x", level="between") - bm.Coef("y ~ x", "x", level="within")
    assert ml.estimate(contextual)["estimate"] == pytest.approx(slopes[1] - slopes[0])


def test_the_order_of_rows_and_where_a_cluster_records_its_value_do_not_matter(schools):
    other = schools.assign(z=schools["z"].mask(schools.groupby("school").cumcount() > 1))
    other = other.sample(frac=1, random_state=1).assign(
        school=lambda df: "s" + df["school"].astype(str)
    )
    first, second = (bm.fiml(df, multilevel="school", robust=False) for df in (schools, other))
    np.testing.assert_allclose(first.by_level(), second.by_level(), atol=1e-4)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"school": lambda df: df["school"].mask(df.index == 3)}, {}, "'school'.*in 1 row.*row 4"),
        ({"school": lambda df: df.index}, {}, "Every cluster of 'school' has one row"),
        ({"school": lambda df: df["school"] % 2}, {}, "only 2 clusters"),
        ({"w": lambda df: df["x"] + df["school"] ** 2}, {}, "'x', 'w' are exactly dependent"),
        ({"w": lambda df: df["x"].mask(df["y"].notna()) ** 2}, {}, "never observed together"),
        ({}, {"columns": ["z"]}, "No modelled column varies"),
        ({}, {"columns": ["x", "school"]}, "both modelled and the `multilevel`"),
        ({}, {"covariates": ["x"]}, "`multilevel` and `covariates`.*Use bm.fit"),
        ({"w": 1.0}, {"weights": "w"}, "`multilevel` cannot be combined with `weights`"),
        ({}, {"types": {"x": bm.Censored(lower=-9)}}, "`multilevel`.*Censored"),
        ({}, {"mechanism": bm.Selection("y", 1.0)}, "`multilevel`.*Selection"),
        ({}, {"mechanism": bm.Shift("y", 1.0)}, "`multilevel` with a Shift"),
    ],
)
def test_bad_input_is_refused(schools, change, options, message):
    with pytest.raises(bm.DataError, match=message):
        bm.fiml(schools.assign(**change), multilevel="school", **options)


def test_a_target_without_meaning_is_refused(schools):
    ml = bm.fiml(schools, multilevel="school")
    for target in (bm.ICC("z"), bm.Coef("y ~ z", "z", level="within")):
        with pytest.raises(bm.DataError, match="'z' never varies within a cluster"):
            ml.estimate(target)
    with pytest.raises(bm.DataError, match="needs a fit with `multilevel=`"):
        bm.fiml(schools[["x", "y"]]).estimate(bm.ICC("x"))


def test_a_difference_of_within_sds_keeps_the_widening_of_the_skewed_one():
    rng, school = np.random.default_rng(0), np.repeat(np.arange(20), 20)
    df = pd.DataFrame({"x": rng.normal(size=400), "y": rng.lognormal(0, 0.7, 400)})
    df = (df + 0.5 * rng.normal(size=(20, 2))[school]).assign(school=school)
    ml = bm.fiml(df, multilevel="school")
    x, y = (bm.SD(name, level="within") for name in "xy")
    assert ml.estimate(y - x)["se"] > ml.estimate(y)["se"]


def test_a_skewed_columns_within_sd_is_widened_by_its_rows_where_clusters_are_few():
    rng, ratios = np.random.default_rng(0), []
    for _ in range(20):
        df = Schools(15, size=30).complete(rng, lambda shape: rng.standard_gamma(2, shape) / 2**0.5)
        own, model = (
            bm.fiml(df, ["x"], multilevel="school", robust=robust).within.sd_se["x"]
            for robust in ("auto", False)
        )
        ratios.append(own / model)
    needed = np.sqrt(1 + 3 / 2)  # for an excess kurtosis of 3
    assert min(ratios) > 1.1
    assert np.mean(ratios) > needed - 2 * np.std(ratios) / np.sqrt(20)


def test_a_scale_has_the_two_levels_of_its_score():
    rows = combinations.table().dropna()
    given = {"multilevel": "site"}
    items = bm.fiml(rows, ["x"], scales={"total": bm.Scale(["a", "b"])}, **given)
    score = bm.fiml(rows.assign(total=(rows.a + rows.b) / 2), ["x", "total"], **given)
    for target in (bm.ICC("total"), bm.Coef("total ~ x", "x", level="within")):
        found, expected = items.estimate(target), score.estimate(target)
        # In unequal clusters the items inform each other's levels, so the two are not identical.
        assert abs(found["estimate"] - expected["estimate"]) < 0.1 * expected["se"]
        assert found["se"] == pytest.approx(expected["se"], rel=0.05)


def barely_clustered(seed):
    """With 20 such clusters, FIML's covariance between them is mostly singular."""
    return Schools(clusters=20, icc=0.02).draw(np.random.default_rng(seed))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_regression_on_predictors_that_are_one_between_clusters_has_no_slopes():
    singular = 0
    for seed in range(30):
        ml = bm.fiml(barely_clustered(seed), multilevel="school")
        slopes = ml.regress("y ~ x + z", level="between")["estimate"]
        values = np.linalg.eigvalsh(ml._core.maximum.components.between)
        if abs(values[1]) < 1e-14:
            singular += 1
            assert slopes.isna().all()
    assert singular


@pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")
def test_the_posterior_keeps_its_own_r_squared_where_that_of_fiml_is_1():
    table, formula = barely_clustered(1), "y ~ x + z"
    assert bm.fiml(table, multilevel="school").regress(formula, level="between").r_squared == 1
    found = bm.fit(table, multilevel="school", seed=1).regress(formula, level="between")
    estimate, lower, upper = found.overall.loc["r_squared", ["estimate", "lower", "upper"]]
    assert lower < estimate < upper < 1


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_no_predictor_explains_nothing_where_the_maximum_is_on_the_boundary():
    ml = bm.fiml(barely_clustered(1), multilevel="school")
    assert not ml._core.maximum.is_interior
    assert ml.regress("y ~ 1").r_squared == 0
