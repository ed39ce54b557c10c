"""Posterior draws of the population's moments, and the summaries of functions of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_missing.inference.companion import Companion
from bayes_missing.inference.shift import ShiftableMoments
from bayes_missing.inference.stretching import stretch_ratios, stretched
from bayes_missing.inference.summaries import (
    by_quantity,
    describe_ordered,
    is_determined,
    quantile,
    withheld,
)
from bayes_missing.model.labels import column_index
from bayes_missing.targets.quantities import Quantities


class Margins(NamedTuple):
    """Some quantities' draws, each stretched on its own."""

    draws: np.ndarray  # (chain, draw, quantity), less the offsets
    ordered: np.ndarray  # (quantity, draw), sorted
    medians: np.ndarray
    ratios: np.ndarray
    identified: np.ndarray


@dataclass(frozen=True, eq=False)
class MomentDraws:
    companion: Companion
    source: ShiftableMoments  # the flattened chains
    deltas: np.ndarray  # (shift, draw)
    shape: tuple[int, ...]  # (chain, draw)
    tied: ShiftableMoments | None  # points that the recorded values cannot tell apart
    saved_ratios: np.ndarray | None = None  # of the default quantities, so that they never change

    def only(self, positions: Sequence[int]) -> "MomentDraws":
        return replace(self, source=self.source.only(positions))

    def margins(self, quantities: Quantities, *, widen: bool = True) -> Margins:
        draws = by_quantity(self.source.evaluate(quantities, list(self.deltas)))
        # A full sort is vectorised, and faster than the selection that np.quantile does.
        ordered = np.sort(draws, axis=1)
        medians, ratios = quantile(ordered, 0.5), np.ones(len(ordered))
        identified = self.identified(quantities, ordered)
        if widen:
            ratios = np.where(identified, self.ratios(quantities, ordered), 1.0)
        if (ratios != 1).any():
            draws = stretched(draws, medians, ratios, quantities.scales)
            ordered = np.sort(draws, axis=1)
        return Margins(draws.T.reshape(*self.shape, -1), ordered, medians, ratios, identified)

    def identified(self, quantities: Quantities, ordered: np.ndarray) -> np.ndarray:
        if not self.tied:
            return np.ones(len(ordered), bool)
        at_ties = self.tied.evaluate(quantities, list(self.deltas.mean(axis=1)))
        return is_determined(at_ties, ordered.std(axis=1))

    def ratios(self, quantities: Quantities, ordered: np.ndarray) -> np.ndarray:
        if quantities.is_default and self.saved_ratios is not None:
            return self.saved_ratios
        return stretch_ratios(self.companion, quantities, ordered)


def describe_margins(margins: Margins, quantities: Quantities, prob: float) -> pd.DataFrame:
    """mean, sd, median, lower, upper and identified."""
    table = describe_ordered(margins.ordered, prob, quantities.offsets)
    table["median"] = margins.medians + quantities.offsets
    labels = column_index(quantities.labels)
    return withheld(table, margins.identified).set_axis(labels)
