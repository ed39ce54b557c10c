"""`Binary`: two categories."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from bayes_missing.assumptions.columns.ordinal import Ordinal
from bayes_missing.registry import Flag, register
from bayes_missing.table.categories import Categories


@register
@dataclass(frozen=True)
class Binary(Ordinal):
    """Two categories, cut from a latent normal variable. Its mean is the rate of the second.

    Parameters
    ----------
    levels : list of two, optional
        The category that counts as 0, then the one that counts as 1. By default a word such as
        "yes" counts as 1, or else the later one in sorted order.
    """

    key = "binary"
    flags = (Flag("binary", "A,B", "Binary columns, or A=no,yes with levels."),)
    mean_name = "rate"
    mean_scale = "logit"

    @property
    def categories(self) -> Categories:
        return Categories(self.levels, is_binary=True)

    def scores(self) -> np.ndarray:
        return np.array([0.0, 1.0])

    def describe(self) -> str:
        zero, one = self.level_names()
        return f"binary (the mean is the rate of {one}, against {zero})"

    def describe_mean(self, name: Hashable) -> str:
        return f"rate of {name} = {self.level_names()[1] if self.levels else 1}"
