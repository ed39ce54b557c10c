"""The moments that a structural model implies, with its named parameters beside them."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from bayes_missing.groups.mixture import Mixture
from bayes_missing.inference.shift import ShiftableMoments
from bayes_missing.model.moments import Moments
from bayes_missing.model.population import blank_moments
from bayes_missing.structural.model import StructuralModel
from bayes_missing.structural.names import Address
from bayes_missing.structural.projection import projected
from bayes_missing.structural.syntax import Link, Operator, parse_link
from bayes_missing.structural.values import Solution
from bayes_missing.targets.quantities import Quantities

KEPT_BYTES = 2**26  # of refits under other deltas, which a sweep asks for more than once

type Deltas = Sequence[float | np.ndarray]


class NamedParameters(Mapping[str, np.ndarray]):
    """Nothing is computed until a value is read."""

    def __init__(self, addresses: Mapping[str, Address], fit: "_LazySolution | None") -> None:
        """Without a `fit`, it has only the names."""
        self.addresses, self.fit = addresses, fit

    def _address(self, name: object) -> Address | None:
        """A covariance may be written either way round."""
        link = None if name in self.addresses else parse_link(str(name))
        if link and link.operator is Operator.COVARIANCE and not link.is_variance:
            name = Link(link.right, link.operator, link.left)
        return self.addresses.get(str(name))

    def __contains__(self, name: object) -> bool:
        return self._address(name) is not None

    def __getitem__(self, name: str) -> np.ndarray:
        if (address := self._address(name)) is None:
            raise KeyError(name)
        return np.zeros(()) if self.fit is None else self.fit.solution.at(address)

    def less_centre(self, name: str) -> np.ndarray:
        """An intercept near 1e9 keeps in this form the digits that its standard error needs."""
        place = self.addresses[name].place
        if self.fit is None or isinstance(place, str):
            return self[name]
        return self.fit.solution.centred[:, place]

    def __iter__(self) -> Iterator[str]:
        return iter(self.addresses)

    def __len__(self) -> int:
        return len(self.addresses)


def with_parameters(
    moments: Moments, model: StructuralModel, group: int | None, fit: "_LazySolution | None"
) -> Moments:
    """`moments` are one `group`'s, or with None everyone's."""
    parts = enumerate(moments.groups.items())
    groups = {label: with_parameters(part, model, g, fit) for g, (label, part) in parts}
    return replace(moments, groups=groups, parameters=NamedParameters(model.addresses[group], fit))


def structural_blank(model: StructuralModel, group: int | None, *, is_posterior: bool) -> Moments:
    """A posterior's variances are positive, unless it is refitted under a shift."""
    problem = model.problem if group is None else model.parts[group]
    blank = with_parameters(blank_moments(problem), model, group, None)
    if not is_posterior or model.problem.shifts:
        return blank
    table = model.table
    rows = (row for row in np.flatnonzero(table.is_free) if table.entries[row].link.is_variance)
    scales = {str(table.entries[row].link): "log" for row in rows}
    groups = {label: replace(x, parameter_scales=scales) for label, x in blank.groups.items()}
    return replace(blank, groups=groups, parameter_scales=scales)


class StructuralMoments(ShiftableMoments):
    """A flat batch of θ, with each group's moments at it and the groups' shares.

    It stands for everyone, or with `group` for that one, whose deltas are then only its own. The
    shifts of other groups keep their `deltas`, since the groups share parameters.
    """

    def __init__(
        self,
        model: StructuralModel,
        thetas: np.ndarray,
        sources: Sequence[ShiftableMoments],
        shares: np.ndarray,
        deltas: Deltas = (),
        group: int | None = None,
    ) -> None:
        self.model, self.thetas, self.sources, self.shares = model, thetas, sources, shares
        self.deltas, self.group = deltas, group
        self.shown: ShiftableMoments = sources[group or 0]
        if group is None and model.problem.group_rows:
            self.shown = Mixture(model.grouping, sources, shares)
        self.refits: dict[Hashable, np.ndarray] = {}

    @property
    def base(self) -> Moments:
        return self.shown.base

    def of_group(self, group: int, deltas: Deltas) -> "StructuralMoments":
        part = StructuralMoments(self.model, self.thetas, self.sources, self.shares, deltas, group)
        part.refits = self.refits
        return part

    def only(self, positions: Sequence[int]) -> "StructuralMoments":
        """A parameter under a shift needs all the columns."""
        return self

    def evaluate(self, quantities: Quantities, deltas: Deltas) -> np.ndarray:
        if not quantities.reads_parameters:
            return self.shown.evaluate(quantities, deltas)
        values = []
        for point in quantities.deltas:
            settled = [point.get(s, delta) for s, delta in enumerate(deltas)]
            moments = self.shown.moments(settled) if quantities.reads_moments else self.base
            values.append(quantities.function(self._with_parameters(moments, settled)))
        return np.hstack(values)

    def moments(self, deltas: Deltas = ()) -> Moments:
        return self._with_parameters(self.shown.moments(deltas), deltas)

    def _with_parameters(self, moments: Moments, deltas: Deltas) -> Moments:
        if self.group is not None:
            given = dict(zip(self.model.own_shifts[self.group], deltas, strict=True))
            deltas = [given.get(s, delta) for s, delta in enumerate(self.deltas)]
        fit = _LazySolution(partial(self._solution, deltas))
        return with_parameters(moments, self.model, self.group, fit)

    def _solution(self, deltas: Deltas) -> Solution:
        model = self.model.under_mar
        thetas = np.ascontiguousarray(self.thetas[:, : model.size])
        if not any(np.any(delta) for delta in deltas):
            return Solution(model, thetas)
        key = tuple(np.asarray(delta, float).tobytes() for delta in deltas)
        if key not in self.refits:
            pairs = zip(self.sources, self.model.own_shifts, strict=True)
            groups = [source.moments([deltas[s] for s in shifts]) for source, shifts in pairs]
            if len(self.refits) * thetas.nbytes > KEPT_BYTES:
                self.refits.clear()
            self.refits[key] = projected(model, thetas, groups)
        return Solution(model, self.refits[key])


class _LazySolution:
    """A solution that everyone's parameters and each group's share."""

    def __init__(self, solve: Callable[[], Solution]) -> None:
        self.solve = solve

    @cached_property
    def solution(self) -> Solution:
        return self.solve()


def as_widened(model: StructuralModel, quantities: Quantities) -> Quantities:
    """Parameters as the rule for an interval's width should count their rows and predictors.

    One depends on every column, but needs no two of them to be seen together. It has the rows of
    the least observed column, and the predictors of the largest equation.
    """
    if not quantities.reads_parameters or quantities.reads_moments:
        return quantities
    problem, table = model.problem, model.table
    is_modelled = table.is_modelled
    is_continuous = is_modelled & ~problem.discrete
    columns = np.flatnonzero(is_continuous if is_continuous.any() else is_modelled)
    column = columns[problem.observed_counts[columns].argmin()]
    return replace(
        quantities,
        columns=np.full((len(quantities.labels), 1), column),
        absorbed=-table.most_predictors,
    )
