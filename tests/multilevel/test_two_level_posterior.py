"""The two-level posterior, and all that is made from it."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

import bayes_missing as bm
from bayes_missing.cli import main
from bayes_missing.multilevel.gibbs.small_clusters import LARGEST
from calibration.two_level import CASES, ranks
from testing.montecarlo import MCSES, assert_same_distribution, assert_same_posterior, sample_model
from testing.two_levels import Schools, with_gaps

SHORT = bm.Sampler(chains=2, draws=200)
NAMES = ("mean", "sd", "corr", "icc", "within_sd", "between_sd")

pytestmark = pytest.mark.filterwarnings("ignore::bayes_missing.errors.ConvergenceWarning")


@pytest.fixture(scope="module")
def complete():
    return Schools(150, 0.3).complete(np.random.default_rng(1))


@pytest.fixture(scope="module")
def schools(complete):
    return with_gaps(np.random.default_rng(2), complete)


@pytest.fixture(scope="module")
def fit(schools):
    return bm.fit(schools, multilevel="school", seed=1)


@pytest.mark.slow
def test_it_agrees_with_fiml(fit):
    assert fit.diagnostics.ok
    table = fit.compare("levels")
    assert ((table["median"] - table["fiml"]).abs() < 0.4 * table["fiml_se"]).all()
    np.testing.assert_allclose(fit.by_level()["se"], table["fiml_se"], rtol=0.15)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("case", [CASES[1], CASES[3], CASES[4]], ids=lambda case: case.name)
def test_ranks_are_uniform(case):
    assert ranks(case, 150, seed=1) > 1e-3


def test_imputations_keep_both_levels_and_give_a_cluster_one_value(fit, schools):
    tables = fit.impute(8, method="model")
    found = pd.concat([bm.fiml(each, multilevel="school").by_level() for each in tables])
    own = fit.by_level()
    average = found["estimate"].groupby(level=[0, 1], sort=False).mean()
    # One imputation's error is at most the posterior SD, so this is over four of the average's.
    assert ((average - own["estimate"]).abs() < 1.5 * own["se"]).all()
    for each in tables:
        assert each.notna().all(axis=None)
        assert (each.groupby("school")["z"].nunique() == 1).all()
        pd.testing.assert_frame_equal(each.mask(schools.isna()), schools)


@pytest.mark.parametrize("method", ["auto", "match"])
def test_a_cluster_keeps_one_possible_value(schools, method):
    df = schools.assign(z=(5 * schools["z"] + 30).round(), flag=(schools["z"] ** 2 > 0.5) * 1.0)
    df["flag"] = df["flag"].mask(df["school"] % 9 == 0)
    (table,) = bm.fit(df, multilevel="school", sampler=SHORT, seed=1).impute(1, method=method)
    assert (table.groupby("school")[["z", "flag"]].nunique() == 1).all(axis=None)
    assert (table["z"] % 1 == 0).all()
    assert set(table["flag"]) == {0, 1}


def test_a_shift_gives_the_moments_of_the_shifted_table(complete, schools):
    shifts = [bm.Shift("y", 2.0), bm.Shift("z", -2.0)]
    fit = bm.fit(schools, multilevel="school", mechanism=shifts, sampler=SHORT, seed=1)
    truth = bm.fiml(complete + schools.isna() * [0, 2, -2, 0], multilevel="school")
    for table, true in ((fit.by_level(), truth.by_level()), (fit.estimates(), truth.estimates())):
        assert ((table["estimate"] - true["estimate"]).abs() < 2.5 * table["se"]).all()
    unshifted = bm.fiml(complete, multilevel="school").within.sd["y"]
    assert fit.within.sd["y"] - unshifted > 5 * fit.within.sd_se["y"]


@pytest.mark.slow
def test_categories_recover_the_latent_levels_and_a_saved_fit_is_the_same(
    complete, schools, tmp_path
):
    df = schools.assign(y=np.sign(schools["y"]).clip(0), z=schools["z"].clip(-1, 1).round())
    options = {"types": {"y": bm.Binary(), "z": bm.Ordinal()}, "sampler": SHORT, "seed": 1}
    fit = bm.fit(df, multilevel="school", **options)
    table, true = fit.by_level(), bm.fiml(complete, multilevel="school").by_level()
    unitless = ~table.index.get_level_values("quantity").str.startswith("sd")
    assert ((table["estimate"] - true["estimate"]).abs() < 3 * table["se"])[unitless].all()
    with pytest.raises(bm.DataError, match="no natural unit"):
        fit.regress("y ~ x", level="between")

    # A shift without limit makes every gap a 1.
    shifted = bm.fit(df, multilevel="school", mechanism=bm.Shift("y", 10.0), **options)
    rate = shifted.estimate(bm.Mean("y"))
    assert abs(rate["median"] - shifted.bounds.loc["y", "upper"]) < rate["sd"]
    (imputed,) = shifted.impute(1)
    assert (imputed["y"][df["y"].isna()] == 1).all()
    for copy in (bm.load(shifted.save(tmp_path / "fit.nc")), pickle.loads(pickle.dumps(shifted))):
        pd.testing.assert_frame_equal(copy.by_level(), shifted.by_level())
        pd.testing.assert_frame_equal(copy.impute(1)[0], imputed)


@pytest.mark.slow
def test_a_sweep_starts_from_the_fit_and_the_report_has_both_levels(schools, tmp_path):
    fit = bm.fit(schools, multilevel="school", sampler=SHORT, seed=1)
    target = bm.Corr("x", "y", level="within")
    sweep = fit.sensitivity(bm.Shift("y", [-2, 0, 2]), target=target, threshold=0.9)
    assert sweep.at_mar["median"] == pytest.approx(fit.estimate(target)["median"])
    assert sweep.table["median"].is_monotonic_increasing
    page = fit.report(tmp_path / "report.html", sweep).read_text(encoding="utf-8")
    assert "150 clusters of school" in page
    assert "icc[y]" in page
    assert "MCAR test is not available" in page


def test_what_takes_rows_as_independent_is_refused(fit):
    calls = [fit.log_likelihood, fit.posterior_predictive]
    for call in [*calls, lambda: fit.compare(also="all")]:
        with pytest.raises(bm.DataError, match="`multilevel`"):
            call()


def test_the_command_line_gives_the_same_numbers(fit, schools, tmp_path, capsys):
    schools.to_csv(path := tmp_path / "schools.csv", index=False)
    options = ["--multilevel", "school", "--corr", "x", "y", "--level", "between", "--seed", "1"]
    assert main(["fit", str(path), *options, "--format", "json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["icc"] == pytest.approx(list(fit.icc))
    assert found["target"][0]["median"] == pytest.approx(fit.between.corr.loc["x", "y"])


@pytest.mark.slow
def test_the_plain_program_has_the_same_posterior():
    import two_level

    df = Schools(20, 0.3, 4).draw(np.random.default_rng(1)).drop(columns="z")
    prior = bm.Prior(eta=2, mean_scale=0.5, sd_scale=1)
    ours = bm.fit(df, multilevel="school", prior=prior, robust=False, seed=1).idata["posterior"]
    theirs = sample_model(two_level.build(df, "school", **vars(prior)))
    assert_same_posterior(theirs, ours, NAMES)
    for name in ("within_corr", "between_corr"):
        assert_same_distribution(theirs[name][:, :, 0, 1], ours[name][:, :, 0, 1])


@pytest.mark.filterwarnings("ignore::bayes_missing.errors.Caution")
@pytest.mark.parametrize("prior", [bm.MarginalLKJ(), bm.Prior(eta=2, sd_scale=1)], ids=type)
def test_the_step_for_small_clusters_keeps_the_posterior(prior):
    """A large cluster with nothing observed says nothing, but it turns that step off."""
    df = Schools(24, 0.6, 2.5).draw(np.random.default_rng(1)).groupby("school").head(3)
    df["y"] = np.sign(df["y"]).clip(0)
    blank = pd.DataFrame({"school": [24] * (LARGEST + 1)})
    options = {"multilevel": "school", "types": {"y": bm.Binary()}, "prior": prior}
    options |= {"robust": False, "sampler": bm.Sampler(draws=5000), "seed": 1}
    with_step, without = (
        bm.fit(table, **options).idata["posterior"] for table in (df, pd.concat([df, blank]))
    )
    assert_same_posterior(without, with_step, ("within_sd", "between_sd"))
    for name in ("within_corr", "between_corr"):
        assert_same_distribution(without[name][:, :, 0, 1], with_step[name][:, :, 0, 1])


@pytest.mark.filterwarnings("ignore::bayes_missing.errors.Caution")
@pytest.mark.slow
def test_the_step_for_small_clusters_keeps_the_spread_where_rows_are_empty():
    rng, sizes = np.random.default_rng(1), np.tile([3, 2, 2, 2], 100)
    school = np.repeat(np.arange(400), sizes)
    y, z = rng.normal(size=(2, 400))[:, school]
    df = pd.DataFrame({"school": school, "y": y + rng.normal(size=len(y)), "z": z})
    df["y"] = df["y"].mask(df["school"].duplicated() & (sizes[school] == 2))
    blank = pd.DataFrame({"school": [400] * (LARGEST + 1)})
    options = {"multilevel": "school", "robust": False, "sampler": bm.Sampler(draws=20000)}
    with_step, without = (
        bm.fit(table, seed=1, **options).idata["posterior"]["within_sd"].to_numpy()[..., 0]
        for table in (df, pd.concat([df, blank]))
    )
    by_batch = with_step.reshape(80, -1).std(axis=1) - without.reshape(80, -1).std(axis=1)
    assert abs(with_step.std() - without.std()) < MCSES * by_batch.std() / np.sqrt(80)


@pytest.mark.slow
def test_r_squared_over_both_levels_covers_for_an_outcome_of_the_clusters():
    # The slopes rest on the pupils, and the residual variance on 20 schools alone.
    schools, tables, covered = Schools(clusters=20), 40, 0
    cov = schools.between + np.pad(schools.within, (0, 1))
    truth = cov[2, :2] @ np.linalg.solve(cov[:2, :2], cov[:2, 2])
    for seed in range(tables):
        table = schools.draw(np.random.default_rng(seed))
        fit = bm.fit(table, multilevel="school", sampler=SHORT, seed=1)
        lower, upper = fit.regress("z ~ x + y").overall.loc["r_squared", ["lower", "upper"]]
        covered += lower <= truth <= upper
    assert covered / tables > 0.95 - MCSES * np.sqrt(0.95 * 0.05 / tables)
