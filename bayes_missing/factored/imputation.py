"""Completed tables and the posterior of each cell, from the completions that the sampler kept."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_missing.arguments import require_count
from bayes_missing.errors import DataError
from bayes_missing.factored import families
from bayes_missing.factored.posterior import FactoredPosterior
from bayes_missing.inference.filling import assumed_gaps, finished
from bayes_missing.inference.finishing import Finisher, Imputations
from bayes_missing.inference.imputation import plain_two_values
from bayes_missing.inference.summaries import describe_draws
from bayes_missing.model.labels import column_index
from bayes_missing.runtime.seeds import Stream


def impute(posterior: FactoredPosterior, m: int, seed: int, **arguments: Any) -> Imputations:
    """`arguments` are `method`, `bounds` and `derived`. The warnings are not yet issued."""
    problem, kept = posterior.problem, len(posterior.cells)
    require_count("m", m, 1)
    if m > kept:
        raise DataError(
            f"`m` is {m}, but the fit kept only {kept} completed tables. Ask for fewer, or fit "
            "with more `draws` or `chains`."
        )
    # A normal outcome may have only two values, as in a linear probability model.
    pairs = {j: pair for j in range(problem.p) if (pair := plain_two_values(problem, j))}
    if isinstance(bounds := arguments.get("bounds"), Mapping | None):
        # A count with few distinct values is no rating, whose highest one would be a ceiling.
        counts = (each for each in posterior.model.variables if each.family == families.POISSON)
        unbounded = {each.name: (0, None) for each in counts if each.position not in pairs}
        arguments["bounds"] = unbounded | dict(bounds or {})
    finisher = Finisher.of(problem, **arguments)
    if finisher.method == "match":
        raise DataError(
            f'method="match" cannot be combined with {problem.spec.factored_part}: donors would '
            'undo what that model knows. "auto" keeps its draws within each column\'s limits.'
        )
    rng = np.random.default_rng(posterior.stream(Stream.IMPUTATION, seed))
    places = ((np.arange(m) + rng.random()) * kept / m).astype(int)
    assumed = assumed_gaps(problem)

    def completed(place: int) -> np.ndarray:
        values = problem.table.values.copy()
        values.T[posterior.model.gaps] = posterior.cells[place]
        for j, (low, high) in pairs.items():
            values[:, j] = np.where(rng.uniform(low, high, len(values)) < values[:, j], high, low)
        return values

    frames = finished(problem, map(completed, places), m, lambda each: finisher(each, rng, assumed))
    return finisher.imputations(frames)


def describe_missing(posterior: FactoredPosterior, prob: float) -> pd.DataFrame:
    """A row per missing cell, in the order of the table."""
    problem, (columns, rows) = posterior.problem, posterior.model.gaps
    scores = posterior.cells.copy()
    likeliest, chance = np.full(len(rows), None, object), np.full(len(rows), np.nan)
    for variable in posterior.model.variables:
        if variable.levels and (own := columns == variable.position).any():
            codes = scores[:, own].astype(int)
            shares = np.array([(codes == k).mean(axis=0) for k in range(len(variable.levels))])
            likeliest[own] = [variable.levels[k] for k in shares.argmax(axis=0)]
            chance[own] = shares.max(axis=0)
            scores[:, own] = np.array(variable.scores)[codes] if variable.scores else np.nan
    table = describe_draws(scores, prob).drop(columns="median")
    table.insert(0, "row", problem.table.frame.index.to_flat_index()[rows])
    table.insert(1, "column", column_index(problem.columns)[columns])
    if np.isfinite(chance).any():
        table = table.assign(likeliest=likeliest, chance=chance)
    return table.iloc[np.lexsort([columns, rows])].reset_index(drop=True)
