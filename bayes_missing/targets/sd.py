"""`SD`."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from bayes_missing.model.moments import Moments
from bayes_missing.registry import Flag, register
from bayes_missing.targets.target import Target


@register
@dataclass(frozen=True, repr=False)
class SD(Target):
    """The standard deviation of a column or a scale; for categories, that of their scores."""

    column: Hashable

    key = "standard_deviation"
    flags = (Flag("sd_of", "A", "The SD of a column or a scale."),)
    default_threshold = None

    @property
    def label(self) -> str:
        return f"SD of {self.column}{self.scope}"

    def positions(self, moments: Moments) -> list[int]:
        return [moments.position(self.column)]

    def evaluate(self, moments: Moments) -> np.ndarray:
        return moments.spread[..., moments.position(self.column)]

    def scale(self, moments: Moments) -> str:
        return "log"

    def type_name(self, is_latent: bool) -> str:
        return "rate or score" if is_latent else "continuous"
