"""Two columns with their imputed points, and the moments before and after dropping rows."""

from typing import NamedTuple

import numpy as np

from bayes_missing.classical.methods import Completed
from bayes_missing.inference.fitted import Fitted
from bayes_missing.inference.imputation import as_scores
from bayes_missing.model.labels import square
from bayes_missing.model.moments import correlation
from bayes_missing.runtime.seeds import Stream
from bayes_missing.targets.quantities import sections

MOST_POINTS = 2000
IMPUTATIONS = 20


class Ellipse(NamedTuple):
    mean: np.ndarray
    sd: np.ndarray
    r: float


class Cloud(NamedTuple):
    """Two columns, with categories as their scores."""

    observed: np.ndarray  # (point, 2), from at most MOST_POINTS random rows; categories jittered
    imputed: np.ndarray  # (imputation, point, 2), from those that lack either value
    listwise: Ellipse | None
    posterior: Ellipse | None


def cloud(result: Fitted, completed: Completed, a: int, b: int) -> Cloud:
    problem, pair = result.companion.problem, [a, b]
    p = problem.p
    recorded, discrete = as_scores(problem, problem.table.values), problem.discrete[pair]
    filled = [as_scores(problem, values)[:, pair] for values in completed(IMPUTATIONS)]
    medians = result.point_estimates()
    r = square(medians[sections(p).pairs], problem.columns, 1.0).to_numpy()[a, b]
    whole: Ellipse | None = Ellipse(medians[pair], medians[sections(p).sds][pair], r)
    if np.isnan([*medians[pair], *medians[sections(p).sds][pair], r]).any():
        whole = None
    elif discrete.any():  # a latent ellipse has no place among category scores
        whole = _ellipse(np.concatenate(filled))

    rng = result.generator(Stream.CHECKS)
    rows = np.sort(rng.permutation(problem.rows)[:MOST_POINTS])
    points = np.array(filled)[:, rows] + discrete * rng.uniform(
        -0.2, 0.2, (len(filled), len(rows), 2)
    )
    gaps = np.isnan(recorded[rows][:, pair]).any(axis=1)
    return Cloud(
        points[0, ~gaps],
        points[: 1 + 40 // max(int(gaps.sum()), 1), gaps],  # one draw of a few gaps would mislead
        _ellipse(recorded[~np.isnan(recorded).any(axis=1)][:, pair]),
        whole,
    )


def _ellipse(rows: np.ndarray) -> Ellipse | None:
    if len(rows) < 3 or not np.ptp(rows, axis=0).all():
        return None
    r = correlation(np.cov(rows.T))[0, 1].clip(-1, 1)
    return Ellipse(rows.mean(axis=0), rows.std(axis=0, ddof=1), r)
