"""Which columns are imputed from donors, and the matching of a model's draws to them."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial

import numpy as np

from bayes_missing.errors import DataError
from bayes_missing.imputation.long_tails import LogTerms, draw_long_tail, has_long_tail
from bayes_missing.imputation.matching import bent, dilution_of, match
from bayes_missing.imputation.options import Method
from bayes_missing.imputation.propensity import PropensityCurve
from bayes_missing.model.problem import Problem
from bayes_missing.table.possible_values import PossibleValues
from bayes_missing.wording import quoted

FEWEST_DONORS = 20
MOST_IMPOSSIBLE = 0.002  # the share of the model's draws that may pass a limit
MOST_JARQUE_BERA, CLEAR_JARQUE_BERA = 5.99, 13.82  # the 95% and 99.9% points of χ² on 2 df
COARSE_SD = 3.0  # in steps; below this residual SD, rounding adds a noticeable variance
CUT_OFF_SHARE = 0.2  # of the gaps, predicted beyond every observed cell
SWEEPS = 2

# From completed rows and a column's position: each row's mean given its other cells, and the SD.
type Conditional = Callable[[np.ndarray, int], tuple[np.ndarray, float]]


class Donors:
    """The columns of one table that may take donors, and a count of the cells that did."""

    def __init__(
        self,
        problem: Problem,
        possible: Mapping[int, PossibleValues],
        method: Method,
        skipped: np.ndarray,
    ) -> None:
        self.skipped = skipped  # the cells of questions that did not apply
        self.problem = problem
        self.possible = possible
        self.method = method
        self.matched: Counter[Hashable] = Counter()
        self.far: Counter[Hashable] = Counter()
        plain = [j for j in possible if problem.columns[j] not in problem.types]
        # Donors were seen, and a selection model says that the gaps are unlike them.
        selected = {
            name
            for mechanism in problem.mechanisms
            if mechanism.offset() is None
            for name in mechanism.columns
        }
        explained = [j for j in plain if problem.columns[j] in selected]
        if method == "match" and explained:
            raise DataError(
                'method="match" cannot follow the selection model of '
                f"{quoted(problem.columns[explained[0]])}, since its donors are all observed. Use "
                'method="auto".'
            )
        self.candidates = [] if method == "model" else [j for j in plain if j not in explained]

    def among(self, values: np.ndarray, columns: Iterable[int]) -> "Matcher | None":
        """Make a matcher for some columns of `values`, which has the table's rows or clusters."""
        fewest = FEWEST_DONORS if self.method == "auto" else 1
        counts, allowed = (~np.isnan(values[self.problem.table.counted])).sum(axis=0), set(columns)
        chosen = [j for j in self.candidates if j in allowed and fewest <= counts[j] < len(values)]
        return Matcher(self, values, chosen) if chosen else None


class Matcher:
    """Replaces the model's draws of some columns, each given the rest of the completed row.

    If it `has_skips`, it adds columns to the rows, so its `Conditional` must be fitted to them.
    """

    def __init__(self, donors: Donors, values: np.ndarray, candidates: list[int]) -> None:
        self.donors = donors
        self.is_missing = np.isnan(values)
        is_of_rows = len(values) == len(donors.skipped)
        self.skipped = donors.skipped if is_of_rows else np.zeros(values.shape, bool)
        self.has_skips = bool(self.skipped.any())
        self.matches_all = self.has_skips  # or else only the columns that do not look normal
        is_counted = donors.problem.is_counted if is_of_rows else True
        self.asked = {j: np.flatnonzero(~self.skipped[:, j] & is_counted) for j in candidates}
        gaps = {j: self.is_missing[rows, j] for j, rows in self.asked.items()}
        self.gaps = {j: mask for j, mask in gaps.items() if mask.any()}  # among those asked
        self.seen = {j: values[self.asked[j][~mask], j] for j, mask in self.gaps.items()}
        self.centre, self.scale = donors.problem.units
        self.is_long_tailed: dict[int, bool] | None = None  # of those chosen at the first draw
        self.curves: dict[int, PropensityCurve] = {}
        self.logs: dict[int, LogTerms] = {}

    def __call__(
        self, conditional: Conditional, z: np.ndarray, rng: np.random.Generator
    ) -> dict[int, np.ndarray]:
        """Change the standardised rows `z` in place. Returns the gaps in the data's units."""
        if not self.has_skips:
            return self._redrawn(conditional, z, rng)
        # The model's draw of a skipped cell must predict nothing, so only the skip itself does.
        p, masks = self.skipped.shape[1], self.skipped.T[self.skipped.any(axis=0)]
        shown = np.column_stack([z, *{mask.tobytes(): mask for mask in masks}.values()])
        shown[:, :p][self.skipped] = 0.0
        cells = self._redrawn(conditional, shown, rng)
        z[:, :p] = np.where(self.skipped, z[:, :p], shown[:, :p])
        return cells

    def _redrawn(
        self, conditional: Conditional, z: np.ndarray, rng: np.random.Generator
    ) -> dict[int, np.ndarray]:
        if self.is_long_tailed is None:
            self.is_long_tailed = {}
            for j in self.gaps:
                means, sd = self._predicted(conditional, z, j)
                departure = self._departure(j, means, sd)
                looks_normal = departure < CLEAR_JARQUE_BERA
                curve = PropensityCurve.if_needed(
                    self._asked(z, j),
                    j,
                    self.gaps[j],
                    self.seen[j],
                    means,
                    looks_normal=looks_normal,
                )
                if curve:
                    self.curves[j] = curve
                if curve or self.matches_all or departure > MOST_JARQUE_BERA:
                    self.is_long_tailed[j] = self._has_long_tail(j, means, z.shape[1])
        columns, found = list(self.is_long_tailed), {}
        for j in columns * (SWEEPS if len(columns) > 1 else 1):
            means, sd = self._predicted(conditional, z, j)
            if self.is_long_tailed[j]:
                found[j] = self._draw_long_tail(j, means, z, rng)
            else:
                if curve := self.curves.get(j):
                    means = curve.bent(self._asked(z, j), self.gaps[j], self.seen[j], means, rng)
                found[j] = self._match(j, means, sd, z.shape[1] - 2, rng)
            z[self.asked[j][self.gaps[j]], j] = (found[j][0] - self.centre[j]) / self.scale[j]
        cells = {}
        for j, (values, is_far) in found.items():
            name = self.donors.problem.columns[j]
            self.donors.far[name] += int(is_far.sum())
            self.donors.matched[name] += len(is_far)
            column = self.centre[j] + self.scale[j] * z[:, j]
            column[self.asked[j][self.gaps[j]]] = values  # exactly the donors' own
            cells[j] = column[self.is_missing[:, j]]
        return cells

    def _asked(self, z: np.ndarray, j: int) -> np.ndarray:
        return z if len(self.asked[j]) == len(z) else z[self.asked[j]]

    def _predicted(
        self, conditional: Conditional, z: np.ndarray, j: int
    ) -> tuple[np.ndarray, float]:
        means, sd = conditional(z, j)
        return self.centre[j] + self.scale[j] * means[self.asked[j]], self.scale[j] * sd

    def _departure(self, j: int, means: np.ndarray, sd: float) -> float:
        """Jarque and Bera's statistic, or infinity if normal draws would not look real anyway."""
        from scipy.special import ndtr

        possible, gaps, seen = self.donors.possible[j], self.gaps[j], self.seen[j]
        is_coarse = possible.levels is not None or sd < COARSE_SD * possible.step
        impossible = ndtr((possible.lower - means) / sd) + ndtr((means - possible.upper) / sd)
        # A cut-off skews the observed values by itself, though not their residuals.
        is_beyond = (means[gaps] < means[~gaps].min()) | (means[gaps] > means[~gaps].max())
        shapes = [seen - means[~gaps]] + ([] if is_beyond.mean() > CUT_OFF_SHARE else [seen])
        if self.donors.method == "match" or is_coarse or impossible[~gaps].mean() > MOST_IMPOSSIBLE:
            return np.inf
        return max(map(_jarque_bera, shapes))

    def _has_long_tail(self, j: int, means: np.ndarray, predictors: int) -> bool:
        is_free = self.donors.method == "auto" and self.donors.possible[j].upper == np.inf
        return is_free and has_long_tail(self.seen[j], means[~self.gaps[j]], predictors)

    def _draw_long_tail(
        self, j: int, means: np.ndarray, z: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        gaps, rows = self.gaps[j], self._asked(z, j)
        bend = partial(curve.bent, rows, gaps) if (curve := self.curves.get(j)) else None
        others = np.delete(rows, j, axis=1)
        if j not in self.logs:
            zeros = np.delete(-self.centre / self.scale, j)
            self.logs[j] = LogTerms.if_clear(self.seen[j], means[~gaps], others[~gaps], zeros)
        if len(self.logs[j].columns):
            others = np.column_stack([others, self.logs[j].of(others)])
        values = draw_long_tail(self.seen[j], means, others, gaps, rng, bend)
        return values, np.zeros(len(values), bool)

    def _match(
        self, j: int, means: np.ndarray, sd: float, terms: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        possible, gaps, seen = self.donors.possible[j], self.gaps[j], self.seen[j]
        dilution = dilution_of(means[~gaps], seen, sd, terms)
        chosen, is_far = match(means[~gaps], means[gaps], sd, rng, dilution=dilution)
        values = seen[chosen]
        if self.donors.method == "auto" and is_far.any():
            centre = means[~gaps].mean()
            means = np.where(gaps, centre + (means - centre) / dilution, means)
            # Predictions beyond a limit do not differ in any way that a value could follow.
            means = bent(means[~gaps], seen, means, rng).clip(possible.lower, possible.upper)
            differences = means[gaps] - means[~gaps][chosen]
            is_far = is_far & (differences != 0)
            values = np.where(is_far, values + differences, values)
        return values, is_far


def _jarque_bera(values: np.ndarray) -> float:
    z = (values - values.mean()) / values.std()
    squares = z * z
    return float(len(z) / 6 * ((squares * z).mean() ** 2 + ((squares**2).mean() - 3) ** 2 / 4))
