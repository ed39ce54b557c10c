"""What censored and truncated columns share: a lower bound, an upper one, or both."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayes_missing.arguments import is_number
from bayes_missing.errors import DataError
from bayes_missing.model.column_type import ColumnType
from bayes_missing.table.table import Table
from bayes_missing.table.typed import Names, number
from bayes_missing.wording import cell, format_given, joined


@dataclass(frozen=True)
class Bounded(ColumnType):
    lower: float | None = None
    upper: float | None = None

    def __post_init__(self) -> None:
        given = [bound for bound in (self.lower, self.upper) if bound is not None]
        if not given or not all(map(is_number, given)) or self.bounds[0] >= self.bounds[1]:
            raise DataError(
                f"{type(self).__name__} needs a finite `lower`, `upper` or both, with "
                f"lower < upper; got lower={self.lower!r}, upper={self.upper!r}."
            )

    @property
    def bounds(self) -> tuple[float, float]:
        """Both bounds, infinite where there is none."""
        return (
            -math.inf if self.lower is None else float(self.lower),
            math.inf if self.upper is None else float(self.upper),
        )

    def resolve(self, table: Table, name: Hashable) -> Self:
        (lower, upper), values = self.bounds, table.values[:, table.columns.index(name)]
        if (outside := (values < lower) | (values > upper)).any():
            raise DataError(
                f"{cell(table.frame[name], int(np.argmax(outside)))}, outside the bounds of "
                f"{self!r}. Correct the value or the bounds."
            )
        return self

    def describe(self) -> str:
        sides = {"below": self.lower, "above": self.upper}
        at = [f"{side} at {format_given(end)}" for side, end in sides.items() if end is not None]
        return f"{self.key} {joined(at)}"

    @classmethod
    def from_cli(cls, names: Names, text: str) -> list[tuple[Hashable, Self]]:
        flag, parts = f"--{cls.flags[0].name}", names.assignment(text)
        if not parts or parts[2].count(":") != 1:
            raise DataError(
                f"{flag} takes COLUMN=LOWER:UPPER, such as pay=0: or score=:100; got {text!r}."
            )
        ends = [number(end, flag) if end.strip() else None for end in parts[2].split(":")]
        return [(parts[0], cls(*ends))]
