"""Which parameters a model leaves undetermined, and the words that say why."""

from collections.abc import Iterator

import numpy as np

from bayes_missing.errors import DataError
from bayes_missing.likelihood.linalg import cholesky
from bayes_missing.ml.maximum import STEP
from bayes_missing.structural.model import StructuralModel
from bayes_missing.structural.scoring import flat_directions
from bayes_missing.structural.syntax import Link, Operator
from bayes_missing.structural.values import Solution
from bayes_missing.wording import listed, quoted


def count_moments(model: StructuralModel) -> int:
    """The parameters that the rows would determine without the structure."""
    count = len(model.coefficients)
    for part in model.parts:
        cuts = part.structure.cuts
        count += np.where(cuts, cuts, 2).sum() + np.triu(part.shared_rows > 0, 1).sum()
    return int(count)


def undetermined_rows(model: StructuralModel, theta: np.ndarray) -> np.ndarray:
    """The entries that can change from θ while the columns' moments do not."""
    ridge = flat_directions(model, theta).T
    values = Solution(model, np.vstack([theta + STEP * ridge, theta - STEP * ridge, theta])).centred
    slopes = (values[: len(ridge)] - values[len(ridge) : -1]) / (2 * STEP * model.entry_units)
    return np.flatnonzero((np.abs(slopes) > 1e-4).any(axis=0))


def describe_undetermined(model: StructuralModel, rows: np.ndarray) -> str:
    names = dict.fromkeys(str(model.table.entries[row].link) for row in rows)
    causes = " ".join(dict.fromkeys(_causes(model, rows))) or (
        "Fix one of them, give some of them one label, or add an indicator or a predictor."
    )
    return f"The model does not identify {listed(names)}: other values fit as well. {causes}"


def _generic_point(model: StructuralModel, theta: np.ndarray) -> np.ndarray:
    """Move a little way, since a parameter that happens to be 0 can hide others."""
    move = 0.05 * np.random.default_rng(0).standard_normal(model.size)
    for _ in range(10):
        if _has_covariances(model, theta + move):
            break
        move /= 2
    return np.asarray(theta + move)


def _has_covariances(model: StructuralModel, theta: np.ndarray) -> bool:
    covs = (model.implied(theta[None], g).cov[0] for g in range(len(model.parts)))
    return all(cholesky(cov)[-1, -1] > 0 for cov in covs)


def require_identified(model: StructuralModel, start: np.ndarray) -> None:
    """Refuse a model that is not identified near `start`, nor at ordinary values.

    A small sample can send an ordinal item's loading towards infinity, where it changes nothing.
    """
    rows = undetermined_rows(model, _generic_point(model, start))
    ordinary = np.arcsinh(np.arcsinh(start))  # which keeps the thresholds in order
    if len(rows) and _has_covariances(model, ordinary):
        rows = np.intersect1d(rows, undetermined_rows(model, _generic_point(model, ordinary)))
    if len(rows):
        raise DataError(
            f"{describe_undetermined(model, rows)} Their posterior would only repeat the prior. "
            "bm.fiml estimates the other parameters."
        )


def _causes(model: StructuralModel, rows: np.ndarray) -> Iterator[str]:
    table = model.table
    for g in range(len(model.parts)):
        for factor in table.factors:
            loadings, variance = table.loading_rows(factor, g), table.variance_row(factor, g)
            if variance in rows and table.is_free[loadings].all():
                yield f"{quoted(factor)} has no scale: fix a loading, or its variance, at 1."
            elif variance in rows and len(loadings) < 3:
                yield (
                    f"{quoted(factor)} needs a third indicator, equal loadings, or a correlation "
                    "with another variable."
                )
            if table.intercept_row(factor, g) in rows and variance not in rows:
                item = table.entries[loadings[0]].link.right
                fix = "| 0*t1" if table.row(Link(item, Operator.THRESHOLD, "t1"), g) else "~ 0*1"
                yield f"The mean of {quoted(factor)} needs a fixed origin, as in `{item} {fix}`."
    if (free := model.size) > (moments := count_moments(model)):
        yield f"It has {free} free parameters, and the data have only {moments} moments."
