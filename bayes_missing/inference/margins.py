"""The posterior draws of some quantities, each at the width that it is reported with."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Protocol, Self

import numpy as np
import pandas as pd

from bayes_missing.inference.summaries import (
    by_quantity,
    describe_ordered,
    quantile,
    sort_rows,
    withheld,
)
from bayes_missing.model.labels import column_index
from bayes_missing.targets.quantities import Quantities


@dataclass(frozen=True, eq=False)
class Margins:
    """Some quantities' draws, each stretched on its own, and less its offset."""

    ordered: np.ndarray  # (quantity, draw), sorted
    medians: np.ndarray
    ratios: np.ndarray  # each one's width over the model's own
    identified: np.ndarray
    find_draws: Callable[[], np.ndarray]

    @classmethod
    def of_draws(cls, draws: np.ndarray, ratios: np.ndarray) -> Self:
        """Wrap draws of shape (chain, draw, quantity) that have their final width."""
        ordered = by_quantity(draws)
        sort_rows(ordered)
        identified = np.ones(len(ordered), bool)
        return cls(ordered, quantile(ordered, 0.5), ratios, identified, partial(np.asarray, draws))

    def settled(self) -> Self:
        """Find the draws now, and let go of the fit that they come from."""
        return replace(self, find_draws=partial(np.asarray, self.draws))

    @cached_property
    def draws(self) -> np.ndarray:
        """The draws as (chain, draw, quantity). A table of intervals does without them."""
        return self.find_draws()


class HasMargins(Protocol):
    def margins(self, quantities: Quantities, *, widen: bool = True) -> Margins: ...


def describe_margins(margins: Margins, quantities: Quantities, prob: float) -> pd.DataFrame:
    """Tabulate mean, sd, median, lower, upper and identified."""
    table = describe_ordered(margins.ordered, prob, quantities.offsets)
    table["median"] = margins.medians + quantities.offsets
    labels = column_index(quantities.labels)
    return withheld(table, margins.identified).set_axis(labels)
