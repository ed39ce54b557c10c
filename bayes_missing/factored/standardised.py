"""An outcome's slopes per SD of each term, and in SDs of the outcome if that is normal."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_missing import families
from bayes_missing.errors import DataError
from bayes_missing.factored import trees
from bayes_missing.factored.complete_data import complete_case, complete_rows
from bayes_missing.factored.model import FactoredModel
from bayes_missing.factored.posterior import ChainPosterior
from bayes_missing.model.moments import Moments
from bayes_missing.targets.quantities import parameter_values
from bayes_missing.wording import quoted


def standardised_slopes(posterior: ChainPosterior, prob: float) -> pd.DataFrame:
    """The intervals allow for the uncertainty of the terms' SDs too."""
    model = posterior.model
    _require_separate_terms(model)
    if model.outcome_equation.family == families.NOMINAL or model.outcome_equation.offsets:
        raise DataError(
            "`standardize` has no one meaning with random effects, an offset or a multinomial "
            "outcome. Standardise the columns before fitting."
        )
    equation, names = model.outcome_equation, model.term_names[1:]
    terms = [model.features[f] for f in equation.terms[1:]]
    scales = np.array([term.scale for term in terms])

    def standardised(moments: Moments) -> np.ndarray:
        slopes = parameter_values(names, moments) * scales
        per_sd = slopes * moments.spread
        if equation.family != families.NORMAL:
            return np.asarray(per_sd)
        explained = np.einsum("...j,...jk,...k", slopes, moments.cov, slopes)
        residual = moments.parameters[posterior.parameters.residual] ** 2
        return np.asarray(per_sd / np.sqrt(explained + residual)[..., None])

    of_terms = posterior.measuring(names, [term.tree for term in terms])
    quantities = replace(of_terms.of_function(standardised, names), reads_moments=True)
    estimate, se = complete_case(model)[:, -len(names) :] * _complete_case_units(model, scales)
    return of_terms.tested(quantities, prob).assign(complete_case=estimate, complete_case_se=se)


def _complete_case_units(model: FactoredModel, scales: np.ndarray) -> np.ndarray:
    equation, rows = model.outcome_equation, complete_rows(model)
    values, weights = model.values[:, rows], model.problem.row_weights[rows]
    if np.count_nonzero(weights) < 2:
        return np.full(len(scales), np.nan)
    held = np.vstack([model.design(values, equation.terms[1:]), values[equation.response]])
    sds = np.sqrt(np.cov(held, aweights=weights).diagonal())
    units = scales * sds[:-1]
    if equation.family == families.NORMAL:
        units /= model.outcome_variable.scale * sds[-1]
    return np.asarray(units)


def _require_separate_terms(model: FactoredModel) -> None:
    """The SD of x z or of x² depends on where 0 lies, and so would their standardised slopes."""
    if len(model.term_names) == 1:
        raise DataError("This regression has no slope to standardise. Add a predictor.")
    seen: set[int] = set()
    for name, f in zip(model.term_names[1:], model.outcome_equation.terms[1:], strict=True):
        used = trees.positions_in(model.features[f].tree)
        is_category = len(used) == 1 and model.variables[used[0]].levels
        if seen.intersection(used) and not is_category:
            raise DataError(
                f"The term {quoted(name)} is a product or a curve of other terms, so its SD is no "
                "unit and `standardize` would mislead. Standardise the columns before fitting, or "
                "write a term such as I((x - 50) / 10)."
            )
        seen.update(used)
