"""Stretch each quantity's draws about their median, until its interval is as wide as it must be.

Compare Müller (2013) and Shaby (2014), who rescale a posterior to the sandwich covariance.
"""

import numpy as np

from bayes_missing.inference.companion import Companion
from bayes_missing.inference.maximum_likelihood import (
    MaximumLikelihood,
    has_inexact_shift,
    may_trust_information,
)
from bayes_missing.inference.summaries import by_quantity, critical_value, quantile
from bayes_missing.inference.widening import (
    FEWEST_ROWS,
    Z,
    is_categorical,
    normal_width,
    own_rows,
    shape_ratio,
)
from bayes_missing.model.problem import Problem
from bayes_missing.runtime.threads import in_parallel
from bayes_missing.targets.quantities import Quantities
from bayes_missing.targets.scales import on_scales

CHUNK = 30_000  # draws stretched at once, which then stay in the cache


def can_widen(problem: Problem, quantities: Quantities) -> np.ndarray:
    if not problem.spec.robust:
        return np.zeros(len(quantities.labels), bool)
    return (own_rows(problem, quantities) > FEWEST_ROWS) & ~is_categorical(problem, quantities)


def residual_inflation(problem: Problem, quantities: Quantities) -> np.ndarray:
    """By what factor the prior makes each one's variance too small, where that is to be mended."""
    rows = own_rows(problem, quantities).clip(1)
    factor = problem.spec.prior.residual_inflation(rows, quantities.predictors)
    return np.where(can_widen(problem, quantities), factor, 1.0)


def stretch_ratios(companion: Companion, quantities: Quantities, ordered: np.ndarray) -> np.ndarray:
    """`ordered` has each quantity's draws in a row, sorted."""
    problem = companion.problem
    if problem.design:
        return _to_design(companion.for_design(), quantities, ordered)
    if not (allowed := can_widen(problem, quantities)).any():
        return np.ones(len(ordered))
    rows, predictors = own_rows(problem, quantities).clip(2), quantities.predictors
    is_plain = problem.spec.robust is True
    ml = _reliable_ml(companion)
    variances = (ml or companion.own_columns).variances(quantities)
    if ml and not has_inexact_shift(problem):
        slope = on_scales("slope", quantities.scales, ml.at_ties(quantities)[0])
        with np.errstate(invalid="ignore"):  # an R² at 0 has no width on its scale
            to_fiml = ratios_to(Z * np.sqrt(variances.model) * slope, ordered, quantities.scales)
        if not is_plain:
            # Past what the prior takes from a column's regression on all the others, a narrower
            # posterior is one that the prior informs.
            others = problem.p + len(problem.covariates.terms) - 1
            most = np.sqrt(problem.spec.prior.residual_inflation(rows, others))
            to_fiml = np.minimum(to_fiml * normal_width(rows, predictors).stretch, most)
    else:
        to_fiml = np.sqrt(residual_inflation(problem, quantities))
    if is_plain:
        return np.where(allowed, variances.plain_ratio * to_fiml, 1.0)
    shape = shape_ratio(variances.plain_ratio, variances.df, rows, predictors)
    return np.where(allowed, (shape * to_fiml).clip(1), 1.0)


def unexplained_share(draws: np.ndarray, by: list[np.ndarray]) -> np.ndarray:
    """Of the variance of each row of `draws`, what a cubic in each of `by` leaves."""
    basis = np.hstack([np.vander((x - x.mean()) / x.std(), 4)[:, :-1] for x in by])
    directions = np.linalg.qr(basis - basis.mean(axis=0))[0]
    with np.errstate(all="ignore"):
        centred = draws - draws.mean(axis=1, keepdims=True)
        explained = ((centred @ directions) ** 2).sum(axis=1) / (centred**2).sum(axis=1)
    return 1 - np.nan_to_num(explained).clip(0, 1)


def half_widths(ordered: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Of the 95% intervals of sorted draws, each on its own scale."""
    ends = np.column_stack([quantile(ordered, 0.025), quantile(ordered, 0.975)])
    with np.errstate(invalid="ignore"):
        return np.diff(on_scales("forward", scales, ends))[:, 0] / 2


def ratios_to(widths: np.ndarray, ordered: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """What gives sorted draws those 95% half-widths, narrower or wider; 1 where there is none."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = widths / half_widths(ordered, scales)
    return np.where(np.isfinite(ratios) & (ratios > 0), ratios, 1.0)


def _to_design(ml: MaximumLikelihood, quantities: Quantities, ordered: np.ndarray) -> np.ndarray:
    """To the width of the design's own interval (compare Williams and Savitsky 2021)."""
    errors = ml.errors(quantities)
    slope = on_scales("slope", quantities.scales, errors.at_ties[0])
    widths = critical_value(0.975, errors.df) * errors.model_se * errors.ratio * slope
    ratios = ratios_to(widths, ordered, quantities.scales)
    # A handful of rows can agree by chance, so they are no ground for narrowing.
    return np.where(own_rows(ml.problem, quantities) < FEWEST_ROWS, ratios.clip(1), ratios)


def needs_row_sample(companion: Companion) -> bool:
    """Whether the ratios come from `OwnColumns`."""
    return bool(companion.problem.spec.robust) and _reliable_ml(companion) is None


def _reliable_ml(companion: Companion) -> MaximumLikelihood | None:
    """FIML, unless its information is too dear, or too near singular to be believed."""
    if not may_trust_information(companion.problem):
        return None
    ml = companion.ml
    return ml if isinstance(ml, MaximumLikelihood) and ml.has_sandwich else None


def stretched(draws: np.ndarray, ratios: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """A copy of draws of shape (..., quantity)."""
    flat = by_quantity(draws)
    stretch(flat, np.median(flat, axis=1), ratios, scales)
    return flat.T.reshape(draws.shape)


def stretch(draws: np.ndarray, medians: np.ndarray, ratios: np.ndarray, scales: np.ndarray) -> None:
    """In place. `draws` has a row for each quantity, and their order within it does not change."""
    centre = on_scales("forward", scales, medians)
    moving = np.flatnonzero((ratios != 1) & np.isfinite(centre))

    def move(rows: np.ndarray) -> None:
        values = on_scales("forward", scales[rows], draws[rows])
        values -= centre[rows, None]
        values *= ratios[rows, None]
        values += centre[rows, None]
        draws[rows] = on_scales("inverse", scales[rows], values)

    in_parallel(move, np.array_split(moving, 1 + len(moving) * draws.shape[1] // CHUNK))
