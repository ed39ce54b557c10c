"""`Outcome`: the regression that an analysis is about."""

from dataclasses import dataclass

from bayes_missing.errors import DataError
from bayes_missing.families import Family, outcome_family


@dataclass(frozen=True)
class Outcome:
    """A regression that is fitted, and imputed from, together with a model of its predictors.

    Parameters
    ----------
    formula : str
        Such as ``"y ~ x * z + I(x**2) + log(income) + region"``. It is parsed and never run.
    family : str
        ``"normal"`` for a continuous outcome, ``"logit"`` for two categories, ``"poisson"`` or
        ``"negbin"`` for a count, or the key of a registered `Family`.
    """

    formula: str
    family: str = "normal"

    def __post_init__(self) -> None:
        if not isinstance(self.formula, str) or "~" not in self.formula:
            raise DataError(f'A formula looks like "y ~ x * z"; got {self.formula!r}.')
        outcome_family(self.family)

    @property
    def distribution(self) -> Family:
        """The `Family` that `family` names."""
        return outcome_family(self.family)

    def describe(self) -> str:
        """Its name in a sentence."""
        return f"{self.distribution.name} regression {self.formula}"


def settle_outcome(outcome: Outcome | str | None) -> Outcome | None:
    if not isinstance(outcome, Outcome | str | None):
        raise DataError(f"`outcome` must be a formula or a bm.Outcome(...), not {outcome!r}.")
    return Outcome(outcome) if isinstance(outcome, str) else outcome
