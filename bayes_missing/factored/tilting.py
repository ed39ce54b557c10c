"""A Shift of cells that cannot be added to: categories and counts.

Each new value keeps the quantile that the old one had, so a delta of 0 changes nothing and a sweep
is smooth.
"""

import numpy as np

from bayes_missing.factored import trees
from bayes_missing.factored.model import FactoredModel


def tilted(
    model: FactoredModel,
    draw: np.ndarray,
    values: np.ndarray,
    j: int,
    delta: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Give variable j's new value in some completed rows, under one draw of the parameters."""
    if model.variables[j].levels:
        return _tilted_categories(model, draw, values, j, delta, rng)
    k = next(k for k, equation in enumerate(model.equations) if equation.response == j)
    eta = model.linear_predictors(k, draw, values)
    return model.equations[k].family.shifted(values[j], eta, np.array(delta), rng)


def _tilted_categories(
    model: FactoredModel,
    draw: np.ndarray,
    values: np.ndarray,
    j: int,
    delta: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Multiply the odds of each category over the one below it by exp(delta), given the row."""
    involved = [
        k
        for k, equation in enumerate(model.equations)
        if equation.response == j
        or any(j in trees.positions_in(model.features[f].tree) for f in equation.features)
    ]
    codes, trial = np.arange(len(model.variables[j].levels)), values.copy()
    log_chances = np.zeros((len(codes), values.shape[1]))
    for code in codes:
        trial[j] = code
        log_chances[code] = sum(model.log_density(k, draw, trial) for k in involved)
    before, after = (_cumulative(log_chances + tilt * codes[:, None]) for tilt in (0, delta))
    now, rows = values[j].astype(int), np.arange(values.shape[1])
    quantiles = rng.uniform(np.where(now > 0, before[now - 1, rows], 0), before[now, rows])
    return (quantiles > after[:-1]).sum(axis=0).astype(float)


def _cumulative(log_chances: np.ndarray) -> np.ndarray:
    totals = np.exp(log_chances - log_chances.max(axis=0)).cumsum(axis=0)
    return totals / totals[-1]
