"""A problem's whole prior, as the arrays that the compiled samplers read."""

from typing import NamedTuple

import numpy as np

from bayes_missing.likelihood.structure import Structure
from bayes_missing.likelihood.truncated_normal import log_mass
from bayes_missing.model.prior import SELECTION_SCALE, OtherTerms
from bayes_missing.model.problem import Problem
from bayes_missing.runtime.jit import inlined


class PriorTerms(NamedTuple):
    """The fields of `CovarianceTerms`, then those of `OtherTerms` laid out for the kernels."""

    det_power: float
    rate: float
    power: float
    shape: np.ndarray
    offset: np.ndarray
    extra_df: float
    eta: float
    centre: np.ndarray
    weight: np.ndarray
    design_precision: np.ndarray
    selection_precision: np.ndarray  # over all of z
    category_power: np.ndarray  # α − 1 of the category that starts at each edge


def prior_terms(problem: Problem) -> PriorTerms:
    prior, structure = problem.spec.prior, problem.structure
    covariance, others = prior.terms(problem.prior_scales), prior.other_terms(problem.prior_scales)
    assert covariance is not None
    category_power = np.zeros(len(structure.edges))
    for first, concentration in zip(structure.first_cut, others.concentration, strict=True):
        category_power[first - 1 :][: len(concentration)] = concentration - 1
    return PriorTerms(
        *covariance,
        others.centre,
        others.weight,
        np.ascontiguousarray(others.design_precision),
        selection_precision(problem, others),
        category_power,
    )


def selection_precision(problem: Problem, others: OtherTerms) -> np.ndarray:
    """Of the prior on a selection equation. Its own terms pick their rows and columns."""
    precision, known = np.eye(problem.layout.width), problem.layout.constant
    precision[known:, known:] = others.design_precision
    return precision / SELECTION_SCALE**2


@inlined
def coef_squares(j: int, coef: np.ndarray, first: int, prior: PriorTerms) -> float:
    """−2 × the log prior of column j's coefficients, from the `first` on."""
    total = (coef[j, 0] - prior.centre[j]) ** 2 if first == 0 else 0.0
    for c in range(1, coef.shape[1]):
        for d in range(1, coef.shape[1]):
            total += prior.design_precision[c, d] * coef[j, c] * coef[j, d]
    return prior.weight[j] * total


@inlined
def category_log_prior(
    j: int, mean: float, sd: float, edges: np.ndarray, prior: PriorTerms, structure: Structure
) -> float:
    """Σ (α − 1) log π over column j's categories, if its latent variable has this mean and SD."""
    total = 0.0
    for lower in range(structure.first_cut[j] - 1, structure.first_cut[j] + structure.cuts[j]):
        exponent = prior.category_power[lower]
        if exponent:
            total += exponent * log_mass((edges[lower] - mean) / sd, (edges[lower + 1] - mean) / sd)
    return total
