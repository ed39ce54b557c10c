"""The outcome's regression by maximum likelihood, on complete cases or on a completed table."""

from typing import NamedTuple

import numpy as np

from bayes_missing.errors import DataError, IdentificationWarning
from bayes_missing.factored import families, trees
from bayes_missing.factored.model import FactoredModel
from bayes_missing.factored.newton import Mode, find_mode, intercept_only
from bayes_missing.wording import quoted


class Estimate(NamedTuple):
    """The coefficients, then a normal outcome's log residual SD, as the model holds them."""

    value: np.ndarray
    cov: np.ndarray
    sandwich: np.ndarray


def regression_on(
    model: FactoredModel, values: np.ndarray, start: np.ndarray | None = None
) -> Estimate | None:
    """None if these rows do not determine it."""
    equation = model.outcome_equation
    design, response = model.design(values, equation.features), values[equation.response]
    size, rows = design.shape
    if rows <= size or not (mode := _maximum(equation.family, response, design, start)).converged:
        return None
    cov = np.linalg.inv(mode.information)
    influence = cov @ (design * mode.score)
    if equation.family != families.NORMAL:
        return Estimate(mode.coef[0], cov, influence @ influence.T)
    variance = (mode.score**2).sum() / (rows - size)
    influence = np.vstack([influence, (mode.score**2 / variance - 1) / (2 * rows)])
    cov = np.pad(cov * variance, (0, 1))
    cov[-1, -1] = 1 / (2 * (rows - size))
    return Estimate(np.r_[mode.coef[0], np.log(variance) / 2], cov, influence @ influence.T)


def complete_rows(model: FactoredModel) -> np.ndarray:
    equation = model.outcome_equation
    return model.has_observed(equation.features, equation.response)


def separation(model: FactoredModel) -> list[Warning]:
    """Refuse terms that predict the outcome perfectly, whose coefficients only the prior bounds."""
    if model.outcome is None or model.outcome_equation.family == families.NORMAL:
        return []
    equation, complete = model.outcome_equation, complete_rows(model)
    if not _separates(model, equation.features, complete):
        return []
    name = quoted(model.variables[equation.response].name)
    effect = (
        f"predicts {name} perfectly in some rows (separation)"
        if equation.family == families.LOGIT
        else f"picks out rows in which {name} is always 0 (separation)"
    )
    way_out = "Merge rare categories, or leave a term out."
    constant, *terms = equation.features
    for term, f in zip(model.term_names[1:], terms, strict=True):
        if _separates(model, [constant, f], model.has_observed([f], equation.response)):
            raise DataError(
                f"The term {quoted(term)} {effect}, so its coefficient is infinite. {way_out}"
            )
    for variable in model.variables:
        # A reference category has no term of its own, so its column's terms are judged together.
        own = [
            f for f in terms if trees.positions_in(model.features[f].tree) == [variable.position]
        ]
        rows = model.has_observed(own, equation.response)
        if variable.levels and own and _separates(model, [constant, *own], rows):
            raise DataError(
                f"Column {quoted(variable.name)} {effect}, as when its reference category has "
                f"only one outcome, so its coefficients are infinite. {way_out}"
            )
    # Among a few complete cases it happens by chance, and the other rows may well undo it.
    if 2 * complete.sum() > model.has_observed([], equation.response).sum():
        raise DataError(
            f"A combination of the terms {effect}, as when a reference category has only one "
            f"outcome, so some coefficients are infinite. {way_out}"
        )
    text = (
        f"In the {complete.sum()} complete cases, a combination of the terms {effect}. Some "
        "coefficients may rest on the prior and on the model of the predictors alone."
    )
    return [IdentificationWarning(text, code="separation")]


def _separates(model: FactoredModel, features: list[int], rows: np.ndarray) -> bool:
    equation, values = model.outcome_equation, model.values[:, rows]
    design = model.design(values, features)
    if not rows.any() or np.linalg.matrix_rank(design) < len(design):
        return len(features) > 2  # the single terms can still be judged
    return not _maximum(equation.family, values[equation.response], design).converged


def _maximum(
    family: int, response: np.ndarray, design: np.ndarray, start: np.ndarray | None = None
) -> Mode:
    start = intercept_only(family, response, len(design)) if start is None else start
    return find_mode(family, response, design, start)
