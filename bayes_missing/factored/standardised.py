"""An outcome's slopes as if each predictor had been standardised, and a normal outcome too.

A product or a power is then of the standardised predictors, and is not itself standardised
(Friedrich 1982). So no slope depends on where a column's 0 lies.
"""

import re
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import comb

from bayes_missing import families
from bayes_missing.errors import DataError
from bayes_missing.factored import trees
from bayes_missing.factored.complete_data import complete_case, complete_rows, has_complete_case
from bayes_missing.factored.formula import find_term
from bayes_missing.factored.model import FactoredModel
from bayes_missing.factored.posterior import ChainPosterior
from bayes_missing.factored.reported import variance_of_effects
from bayes_missing.model.moments import Moments
from bayes_missing.targets.quantities import parameter_values
from bayes_missing.wording import quoted


def standardised_slopes(posterior: ChainPosterior, prob: float) -> pd.DataFrame:
    """The intervals allow for the uncertainty of the predictors' means and SDs too."""
    model = posterior.model
    equation, names = model.outcome_equation, model.term_names[1:]
    has_offset = equation.offsets > sum(len(block.terms) for block in equation.effects)
    if equation.family == families.NOMINAL or (has_offset and equation.is_normal):
        raise DataError(
            "`standardize` has no one meaning for a multinomial outcome, or a normal one with an "
            "offset. Standardise the columns before fitting."
        )
    powers, terms = _powers(model), [model.features[f] for f in equation.terms[1:]]
    centres, scales = np.array([(term.centre, term.scale) for term in terms]).T
    of_effects = variance_of_effects(posterior)

    def standardised(moments: Moments) -> np.ndarray:
        slopes = parameter_values(names, moments)
        matrix = _standardising(
            powers, centres + scales * moments.location, scales * moments.spread
        )
        per_sd = (matrix @ slopes[..., None])[..., 0]
        if not equation.is_normal:
            return np.asarray(per_sd)
        explained = np.einsum("...j,...jk,...k", slopes * scales, moments.cov, slopes * scales)
        residual = moments.parameters[posterior.parameters.residual] ** 2
        total = explained + residual + of_effects(moments.parameters)
        return np.asarray(per_sd / np.sqrt(total)[..., None])

    of_terms = posterior.measuring(names, [term.tree for term in terms])
    quantities = replace(of_terms.of_function(standardised, names), reads_moments=True)
    estimate, se = _complete_case(model, powers, centres, scales)
    return of_terms.tested(quantities, prob).assign(complete_case=estimate, complete_case_se=se)


def has_products(model: FactoredModel) -> bool:
    return not _powers(model).diagonal().all()


def _standardising(powers: np.ndarray, means: np.ndarray, sds: np.ndarray) -> np.ndarray:
    """Give the matrix that takes the slopes to standardised ones, by the binomial theorem."""
    matrix = np.zeros((*means.shape, len(powers)))
    for (a, low), (b, high) in product(enumerate(powers), repeat=2):
        if (low <= high).all():
            parts = comb(high, low) * means ** (high - low) * sds**low
            matrix[..., a, b] = parts.prod(axis=-1)
    return matrix


def _complete_case(
    model: FactoredModel, powers: np.ndarray, centres: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    equation, rows = model.outcome_equation, complete_rows(model)
    values, weights = model.values[:, rows], model.problem.row_weights[rows]
    if np.count_nonzero(weights) < 2 or not has_complete_case(model):
        return np.full((2, len(scales)), np.nan)
    held = np.vstack([model.design(values, equation.terms[1:]), values[equation.response]])
    means, sds = np.average(held, 1, weights), np.sqrt(np.cov(held, aweights=weights).diagonal())
    matrix = _standardising(powers, centres + scales * means[:-1], scales * sds[:-1])
    if equation.is_normal:
        matrix /= model.outcome_variable.scale * sds[-1]
    return complete_case(model, np.pad(matrix, [(0, 0), (int(equation.family.has_intercept), 0)]))


def _powers(model: FactoredModel) -> np.ndarray:
    """Write each term as a product of powers of the simple ones: (term, term)."""
    names, seen = model.term_names[1:], set[int]()
    if not names:
        raise DataError("This regression has no slope to standardise. Add a predictor.")
    powers = np.array([_as_product(name, names) for name in names])
    known = set(map(tuple, powers))
    for k, (name, f) in enumerate(zip(names, model.outcome_equation.terms[1:], strict=True)):
        used = [j for j in trees.positions_in(model.features[f].tree) if j < len(model.variables)]
        if powers[k, k]:
            is_category = len(used) == 1 and model.variables[used[0]].levels
            is_whole = bool(is_category or seen.isdisjoint(used))
            seen.update(used)
        else:
            lower = powers[k] - np.eye(len(names), dtype=int)[powers[k] > 0]
            is_whole = known >= set(map(tuple, lower))
        if not is_whole:
            raise DataError(
                f"The term {quoted(name)} is a curve of another term, or a product without all of "
                "its parts, so `standardize` would change the model. Add those parts, or "
                "standardise the columns before fitting."
            )
    return powers


def _as_product(name: str, names: list[str]) -> np.ndarray:
    """Count how often each other term is a factor of it. A simple term is its own factor."""
    powers = np.zeros(len(names), int)
    for part in re.split(r":(?![^(\[]*[)\]])", name):
        inner = re.fullmatch(r"I\((.*)\)", part)
        for factor in re.split(r"(?<!\*)\*(?!\*)", inner[1]) if inner else [part]:
            base, _, power = factor.replace("^", "**").partition("**")
            k = find_term(base.strip(), names)
            if k is None or not (power or "1").strip().isdigit():
                return np.eye(len(names), dtype=int)[names.index(name)]
            powers[k] += int(power or 1)
    return powers
