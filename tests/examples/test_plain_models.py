"""The programs in models/ share no code with the package, and give the same posteriors."""

import numpy as np
import pandas as pd
import pytest

import bayes_missing as bm
import binary
import censored
import coin_toss
import mar_lkj
import mar_marginal_lkj
import pattern_mixture
import selection
import truncated
from testing.montecarlo import (
    assert_mean,
    assert_same_distribution,
    assert_same_posterior,
    normal_table,
    sample_model,
    with_gaps,
)
from testing.scenarios import scenario

pytestmark = pytest.mark.slow

PRIOR = bm.Prior(eta=2, mean_scale=0.5, sd_scale=1)


def assert_agrees(
    model, df, methods=("augmentation", "nuts"), names=("mean", "sd", "corr"), **options
):
    theirs = sample_model(model)
    options = {"prior": PRIOR, "robust": False} | options
    for method in methods:
        fit = bm.fit(df, sampler=bm.Sampler(method=method), seed=1, **options)
        assert_same_posterior(theirs, fit.idata.posterior, names)


def test_mar():
    df, _ = scenario("mar", n=30)
    assert_agrees(mar_lkj.build(df, **vars(PRIOR)), df)


def test_mar_under_the_default_prior():
    df, prior = scenario("mar", n=20)[0], bm.MarginalLKJ(eta=2, mean_scale=0.5, rows=8)
    assert_agrees(mar_marginal_lkj.build(df, **vars(prior)), df, prior=prior)


def test_selection_with_an_instrument():
    df, _ = scenario("free slope")
    model = selection.build(df, "y", -0.8, ["x"], ["u"], **vars(PRIOR))
    assert_agrees(model, df, mechanism=bm.Selection("y", -0.8, ["x"], ["u"]))


def test_binary_and_ordinal():
    df, options = scenario("categories")
    assert_agrees(binary.build(df, ["y", "z"], **vars(PRIOR)), df, **options)


def test_censored():
    df, _ = scenario("mar")
    df["y"] = df.y.clip(-0.5, 1)
    model = censored.build(df, "y", -0.5, 1, **vars(PRIOR))
    assert_agrees(model, df, types={"y": bm.Censored(-0.5, 1)})


def test_truncated():
    df = scenario("mar", n=100)[0].query("x > -1")
    model = truncated.build(df, "x", lower=-1, **vars(PRIOR))
    assert_agrees(model, df, ["nuts"], types={"x": bm.Truncated(lower=-1)})


def test_pattern_mixture():
    # The program resamples whole rows, so the two agree in the centre, on a large normal sample.
    rng = np.random.default_rng(1)
    df = with_gaps(rng, normal_table(rng, 1000, "xy"))
    theirs = sample_model(pattern_mixture.build(df, "y", delta=2))
    ours = bm.fit(
        df, mechanism=bm.Shift("y", 2), prior=bm.Prior(), robust=False, seed=1
    ).idata.posterior
    for name, at in (("mean", (1,)), ("sd", (1,)), ("corr", (0, 1))):
        draws = ours[name].to_numpy()[:, :, *at]
        assert_mean(theirs[name].to_numpy()[:, :, *at], draws.mean(), draws.std() / np.sqrt(1000))


@pytest.mark.filterwarnings("ignore::bayes_missing.DataWarning")
def test_coin_toss_with_selection():
    df = pd.DataFrame({"heads": [1] * 14 + [0] * 6 + [np.nan] * 10})
    theirs = sample_model(coin_toss.build(df, "heads", slope=-1))["rate"]
    fit = bm.fit(df, types={"heads": bm.Binary()}, mechanism=bm.Selection("heads", -1), seed=1)
    assert_same_distribution(theirs, fit.draws(bm.Mean("heads")))
