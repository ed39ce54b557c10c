"""From completed numbers to the user's own table: its types, its scales and derived columns."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_missing.arguments import is_number
from bayes_missing.assumptions import Nominal
from bayes_missing.inference.imputation import plain_two_values
from bayes_missing.model.problem import Problem
from bayes_missing.table.derived import as_floats, computed, parse_derived


class TableWriter:
    """Makes copies of one table, in which the cells `is_drawn` are replaced."""

    def __init__(
        self, problem: Problem, is_drawn: np.ndarray, derived: Mapping[Hashable, str] | None = None
    ) -> None:
        self.problem, self.frame = problem, problem.table.frame
        labels = list(self.frame)
        self.fillers = {
            j: _Filler(problem, j, labels.index(problem.columns[j]), is_drawn[:, j])
            for j in np.flatnonzero(is_drawn.any(axis=0)).tolist()
        }
        self.scores: dict[Hashable, dict[Hashable, float]] = {}
        for j, name in enumerate(problem.columns):
            levels = problem.table.levels.get(name)
            # Unordered words have no number that does not depend on their order.
            is_words = isinstance(problem.kinds[j], Nominal) and not all(
                map(is_number, levels or ())
            )
            if levels and not is_words:
                self.scores[name] = _scores_by_category(problem, j)
        scales = tuple(problem.spec.scales)
        given = {} if derived is None else derived
        self.derived = parse_derived(given, self.frame, self.scores, scales)

    def filled(self, values: np.ndarray) -> pd.DataFrame:
        """Return the table with the modelled columns `values`."""
        frame = self.frame.copy(deep=False)
        for j, filler in self.fillers.items():
            frame.isetitem(filler.position, filler(values[:, j]))
        return frame

    def with_scales(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A score is missing wherever one of its items is."""
        frame = frame.copy(deep=False)
        for name, scale in self.problem.spec.scales.items():
            answers = {item: as_floats(frame, item, self.scores) for item in scale.items}
            frame[name] = scale.score(answers)
        return frame

    def with_new_columns(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame = self.with_scales(frame)
        for name, expression in self.derived.items():
            kept = np.full(len(frame), np.nan)
            if name in self.frame:
                kept = as_floats(self.frame, name, {})
            frame[name] = computed(name, expression, frame, kept, self.scores)
        return frame


def _scores_by_category(problem: Problem, j: int) -> dict[Hashable, float]:
    """Include a number that only rows of weight 0 have, though the model does not know it."""
    name = problem.columns[j]
    uncounted = problem.table.frame[name][~problem.is_counted].dropna().unique()
    scores = dict(zip(problem.table.levels[name], problem.scores(j), strict=True))
    return {value: float(value) for value in uncounted if is_number(value)} | scores


class _Filler:
    """Puts completed values into a column, in its own type where that can hold them."""

    def __init__(self, problem: Problem, j: int, position: int, is_drawn: np.ndarray) -> None:
        self.position, self.is_drawn = position, is_drawn
        self.column = column = problem.table.frame.iloc[:, position]
        self.recorded = problem.table.values[:, j]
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
            counted = problem.table.counted_values[:, j]
            self.labels = column.array.take([int(np.argmax(counted == end)) for end in pair])

    def __call__(self, values: np.ndarray) -> pd.api.extensions.ExtensionArray:
        dtype: Any = self.column.dtype
        if self.labels is not None:
            filled, codes = self.column.array.copy(), np.searchsorted(self.values, values)
            filled[self.is_drawn] = self.labels.take(codes[self.is_drawn])
            return filled
        values = np.where(self.is_drawn, values, self.recorded)
        if pd.api.types.is_float_dtype(dtype):
            return pd.array(values, dtype)
        return pd.array(values, "float64" if isinstance(dtype, np.dtype) else "Float64")
