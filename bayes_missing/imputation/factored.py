"""The completions of a chain of regressions, which its sampler kept."""

from collections.abc import Hashable, Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from bayes_missing.errors import DataError
from bayes_missing.factored import trees
from bayes_missing.factored.posterior import FactoredPosterior
from bayes_missing.factored.preparation import formulas_of
from bayes_missing.imputation.completions import Completions, Describe
from bayes_missing.imputation.design import design_terms
from bayes_missing.imputation.donors import Donors, Matcher
from bayes_missing.imputation.long_tails import reach
from bayes_missing.imputation.matching import match
from bayes_missing.imputation.propensity import PropensityCurve
from bayes_missing.imputation.regressions import DonorRegressions, predictors
from bayes_missing.inference.imputation import censored_cells, plain_two_values
from bayes_missing.wording import quoted

MOST_FOR_MEDIANS = 50  # completions


class FactoredCompletions(Completions):
    def __init__(self, core: FactoredPosterior) -> None:
        self.core, self.model, self.problem = core, core.model, core.problem

    @property
    def size(self) -> int:
        return len(self.core.cells)

    @property
    def counts(self) -> list[Hashable]:
        return [column.name for column in self.model.variables if column.family.support == "count"]

    def describe(self) -> str:
        text = (
            "a sequence of regressions, each of one variable on those before it (or, where "
            "they are too many, on those that predict it best)"
        )
        if formulas := [outcome.formula for outcome in self.problem.spec.outcomes]:
            return f"{text}, among them the analysis model {' and '.join(formulas)}"
        return text

    @property
    def _outcome_features(self) -> list[int]:
        terms = (regression.outcome_equation.terms[1:] for regression in self.model.regressions)
        return [
            f
            for f in dict.fromkeys(f for of_one in terms for f in of_one)
            if self._misfitted.isdisjoint(trees.positions_in(self.model.features[f].tree))
        ]

    @cached_property
    def _misfitted(self) -> set[int]:
        """The columns that the fit was corrected for, if a linear match would lose no term."""
        model = self.model
        found = {j for step, _ in self.core.redrawn for j in step.columns}
        for regression in model.regressions:
            equation = regression.outcome_equation
            if regression.score or any(len(block.terms) > 1 for block in equation.effects):
                return set()
            for tree in (model.features[f].tree for f in equation.features):
                read = trees.positions_in(tree)
                found -= {j for j in read if len(read) > 1 or trees.degree(tree, j) > 1}
        shifted = {j for s, j in self.problem.shift_cells if self.core.assumed[s]}
        found -= {j for j in shifted if model.variables[j].family.support != "real"}
        return {j for j in found if len(model.variables[j].levels) < 3}

    @property
    def _in_formula(self) -> set[int]:
        """The positions of the outcome and of its predictors."""
        formulas = formulas_of(self.problem).values()
        return {
            self.problem.columns.index(name) for formula in formulas for name in formula.columns
        }

    def leaders(self, j: int) -> np.ndarray | None:
        level = self.model.variables[j].level
        clusters = self.model.levels[level]
        return clusters.first_rows[clusters.of_row] if level else None

    def terms(self, values: np.ndarray) -> np.ndarray:
        if not self._outcome_features:
            return super().terms(values)
        held = [column.held(values[:, column.position]) for column in self.model.variables]
        unknown = self.model.values[len(held) :]  # a term of a latent mean so counts as 0
        return np.nan_to_num(
            self.model.design(np.vstack([held, unknown]), self._outcome_features).T
        )

    def tables(
        self,
        m: int,
        rng: np.random.Generator,
        donors: Donors | None = None,
        *,
        uncensored: bool = False,
    ) -> Iterator[np.ndarray]:
        problem, places = self.problem, ((np.arange(m) + rng.random()) * self.size / m).astype(int)
        # A normal outcome may have only two values, as in a linear probability model.
        pairs = {j: pair for j in range(problem.p) if (pair := plain_two_values(problem, j))}
        matcher = self._matcher(donors) if donors else None
        limits = self._reach() if donors and donors.method == "auto" else (-np.inf, np.inf)
        for place in places:
            values = problem.table.values.copy()
            values.T[self.model.gaps] = (self.core.cells[place] - self.core.shifts).clip(*limits)
            if matcher:
                self._match(values, matcher, rng)
            if donors and donors.method == "auto":
                self._match_binary(values, donors, rng)
            values.T[self.model.gaps] += self.core.shifts
            if uncensored:
                self._uncensor(values, place)
            for j, (low, high) in pairs.items():
                is_high = rng.uniform(low, high, len(values)) < values[:, j]
                values[:, j] = np.where(is_high, high, low)
            yield values

    def _uncensor(self, values: np.ndarray, place: int) -> None:
        """Take each censored column from the model as it was drawn, with any shift."""
        cells = self.core.completions.cells(place, self.core.assumed)
        columns = censored_cells(self.problem).any(axis=0)
        values[:, columns] = self.model.uncensored(cells)[:, columns]

    def _reach(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the least and greatest value of each gap, before any shift."""
        values, columns = self.problem.table.counted_values, self.model.gaps[0]
        least, greatest = np.full(len(columns), -np.inf), np.full(len(columns), np.inf)
        some = self.core.cells[:: 1 + self.size // MOST_FOR_MEDIANS]
        for j in np.unique(columns[~self.problem.discrete[columns]]):
            cells, seen = columns == j, values[~np.isnan(values[:, j]), j]
            typical = np.median(some[:, cells], axis=0) - self.core.shifts[cells]
            least[cells], greatest[cells] = reach(seen, typical)
        return least, greatest

    def _matcher(self, donors: Donors) -> Matcher | None:
        """A formula's columns take donors only where its own regression would fill them wrongly."""
        problem, in_formula = self.problem, self._in_formula
        if donors.method == "match" and (kept := in_formula.intersection(donors.candidates)):
            raise DataError(
                f'method="match" cannot be combined with an `outcome` that uses '
                f"{quoted(problem.columns[min(kept)])}: donors would undo what that model knows. "
                '"auto" keeps its draws within the column\'s limits.'
            )
        columns = set(range(problem.p)) - (in_formula - self._misfitted)
        columns = {j for j in columns if not self.model.variables[j].level}
        matcher = donors.among(problem.table.values, columns)
        if matcher and problem.is_weighted:
            # Only the donors' regressions let slopes vary with the weight.
            matcher.matches_all = True
        return matcher

    def _regressors(
        self, values: np.ndarray, donors: Donors, rng: np.random.Generator
    ) -> tuple[DonorRegressions, np.ndarray]:
        problem, levels = self.problem, self.model.levels
        clusterings = [level.of_row for level in levels[1:]]
        asked = np.where(donors.skipped & problem.discrete, 0.0, values)
        parts = predictors(problem, asked), self.terms(values), design_terms(problem)
        regressions = DonorRegressions(np.isnan(problem.table.counted_values), rng, clusterings)
        return regressions, np.asfortranarray(np.hstack(parts))

    def _match(self, values: np.ndarray, matcher: Matcher, rng: np.random.Generator) -> None:
        regressions, z = self._regressors(values, matcher.donors, rng)
        for j, cells in matcher(regressions, z, rng).items():
            values[matcher.is_missing[:, j], j] = cells

    def _match_binary(self, values: np.ndarray, donors: Donors, rng: np.random.Generator) -> None:
        """A binary column has no shape to get wrong, so it takes donors only for a curve."""
        selected = {self.problem.columns.index(one.column) for one in self.problem.selections}
        rows = np.flatnonzero(self.problem.is_counted)
        for j in sorted(j for j in self._misfitted - selected if self.model.variables[j].levels):
            regressions, z = self._regressors(values, donors, rng)
            means, sd = regressions(z, j)
            z, means, gaps = z[rows], means[rows], regressions.gaps[rows, j]
            seen = z[~gaps, j]
            if curve := PropensityCurve.if_needed(z, j, gaps, seen, means, looks_normal=False):
                means = curve.bent(z, gaps, seen, means, rng)
                chosen = match(means[~gaps], means[gaps], sd, rng)[0]
                values[rows[gaps], j] = values[rows[~gaps][chosen], j]
                donors.matched[self.problem.columns[j]] += int(gaps.sum())

    def gap_draws(self, describe: Describe) -> pd.DataFrame:
        columns, rows = self.model.gaps
        order = np.lexsort([columns, rows])
        return describe(self.core.cells[:, order], columns[order])
