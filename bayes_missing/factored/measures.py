"""What a chain's moments are of: each column's recorded or latent value, and each category."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayes_missing.factored import trees
from bayes_missing.factored.model import FactoredModel
from bayes_missing.factored.parts import Variable
from bayes_missing.model.column_type import ColumnType, RecordedCount, RecordedRate, RecordedScore
from bayes_missing.model.moments import Moments
from bayes_missing.table.expressions import Column, Node


class Measure(NamedTuple):
    """A column's recorded value, or whether it is in one unordered category."""

    name: Hashable
    owner: Hashable
    position: int
    tree: Node
    latent: Node | None = None  # less its lowest threshold; covariances are of this, if it has one
    between: Node | None = None  # its cluster's part, under `multilevel`


def measures_of(model: FactoredModel, as_recorded: Collection[Hashable] = ()) -> list[Measure]:
    found = [
        _ordered(model, variable, variable.name in as_recorded)
        for variable in model.variables
        if not variable.is_unordered
    ]
    for variable in model.variables:
        for code, level in enumerate(variable.levels if variable.is_unordered else ()):
            name, j = f"{variable.name}[{level}]", variable.position
            # The column's own name stands for its contrasts, which leave the reference out.
            owner = name if code == variable.reference else variable.name
            found.append(Measure(name, owner, j, trees.indicator(j, code)))
    return found


def _ordered(model: FactoredModel, variable: Variable, is_recorded: bool) -> Measure:
    latent, source = None, variable.position
    if variable.latent is not None and not is_recorded:
        source = variable.latent
        latent = trees.affine(-model.thresholds_of(variable)[0], 1, Column(source))
    between = None
    if model.problem.spec.multilevel is not None:
        mean = Column(source if variable.level else model.cluster_means.get(source))
        if mean.name is not None:
            whole = latent or variable.tree
            between = trees.substituted(whole, lambda _: mean)
    return Measure(variable.name, variable.name, variable.position, variable.tree, latent, between)


def blank_measures(model: FactoredModel, as_recorded: Collection[Hashable] = ()) -> Moments:
    """Name the measures, with no numbers yet, which is enough to look a target up."""
    measures, problem = measures_of(model, as_recorded), model.problem
    variables = [model.variables[measure.position] for measure in measures]
    is_continuous = [not variable.levels for variable in variables]
    readings = {
        measure.name: reading
        for measure, variable in zip(measures, variables, strict=True)
        if (reading := _reading(model, variable, measure))
    }
    names = [measure.name for measure in measures]
    blank = replace(
        blank_of(names, observed_means(model, measures) * is_continuous),
        owners=tuple(measure.owner for measure in measures),
        p=sum(not variable.is_unordered for variable in variables),
        types=readings,
        composites={name: scale.composite() for name, scale in problem.spec.scales.items()},
    )
    if problem.spec.multilevel is None:
        return blank
    between = [k for k, measure in enumerate(measures) if measure.between is not None]
    within = [k for k in between if not variables[k].level]
    return replace(blank, levels={"within": blank.only(within), "between": blank.only(between)})


def blank_of(names: Sequence[Hashable], centre: np.ndarray) -> Moments:
    """Name some plain numbers."""
    zeros, labels = np.zeros(len(names)), tuple(names)
    return Moments(
        labels, labels, len(names), centre, zeros, np.diag(zeros), zeros, zeros, zeros, {}
    )


def _reading(model: FactoredModel, variable: Variable, measure: Measure) -> ColumnType | None:
    if measure.latent is not None or not variable.levels:
        is_count = variable.family.support == "count"
        return RecordedCount() if is_count else model.problem.types.get(variable.name)
    return RecordedRate() if variable.is_unordered or variable.scores == (0, 1) else RecordedScore()


def observed_means(model: FactoredModel, measures: Sequence[Measure]) -> np.ndarray:
    values = trees.evaluated((measure.tree for measure in measures), model.values)
    seen = ~np.isnan(model.values[[measure.position for measure in measures]])
    return np.average(np.where(seen, values, 0), axis=1, weights=seen * model.problem.row_weights)
