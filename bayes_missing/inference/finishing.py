"""From any model's completed tables to those that a user gets: possible values, and new columns.

Make a `Finisher` before drawing, so that bad arguments fail early. Pass it each completed table,
and give the results to its `imputations`.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd

from bayes_missing.arguments import is_number
from bayes_missing.assumptions import Nominal
from bayes_missing.errors import AssumptionWarning, DataError, DataWarning
from bayes_missing.inference.imputation import plain_two_values
from bayes_missing.model.problem import Problem
from bayes_missing.model.scale import Scale
from bayes_missing.table.derived import as_floats, computed, parse_derived
from bayes_missing.table.possible_values import Bounds, PossibleValues, checked_bounds, inferred
from bayes_missing.wording import counted, listed, quoted, require_columns

Method = Literal["auto", "model", "match"]

NOTABLE_SHARE = 0.01  # of a column's imputed cells, moved to a limit
NOTABLY_FAR = 0.1  # of them, matched to donors that are unlike them


class Imputations(list[pd.DataFrame]):
    """A list of completed tables, as `impute` returns it.

    Attributes
    ----------
    summary : DataFrame
        A row per imputed column of numbers. `cells` counts its gaps in all the tables, `matched`
        those that drew on a donor, `far` those whose donor was unlike them, and `moved` those
        that were brought back to the limits `least` and `greatest`.
    warnings : tuple of Warning
    """

    summary: pd.DataFrame
    warnings: tuple[Warning, ...]


class Finisher:
    """Finishes the completed copies of one table.

    Parameters
    ----------
    frame : DataFrame
        The table with its gaps.
    measured : mapping
        The values, with NaN for gaps, of each modelled column that can take more than two numbers.
    method, bounds, derived
        As in `Fit.impute`. Matching is the model's own business; the limits are applied here.
    scores : mapping
        For each column of categories, the number that each counts as.
    scales : mapping
        Resolved ones. Each gives the tables a column.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        measured: Mapping[Hashable, np.ndarray],
        method: Method = "auto",
        bounds: Mapping[Hashable, Bounds] | None = None,
        derived: Mapping[Hashable, str] | None = None,
        scores: Mapping[Hashable, Mapping[Hashable, float]] = {},
        scales: Mapping[Hashable, Scale] = {},
    ) -> None:
        if not (isinstance(method, str) and method in get_args(Method)):
            raise DataError(f"`method` must be one of {listed(get_args(Method))}, not {method!r}.")
        self.frame = frame
        self.method = method
        self.scores = scores
        self.scales = scales
        self.derived = parse_derived({} if derived is None else derived, frame, scores, (*scales,))
        limits = _checked({} if bounds is None else bounds, frame, measured)
        if method != "model":
            declared = (each for each in scales.values() if not each.is_range_inferred)
            ranges = {item: each.range for each in declared for item in each.items}
            limits = {name: ends for name, ends in ranges.items() if ends} | limits
        self.gaps = {name: np.isnan(values) for name, values in measured.items()}
        self.possible = {
            name: PossibleValues(*limits.get(name, (-np.inf, np.inf)))
            if method == "model"
            else inferred(measured[name][~gaps], limits.get(name))
            for name, gaps in self.gaps.items()
            if gaps.any()
        }
        self.moved: Counter[Hashable] = Counter()

    @classmethod
    def of(cls, problem: Problem, **arguments: Any) -> Self:
        """For a problem's table. `arguments` are `method`, `bounds` and `derived`."""
        measured, scores = {}, {}
        for j, name in enumerate(problem.columns):
            if levels := problem.table.levels.get(name):
                # Unordered words have no number that does not depend on their order.
                if not isinstance(problem.kinds[j], Nominal) or all(map(is_number, levels)):
                    scores[name] = dict(zip(levels, problem.scores(j), strict=True))
            elif not plain_two_values(problem, j):
                measured[name] = problem.table.values[:, j]
        return cls(
            problem.table.frame, measured, scores=scores, scales=problem.spec.scales, **arguments
        )

    def __call__(
        self,
        completed: pd.DataFrame,
        rng: np.random.Generator,
        assumed: Iterable[tuple[Hashable, np.ndarray]] = (),
    ) -> pd.DataFrame:
        """One finished table.

        `assumed` has a column and a mask of rows for each set of gaps whose mean a mechanism
        states. Their limits do not change that mean, if any possible values have it.
        """
        frame, assumed = completed.copy(deep=False), list(assumed)
        for name, possible in self.possible.items():
            if self.method != "model" or np.isfinite([possible.lower, possible.upper]).any():
                masks = [rows for column, rows in assumed if column == name]
                values = self._within_limits(name, as_floats(frame, name, {}), masks, rng)
                frame[name] = pd.Series(values, dtype=frame[name].dtype).array
        for name, scale in self.scales.items():
            answers = {item: as_floats(frame, item, self.scores) for item in scale.items}
            frame[name] = scale.score(answers)
        for name, expression in self.derived.items():
            kept = np.full(len(frame), np.nan)
            if name in self.frame:
                kept = as_floats(self.frame, name, {})
            frame[name] = computed(name, expression, frame, kept, self.scores)
        return frame

    def _within_limits(
        self, name: Hashable, values: np.ndarray, masks: list[np.ndarray], rng: np.random.Generator
    ) -> np.ndarray:
        possible, gaps = self.possible[name], self.gaps[name]
        limits = possible.floor(values), possible.upper
        for rows in masks:
            values[rows] += _offset_that_keeps_mean(values[rows], *limits)
        inside = values[gaps].clip(*limits)
        self.moved[name] += int((inside != values[gaps]).sum())
        values[gaps] = possible.rounded(inside, rng)
        return values

    def imputations(
        self,
        frames: Iterable[pd.DataFrame],
        matched: Mapping[Hashable, int] = {},
        far: Mapping[Hashable, int] = {},
    ) -> Imputations:
        """The finished tables with their summary. Its warnings are not yet issued."""
        result = Imputations(frames)
        rows = [
            (
                len(result) * int(self.gaps[name].sum()),
                *(counts.get(name, 0) for counts in (matched, far, self.moved)),
                float(possible.lower),
                float(possible.upper),
            )
            for name, possible in self.possible.items()
        ]
        names = pd.Index(list(self.possible), name="column", tupleize_cols=False)
        headings = ["cells", "matched", "far", "moved", "least", "greatest"]
        result.summary = pd.DataFrame(rows, names, headings)
        result.warnings = (*self._cautions(result.summary), *self._left_empty(result[0]))
        return result

    def _cautions(self, summary: pd.DataFrame) -> Iterable[Warning]:
        for name, row in summary.iterrows():
            cells = f"of the {counted(int(row['cells']), 'imputed cell')} of {quoted(name)}"
            if row["moved"] >= NOTABLE_SHARE * row["cells"]:
                yield AssumptionWarning(
                    f"{row['moved']:,.0f} {cells} fell outside {row['least']:g} to "
                    f"{row['greatest']:g}, and were moved to that limit. Analyses of them can "
                    "differ from the fit's own estimates. Set or lift the limits with `bounds`.",
                    code="moved_to_limit",
                )
            if self.method == "match" and row["far"] >= NOTABLY_FAR * row["cells"]:
                yield AssumptionWarning(
                    f"{row['far']:,.0f} {cells} have no donors like them, as behind a cut-off, so "
                    'matching biases the results. Use method="auto".',
                    code="far_donors",
                )

    def _left_empty(self, frame: pd.DataFrame) -> Iterable[Warning]:
        for name, expression in self.derived.items():
            if frame[name].isna().any():
                causes = [each for each in expression.columns if frame[each].isna().any()]
                yield DataWarning(
                    f"The derived column {quoted(name)} still has gaps, since those of "
                    f"{listed(causes)} were not imputed. Add that to `columns`."
                )


def _checked(
    bounds: Any, frame: pd.DataFrame, measured: Mapping[Hashable, np.ndarray]
) -> dict[Hashable, tuple[float, float]]:
    if not isinstance(bounds, Mapping):
        raise DataError('`bounds` maps columns to their limits, such as {"age": (18, 100)}.')
    require_columns(frame, bounds, "In `bounds`, column")
    if others := [name for name in bounds if name not in measured]:
        raise DataError(
            f"`bounds` cannot apply to {listed(others)}: it is not modelled, or is imputed as "
            "categories, which need none. Leave it out of `bounds`."
        )
    return {
        name: checked_bounds(name, pair, measured[name][~np.isnan(measured[name])])
        for name, pair in bounds.items()
    }


def _offset_that_keeps_mean(values: np.ndarray, lower: float, upper: float) -> float:
    """What to add, so that the values have their present mean once they are clipped."""
    from scipy.optimize import brentq

    if not (len(values) and lower < values.mean() < upper):
        return 0.0
    if values.min() >= lower and values.max() <= upper:
        return 0.0
    centred = values - values.mean()
    limits = lower - values.mean(), upper - values.mean()
    reach = 2 * np.ptp(values)
    return brentq(lambda c: (centred + c).clip(*limits).mean(), -reach, reach, xtol=1e-12 * reach)
