"""Notice a selection equation on what looks like one visit of a trial with dropout."""

import numpy as np

from bayes_missing.errors import AssumptionWarning
from bayes_missing.model.problem import Problem
from bayes_missing.wording import quoted

LEAST_GAPS = 5
NESTED = 0.9  # the share of one column's gaps that carry on into the other
MOST_BY_CHANCE = 0.5  # in a column with a greater share of gaps, those of any other may lie


def dropout_notes(problem: Problem) -> list[Warning]:
    if not problem.selections or any(equation.waves for equation in problem.selections):
        return []
    table = problem.table
    gaps = np.isnan(table.values)
    counts = gaps.sum(axis=0)
    for j in problem.structure.selected:
        shared = gaps[gaps[:, j]].sum(axis=0)
        fewer, more = np.minimum(counts, counts[j]), np.maximum(counts, counts[j])
        is_nested = (fewer >= LEAST_GAPS) & (fewer < more) & (shared >= NESTED * fewer)
        is_nested &= (more <= MOST_BY_CHANCE * len(gaps)) | (shared == fewer)
        if is_nested.any():
            other = table.columns[int(is_nested.argmax())]
            text = (
                f"The gaps of {quoted(table.columns[j])} and {quoted(other)} are nested, as with "
                "dropout. A Selection treats someone who has already left as choosing again at "
                "each visit. If these are visits, use bm.trial with strategy=bm.Dropout(slope=...)."
            )
            return [AssumptionWarning(text, code="monotone_selection")]
    return []
