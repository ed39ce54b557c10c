"""The steps for tables on which plain augmentation crawls are exact, and mix."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import ndtri, owens_t

import bayes_missing as bm
from bayes_missing.bayes.augmentation.chain import precision_of, standardise_latent
from bayes_missing.bayes.augmentation.overrelaxation import overrelaxed_gamma
from bayes_missing.bayes.augmentation.sampler import Augmentation
from bayes_missing.ml.exploration import explore
from bayes_missing.preparation.prepare import prepare
from bayes_missing.preparation.specify import specify
from testing.montecarlo import (
    MCSES,
    assert_mean,
    assert_same_distribution,
    assert_same_posterior,
    normal_table,
    with_gaps,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
STRONG = bm.MarginalLKJ(eta=2, mean_scale=0.4, rows=8)


def by_both_samplers(df, **options):
    return (
        bm.fit(df, sampler=bm.Sampler(method=method), seed=1, **options)
        for method in ("augmentation", "nuts")
    )


@pytest.mark.parametrize("shape", [1.0, 2.5, 40.0])
def test_an_overrelaxed_gamma_step_keeps_the_distribution_and_changes_sides(shape):
    rng = np.random.default_rng(1)
    old = rng.gamma(shape, size=20_000)
    new = [overrelaxed_gamma(each, shape, 0.8, rng) for each in old]
    assert stats.kstest(new, stats.gamma(shape).cdf).pvalue > 1e-4
    assert stats.spearmanr(old, new).statistic < -0.5


def exact_two_by_two(counts):
    """A grid of the correlation and its posterior, under uniform priors on it and both rates."""
    middles = (np.arange(100) + 0.5) / 100
    angle, x, y = np.meshgrid(np.pi * (middles - 0.5), middles, middles, indexing="ij", sparse=True)
    r, h, k = np.sin(angle), ndtri(x), ndtri(y)
    both = (x + y) / 2 - (h * k < 0) / 2  # Owen's form of the bivariate normal distribution
    both = both - owens_t(h, (k / h - r) / np.cos(angle)) - owens_t(k, (h / k - r) / np.cos(angle))
    cells = both, x - both, y - both, 1 - x - y + both
    likelihood = np.prod([cell**count for cell, count in zip(cells, counts, strict=True)], axis=0)
    weights = (likelihood * np.cos(angle)).sum(axis=(1, 2))
    return r.ravel(), weights / weights.sum()


@pytest.mark.parametrize("counts", [(20, 10, 0, 20), (44, 3, 3, 0), (45, 2, 0, 3)])
def test_a_two_by_two_table_with_an_empty_cell_has_its_exact_posterior(counts):
    df = pd.DataFrame(np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], counts, axis=0))
    fit = bm.fit(df, types=dict.fromkeys(df, bm.Binary()), seed=1)
    draws = fit.idata["joint"]["corr"].to_numpy()[..., 0, 1]
    grid, weights = exact_two_by_two(counts)
    assert_mean(draws, weights @ grid)
    assert_mean(np.arccos(draws) ** 2, weights @ np.arccos(grid) ** 2)
    assert fit.diagnostics.ok
    assert fit.diagnostics.thin <= 6


@pytest.mark.slow
@pytest.mark.parametrize("prior", [STRONG, bm.Prior(eta=2, mean_scale=0.4)])
def test_rare_categories_beside_a_number_and_a_covariate_agree_with_nuts(prior):
    rng = np.random.default_rng(1)
    full = normal_table(rng, 40, "wxyz", 0.5)
    ranks = full.rank()
    df = with_gaps(rng, full.assign(y=1.0 * (ranks.y > 36), z=np.digitize(ranks.z, [36, 39])), 0.05)
    types = {"y": bm.Binary(), "z": bm.Ordinal()}
    first, second = by_both_samplers(df, types=types, covariates=["w"], prior=prior)
    assert_same_posterior(first.idata["joint"], second.idata["joint"])
    for target in (bm.Corr("y", "w"), bm.Corr("z", "w")):
        assert_same_distribution(first.draws(target), second.draws(target))


@pytest.mark.slow
def test_few_rows_with_a_covariate_agree_with_nuts():
    rng = np.random.default_rng(1)
    df = with_gaps(rng, normal_table(rng, 11, "uvwxyz"), 0.15)
    first, second = by_both_samplers(
        df, covariates=["u"], prior=bm.MarginalLKJ(eta=2, mean_scale=1)
    )
    assert_same_posterior(first.idata["joint"], second.idata["joint"])


@pytest.mark.slow
def test_five_rare_columns_need_little_thinning():
    rng = np.random.default_rng(1)
    df = with_gaps(rng, 1.0 * (normal_table(rng, 240, "vwxyz", 0.2) > 1.64), 0.1)
    report = bm.fit(df, types=dict.fromkeys(df, bm.Binary()), seed=1).diagnostics
    assert report.ok
    # Over 24 runs, 4,000 sweeps gave 270 effective draws, with an SD of 24.
    assert report.ess / report.thin > 270 - MCSES * 24


def test_more_columns_than_rows_need_little_thinning():
    rng = np.random.default_rng(1)
    df = with_gaps(rng, normal_table(rng, 15, "abcdefghijklmnopqrst", 0.3), 0.08)
    report = bm.fit(df, sampler=bm.Sampler(method="augmentation"), seed=1).diagnostics
    assert report.ok
    assert report.thin <= 8


def test_standardising_a_latent_column_keeps_the_density_of_collapsed_rows():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"y": rng.normal(size=200), "b": rng.integers(2, size=200) * 1.0})
    table.loc[40:, "b"] = np.nan
    problem = prepare(table, specify(types={"b": bm.Binary()}))
    sampler = Augmentation(problem, explore(problem), [np.random.SeedSequence(1)])
    sampler.sample(1, 1)
    chain = sampler.chains[0]
    assert (chain.filled[:, -1] != 1).any()
    chain.coef[1, 0] = 0.7

    def squares():
        return np.vecdot(chain.filled @ precision_of(chain), chain.filled)

    before = squares()
    standardise_latent(chain, problem.structure)
    np.testing.assert_allclose(squares(), before)


def test_many_mostly_missing_columns_share_one_copy_of_the_rows():
    rng = np.random.default_rng(1)
    values = np.where(rng.random((2000, 30)) < 0.4, np.nan, rng.normal(size=(2000, 30)))
    problem = prepare(pd.DataFrame(values), specify())
    exploration = explore(problem)
    tracemalloc.start()
    chains = Augmentation(problem, exploration, [np.random.SeedSequence(1)])
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert len(chains.setup.sparse.columns) == 30
    assert held < 8 * values.nbytes


@pytest.mark.slow
def test_weighted_augmentation_samples_the_weighted_posterior():
    """Few rows, and weights that depend on the gaps, leave the Metropolis step the most to do."""
    rng = np.random.default_rng(1)
    table = with_gaps(rng, normal_table(rng, 60), 0.3)
    weights = np.where(table["y"].isna(), 0.2, 1.0) * rng.lognormal(0, 0.7, 60)
    table["w"] = np.r_[0.0, weights[1:]]
    first, second = (
        bm.fit(table, weights="w", sampler=bm.Sampler(method=method, draws=draws), seed=1)
        for method, draws in (("augmentation", 10_000), ("nuts", 3000))
    )
    assert 0.5 < first.idata.sample_stats["acceptance_rate"].mean() < 1
    assert_same_posterior(first.idata.joint, second.idata.joint)
