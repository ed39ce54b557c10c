"""The regressors that a model's equations share, with rough values from which to judge them."""

from collections.abc import Hashable

import numpy as np

from bayes_missing import families
from bayes_missing.errors import DataError
from bayes_missing.factored import trees
from bayes_missing.factored.model import held_values, hot_deck
from bayes_missing.factored.parts import Added, Clustering, Feature, Variable
from bayes_missing.model.problem import Problem
from bayes_missing.table.expressions import Column, Node
from bayes_missing.table.rank import adds_rank
from bayes_missing.wording import quoted

CONSTANT = 0  # the position of that feature


class Features:
    """Collects them, and the variables that the model adds to the columns."""

    def __init__(
        self, problem: Problem, variables: list[Variable], clusterings: list[Clustering]
    ) -> None:
        self.problem, self.variables = problem, variables
        self.levels = [Clustering("row", np.arange(problem.rows)), *clusterings]
        self.values = held_values(problem, variables, clusterings)
        # The prior needs the features' correlations only roughly, and must not vary with the seed.
        self.rng = np.random.default_rng(0)
        self.filled = hot_deck(self.values, problem.is_counted, self.rng)
        self.added: list[Added] = []
        self.features = [Feature("Intercept", 1.0, 0.0, 1.0)]
        self.design = [np.ones(problem.rows)]
        self.observed = [np.ones(problem.rows, bool)]
        self.known: dict[Node, int] = {}

    def by_name(self, name: Hashable) -> Variable:
        return self.variables[self.problem.columns.index(name)]

    def rows_at(self, level: int) -> np.ndarray:
        """Mark the rows that this level counts: one a cluster, and none of weight 0."""
        is_counted = np.zeros(self.problem.rows, bool)
        is_counted[self.levels[level].first_among(self.problem.is_counted)] = True
        return is_counted

    def add_variable(self, added: Added, rough: np.ndarray) -> int:
        """Return its position. `rough` is NaN where the data say nothing of it."""
        self.added.append(added)
        self.values = np.vstack([self.values, rough])
        filled = hot_deck(rough[None], self.problem.is_counted, self.rng)
        self.filled = np.vstack([self.filled, filled])
        return len(self.values) - 1

    def standardised(self, name: str, tree: Node) -> int:
        """Return its position. It is standardised over the rows that have it."""
        if tree in self.known:
            return self.known[tree]
        values, observed = self.evaluated(name, tree)
        seen = values[observed]
        if len(seen) < 2 or seen.min() == seen.max():
            raise DataError(
                f"The term {quoted(name)} does not vary in the {len(seen)} rows that have it, so "
                "its coefficient cannot be estimated. Leave it out, or merge rare categories."
            )
        centre, scale = float(seen.mean()), float(seen.std(ddof=1))
        standard = trees.affine(-centre / scale, 1 / scale, tree)
        # A normal variable is held standardised, and its equation looks for it in that form.
        for j in trees.positions_in(tree)[:1]:
            if j < len(self.variables) and self.variables[j].family == families.NORMAL:
                standard = Column(j) if tree == self.linear_form(self.variables[j]) else standard
        self.known[tree] = self._append(Feature(name, standard, centre, scale), observed)
        return self.known[tree]

    def as_it_is(self, name: str, tree: Node, scale: float = 1.0) -> int:
        """Return the position of a feature that keeps its origin, divided by `scale`."""
        feature = Feature(name, trees.affine(0, 1 / scale, tree), 0.0, scale)
        for f, other in enumerate(self.features):
            if other[1:] == feature[1:]:
                return f
        return self._append(feature, self.evaluated(name, tree)[1])

    def evaluated(self, name: str, tree: Node) -> tuple[np.ndarray, np.ndarray]:
        """Return a tree's rough values, and which counted rows have all its variables."""
        values = trees.evaluated([tree], self.filled)[0]
        observed = ~np.isnan(self.values[trees.positions_in(tree)]).any(axis=0)
        if not np.isfinite(values).all():
            row = np.isfinite(values).argmin() + 1
            raise DataError(
                f"The term {quoted(name)} is undefined in data row {row}. "
                "A log needs values above 0, a root needs 0 or more, and a divisor must not be 0."
            )
        return values, observed & self.problem.is_counted

    def _append(self, feature: Feature, observed: np.ndarray) -> int:
        self.features.append(feature)
        self.design.append(trees.evaluated([feature.tree], self.filled)[0])
        self.observed.append(observed)
        return len(self.features) - 1

    def recorded(self, variable: Variable) -> list[int]:
        """Return the features of a column's own values: its number, or its categories."""
        name, j = variable.name, variable.position
        if variable.is_unordered:
            return [
                self.standardised(f"{name}[T.{variable.levels[code]}]", trees.indicator(j, code))
                for code in variable.contrasted
            ]
        return [self.standardised(str(name), self.linear_form(variable))]

    def plain(self, variable: Variable) -> list[int]:
        """Return the features by which a variable enters the models of later ones."""
        if variable.latent is None:
            return self.recorded(variable)
        return [self.as_it_is(str(variable.name), Column(variable.latent))]

    @staticmethod
    def linear_form(variable: Variable) -> Node:
        return variable.tree if variable.floor is None else Column(variable.position)

    def matrix(self, chosen: list[int], rows: np.ndarray) -> np.ndarray:
        return np.array([self.design[f][rows] for f in chosen]).reshape(len(chosen), -1)

    def independent(
        self, features: list[int], level: int = 0, rows: np.ndarray | None = None
    ) -> list[int]:
        """Return them after the constant, without those that add nothing to the ones before."""
        chosen = list(dict.fromkeys([CONSTANT, *features]))
        is_new = adds_rank(self.matrix(chosen, self.rows_at(level) if rows is None else rows))
        return [f for f, keep in zip(chosen, is_new, strict=True) if keep]

    def basis(self, chosen: list[int], level: int, mean_sd: float, slope_sd: float) -> np.ndarray:
        """Give independent priors to the average linear predictor and orthonormal features."""
        design = self.matrix(chosen, self.rows_at(level))
        root = np.linalg.qr(design.T, mode="r") / np.sqrt(design.shape[1])
        return np.linalg.inv(root) * np.r_[mean_sd, np.full(len(chosen) - 1, slope_sd)]
