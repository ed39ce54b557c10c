"""`Normal`: doubt about a number that is assumed."""

from dataclasses import dataclass

from bayes_missing.arguments import is_number, require_positive
from bayes_missing.errors import DataError


@dataclass(frozen=True)
class Normal:
    """A normal prior on a selection slope or on a shift."""

    mean: float
    sd: float

    def __post_init__(self) -> None:
        if not is_number(self.mean):
            raise DataError(f"Normal's `mean` must be a number, not {self.mean!r}.")
        require_positive(self, "sd")
