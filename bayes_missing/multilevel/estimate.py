"""Two-level FIML, for any function of the moments."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_missing.errors import NoMaximumError
from bayes_missing.inference.estimated import Estimated
from bayes_missing.inference.summaries import describe_estimates
from bayes_missing.inference.widening import (
    Width,
    normal_width,
    own_rows,
    rests_on_thin_pair,
    robust_width,
)
from bayes_missing.model.labels import column_index
from bayes_missing.model.problem import Problem
from bayes_missing.multilevel.components import Components
from bayes_missing.multilevel.maximum import TwoLevelMaximum, beyond, maximise
from bayes_missing.multilevel.moments import LevelMoments, level_moments
from bayes_missing.multilevel.quantities import own_clusters, require_defined
from bayes_missing.multilevel.within_shape import within_shapes
from bayes_missing.runtime.progress import progress
from bayes_missing.runtime.threads import one_blas_thread
from bayes_missing.targets.quantities import Quantities
from bayes_missing.targets.scales import on_scales
from bayes_missing.targets.target import Target
from bayes_missing.wording import quoted

STEP = 1e-4  # in standard errors
# Of the sandwich. Among a few dozen clusters one often dominates by its size alone, even in normal
# data, and Satterthwaite's estimate would then multiply the width.
LEAST_DF = 12.0
NEAR, LESS_NEAR = 1e-6, 1e-4  # two distances from the boundary


class TwoLevelErrors(NamedTuple):
    """Of each quantity. At an end of its range it has an estimate and nothing else."""

    estimate: np.ndarray
    model_se: np.ndarray
    sandwich: np.ndarray  # the clusters' plain sandwich, over `model_se`
    shape: np.ndarray  # the width that the rule gives, over that which normal data need
    shape_df: np.ndarray  # of the rule's interval; infinite where the shape adds nothing
    units: np.ndarray  # how many values it rests on: from the clusters to the rows


class WidenedEstimate(NamedTuple):
    estimate: np.ndarray
    model_se: np.ndarray  # NaN where there is none to be trusted
    ratio: np.ndarray  # by which `robust` changes it
    df: np.ndarray


@dataclass(frozen=True, eq=False)
class TwoLevelEstimate(Estimated):
    problem: Problem
    proper: TwoLevelMaximum  # the best with a positive semi-definite B
    maximum: TwoLevelMaximum  # the same, unless `beyond` found a better one

    @property
    def loglik(self) -> float:
        """In the data's units."""
        clusters = self.problem.clusters
        cells = np.where(clusters.varies, clusters.counts, clusters.counts > 0).sum(axis=0)
        return self.maximum.evaluation.loglik - float(cells @ np.log(self.problem.scale))

    @property
    def is_interior(self) -> bool:
        return self.maximum.is_interior

    def regular_point(self) -> LevelMoments:
        """The estimate as a batch of one, moved just inside if it is on the boundary."""
        sets = self.maximum.components.at(None) if self.is_interior else self.maximum.inside(NEAR)
        return level_moments(self.problem, sets.at(slice(1)))

    @property
    def default_ratios(self) -> np.ndarray:
        found = self.widened(self.defaults)
        return Width(found.ratio, found.df).stretch

    def table_and_df(self, quantities: Quantities, prob: float) -> tuple[pd.DataFrame, np.ndarray]:
        return self.table(quantities, prob), self.widened(quantities).df

    def at_ties(self, quantities: Quantities) -> np.ndarray:
        """The quantities at the estimate, as a batch of one."""
        if self.proper.is_interior:
            return self._values(quantities, self.maximum.components.at(None))
        return self.errors(quantities).estimate[None]

    def taking(self, indicators: tuple[Hashable, ...]) -> "TwoLevelEstimate":
        """Every column is a number already."""
        return self

    def summarise(self, target: Target, prob: float) -> pd.Series:
        require_defined(self.problem, target)
        return super().summarise(target, prob)

    def table(self, quantities: Quantities, prob: float) -> pd.DataFrame:
        """estimate, se, lower, upper and identified."""
        estimate, model_se, ratio, df = self.widened(quantities)
        table = describe_estimates(
            estimate, model_se * ratio, None, prob, quantities.scales, quantities.offsets, df
        )
        table["identified"] = table["estimate"].notna()
        return table.set_axis(column_index(quantities.labels))

    def widened(self, quantities: Quantities) -> WidenedEstimate:
        errors = self.errors(quantities)
        is_thin = rests_on_thin_pair(self.problem, quantities) & (errors.model_se != 0)
        model_se = np.where(is_thin, np.nan, errors.model_se)
        return WidenedEstimate(errors.estimate, model_se, *self._width(quantities, errors))

    def _width(self, quantities: Quantities, errors: TwoLevelErrors) -> Width:
        robust, ones = self.problem.spec.robust, np.ones_like(errors.sandwich)
        if robust != "auto":
            return Width(errors.sandwich if robust else ones, np.inf * ones)
        normal = normal_width(errors.units, quantities.predictors)
        df = np.fmin(normal.df, errors.shape_df)
        return Width(errors.shape * normal.stretch / Width(ones, df).stretch, df)

    @one_blas_thread
    def errors(self, quantities: Quantities) -> TwoLevelErrors:
        if quantities.is_default:
            return self._default_errors
        found = self._errors(quantities, self.maximum)
        if (improper := self._needs_proper(quantities)).any():
            found = TwoLevelErrors(
                *np.where(improper, self._errors(quantities, self.proper), found)
            )
        return found

    @cached_property
    def _default_errors(self) -> TwoLevelErrors:
        return self._errors(self.defaults, self.maximum)

    def _needs_proper(self, quantities: Quantities) -> np.ndarray:
        """Whether each reads a part of B that is no covariance matrix."""
        if self.maximum is self.proper:
            return np.zeros(1, bool)
        at = self.maximum.components
        blocks = (
            at.between[np.ix_(columns, columns)] for columns in map(np.unique, quantities.columns)
        )
        is_improper = np.array([np.linalg.eigvalsh(block)[0] <= 0 for block in blocks])
        with np.errstate(all="ignore"):
            source = level_moments(self.problem, at.at(None))
            blanked = replace(source.between.base, cov=np.nan * source.between.base.cov)
            source = replace(source, between=replace(source.between, base=blanked))
            return is_improper & np.isnan(source.evaluate(quantities, [])[0])

    def _values(self, quantities: Quantities, sets: Components) -> np.ndarray:
        with np.errstate(all="ignore"):  # a step from the boundary can leave a negative variance
            return level_moments(self.problem, sets).evaluate(quantities, [])

    def _errors(self, quantities: Quantities, maximum: TwoLevelMaximum) -> TwoLevelErrors:
        axes, directions = maximum.axes, maximum.directions
        steps = STEP * np.eye(axes.size)
        up, down = (self._values(quantities, _moved(maximum, way)) for way in (steps, -steps))
        gradient = (up - down) / (2 * STEP)
        if maximum.is_interior:
            estimate = self._values(quantities, maximum.components.at(None))[0]
        else:
            estimate, is_regular = self._limits(quantities, maximum)
            gradient[:, ~is_regular] = np.nan

        jacobian, of_within = directions @ gradient, slice(*axes.ends)
        from_within = directions[:, of_within] @ gradient[of_within]
        model = (jacobian**2).sum(axis=0)
        clusters, rows = (
            own_clusters(self.problem, quantities.columns),
            own_rows(self.problem, quantities),
        )
        with np.errstate(all="ignore"):
            sandwich, df = maximum.scores.variance(np.nan_to_num(jacobian))
            plain = np.sqrt(sandwich / model)
            normal = normal_width(clusters, quantities.predictors)
            width = robust_width(plain, df.clip(LEAST_DF), clusters, quantities.predictors)
            shape = np.maximum(width.stretch / normal.stretch, 1)
            shape_df = 1 / (1 / width.df - 1 / normal.df).clip(0)
            # Satterthwaite's rule, for an error that is partly the rows' and partly the clusters'.
            within, between = (from_within**2).sum(0), ((jacobian - from_within) ** 2).sum(0)
            share = between / (within + between)
            units = 1 / (share**2 / clusters + (1 - share) ** 2 / (rows - clusters).clip(clusters))
            tails = self._within_tails(quantities, maximum)
            shape = np.fmax(shape, np.sqrt(share + (1 - share) * tails))
        return TwoLevelErrors(
            estimate,
            np.sqrt(model),
            np.nan_to_num(plain, nan=1.0),
            np.nan_to_num(shape, nan=1.0),
            shape_df,
            np.fmax(units, clusters),
        )

    def _within_tails(self, quantities: Quantities, maximum: TwoLevelMaximum) -> np.ndarray:
        """By what factor the columns' tails raise the variance that comes from within clusters.

        It is NaN for a quantity that reads a within correlation, and not just the variances.
        """
        inner = self.problem.clusters.inner
        p = len(inner)
        same = _moved(maximum, np.zeros((p + 2, maximum.axes.size)))
        # Each column's within SD grows in turn, then the correlations shrink, then nothing moves.
        grown = 1 + STEP * np.eye(p + 2, p)
        factors = grown[:, :, None] * grown[:, None, :]
        factors[p] -= STEP * (1 - np.eye(p))
        values = self._values(quantities, same._replace(within=same.within * factors))
        by_sd, by_corr = (values[:p] - values[-1]) ** 2, (values[p] - values[-1]) ** 2
        tails = self._within_shapes[inner] ** 2 @ by_sd / by_sd.sum(axis=0)
        return np.where(by_corr < 1e-8 * by_sd.sum(axis=0), tails, np.nan)

    @cached_property
    def _within_shapes(self) -> np.ndarray:
        return within_shapes(self.problem)

    def _limits(
        self, quantities: Quantities, maximum: TwoLevelMaximum
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each one's limit at the boundary, and whether that is inside its range.

        A limit that depends on the way of approach is NaN, as a correlation is with no variance.
        """
        near, less_near = (self._values(quantities, maximum.inside(d)) for d in (NEAR, LESS_NEAR))
        estimate = near.mean(axis=0)
        spread, wider = np.ptp(near, axis=0), np.ptp(less_near, axis=0)
        exists = spread <= 0.1 * wider + 1e-9 * np.abs(estimate)
        scales = quantities.scales
        first, second = (on_scales("forward", scales, values[0]) for values in (near, less_near))
        with np.errstate(invalid="ignore"):
            is_extreme = (scales != "plain") & ~(np.abs(first - second) < 1)
            is_falling = (first < second) | np.isneginf(first)
            end = on_scales("inverse", scales, np.where(is_falling, -np.inf, np.inf))
        estimate = np.where(is_extreme, end, estimate)
        return np.where(exists, estimate, np.nan), exists & ~is_extreme


def _moved(maximum: TwoLevelMaximum, steps: np.ndarray) -> Components:
    """Take steps from the maximum, or from just inside a boundary, where B can be singular."""
    points = maximum.axes.moved(steps)
    if maximum.is_interior:
        return points
    nudge = maximum.inside(NEAR).between[0] - maximum.components.between
    return points._replace(between=points.between + nudge)


@one_blas_thread
def estimate_two_levels(problem: Problem) -> TwoLevelEstimate:
    """Raises NoMaximumError, with the reason, where FIML has no answer."""
    if problem.mechanisms:
        raise NoMaximumError(
            "FIML is not available for `multilevel` with a Shift. Use the posterior."
        )
    if problem.types:
        raise NoMaximumError(
            "FIML is not available for `multilevel` with the categorical column "
            f"{quoted(next(iter(problem.types)))}. Use the posterior, or model it as a number."
        )
    with progress("Maximising the likelihood"):
        proper = maximise(problem)
        maximum = proper if proper.is_interior else beyond(problem, proper) or proper
        maximum.directions  # noqa: B018  # it raises now, if the likelihood is flat
    return TwoLevelEstimate(problem, proper, maximum)
