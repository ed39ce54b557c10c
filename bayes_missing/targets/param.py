"""`Param`."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, starmap
from typing import Any, Self

import numpy as np

from bayes_missing.errors import DataError
from bayes_missing.model.moments import Moments
from bayes_missing.registry import Flag, register
from bayes_missing.table.typed import Names
from bayes_missing.targets.composites import every_column
from bayes_missing.targets.corr import Corr
from bayes_missing.targets.icc import ICC
from bayes_missing.targets.mean import Mean
from bayes_missing.targets.quantities import default_labels
from bayes_missing.targets.sd import SD
from bayes_missing.targets.target import Target, Types
from bayes_missing.wording import listed, quoted


@register
@dataclass(frozen=True, repr=False)
class Param(Target):
    """One of a result's `parameters`, by its name in that table, such as ``"speed ~ age"``."""

    name: str

    key = "parameter"
    flags = (Flag("param", "NAME", "A parameter, by its name in --table parameters."),)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise DataError(f"A parameter's name is text, not {quoted(self.name)}.")

    @property
    def label(self) -> str:
        return f"{self.name}{self.scope}"

    def describe(self, types: Types) -> str:
        return f"parameter {self.label}"

    def _key(self, moments: Moments) -> str | None:
        """Find its name among the parameters that are no function of the moments."""
        if self.name in moments.parameters:
            return self.name
        return next((key for key in moments.parameters if _same(key, self.name)), None)

    def _as_moment(self, moments: Moments) -> Target:
        known = dict(_moment_parameters(moments))
        if found := [target for key, target in known.items() if _same(key, self.name)]:
            return found[0]
        names = listed(moments.parameters or known, 12)
        way_out = f"The parameters are {names}."
        if any(self._key(part) for part in moments.groups.values()):
            way_out = "Each group has its own, so name one with `group=`."
        raise DataError(f"There is no parameter {quoted(self.name)}. {way_out}")

    def is_parameter_of(self, moments: Moments) -> bool:
        return self._key(moments) is not None

    def positions(self, moments: Moments) -> list[int]:
        if self._key(moments):
            return every_column(moments)
        return self._as_moment(moments).positions_in(moments)

    def evaluate(self, moments: Moments) -> np.ndarray:
        if key := self._key(moments):
            return moments.parameters[key]
        target = self._as_moment(moments)
        return target.evaluate(target.part(moments))

    def offset(self, moments: Moments) -> float:
        if self._key(moments):
            return 0.0
        target = self._as_moment(moments)
        return target.offset(target.part(moments))

    def scale(self, moments: Moments) -> str:
        if key := self._key(moments):
            return moments.parameter_scales.get(key, "plain")
        target = self._as_moment(moments)
        return target.scale(target.part(moments))

    @classmethod
    def from_cli(cls, names: Names, *texts: Any) -> Self:
        return cls(*texts)


def _same(first: str, second: str) -> bool:
    return first.replace(" ", "") == second.replace(" ", "")


def _moment_parameters(moments: Moments) -> Iterator[tuple[str, Target]]:
    """Name each mean, SD and correlation, and those of each level."""
    names = moments.names[: moments.p]
    targets = [*map(Mean, names), *map(SD, names), *starmap(Corr, combinations(names, 2))]
    yield from zip(default_labels(names), targets, strict=True)
    for level, part in moments.levels.items():
        names = part.names[: part.p]
        targets = [SD(name, level=level) for name in names]
        targets += [Corr(a, b, level=level) for a, b in combinations(names, 2)]
        labels = [f"{level} {label}" for label in default_labels(names)[len(names) :]]
        yield from zip(labels, targets, strict=True)
        if level == "within":
            yield from ((f"icc[{name}]", ICC(name)) for name in names)
