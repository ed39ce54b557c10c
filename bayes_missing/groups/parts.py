"""What FIML's estimates with groups have in common, in one level or in two."""

from typing import Protocol

from bayes_missing.groups.mixture import Grouping
from bayes_missing.model.problem import Problem


class Part(Protocol):
    @property
    def problem(self) -> Problem: ...
    @property
    def is_interior(self) -> bool: ...


class EstimatedInParts[P: Part]:
    """An estimate for each group. Its own `problem` is that of the whole table."""

    def __init__(self, problem: Problem, parts: list[P]) -> None:
        self.grouping = Grouping(problem, [part.problem for part in parts])
        self.parts = parts

    @property
    def problem(self) -> Problem:
        return self.grouping.problem

    @property
    def by_group(self) -> list[P]:
        return self.parts

    @property
    def is_interior(self) -> bool:
        return all(part.is_interior for part in self.parts)
