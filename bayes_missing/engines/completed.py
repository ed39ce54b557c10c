"""Any fit's plain completions, as the methods that stand beside it read the table."""

from collections.abc import Iterator

import numpy as np

from bayes_missing.imputation.models import own_completions
from bayes_missing.inference.fitted import Fitted
from bayes_missing.inference.imputation import as_scores
from bayes_missing.runtime.seeds import Stream


def completed_numbers(core: Fitted, most: int) -> Iterator[np.ndarray]:
    """Complete the table of `core.companion` under at most so many draws, from the fit's seed."""
    whole, numbers, parts = core.problem, core.companion.problem, core.by_group or [core]
    models = own_completions(core)
    count = min(most, *(model.size for model in models))
    by_part = [
        model.tables(count, part.generator(Stream.IMPUTATION))
        for model, part in zip(models, parts, strict=True)
    ]
    places = list(whole.group_rows.values()) or [np.arange(whole.rows)]
    for tables in zip(*by_part, strict=True):
        values = np.empty_like(whole.table.values)
        for rows, part, table in zip(places, parts, tables, strict=True):
            values[rows] = table
            # A group codes only the categories that it has.
            for name, levels in part.problem.table.levels.items():
                j, codes = whole.columns.index(name), [*map(whole.table.levels[name].index, levels)]
                values[rows, j] = np.take(codes, table[:, j].astype(int))
        kept = [whole.columns.index(name) for name in numbers.columns]
        yield np.where(numbers.discrete, values[:, kept], as_scores(whole, values)[:, kept])
