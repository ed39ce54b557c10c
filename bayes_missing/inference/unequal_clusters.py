"""What few or unequal clusters need beyond the linearised variance, under `robust="auto"`.

A large cluster pulls the estimate towards itself, and so hides its own residual. The jackknife
undoes that (MacKinnon, Nielsen and Webb 2023), and Bell and McCaffrey's (2002) degrees of freedom
allow for a variance that rests on a few clusters. With equal clusters neither changes anything.
"""

import numpy as np

from bayes_missing.inference.design_variance import UnitScores
from bayes_missing.model.spec import Robust
from bayes_missing.table.sampling_design import SamplingDesign


def jackknife_factors(design: SamplingDesign, robust: Robust) -> np.ndarray:
    """Find each unit's effect on being left out, over the effect of one of average weight.

    A cluster's leverage is taken to be its share of the weight, which it is exactly for a mean.
    """
    if not _applies(design, robust):
        return np.ones(len(design.stratum_of_unit))
    return (1 - 1 / design.n_clusters) / (1 - _shares(design))


def jackknifed(design: SamplingDesign, scores: UnitScores, robust: Robust) -> UnitScores:
    """Scale the units' scores, so that their linearised variance is the jackknife's."""
    if not _applies(design, robust):
        return scores
    factors = jackknife_factors(design, robust)[scores.units, None]
    return scores._replace(totals=scores.totals * factors)


def design_df(design: SamplingDesign, robust: Robust) -> float:
    """Give Satterthwaite's degrees of freedom of that variance, and at most the design's own.

    The variance is a quadratic form in the clusters' totals. As in Bell and McCaffrey (2002), its
    moments are worked out for independent rows.
    """
    if not _applies(design, robust):
        return design.df
    strata, shares = design.stratum_of_unit, _shares(design)
    sizes = np.bincount(strata)[strata]

    def stratum_sum(values: np.ndarray) -> np.ndarray:
        return np.bincount(strata, values)[strata]

    def centred(values: np.ndarray) -> np.ndarray:
        return values - stratum_sum(values) / sizes

    # A total e has the variance Σ weight², and enters as f (e − share Σe), centred in its stratum.
    # The covariance of those is diag(v) − c1' − 1c' within strata, less ht' + th'.
    factors = jackknife_factors(design, robust)
    squares = np.bincount(design.unit_of_row, design.row_weights**2, len(strata))
    v, a = factors**2 * squares, sizes / (sizes - 1)
    c = v / sizes - stratum_sum(v) / (2 * sizes**2)
    h = centred(factors * shares)
    t = centred(factors * squares) - squares.sum() * h / 2
    within_t = v * a * t - c * stratum_sum(a * t) - stratum_sum(c * a * t)
    trace = a @ (v - 2 * c - 2 * h * t)
    of_strata = a**2 @ (v * (v - 4 * c)) + 2 * (a * c) @ (c * stratum_sum(a) + stratum_sum(a * c))
    of_centre = 2 * (a @ h**2) * (a @ t**2) + 2 * (a @ (h * t)) ** 2
    df = trace**2 / (of_strata - 4 * (a * h) @ within_t + of_centre)
    return min(design.df, max(round(float(df), 6), 1.0))


def _applies(design: SamplingDesign, robust: Robust) -> bool:
    return robust == "auto" and design.cluster is not None and design.n_clusters > 1


def _shares(design: SamplingDesign) -> np.ndarray:
    totals = np.bincount(design.unit_of_row, design.row_weights, len(design.stratum_of_unit))
    return np.asarray(totals / totals.sum())
