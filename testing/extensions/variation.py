"""A target: the coefficient of variation."""

from collections.abc import Hashable
from dataclasses import dataclass

import bayes_missing as bm


@bm.register
@dataclass(frozen=True)
class Variation(bm.Target):
    column: Hashable

    key = "variation"
    flags = (bm.Flag("variation", "A", "The SD of a column over its mean."),)

    @property
    def label(self) -> str:
        return f"coefficient of variation of {self.column}{self.scope}"

    def positions(self, moments):
        return [moments.position(self.column)]

    def evaluate(self, moments):
        j = moments.position(self.column)
        return moments.spread[..., j] / (moments.centre[j] + moments.location[..., j])
