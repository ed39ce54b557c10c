"""`Truncated`: rows beyond the bounds are absent."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayes_missing.assumptions.columns.bounded import Bounded
from bayes_missing.errors import DataError
from bayes_missing.registry import Flag, register
from bayes_missing.table.table import Table
from bayes_missing.wording import cell


@register
@dataclass(frozen=True)
class Truncated(Bounded):
    """Rows whose value lies outside `lower` and `upper` never entered the table."""

    key = "truncated"
    flags = (Flag("truncated", "A=LO:HI", "Rows beyond the bounds are absent."),)

    @property
    def admitted(self) -> tuple[float, float]:
        return self.bounds

    def resolve(self, table: Table, name: Hashable) -> Self:
        super().resolve(table, name)
        if (gaps := np.isnan(table.values[:, table.columns.index(name)])).any():
            raise DataError(
                f"{cell(table.frame[name], int(gaps.argmax()))}, a gap in a truncated column. "
                "Truncation means that rows outside the bounds are absent. If they are present "
                "with this value missing, fill in the bound and use bm.Censored."
            )
        return self

    def describe(self) -> str:
        return f"{super().describe()} (rows beyond are absent)"
