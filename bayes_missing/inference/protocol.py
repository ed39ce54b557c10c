"""What every method of inference offers."""

from typing import NamedTuple, Protocol

import pandas as pd

from bayes_missing.targets.target import Target

COLUMNS = ["estimate", "se", "lower", "upper"]
TESTED = ["estimate", "se", "df", "lower", "upper", "p"]


class Inference(Protocol):
    """FIML, the posterior, pooled imputations and the deletion methods."""

    def summarise(self, target: Target, prob: float) -> pd.Series:
        """At least `COLUMNS`. NaN is a number that the data do not determine."""


class Unavailable(NamedTuple):
    """In place of a method that has no answer."""

    reason: str
