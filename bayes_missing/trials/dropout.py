"""`Dropout`: a selection model for leaving a trial, after Diggle and Kenward (1994)."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from bayes_missing.arguments import is_number
from bayes_missing.errors import DataError
from bayes_missing.wording import format_given, joined


@dataclass(frozen=True)
class Dropout:
    """A strategy for `trial`: staying depends on the last value and on the current, unseen one.

    For those still in the trial, P(seen at visit t) = Φ(a[arm, t] + g · y_last + `slope` ×
    (y_t − m) / s), where m and s are the mean and SD of all observed outcomes. A gap that a
    subject returns from is missing at random.

    Parameters
    ----------
    slope : float or dict
        Negative when high values leave; 0 is MAR. It is an assumption, which the data cannot
        supply. A dictionary gives a slope for each arm, and 0 to any arm that it leaves out.
    """

    slope: float | Mapping[Hashable, float]

    def __post_init__(self) -> None:
        slopes = self.slope.values() if isinstance(self.slope, Mapping) else [self.slope]
        if not all(map(is_number, slopes)):
            raise DataError(
                f"Dropout's `slope` must be a number, or one for each arm; got {self.slope!r}. To "
                "try several, use `sensitivity(slope=[...])` of the trial."
            )
        if isinstance(self.slope, Mapping):
            object.__setattr__(self, "slope", dict(self.slope))

    def describe_slope(self) -> str:
        """Such as "a slope of -0.5"."""
        if not isinstance(self.slope, Mapping):
            return f"a slope of {format_given(self.slope)}"
        slopes = joined(f"{format_given(value)} in {arm}" for arm, value in self.slope.items())
        return f"a slope of {slopes or 0}"
