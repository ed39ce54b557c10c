"""Draws of the hidden cells, against the conditional normal and Wishart distributions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayes_missing.likelihood.blocks import group, plain_cells
from bayes_missing.likelihood.completion import complete
from bayes_missing.likelihood.parameters import normal_parameters
from bayes_missing.likelihood.schedule import restricted, schedule
from testing.montecarlo import MCSES

DRAWS = 4000


def model(p, rng):
    root = rng.normal(size=(p, p))
    mean, cov = rng.normal(size=p), root @ root.T + 0.3 * np.eye(p)
    precision, _, edges = normal_parameters(mean[:, None], cov).precision()
    return mean, cov, (precision, edges)


def given_the_rest(row, mean, cov):
    """The mean and covariance of (row, 1), with 0 covariance in its known cells."""
    seen = ~np.isnan(row)
    slopes = np.linalg.solve(cov[np.ix_(seen, seen)], cov[seen]).T
    centre = mean + slopes @ (row - mean)[seen]
    return np.r_[centre, 1.0], np.pad(cov - slopes @ cov[seen], (0, 1))


def scatter_moments(values, mean, cov):
    """The exact mean and variance of each entry of the completed rows' scatter."""
    expected = variance = 0.0
    for row in values:
        m, c = given_the_rest(row, mean, cov)
        d, square = c.diagonal(), np.outer(m, m)
        expected += square + c
        variance += np.outer(d, d) + c**2 + np.outer(m**2, d) + np.outer(d, m**2) + 2 * c * square
    return expected, variance


def assert_mean(draws, exact):
    error = np.abs(draws.mean(axis=0) - exact)
    assert (error <= MCSES * draws.std(axis=0) / np.sqrt(len(draws)) + 1e-8).all()


@settings(max_examples=40)
@given(st.integers(1, 400), st.integers(1, 12), st.floats(0, 0.9), st.integers(0, 2**31))
def test_the_scatter_is_that_of_the_rows_drawn(n, p, rate, seed):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((n, p)) < rate, np.nan, rng.normal(size=(n, p)))
    blocks = group(plain_cells(values), collapse=False)
    filled = blocks.values.copy()
    scatter = complete(*model(p, rng)[2], schedule(blocks), filled, 1, rng)
    assert scatter == pytest.approx(filled.T @ filled, abs=1e-8)
    is_gap = np.isnan(values[blocks.source])
    assert ((filled != blocks.values)[:, :p] == is_gap).all()


# With 3 or 4 rows, QR removes fewer than a pattern has gaps. With 300, there are several batches.
@pytest.mark.parametrize(("rows", "collapse"), [(3, True), (4, True), (30, True), (300, False)])
def test_the_scatter_has_the_exact_mean_and_variance(rows, collapse):
    rng = np.random.default_rng(1)
    mean, cov, arguments = model(4, rng)
    gaps = np.repeat([[1, 1, 1, 0], [1, 1, 0, 1], [0, 1, 0, 0], [0, 0, 0, 0]], rows, axis=0)
    values = np.where(gaps, np.nan, rng.multivariate_normal(mean, cov, len(gaps)))
    blocks = group(plain_cells(values), collapse=collapse)
    plan, filled = schedule(blocks), blocks.values.copy()
    draws = np.array([complete(*arguments, plan, filled, 1, rng) for _ in range(DRAWS)])
    expected, variance = scatter_moments(values, mean, cov)
    assert_mean(draws, expected)
    assert_mean((draws - expected) ** 2, variance)


def test_a_restricted_schedule_completes_its_own_rows_and_no_others():
    rng = np.random.default_rng(2)
    mean, cov, arguments = model(5, rng)
    values = np.where(rng.random((200, 5)) < 0.4, np.nan, rng.multivariate_normal(mean, cov, 200))
    blocks = group(plain_cells(values))
    others = ~blocks.recorded[blocks.pattern_of_row, 3]
    known, filled = blocks.values[~others], blocks.values.copy()
    plan = restricted(schedule(blocks), blocks.recorded[:, 3].copy(), known.T @ known)
    draws = np.array([complete(*arguments, plan, filled, 1, rng) for _ in range(DRAWS)])
    assert_mean(draws, scatter_moments(values[~np.isnan(values[:, 3])], mean, cov)[0])
    assert (filled[others] == blocks.values[others]).all()
