"""What a family must say: the distribution of a response given its linear predictors."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd

from bayes_missing.errors import DataError
from bayes_missing.registry import Kind
from bayes_missing.wording import cell, quoted

NO_KNOTS = np.empty((2, 0))
DIFFERENCE_STEP = 1e-5  # of a linear predictor, for the derivative of a score


@dataclass(frozen=True)
class Family(Kind):
    """The base of an outcome's families.

    A subclass sets `key`, `name`, `link` and `support`, and overrides `density_and_score`,
    `distribution` and `declare`. Once it is registered, ``bm.Outcome(formula, key)`` uses it.

    Methods take `eta`, an array with a column for each row of the data. Its first row is the
    linear predictor, and it has one more for each of `extras`. `knots` holds any constants that
    the family took from the data, and is empty unless `choose_knots` is overridden.
    """

    family: ClassVar[str] = "family"
    name: ClassVar[str]  # as in "Poisson regression"
    link: ClassVar[str] = "log"
    support: ClassVar[Literal["real", "count", "categories"]] = "real"
    ratio: ClassVar[str | None] = None  # what the exponential of a slope is called
    has_intercept: ClassVar[bool] = True  # in its table, or else thresholds take its place
    is_outcome: ClassVar[bool] = True  # or else only the model's other regressions use it

    @property
    def short_name(self) -> str:
        """Its name in the list of a model's regressions."""
        return self.name

    def extras(self, response: np.ndarray) -> dict[str, float]:
        """Its positive parameters that are the same in every row, given the observed values.

        Each maps to the SD of the normal prior, about 0, of its log. `eta` holds those logs.
        """
        return {}

    def choose_knots(self, response: np.ndarray) -> np.ndarray:
        """Constants that it takes from the observed values, as an array of two rows."""
        return NO_KNOTS

    def require(self, column: pd.Series, values: np.ndarray, levels: Sequence[Hashable]) -> None:
        """Raise a `DataError` unless the outcome, with NaN in its gaps, lies in the support."""
        if levels:
            ways_out = '"logit"' if len(levels) == 2 else '"ordinal" or "multinomial"'
            raise DataError(
                f"The outcome {quoted(column.name)} has categories, which the {self.key} family "
                f"cannot model. Use family={ways_out}."
            )
        if self.support == "count" and (wrong := (values < 0) | (values % 1 > 0)).any():
            raise DataError(
                f"{cell(column, int(wrong.argmax()))}, but a {self.name} outcome is a count: a "
                "whole number, 0 or more. Correct it, declare it in `na_values` if it means "
                'missing, or use family="normal".'
            )

    def density_and_score(
        self, response: np.ndarray, eta: np.ndarray, knots: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's log density, and its gradient in `eta`, which has the shape of `eta`."""
        raise NotImplementedError

    def distribution(self, eta: np.ndarray, knots: np.ndarray) -> Any:
        """Each row's distribution, as a frozen one of `scipy.stats`."""
        raise NotImplementedError

    def declare(self, response: Any, eta: Any, knots: np.ndarray) -> Any:
        """Each row's log density in PyMC, from PyTensor variables."""
        raise NotImplementedError

    def draw(self, eta: np.ndarray, knots: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A random response for each row."""
        return np.asarray(self.distribution(eta, knots).rvs(eta.shape[1], rng), float)

    def mean(self, eta: np.ndarray, knots: np.ndarray = NO_KNOTS) -> np.ndarray:
        """Each row's expected response."""
        return np.asarray(self.distribution(eta, knots).mean())

    def chances(self, eta: np.ndarray) -> np.ndarray:
        """Each category's chance in each row, for a family of ordered categories."""
        raise NotImplementedError

    def shifted(
        self, values: np.ndarray, eta: np.ndarray, delta: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Missing counts under a `Shift`, which adds `delta` to their linear predictors.

        Each keeps its quantile, drawn at random within the step of its value.
        """
        before, moved = self.distribution(eta, NO_KNOTS), eta.copy()
        moved[0] += delta
        upper_tail = rng.uniform(before.sf(values), before.sf(values - 1)).clip(1e-15, 1 - 1e-15)
        return np.where(delta == 0, values, self.distribution(moved, NO_KNOTS).isf(upper_tail))

    def intercept(self, response: np.ndarray) -> float:
        """A start from which the first step of a search does not overflow."""
        return float(np.log(response.mean() + 0.1)) if self.link == "log" else 0.0

    def coefficient_prior(self, basis: np.ndarray, scores: Sequence[float]) -> np.ndarray:
        """The root of the prior covariance of all its coefficients, from one linear predictor's."""
        return basis

    def information(
        self, response: np.ndarray, eta: np.ndarray, knots: np.ndarray
    ) -> Iterator[np.ndarray]:
        """For each row of `eta` in turn, the derivative in it of minus the score."""
        for step in DIFFERENCE_STEP * np.eye(len(eta))[..., None]:
            behind = self.density_and_score(response, eta - step, knots)[1]
            ahead = self.density_and_score(response, eta + step, knots)[1]
            yield (behind - ahead) / (2 * DIFFERENCE_STEP)

    def constant_scales(
        self, extras: Sequence[str], levels: Sequence[Hashable], knots: np.ndarray
    ) -> dict[str, str]:
        """The names under which its intercept and extras are reported, each with its scale."""
        return {"Intercept": "plain"} | dict.fromkeys(extras, "log")

    def to_reported(self, constants: np.ndarray) -> np.ndarray:
        """Those parameters along the first axis, from the intercept and the logs of the extras."""
        return np.concatenate([constants[:1], np.exp(constants[1:])])

    def from_reported(self, reported: np.ndarray) -> np.ndarray:
        """The inverse of `to_reported`."""
        return np.concatenate([reported[:1], np.log(reported[1:])])

    def describe_predictor(self, name: Hashable, levels: Sequence[Hashable]) -> str:
        """A sentence that says what the linear predictor is, if it is not the mean."""
        return (
            "" if self.link == "identity" else f"{self.link.capitalize()} of the expected {name}."
        )
