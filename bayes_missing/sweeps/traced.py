"""A sweep that has been run, whatever its model."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import pandas as pd

from bayes_missing.model.problem import Problem
from bayes_missing.sweeps.crossings import Curve
from bayes_missing.targets.target import Target


class Asked(Curve, Protocol):
    @property
    def problem(self) -> Problem: ...
    @property
    def target(self) -> Target: ...
    @property
    def prob(self) -> float: ...
    @property
    def seed(self) -> int: ...


class Traced(NamedTuple):
    sweep: Asked
    table: pd.DataFrame
    at_mar: pd.Series  # the table's row with every swept value at 0
    tipping: pd.DataFrame
    widening: float
    notes: Sequence[Warning]
    bounds: tuple[float, float] | None = None
