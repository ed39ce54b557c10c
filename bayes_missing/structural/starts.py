"""Starting values, from each group's unrestricted moments."""

from collections.abc import Iterator

import numpy as np

from bayes_missing.errors import DataError
from bayes_missing.likelihood.linalg import cholesky
from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.structural.model import StructuralModel
from bayes_missing.structural.scoring import fit_to
from bayes_missing.structural.syntax import Operator


def starts(model: StructuralModel, targets: list[Parameters]) -> Iterator[np.ndarray]:
    """Fits to the `targets`: from the principal axes, and then from ever more scattered points."""
    first, rng = _first_guess(model, targets), np.random.default_rng(0)  # so FIML has no seed
    links = [model.table.entries[row].link for row in model.table.first_entry]
    is_path = np.r_[[link.is_path for link in links], np.zeros(len(model.coefficients))] > 0
    is_variance = np.r_[[link.is_variance for link in links], np.zeros(len(model.coefficients))] > 0
    for attempt in range(12):
        theta = first.copy()
        theta[is_path] += min(attempt, 3) * 0.3 * rng.standard_normal(is_path.sum())
        for _ in range(30):  # fixed covariances may need larger variances
            if _is_possible(model, theta):
                break
            theta[is_variance] *= 1.5
        else:
            raise DataError(
                "The model cannot give the columns a covariance matrix: its fixed values leave "
                "some column no variance of its own, or ask for a correlation beyond ±1. Free a "
                "variance or a covariance."
            )
        yield fit_to(model, theta, targets)


def _is_possible(model: StructuralModel, theta: np.ndarray) -> bool:
    covs = (model.implied(theta[None], g).cov[0] for g in range(len(model.parts)))
    return all(cholesky(cov).diagonal().min() > 1e-6 for cov in covs)


def _first_guess(model: StructuralModel, targets: list[Parameters]) -> np.ndarray:
    table, theta = model.table, np.zeros(model.size)
    by_group = [_principal_axes(model, g, target.cov) for g, target in enumerate(targets)]
    for k, row in enumerate(table.first_entry):
        link, g, _ = table.entries[row]
        (a, b), (loadings, variances) = model.places(link), by_group[g]
        if link.operator is Operator.LOADING:
            theta[k] = loadings[a, b]
        elif link.is_variance:
            theta[k] = variances[a]
        elif link.operator is Operator.THRESHOLD:
            first = model.parts[g].structure.first_cut[a]
            theta[k] = model.parts[g].structure.edges[first + int(link.right[1:]) - 1]
    return theta


def _principal_axes(model: StructuralModel, g: int, cov: np.ndarray) -> tuple[np.ndarray, ...]:
    """Standardised loadings and residual variances, with each factor as its items' first axis.

    The axis gives every loading its sign, so a reverse-keyed marker starts on the right side.
    """
    table, size = model.table, len(model.table.position)
    weights = np.eye(size, model.p)  # of the columns, in each variable's stand-in
    loadings, variances = np.zeros((size, size)), np.r_[cov.diagonal(), np.ones(size - model.p)]
    rows_of: dict[int, list[int]] = {}
    for row, (link, group, _) in enumerate(table.entries):
        if group == g and link.operator is Operator.LOADING:
            rows_of.setdefault(model.places(link)[1], []).append(row)
    items_of = {
        factor: [model.places(table.entries[row].link)[0] for row in rows]
        for factor, rows in rows_of.items()
    }
    for factor in sorted(items_of, key=lambda factor: max(items_of[factor]) >= model.p):
        rows, items = rows_of[factor], items_of[factor]
        values, vectors = np.linalg.eigh(weights[items] @ cov @ weights[items].T)
        axis = vectors[:, -1] * np.sqrt(0.7 * max(values[-1], 0.01))
        fixed = np.where(table.is_free[rows], 0.0, table.fixed[rows] / model.entry_units[rows])
        sd = (axis @ fixed) / (fixed @ fixed) if fixed.any() else np.copysign(1.0, axis[0])
        sd = np.copysign(max(abs(sd), 0.1), sd)
        loadings[items, factor], variances[factor] = axis / sd, sd**2
        weights[factor] = sd * (axis @ weights[items]) / max(axis @ axis, 0.01)
    variances[[item for items in items_of.values() for item in items]] /= 2
    return loadings, variances
