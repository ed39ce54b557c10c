"""Random multipliers of the rows, under which a statistic varies as it does over samples."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_missing.inference.summaries import critical_value
from bayes_missing.inference.unequal_clusters import design_df, jackknife_factors
from bayes_missing.inference.widening import Z, normal_width
from bayes_missing.model.problem import Problem
from bayes_missing.model.spec import Robust
from bayes_missing.table.sampling_design import SamplingDesign


@dataclass(frozen=True, eq=False)
class BayesianBootstrap:
    """Resamples a simple random sample (Rubin 1981)."""

    problem: Problem
    damping = 1.0

    @cached_property
    def row_weights(self) -> np.ndarray:
        return self.problem.is_counted.astype(float)

    def multipliers(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw `count` sets, as (set, row)."""
        return rng.standard_exponential((count, self.problem.rows))

    def ratio(self, groups: Collection[Hashable], predictors: int) -> float:
        """Its intervals are those of the plain sandwich, which are too narrow in few rows."""
        problem = self.problem
        if problem.spec.robust != "auto":
            return 1.0
        rows = min((len(problem.group_rows[label]) for label in groups), default=problem.n)
        return float(normal_width(np.array(rows), np.array(predictors)).stretch)


@dataclass(frozen=True, eq=False)
class DesignBootstrap:
    """Resamples the units within each stratum (Rao, Wu and Yue 1992).

    As in Fay's method (Judkins 1990), each multiplier goes only half of the way from 1, so that no
    group or category is ever empty. `ratio` undoes that.
    """

    problem: Problem
    design: SamplingDesign

    @cached_property
    def _factors(self) -> np.ndarray:
        return jackknife_factors(self.design, self.problem.spec.robust)

    @property
    def damping(self) -> float:
        return 0.5 / max(float(self._factors.max()), 1.0)

    @property
    def row_weights(self) -> np.ndarray:
        return self.design.row_weights

    @cached_property
    def _strata(self) -> tuple[np.ndarray, np.ndarray]:
        """For each unit: the first unit of its stratum, and the number of units there."""
        sizes = np.bincount(self.design.stratum_of_unit)
        return np.repeat(np.cumsum(sizes) - sizes, sizes), np.repeat(sizes, sizes)

    def multipliers(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw `count` sets, as (set, row). Each takes m − 1 of a stratum's m units."""
        first, size = self._strata
        draws_one = first != np.arange(len(first))
        picks = rng.random((count, int(draws_one.sum()))) * size[draws_one] + first[draws_one]
        times = np.array([np.bincount(row, minlength=len(size)) for row in picks.astype(int)])
        changes = self._factors * (times * (size / (size - 1)) - 1)
        return (1 + self.damping * changes)[:, self.design.unit_of_row]

    def ratio(self, groups: Collection[Hashable], predictors: int) -> float:
        """Take the draws to the width of the design's t interval."""
        design, group_rows = self.design, self.problem.group_rows
        domains = [design.domain(group_rows[label]) for label in groups] or [design]
        fewest = min(_degrees_of_freedom(domain, self.problem.spec.robust) for domain in domains)
        df = min(design.df, len(domains) * fewest)
        kept = min(domain.kept_variance for domain in domains)
        return float(critical_value(0.975, df)) / Z / np.sqrt(kept) / self.damping


def _degrees_of_freedom(design: SamplingDesign, robust: Robust) -> float:
    """The design's, or Satterthwaite's for normal data where a few rows have most of the weight."""
    squares = design.row_weights**2
    return min(design_df(design, robust), squares.sum() ** 2 / (squares @ squares))


type Bootstrap = BayesianBootstrap | DesignBootstrap


def bootstrap_for(problem: Problem) -> Bootstrap:
    if problem.design is None:
        return BayesianBootstrap(problem)
    return DesignBootstrap(problem, problem.design)
