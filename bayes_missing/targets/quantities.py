"""Several functions of the moments, evaluated together. Every table of estimates is made of one."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bayes_missing.model.column_type import type_of
from bayes_missing.model.moments import Moments, pair_correlations
from bayes_missing.targets.coef import Coef, regression_positions
from bayes_missing.targets.composites import require_answers, with_scores
from bayes_missing.targets.projection import regression, standardised_slopes
from bayes_missing.targets.target import Target, require_target


@dataclass(frozen=True, eq=False)
class Quantities:
    labels: Sequence[Hashable]
    function: Callable[[Moments], np.ndarray]  # to (..., quantity), less `offsets`
    offsets: np.ndarray
    scales: np.ndarray
    columns: np.ndarray  # (quantity, any): the positions that each depends on, perhaps repeated
    # The function is evaluated under each of these in turn: deltas that replace the model's own.
    deltas: Sequence[Mapping[int, float]] = ({},)
    absorbed: int = 0  # how many fewer variables each has, with a scale in place of its items
    groups: frozenset[Hashable] = frozenset()  # those that it names, if it is not just everyone's
    reads_moments: bool = True
    reads_parameters: bool = False  # those of `Moments.parameters`

    @property
    def positions(self) -> list[int]:
        return np.unique(self.columns).tolist()

    @property
    def predictors(self) -> np.ndarray:
        """How many columns each has beside its first."""
        return (self.columns != self.columns[:, :1]).sum(axis=1) - self.absorbed

    @property
    def is_default(self) -> bool:
        return self.function is _default_values

    def at_level(self, whole: Moments, level: str | None) -> "Quantities":
        """Quantities that were set up on one level of `whole`, as functions of the whole."""
        if level is None:
            return self
        places = np.array(whole.places(whole.part(level=level).names))
        function = partial(_on_level, self.function, level)
        return replace(self, function=function, columns=places[self.columns])

    def at_one_point(self, deltas: Mapping[int, float] = {}) -> "Quantities":
        """Undo `under`, and keep those deltas alone."""
        first = slice(len(self.labels) // len(self.deltas))
        return replace(
            self,
            labels=self.labels[first],
            offsets=self.offsets[first],
            scales=self.scales[first],
            columns=self.columns[first],
            deltas=(deltas,),
        )

    def under(self, deltas: Sequence[Mapping[int, float]]) -> "Quantities":
        """The same quantities at each point of a grid."""
        return replace(
            self,
            labels=list(self.labels) * len(deltas),
            offsets=np.tile(self.offsets, len(deltas)),
            scales=np.tile(self.scales, len(deltas)),
            columns=np.tile(self.columns, (len(deltas), 1)),
            deltas=deltas,
        )


def _on_level(function: Callable[[Moments], np.ndarray], level: str, whole: Moments) -> np.ndarray:
    return function(whole.levels[level])


def of_target(target: Target, moments: Moments) -> Quantities:
    positions = require_target(target).positions_in(moments)
    part = target.part(moments)
    variables = [part.names[k] for k in target.positions(part)]
    require_answers(part, variables)
    is_parameter = [
        term.is_parameter_of(moments.part(target.group if term.group is None else term.group))
        for term in target.terms
    ]
    return Quantities(
        labels=[target.label],
        function=lambda batch: np.asarray(target.evaluate(target.part(batch)))[..., None],
        offsets=np.array([target.offset(part)]),
        scales=np.array([target.scale(part)]),
        columns=np.array([positions]),
        absorbed=len(positions) - len(variables),
        groups=frozenset({term.group for term in (target, *target.terms)} - {None}),
        reads_moments=not all(is_parameter),
        reads_parameters=any(is_parameter),
    )


def of_parameters(moments: Moments, names: Sequence[str]) -> Quantities:
    """Some of the model's own named parameters."""
    return Quantities(
        labels=list(names),
        function=partial(parameter_values, tuple(names)),
        offsets=np.zeros(len(names)),
        scales=np.array([moments.parameter_scales.get(name, "plain") for name in names]),
        columns=np.tile(np.arange(len(moments.names)), (len(names), 1)),
        reads_moments=False,
        reads_parameters=True,
    )


def parameter_values(names: Sequence[str], moments: Moments) -> np.ndarray:
    """Stack some named parameters along a last axis."""
    return np.stack([moments.parameters[name] for name in names], axis=-1)


def of_regression(
    formula: str, moments: Moments, inflation: float = 1.0, *, standardize: bool = False
) -> Quantities:
    """The intercept and each slope, then the residual SD and R²."""
    intercept = of_target(Coef(formula, "Intercept"), moments)
    scored = with_scores(moments, moments.composites)
    _, *predictors = regression_positions(formula, scored)
    labels = ["Intercept", *(scored.names[k] for k in predictors), "sigma", "r_squared"]
    return Quantities(
        labels=labels,
        function=partial(_regression_values, formula, inflation, standardize),
        offsets=np.r_[intercept.offsets, np.zeros(len(labels) - 1)],
        scales=np.array(["plain"] * (len(labels) - 2) + ["log", "logit"]),
        columns=np.tile(intercept.columns, (len(labels), 1)),
        absorbed=intercept.absorbed,
    )


def _regression_values(
    formula: str, inflation: float, standardize: bool, moments: Moments
) -> np.ndarray:
    moments = with_scores(moments, moments.composites)
    positions = regression_positions(formula, moments)
    values = regression(moments, positions)
    if inflation != 1:
        values[..., -2:] = regression(moments, positions, inflation)[..., -2:]
    if standardize:
        values[..., 1:-2] = standardised_slopes(moments, positions)
    return values


def regression_covariances(formula: str, moments: Moments) -> Quantities:
    """Every covariance among a regression's outcome and predictors, row by row."""
    intercept = of_target(Coef(formula, "Intercept"), moments)
    count = len(regression_positions(formula, with_scores(moments, moments.composites))) ** 2
    return Quantities(
        labels=range(count),
        function=partial(_regression_covariances, formula),
        offsets=np.zeros(count),
        scales=np.full(count, "plain"),
        columns=np.tile(intercept.columns, (count, 1)),
        absorbed=intercept.absorbed,
    )


def _regression_covariances(formula: str, moments: Moments) -> np.ndarray:
    moments = with_scores(moments, moments.composites)
    positions = regression_positions(formula, moments)
    return moments.cov[..., positions, :][..., positions].reshape(*moments.mean.shape[:-1], -1)


def covariances(p: int) -> Quantities:
    """Every entry of the modelled columns' covariance matrix, row by row."""
    return Quantities(
        labels=range(p * p),
        function=lambda moments: moments.cov[..., :p, :p].reshape(-1, p * p),
        offsets=np.zeros(p * p),
        scales=np.full(p * p, "plain"),
        columns=np.indices((p, p)).reshape(2, -1).T,
    )


class Sections(NamedTuple):
    """Where the means, the SDs and the correlations are among the default quantities."""

    means: slice
    sds: slice
    pairs: slice


def sections(p: int) -> Sections:
    return Sections(slice(p), slice(p, 2 * p), slice(2 * p, None))


def default_labels(columns: Sequence[Hashable]) -> list[str]:
    return [f"{kind}[{name}]" for kind in ("mean", "sd") for name in columns] + [
        f"corr[{a}, {b}]" for a, b in combinations(columns, 2)
    ]


def default_columns(p: int) -> np.ndarray:
    """The two columns of each default quantity; a mean or an SD has its own twice."""
    single_columns = np.repeat(np.arange(p)[:, None], 2, axis=1)
    return np.vstack([single_columns, single_columns, np.column_stack(np.triu_indices(p, 1))])


def default_quantities(moments: Moments) -> Quantities:
    """Each column's mean, then each SD, then the correlation of each pair."""
    p, names = moments.p, moments.names[: moments.p]
    pairs = p * (p - 1) // 2
    of_means = [type_of(moments.types, name).mean_scale for name in names]
    return Quantities(
        labels=default_labels(names),
        function=_default_values,
        offsets=np.r_[moments.centre[:p], np.zeros(p + pairs)],
        scales=np.array(of_means + ["log"] * p + ["fisher"] * pairs, str),
        columns=default_columns(p),
    )


def _default_values(moments: Moments) -> np.ndarray:
    """A new array, in whose memory each quantity's values lie together."""
    p, at = moments.p, sections(moments.p)
    values = np.moveaxis(np.empty((p * (p + 3) // 2, *moments.cov.shape[:-2])), 0, -1)
    values[..., at.means], values[..., at.sds] = moments.location[..., :p], moments.spread[..., :p]
    pair_correlations(moments.cov[..., :p, :p], out=values[..., at.pairs])
    return values
