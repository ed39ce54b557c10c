"""Completed copies of the user's table, each column in its own type where that can hold them."""

from typing import Any

import numpy as np
import pandas as pd

from bayes_missing.inference.imputation import completed_values, plain_two_values
from bayes_missing.inference.posterior import Posterior
from bayes_missing.model.problem import Problem
from bayes_missing.runtime.progress import progress


def impute(result: Posterior, m: int, seed: int) -> list[pd.DataFrame]:
    problem, frames = result.problem, []
    source, gaps = problem.table.frame, np.isnan(problem.table.values)
    labels = list(source)
    fillers = {
        j: _Filler(problem, j, source.iloc[:, labels.index(problem.columns[j])])
        for j in np.flatnonzero(gaps.any(axis=0)).tolist()
    }
    with progress("Imputing", m) as advance:
        for values in completed_values(result, m, seed):
            frame = source.copy(deep=False)
            for j, filler in fillers.items():
                frame.isetitem(labels.index(problem.columns[j]), filler(values[:, j]))
            frames.append(frame)
            advance()
    return frames


class _Filler:
    """Puts completed values into a column, in its own type where that can hold them."""

    def __init__(self, problem: Problem, j: int, column: pd.Series) -> None:
        values = problem.table.values[:, j]
        self.column, self.gaps = column, np.isnan(values)
        self.values: np.ndarray = np.empty(0)
        self.labels = None
        if levels := problem.table.levels.get(problem.columns[j]):
            self.values = np.arange(len(levels))
            if isinstance(column.dtype, pd.CategoricalDtype):
                unseen = [level for level in levels if level not in column.cat.categories]
                self.column = column.cat.add_categories(unseen)
            self.labels = pd.Series(levels, dtype=self.column.dtype).array
        elif pair := plain_two_values(problem, j):
            self.values = np.array(pair)
            self.labels = column.array.take([int(np.argmax(values == value)) for value in pair])

    def __call__(self, values: np.ndarray) -> pd.api.extensions.ExtensionArray:
        dtype: Any = self.column.dtype
        if self.labels is not None:
            filled = self.column.array.copy()
            filled[self.gaps] = self.labels.take(np.searchsorted(self.values, values[self.gaps]))
            return filled
        if pd.api.types.is_float_dtype(dtype):
            return pd.array(values, dtype)
        return pd.array(values, "float64" if isinstance(dtype, np.dtype) else "Float64")
