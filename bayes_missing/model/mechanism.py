"""Why values are missing: what a mechanism must say, and the forms that the engines read.

A mechanism acts in one of three ways. An `Equation` and an `Offset` run on every engine. Anything
else is written in PyMC, in `Mechanism.declare`.
"""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from bayes_missing.arguments import grid_values, is_number
from bayes_missing.errors import DataError
from bayes_missing.model.column_type import Types, type_of
from bayes_missing.model.normal import Normal
from bayes_missing.registry import Flag, Kind
from bayes_missing.table import typed
from bayes_missing.table.row_masks import row_mask
from bayes_missing.table.table import Table
from bayes_missing.wording import format_given, joined


class Equation(NamedTuple):
    """A probit equation for whether `column` is observed, with the fields of `Selection`."""

    column: Hashable
    slope: Any
    predictors: Sequence[Hashable] = ()
    instruments: Sequence[Hashable] = ()
    waves: Sequence[Hashable] = ()  # under dropout: the one before `column`, and all after that
    where: Any = None  # a user can give these three to an outcome model alone
    group: str | None = None
    time: Hashable = None

    def outcomes(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """Which rows it applies to, and which rows are observed or, under dropout, stay."""
        names = self.waves or [self.column]
        seen = ~np.isnan(table.values[:, [table.columns.index(name) for name in names]])
        if not self.waves:
            return row_mask(self.where, table.frame), seen[:, 0]
        return seen.any(axis=1), seen[:, 1:].any(axis=1)


class Offset(NamedTuple):
    """The missing cells of `columns` lie `delta` from their MAR prediction, as in `Shift`."""

    columns: tuple[Hashable, ...]
    delta: Any
    where: Any = None


class Context(NamedTuple):
    """What a mechanism is checked against."""

    table: Table
    types: Types
    covariates: Sequence[Hashable]
    groups: Mapping[Hashable, np.ndarray] = {}  # the rows of each, in a fit with `group`
    has_outcome: bool = False
    has_random_effects: bool = False


class Mechanism(Kind):
    """The base of missingness mechanisms.

    A subclass has a field `column`, names the field that a sweep varies in `parameter`, and
    overrides `describe` and one of `equation`, `offset` and `declare`. If it acts on some rows
    only, it keeps them in a field `where`.
    """

    family: ClassVar[str] = "mechanism"
    parameter: ClassVar[str] = ""  # the field that holds what is assumed; 0 must be MAR
    model_name: ClassVar[str] = "model of the gaps"  # after "the slope of a"
    footnote: ClassVar[str] = ""  # said once after all the mechanisms of its kind

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """The columns whose gaps it explains."""
        column: Any = getattr(self, "column", [])
        return tuple(column) if isinstance(column, list) else (column,)

    @property
    def rows(self) -> Any:
        """Its field `where`, which chooses the rows that it acts on. None stands for all."""
        return getattr(self, "where", None)

    @property
    def unmodelled(self) -> tuple[Hashable, ...]:
        """Columns that it reads from the table, and that stay out of the model."""
        return ()

    def resolve(self, context: Context) -> Self:
        """Check the mechanism against the table, and fill in its defaults."""
        return self

    def equation(self) -> Equation | None:
        """Its probit selection equation, if it is one."""
        return None

    def offset(self) -> Offset | None:
        """How it moves missing cells after a MAR fit, if that is what it does."""
        return None

    def equations(self) -> list[Equation]:
        """All its equations. A mechanism of several gives the first as its `equation`."""
        return [equation] if (equation := self.equation()) else []

    def offsets(self) -> list[Offset]:
        """The same for its offsets, where its columns move by different amounts."""
        return [offset] if (offset := self.offset()) else []

    def declare(self, values: Mapping[Hashable, Any], seen: Mapping[Hashable, np.ndarray]) -> None:
        """Add variables and terms to the PyMC model in context.

        Parameters
        ----------
        values
            For each modelled column, a PyTensor vector with every row: the normal variable,
            standardised by the observed mean and SD, with the model's own values in the gaps.
        seen
            For each modelled column, where it is observed.
        """

    @property
    def needs_pymc(self) -> bool:
        """Whether it overrides `declare`, which no compiled sampler can follow."""
        return type(self).declare is not Mechanism.declare

    @property
    def value(self) -> Any:
        """What is assumed: a number, a `Normal`, or for a sweep a sequence or None."""
        return getattr(self, self.parameter) if self.parameter else 0.0

    @property
    def is_swept(self) -> bool:
        """Whether its value is left for a sweep to vary."""
        return self.value is None or np.ndim(self.value) > 0

    def with_value(self, value: float) -> Self:
        """The same mechanism at one point of a sweep."""
        return replace(self, **{self.parameter: value})  # type: ignore[type-var]

    def default_grid(self, sd: float, types: Types, ways: int) -> tuple[float, ...]:
        """The values to sweep, given its column's observed SD and how many are swept at once."""
        steps = 10 if ways == 1 else 4
        reach = 2 if type_of(types, self.columns[0]).is_discrete else 1
        return tuple(reach * k / steps for k in range(-steps, steps + 1))

    def describe(self, types: Types) -> str:
        """Whole sentences that say what it assumes."""
        return f"{type(self).__name__} for {joined(self.columns)}, with {self.describe_value()}."

    def describe_value(self) -> str:
        """Such as "a slope of 0.5"."""
        name, value = self.parameter, self.value
        if isinstance(value, Normal):
            mean, sd = format_given(value.mean), format_given(value.sd)
            return f"a {name} with a Normal({mean}, {sd}) prior"
        if is_number(value):
            return f"a {name} of {format_given(value)}"
        return f"a varying {name}" if self.is_swept else f"a freely estimated {name}"

    def describe_cells(self, rank: str = "a") -> str:
        """What it acts on. `rank`, such as "the first", tells two nameless groups apart."""
        return joined(self.columns)

    def describe_range(self, span: str, types: Types, rank: str) -> str:
        """A part of a sentence on a sweep over `span`, such as "-1 to 1"."""
        return f"{self.parameter}s of {span} for {self.describe_cells(rank)}"

    def describe_point(self, value: float, types: Types, rank: str) -> str:
        """A clause that follows "once", for a tipping point at `value`."""
        return f"the {self.parameter} for {self.describe_cells(rank)} is {format_given(value)}"

    def describe_axis(self, types: Types, rank: str) -> tuple[str, str]:
        """The two lines that label a sweep's axis."""
        return f"{self.parameter.capitalize()} for {self.describe_cells(rank)}", ""

    def assumes_same(self, other: "Mechanism") -> bool:
        """Whether the two make the same assumption of the same cells."""
        if type(self) is not type(other):
            return False
        mine, theirs = self.to_record(), other.to_record()
        names = mine.keys() - {"group"}  # which is only a label
        return all(np.array_equal(mine[name], theirs[name]) for name in names)

    def to_record(self) -> dict[str, Any]:
        """Its fields, with a `Normal` as its mean and SD."""
        record = super().to_record()
        if isinstance(self.value, Normal):
            record[self.parameter] = {"mean": self.value.mean, "sd": self.value.sd}
        return record

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        """The inverse of `to_record`."""
        if isinstance(value := record.get(cls.parameter), dict):
            record = record | {cls.parameter: Normal(**value)}
        return cls(**record)

    @classmethod
    def from_cli(cls, names: typed.Names, *texts: Any) -> Self:
        """From a text, or None, for each of its flags. By default: the column, then the value."""
        column, value = texts
        arguments = {"column": names.one(column), cls.parameter: read_value(value, cls.flags[1])}
        return cls(**arguments)


def equations_of(mechanisms: Sequence[Mechanism]) -> list[Equation]:
    return [equation for mechanism in mechanisms for equation in mechanism.equations()]


def offsets_of(mechanisms: Sequence[Mechanism]) -> list[Offset]:
    return [offset for mechanism in mechanisms for offset in mechanism.offsets()]


def settle_value(value: Any, name: str, also: str = "") -> Any:
    """A slope or delta as a float, a `Normal`, a tuple of floats or None."""
    if value is None or isinstance(value, Normal):
        return value
    if is_number(value):
        return float(value)
    values = grid_values(value, name)
    if not values or not all(map(is_number, values)):
        raise DataError(
            f"`{name}` must be a finite number, bm.Normal(mean, sd){also} or, for a sweep, "
            f"a sequence of numbers; got {value!r}."
        )
    return tuple(map(float, values))


def read_value(text: str | None, flag: Flag) -> float | Normal | list[float] | None:
    """A slope or delta as it was typed."""
    option = f"--{flag.name}"
    if text is None or text == "auto":
        return None
    if match := re.fullmatch(r"\s*normal\s*[(:]([^,]+),([^,)]+)\)?\s*", text, re.IGNORECASE):
        return Normal(typed.number(match[1], option), typed.number(match[2], option))
    values = typed.grid(text, option)
    return values if len(values) > 1 else values[0]
