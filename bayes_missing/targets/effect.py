"""`Effect`."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np

from bayes_missing.errors import DataError
from bayes_missing.model.column_type import Types
from bayes_missing.model.moments import Moments
from bayes_missing.registry import Flag, register
from bayes_missing.targets.composites import every_column
from bayes_missing.targets.target import Target


@runtime_checkable
class HasEffects(Protocol):
    """The parameters of an outcome model, which know their population."""

    def effect(self, name: Hashable, is_ratio: bool) -> np.ndarray: ...


@register
@dataclass(frozen=True, repr=False, init=False)
class Effect(Target):
    """The average marginal effect of a predictor, on the outcome's own scale.

    It needs a fit with `outcome=`, and is averaged over the rows and over any random effects.

    Parameters
    ----------
    column
        For a number it is a derivative, and for two categories the second against the first.
    scale : {"difference", "ratio"}
        A ratio is of the two average outcomes: for a number, with one unit more and as it is.
    """

    column: Hashable
    contrast: str = "difference"  # the `scale` argument, whose name is that of a method

    key = "effect"
    flags = (Flag("effect", "A", "A predictor's average marginal effect; needs --outcome."),)

    def __init__(
        self,
        column: Hashable,
        scale: Literal["difference", "ratio"] = "difference",
        *,
        group: Hashable | None = None,
        level: str | None = None,
    ) -> None:
        if scale not in ("difference", "ratio"):
            raise DataError(f'`scale` must be "difference" or "ratio", not {scale!r}.')
        vars(self).update(column=column, contrast=scale, group=group, level=level)

    @property
    def default_threshold(self) -> float:  # type: ignore[override]
        return float(self.contrast == "ratio")

    @property
    def label(self) -> str:
        return f"effect of {self.column}{', as a ratio' * (self.contrast == 'ratio')}{self.scope}"

    def describe(self, types: Types) -> str:
        return f"average {self.label}"

    def is_parameter_of(self, moments: Moments) -> bool:
        return True

    def positions(self, moments: Moments) -> list[int]:
        if not moments.parameters:
            raise _needs_outcome()
        return every_column(moments)

    def evaluate(self, moments: Moments) -> np.ndarray:
        if not isinstance(moments.parameters, HasEffects):
            raise _needs_outcome()
        return moments.parameters.effect(self.column, self.contrast == "ratio")

    def scale(self, moments: Moments) -> str:
        return "log" if self.contrast == "ratio" else "plain"

    def to_record(self) -> dict[str, Any]:
        record = super().to_record()
        return {"scale": record.pop("contrast")} | record

    def __repr__(self) -> str:
        return super().__repr__().replace("contrast=", "scale=")


def _needs_outcome() -> DataError:
    return DataError(
        'An Effect needs a regression of its own, as in bm.fit(data, outcome="y ~ x"). In a '
        "linear model without one, bm.Coef is the same thing."
    )
