"""`sensitivity`: how wrong MAR has to be before the conclusion changes."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayes_missing.api.printable import Printable
from bayes_missing.arguments import is_number, tails
from bayes_missing.assumptions import ColumnType, Mechanism, Prior, Selection, Shift
from bayes_missing.bayes.settings import Sampler
from bayes_missing.checks import cautions
from bayes_missing.checks.gaps import rate_bounds
from bayes_missing.errors import ConvergenceWarning, DataError, announce
from bayes_missing.inference.posterior import settle_seed
from bayes_missing.inference.selection import implied_shifts
from bayes_missing.ml.exploration import explore
from bayes_missing.model.mechanisms import as_mechanisms
from bayes_missing.model.population import Population
from bayes_missing.model.preparation import prepare
from bayes_missing.model.space import starting_point
from bayes_missing.runtime.threads import one_blas_thread
from bayes_missing.sweeps.crossings import crossings
from bayes_missing.sweeps.sweep import Sweep, axes_of
from bayes_missing.table.table import Data
from bayes_missing.targets.target import Mean, Target, require_target

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bayes_missing.present.blocks import Block


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(Printable):
    """A target along a grid of assumptions, as `sensitivity` returns it.

    Attributes
    ----------
    table : DataFrame
        A row per `value` (and `value_2` in a two-way grid): the posterior's mean, sd, median,
        lower, upper and prob_above; FIML's estimate, standard error and interval; the target's
        ess_bulk, ess_tail and r_hat; `identified`; and `ok`, whether that fit converged. A sweep
        of one slope also has `shift`: how far it puts the missing values from their MAR
        prediction, in the column's units.
    tipping_points : DataFrame
        A row for each `value` at which an `end` of the interval crosses the threshold. `before`
        and `after` say where the interval lies ("above", "below" or "includes") on the side
        towards MAR and on the far side, and `mcse` is the value's Monte Carlo standard error.
        In a two-way grid they lie on the grid's lines, and `axis`
        says which value was moving.
    at_mar : Series
        The posterior mean, sd, median, lower and upper with the swept values at 0.
    swept : tuple of Selection or Shift
        The mechanism behind each axis, with `predictors` or `where` filled in.
    fixed : tuple of Selection or Shift
        Any other mechanisms.
    units : tuple of float
        For each axis, the observed SD of its column: the first, if it has several, and 1 for a
        latent one.
    bounds : pair of float or None
        The worst cases, if the target is the mean of a binary or ordinal column.
    types, target, threshold, prob, seed
    warnings : tuple of Warning
    """

    table: pd.DataFrame
    tipping_points: pd.DataFrame
    at_mar: pd.Series
    swept: tuple[Selection | Shift, ...]
    fixed: tuple[Selection | Shift, ...]
    units: tuple[float, ...]
    types: dict[Hashable, ColumnType]
    bounds: tuple[float, float] | None
    target: Target
    threshold: float | None
    prob: float
    seed: int
    warnings: tuple[Warning, ...]

    @property
    def nearest(self) -> pd.Series | None:
        """The row of `tipping_points` nearest MAR, in SDs, or None."""
        if self.tipping_points.empty:
            return None
        values = self.tipping_points.iloc[:, : len(self.swept)].to_numpy(float)
        scales = [
            sd if isinstance(each, Shift) else 1
            for each, sd in zip(self.swept, self.units, strict=True)
        ]
        return self.tipping_points.iloc[int(np.linalg.norm(values / scales, axis=1).argmin())]

    @property
    def tipping_point(self) -> float | tuple[float, float] | None:
        """The value of the tipping point nearest MAR, or None. A pair in a two-way grid."""
        if (row := self.nearest) is None:
            return None
        return (
            (float(row["value"]), float(row["value_2"]))
            if "value_2" in row
            else float(row["value"])
        )

    @property
    def conclusion(self) -> str:
        """One sentence for a paper."""
        from bayes_missing.present.sentences import conclusion

        return conclusion(self)

    def printout(self) -> "Iterable[Block]":
        from bayes_missing.present.printouts.sensitivity import sensitivity_printout

        return sensitivity_printout(self)

    def plot(self) -> "Figure":
        """The curve with its band and tipping points, or a heat map for a two-way grid."""
        from bayes_missing.present.plots import plot_sensitivity

        return plot_sensitivity(self)


@one_blas_thread
def sensitivity(
    data: Data,
    mechanism: Mechanism | Sequence[Mechanism],
    *,
    target: Target | None = None,
    threshold: float | None = None,
    columns: Sequence[Hashable] | None = None,
    prior: Prior | None = None,
    types: Mapping[Hashable, ColumnType] | None = None,
    covariates: Sequence[Hashable] | None = None,
    sampler: Sampler | None = None,
    seed: int | None = None,
    prob: float = 0.95,
    executor: Executor | None = None,
) -> Sensitivity:
    """Sweep a selection slope or a shift, and find where the conclusion about a target changes.

    Parameters
    ----------
    data : DataFrame or path
    mechanism : Selection, Shift or a list
        A slope or delta that is a sequence is swept, and one left out gets a grid around MAR. Two
        such mechanisms give a two-way grid.
    target : Mean, Corr or Coef, optional
        By default the mean of the swept column.
    threshold : float, optional
        The value that the conclusion is about. It is 0 by default, but a `Mean` has no tipping
        point unless one is given.
    columns, prior, types, covariates, sampler, seed
        As in `fit`.
    prob : float
    executor : concurrent.futures.Executor, optional
        Runs the fits of a selection sweep, such as ``client.get_executor()`` of Dask. The numbers
        are the same without it.

    Returns
    -------
    Sensitivity
    """
    tails(prob)
    if threshold is not None and not is_number(threshold):
        raise DataError(f"`threshold` must be a number, not {threshold!r}.")
    problem = prepare(data, columns, mechanism, types, covariates)
    axes, explored = axes_of(problem, as_mechanisms(mechanism)), explore(problem)
    target = require_target(Mean(axes[0].mechanism.columns[0]) if target is None else target)
    if threshold is None and not isinstance(target, Mean):
        threshold = 0.0
    start = starting_point(problem, explored.guess)
    target.positions(Population(problem, start).moments(start.flat())[0])  # fail before sampling

    seed = settle_seed(seed)
    sweep = Sweep(problem, explored, prior, sampler, seed, axes, target, threshold, prob)
    result = _run(sweep, executor)
    announce(result.warnings)
    return result


def _run(sweep: Sweep, executor: Executor | None) -> Sensitivity:
    problem, axes, target = sweep.problem, sweep.axes, sweep.target
    grid = list(product(*(axis.values for axis in axes)))
    sweep.prefetch(grid, executor)
    table, tipping = sweep.table([*grid, sweep.origin]), crossings(sweep)
    table, at_mar = table.iloc[:-1], table.iloc[-1][["mean", "sd", "median", "lower", "upper"]]
    if np.isnan(at_mar["median"]):  # where the interval is the prior's, so is any crossing
        tipping = tipping.iloc[:0]
    if len(axes) == 1 and isinstance(axes[0].mechanism, Selection):
        changes = (sweep.fitted(at).means - sweep.fitted(sweep.origin).means for at in grid)
        shifts = [implied_shifts(problem, change)[axes[0].position] for change in changes]
        table = table.assign(shift=shifts)
        tipping["shift"] = np.interp(tipping["value"].to_numpy(float), table["value"], shifts)

    notes = cautions.for_posterior(sweep.at_mar)
    if failed := ", ".join(f"{value:g}" for value in table["value"][~table["ok"]].unique()):
        text = f"The sampler did not converge at {failed}. Do not report those rows."
        notes.append(ConvergenceWarning(text))
    bounds = {name: (row["lower"], row["upper"]) for name, row in rate_bounds(problem).iterrows()}
    swept = [axis.position for axis in axes]
    columns = [problem.columns.index(axis.mechanism.columns[0]) for axis in axes]
    return Sensitivity(
        table=table,
        tipping_points=tipping,
        at_mar=at_mar.astype(float).rename(target.label),
        swept=tuple(axis.mechanism for axis in axes),
        fixed=tuple(each for k, each in enumerate(problem.mechanisms) if k not in swept),
        units=tuple(problem.units[1][columns].tolist()),
        types=dict(problem.types),
        bounds=bounds.get(target.column) if isinstance(target, Mean) else None,
        target=target,
        threshold=sweep.threshold,
        prob=sweep.prob,
        seed=sweep.seed,
        warnings=tuple(notes),
    )
