"""A chain's columns of numbers, for the methods that stand beside its posterior."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from bayes_missing.errors import DataError
from bayes_missing.factored.model import FactoredModel
from bayes_missing.inference.companion import Companion
from bayes_missing.inference.imputation import as_scores
from bayes_missing.inference.protocol import Unavailable
from bayes_missing.model.problem import Problem
from bayes_missing.preparation.assemble import as_recorded


class ChainCompanion(Companion):
    @cached_property
    def ml(self) -> Unavailable:
        return Unavailable("FIML has no form for an outcome model or a nominal column.")


def numbers_of(model: FactoredModel) -> Problem:
    """Keep the columns that are not nominal, with each category as its score."""
    problem = model.problem
    kept = np.flatnonzero([not variable.is_unordered for variable in model.variables])
    if not len(kept):
        raise DataError("Every modelled column is nominal. fit.means() has their shares.")
    table = replace(
        problem.table,
        columns=tuple(problem.columns[j] for j in kept),
        values=as_scores(problem, problem.table.values)[:, kept],
    )
    return as_recorded(table, replace(problem.spec, outcomes=()))
