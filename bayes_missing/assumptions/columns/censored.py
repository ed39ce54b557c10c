"""`Censored`: a value at a bound stands for all that lie beyond."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayes_missing.assumptions.columns.bounded import Bounded
from bayes_missing.errors import DataError
from bayes_missing.model.column_type import Intervals
from bayes_missing.registry import Flag, register
from bayes_missing.table.table import Table

MOST_EM_STEPS = 5000


@register
@dataclass(frozen=True)
class Censored(Bounded):
    """A value at `lower` or `upper` means "this or beyond", as with a detection limit."""

    key = "censored"
    flags = (Flag("censored", "A=LO:HI", "Censored at bounds, as in pay=0:"),)

    def resolve(self, table: Table, name: Hashable) -> Self:
        super().resolve(table, name)
        (lower, upper), values = self.bounds, table.values[:, table.columns.index(name)]
        if not ((values > lower) & (values < upper)).any():
            raise DataError(
                f"Every value of column {name!r} is at a bound of {self!r}. Use bm.Binary() for it."
            )
        return self

    def intervals(self, values: np.ndarray) -> Intervals:
        lower, upper = self.bounds
        rows = (values == lower) | (values == upper)
        edges = np.array([-np.inf, lower, upper, np.inf])
        return Intervals(edges, rows, np.where(values[rows] == lower, 0, 2))

    def as_recorded(self, values: np.ndarray) -> np.ndarray:
        return values.clip(*self.bounds)

    def typical(self, values: np.ndarray) -> tuple[float, float]:
        """The column's own Tobit fit, by EM."""
        from scipy.special import erfcx

        seen = values[~np.isnan(values)]
        centre, scale = seen.mean(), seen.std()
        exact = (seen[~self.intervals(seen).rows] - centre) / scale
        sums = exact.sum(), exact @ exact
        tails = [
            (side, (bound - centre) / scale, count)
            for side, bound in zip((-1, 1), self.bounds, strict=True)
            if (count := np.count_nonzero(seen == bound))
        ]
        mean, sd = 0.0, 1.0
        for _ in range(MOST_EM_STEPS):
            total, squares = sums
            for side, bound, count in tails:
                mills = math.sqrt(2 / math.pi) / erfcx(side * (bound - mean) / sd / math.sqrt(2))
                excess = side * sd * mills
                total += count * (mean + excess)
                squares += count * (mean**2 + sd**2 + excess * (bound + mean))
            before = mean, sd
            mean = total / len(seen)
            sd = math.sqrt(squares / len(seen) - mean**2)
            if math.dist(before, (mean, sd)) < 1e-9:
                break
        return centre + scale * mean, scale * sd
