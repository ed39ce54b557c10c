"""`ICC`."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from bayes_missing.errors import DataError
from bayes_missing.model.column_type import Types, type_of
from bayes_missing.model.moments import Moments
from bayes_missing.registry import Flag, register
from bayes_missing.targets.target import Target
from bayes_missing.wording import quoted


@register
@dataclass(frozen=True, repr=False)
class ICC(Target):
    """The intraclass correlation: the share of a column's variance that lies between clusters.

    It needs a fit with `multilevel=`. For a binary or ordinal column it is the latent variable's.
    """

    column: Hashable

    key = "icc"
    flags = (Flag("icc", "A", "An intraclass correlation; needs --multilevel."),)
    default_threshold = None  # no interval can include 0

    @property
    def label(self) -> str:
        return f"ICC of {self.column}{self.scope}"

    def positions(self, moments: Moments) -> list[int]:
        if not moments.levels:
            raise DataError(
                "An ICC compares two levels, so it needs a fit with `multilevel=`, and takes no "
                "`level`."
            )
        position = moments.position(self.column)
        if self.column not in moments.levels["within"].names:
            raise DataError(
                f"{quoted(self.column)} never varies within a cluster, so its ICC is 1."
            )
        return [position]

    def evaluate(self, moments: Moments) -> np.ndarray:
        k = moments.position(self.column)
        return intraclass_correlations(moments)[..., k]

    def scale(self, moments: Moments) -> str:
        return "logit"

    def describe(self, types: Types) -> str:
        return f"latent {self.label}" if type_of(types, self.column).is_discrete else self.label


def intraclass_correlations(moments: Moments) -> np.ndarray:
    between = np.diagonal(moments.levels["between"].cov, axis1=-2, axis2=-1)
    return between / np.diagonal(moments.cov, axis1=-2, axis2=-1)
