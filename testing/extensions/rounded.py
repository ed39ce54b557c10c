"""A column type: values that were rounded to a multiple of `step`."""

from dataclasses import dataclass

import numpy as np

import bayes_missing as bm


@bm.register
@dataclass(frozen=True)
class Rounded(bm.ColumnType):
    step: float = 1.0

    key = "rounded"
    flags = (bm.Flag("rounded", "A,B", "Columns rounded to whole numbers."),)

    def intervals(self, values: np.ndarray) -> bm.Intervals:
        seen = ~np.isnan(values)
        steps = np.round(values[seen] / self.step).astype(int)
        edges = (np.arange(steps.min(), steps.max() + 2) - 0.5) * self.step
        return bm.Intervals(edges, seen, steps - steps.min())

    def as_recorded(self, values: np.ndarray) -> np.ndarray:
        return np.round(values / self.step) * self.step

    def describe(self) -> str:
        return f"rounded to a multiple of {self.step:g}"
