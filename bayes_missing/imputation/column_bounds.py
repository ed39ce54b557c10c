"""Bounds that are other columns, as when nobody has smoked for more years than their age."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np

from bayes_missing.errors import DataError
from bayes_missing.model.problem import Problem
from bayes_missing.table.choice import numbers
from bayes_missing.table.possible_values import PossibleValues
from bayes_missing.wording import cell, format_given, quoted, require_columns

type Ranges = dict[Hashable, np.ndarray]  # by column, each row's least and greatest value


def split_bounds(
    bounds: Mapping[Hashable, Any],
) -> tuple[dict[Hashable, Any], list[tuple[Hashable, Hashable]]]:
    """The bounds with None for each column's name, and the pairs (smaller, larger) of columns."""
    plain, pairs = dict(bounds), list[tuple[Hashable, Hashable]]()
    for name, ends in bounds.items():
        if isinstance(ends, tuple | list) and len(ends) == 2:
            plain[name] = tuple(None if isinstance(end, str) else end for end in ends)
            pairs += [(ends[0], name)] if isinstance(ends[0], str) else []
            pairs += [(name, ends[1])] if isinstance(ends[1], str) else []
    return plain, pairs


class ColumnBounds:
    """Keeps each pair in order, whichever of the two is imputed."""

    def __init__(
        self,
        problem: Problem,
        pairs: list[tuple[Hashable, Hashable]],
        measured: Mapping[Hashable, int],
        stated: Mapping[Hashable, tuple[float, float]],
    ) -> None:
        self.pairs = pairs
        frame, names = problem.table.frame, dict.fromkeys(name for pair in pairs for name in pair)
        require_columns(frame, names, "In `bounds`, column")
        recorded = {name: numbers(frame, name) for name in names}
        self.ranges: Ranges = {}
        for name, column in recorded.items():
            if name in problem.columns and name not in measured and np.isnan(column).any():
                raise DataError(
                    f"{quoted(name)} is imputed as categories, so it cannot be a bound. Use "
                    "`applies` if it says whether a question was asked."
                )
            limits = np.array(stated.get(name, (-np.inf, np.inf)))[:, None]
            self.ranges[name] = np.where(np.isnan(column), limits, column)
        # A bound is settled before the column that it bounds, which is so the one to move.
        order = sorted(
            (name for name in names if name in measured), key=lambda name: name in stated
        )
        self.imputed = {name: measured[name] for name in order}
        self.gaps = {name: np.isnan(recorded[name]) for name in order}
        self._narrow(self.ranges)
        for name, (least, greatest) in self.ranges.items():
            if (least > greatest).any():
                row = int((least > greatest).argmax())
                raise DataError(
                    f"{cell(frame[name], row)}, where `bounds` needs it to be at least "
                    f"{format_given(least[row])} and at most {format_given(greatest[row])}. "
                    "Correct the data, or change the bounds."
                )

    def _narrow(self, ranges: Ranges) -> None:
        for smaller, larger in self.pairs * len(self.pairs):
            np.minimum(ranges[smaller][1], ranges[larger][1], out=ranges[smaller][1])
            np.maximum(ranges[larger][0], ranges[smaller][0], out=ranges[larger][0])

    def apply(
        self, values: np.ndarray, possible: Mapping[int, PossibleValues]
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Change a completed table in place. Yields each column with the rows that moved."""
        ranges = {name: ends.copy() for name, ends in self.ranges.items()}
        for name, j in self.imputed.items():
            if j not in possible:
                continue
            least, greatest = ranges[name]
            inside = values[:, j].clip(least, greatest)
            if possible[j].step:
                steps = possible[j].step_above(least), possible[j].step_below(greatest)
                inside = np.where(steps[0] <= steps[1], inside.clip(*steps), inside)
            is_moved = self.gaps[name] & (inside != values[:, j])
            values[is_moved, j] = inside[is_moved]
            ranges[name][:] = values[:, j]
            self._narrow(ranges)
            yield j, is_moved
