"""`Mean`."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from bayes_missing.model.column_type import Types, type_of
from bayes_missing.model.moments import Moments
from bayes_missing.registry import Flag, register
from bayes_missing.targets.target import Target


@register
@dataclass(frozen=True, repr=False)
class Mean(Target):
    """The mean of a column: for a binary one its rate, for an ordinal one its mean score."""

    column: Hashable

    key = "mean"
    flags = (Flag("mean", "A", "The mean of a column."),)
    default_threshold = None

    @property
    def label(self) -> str:
        return f"mean of {self.column}{self.scope}"

    @property
    def mean_of(self) -> Hashable:
        return self.column

    def positions(self, moments: Moments) -> list[int]:
        return [moments.position(self.column)]

    def evaluate(self, moments: Moments) -> np.ndarray:
        return moments.location[..., moments.position(self.column)]

    def offset(self, moments: Moments) -> float:
        return float(moments.centre[moments.position(self.column)])

    def scale(self, moments: Moments) -> str:
        return type_of(moments.types, self.column).mean_scale

    def describe(self, types: Types) -> str:
        return type_of(types, self.column).describe_mean(self.column) + self.scope

    def type_name(self, is_latent: bool) -> str:
        return "rate or score" if is_latent else "continuous"
