"""Comparisons whose tolerance is the Monte Carlo error, and small simulated tables."""

import arviz as az
import numpy as np
import pandas as pd

# A correct sampler misses this bound about once in 150,000 comparisons.
MCSES = 4.5


def mcse(draws):
    assert az.ess(draws) > 100, "too few effective draws for the comparison to mean anything"
    return float(az.mcse(draws))


def assert_mean(draws, exact, exact_mcse=0.0):
    draws = np.asarray(draws, float)
    assert abs(draws.mean() - exact) < MCSES * np.hypot(mcse(draws), exact_mcse)


def assert_same_distribution(first, second):
    """Two samples of shape (chain, draw) have one mean and one mean absolute deviation."""
    first, second = np.asarray(first), np.asarray(second)
    for statistic in (lambda x: x, lambda x: np.abs(x - first.mean())):
        assert_mean(statistic(first), statistic(second).mean(), mcse(statistic(second)))


def assert_same_posterior(first, second, names=("mean", "sd", "corr")):
    """For two `posterior` groups."""
    for name in names:
        a, b = first[name].to_numpy(), second[name].to_numpy()
        for at in np.ndindex(a.shape[2:]):
            if name != "corr" or at[0] < at[1]:
                assert_same_distribution(a[:, :, *at], b[:, :, *at])


def assert_recovers(draws, truth, naive):
    """Within 4 posterior SDs of the truth, in a posterior too narrow to hold the naive answer."""
    centre, spread = float(draws.mean()), float(draws.std())
    assert abs(centre - truth) < 4 * spread < abs(centre - naive)


def sample_model(model, draws=500):
    """The posterior of a PyMC model, which must not diverge."""
    import pymc as pm

    options = {"chains": 2, "cores": 1, "random_seed": 1, "progressbar": False}
    idata = pm.sample(draws, model=model, nuts_sampler="nutpie", target_accept=0.9, **options)
    assert not idata.sample_stats["diverging"].any()
    return idata.posterior


def normal_table(rng, n, names="xyz", r=0.6):
    """Standard normal columns that all correlate at `r`."""
    corr = r + (1 - r) * np.eye(len(names))
    return pd.DataFrame(rng.multivariate_normal(np.zeros(len(names)), corr, n), columns=list(names))


def with_gaps(rng, table, rate=0.25):
    """Gaps in all but the first column, likelier where that one is high."""
    first = table.iloc[:, 0].to_numpy(float)
    odds = rate / (1 - rate) * np.exp((first - first.mean()) / first.std())
    gaps = rng.random(table.shape) < (odds / (1 + odds))[:, None]
    gaps[:, 0] = False
    return table.mask(gaps)
