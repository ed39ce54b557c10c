"""`Indirect`."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from bayes_missing.arguments import as_names
from bayes_missing.errors import DataError
from bayes_missing.model.column_type import Types, type_of
from bayes_missing.model.moments import Moments
from bayes_missing.registry import Flag, register
from bayes_missing.table.typed import Names
from bayes_missing.targets.coef import with_two_categories
from bayes_missing.targets.projection import project, regression
from bayes_missing.targets.target import Target
from bayes_missing.wording import listed


@register
@dataclass(frozen=True, repr=False)
class Indirect(Target):
    """The effect of `x` on `y` through `m`: a × b, from m ~ x and y ~ x + m, both with `given`.

    As in `Coef`, an `x` or `m` with two categories enters as 0 and 1, one with more as its latent
    variable, and a binary or ordinal `y` gives a probit.

    In a fit with several equations as its `outcome`, it is the natural indirect effect on the scale
    of `y`, averaged over the rows: per unit of `x`, or for its second category against the first.
    There ``at={"w": 1}`` sets moderators for everyone.
    """

    x: Hashable
    m: Hashable
    y: Hashable
    given: Sequence[Hashable] = ()
    at: Any = field(default=(), kw_only=True)  # a mapping, which is held as its pairs

    key = "indirect"
    flags = (
        Flag("indirect", "X M Y", "The effect of X on Y through M."),
        Flag("adjust", "C,D", "Add these columns to both regressions of --indirect."),
        Flag("moderator", "W=X", "With several --outcome, the --indirect effect at this value."),
    )

    def __post_init__(self) -> None:
        object.__setattr__(self, "given", () if self.given is None else as_names(self.given))
        try:
            object.__setattr__(self, "at", tuple(dict(self.at or ()).items()))
            hash(self.at)
        except (TypeError, ValueError):
            raise DataError('`at` maps moderators to one value each, such as {"w": 1}.') from None
        names = [self.x, self.m, self.y, *dict.fromkeys([*self.given, *dict(self.at)])]
        if len(set(names)) < len(names):
            raise DataError(f"An indirect effect needs different columns; got {listed(names)}.")

    @property
    def label(self) -> str:
        given = f" given {', '.join(map(str, self.given))}" if self.given else ""
        if self.at:
            given += f" at {', '.join(f'{name} = {value}' for name, value in self.at)}"
        return f"indirect effect of {self.x} on {self.y} through {self.m}{given}{self.scope}"

    def positions(self, moments: Moments) -> list[int]:
        if self.at:
            raise DataError(
                "An indirect effect with `at` needs equations with the moderator, as in "
                'bm.fit(data, outcome=["m ~ x * w", "y ~ x + m"]).'
            )
        given = [k for name in self.given for k in moments.positions(name)]
        return [*map(moments.position, (self.y, self.m, self.x)), *given]

    def evaluate(self, moments: Moments) -> np.ndarray:
        positions = self.positions(moments)
        _, mediator, *causes = positions
        a = project(moments.cov, [mediator], causes)[0][..., 0, 0]
        b = regression(moments, positions)[..., 1]
        return np.asarray(a * b)

    def indicators(self, moments: Moments) -> tuple[Hashable, ...]:
        return with_two_categories(moments, self.positions(moments)[1:])

    def describe(self, types: Types) -> str:
        mediator = type_of(types, self.m)
        has_latent_mediator = mediator.is_discrete and len(mediator.scores()) > 2
        is_latent = has_latent_mediator or type_of(types, self.y).is_discrete
        return f"latent {self.label}" if is_latent else self.label

    @classmethod
    def from_cli(cls, names: Names, *texts: Any) -> Self:
        x, m, y, given, moderators = texts
        at = {}
        for text in moderators or ():
            if not (parts := names.assignment(text)):
                raise DataError(f"--moderator takes a column and a value, as in w=1; got {text!r}.")
            at[parts[0]] = names.value(parts[0], parts[2])
        return cls(names.term(x), names.term(m), names.term(y), names.many(given), at=at)
