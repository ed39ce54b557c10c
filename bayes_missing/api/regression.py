"""The table that `regress` returns."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from bayes_missing.model.moments import Moments, column_index
from bayes_missing.targets.target import regression, regression_positions

type Describe = Callable[[Callable[[Moments], np.ndarray], np.ndarray, np.ndarray], pd.DataFrame]


class Regression(pd.DataFrame):
    """A DataFrame with a row per term: estimate, se, lower and upper.

    Attributes
    ----------
    formula : str
    overall : DataFrame
        The same columns for "sigma", the residual SD, and "r_squared".
    """

    _metadata = ["formula", "overall"]  # noqa: RUF012
    formula: str
    overall: pd.DataFrame

    @property
    def sigma(self) -> float:
        """The residual SD."""
        return float(self.overall["estimate"].iloc[0])

    @property
    def r_squared(self) -> float:
        """The share of the outcome's variance that the terms explain."""
        return float(self.overall["estimate"].iloc[1])

    @property
    def _footer(self) -> str:
        return f"Residual SD {self.sigma:.4g}, R² {self.r_squared:.3f}."

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{self._footer}"

    def _repr_html_(self) -> Any:
        from bayes_missing.present.blocks import Paragraph
        from bayes_missing.present.html import set_html

        return set_html([pd.DataFrame(self), Paragraph(self._footer)])


def regress(formula: str, moments: Moments, describe: Describe) -> Regression:
    """`describe` takes a function of the moments, its offsets and its interval scales."""
    positions = regression_positions(formula, moments)
    offsets = np.r_[moments.centre[positions[0]], np.zeros(len(positions) + 1)]
    scales = np.array(["plain"] * len(positions) + ["log", "logit"])
    table = describe(lambda each: regression(each, positions), offsets, scales)
    table = table[["estimate", "se", "lower", "upper"]]
    terms = column_index(["Intercept", *(moments.names[k] for k in positions[1:])], "term")
    result = Regression(table.iloc[:-2].set_axis(terms))
    result.formula, result.overall = formula, table.iloc[-2:].set_axis(["sigma", "r_squared"])
    return result
