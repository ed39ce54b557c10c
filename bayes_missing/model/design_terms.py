"""A sampling design as predictors, for imputing (Reiter, Raghunathan and Kinney 2006)."""

import numpy as np

from bayes_missing.table.sampling_design import SamplingDesign


def stratum_of_row(design: SamplingDesign) -> np.ndarray:
    """Number the strata that have rows from 0."""
    return np.unique(design.stratum_of_unit[design.unit_of_row], return_inverse=True)[1]


def weight_and_strata(design: SamplingDesign, *, has_strata: bool) -> dict[str, np.ndarray]:
    """Give the weight if it varies, and an indicator of each stratum but the first: (row, term)."""
    is_counted, strata = design.row_weights > 0, stratum_of_row(design)
    weights = np.where(is_counted, design.row_weights, 1.0)[:, None]
    found = {"the weight": weights} if np.ptp(weights[is_counted]) else {}
    if has_strata:
        found["a stratum"] = 1.0 * (strata[:, None] == np.unique(strata[is_counted])[1:])
    return found
