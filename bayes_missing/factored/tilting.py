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
    rows: np.ndarray,
    j: int,
    delta: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Give variable j's new value in some rows of a completed table, under one draw."""
    if model.variables[j].levels:
        return _tilted_categories(model, draw, values, rows, j, delta, rng)
    k = model.equation_of[j]
    eta = model.linear_predictors(k, draw, values[:, rows])
    return model.equations[k].family.shifted(values[j, rows], eta, np.array(delta), rng)


def _tilted_categories(
    model: FactoredModel,
    draw: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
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
    # A cluster's cell lies in all of its rows, and an equation of the clusters counts one of them.
    of_row = model.levels[model.variables[j].level].of_row
    cells, first, cell_of = np.unique(of_row[rows], return_index=True, return_inverse=True)
    among = np.flatnonzero(np.isin(of_row, cells))
    codes, trial = np.arange(len(model.variables[j].levels)), values.take(among, 1)
    log_chances = np.zeros((len(codes), len(cells)))
    for k in involved:
        is_counted = np.isin(among, model.levels[model.equations[k].level].first_rows)
        for code in codes:
            trial[j] = code
            terms = model.log_density(k, draw, trial) * is_counted
            log_chances[code] += np.bincount(np.searchsorted(cells, of_row[among]), terms)
    before, after = (_cumulative(log_chances + tilt * codes[:, None]) for tilt in (0, delta))
    now, places = values[j, rows[first]].astype(int), np.arange(len(cells))
    quantiles = rng.uniform(np.where(now > 0, before[now - 1, places], 0), before[now, places])
    return np.asarray((quantiles > after[:-1]).sum(axis=0)[cell_of], float)


def _cumulative(log_chances: np.ndarray) -> np.ndarray:
    totals = np.exp(log_chances - log_chances.max(axis=0)).cumsum(axis=0)
    return totals / totals[-1]
