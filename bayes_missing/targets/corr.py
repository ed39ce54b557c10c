"""`Corr`."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayes_missing.arguments import as_names
from bayes_missing.errors import DataError
from bayes_missing.model.column_type import Types, type_of
from bayes_missing.model.moments import Moments, pair_correlations
from bayes_missing.registry import Flag, register
from bayes_missing.table.typed import Names
from bayes_missing.targets.coef import with_two_categories
from bayes_missing.targets.projection import project
from bayes_missing.targets.target import Target
from bayes_missing.wording import listed


@register
@dataclass(frozen=True, repr=False)
class Corr(Target):
    """The correlation of two columns, or their partial correlation `given` others."""

    a: Hashable
    b: Hashable
    given: Sequence[Hashable] = ()

    key = "corr"
    flags = (
        Flag("corr", "A B", "A correlation."),
        Flag("given", "C,D", "Make --corr partial, given these columns."),
    )

    def __post_init__(self) -> None:
        object.__setattr__(self, "given", () if self.given is None else as_names(self.given))
        names = [self.a, self.b, *self.given]
        if len(set(names)) < len(names):
            raise DataError(f"A correlation needs different columns; got {listed(names)}.")

    @property
    def label(self) -> str:
        given = f" given {', '.join(map(str, self.given))}" if self.given else ""
        return f"correlation of {self.a} and {self.b}{given}{self.scope}"

    def positions(self, moments: Moments) -> list[int]:
        given = [k for name in self.given for k in moments.positions(name)]
        return [moments.position(self.a), moments.position(self.b), *given]

    def evaluate(self, moments: Moments) -> np.ndarray:
        a, b, *given = self.positions(moments)
        return pair_correlations(project(moments.cov, [a, b], given)[1])[..., 0]

    def indicators(self, moments: Moments) -> tuple[Hashable, ...]:
        return with_two_categories(moments, self.positions(moments)[2:])

    def scale(self, moments: Moments) -> str:
        return "fisher"

    def describe(self, types: Types) -> str:
        is_latent = any(type_of(types, name).is_discrete for name in (self.a, self.b))
        return f"latent {self.label}" if is_latent else self.label

    def type_name(self, is_latent: bool) -> str:
        return "latent" if is_latent else "pearson"

    def complete_data_variance(self, moments: Moments, n: int) -> tuple[float, float]:
        """Fisher's 1 / (n − 3), less a row for each column given."""
        return 1 / (n - len(self.positions(moments)) - 1), np.inf

    @classmethod
    def from_cli(cls, names: Names, *texts: Any) -> Self:
        a, b, given = texts
        return cls(names.term(a), names.term(b), names.many(given))
