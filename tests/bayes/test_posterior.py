"""The posterior against the stored one, the samplers against each other, and what `fit` checks."""

import _thread
import pickle
import signal as os_signal
import threading

import arviz as az
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import bayes_missing as bm
from bayes_missing.bayes.diagnostics import diagnose
from bayes_missing.bayes.ess_and_rhat import ess_and_rhat
from testing.datasets import POSTERIOR, load
from testing.montecarlo import assert_mean, assert_same_posterior, normal_table, with_gaps
from testing.scenarios import AUGMENTED, scenario

METHODS = ["augmentation", "nuts"]
STRONG = bm.MarginalLKJ(eta=3, mean_scale=0.4, rows=8)


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ["aptitude", "nhanes", "airquality"])
def test_matches_the_reference_posterior(name, method):
    sampler = bm.Sampler(2000, method=method)
    fit = bm.fit(load(name), prior=bm.Prior(), robust=False, sampler=sampler, seed=1)
    stored, p = POSTERIOR[name], len(fit.columns)
    assert fit.diagnostics.ok
    assert fit.diagnostics.method == method
    cells = [(key, (j,)) for key in ("mean", "sd") for j in range(p)]
    for key, at in cells + [("corr", (j, k)) for j in range(p) for k in range(j)]:
        draws = fit.idata.posterior[key].to_numpy()[:, :, *at]
        answer = {part: np.array(values)[at] for part, values in stored[key].items()}
        assert_mean(draws, answer["mean"], answer["sd"] / np.sqrt(stored["min_ess"]))
        outside = (draws < answer["lower"]) | (draws > answer["upper"])
        assert_mean(outside, 0.05, np.sqrt(0.05 * 0.95 / stored["min_ess"]))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "prior"),
    [
        *((name, STRONG) for name in AUGMENTED),
        ("categories, covariates", bm.Prior(eta=3, mean_scale=0.4, sd_scale=0.7)),
    ],
)
def test_the_samplers_agree_under_a_strong_prior(name, prior):
    data, options = scenario(name, n=40)
    first, second = (
        bm.fit(data, prior=prior, sampler=bm.Sampler(method=method), seed=1, **options)
        for method in METHODS
    )
    assert_same_posterior(first.idata["joint"], second.idata["joint"])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayes_missing.IdentificationWarning")
@pytest.mark.parametrize("shape", ["few rows", "never together", "mostly missing"])
@pytest.mark.parametrize("prior", [bm.MarginalLKJ, bm.Prior])
def test_the_samplers_agree_where_augmentation_has_extra_steps(shape, prior):
    rng = np.random.default_rng(1)
    df = with_gaps(rng, normal_table(rng, 12, "vwxyz"), 0.1)
    if shape == "never together":
        df = normal_table(rng, 60)
        df.loc[:29, "y"] = df.loc[30:, "z"] = np.nan
    options = {"prior": prior(eta=2, mean_scale=0.7), "seed": 1}
    if shape == "mostly missing":
        df = with_gaps(rng, normal_table(rng, 80, "wxyz"), 0.1)
        df["z"] = df.z.where(df.w < -0.5)
        options["covariates"] = ["w"]
    first, second = (bm.fit(df, sampler=bm.Sampler(method=method), **options) for method in METHODS)
    assert_same_posterior(first.idata["joint"], second.idata["joint"])


@pytest.mark.parametrize("seed", range(5))
def test_the_example_converges_under_the_defaults(seed):
    fit = bm.fit(bm.example("aptitude"), seed=seed)
    assert fit.diagnostics.ok
    assert fit.diagnostics.divergences == 0
    assert not fit.warnings


def test_comparison_of_the_example():
    fit = bm.fit(bm.example("aptitude"), seed=1)
    pair, mean = fit.compare().loc["IQ", "test"], fit.compare("mean").loc["test"]
    assert [round(pair[key], 3) for key in ("listwise", "fiml")] == [0.342, 0.669]
    assert [round(mean[key], 1) for key in ("listwise", "fiml")] == [117.3, 110.9]
    assert pair["n_pairs"] == 6
    assert pair["median"] == fit.corr.loc["test", "IQ"]
    assert "LKJ(1)" in pair["note"]
    assert fit.compare().loc[("motivation", "IQ"), "note"] == ""


def test_deletion_columns_equal_pandas():
    df = load("nhanes")
    fit = bm.fit(df, seed=1)
    upper = np.triu_indices(4, 1)
    for name, rows in (("listwise", df.dropna()), ("pairwise", df)):
        np.testing.assert_allclose(fit.compare()[name], rows.corr().to_numpy()[upper])
        np.testing.assert_allclose(fit.compare("mean")[name], rows.mean())


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_one_seed_fixes_everything(method):
    df, sampler = load("nhanes"), bm.Sampler(150, 2, method)
    with pytest.warns(bm.ConvergenceWarning, match="Too few effective draws"):
        first = bm.fit(df, sampler=sampler)
    with pytest.warns(bm.ConvergenceWarning):
        again, other = (bm.fit(df, sampler=sampler, seed=first.seed + k) for k in (0, 1))
    pd.testing.assert_frame_equal(first.summary(), again.summary())
    pd.testing.assert_frame_equal(first.missing(), again.missing())
    assert not first.corr.equals(other.corr)
    assert not first.diagnostics.ok


def test_units_and_order_change_nothing_else():
    df = load("airquality")
    plain = bm.fit(df, seed=1)
    rescaled = bm.fit(df * [1e-9, 1, 1e9, 3] + [0, 1e6, 0, -5], seed=1)
    np.testing.assert_allclose(rescaled.corr, plain.corr, atol=1e-6)
    np.testing.assert_allclose(rescaled.sd / [1e-9, 1, 1e9, 3], plain.sd, rtol=1e-6)
    reordered = bm.fit(df.iloc[::-1, ::-1], seed=2).idata.posterior
    assert_same_posterior(plain.idata.posterior, reordered.sel(feature=list(df), other=list(df)))


def test_auto_hands_over_to_nuts_where_augmentation_crawls():
    df = normal_table(np.random.default_rng(1), 1000, "xy")
    fit = bm.fit(df, prior=bm.Prior(mean_scale=0.001), seed=1)  # the means are never accepted
    assert (fit.diagnostics.method, fit.diagnostics.ok) == ("nuts", True)
    assert {"diverging", "maxdepth_reached"} <= set(fit.idata.sample_stats)


def test_a_small_table_that_mixes_slowly_stays_with_augmentation():
    df = normal_table(np.random.default_rng(1), 200, "xy")
    df.loc[:98, "x"] = df.loc[100:, "y"] = np.nan
    with pytest.warns(bm.IdentificationWarning):
        fit = bm.fit(df, seed=1)
    assert (fit.diagnostics.method, fit.diagnostics.ok) == ("augmentation", True)


def test_slow_mixing_is_met_by_longer_chains_of_the_same_shape():
    df = normal_table(np.random.default_rng(1), 600, "xy")
    df.loc[:269, "x"] = df.loc[330:, "y"] = np.nan
    fit = bm.fit(df, seed=1)
    assert fit.diagnostics.ok
    assert fit.diagnostics.thin > 1
    assert fit.idata.posterior["corr"].shape == (4, 1000, 2, 2)


@given(st.integers(0, 2**31), st.integers(2, 4), st.integers(20, 300), st.floats(-0.7, 0.98))
def test_mixing_measures_equal_arviz(seed, chains, length, memory):
    rng = np.random.default_rng(seed)
    draws = signal.lfilter([1], [1, -memory], rng.normal(size=(chains, 2 * length))).round(1)
    draws[0] += rng.choice([0, 1])
    theirs = az.ess(draws), az.ess(draws, method="tail", prob=0.05), az.rhat(draws)
    np.testing.assert_allclose(ess_and_rhat(draws[..., None])[0], theirs, rtol=1e-7)


@pytest.mark.parametrize("length", [100, 246, 1000])
def test_draws_that_tie_at_the_top_keep_their_tail_ess(length):
    draws = np.random.default_rng(1).integers(0, 2, (4, length)).astype(float)
    theirs = az.ess(draws, method="tail", prob=0.05)
    assert ess_and_rhat(draws[..., None])[0, 1] == pytest.approx(theirs)


@pytest.mark.parametrize(
    ("measures", "statistics", "words"),
    [
        ([900, 900, 1.02], {}, "disagree on the mean"),
        ([300, 900, 1.0], {}, "centre of the mean"),
        ([900, 300, 1.0], {}, "tails of the mean"),
        ([np.nan] * 3, {}, "disagree"),
        ([900, 900, 1.0], {"diverging": np.ones(1)}, "1 draws diverged"),
        ([900, 900, 1.0], {"maxdepth_reached": np.ones(99)}, "maximum tree depth"),
    ],
)
def test_each_failed_check_is_named(measures, statistics, words):
    report = diagnose("nuts", (4, 1000), 1, ["the mean"], np.array([measures], float), statistics)
    assert not report.ok
    assert words in repr(report)


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_ctrl_c_leaves_no_result(method, request):
    # A shell starts its background jobs with this signal ignored.
    handler = os_signal.signal(os_signal.SIGINT, os_signal.default_int_handler)
    request.addfinalizer(lambda: os_signal.signal(os_signal.SIGINT, handler))
    rng = np.random.default_rng(1)
    df = with_gaps(rng, normal_table(rng, 3000, "abcdefgh", 0.2))
    bm.fit(df[:200], sampler=bm.Sampler(method=method))  # compiled before the clock starts
    before = set(threading.enumerate())
    timer = threading.Timer(0.7, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        bm.fit(df, sampler=bm.Sampler(100_000, method=method))
    timer.join()
    assert not [each for each in set(threading.enumerate()) - before if not each.daemon]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the diagonal of `corr` is constant
def test_arviz_reads_the_draws():
    fit = bm.fit(load("airquality"), seed=1)
    theirs = az.summary(fit.idata, round_to="none", ci_prob=0.95)
    ours = fit.summary()
    np.testing.assert_allclose(theirs.loc[ours.index, "mean"], ours["mean"])
    np.testing.assert_allclose(theirs.loc[ours.index, "eti95_lb"], ours["lower"])
    np.testing.assert_allclose(theirs.loc[ours.index, "ess_bulk"], ours["ess_bulk"], rtol=1e-6)


def test_names_need_not_be_strings_and_the_input_is_untouched():
    df = load("nhanes").set_axis([0, ("a", 1), 2.5, "x"], axis=1)
    df.index = [f"row {k}" for k in range(25)]
    before = df.copy()
    fit = bm.fit(df, seed=1)
    assert list(fit.corr.columns) == list(df.columns)
    assert fit.missing().loc[0, ["row", "column"]].tolist() == ["row 0", ("a", 1)]
    assert fit.draws(bm.Corr(0, ("a", 1))).shape == (4, 1000)
    assert len(fit.compare()) == 6
    assert fit.idata.posterior.sizes["feature"] == 4
    pd.testing.assert_frame_equal(df, before)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda df: bm.fit(df, prior=bm.Sampler()), "`prior` must be"),
        (lambda df: bm.fit(df, sampler="nuts"), "`sampler` must be"),
        (lambda df: bm.fit(df, seed=-1), "`seed` must be"),
        (lambda df: bm.fit(df, mechanism="MAR"), "`mechanism` takes"),
        (lambda df: bm.fit(df, sampler=bm.Sampler(draws=10**9)), "over the limit"),
        (lambda df: bm.fit(df).summary(prob=95), "`prob` must lie"),
        (lambda df: bm.Prior(eta=0), "`eta` must be a positive"),
        (lambda df: bm.Sampler(method="gibbs"), "`method` must be"),
    ],
)
def test_bad_settings_are_named(call, words):
    with pytest.raises(bm.DataError, match=words):
        call(load("nhanes"))


def test_a_fit_that_has_been_printed_can_go_to_another_process():
    fit = bm.fit(bm.example("aptitude"), seed=1)
    repr(fit)
    assert pickle.loads(pickle.dumps(fit)).summary().equals(fit.summary())
