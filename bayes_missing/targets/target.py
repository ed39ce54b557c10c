"""What a target must say. One definition serves the posterior, FIML, pooling and sweeps."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any, ClassVar, Self

import numpy as np

from bayes_missing.errors import DataError
from bayes_missing.model.column_type import Types
from bayes_missing.model.moments import Moments
from bayes_missing.registry import Kind
from bayes_missing.table.typed import Names
from bayes_missing.targets.delta_method import gradient
from bayes_missing.targets.scales import SCALES


class Target(Kind, ABC):
    """A function of the population's moments. Its value is `offset` + `evaluate`."""

    family: ClassVar[str] = "target"
    default_threshold: ClassVar[float | None] = 0.0  # what a conclusion is about

    @abstractmethod
    def positions(self, moments: Moments) -> list[int]:
        """The columns that it depends on. Raises DataError for an unknown one."""

    @abstractmethod
    def evaluate(self, moments: Moments) -> np.ndarray:
        """Its value, less `offset`, along the leading axes of `moments`."""

    @property
    @abstractmethod
    def label(self) -> str:
        """Its name in a table."""

    def offset(self, moments: Moments) -> float:
        """A constant that `evaluate` leaves out, so that a value near 1e9 keeps its digits."""
        return 0.0

    def scale(self, moments: Moments) -> str:
        """Where its interval is symmetric: "plain", "log", "fisher" or "logit"."""
        return "plain"

    def describe(self, types: Types) -> str:
        """Its name in a sentence, given the types of the columns."""
        return self.label

    def type_name(self, is_latent: bool) -> str:
        """How it is to be read, in the `type` column of a table."""
        return "latent" if is_latent else "continuous"

    @property
    def mean_of(self) -> Hashable | None:
        """The column of which it is the mean, if it is one."""
        return None

    def indicators(self, moments: Moments) -> tuple[Hashable, ...]:
        """The columns of two categories that it takes as 0 and 1, not as latent variables."""
        return ()

    def complete_data_variance(self, moments: Moments, n: int) -> tuple[float, float]:
        """Its variance on its `scale`, and degrees of freedom, from n complete normal rows.

        `moments` are those of the rows, with the divisor n − 1. The default is the delta method.
        """
        forward = SCALES[self.scale(moments)].forward
        own = moments.only(self.positions(moments))
        found = gradient(lambda each: forward(self.evaluate(each))[:, None], own)
        return float(found.normal_variance[0]) / n, n - len(own.names)

    @classmethod
    def from_cli(cls, names: Names, *texts: Any) -> Self:
        """From each word after its first flag, then a list or None for each other flag."""
        return cls(*map(names.term, texts))


def require_target(target: object) -> Target:
    if not isinstance(target, Target):
        raise DataError(f"`target` must be bm.Mean, bm.Corr or bm.Coef, not {target!r}.")
    return target
