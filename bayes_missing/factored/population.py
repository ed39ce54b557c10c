"""Means, shares and correlations, by a Bayesian bootstrap (Rubin 1981) of the completed tables."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayes_missing.factored import trees
from bayes_missing.factored.model import FactoredModel
from bayes_missing.factored.sampling import Sample
from bayes_missing.inference.stretching import stretched
from bayes_missing.inference.widening import small_sample_ratio
from bayes_missing.model.moments import Moments, normal_moments
from bayes_missing.runtime.threads import checkpoint
from bayes_missing.table.expressions import Node
from bayes_missing.targets.quantities import Quantities


class Measure(NamedTuple):
    """A column's recorded value, or whether it is in one unordered category."""

    name: Hashable
    owner: Hashable
    position: int
    tree: Node


def measures_of(model: FactoredModel) -> list[Measure]:
    ordered = [each for each in model.variables if not each.is_unordered]
    found = [Measure(each.name, each.name, each.position, each.tree) for each in ordered]
    for each in model.variables:
        for code, level in enumerate(each.levels if each.is_unordered else ()):
            name = f"{each.name}[{level}]"
            # The column's own name stands for its contrasts, which leave the reference out.
            owner = name if code == each.reference else each.name
            found.append(Measure(name, owner, each.position, trees.indicator(each.position, code)))
    return found


def blank_measures(model: FactoredModel) -> Moments:
    """With no numbers yet: enough to look a target up."""
    measures = measures_of(model)
    values = trees.evaluated((each.tree for each in measures), model.values)
    seen = ~np.isnan(model.values[[each.position for each in measures]])
    zeros = np.zeros(len(measures))
    count = sum(not each.is_unordered for each in model.variables)
    is_continuous = [not model.variables[each.position].levels for each in measures]
    return Moments(
        names=tuple(each.name for each in measures),
        owners=tuple(each.owner for each in measures),
        p=count,
        centre=values.mean(axis=1, where=seen) * is_continuous,
        mean=zeros,
        cov=np.diag(zeros),
        location=zeros,
        spread=zeros,
        threshold=zeros,
        types={},
    )


@dataclass(frozen=True, eq=False)
class Population:
    model: FactoredModel
    sample: Sample
    seed: np.random.SeedSequence

    @cached_property
    def blank(self) -> Moments:
        return blank_measures(self.model)

    def moments(self, positions: list[int], shifts: np.ndarray) -> Moments:
        """Of some measures, along (chain, draw). Each draw has the same weights for any of them."""
        like, measures = self.blank.only(positions), measures_of(self.model)
        chosen = [measures[k].tree for k in sorted(set(positions))]
        return normal_moments(like, *self.mean_and_cov(chosen, like.centre, shifts))

    def mean_and_cov(
        self, chosen: list[Node], centre: np.ndarray, shifts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of any arithmetic on the variables, less `centre`."""
        model, sample = self.model, self.sample
        shape, size = sample.parameters.shape[:2], len(chosen)
        mean, cov = np.empty((*shape, size)), np.empty((*shape, size, size))
        rng = np.random.default_rng(self.seed)
        for chain, completions in enumerate(sample.cells):
            batches = np.array_split(np.arange(shape[1]), len(completions))
            for draws, cells in zip(batches, completions, strict=True):
                checkpoint()
                values = trees.evaluated(chosen, model.completed(model.moved(cells, shifts)))
                values -= centre[:, None]
                for draw in draws:
                    weights = rng.standard_exponential(size=model.problem.rows)
                    weighted = values * (weights / np.sum(weights))
                    mean[chain, draw], cov[chain, draw] = weighted.sum(axis=1), weighted @ values.T
        cov -= mean[..., :, None] * mean[..., None, :]
        return mean, cov

    @cached_property
    def ratio(self) -> float:
        """The bootstrap's intervals are those of the plain sandwich, too narrow in few rows."""
        if self.model.problem.spec.robust != "auto":
            return 1.0
        rows = np.array(float(self.model.problem.n))
        return float(small_sample_ratio(np.array(1.0), np.array(np.inf), rows, np.array(1)))

    def widened(self, draws: np.ndarray, scales: np.ndarray) -> np.ndarray:
        """`draws` is (chain, draw, quantity)."""
        return stretched(draws, np.full(draws.shape[-1], self.ratio), scales)

    def draws(self, quantities: Quantities, shifts: np.ndarray) -> np.ndarray:
        """(chain, draw, quantity)."""
        values = quantities.function(self.moments(quantities.columns.ravel().tolist(), shifts))
        return self.widened(values, quantities.scales) + quantities.offsets
