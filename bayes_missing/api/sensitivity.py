"""`sensitivity`: how wrong MAR has to be before the conclusion changes."""

from collections.abc import Hashable, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_missing.api.printable import Printable
from bayes_missing.arguments import is_number, tails
from bayes_missing.bayes.settings import Sampler, settle_sampler
from bayes_missing.checks.gaps import rate_bounds
from bayes_missing.engines.choice import engine_for, prepared
from bayes_missing.errors import ConvergenceWarning, DataError, announce
from bayes_missing.inference.selection import implied_shifts
from bayes_missing.model.column_type import ColumnType, Types
from bayes_missing.model.mechanism import Mechanism
from bayes_missing.model.outcome import Outcomes
from bayes_missing.model.prior import CovariancePrior
from bayes_missing.model.problem import Problem
from bayes_missing.model.scale import NamedScales
from bayes_missing.model.spec import Robust
from bayes_missing.preparation.specify import Mechanisms, ModelText, specify
from bayes_missing.runtime.seeds import settle_seed
from bayes_missing.runtime.threads import one_blas_thread
from bayes_missing.sweeps.basis import Basis, basis_of
from bayes_missing.sweeps.captions import Captions
from bayes_missing.sweeps.crossings import crossings
from bayes_missing.sweeps.grid import GridPoint, axes_of
from bayes_missing.sweeps.sweep import Sweep
from bayes_missing.table.row_labels import Key
from bayes_missing.table.table import Data
from bayes_missing.targets import Mean
from bayes_missing.targets.target import Target, require_target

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
        Where that is over 2% of the column's SD, the value is found again from more draws.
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
    widening : float
        The width of the target's interval under MAR, over the model's own.
    types, target, threshold, prob, seed
    warnings : tuple of Warning
    """

    table: pd.DataFrame
    tipping_points: pd.DataFrame
    at_mar: pd.Series
    swept: tuple[Mechanism, ...]
    fixed: tuple[Mechanism, ...]
    units: tuple[float, ...]
    types: dict[Hashable, ColumnType]
    bounds: tuple[float, float] | None
    target: Target
    threshold: float | None
    prob: float
    seed: int
    widening: float
    basis: Basis
    warnings: tuple[Warning, ...]

    @property
    def captions(self) -> Captions:
        """What its printed and drawn forms call their parts."""
        return Captions()

    @property
    def row_roles(self) -> dict[str, Key]:
        """The columns given as `group`, `weights`, `cluster`, `strata` and `multilevel`."""
        return self.basis.spec.row_roles

    @property
    def nearest(self) -> pd.Series | None:
        """The row of `tipping_points` nearest MAR, in SDs, or None."""
        if self.tipping_points.empty:
            return None
        values = self.tipping_points.iloc[:, : len(self.swept)].to_numpy(float)
        scales = [
            sd if mechanism.offset() else 1
            for mechanism, sd in zip(self.swept, self.units, strict=True)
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
    mechanism: Mechanisms,
    *,
    target: Target | None = None,
    threshold: float | None = None,
    columns: Sequence[Hashable] | None = None,
    prior: CovariancePrior | None = None,
    types: Types | None = None,
    covariates: Sequence[Hashable] | None = None,
    scales: NamedScales | None = None,
    group: Hashable | None = None,
    weights: Hashable | None = None,
    cluster: Key | None = None,
    strata: Hashable | None = None,
    outcome: Outcomes = None,
    multilevel: Key | None = None,
    model: ModelText | None = None,
    equal: Sequence[str] | str | None = None,
    robust: Robust = "auto",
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
    columns, prior, types, covariates, scales, group, weights, cluster, strata, outcome, multilevel
        As in `fit`.
    model, equal, robust, sampler, seed
        As in `fit`.
    prob : float
    executor : concurrent.futures.Executor, optional
        Runs the fits of a selection sweep, such as ``client.get_executor()`` of Dask. The numbers
        are the same without it.

    Returns
    -------
    Sensitivity
    """
    spec = specify(
        columns,
        mechanism=mechanism,
        types=types,
        covariates=covariates,
        prior=prior,
        scales=scales,
        group=group,
        weights=weights,
        cluster=cluster,
        strata=strata,
        outcome=outcome,
        multilevel=multilevel,
        model=model,
        equal=equal,
        robust=robust,
    )
    sampler, seed = settle_sampler(sampler), settle_seed(seed)
    problem = prepared(data, spec)
    return sweep_problem(problem, sampler, seed, target, threshold, prob, executor)


@one_blas_thread
def sweep_problem(
    given: Problem,
    sampler: Sampler,
    seed: int,
    target: Target | None,
    threshold: float | None,
    prob: float,
    executor: Executor | None,
) -> Sensitivity:
    tails(prob)
    if threshold is not None and not is_number(threshold):
        raise DataError(f"`threshold` must be a number, not {threshold!r}.")
    axes = axes_of(given)
    target = require_target(Mean(axes[0].mechanism.columns[0]) if target is None else target)
    threshold = target.default_threshold if threshold is None else threshold
    engine = engine_for(given.spec)
    problem = engine.answering(given, target)
    sweep = Sweep(engine, problem, sampler, seed, axes, target, threshold, prob)
    return _traced(sweep, given, executor)


def require_own_sweeps(problem: Problem, sweeps: Any) -> None:
    """Refuse to show a sweep beside a fit of another model, whose MAR answer is not the sweep's."""
    for sweep in sweeps if isinstance(sweeps, Sequence) else [sweeps]:
        if not isinstance(sweep, Sensitivity):
            continue
        if part := sweep.basis.difference(basis_of(problem), sweep.swept):
            raise DataError(
                f"The sensitivity analysis and this fit differ in their {part}, so they would give "
                "two answers under MAR. Make it from the fit, with fit.sensitivity(...)."
            )


def _traced(sweep: Sweep, given: Problem, executor: Executor | None) -> Sensitivity:
    """Run the sweep, and issue its warnings."""
    problem, axes, target = sweep.problem, sweep.axes, sweep.target
    grid = list(product(*(axis.values for axis in axes)))
    sweep.prefetch(grid, executor, fiml=True)
    table = sweep.table([*grid, sweep.origin])
    at_mar, table = table.iloc[-1], table.iloc[:-1]
    tipping = crossings(sweep, table)
    if np.isnan(at_mar["median"]):  # where the interval is the prior's, so is any crossing
        tipping = tipping.iloc[:0]
    if len(axes) == 1 and axes[0].needs_refit:
        table = table.assign(shift=_implied_shifts(sweep, grid))
        values = tipping["value"].to_numpy(float)
        tipping = tipping.assign(shift=np.interp(values, table["value"], table["shift"]))
    notes = list(sweep.engine.cautions(sweep.at_mar))
    if failed := ", ".join(f"{value:g}" for value in table["value"][~table["ok"]].unique()):
        text = f"The sampler did not converge at {failed}. Do not report those rows."
        notes.append(ConvergenceWarning(text))
    announce(notes)
    bounds = {name: (row["lower"], row["upper"]) for name, row in rate_bounds(problem).iterrows()}
    swept = [axis.position for axis in axes]
    return Sensitivity(
        table=table,
        tipping_points=tipping,
        at_mar=at_mar[["mean", "sd", "median", "lower", "upper"]]
        .astype(float)
        .rename(target.label),
        swept=tuple(axis.mechanism for axis in axes),
        fixed=tuple(mechanism for k, mechanism in enumerate(problem.mechanisms) if k not in swept),
        units=tuple(axis.sd for axis in axes),
        types=dict(sweep.at_mar.blank.types if given.spec.factored_part else given.types),
        bounds=None if target.scope else bounds.get(target.mean_of),
        target=target,
        threshold=sweep.threshold,
        prob=sweep.prob,
        seed=sweep.seed,
        widening=sweep.widening,
        basis=basis_of(given),
        warnings=tuple(notes),
    )


def _implied_shifts(sweep: Sweep, grid: list[GridPoint]) -> np.ndarray:
    """Find how far each slope puts the missing values from their MAR prediction."""
    problem, mechanism = sweep.problem, sweep.axes[0].mechanism
    means = np.array([sweep.fitted(point).selected_mean for point in [sweep.origin, *grid]])
    changes = np.outer(means[1:] - means[0], np.ones(problem.p))
    shifts = implied_shifts(problem, changes, mechanism.rows)
    return shifts[:, problem.columns.index(mechanism.columns[0])]
