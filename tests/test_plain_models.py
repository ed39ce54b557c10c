"""The programs in models/ are oracles for other tests, so each must find a known answer."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy.special import ndtr

import binary
import censored
import coin_toss
import mar_lkj
import pattern_mixture
import selection
import truncated
from datasets import POSTERIOR, load

ROWS = 400
R = 0.6


def sample(model):
    with model:
        idata = pm.sample(
            500, chains=2, cores=1, nuts_sampler="nutpie", random_seed=1, progressbar=False
        )
    assert not idata.sample_stats["diverging"].any()
    return idata.posterior


def population(rng, n=ROWS):
    x, noise = rng.normal(size=(2, n))
    return pd.DataFrame({"x": x, "y": 10 + 2 * (R * x + np.sqrt(1 - R**2) * noise)})


def assert_recovers(draws, truth, naive):
    """Within 4 posterior SDs of the truth, in a posterior too narrow to hold the naive answer."""
    centre, spread = float(draws.mean()), float(draws.std())
    assert abs(centre - truth) < 4 * spread < abs(centre - naive)


def assert_mean(draws, exact, exact_mcse=0.0):
    draws = np.asarray(draws)
    assert az.ess(draws) > 100
    assert abs(draws.mean() - exact) < 4 * np.hypot(az.mcse(draws), exact_mcse)


def test_mar_matches_the_reference_posterior():
    posterior, stored = sample(mar_lkj.build(load("airquality"))), POSTERIOR["airquality"]
    cells = [(name, (j,)) for name in ("mean", "sd") for j in range(4)]
    for name, at in cells + [("corr", (j, k)) for j in range(4) for k in range(j)]:
        mean, sd = (np.array(stored[name][key])[at] for key in ("mean", "sd"))
        draws = posterior[name].to_numpy()[:, :, *at]
        assert_mean(draws, mean, sd / np.sqrt(stored["min_ess"]))
        assert_mean((draws - mean) ** 2, sd**2, sd**2 * np.sqrt(2 / stored["min_ess"]))


def test_selection_recovers_the_mean_given_the_true_slope():
    rng = np.random.default_rng(1)
    df = population(rng).assign(z=rng.normal(size=ROWS))
    df["y"] = df["y"].where(rng.random(ROWS) < ndtr(0.5 * df["z"] - (df["y"] - 10)))
    posterior = sample(selection.build(df, "y", -df["y"].std(), instruments=["z"]))
    assert_recovers(posterior["mean"].sel(feature="y"), 10, naive=df["y"].mean())
    assert_recovers(posterior["g"].sel(term="z"), 0.5, naive=0)


def test_pattern_mixture_recovers_the_shifted_population():
    rng = np.random.default_rng(1)
    df = population(rng)
    df["y"] = df["y"].mask(rng.random(ROWS) < 0.4)
    posterior = sample(pattern_mixture.build(df, "y", delta=5))
    sd = np.sqrt(2**2 + 5**2 * 0.4 * 0.6)
    assert_recovers(posterior["mean"].sel(feature="y"), 10 + 5 * 0.4, naive=10)
    assert_recovers(posterior["sd"].sel(feature="y"), sd, naive=2)
    assert_recovers(posterior["corr"].sel(feature="x", other="y"), R * 2 / sd, naive=R)


def test_binary_recovers_latent_correlations_under_mar():
    rng = np.random.default_rng(1)
    x, a, b = rng.multivariate_normal(np.zeros(3), R + (1 - R) * np.eye(3), ROWS).T
    df = pd.DataFrame({"x": x, "a": 1.0 * (a > 0), "b": np.digitize(b, [-1, 0, 0.7])})
    df["a"] = df["a"].where(rng.random(ROWS) < ndtr(0.5 + x))
    df.loc[:9, ["x", "a"]] = np.nan
    posterior = sample(binary.build(df, discrete=["a", "b"]))
    for j, k in [(0, 1), (0, 2), (1, 2)]:
        assert_recovers(posterior["corr"][:, :, j, k], R, naive=0)
    assert_recovers(posterior["prob_b"][:, :, 0], ndtr(-1), naive=1 / 3)  # The prior's mean.


@pytest.mark.parametrize("program", [truncated, censored], ids=["truncated", "censored"])
def test_bounded_columns_describe_the_whole_population(program):
    rng = np.random.default_rng(1)
    df = population(rng, 1000)
    df["x"] = df["x"].mask(rng.random(len(df)) < 0.05)
    if program is truncated:
        df, upper = df[df["y"] > 8], None
    else:
        df, upper = df.assign(y=df["y"].clip(8, 11)), 11
    posterior = sample(program.build(df, "y", lower=8, upper=upper))
    assert_recovers(posterior["sd"].sel(feature="y"), 2, naive=df["y"].std())
    assert_recovers(posterior["corr"].sel(feature="x", other="y"), R, naive=0)


def test_coin_toss_under_mar_has_the_beta_posterior():
    df = pd.DataFrame({"heads": [1] * 7 + [0] * 2 + [np.nan] * 6})
    rate = sample(coin_toss.build(df, "heads"))["rate"]
    assert_mean(rate, 8 / 11)
    assert_mean(rate**2, 8 * 9 / (11 * 12))


def test_coin_toss_recovers_the_rate_given_the_true_slope():
    z, noise = np.random.default_rng(1).normal(size=(2, ROWS))
    df = pd.DataFrame({"heads": np.where(noise < 0.3 - z, z > 0, np.nan)})
    rate = sample(coin_toss.build(df, "heads", slope=-1))["rate"]
    assert_recovers(rate, 0.5, naive=df["heads"].mean())
