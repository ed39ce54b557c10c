"""The outcome's linear predictor, and its slope in one column, at chosen values of the others."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from bayes_missing import families
from bayes_missing.arguments import as_names
from bayes_missing.errors import DataError
from bayes_missing.factored import trees
from bayes_missing.factored.model import Variable
from bayes_missing.factored.parts import Feature
from bayes_missing.factored.posterior import ChainPosterior
from bayes_missing.factored.settings import held_value
from bayes_missing.inference.protocol import COLUMNS
from bayes_missing.model.moments import Moments
from bayes_missing.table.expressions import Column, Node, Operation
from bayes_missing.targets.quantities import parameter_values
from bayes_missing.wording import quoted, require_columns

MOST_SLOPES = 500
MOST_LINES = 12
POINTS_ON_A_LINE, POINTS_FOR_REGIONS = 30, 200

type HeldValues = dict[Hashable, Any]  # values of some predictors, in the data's own terms


@dataclass(frozen=True, eq=False)
class Probe:
    posterior: ChainPosterior
    focus: Hashable
    at: Mapping[Hashable, Any]
    prob: float

    @cached_property
    def _split(self) -> dict[int, int]:
        """The latent mean of each column that is in within() or between(), by position."""
        model = self.posterior.model
        forms = (model.features[f].tree for f in model.outcome_equation.terms)
        used = {j for tree in forms for j in trees.positions_in(tree)}
        return {j: mean for j, mean in model.cluster_means.items() if mean in used}

    @cached_property
    def _variables(self) -> dict[int, Variable]:
        """By position. A split column's own position stands for its part within the cluster."""
        found = dict(enumerate(self.posterior.model.variables))
        for j, mean in self._split.items():
            whole = found[j]
            found[j] = whole._replace(name=f"within({whole.name})", centre=0.0)
            found[mean] = whole._replace(name=f"between({whole.name})", position=mean)
        return found

    @cached_property
    def _terms(self) -> list[Feature]:
        def in_parts(tree: Node) -> Node:
            match tree:
                case Operation("-", (Column(int(j)), Column(mean))) if self._split.get(j) == mean:
                    return Column(j)
                case Column(int(j)) if j in self._split:
                    return Operation("+", (tree, Column(self._split[j])))
                case Operation(name, arguments):
                    return Operation(name, tuple(map(in_parts, arguments)))
            return tree

        model = self.posterior.model
        terms = (model.features[f] for f in model.outcome_equation.terms)
        return [term._replace(tree=in_parts(term.tree)) for term in terms]

    @cached_property
    def _predictors(self) -> dict[Hashable, Variable]:
        if self.posterior.model.outcome_equation.family == families.NOMINAL:
            raise DataError(
                "Simple slopes are not defined for a multinomial outcome. Use fit.predict, or "
                "write the slope as a sum of bm.Coef targets."
            )
        used = {j for term in self._terms for j in trees.positions_in(term.tree)}
        return {variable.name: variable for j, variable in self._variables.items() if j in used}

    @cached_property
    def variable(self) -> Variable:
        require_columns(self._predictors, [self.focus, *self.at], "Predictor")
        return self._predictors[self.focus]

    @cached_property
    def grid(self) -> dict[Hashable, list[Any]]:
        """The values of `at`, and typical ones of any other column on which the slope depends."""
        j, variables = self.variable.position, self._variables
        if self.variable.levels and self.focus in self.at:
            raise DataError(f"{quoted(self.focus)} has categories, so leave it out of `at`.")
        grid = {name: list(as_names(values)) for name, values in self.at.items()}
        for term in self._terms:
            used = trees.positions_in(term.tree)
            is_curved = trees.degree(term.tree, j) > 1 or self.variable.floor is not None
            for k in used if j in used else ():
                if k != j or (is_curved and not self.variable.levels):
                    grid.setdefault(variables[k].name, self._typical(variables[k]))
        if not 0 < prod(map(len, grid.values())) <= MOST_SLOPES:
            raise DataError(f"`at` must give from 1 to {MOST_SLOPES} combinations of values.")
        return grid

    def slopes(self) -> pd.DataFrame:
        """A derivative for a number, and the difference from the reference for a category."""
        variable, labels, contrasts = self.variable, [], []
        for setting in _settings(self.grid):
            if variable.levels:
                base = self._row(setting | {self.focus: variable.levels[variable.reference]})
                for code in variable.contrasted:
                    labels.append(setting | {self.focus: variable.levels[code]})
                    contrasts.append(self._row(labels[-1]) - base)
                continue
            value = setting.get(self.focus, self._typical(variable)[1])
            step = 1e-4 * (variable.scale if variable.floor is None else value - variable.floor)
            ahead, behind = (self._row(setting | {self.focus: value + x}) for x in (step, -step))
            labels.append(setting)
            contrasts.append((ahead - behind) / (2 * step))
        index = pd.MultiIndex.from_frame(pd.DataFrame(labels)) if labels[0] else [self.focus]
        return self._described(contrasts).set_axis(index)

    def lines(self) -> list[tuple[HeldValues, pd.DataFrame]]:
        """The linear predictor along the focus, with the rest at their mean or reference."""
        variable = self.variable
        along: list[Any] = list(variable.levels)
        if not along:
            low, high = np.quantile(self._completed(variable), [0.02, 0.98])
            along = np.linspace(low, high, POINTS_ON_A_LINE).tolist()
        settings = _settings(
            {name: values for name, values in self.grid.items() if name != self.focus}
        )
        if len(settings) > MOST_LINES:
            raise DataError(f"A plot shows at most {MOST_LINES} lines. Give fewer values in `at`.")
        rows = ([self._row(setting | {self.focus: x}) for x in along] for setting in settings)
        tables = (self._described(row).set_axis(along) for row in rows)
        return list(zip(settings, tables, strict=True))

    def along_moderator(self) -> tuple[pd.DataFrame, np.ndarray]:
        """Tabulate the slope over the range of its one numeric moderator, and give its values."""
        varied = [name for name, values in self.grid.items() if len(values) > 1]
        is_one_slope = len(self.variable.levels) < 3
        if len(varied) != 1 or self._predictors[varied[0]].levels or not is_one_slope:
            raise DataError(
                "Johnson-Neyman regions need one slope that varies with one number. Give every "
                "other moderator a single value in `at`, and leave that number out of it."
            )
        moderator = self._predictors[varied[0]]
        seen = values = self._completed(moderator)
        if moderator.name in (problem := self.posterior.problem).columns:
            seen = problem.table.counted_values[:, moderator.position]
        along = np.linspace(np.nanmin(seen), np.nanmax(seen), POINTS_FOR_REGIONS)
        table = replace(self, at={**self.grid, moderator.name: along.tolist()}).slopes()
        return table.set_axis(pd.Index(along, name=moderator.name)), values

    def _described(self, rows: list[np.ndarray]) -> pd.DataFrame:
        matrix, names = np.array(rows).T, self.posterior.parameters.coefficients
        function = partial(_contrasts, names, matrix[len(matrix) - len(names) :])
        quantities = self.posterior.of_function(function, range(len(rows)))
        return self.posterior.table(quantities, self.prob)[COLUMNS]

    def _row(self, setting: HeldValues) -> np.ndarray:
        """The terms, in the data's units."""
        held = np.zeros((len(self.posterior.model.values), 1))
        for name, variable in self._predictors.items():
            value = setting[name] if name in setting else self._usual[name]
            held[variable.position] = held_value(variable, value)
        standard = trees.evaluated((term.tree for term in self._terms), held)[:, 0]
        if not np.isfinite(standard).all():
            raise DataError(f"The formula is undefined at {setting}. Choose other values in `at`.")
        return np.array(
            [term.centre + term.scale * x for term, x in zip(self._terms, standard, strict=True)]
        )

    @cached_property
    def _usual(self) -> HeldValues:
        return {
            name: predictor.levels[predictor.reference]
            if predictor.levels
            else self._typical(predictor)[1]
            for name, predictor in self._predictors.items()
        }

    def _typical(self, variable: Variable) -> list[Any]:
        """Every category, or the mean and one SD to each side, on the scale where it is normal."""
        if variable.levels:
            return list(variable.levels)
        held = variable.held(self._completed(variable))
        problem = self.posterior.problem
        weights = np.resize(problem.row_weights[problem.is_counted], len(held))
        mean, sd = np.average(held, weights=weights), np.cov(held, aweights=weights, ddof=0) ** 0.5
        values = variable.recorded(mean + sd * np.array([-1, 0, 1]))
        return values.round(2 - int(np.floor(np.log10(np.ptp(values))))).tolist()

    def _completed(self, variable: Variable) -> np.ndarray:
        """The column's counted rows in several completed tables, end to end."""
        tables = self.posterior.completions.spaced(20, self.posterior.assumed)
        j, mean = variable.position, self._split.get(variable.position)
        held = (values[j] if mean is None else values[j] - values[mean] for values in tables)
        is_counted = self.posterior.problem.is_counted
        return np.concatenate([variable.recorded(values[is_counted]) for values in held])


def regions(curve: pd.DataFrame, values: np.ndarray) -> pd.DataFrame:
    """Split a moderator's range where the slope's interval reaches 0 (Johnson and Neyman 1936)."""
    along, cuts = curve.index.to_numpy(), []
    for end in (curve[name].to_numpy() for name in ("lower", "upper")):
        for k in np.flatnonzero((end[:-1] > 0) != (end[1:] > 0)):
            cuts.append(along[k] + (along[k + 1] - along[k]) * end[k] / (end[k] - end[k + 1]))
    edges = np.r_[along[0], sorted(cuts), along[-1]]
    lower, upper = (
        np.interp((edges[:-1] + edges[1:]) / 2, along, curve[name]) for name in ("lower", "upper")
    )
    slope = np.select([lower > 0, upper < 0], ["positive", "negative"], "uncertain")
    share = np.histogram(values.clip(along[0], along[-1]), edges)[0] / len(values)
    return pd.DataFrame({"from": edges[:-1], "to": edges[1:], "slope": slope, "share": share})


def _contrasts(names: list[str], matrix: np.ndarray, moments: Moments) -> np.ndarray:
    return parameter_values(names, moments) @ matrix


def _settings(grid: Mapping[Hashable, list[Any]]) -> list[HeldValues]:
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
