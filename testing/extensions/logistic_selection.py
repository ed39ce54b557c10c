"""A mechanism: the log odds of being observed change by `slope` per SD of the value."""

from collections.abc import Hashable
from dataclasses import dataclass

import bayes_missing as bm


@bm.register
@dataclass(frozen=True)
class LogisticSelection(bm.Mechanism):
    column: Hashable
    slope: float | None = None

    key = "logistic"
    parameter = "slope"
    flags = (
        bm.Flag("logistic", "A", "A logistic selection model for this column."),
        bm.Flag("log_odds", "X", "Its slope."),
    )

    def declare(self, values, seen) -> None:
        import pymc as pm

        log_odds = pm.Normal("baseline", 0, 2.5) + self.slope * values[self.column]
        pm.Bernoulli("seen", logit_p=log_odds, observed=seen[self.column])
