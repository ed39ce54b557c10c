"""What a trial's sweep varies and follows, in the forms that a `Sensitivity` describes."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NoReturn

from bayes_missing.errors import DataError
from bayes_missing.model.column_type import Types
from bayes_missing.model.mechanism import Mechanism, Offset
from bayes_missing.model.moments import Moments
from bayes_missing.targets.target import Target
from bayes_missing.wording import counted, format_given


@dataclass(frozen=True)
class ArmDelta(Mechanism):
    """A delta on the imputed outcomes of one arm."""

    column: Hashable
    arm: Hashable
    delta: Any
    cumulative: bool
    subjects: int  # how many it moves
    scale: str | None = None  # what it is added to, if not to the outcome itself

    parameter = "delta"

    def offset(self) -> Offset:
        return Offset(self.columns, self.delta)

    def describe_cells(self, rank: str = "a") -> str:
        return f"{self.column} of {counted(self.subjects, 'subject')} with an event in {self.arm}"

    @property
    def _moved(self) -> str:
        return f"the {f'{self.scale} of the ' if self.scale else ''}imputed {self.describe_cells()}"

    def describe(self, types: Types) -> str:
        growth = ", once more at each visit" if self.cumulative else ""
        return f"Added to {self._moved}, from the event on{growth}."

    def describe_point(self, value: float, types: Types, rank: str) -> str:
        growth = " a visit" if self.cumulative else ""
        return f"{format_given(value)}{growth} is added to {self._moved}"

    def describe_axis(self, types: Types, rank: str) -> tuple[str, str]:
        growth = ", once more at each visit" if self.cumulative else ""
        moved = self.scale or f"imputed {self.column}"
        reached = f"({counted(self.subjects, 'subject')} with an event{growth})"
        return f"Delta added to the {moved} in {self.arm}", reached


@dataclass(frozen=True)
class ResponseRate(Mechanism):
    """The chance that a subject of one arm responded, if their outcome is missing."""

    column: Hashable
    arm: Hashable
    rate: Any
    subjects: int  # how many lack the outcome

    parameter = "rate"

    def describe_cells(self, rank: str = "a") -> str:
        return f"response among {counted(self.subjects, 'subject')} with no outcome in {self.arm}"

    def describe(self, types: Types) -> str:
        return f"The chance of {self.describe_cells()}. At 0 each is a non-responder."

    def describe_range(self, span: str, types: Types, rank: str) -> str:
        return f"a chance of {self.describe_cells()} from {span}"

    def describe_point(self, value: float, types: Types, rank: str) -> str:
        return f"the chance of {self.describe_cells()} is {format_given(value)}"

    def describe_axis(self, types: Types, rank: str) -> tuple[str, str]:
        return f"Chance of response in {self.arm}", f"({self.subjects:,} with no outcome)"


@dataclass(frozen=True)
class DropoutSlope(Mechanism):
    """The slope of `Dropout`, in one arm or, with None, in all."""

    column: Hashable
    arm: Hashable | None
    slope: Any

    parameter = "slope"

    def describe_cells(self, rank: str = "a") -> str:
        return f"staying in {'the trial' if self.arm is None else self.arm}"

    def describe(self, types: Types) -> str:
        return (
            f"The probit of {self.describe_cells()} depends on the last observed {self.column} "
            "and, by this slope per observed SD, on the current one. Under a negative slope, high "
            "values leave."
        )

    def describe_axis(self, types: Types, rank: str) -> tuple[str, str]:
        return (
            f"Slope for {self.describe_cells()}, per observed SD of {self.column}",
            "(negative: high values leave)",
        )


@dataclass(frozen=True, eq=False, repr=False)
class ArmEffect(Target):
    """An arm's comparison with the reference at one visit. Only its trial can evaluate it."""

    arm: Hashable
    reference: Hashable
    outcome: Hashable
    visit: Hashable
    measure: str = "difference"
    is_ratio: bool = False

    @property
    def label(self) -> str:
        joint = "to" if self.is_ratio else "from"
        compared = f"{self.measure} of {self.arm} {joint} {self.reference}"
        return f"{compared} in {self.outcome} at visit {self.visit}"

    def positions(self, moments: Moments) -> NoReturn:
        raise DataError(f"The {self.label} is a row of the trial's `effects`, and no fit has it.")

    def evaluate(self, moments: Moments) -> NoReturn:
        self.positions(moments)
