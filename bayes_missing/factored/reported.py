"""What is reported beside a chain's coefficients and means."""

import numpy as np
import pandas as pd

from bayes_missing.factored import trees
from bayes_missing.factored.complete_data import residual_name
from bayes_missing.factored.model import Variable
from bayes_missing.factored.population import measures_of, observed_means
from bayes_missing.factored.posterior import ChainPosterior
from bayes_missing.inference.protocol import COLUMNS
from bayes_missing.inference.summaries import as_estimates, describe_draws
from bayes_missing.model.moments import Moments
from bayes_missing.runtime.seeds import Stream
from bayes_missing.targets.quantities import of_parameters, parameter_values

COMPLETIONS = 20


def chain_of(posterior: ChainPosterior) -> list[Variable]:
    """List the columns that have a regression, in their order and each with that family."""
    model = posterior.by_group[0].model if posterior.by_group else posterior.model
    return [
        model.variables[equation.response]._replace(family=equation.family)
        for equation in model.equations
        if equation.response < len(model.variables)
    ]


def means_table(posterior: ChainPosterior, prob: float) -> pd.DataFrame:
    """Tabulate each column's mean, and each unordered category's share, beside the observed one."""
    model, measures = posterior.model, measures_of(posterior.model)
    table = posterior.table(posterior.means, prob)[COLUMNS].rename_axis("feature")
    seen = ~np.isnan(model.values[[measure.position for measure in measures]])
    table.insert(0, "n", seen.sum(axis=1))
    table.insert(1, "observed", observed_means(model, measures))
    return table


def overall_table(posterior: ChainPosterior, prob: float) -> pd.DataFrame:
    """Tabulate a normal outcome's residual SD, and the usual R² with an interval."""
    model, weights = posterior.model, posterior.problem.row_weights
    terms = [model.features[f] for f in model.outcome_equation.features]
    scales = np.array([term.scale for term in terms])[:, None]
    designs = [
        trees.evaluated((term.tree for term in terms), values) * scales
        for values in posterior.completions.spaced(COMPLETIONS, posterior.assumed)
    ]
    cov = np.mean([np.atleast_2d(np.cov(design, aweights=weights)) for design in designs], axis=0)

    def signal(moments: Moments) -> np.ndarray:
        """Divide the SD of the fitted values by the residual one."""
        coef = parameter_values(model.term_names, moments)
        explained = ((coef @ cov) * coef).sum(axis=-1)
        return (np.sqrt(explained) / moments.parameters[residual_name(model)])[..., None]

    draws = posterior.margins(posterior.of_function(signal, ["signal"])).draws
    # The variance of the fitted values is itself estimated, from these rows and their completions.
    coef = posterior.headline_margins.medians
    squares = np.array([(coef @ design - (coef @ design).mean()) ** 2 for design in designs])
    error = np.sqrt(squares.var() / squares.shape[1] + squares.mean(axis=1).var())
    noise = posterior.generator(Stream.CHECKS).standard_normal(draws.shape)
    odds = draws.clip(0) ** 2 * np.exp(noise * error / (squares.mean() or 1))
    r_squared = as_estimates(describe_draws(odds / (1 + odds), prob))
    r_squared["estimate"] = usual = _usual_r_squared(posterior)
    r_squared["lower"] = r_squared["lower"].clip(upper=usual)
    sigma = posterior.table(of_parameters(posterior.blank, [residual_name(model)]), prob)
    return pd.concat([sigma[COLUMNS], r_squared[COLUMNS]]).set_axis(["sigma", "r_squared"])


def _usual_r_squared(posterior: ChainPosterior) -> float:
    """Average least squares' R² over the completed tables."""
    model, weights, found = posterior.model, posterior.problem.row_weights, []
    equation = model.outcome_equation
    for values in posterior.completions.spaced(5 * COMPLETIONS, posterior.assumed):
        root = np.sqrt(weights)
        design, response = model.design(values, equation.features), values[equation.response]
        coef = np.linalg.lstsq((design * root).T, response * root)[0]
        total = (response - np.average(response, weights=weights)) ** 2 @ weights
        found.append(1 - (response - coef @ design) ** 2 @ weights / total)
    return max(float(np.mean(found)), 0.0)
