"""Rough values of everything unknown, from which chains start and priors take their scales."""

import numpy as np
from scipy.special import ndtr, ndtri

from bayes_missing.factored.model import FactoredModel, hot_deck

LEAST_SPREAD = 0.05  # of latent cluster means, so that their SD does not start at 0


def normal_between(lower: np.ndarray, upper: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw standard normal values within intervals, or just past an edge that lies far out."""
    drawn = ndtri(rng.uniform(ndtr(lower), ndtr(upper)))
    margin = np.minimum(upper - lower, 1) * 1e-3
    near = np.where(lower > 0, lower + margin, upper - margin)
    return np.where((lower < drawn) & (drawn < upper), drawn, near)


def rough_values(model: FactoredModel, rng: np.random.Generator) -> np.ndarray:
    """Return the model's `values` with nothing unknown, and every random effect at 0."""
    values, count = np.nan_to_num(model.values), len(model.variables)
    values[:count] = hot_deck(model.values[:count], model.problem.is_counted, rng)
    for j, (edges, lower) in model.bounds.items():
        drawn = normal_between(edges[lower.clip(0)], edges[lower.clip(0) + 1], rng)
        values[j] = np.where(
            lower >= 0, drawn, values[j] if j < count else rng.normal(size=len(lower))
        )
    for j, added in enumerate(model.added, model.first_added):
        if added.mean_of is not None:
            noise = LEAST_SPREAD * rng.normal(size=model.problem.rows)
            values[j] = model.levels[added.level].means(values[added.mean_of]) + noise
    for j, level in enumerate(model.level_of):
        if level:
            values[j] = values[j, model.levels[level].first_rows][model.levels[level].of_row]
    return values
