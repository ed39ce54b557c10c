"""Which columns of the normal model are imputed by matching, and the matching of its draws."""

from collections import Counter
from collections.abc import Hashable
from functools import partial

import numpy as np

from bayes_missing.errors import DataError
from bayes_missing.inference.finishing import Finisher
from bayes_missing.inference.long_tails import draw_long_tail, has_long_tail
from bayes_missing.inference.matching import bent, match
from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.model.problem import Problem
from bayes_missing.model.rows import given_the_rest
from bayes_missing.table.possible_values import PossibleValues
from bayes_missing.wording import quoted

FEWEST_DONORS = 20
MOST_IMPOSSIBLE = 0.002  # the share of the model's draws that may pass a limit
MOST_JARQUE_BERA = 5.99  # the 95% point of χ² on 2 degrees of freedom
COARSE_SD = 3.0  # below this residual SD, rounding to whole numbers adds a noticeable variance
CUT_OFF_SHARE = 0.2  # of the gaps, predicted beyond every observed cell
SWEEPS = 2


class Matcher:
    """Replaces the model's draws of some columns, each given the rest of the completed row."""

    def __init__(self, problem: Problem, finisher: Finisher) -> None:
        self.problem = problem
        self.finisher = finisher
        self.gaps = np.isnan(problem.table.values)
        self.candidates = [problem.columns.index(name) for name in self._candidates()]
        self.columns: list[int] | None = None  # chosen at the first draw
        self.long_tailed: list[int] = []
        self.matched: Counter[Hashable] = Counter()
        self.far: Counter[Hashable] = Counter()

    def _candidates(self) -> list[Hashable]:
        problem, method = self.problem, self.finisher.method
        plain = [name for name in self.finisher.possible if name not in problem.types]
        # Donors were seen, and a selection model says that the gaps are unlike them.
        explained = [
            name
            for each in problem.mechanisms
            if each.offset() is None
            for name in each.columns
            if name in plain
        ]
        if method == "match" and explained:
            raise DataError(
                f'method="match" cannot follow the selection model of {quoted(explained[0])}, '
                'since its donors are all observed. Use method="auto".'
            )
        if method != "auto":
            return plain if method == "match" else []
        counts = dict(zip(problem.columns, problem.observed_counts, strict=True))
        return [name for name in plain if name not in explained and counts[name] >= FEWEST_DONORS]

    def __call__(
        self, parameters: Parameters, z: np.ndarray, rng: np.random.Generator
    ) -> dict[int, np.ndarray]:
        """Change the completed rows `z` in place. Returns the new cells in the data's units."""
        if self.columns is None:
            self.columns = list(filter(partial(self._needs_donors, parameters, z), self.candidates))
            self.long_tailed = list(
                filter(partial(self._has_long_tail, parameters, z), self.columns)
            )
        centre, scale = self.problem.units
        found = {}
        for j in self.columns * (SWEEPS if len(self.columns) > 1 else 1):
            means, sd = self._predicted(parameters, z, j)
            if j in self.long_tailed:
                found[j] = self._draw_long_tail(j, means, z, rng)
            else:
                found[j] = self._match(j, means, sd, rng)
            z[self.gaps[:, j], j] = (found[j][0] - centre[j]) / scale[j]
        for j, (_, is_far) in found.items():
            name = self.problem.columns[j]
            self.far[name] += int(is_far.sum())
            self.matched[name] += len(is_far)
        return {j: values for j, (values, _) in found.items()}

    def _possible(self, j: int) -> PossibleValues:
        return self.finisher.possible[self.problem.columns[j]]

    def _predicted(self, parameters: Parameters, z: np.ndarray, j: int) -> tuple[np.ndarray, float]:
        centre, scale = self.problem.units
        means, sd = given_the_rest(parameters, z, j)
        return centre[j] + scale[j] * means, scale[j] * sd

    def _needs_donors(self, parameters: Parameters, z: np.ndarray, j: int) -> bool:
        """Whether normal draws would not look like the column's own values."""
        from scipy.special import ndtr

        possible, gaps = self._possible(j), self.gaps[:, j]
        means, sd = self._predicted(parameters, z, j)
        is_coarse = possible.levels is not None or sd < COARSE_SD * possible.step
        impossible = ndtr((possible.lower - means) / sd) + ndtr((means - possible.upper) / sd)
        seen = self.problem.table.values[~gaps, j]
        # A cut-off skews the observed values by itself, though not their residuals.
        is_beyond = (means[gaps] < means[~gaps].min()) | (means[gaps] > means[~gaps].max())
        shapes = [seen - means[~gaps]] + ([] if is_beyond.mean() > CUT_OFF_SHARE else [seen])
        return bool(
            self.finisher.method == "match"
            or is_coarse
            or impossible[~gaps].mean() > MOST_IMPOSSIBLE
            or max(map(_jarque_bera, shapes)) > MOST_JARQUE_BERA
        )

    def _has_long_tail(self, parameters: Parameters, z: np.ndarray, j: int) -> bool:
        is_seen, means = ~self.gaps[:, j], self._predicted(parameters, z, j)[0]
        is_free = self.finisher.method == "auto" and self._possible(j).upper == np.inf
        seen = self.problem.table.values[is_seen, j]
        return is_free and has_long_tail(seen, means[is_seen], z.shape[1])

    def _draw_long_tail(
        self, j: int, means: np.ndarray, z: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        gaps = self.gaps[:, j]
        seen = self.problem.table.values[~gaps, j]
        values = draw_long_tail(seen, means[~gaps], np.delete(z, j, axis=1), gaps, rng)
        return values, np.zeros(len(values), bool)

    def _match(
        self, j: int, means: np.ndarray, sd: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        possible, gaps = self._possible(j), self.gaps[:, j]
        donors, is_far = match(means[~gaps], means[gaps], sd, rng)
        seen = self.problem.table.values[~gaps, j]
        values = seen[donors]
        if self.finisher.method == "auto" and is_far.any():
            # Predictions beyond a limit do not differ in any way that a value could follow.
            means = bent(means[~gaps], seen, means, rng).clip(possible.lower, possible.upper)
            differences = means[gaps] - means[~gaps][donors]
            is_far = is_far & (differences != 0)
            values = np.where(is_far, values + differences, values)
        return values, is_far


def _jarque_bera(values: np.ndarray) -> float:
    z = (values - values.mean()) / values.std()
    return float(len(z) / 6 * ((z**3).mean() ** 2 + ((z**4).mean() - 3) ** 2 / 4))
