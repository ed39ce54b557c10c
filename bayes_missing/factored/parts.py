"""The parts of a chain of regressions: its variables, their clusters, and its equations."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from bayes_missing import families
from bayes_missing.factored import trees
from bayes_missing.families import NO_KNOTS, Family
from bayes_missing.model.scale import Scale
from bayes_missing.table.expressions import Column, Node, Operation

NO_THRESHOLDS = np.empty(0)
# The angle between two random effects is then uniform. A shape of 1 pulls their correlation to 0,
# and so inflates the SD of an intercept that lies at one end of the data
# (calibration/effects_prior.py).
EFFECTS_LKJ_SHAPE = 0.5


class Variable(NamedTuple):
    """A modelled column. The model holds a category as its code, and a count as it is.

    It holds a continuous value x as (x − centre) / scale or, with a `floor`, log(x − floor) so.
    """

    name: Hashable
    position: int
    family: Family
    centre: float = 0.0
    scale: float = 1.0
    floor: float | None = None
    levels: tuple[Hashable, ...] = ()
    scores: tuple[float, ...] = ()  # what each category counts as; none if they are unordered
    reference: int = 0
    level: int = 0  # past 0, it has one value in each cluster of that level
    latent: int | None = None  # the position of the normal variable that its categories cut

    @property
    def tree(self) -> Node:
        """Its value in the data's units, or its category's score."""
        if not self.levels:
            value = trees.affine(self.centre, self.scale, Column(self.position))
            if self.floor is None:
                return value
            return trees.affine(self.floor, 1, Operation("exp", (value,)))
        steps = np.diff(self.scores)
        if (steps == steps[0]).all():
            return trees.affine(self.scores[0], steps[0], Column(self.position))
        return trees.combined(
            "+",
            (
                trees.affine(0, score, trees.indicator(self.position, code))
                for code, score in enumerate(self.scores)
            ),
        )

    @property
    def is_unordered(self) -> bool:
        return bool(self.levels) and not self.scores

    @property
    def contrasted(self) -> list[int]:
        """The codes of every category but the reference."""
        return [code for code in range(len(self.levels)) if code != self.reference]

    def held(self, recorded: np.ndarray) -> np.ndarray:
        """From the values of a `Table`."""
        value = recorded if self.floor is None else np.log(recorded - self.floor)
        return (value - self.centre) / self.scale

    def recorded(self, held: np.ndarray) -> np.ndarray:
        """The inverse of `held`."""
        value = self.centre + self.scale * held
        return value if self.floor is None else self.floor + np.exp(value)


def score_tree(scale: Scale, variables: Mapping[Hashable, Variable]) -> Node:
    items, weights, constant = scale.composite()
    parts = (trees.affine(0, w, variables[i].tree) for w, i in zip(weights, items, strict=True))
    return trees.affine(constant, 1, trees.combined("+", parts))


class Added(NamedTuple):
    """A variable that is no column. It is latent, unless it is `given` or is a `tree` of others."""

    name: str  # as in a sentence
    level: int = 0
    given: np.ndarray | None = None  # for each row
    tree: Node | None = None
    mean_of: int | None = None  # the variable whose latent mean in each cluster it is

    @property
    def is_latent(self) -> bool:
        return self.given is None and self.tree is None


class Clustering(NamedTuple):
    """One level of a model. Level 0 is the rows, and each level is nested in the next."""

    name: str
    of_row: np.ndarray  # numbered from 0

    @property
    def count(self) -> int:  # type: ignore[override]
        return int(self.of_row.max()) + 1

    @property
    def first_rows(self) -> np.ndarray:
        if self.of_row[-1] + 1 == len(self.of_row) and (np.diff(self.of_row) == 1).all():
            return self.of_row
        return np.unique(self.of_row, return_index=True)[1]

    def first_among(self, is_counted: np.ndarray) -> np.ndarray:
        """Return the first counted row of each cluster that has one."""
        rows = np.flatnonzero(is_counted)
        return rows[np.unique(self.of_row[rows], return_index=True)[1]]

    def sums(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.of_row, values)

    def means(self, values: np.ndarray) -> np.ndarray:
        """Return for each row the mean of its cluster's observed values, or NaN if it has none."""
        with np.errstate(invalid="ignore"):
            return (self.sums(np.nan_to_num(values)) / self.sums(~np.isnan(values)))[self.of_row]

    def is_constant(self, values: np.ndarray) -> bool:
        """Say whether no cluster's observed values differ by more than rounding."""
        return not (np.abs(values - self.means(values)) > 1e-9 * np.nanstd(values)).any()

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Put a cluster's recorded value in all of its rows."""
        recorded = np.full(self.count, np.nan)
        np.fmax.at(recorded, self.of_row, values)
        return recorded[self.of_row]


class Feature(NamedTuple):
    """A regressor. `tree` gives it standardised, by this `centre` and `scale`."""

    name: str
    tree: Node
    centre: float
    scale: float


class RandomEffects(NamedTuple):
    """A vector for each cluster of one level, which is normal about 0 with a free covariance.

    Its SDs have half-Cauchy priors, and its correlation matrix an LKJ one.
    """

    level: int
    terms: list[int]  # the feature that each effect multiplies, any constant first
    variables: list[int]  # the effects themselves
    products: list[int]  # the features that are the effects times their terms
    loading: np.ndarray  # by which those enter each linear predictor

    @property
    def size(self) -> int:
        """The number of entries in the lower triangle of its covariance."""
        return len(self.terms) * (len(self.terms) + 1) // 2


class ChainEquation(NamedTuple):
    """One regression. Its flattened coefficients are `fixed` + `basis` θ.

    The prior of θ is N(0, I) times (1 + c θ'θ)^−w, where `taper` is (w, c). A draw holds the `kept`
    coefficients, a normal response's log residual SD, any thresholds, and then the lower triangle
    of each covariance of random effects.
    """

    response: int  # a row of the model's `values`
    family: Family
    features: list[int]  # any constant first
    fixed: np.ndarray  # (linear predictor, feature)
    basis: np.ndarray
    knots: np.ndarray = NO_KNOTS
    taper: tuple[float, float] = (0.0, 0.0)
    extras: tuple[str, ...] = ()  # the family's; each is a linear predictor with only a constant
    level: int = 0  # past 0, it is a regression of the clusters
    offsets: int = 0  # how many of the last features have known coefficients
    effects: tuple[RandomEffects, ...] = ()
    # Of a latent response, where the chains start. The first is fixed, to give it an origin. For
    # a unit, its residual SD is 1 or else the last is fixed too (Nandram and Chen 1996).
    thresholds: np.ndarray = NO_THRESHOLDS
    has_unit_sd: bool = False

    @property
    def is_normal(self) -> bool:
        return self.family == families.NORMAL

    @property
    def terms(self) -> list[int]:
        """The features other than its offsets."""
        return self.features[: len(self.features) - self.offsets]

    @property
    def kept(self) -> np.ndarray:
        """Which of the flattened coefficients a draw holds."""
        is_kept = np.ones(self.fixed.shape, bool)
        is_kept[len(is_kept) - len(self.extras) :, 1:] = False
        is_kept[:, len(self.terms) :] = False
        return np.flatnonzero(is_kept)

    @property
    def free(self) -> np.ndarray:
        """Which of the flattened coefficients are unknown."""
        return np.flatnonzero((np.abs(self.basis) > 1e-12).any(axis=1))

    @property
    def free_thresholds(self) -> int:
        """How many are unknown, from the second on."""
        return max(len(self.thresholds) - 2 + self.has_unit_sd, 0)

    @property
    def is_drawn(self) -> np.ndarray:
        """For each of its numbers in a draw, whether it is unknown."""
        ranks = np.arange(len(self.thresholds))
        parts = (
            np.isin(self.kept, self.free),
            [not self.has_unit_sd] * self.is_normal,
            (ranks > 0) & (ranks <= self.free_thresholds),
            np.ones(sum(block.size for block in self.effects)),
        )
        return np.concatenate(parts).astype(bool)

    @property
    def prior_precision(self) -> np.ndarray:
        """Of the flattened coefficients. `fixed` lies in its null space."""
        inverse = np.linalg.pinv(self.basis)
        return inverse.T @ inverse

    def with_offset(self, feature: int, loading: np.ndarray | None = None) -> "ChainEquation":
        """Add a feature with known coefficients: by default, 1 in the first linear predictor."""
        outputs, size = self.fixed.shape
        basis = np.pad(self.basis.reshape(outputs, size, -1), [(0, 0), (0, 1), (0, 0)])
        return self._replace(
            features=[*self.features, feature],
            fixed=np.c_[self.fixed, np.eye(outputs, 1) if loading is None else loading],
            basis=basis.reshape(outputs * (size + 1), -1),
            offsets=self.offsets + 1,
        )


class NamedRegression(NamedTuple):
    """Where a model holds one of the user's equations. `FactoredModel` explains the fields."""

    outcome: int
    term_names: list[str]
    named: ChainEquation | None = None
    score: Variable | None = None
