"""What every fit of a table says of its data and its model, whatever estimated it."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Protocol

import pandas as pd

from bayes_missing.api.printable import Printable
from bayes_missing.assumptions import MAR
from bayes_missing.model.column_type import ColumnType
from bayes_missing.model.labels import column_index
from bayes_missing.model.mechanism import Mechanism
from bayes_missing.model.problem import Problem
from bayes_missing.model.spec import Robust, Spec


class HasProblem(Protocol):
    @property
    def problem(self) -> Problem: ...


@dataclass(frozen=True, eq=False, repr=False)
class Modelled[Core: HasProblem](Printable):
    _core: Core
    warnings: tuple[Warning, ...]

    @property
    def columns(self) -> list[Hashable]:
        """The modelled columns."""
        return list(self._core.problem.columns)

    @property
    def n(self) -> int:
        """The number of rows that inform the fit."""
        return self._core.problem.n

    @property
    def n_rows(self) -> int:
        """The number of rows, those with nothing observed included."""
        return self._core.problem.rows

    @property
    def n_observed(self) -> pd.Series:
        """The number of observed values in each modelled column."""
        counts = self._core.problem.observed_counts
        return pd.Series(counts, column_index(self.columns), name="n_observed")

    @property
    def data(self) -> pd.DataFrame:
        """The table that was fitted. Data that were read in pieces are not kept."""
        return self._core.problem.table.frame.copy(deep=False)

    @property
    def mechanism(self) -> tuple[Mechanism, ...]:
        """The assumed mechanisms, with their defaults filled in."""
        return self._core.problem.mechanisms or (MAR(),)

    @property
    def types(self) -> dict[Hashable, ColumnType]:
        """The type of each column that is not plain continuous."""
        return dict(self._core.problem.types)

    @property
    def robust(self) -> Robust:
        """How the intervals allow for the data's shape: "auto", True or False."""
        return self.spec.robust

    @property
    def spec(self) -> Spec:
        """The whole model. ``bm.fit(other_data, **fit.spec.arguments())`` fits it again."""
        return self._core.problem.spec
