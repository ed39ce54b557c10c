"""The kernels against SciPy, row by row, and their gradients against finite differences."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

import bayes_missing as bm
from bayes_missing.bayes.density import log_posterior
from bayes_missing.bayes.prior_terms import prior_terms
from bayes_missing.likelihood import truncated_normal
from bayes_missing.likelihood.blocks import EXACT, MISSING, as_cells, group, plain_cells, stack
from bayes_missing.likelihood.completion import complete
from bayes_missing.likelihood.coordinates import log_likelihood
from bayes_missing.likelihood.e_step import NO_LATENT, NO_ROWS, count_latent, e_step
from bayes_missing.likelihood.ghk import integration_nodes
from bayes_missing.likelihood.parameters import normal_parameters
from bayes_missing.likelihood.schedule import schedule
from bayes_missing.ml import information
from bayes_missing.ml.em import evaluate
from bayes_missing.ml.exploration import explore
from bayes_missing.model.space import space_about
from bayes_missing.preparation.prepare import prepare
from bayes_missing.preparation.specify import specify
from testing.montecarlo import MCSES
from testing.scenarios import ALL, scenario

seeds = st.integers(0, 2**31)


@st.composite
def tables(draw):
    """Any values and any gaps, with a mean and a covariance that need not fit them."""
    n, p, rate = draw(st.integers(1, 60)), draw(st.integers(1, 10)), draw(st.floats(0, 0.8))
    rng = np.random.default_rng(draw(seeds))
    values = np.where(rng.random((n, p)) < rate, np.nan, rng.normal(size=(n, p)))
    root = rng.normal(size=(p, p))
    return values, rng.normal(size=p), root @ root.T + 0.3 * np.eye(p)


def expectation(parameters, blocks):
    nodes = integration_nodes(blocks.most_coupled)
    return e_step(*parameters.precision(), blocks, nodes, NO_LATENT, NO_ROWS)


def space_of(name, prior=None):
    data, options = scenario(name)
    problem = prepare(data, specify(prior=prior, **options))
    return problem, space_about(problem, explore(problem).guess)


@given(tables(), st.booleans())
def test_loglik_equals_scipy_row_by_row(table, collapse):
    values, mean, cov = table
    exact = sum(
        stats.multivariate_normal(mean[seen], cov[np.ix_(seen, seen)]).logpdf(row[seen])
        for row, seen in zip(values, ~np.isnan(values), strict=True)
        if seen.any()
    )
    blocks = group(plain_cells(values), collapse=collapse)
    found = expectation(normal_parameters(mean[:, None], cov), blocks).loglik
    assert found == pytest.approx(exact, rel=1e-9, abs=1e-9)


@given(tables(), st.integers(1, 59))
def test_pattern_statistics_merge_across_chunks(table, split):
    values, mean, cov = table
    chunks = [chunk for chunk in (values[:split], values[split:]) if len(chunk)]
    merged = group(stack(*(as_cells(group(plain_cells(chunk))) for chunk in chunks)))
    parameters = normal_parameters(mean[:, None], cov)
    whole, parts = (expectation(parameters, b) for b in (group(plain_cells(values)), merged))
    assert parts.loglik == pytest.approx(whole.loglik, rel=1e-9, abs=1e-9)
    np.testing.assert_allclose(parts.scatter, whole.scatter, rtol=1e-8, atol=1e-8)


@given(tables(), seeds)
def test_information_and_gradient_match_differences_of_the_loglik(table, seed):
    values, mean, cov = table
    state = evaluate(group(plain_cells(values)), np.column_stack([mean, cov]))
    step = np.random.default_rng(seed).normal(size=information.dimension(state))
    step /= np.linalg.norm(step)
    down, up = (
        evaluate(state.blocks, information.moved(state, size * step)).loglik / state.n
        for size in (-1e-3, 1e-3)
    )
    slope, bend = (up - down) / 2e-3, (2 * state.loglik / state.n - up - down) / 1e-6
    assert information.gradient(state) @ step == pytest.approx(slope, rel=1e-4, abs=1e-4)
    assert step @ information.information(state) @ step == pytest.approx(bend, rel=1e-4, abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("declared", [bm.Prior(1.7, 2, 1.2), bm.MarginalLKJ()])
@settings(max_examples=6)
@given(seed=seeds, sampled=st.booleans())
def test_posterior_gradient_matches_differences(name, declared, seed, sampled):
    problem, space = space_of(name, declared)
    space = replace(space, blocks=problem.blocks) if sampled else space
    rng, prior = np.random.default_rng(seed), prior_terms(problem)
    latent = rng.normal(size=count_latent(problem.blocks) * sampled)
    theta = np.r_[space.start + 0.2 * rng.normal(size=len(space.start)), latent]
    differences = [
        log_posterior(theta + step, prior, *space.arguments)[0]
        - log_posterior(theta - step, prior, *space.arguments)[0]
        for step in 1e-5 * np.eye(len(theta))
    ]
    gradient = log_posterior(theta, prior, *space.arguments)[1]
    np.testing.assert_allclose(gradient, np.array(differences) / 2e-5, rtol=1e-5, atol=1e-5)


def row_loglik(cells, row, parameters):
    """One row's density times its box's probability, from the joint mean and covariance."""
    precision, _, edges = parameters.precision()
    status, size = cells.status[row], cells.status.shape[1]
    cov = np.linalg.inv(precision[:size, :size])
    mean = -cov @ precision[:size, size:] @ cells.values[row, size:]
    known, box = status == EXACT, (status != EXACT) & (status != MISSING)
    total, residual = 0.0, cells.values[row, :size][known] - mean[known]
    if known.any():
        total += stats.multivariate_normal(cov=cov[np.ix_(known, known)]).logpdf(residual)
    if box.any():
        slopes = np.linalg.solve(cov[np.ix_(known, known)], cov[np.ix_(known, box)]).T
        left = cov[np.ix_(box, box)] - slopes @ cov[np.ix_(known, box)]
        bins = cells.bins[row, box]
        total += np.log(
            stats.multivariate_normal.cdf(
                edges[bins + 1], mean[box] + slopes @ residual, left,
                lower_limit=edges[bins], abseps=1e-7, rng=0,
            )
        )  # fmt: skip
    return total


@pytest.mark.slow
@pytest.mark.parametrize("name", ALL)
def test_interval_cells_match_scipys_box_probabilities(name):
    problem, space = space_of(name)
    theta = space.start + 0.1 * np.random.default_rng(1).normal(size=len(space.start))
    parameters, rows = space.parameters(theta), range(problem.rows)
    exact = sum(row_loglik(problem.cells, row, parameters) for row in rows)
    if problem.truncated.any():
        exact -= problem.rows * row_loglik(problem.admission, 0, parameters)
    for blocks in (problem.blocks, space.blocks):
        assert expectation(parameters, blocks).loglik == pytest.approx(exact, abs=2e-3)


def test_selection_closed_form_equals_numerical_integration():
    df = pd.DataFrame({"x": [0.3, -1.0, 1.2, 0.1, 2.0, -0.4], "y": [1, 0.2, 2.5, None, None, 1.1]})
    problem = prepare(df, specify(mechanism=bm.Selection("y", -0.9)))
    space = space_about(problem, explore(problem).guess)
    theta = space.start + 0.2
    coef, cov, selection, _ = space.parameters(theta)
    g, slope, _, a = selection[0]
    density = stats.multivariate_normal(coef[:, 0], cov).pdf

    def joint(y, x, sign):
        return density([x, y]) * special.ndtr(sign * (a + g * x + slope * y))

    exact = sum(
        np.log(integrate.quad(joint, -15, 15, (x, -1))[0] if np.isnan(y) else joint(y, x, 1))
        for x, y in ((df - df.mean()) / df.std()).to_numpy()
    )
    assert log_likelihood(theta, *space.arguments)[0] == pytest.approx(exact, abs=1e-7)


@pytest.mark.parametrize("name", ["mar", "selection", "categories", "censored"])
def test_completed_rows_have_the_expected_scatter(name):
    problem, space = space_of(name)
    parameters, rng = space.parameters(space.start + 0.1), np.random.default_rng(1)
    precision, _, edges = parameters.precision()
    plan, filled = schedule(problem.blocks), problem.blocks.values.copy()
    draws = np.array([complete(precision, edges, plan, filled, 8, rng) for _ in range(3000)])
    error = draws[10:].mean(axis=0) - expectation(parameters, problem.blocks).scatter
    assert (np.abs(error) <= MCSES * draws.std(axis=0) / np.sqrt(2990) + 1e-8).all()


INTERVALS = [(-np.inf, 0), (-1, 3), (0.2, 0.5), (-0.1, np.inf), (3, 3.2), (-np.inf, -40), (1, 4)]


@pytest.mark.parametrize(("lower", "upper"), INTERVALS)
def test_truncated_normal_mass_quantile_and_draws(lower, upper):
    exact, rng = stats.truncnorm(lower, upper), np.random.default_rng(1)
    mass, median = truncated_normal.log_mass(float(lower), float(upper)), exact.median()
    assert mass == pytest.approx(stats.norm.logpdf(median) - exact.logpdf(median), rel=1e-10)
    found = truncated_normal.quantile(float(lower), float(upper), np.log(0.3), np.log(0.7), mass)
    assert found == pytest.approx(exact.ppf(0.3), rel=1e-8)
    draws = [truncated_normal.draw_between(float(lower), float(upper), rng) for _ in range(5000)]
    assert stats.kstest(draws, exact.cdf).pvalue > 1e-5
