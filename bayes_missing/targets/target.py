"""The quantities that a user asks about. One definition serves the posterior, FIML and sweeps."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from bayes_missing.arguments import as_names
from bayes_missing.errors import DataError
from bayes_missing.model.moments import Moments
from bayes_missing.targets.formula import parse
from bayes_missing.wording import listed


class Target(ABC):
    """A function of the population's moments. Its value is `offset` + `evaluate`."""

    @abstractmethod
    def positions(self, moments: Moments) -> list[int]:
        """The columns that it depends on. Raises DataError for an unknown one."""

    @abstractmethod
    def evaluate(self, moments: Moments) -> np.ndarray: ...

    @property
    @abstractmethod
    def label(self) -> str:
        """Its name in a sentence."""

    def offset(self, moments: Moments) -> float:
        return 0.0


def require_target(target: object) -> Target:
    if not isinstance(target, Target):
        raise DataError(f"`target` must be bm.Mean, bm.Corr or bm.Coef, not {target!r}.")
    return target


@dataclass(frozen=True)
class Mean(Target):
    """The mean of a column: for a binary one its rate, for an ordinal one its mean score."""

    column: Hashable

    @property
    def label(self) -> str:
        return f"mean of {self.column}"

    def positions(self, moments: Moments) -> list[int]:
        return [_single(moments, self.column)]

    def evaluate(self, moments: Moments) -> np.ndarray:
        return moments.location[..., _single(moments, self.column)]

    def offset(self, moments: Moments) -> float:
        return float(moments.centre[_single(moments, self.column)])


@dataclass(frozen=True)
class Corr(Target):
    """The correlation of two columns, or their partial correlation `given` others."""

    a: Hashable
    b: Hashable
    given: Sequence[Hashable] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "given", () if self.given is None else as_names(self.given))
        names = [self.a, self.b, *self.given]
        if len(set(names)) < len(names):
            raise DataError(f"A correlation needs different columns; got {listed(names)}.")

    @property
    def label(self) -> str:
        given = f" given {', '.join(map(str, self.given))}" if self.given else ""
        return f"correlation of {self.a} and {self.b}{given}"

    def positions(self, moments: Moments) -> list[int]:
        given = [k for name in self.given for k in moments.positions(name)]
        return [_single(moments, self.a), _single(moments, self.b), *given]

    def evaluate(self, moments: Moments) -> np.ndarray:
        a, b, *given = self.positions(moments)
        left = _project(moments.cov, [a, b], given)[1]
        return left[..., 0, 1] / np.sqrt(left[..., 0, 0]) / np.sqrt(left[..., 1, 1])


@dataclass(frozen=True)
class Coef(Target):
    """One coefficient of a linear regression, such as ``Coef("y ~ x + z", "x")``.

    Modelled columns that the formula leaves out serve as auxiliary variables. A binary or ordinal
    column enters as its latent variable; to keep a 0/1 predictor as it is, make it a covariate.
    """

    formula: str
    term: Hashable

    @property
    def label(self) -> str:
        return f"coefficient of {self.term} in {self.formula}"

    def positions(self, moments: Moments) -> list[int]:
        self.place(moments)
        return regression_positions(self.formula, moments)

    def evaluate(self, moments: Moments) -> np.ndarray:
        return regression(moments, self.positions(moments))[..., self.place(moments)]

    def offset(self, moments: Moments) -> float:
        return 0.0 if self.place(moments) else float(moments.centre[self.positions(moments)[0]])

    def place(self, moments: Moments) -> int:
        """Where the term is among the coefficients; the intercept is first."""
        predictors = regression_positions(self.formula, moments)[1:]
        terms = ["Intercept", *(str(moments.names[k]) for k in predictors)]
        owned = [i + 1 for i, k in enumerate(predictors) if moments.owners[k] == self.term]
        if len(owned) == 1:
            return owned[0]
        if (term := str(self.term).strip("`")) not in terms:
            raise DataError(f"{self.formula!r} has no term {term!r}. It has {listed(terms)}.")
        return terms.index(term)


def regression_positions(formula: str, moments: Moments) -> list[int]:
    """The outcome, then each term."""
    outcome, predictors = parse(formula, list(dict.fromkeys(moments.owners)))
    return [_single(moments, outcome), *(k for name in predictors for k in moments.positions(name))]


def regression(moments: Moments, positions: list[int]) -> np.ndarray:
    """The intercept less the outcome's centre, each slope, the residual SD and R²."""
    y, *x = positions
    slopes, left = _project(moments.cov, [y], x)
    slopes, left = slopes[..., 0], left[..., 0]
    at_means = (slopes * (moments.mean[..., x] + moments.centre[x])).sum(axis=-1, keepdims=True)
    explained = 1 - left / moments.cov[..., y, y, None]
    intercept = moments.mean[..., y, None] - at_means
    return np.concatenate([intercept, slopes, np.sqrt(left), explained], axis=-1)


def _project(cov: np.ndarray, y: list[int], x: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The slopes of y on x, and the covariance that is left."""
    if not x:
        return np.empty((*cov.shape[:-2], 0, len(y))), cov[..., y, :][..., y]
    sd = np.sqrt(cov[..., x, x])[..., None]  # solved on one scale, whatever the units
    cross = cov[..., x, :][..., y] / sd
    slopes = np.linalg.solve(cov[..., x, :][..., x] / sd / np.swapaxes(sd, -1, -2), cross)
    return slopes / sd, cov[..., y, :][..., y] - np.swapaxes(cross, -1, -2) @ slopes


def _single(moments: Moments, name: Hashable) -> int:
    first, *more = moments.positions(name)
    if more:
        terms = listed(moments.names[k] for k in (first, *more))
        raise DataError(f"{name!r} has several categories. Name one of {terms}.")
    return first
