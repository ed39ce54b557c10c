"""`Shift`: missing values lie a stated distance from their MAR prediction."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from bayes_missing.arguments import is_number
from bayes_missing.errors import DataError
from bayes_missing.model.column_type import Types, type_of
from bayes_missing.model.mechanism import Context, Mechanism, Offset, read_value, settle_value
from bayes_missing.model.normal import Normal
from bayes_missing.registry import Flag, register
from bayes_missing.table.row_masks import RowCount, count_rows, name_rows, row_mask
from bayes_missing.table.typed import Names
from bayes_missing.wording import distance_from_mar, format_given, joined, require_columns


@register
@dataclass(frozen=True, eq=False)
class Shift(Mechanism):
    """A pattern-mixture model: missing values lie `delta` from their MAR prediction.

    Parameters
    ----------
    column
        The column whose missing cells move, or a list of columns that move together.
    delta : float or Normal
        In the column's units, or latent SDs for a binary or ordinal column. With an `outcome`, it
        is the log of what multiplies a category's odds over the one below it, or a count's rate.
        It is a distance from the MAR prediction, not from the observed mean. `sensitivity` takes a
        sequence.
    where : boolean Series or array, or a function that returns one, optional
        The rows to shift, such as ``df["arm"] == 1`` or ``lambda rows: rows["arm"] == 1``. By
        default all.
    group : str, optional
        What to call those rows in results. A `where` such as the first above names itself.
    multiples : dict, optional
        For a delta that grows over waves, what each column's is multiplied by, such as
        ``{"y2": 1, "y3": 2}``. A column that it leaves out has 1.
    """

    column: Hashable | list[Hashable]
    delta: float | Normal | Sequence[float] | None = None
    where: Any = field(default=None, repr=False)
    group: str | None = field(default=None, repr=False)
    multiples: Mapping[Hashable, float] | None = field(default=None, repr=False, kw_only=True)

    key = "shift"
    parameter = "delta"
    model_name = "pattern-mixture model"
    footnote = "A delta is a distance from the MAR prediction, not from the observed mean."
    flags = (
        Flag("shift", "A", "Move this column's missing values."),
        Flag(
            "delta",
            "X",
            "One per --shift: the distance from the MAR prediction, not from the observed mean. "
            "-5 or 'normal(-5,2)'; to sweep, -10,-5,0 or FROM:TO:STEP or auto.",
        ),
        Flag("where", "A=X", "One per --shift: its rows, as in arm=1, or all."),
    )

    def __post_init__(self) -> None:
        object.__setattr__(self, "delta", settle_value(self.delta, "delta"))
        if self.multiples is None:
            return
        if not (
            isinstance(self.multiples, Mapping) and all(map(is_number, self.multiples.values()))
        ):
            raise DataError('`multiples` maps columns to numbers, such as {"y2": 1, "y3": 2}.')
        if isinstance(self.delta, Normal):
            raise DataError(
                "A delta with `multiples` takes no prior. Sweep it with bm.sensitivity."
            )

    def resolve(self, context: Context) -> Self:
        frame = context.table.frame
        # One group's shift may have lost a column, in which that group has no gaps.
        known = context.table.columns if self.where is not None else self.columns
        require_columns(known, self.multiples or (), "In `multiples`, the shifted column")
        is_level = self.group is not None and str(self.group) in map(str, context.groups)
        if is_level and self.where is None:
            raise DataError(
                f"A Shift's `group` is only a label, so `group={self.group!r}` would move the gaps "
                "of every group. Choose the rows with `where`, as in "
                f"`where=df[...] == {self.group!r}`."
            )
        rows = row_mask(self.where, frame)
        return replace(self, where=rows, group=self.group or name_rows(self.where, rows, frame))

    def offset(self) -> Offset:
        return Offset(self.columns, self.delta, self.where)

    def offsets(self) -> list[Offset]:
        if self.multiples is None:
            return [self.offset()]
        delta, found = self.delta, []
        for name in self.columns:
            moved = delta * self.multiples.get(name, 1) if isinstance(delta, float) else delta
            found.append(Offset((name,), moved, self.where))
        return found

    def default_grid(self, sd: float, types: Types, ways: int) -> tuple[float, ...]:
        """Round values, to at least 2 SDs on each side of MAR."""
        power = 10.0 ** math.floor(math.log10(sd / 5))
        step = next(power * size for size in (1, 2, 2.5, 5, 10) if power * size >= sd / 5)
        return tuple(float(f"{k * step:.6g}") for k in range(-10, 11))

    def describe(self, types: Types) -> str:
        return (
            f"Shift (pattern mixture): the missing values of {self.describe_cells()} move by "
            f"{self.describe_value()}, in the column's {self._units(types)}."
        )

    def describe_cells(self, rank: str = "a") -> str:
        names = joined(self.columns)
        if self.multiples is not None:
            times = joined(format_given(self.multiples.get(name, 1)) for name in self.columns)
            names += f" (with the delta times {times})"
        if self.where is None:
            return names
        chosen, rows = count_rows(self.where)
        if chosen == rows:
            return names
        if self.group:
            return f"{names} where {self.group}"
        return f"{names} in {rank} group of {chosen:,} of the {rows:,} rows"

    def describe_range(self, span: str, types: Types, rank: str) -> str:
        cells = self.describe_cells(rank)
        return f"deltas of {span} {self._units(types)} in the missing values of {cells}"

    def describe_point(self, value: float, types: Types, rank: str) -> str:
        distance = distance_from_mar(value, self._units(types))
        return f"the missing values of {self.describe_cells(rank)} lie {distance}"

    def describe_axis(self, types: Types, rank: str) -> tuple[str, str]:
        units = self._units(types).replace("units", "the data's units")
        return (
            f"Delta for missing {self.describe_cells(rank)}",
            f"(distance from the MAR prediction, in {units})",
        )

    def _units(self, types: Types) -> str:
        by_unit: dict[str, list[Hashable]] = {}
        for name in self.columns:
            by_unit.setdefault(type_of(types, name).delta_unit, []).append(name)
        if len(by_unit) == 1:
            return next(iter(by_unit))
        others = (
            f"{unit} for {joined(names)}" for unit, names in by_unit.items() if unit != "units"
        )
        return f"units ({'; '.join(others)})"

    def to_record(self) -> dict[str, Any]:
        record = super().to_record()
        if record.pop("multiples") is not None:
            record["multiples"] = [list(pair) for pair in dict(self.multiples or {}).items()]
        if isinstance(self.where, RowCount):
            record["where"] = list(self.where)
        return record

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        if "multiples" in record:
            record = record | {"multiples": dict(record["multiples"])}
        if isinstance(record["where"], list):
            record = record | {"where": RowCount(*record["where"])}
        return super().from_record(record)

    @classmethod
    def from_cli(cls, names: Names, *texts: Any) -> Self:
        column, delta, where = texts
        columns = names.many([column])
        group = None if where == "all" else where
        return cls(
            columns if len(columns) > 1 else columns[0],
            read_value(delta, cls.flags[1]),
            None if group is None else names.rule(group),
            group,
        )
