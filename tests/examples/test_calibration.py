"""A quick slice of `make calibrate`, and the warning that its coverage runs call for."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from bayes_missing.checks.prior_bias import inflation, shrinkage

import bayes_missing as bm
from calibration import coverage, designs, ranks
from testing.montecarlo import MCSES

pytestmark = pytest.mark.filterwarnings("ignore::bayes_missing.AssumptionWarning")
CASES = {(case.sampler, case.name): case for case in ranks.CASES}
LEVEL = 1e-3


@pytest.mark.parametrize(
    ("sampler", "name", "repeats"),
    [
        ("augmentation", "Fixed slope beside a binary column", 60),
        ("nuts", "MAR, truncated", 40),
        ("augmentation", "Censoring ignored", 40),
    ],
)
def test_ranks_are_uniform_unless_the_model_is_wrong(sampler, name, repeats):
    case = replace(CASES[sampler, name], repeats=repeats)
    assert (ranks.check(case, seed=1)["p"] < LEVEL) == (case.fitted is not None)


def test_the_rank_test_has_its_level():
    uniform = np.random.default_rng(1).integers(ranks.DRAWS + 1, size=(80, 20_000))
    rejected = ranks.uniformity(uniform) < 0.01
    assert abs(rejected.mean() - 0.01) < MCSES * np.sqrt(0.01 * 0.99 / len(rejected))


def test_a_large_shift_is_covered():
    fits = coverage.measure(designs.shifted(200), 60, seed=1)
    assert fits[coverage.KINDS].mean().min() > 0.95 - MCSES * np.sqrt(0.95 * 0.05 / 60)


def test_the_pull_is_that_of_theory():
    n, p, r = 3000, 6, 0.6
    table = bm.simulate(n, r, sd=[1] * p, seed=1)
    corr, (a, b) = table.corr().to_numpy(), np.triu_indices(p, 1)
    # Without gaps, the prior moves the covariance of standardised columns by this much.
    move = (p + 1) / n * (corr - corr @ corr)
    change = move[a, b] - corr[a, b] * (move[a, a] + move[b, b]) / 2
    exact = -change * np.sqrt(n) / (1 - corr[a, b] ** 2)
    found = [shrinkage(bm.fit(table, seed=seed)._core).mean() for seed in range(12)]
    assert abs(np.mean(found) - exact.mean()) < MCSES * np.std(found, ddof=1) / np.sqrt(12)


@pytest.mark.parametrize("types", [None, {"x1": bm.Binary()}])
def test_shrinkage_is_warned_of_and_explained(types):
    table, _ = designs.at_random(200, 10, 0.6, 0.1).draw(np.random.default_rng(1))
    with pytest.warns(bm.AssumptionWarning, match="LKJ prior pulls the 45 clear"):
        fit = bm.fit(table.assign(x1=table["x1"] > 0) if types else table, types=types, seed=1)
    if not types:
        assert fit.compare()["note"].str.contains("pulls these strong correlations").all()


def test_inflated_sds_are_warned_of_by_name_and_size():
    table = bm.simulate(300, 0.0, sd=[1] * 25, seed=1)
    with pytest.warns(bm.AssumptionWarning, match="LKJ prior pulls up the SDs of 'x"):
        fit = bm.fit(table, seed=1)
    draws = np.log(fit.idata.posterior["sd"].values.reshape(-1, 25) / table.std().to_numpy())
    measured, predicted = draws.mean() / draws.std(axis=0).mean(), inflation(fit._core).mean()
    # The formula drops terms that are smaller by p / n.
    error = MCSES / np.sqrt(25 * fit.diagnostics.ess) + predicted * 25 / 300
    assert abs(measured - predicted) < error


def test_weak_correlations_and_the_examples_get_no_such_warning():
    weak, _ = designs.at_random(100, 10, 0.1, 0.2).draw(np.random.default_rng(1))
    for table in (weak, *map(bm.example, ["aptitude", "nhanes", "airquality"])):
        with warnings.catch_warnings():
            warnings.filterwarnings("error", ".*LKJ prior pulls")
            bm.fit(table, seed=1)
