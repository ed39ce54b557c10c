"""Stretch each quantity's draws about their median, until its interval is as wide as it must be.

Compare Müller (2013) and Shaby (2014), who rescale a posterior to the sandwich covariance.
"""

import numpy as np

from bayes_missing.inference.companion import Companion
from bayes_missing.inference.maximum_likelihood import MaximumLikelihood
from bayes_missing.inference.own_columns import own_variances
from bayes_missing.inference.summaries import quantile
from bayes_missing.inference.widening import FEW_SHARED_ROWS, Z, is_categorical, own_rows, widening
from bayes_missing.model.problem import Problem
from bayes_missing.targets.quantities import Quantities
from bayes_missing.targets.scales import on_scales

FEWEST_ROWS = 15  # in a smaller table the ratio cannot be estimated
# Where FIML's own interval is wider than the posterior's by more, it is the prior that informs
# the posterior, and the rest of the difference says nothing of the data's shape.
MOST_EXCESS = 1.5


def can_widen(problem: Problem, quantities: Quantities) -> np.ndarray:
    if not problem.spec.robust or problem.n < FEWEST_ROWS:
        return np.zeros(len(quantities.labels), bool)
    has_rows = own_rows(problem, quantities) >= FEW_SHARED_ROWS
    return has_rows & ~is_categorical(problem, quantities)


def residual_inflation(problem: Problem, quantities: Quantities) -> np.ndarray:
    """By what factor the prior makes each one's variance too small, where that is to be mended."""
    rows = own_rows(problem, quantities).clip(1)
    factor = problem.spec.prior.residual_inflation(rows, quantities.predictors)
    return np.where(can_widen(problem, quantities), factor, 1.0)


def stretch_ratios(companion: Companion, quantities: Quantities, ordered: np.ndarray) -> np.ndarray:
    """`ordered` has each quantity's draws in a row, sorted."""
    problem = companion.problem
    if not (allowed := can_widen(problem, quantities)).any():
        return np.ones(len(ordered))
    if ml := _reliable_ml(companion):
        variances = ml.variances(quantities)
        ends = np.column_stack([quantile(ordered, 0.025), quantile(ordered, 0.975)])
        slope = on_scales("slope", quantities.scales, ml.at_ties(quantities)[0])
        with np.errstate(all="ignore"):
            own_width = np.diff(on_scales("forward", quantities.scales, ends))[:, 0] / 2
            excess = Z * np.sqrt(variances.model) * slope / own_width
        excess = np.where(excess > 0, excess.clip(max=MOST_EXCESS), 1.0)
    else:
        variances = own_variances(problem, quantities)
        excess = np.sqrt(residual_inflation(problem, quantities))
    ratios = widening(problem, quantities, variances) * excess
    return np.where(allowed, ratios.clip(1) if problem.spec.robust == "auto" else ratios, 1.0)


def needs_row_sample(companion: Companion) -> bool:
    """Whether the ratios come from `own_variances`."""
    return bool(companion.problem.spec.robust) and _reliable_ml(companion) is None


def _reliable_ml(companion: Companion) -> MaximumLikelihood | None:
    """FIML, unless its information is too dear, or too near singular to be believed."""
    problem = companion.problem
    if problem.observed_counts.min() < 1.5 * (problem.p + problem.structure.q):
        return None
    if any(each.slope == "free" and not each.instruments for each in problem.selections):
        return None
    ml = companion.ml
    return ml if isinstance(ml, MaximumLikelihood) and ml.has_sandwich else None


def stretched(
    draws: np.ndarray, medians: np.ndarray, ratios: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    """`draws` has a row for each quantity. Their order within it does not change."""
    centre = on_scales("forward", scales, medians)
    moving = np.flatnonzero((ratios != 1) & np.isfinite(centre))
    if not len(moving):
        return draws
    values = on_scales("forward", scales[moving], draws[moving])
    values -= centre[moving, None]
    values *= ratios[moving, None]
    values += centre[moving, None]
    result = draws.copy()
    result[moving] = on_scales("inverse", scales[moving], values)
    return result
