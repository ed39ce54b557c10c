"""`Nominal`: categories without an order."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayes_missing.arguments import as_names
from bayes_missing.errors import DataError
from bayes_missing.model.column_type import ColumnType
from bayes_missing.registry import Flag, register
from bayes_missing.table.categories import Categories
from bayes_missing.table.table import Table
from bayes_missing.table.typed import Names
from bayes_missing.wording import joined, listed, quoted


@register
@dataclass(frozen=True)
class Nominal(ColumnType):
    """Unordered categories, modelled by a multinomial logit that treats them all alike.

    Parameters
    ----------
    levels : list, optional
        The categories, in the order of the tables. By default those of a pandas categorical, or
        else sorted. Any that never occurs is left out.
    reference : optional
        The category with which a regression compares the others. By default the first.
    """

    levels: Sequence[Hashable] | None = None
    reference: Hashable | None = None

    key = "nominal"
    flags = (Flag("nominal", "A,B", "Unordered columns, or A=level for its reference level."),)
    is_cut_from_normal = False

    def __post_init__(self) -> None:
        if self.levels is not None:
            object.__setattr__(self, "levels", as_names(self.levels))

    @property
    def categories(self) -> Categories:
        return Categories(self.levels, is_ordered=False)

    def resolve(self, table: Table, name: Hashable) -> Self:
        codes, declared = table.values[:, table.columns.index(name)], table.levels[name]
        counts = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(declared))
        if lone := [level for level, count in zip(declared, counts, strict=True) if count == 1]:
            raise DataError(
                f"Column {quoted(name)} has {listed(lone)} in only one row, too few to learn "
                "anything of that category. Correct it if it is a misspelling, merge it with "
                "another category, or make it missing."
            )
        levels = [level for level, count in zip(declared, counts, strict=True) if count]
        reference = levels[0] if self.reference is None else self.reference
        if reference not in levels:
            raise DataError(
                f"The reference {quoted(reference)} does not occur in column {quoted(name)}. Its "
                f"categories are {listed(levels)}."
            )
        return replace(self, levels=levels, reference=reference)

    def scores(self) -> np.ndarray:
        """Positions, which only tell the categories apart."""
        return np.arange(float(len(self.levels or ())))

    def describe(self) -> str:
        return f"nominal ({joined(self.levels or ())}; the reference is {self.reference})"

    @classmethod
    def from_cli(cls, names: Names, text: str) -> list[tuple[Hashable, Self]]:
        if parts := names.assignment(text):
            name, _, reference = parts
            return [(name, cls(reference=names.value(name, reference)))]
        return super().from_cli(names, text)
