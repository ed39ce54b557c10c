"""The population's moments, by a bootstrap of each completed table."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayes_missing.factored import trees
from bayes_missing.factored.complete_data import CompletedRegression
from bayes_missing.factored.completions import CompletedTables, Deltas
from bayes_missing.factored.model import FactoredModel, Variable
from bayes_missing.inference.resampling import Bootstrap
from bayes_missing.model.column_type import (
    ColumnType,
    RecordedCount,
    RecordedRate,
    RecordedScore,
)
from bayes_missing.model.moments import Moments, normal_moments
from bayes_missing.runtime.threads import checkpoint
from bayes_missing.table.expressions import Node

EVERYONE = None  # in the place of a group's label


class Measure(NamedTuple):
    """A column's recorded value, or whether it is in one unordered category."""

    name: Hashable
    owner: Hashable
    position: int
    tree: Node


def measures_of(model: FactoredModel) -> list[Measure]:
    ordered = [each for each in model.variables if not each.is_unordered]
    found = [Measure(each.name, each.name, each.position, each.tree) for each in ordered]
    for each in model.variables:
        for code, level in enumerate(each.levels if each.is_unordered else ()):
            name = f"{each.name}[{level}]"
            # The column's own name stands for its contrasts, which leave the reference out.
            owner = name if code == each.reference else each.name
            found.append(Measure(name, owner, each.position, trees.indicator(each.position, code)))
    return found


def blank_measures(model: FactoredModel) -> Moments:
    """Name the measures, with no numbers yet, which is enough to look a target up."""
    measures = measures_of(model)
    variables = [model.variables[measure.position] for measure in measures]
    is_continuous = [not variable.levels for variable in variables]
    readings = {
        measure.name: reading
        for measure, variable in zip(measures, variables, strict=True)
        if (reading := _reading(variable))
    }
    blank = blank_of(
        [measure.name for measure in measures], observed_means(model, measures) * is_continuous
    )
    return replace(
        blank,
        owners=tuple(measure.owner for measure in measures),
        p=sum(not variable.is_unordered for variable in variables),
        types=readings,
        composites={name: scale.composite() for name, scale in model.problem.spec.scales.items()},
    )


def blank_of(names: Sequence[Hashable], centre: np.ndarray) -> Moments:
    """Name some plain numbers."""
    zeros, labels = np.zeros(len(names)), tuple(names)
    return Moments(
        labels, labels, len(names), centre, zeros, np.diag(zeros), zeros, zeros, zeros, {}
    )


def _reading(variable: Variable) -> ColumnType | None:
    if variable.is_unordered or variable.scores == (0, 1):
        return RecordedRate()
    if variable.levels:
        return RecordedScore()
    return RecordedCount() if variable.family.support == "count" else None


def observed_means(model: FactoredModel, measures: Sequence[Measure]) -> np.ndarray:
    values = trees.evaluated((measure.tree for measure in measures), model.values)
    seen = ~np.isnan(model.values[[measure.position for measure in measures]])
    return np.average(np.where(seen, values, 0), axis=1, weights=seen * model.problem.row_weights)


@dataclass(frozen=True, eq=False)
class Population:
    """Draws of the moments of some arithmetic on the variables, for everyone and for each group.

    A draw has the same multipliers whatever is asked, so any of them can be combined.
    """

    completions: CompletedTables
    bootstrap: Bootstrap
    seed: np.random.SeedSequence
    shape: tuple[int, ...]  # (chain, draw)
    blank: Moments
    measured: Sequence[Node]  # for each name of `blank`

    @cached_property
    def _batches(self) -> list[int]:
        """How many draws each completion serves."""
        chains, kept = self.completions.shape
        return list(map(len, np.array_split(np.arange(self.shape[1]), kept))) * chains

    def moments(
        self,
        positions: Sequence[int],
        deltas: Deltas,
        groups: Iterable[Hashable] = (),
        regressions: Mapping[Hashable, CompletedRegression] = {},
    ) -> Moments:
        """Draw those at `positions`, along (chain, draw), with the parameters of `regressions`."""
        like, problem = self.blank.only(positions), self.bootstrap.problem
        chosen = [self.measured[k] for k in sorted(set(positions))]
        rows: dict[Hashable, np.ndarray | slice] = {EVERYONE: slice(None)}
        rows |= {label: problem.group_rows[label] for label in groups}
        draws: dict[Hashable, list[list[np.ndarray]]] = {label: [] for label in rows}
        rng = np.random.default_rng(self.seed)
        for index, count in enumerate(self._batches):
            checkpoint()
            values = trees.evaluated(chosen, self.completions.values(index, deltas))
            values = values.reshape(len(chosen), problem.rows) - like.centre[:, None]
            # The first set leaves the table as it is.
            multipliers = np.vstack([np.ones(problem.rows), self.bootstrap.multipliers(count, rng)])
            weights = multipliers * self.bootstrap.row_weights
            for label, among in rows.items():
                found = _weighted_moments(values[:, among], weights[:, among])
                if regression := regressions.get(label):
                    found.append(regression.resampled(index, deltas, multipliers[:, among]))
                draws[label].append(found)
        parts = {}
        for label, batches in draws.items():
            mean, cov, *coefficients = map(self._joined, zip(*batches, strict=True))
            part = replace(normal_moments(like.part(label), mean, cov), types=like.types)
            if coefficients:
                part = replace(part, parameters=regressions[label].named(coefficients[0]))
            parts[label] = part
        return replace(parts.pop(EVERYONE), groups=parts)

    def _joined(self, batches: Sequence[np.ndarray]) -> np.ndarray:
        """Join the completions' draws, and damp the spread between them as that within is."""
        plain = np.array([batch[0] for batch in batches])
        excess = (1 - self.bootstrap.damping) * (plain - plain.mean(axis=0))
        draws = np.concatenate([batch[1:] - x for batch, x in zip(batches, excess, strict=True)])
        return draws.reshape(*self.shape, *draws.shape[1:])


def _weighted_moments(values: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """Find the means and covariances of (measure, row) under each set of weights."""
    shares = weights / weights.sum(axis=1, keepdims=True)
    mean = shares @ values.T
    products = np.array([(values * row) @ values.T for row in shares])
    return [mean, products - mean[:, :, None] * mean[:, None]]
