"""The likelihood's side of a posterior: its exploration, and FIML."""

from dataclasses import dataclass, replace
from functools import cached_property

from bayes_missing.inference.maximum_likelihood import (
    Linearisation,
    MaximumLikelihood,
    estimate_if_possible,
)
from bayes_missing.inference.protocol import Unavailable
from bayes_missing.ml.exploration import Exploration, explore
from bayes_missing.model.problem import Problem


@dataclass(frozen=True, eq=False)
class Companion:
    """Each is computed only when something needs it, which keeps fitting and loading quick."""

    problem: Problem
    explored: Exploration | None = None
    stored: Linearisation | None = None

    @cached_property
    def exploration(self) -> Exploration:
        return self.explored or explore(self.problem)

    @cached_property
    def ml(self) -> MaximumLikelihood | Unavailable:
        found = estimate_if_possible(self.problem, self.exploration)
        if self.stored and isinstance(found, MaximumLikelihood):
            return replace(found, stored=self.stored)
        return found
