"""What the user assumes: the prior, the missingness mechanism and how columns are observed."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from bayes_missing.arguments import as_names, is_number
from bayes_missing.errors import DataError


def _require_positive(owner: object, *names: str) -> None:
    for name in names:
        value = getattr(owner, name)
        if not is_number(value) or value <= 0:
            raise DataError(
                f"{type(owner).__name__}'s `{name}` must be a positive number, not {value!r}."
            )


@dataclass(frozen=True)
class Prior:
    """The prior, on columns standardised by their observed mean and SD.

    Parameters
    ----------
    eta : float
        Correlations are LKJ(`eta`). 1 is uniform over correlation matrices; more shrinks to 0.
    mean_scale : float
        Means, and coefficients of covariates, are Normal(0, `mean_scale`).
    sd_scale : float
        SDs are HalfNormal(`sd_scale`).
    """

    eta: float = 1.0
    mean_scale: float = 10.0
    sd_scale: float = 2.5

    def __post_init__(self) -> None:
        _require_positive(self, "eta", "mean_scale", "sd_scale")


@dataclass(frozen=True)
class Normal:
    """A normal prior on a selection slope or on a shift."""

    mean: float
    sd: float

    def __post_init__(self) -> None:
        if not is_number(self.mean):
            raise DataError(f"Normal's `mean` must be a number, not {self.mean!r}.")
        _require_positive(self, "sd")


@dataclass(frozen=True)
class MAR:
    """Missing at random: whether a cell is missing depends only on observed values."""


@dataclass(frozen=True)
class Selection:
    """A probit selection model: the chance that a value is observed depends on the value.

    P(y is observed) = Φ(a + g·(predictors, instruments) + `slope` × (y − m) / s), with m and s
    the observed mean and SD of y.

    Parameters
    ----------
    column
        The column y.
    slope : float, Normal or "free"
        Negative when high values tend to go missing; 0 is MAR. `sensitivity` takes a sequence.
    predictors : list, optional
        Modelled columns or covariates in the equation. By default all the others, if complete.
    instruments : list, optional
        Complete columns that affect selection only, as in Heckman's model.
    """

    column: Hashable
    slope: float | Normal | Literal["free"] | Sequence[float] | None = None
    predictors: Sequence[Hashable] | None = None
    instruments: Sequence[Hashable] = ()

    def __post_init__(self) -> None:
        if self.predictors is not None:
            object.__setattr__(self, "predictors", as_names(self.predictors))
        instruments = () if self.instruments is None else as_names(self.instruments)
        object.__setattr__(self, "instruments", instruments)
        if not (isinstance(self.slope, str) and self.slope == "free"):
            object.__setattr__(self, "slope", _assumed(self.slope, "slope", ', "free"'))

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """The selected column, in the form of `Shift.columns`."""
        return (self.column,)


@dataclass(frozen=True, eq=False)
class Shift:
    """A pattern-mixture model: missing values lie `delta` from their MAR prediction.

    Parameters
    ----------
    column
        The column whose missing cells move, or a list of columns that move together.
    delta : float or Normal
        In the column's units (latent SDs for a binary or ordinal column). It is a distance from
        the MAR prediction, not from the observed mean. `sensitivity` takes a sequence.
    where : boolean Series or array, or a function that returns one, optional
        The rows to shift, such as ``df["arm"] == 1`` or ``lambda rows: rows["arm"] == 1``. By
        default all.
    group : str, optional
        What to call those rows in results. A `where` such as the first above names itself.
    """

    column: Hashable | list[Hashable]
    delta: float | Normal | Sequence[float] | None = None
    where: Any = field(default=None, repr=False)
    group: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "delta", _assumed(self.delta, "delta", ""))

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """The shifted columns."""
        return tuple(self.column) if isinstance(self.column, list) else (self.column,)


def _assumed(value: Any, name: str, also: str) -> float | Normal | tuple[float, ...] | None:
    if value is None or isinstance(value, Normal):
        return value
    if is_number(value):
        return float(value)
    values = as_names(value)
    if not values or not all(map(is_number, values)):
        raise DataError(
            f"`{name}` must be a finite number, bm.Normal(mean, sd){also} or, for a sweep, "
            f"a sequence of numbers; got {value!r}."
        )
    return tuple(float(each) for each in values)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Ordinal:
    """Ordered categories, cut from a latent normal variable.

    Parameters
    ----------
    levels : list, optional
        The categories, lowest first, unused ones included. By default those of an ordered
        categorical, or the distinct numbers in the column.
    """

    levels: Sequence[Hashable] | None = None

    def __post_init__(self) -> None:
        if self.levels is not None:
            object.__setattr__(self, "levels", as_names(self.levels))


@dataclass(frozen=True)
class Binary(Ordinal):
    """Two categories, cut from a latent normal variable. Its mean is the rate of the second.

    Parameters
    ----------
    levels : list of two, optional
        The category that counts as 0, then the one that counts as 1. By default in sorted order.
    """


@dataclass(frozen=True)
class _Bounded:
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


@dataclass(frozen=True)
class Censored(_Bounded):
    """A value at `lower` or `upper` means "this or beyond", as with a detection limit."""


@dataclass(frozen=True)
class Truncated(_Bounded):
    """Rows whose value lies outside `lower` and `upper` never entered the table."""


type Mechanism = MAR | Selection | Shift
type ColumnType = Binary | Ordinal | Censored | Truncated
