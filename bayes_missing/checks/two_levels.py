"""The warnings that a two-level result carries."""

from collections.abc import Hashable
from itertools import combinations

import numpy as np

from bayes_missing.errors import IdentificationWarning
from bayes_missing.inference.protocol import Unavailable
from bayes_missing.model.moments import pair_correlations
from bayes_missing.multilevel.estimate import TwoLevelEstimate
from bayes_missing.multilevel.posterior import TwoLevelPosterior
from bayes_missing.wording import joined, listed, quoted


def for_estimate(result: TwoLevelEstimate) -> list[Warning]:
    notes = list(result.problem.table.notes)
    if result.proper.is_interior:
        return notes
    if result.maximum.is_interior:
        text = (
            "The correlations between clusters are each possible, but together they are no "
            "correlation matrix: the clusters are too few, or differ too little, to tell so many "
            "columns apart. A regression between clusters on such a set of columns uses the best "
            "proper matrix. The posterior of bm.fit has no such fault."
        )
    else:
        text = (
            f"{_boundary(result)} This is the boundary of what is possible: an estimate that lies "
            "on it has no standard error, and those near it are rough. The posterior of bm.fit "
            "has an interval for each."
        )
    return [*notes, IdentificationWarning(text, code="boundary")]


def for_posterior(result: TwoLevelPosterior) -> list[Warning]:
    problem = result.problem
    notes = list(problem.table.notes)
    ml = result.companion.plain_ml
    if isinstance(ml, Unavailable):
        if problem.spec.robust:
            text = (
                "No interval was widened for the shape of the data, since FIML, whose scores would "
                "show it, has no answer for so many columns in these rows and clusters."
            )
            notes.append(IdentificationWarning(text))
    elif names := _without_variance(ml):
        text = (
            f"The likelihood is highest where the between variance of {listed(names)} is 0. The "
            "posterior cannot reach 0, so read its ICC as an upper limit, and its correlations "
            "between clusters as mostly the prior's."
        )
        notes.append(IdentificationWarning(text, code="boundary"))
    return notes


def _without_variance(result: TwoLevelEstimate) -> list[Hashable]:
    variances = result.maximum.components.between.diagonal()
    return [result.problem.columns[j] for j in np.flatnonzero(variances == 0)]


def _boundary(result: TwoLevelEstimate) -> str:
    sentences = []
    if names := _without_variance(result):
        sentences.append(f"The between variance of {listed(names)} is estimated at 0.")
    with np.errstate(all="ignore"):
        is_perfect = np.abs(pair_correlations(result.maximum.components.between)) > 1 - 1e-9
    pairs = zip(combinations(result.problem.columns, 2), is_perfect, strict=True)
    if perfect := [f"{quoted(a)} with {quoted(b)}" for (a, b), is_one in pairs if is_one]:
        sentences.append(
            f"Between clusters, the correlation of {joined(perfect, 5)} is estimated at ±1: given "
            "one, the other has a between variance of 0."
        )
    return " ".join(sentences) or (
        "The between variance of a combination of the columns is estimated at 0."
    )
