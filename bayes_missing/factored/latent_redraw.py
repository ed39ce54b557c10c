"""The latent variable of a column whose missing categories a `Shift` has moved.

Adding δ to some cells leaves a mixture, whose covariances do not describe the categories: a cell
that was surely in the top one gains nothing. So the latent values are drawn again, from the probit
on the other columns that fits the shifted categories.
"""

from typing import NamedTuple

import numpy as np

from bayes_missing.factored import trees
from bayes_missing.factored.model import FactoredModel
from bayes_missing.factored.parts import Variable
from bayes_missing.factored.starts import normal_between
from bayes_missing.families import NO_KNOTS
from bayes_missing.families.cumulative import CumulativeProbit, thresholds
from bayes_missing.ml.newton import find_mode
from bayes_missing.table.expressions import Column, Node

PROBIT = CumulativeProbit()
PRIOR_SD = 2.5  # of each coefficient, which keeps it finite under separation


class ShiftedProbit(NamedTuple):
    """Fitted to one completed table, from which a Newton step reaches any other's."""

    model: FactoredModel
    variable: Variable
    coef: np.ndarray  # (linear predictor, regressor)
    root: np.ndarray  # of the covariance of the flattened coefficients

    @classmethod
    def of(cls, model: FactoredModel, variable: Variable, values: np.ndarray) -> "ShiftedProbit":
        design = _design(model, variable, values)
        is_free = np.zeros((len(variable.levels) - 1, len(design)), bool)
        is_free[0] = is_free[:, 0] = True
        basis, precision = (
            np.eye(is_free.size)[:, is_free.ravel()],
            np.eye(is_free.size) / PRIOR_SD**2,
        )
        response, weights = values[variable.position], model.problem.row_weights
        mode = find_mode(PROBIT, response, design, 0.0 * is_free, basis, precision, weights=weights)
        root = basis @ np.linalg.inv(np.linalg.cholesky(mode.information)).T
        return cls(model, variable, mode.coef, root)

    def redrawn(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        model, codes = self.model, values[self.variable.position]
        design = _design(model, self.variable, values)
        score = PROBIT.density_and_score(codes, self.coef @ design, NO_KNOTS)[1]
        gradient = (score * model.problem.row_weights) @ design.T - self.coef / PRIOR_SD**2
        step = self.root @ (self.root.T @ gradient.ravel() + rng.normal(size=self.root.shape[1]))
        eta = (self.coef + step.reshape(self.coef.shape)) @ design
        edges, rows = (
            np.pad(thresholds(eta), [(1, 1), (0, 0)], constant_values=(-np.inf, np.inf)),
            np.arange(len(codes)),
        )
        lower, upper = (edges[codes.astype(int) + k, rows] for k in (0, 1))
        latent, fixed = (
            eta[0] + normal_between(lower, upper, rng),
            model.thresholds_of(self.variable),
        )
        unit = np.ptp(fixed) / np.exp(eta[1:, 0]).sum() if len(fixed) > 1 else 1.0
        return np.asarray(fixed[0] + unit * latent)


def _design(model: FactoredModel, variable: Variable, values: np.ndarray) -> np.ndarray:
    """Return a constant and the other columns, standardised."""
    others: list[Node] = []
    for other in model.variables:
        if other.is_unordered:
            others += [trees.indicator(other.position, code) for code in other.contrasted]
        elif other is not variable:
            others.append(Column(other.position if other.latent is None else other.latent))
    design = trees.evaluated(others, values).reshape(len(others), values.shape[1])
    design = (design - design.mean(axis=1, keepdims=True)) / design.std(axis=1, keepdims=True)
    return np.vstack([np.ones(values.shape[1]), design])
