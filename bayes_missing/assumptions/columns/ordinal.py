"""`Ordinal`: ordered categories."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from bayes_missing.arguments import as_names
from bayes_missing.errors import DataError
from bayes_missing.model.column_type import ColumnType
from bayes_missing.registry import Flag, register
from bayes_missing.table.categories import Categories
from bayes_missing.table.table import Table
from bayes_missing.table.typed import Names, split
from bayes_missing.wording import format_given


@register
@dataclass(frozen=True)
class Ordinal(ColumnType):
    """Ordered categories, cut from a latent normal variable.

    Parameters
    ----------
    levels : list, optional
        The categories, lowest first, unused ones included. By default those of an ordered
        categorical, or the distinct numbers in the column.
    """

    levels: Sequence[Hashable] | None = None

    key = "ordinal"
    flags = (Flag("ordinal", "A,B", "Ordinal columns, or A=low,mid,high."),)
    mean_name: ClassVar[str] = "mean score"

    def __post_init__(self) -> None:
        if self.levels is not None:
            object.__setattr__(self, "levels", as_names(self.levels))

    @property
    def categories(self) -> Categories:
        return Categories(self.levels)

    def resolve(self, table: Table, name: Hashable) -> Self:
        levels, codes = table.levels[name], table.values[:, table.columns.index(name)]
        if len(table.columns) > 1 and np.nanmin(codes) == np.nanmax(codes):
            raise DataError(
                f"Column {name!r} is {levels[int(np.nanmin(codes))]!r} in every observed "
                "row, so its correlations cannot be estimated. Model it alone or leave it out."
            )
        return replace(self, levels=self.levels or levels)

    def scores(self) -> np.ndarray:
        """Each category's own number, or else 1, 2, 3, ..."""
        levels = np.asarray(self.levels)
        if levels.dtype.kind in "biuf":
            return levels.astype(float)
        return np.arange(1.0, len(levels) + 1)

    def describe(self) -> str:
        levels, scores = self.level_names(), list(map(format_given, self.scores()))
        scored = "" if scores == levels else f", scored {scores[0]} to {scores[-1]}"
        return f"{'binary' if len(levels) == 2 else 'ordinal'} ({' < '.join(levels)}{scored})"

    def level_names(self) -> list[str]:
        return [
            format_given(level) if isinstance(level, float) else str(level)
            for level in self.levels or ()
        ]

    @classmethod
    def from_cli(cls, names: Names, text: str) -> list[tuple[Hashable, Self]]:
        if parts := names.assignment(text):
            name, _, levels = parts
            return [(name, cls([names.value(name, level) for level in split(levels)]))]
        return super().from_cli(names, text)
