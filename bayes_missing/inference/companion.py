"""The likelihood's side of a posterior: its exploration, and FIML."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from bayes_missing.correction.censoring import ColumnShape
from bayes_missing.correction.two_levels import LevelCorrection
from bayes_missing.errors import DataError
from bayes_missing.inference.corrected import CorrectedEstimate, corrected, obstacle
from bayes_missing.inference.maximum_likelihood import (
    Linearisation,
    MaximumLikelihood,
    estimate_if_possible,
    has_inexact_shift,
)
from bayes_missing.inference.own_columns import OwnColumns
from bayes_missing.inference.protocol import Unavailable
from bayes_missing.inference.typed_correction import TypedCorrection, censored_places
from bayes_missing.ml.exploration import Exploration, explore
from bayes_missing.model.problem import Problem
from bayes_missing.runtime.progress import progress
from bayes_missing.wording import joined


@dataclass(frozen=True, eq=False)
class Companion:
    """Each is computed only when something needs it, which keeps fitting and loading quick."""

    problem: Problem
    explored: Exploration | None = None
    stored: Linearisation | None = None
    is_settled: bool = False  # of a saved fit that was not corrected, and so must not be now

    @cached_property
    def exploration(self) -> Exploration:
        return self.explored or explore(self.problem)

    @cached_property
    def own_columns(self) -> OwnColumns:
        return OwnColumns(self.problem, self.exploration)

    @cached_property
    def ml(self) -> MaximumLikelihood | Unavailable:
        is_needed = self.problem.design is not None
        found = estimate_if_possible(self.problem, self.exploration, asked=is_needed)
        if isinstance(found, MaximumLikelihood):
            return replace(found, stored=self.stored, shared_columns=self.own_columns)
        return found

    @cached_property
    def correction(self) -> CorrectedEstimate | LevelCorrection | Unavailable | None:
        """The corrected estimate, or why there cannot be one; None where none is needed."""
        problem = self.problem
        has_gaps = problem.gap_counts.any()
        if problem.spec.robust != "auto" or not (has_gaps or censored_places(problem)):
            return None
        if reason := obstacle(problem):
            return Unavailable(reason)
        return None if self.is_settled else self._correct()

    @progress("Checking for a misfit")
    def _correct(self) -> CorrectedEstimate | LevelCorrection | Unavailable | None:
        problem = self.problem
        if not has_inexact_shift(problem):
            return corrected(self.ml)
        # No shift changes the likelihood, though FIML would not report under these.
        others = tuple(mechanism for mechanism in problem.mechanisms if mechanism.equation())
        ml = estimate_if_possible(problem.under(mechanisms=others), self.exploration)
        return corrected(ml if isinstance(ml, Unavailable) else replace(ml, problem=problem))

    @cached_property
    def corrected(self) -> "Companion":
        """The companion whose `ml` is the corrected estimate, which without one is this."""
        if isinstance(self.correction, CorrectedEstimate):
            return GivenCompanion.of(self.correction)
        return self

    @property
    def shapes(self) -> dict[int, ColumnShape]:
        """The censored columns that the correction gave another shape than the normal one."""
        found = self.correction
        if isinstance(found, CorrectedEstimate) and isinstance(found.correction, TypedCorrection):
            return found.correction.shapes
        return {}

    def for_design(self) -> MaximumLikelihood:
        """FIML, whose scores give a posterior the variance of its sampling design."""
        ml = self.ml
        if isinstance(ml, MaximumLikelihood) and ml.is_interior:
            return ml
        reason = ml.reason if isinstance(ml, Unavailable) else "Its maximum is on the boundary."
        roles = joined(f"`{role}`" for role in self.problem.spec.row_roles)
        raise DataError(
            f"With {roles}, the posterior takes its width from FIML's scores, and this model has "
            f"none. {reason.partition('. ')[0].rstrip('.')}. A Selection with a fixed slope works "
            "with a design, and so does a fixed Shift of a continuous column."
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class GivenCompanion(Companion):
    """Of an estimate that is at hand."""

    estimate: MaximumLikelihood

    @classmethod
    def of(cls, estimate: MaximumLikelihood) -> Self:
        return cls(estimate.problem, estimate.exploration, estimate=estimate)

    @cached_property
    def ml(self) -> MaximumLikelihood:
        return self.estimate
