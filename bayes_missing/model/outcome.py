"""`Outcome`: the regression that an analysis is about."""

from dataclasses import dataclass
from typing import Literal

from bayes_missing.errors import DataError

FAMILY_NAMES = {"normal": "linear", "logit": "logistic", "poisson": "Poisson"}


@dataclass(frozen=True)
class Outcome:
    """A regression that is fitted, and imputed from, together with a model of its predictors.

    Parameters
    ----------
    formula : str
        Such as ``"y ~ x * z + I(x**2) + log(income) + region"``. It is parsed and never run.
    family : {"normal", "logit", "poisson"}
        For a continuous outcome, one with two categories, or a count.
    """

    formula: str
    family: Literal["normal", "logit", "poisson"] = "normal"

    def __post_init__(self) -> None:
        if not isinstance(self.formula, str) or "~" not in self.formula:
            raise DataError(f'A formula looks like "y ~ x * z"; got {self.formula!r}.')
        if not isinstance(self.family, str) or self.family not in FAMILY_NAMES:
            raise DataError(
                f'`family` must be "normal", "logit" or "poisson", not {self.family!r}.'
            )

    def describe(self) -> str:
        """Its name in a sentence."""
        return f"{FAMILY_NAMES[self.family]} regression {self.formula}"


def settle_outcome(outcome: Outcome | str | None) -> Outcome | None:
    if not isinstance(outcome, Outcome | str | None):
        raise DataError(f"`outcome` must be a formula or a bm.Outcome(...), not {outcome!r}.")
    return Outcome(outcome) if isinstance(outcome, str) else outcome
