"""Follow a target over a grid of assumptions, with FIML beside the posterior."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import batched
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_missing.arguments import tails
from bayes_missing.bayes.ess_and_rhat import ess_and_rhat
from bayes_missing.bayes.settings import Sampler
from bayes_missing.engines.engine import Engine
from bayes_missing.inference.companion import Companion
from bayes_missing.inference.estimated import Estimated
from bayes_missing.inference.fitted import Fitted
from bayes_missing.inference.margins import HasMargins, Margins, describe_margins
from bayes_missing.inference.protocol import COLUMNS
from bayes_missing.inference.summaries import quantile
from bayes_missing.model.mechanism import offsets_of
from bayes_missing.model.problem import Problem
from bayes_missing.runtime.progress import progress
from bayes_missing.runtime.threads import in_parallel
from bayes_missing.sweeps.grid import Axis, GridPoint
from bayes_missing.targets import Mean
from bayes_missing.targets.quantities import Quantities, of_target
from bayes_missing.targets.target import Target

DRAWS_AT_ONCE = 1_000_000
FIML_COLUMNS = ["fiml", "fiml_se", "fiml_lower", "fiml_upper"]


class _Kept(NamedTuple):
    """What the sweep keeps of one fit. Deltas need no refit."""

    draws: HasMargins
    companion: Companion
    selected_mean: float  # of the column whose slope is swept, if one is
    ok: bool


class _OnePoint(NamedTuple):
    """A fit that is asked for no other deltas, and so can let go of all but the target's draws."""

    found: Margins

    def margins(self, quantities: Quantities, *, widen: bool = True) -> Margins:
        return self.found


@dataclass(frozen=True, eq=False)
class Sweep:
    """Every point has the same seed, so the curve is as smooth as Monte Carlo error allows."""

    engine: Engine
    problem: Problem  # the one that answers the target
    sampler: Sampler
    seed: int
    axes: list[Axis]
    target: Target
    threshold: float | None
    prob: float
    _fits: dict[GridPoint, _Kept] = field(default_factory=dict, init=False)

    @property
    def origin(self) -> GridPoint:
        return (0.0,) * len(self.axes)

    @cached_property
    def at_mar(self) -> Fitted:
        return self.engine.sample(self._problem_at(self.origin), self.sampler, self.seed)

    @cached_property
    def _quantities(self) -> Quantities:
        return self.at_mar.answering(self.target)[1]

    @property
    def widening(self) -> float:
        """The target's, under MAR."""
        return float(self.at_mar.widening(self._quantities)[0])

    def _problem_at(self, point: GridPoint) -> Problem:
        mechanisms = list(self.problem.mechanisms)
        for axis, value in zip(self.axes, point, strict=True):
            mechanisms[axis.position] = axis.mechanism.with_value(float(value))
        return self.problem.under(mechanisms=tuple(mechanisms))

    def _refit_point(self, point: GridPoint) -> GridPoint:
        """Set the point's deltas to 0."""
        pairs = zip(self.axes, point, strict=True)
        return tuple(value if axis.needs_refit else 0.0 for axis, value in pairs)

    def _deltas(self, point: GridPoint) -> dict[int, float]:
        """Give the point's deltas by their position among the problem's shifts."""
        return {
            len(offsets_of(self.problem.mechanisms[: axis.position])) + k: offset.delta
            for axis, value in zip(self.axes, point, strict=True)
            for k, offset in enumerate(axis.mechanism.with_value(float(value)).offsets())
        }

    def _keep(self, point: GridPoint, fit: Fitted) -> None:
        draws, mean = fit.reduced_to(self._quantities), np.nan
        if all(axis.needs_refit for axis in self.axes):
            draws = _OnePoint(draws.margins(self._quantities).settled())
            of_mean = of_target(Mean(self.axes[0].mechanism.columns[0]), fit.blank)
            mean = float(fit.margins(of_mean, widen=False).ordered.mean())
        self._fits[point] = _Kept(draws, fit.companion, mean, fit.diagnostics.ok)

    def prefetch(
        self, points: Sequence[GridPoint], executor: Executor | None = None, *, fiml: bool = False
    ) -> None:
        """Make each fit that the points need, and with `fiml` prepare that of the table too."""
        wanted = [
            at for at in dict.fromkeys(map(self._refit_point, points)) if at not in self._fits
        ]
        if self.origin in wanted:
            wanted.remove(self.origin)
            self._keep(self.origin, self.at_mar)
        if not wanted:
            return
        explored = self.at_mar.companion.explored
        job = partial(self.engine.sample, sampler=self.sampler, seed=self.seed, explored=explored)
        with progress("Fitting along the grid", len(wanted)) as advance:

            def fit_and_keep(point: GridPoint) -> None:
                self._keep(point, job(self._problem_at(point)))
                if fiml:  # its scores are kept, and here another thread samples meanwhile
                    self._fiml_estimates(self._fits[point], self._quantities)
                advance()

            if executor:
                fits = executor.map(job, [self._problem_at(at) for at in wanted])
                for point, fit in zip(wanted, fits, strict=True):
                    self._keep(point, fit)
                    advance()
            else:
                is_light = self.engine.is_light(self.at_mar.problem, self.sampler)
                for batch in batched(wanted, len(wanted) if is_light else 1):
                    in_parallel(fit_and_keep, batch)

    def fitted(self, point: GridPoint) -> _Kept:
        self.prefetch([point])
        return self._fits[self._refit_point(point)]

    def table(self, points: Sequence[GridPoint], *, fiml: bool = True) -> pd.DataFrame:
        """Tabulate a row for each point, in order."""
        distinct = {point: k for k, point in enumerate(dict.fromkeys(points))}
        parts = [
            self._rows(batch, fiml).set_axis([distinct[point] for point in batch])
            for batch in self._batches(list(distinct))
        ]
        rows = pd.concat(parts).loc[[distinct[point] for point in points]]
        values = pd.DataFrame(points, columns=["value", "value_2"][: len(self.axes)])
        return values.join(rows.reset_index(drop=True))

    def _batches(self, points: Sequence[GridPoint]) -> Iterator[list[GridPoint]]:
        """Group the points that share a fit, few enough at a time that their draws stay small."""
        by_fit: dict[GridPoint, list[GridPoint]] = {}
        for point in points:
            by_fit.setdefault(self._refit_point(point), []).append(point)
        size = max(DRAWS_AT_ONCE // (self.sampler.chains * self.sampler.draws), 1)
        return (list(batch) for alike in by_fit.values() for batch in batched(alike, size))

    def _rows(self, points: list[GridPoint], fiml: bool) -> pd.DataFrame:
        fit = self.fitted(points[0])
        quantities = self._quantities.under([self._deltas(point) for point in points])
        margins = fit.draws.margins(quantities)
        table = describe_margins(margins, quantities, self.prob).drop(columns="identified")
        table["prob_above"] = np.nan
        if self.threshold is not None:
            table["prob_above"] = (margins.draws + quantities.offsets > self.threshold).mean((0, 1))
        estimates = np.full((len(points), len(COLUMNS)), np.nan)
        if fiml and (found := self._fiml_estimates(fit, quantities)) is not None:
            estimates[margins.identified] = found[margins.identified]
        numbers = np.hstack([table.to_numpy(), estimates, ess_and_rhat(margins.draws)])
        table = pd.DataFrame(
            numbers, columns=[*table, *FIML_COLUMNS, "ess_bulk", "ess_tail", "r_hat"]
        )
        return table.assign(identified=margins.identified, ok=fit.ok)

    def _fiml_estimates(self, fit: _Kept, quantities: Quantities) -> np.ndarray | None:
        ml = fit.companion.ml
        if not isinstance(ml, Estimated):
            return None
        return ml.table(quantities, self.prob)[COLUMNS].to_numpy()

    def interval(self, point: GridPoint) -> np.ndarray:
        """Give the two ends alone, which is all that a search for a tipping point needs."""
        quantities = self._quantities.under([self._deltas(point)])
        ordered = self.fitted(point).draws.margins(quantities).ordered
        return (
            np.concatenate([quantile(ordered, share) for share in tails(self.prob)])
            + quantities.offsets
        )
