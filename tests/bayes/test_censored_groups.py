"""The mean of a group that is always censored ranges over its whole posterior."""

import numpy as np
import pytest

import bayes_missing as bm
from testing.montecarlo import assert_same_distribution, normal_table, with_gaps

pytestmark = pytest.mark.filterwarnings("ignore::bayes_missing.IdentificationWarning")


def fit_sites(rows, sites, method, **options):
    """`c` is at its floor at site y, and at its ceiling at site z."""
    rng = np.random.default_rng(1)
    df = normal_table(rng, rows, "ac", r=0.5)
    site = np.resize(list(sites), rows)
    df["c"] = df.c.clip(-1, 1).mask(site == "y", -1.0).mask(site == "z", 1.0)
    return bm.fit(
        with_gaps(rng, df, 0.1).assign(site=site),
        types={"c": bm.Censored(lower=-1, upper=1)},
        covariates=["site"],
        sampler=bm.Sampler(method=method),
        seed=1,
        **options,
    )


@pytest.mark.parametrize("sites", ["xy", "xyz"])
def test_short_chains_converge_under_the_default_prior(sites):
    report = fit_sites(200, sites, "auto").diagnostics
    assert (report.method, report.ok) == ("augmentation", True)
    assert report.thin < 20


@pytest.mark.slow
@pytest.mark.parametrize("sites", ["xy", "xyz"])
def test_nuts_agrees_under_a_prior_that_it_can_explore(sites):
    prior = bm.MarginalLKJ(mean_scale=1.0)
    first, second = (
        fit_sites(45, sites, method, prior=prior).idata["joint"]
        for method in ("augmentation", "nuts")
    )
    for name in ("mean", "sd"):
        for j in range(2):
            assert_same_distribution(
                first[name][..., j].to_numpy(), second[name][..., j].to_numpy()
            )
