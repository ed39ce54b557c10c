"""`bm.study`, against theory and against the same analyses done by other means."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from distributed import Client
from scipy import stats

import bayes_missing as bm
from testing.extensions.variation import Variation
from testing.montecarlo import MCSES
from testing.scenarios import cut_off

CORR, MEAN = bm.Corr("x1", "x2"), bm.Mean("x2")
QUICK = bm.Sampler(draws=500, chains=2)


def near(row, name, value):
    return abs(row[name] - value) < MCSES * row[f"{name}_mcse"]


@pytest.fixture(scope="module")
def result():
    return bm.study(cut_off, [CORR, MEAN], [0.6, 0], repeats=100, seed=1, sampler=QUICK)


@pytest.mark.slow
def test_deletion_has_the_bias_of_theory_and_the_likelihood_methods_have_none(result):
    means = result.table.loc[MEAN.label]
    for method in ("listwise", "pairwise", "mean_imputation"):
        assert near(means.loc[method], "bias", 0.6 * np.sqrt(2 / np.pi))
        assert means.loc[method, "coverage"] < 0.1
    for method in ("fiml", "multiple_imputation", "posterior"):
        assert near(means.loc[method], "bias", 0)
        assert near(means.loc[method], "coverage", 0.95)
        assert near(result.table.loc[(CORR.label, method)], "coverage", 0.95)


@pytest.mark.slow
def test_the_table_summarises_the_estimates(result):
    found = result.estimates.xs((CORR.label, "fiml"), level=("target", "method"))
    row, error = result.table.loc[(CORR.label, "fiml")], found["estimate"] - 0.6
    assert row["bias_mcse"] == pytest.approx(error.std() / 10)
    assert row["rmse"] == pytest.approx(np.sqrt(np.mean(error**2)))
    assert row["width"] == pytest.approx(np.mean(found["upper"] - found["lower"]))
    assert "multiple_imputation" in repr(result)
    assert len(result.plot().axes) == 8


def test_deletion_is_the_textbook_analysis():
    table = bm.ampute(bm.simulate(60, 0.4, mean=[5, 6, 7], seed=1), ["x2", "x3"], 0.2, seed=1)
    table["site"] = list("abc") * 20
    formula = "x2 ~ x1 + site"
    targets = [CORR, MEAN, bm.Coef(formula, "site[b]"), bm.Coef(formula, "Intercept")]
    methods = {"listwise": table.dropna(), "pairwise": table.dropna(subset="x2")}
    found = bm.study(
        lambda _: table, targets, [0] * 4, repeats=2, methods=list(methods), covariates=["site"]
    ).estimates
    for method, rows in methods.items():
        ols = smf.ols(formula, rows).fit().conf_int()
        expected = [
            stats.pearsonr(rows["x1"], rows["x2"]).confidence_interval(),
            stats.ttest_1samp(rows["x2"], 0).confidence_interval(),
            ols.loc["site[T.b]"],
            ols.loc["Intercept"],
        ]
        ends = found.xs((0, method), level=("repeat", "method"))[["lower", "upper"]]
        np.testing.assert_allclose(ends, np.array(expected))


@pytest.mark.slow
def test_a_binary_column_gets_latent_estimates_or_none():
    def design(rng):
        table = bm.simulate(300, 0.6, seed=rng)
        return bm.ampute(table.assign(x2=table["x2"] > 0), "x2", 0.2, seed=rng)

    found = bm.study(
        design,
        [CORR, MEAN],
        [0.6, 0.5],
        repeats=8,
        seed=1,
        types={"x2": bm.Binary()},
        sampler=QUICK,
    )
    table = found.table
    assert table["failed"].tolist() == [0, 0, 8] + [0] * 9
    # Pearson's correlation would be 0.12 too low, which is over 5 errors of a mean of 8 repeats.
    assert (table["bias"].dropna().abs() < 3.5 * 0.06 / np.sqrt(8)).all()
    assert "latent" in repr(found)


def test_an_amputation_brings_its_mechanism():
    def design(rng):
        table = bm.simulate(200, 0.6, seed=rng)
        return bm.ampute(table, "x2", 0.5, "shift", delta=2, seed=rng, truth=True)

    for options, bias in (({}, 0), ({"mechanism": bm.MAR()}, -1)):
        found = bm.study(design, MEAN, 1, repeats=20, methods="fiml", seed=1, **options)
        assert near(found.table.iloc[0], "bias", bias)


def test_repeats_without_an_answer_are_counted():
    def design(rng):
        table = bm.simulate(60, [[1, 0.5, 0.5], [0.5, 1, 0.5], [0.5, 0.5, 1]], seed=rng)
        return table.assign(x1=table["x1"][:30], x2=table["x2"][30:])

    found = bm.study(design, [CORR, MEAN], {MEAN: 0, CORR: 0.5}, repeats=3, seed=1)
    assert found.table["failed"].tolist() == [3, 3, 0, 3, 3, 3] + [3, 0, 0, 0, 0, 0]
    assert "Not identified" in repr(found)


def test_a_target_of_the_users_own_gets_its_own_variance():
    def complete(rng):
        return bm.simulate(400, 0.6, mean=4, seed=rng)

    found = bm.study(complete, Variation("x2"), 0.25, repeats=3, methods="listwise", seed=1)
    cv, lower, upper = found.estimates[["estimate", "lower", "upper"]].to_numpy().T
    se = (upper - lower) / (2 * stats.t.ppf(0.975, 399))
    np.testing.assert_allclose(se, cv * np.sqrt((0.5 + cv**2) / 400), rtol=1e-4)


@pytest.mark.slow
def test_an_executor_changes_no_number():
    def run(executor=None, seed=3):
        return bm.study(cut_off, CORR, 0.6, repeats=4, seed=seed, executor=executor).estimates

    alone = run()
    assert not alone.equals(run(seed=4))
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        pd.testing.assert_frame_equal(run(pool), alone, check_exact=True)
    with Client(processes=False, n_workers=2, dashboard_address=None) as client:
        pd.testing.assert_frame_equal(run(client.get_executor()), alone, check_exact=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"truth": [0.6, 0]}, "a number for each"),
        ({"methods": ["mice"]}, "any of"),
        ({"targets": bm.Mean("y")}, "'y'"),
        ({"design": lambda rng: None}, "must return a DataFrame"),
        ({"columns": ["y"]}, "No repeat gave an answer"),
        ({"sampler": "nuts"}, "bm.Sampler"),
        ({"draws": 10}, "options of a fit"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(bm.DataError, match=message):
        bm.study(**{"design": cut_off, "targets": CORR, "truth": 0.6, "repeats": 2} | change)


@pytest.mark.parametrize(("target", "kind", "row"), [(CORR, "corr", 0), (MEAN, "mean", 1)])
def test_a_study_and_a_comparison_mean_the_same_by_each_method(target, kind, row):
    data = bm.ampute(
        bm.simulate(80, 0.5, columns=["x1", "x2", "x3"], seed=1), ["x2", "x3"], 0.3, seed=1
    )
    methods = ["listwise", "pairwise", "mean_imputation"]
    studied = bm.study(lambda _: data, target, 0, repeats=2, methods=methods, seed=1).table
    compared = bm.fit(data, seed=1).compare(kind, also="mean_imputation").iloc[row]
    assert list(studied["bias"]) == pytest.approx(list(compared[methods]))
