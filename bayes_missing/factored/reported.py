"""What a fit reports by default: the regression, and the means and shares."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_missing.factored import trees
from bayes_missing.factored.population import measures_of
from bayes_missing.factored.posterior import FactoredPosterior
from bayes_missing.model.labels import column_index
from bayes_missing.model.moments import Moments
from bayes_missing.runtime.seeds import Stream

COMPLETIONS = 20


class Reported(NamedTuple):
    labels: pd.Index
    draws: np.ndarray  # (chain, draw, quantity), each widened on its own
    ratios: np.ndarray
    beside: dict[str, Any]  # the columns of the classical answer


def coefficient_draws(posterior: FactoredPosterior) -> Reported:
    names, coefficients = posterior.model.term_names, posterior.coefficients
    found = coefficients.margins(lambda values: values[..., : len(names)], posterior.shifts)
    estimate, se = coefficients.complete_case[:, : len(names)]
    beside = {"complete_case": estimate, "complete_case_se": se}
    return Reported(pd.Index(names, name="term"), found.draws, found.ratios, beside)


def overall_draws(posterior: FactoredPosterior) -> np.ndarray:
    """(chain, draw, 2): a normal outcome's residual SD and R²."""
    model, coefficients = posterior.model, posterior.coefficients
    equation, shape = model.outcome_equation, coefficients.held.shape[:2]
    terms = [model.features[f] for f in equation.features]
    scales = np.array([each.scale for each in terms])
    designs = [
        model.design(model.completed(model.moved(cells, posterior.shifts)), equation.features)
        for _, cells in posterior.sample.completions(COMPLETIONS)
    ]
    covs = np.array([np.atleast_2d(np.cov(each)) for each in designs]) * np.outer(scales, scales)

    def noise_and_signal(values: np.ndarray) -> np.ndarray:
        """The log of the residual SD, and the SD of the fitted values over the residual one."""
        coef = values[..., :-1]
        explained = ((coef @ covs.mean(axis=0)) * coef).sum(axis=-1)
        return np.stack([values[..., -1], np.sqrt(explained) / np.exp(values[..., -1])], axis=-1)

    log_sigma, signal = np.moveaxis(
        coefficients.margins(noise_and_signal, posterior.shifts).draws, -1, 0
    )
    # The variance of the fitted values is itself estimated, from these rows and their completions.
    coef = coefficients.in_units(coefficients.held.mean(axis=(0, 1)))[:-1] * scales
    squares = np.array([(coef @ each - (coef @ each).mean()) ** 2 for each in designs])
    error = np.sqrt(squares.var() / squares.shape[1] + squares.mean(axis=1).var())
    noise = np.random.default_rng(posterior.stream(Stream.CHECKS)).standard_normal(shape)
    odds = signal.clip(0) ** 2 * np.exp(noise * error / (squares.mean() or 1))
    return np.stack([np.exp(log_sigma), odds / (1 + odds)], axis=-1)


def all_moments(posterior: FactoredPosterior) -> Moments:
    population = posterior.population
    return population.moments(list(range(len(population.blank.names))), posterior.shifts)


def mean_draws(posterior: FactoredPosterior, moments: Moments) -> Reported:
    model, population, measures = (
        posterior.model,
        posterior.population,
        measures_of(posterior.model),
    )
    is_share = [model.variables[each.position].is_unordered for each in measures]
    draws = population.widened(moments.mean, np.where(is_share, "logit", "plain")) + moments.centre
    seen = ~np.isnan(model.values[[each.position for each in measures]])
    observed = trees.evaluated((each.tree for each in measures), model.values).mean(1, where=seen)
    return Reported(
        column_index(moments.names, "feature"),
        draws,
        np.full(len(measures), population.ratio),
        {"n": seen.sum(axis=1), "observed": observed},
    )
