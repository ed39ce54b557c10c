"""The table that `regress` returns."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_missing.errors import DataError
from bayes_missing.files.labels import label_attrs, value_labels
from bayes_missing.inference.estimated import Estimated
from bayes_missing.inference.fitted import Fitted
from bayes_missing.inference.margins import HasMargins
from bayes_missing.inference.posterior import Posterior
from bayes_missing.inference.protocol import COLUMNS
from bayes_missing.inference.widening import own_rows
from bayes_missing.model.column_type import type_of
from bayes_missing.model.problem import Problem
from bayes_missing.multilevel.quantities import require_defined
from bayes_missing.table.recoding import two_values
from bayes_missing.targets import Coef
from bayes_missing.targets.coef import regression_positions
from bayes_missing.targets.composites import with_scores
from bayes_missing.targets.projection import project
from bayes_missing.targets.quantities import Quantities, of_regression, regression_covariances
from bayes_missing.wording import format_given

type Pair = tuple[Hashable, Hashable]  # the values that count as 0 and as 1

STANDARDISED = "Standardised: SDs of the outcome per SD of each term, those of 0 and 1 too."


class Regression(pd.DataFrame):
    """A DataFrame with a row per term: estimate, se, lower, upper and p.

    Attributes
    ----------
    formula : str
    overall : DataFrame
        The same columns for "sigma", the residual SD, and "r_squared". That estimate is the usual
        R², not the adjusted one, and its interval is for the population's. Between clusters, a
        posterior gives its median.
    link : {"identity", "probit"}
    notes : tuple of str
        How the terms of binary and ordinal columns are to be read.
    """

    _metadata = ["formula", "overall", "link", "notes"]  # noqa: RUF012
    formula: str
    overall: pd.DataFrame
    link: str
    notes: tuple[str, ...]

    @property
    def sigma(self) -> float:
        """The residual SD."""
        return float(self.overall["estimate"].iloc[0])

    @property
    def r_squared(self) -> float:
        """The share of the outcome's variance that the terms explain."""
        return float(self.overall["estimate"].iloc[1])

    @property
    def footer(self) -> str:
        """The notes, the residual SD and R², as they are printed below the table."""
        fit = f"Residual SD {self.sigma:.4g}, R² {self.r_squared:.3f}."
        if self.link == "probit":
            fit = f"Latent R² {self.r_squared:.3f}."
        return " ".join([*self.notes, fit])

    def __repr__(self) -> str:
        return f"{self._as_text()}\n{self.footer}"

    def _as_text(self) -> str:
        """Write every column, where pandas would drop the interval to fit the screen."""
        from bayes_missing.present.numbers import format_p

        return self.to_string(formatters={"p": format_p})

    def _repr_html_(self) -> Any:
        from bayes_missing.present.blocks import Paragraph
        from bayes_missing.present.html import set_html

        return set_html([pd.DataFrame(self), Paragraph(self.footer)])


def regress(
    core: Estimated | Fitted,
    formula: str,
    prob: float,
    *,
    standardize: bool = False,
    level: str | None = None,
) -> Regression:
    given = core.problem
    intercept = Coef(formula, "Intercept", level=level)
    if given.spec.multilevel is not None:
        require_defined(given, intercept)
    core = core.taking(intercept.indicators_in(core.blank))
    whole = core.blank
    moments = whole.part(level=level)
    quantities = of_regression(formula, moments, standardize=standardize).at_level(whole, level)
    if isinstance(core, Fitted):
        usual = _usual_r_squared(core, quantities, level)
        inflation = core.residual_inflation(quantities)[-2]  # of the residual SD
        if given.spec.multilevel is not None and level is None:
            inflation = np.fmin(inflation, _inflation_by_slopes(core, formula))
        quantities = of_regression(formula, moments, inflation, standardize=standardize)
        quantities = quantities.at_level(whole, level)
    table = core.tested(quantities, prob).drop(columns="df")

    scored = with_scores(moments, moments.composites)
    outcome, *predictors = (scored.names[k] for k in regression_positions(formula, scored))
    if standardize and not predictors:
        raise DataError(f"{formula!r} has no slope to standardise. Add a predictor.")
    result = Regression(table.iloc[1 if standardize else 0 : -2].rename_axis("term"))
    result.formula = formula
    result.overall = table[COLUMNS].iloc[-2:].copy()
    if isinstance(core, Fitted):
        if not np.isnan(table["estimate"].iloc[-1]):
            result.overall.loc["r_squared", "estimate"] = usual
    elif given.spec.robust == "auto":
        # Each predictor adds to FIML's R² by chance, so the interval reaches to the adjusted one.
        rows = own_rows(core.problem, quantities)[-1]
        unexplained = (1 - table["lower"].iloc[-1]) * rows / max(rows - len(predictors) - 1, 1)
        result.overall.loc["r_squared", "lower"] = np.maximum(1 - unexplained, 0)
    result.link = "probit" if outcome in given.table.levels else "identity"
    pairs = {name: pair for name in predictors if (pair := _contrasted(given, name))}
    notes = [_as_outcome(given, outcome), *describe_contrasts(given, pairs)]
    notes += [
        f"{name}: per SD of its latent variable."
        for name in predictors
        if type_of(given.types, name).categories and name not in pairs
    ]
    if level:
        notes.insert(0, f"{level.capitalize()} clusters.")
    if standardize:
        notes.append(STANDARDISED)
    result.notes = tuple(filter(None, notes))
    result.attrs = {"n": given.n, "standardize": standardize, "notes": (result.footer,)}
    result.attrs |= {"prob": prob, "analyses": (_as_analysis(core, result, standardize, level),)}
    result.attrs |= label_attrs(given.table.frame) if given.table.has_rows else {}
    result.attrs["contrasts"] = {str(name): pair for name, pair in pairs.items()}
    return result


def _as_analysis(
    core: Estimated | Fitted, table: Regression, standardize: bool, level: str | None
) -> str:
    """Say for a methods paragraph how the regression was found."""
    kind = "linear" if table.link == "identity" else "probit"
    scope = f" {level} clusters" if level else ""
    source = "each posterior draw" if isinstance(core, Fitted) else "the FIML estimates"
    text = f"The {kind} regression {table.formula}{scope} was computed from {source} of the means"
    slopes = ", with standardised slopes" if standardize else ""
    return f"{text} and covariances{slopes}, so any other modelled column served as an auxiliary."


def _usual_r_squared(core: Fitted, quantities: Quantities, level: str | None) -> float:
    """Give least squares' R², which is FIML's. The posterior's lies near the adjusted one.

    Between clusters, FIML's is often 1 or undefined, so the posterior's median serves there.
    """

    def median(draws: HasMargins) -> float:
        return float(draws.margins(quantities, widen=False).medians[-1])

    if level == "between" or not isinstance(ml := core.companion.ml, Estimated):
        return median(core)
    usual = float(ml.at_ties(quantities)[0, -1])
    if isinstance(core, Posterior) and core.reported is not core.population:
        # FIML is not corrected, so it moves as far as the draws did.
        return float(np.clip(usual + median(core) - median(core.population), 0, 1))
    return usual


def _inflation_by_slopes(core: Fitted, formula: str) -> float:
    """Measure how far the slopes' uncertainty shrinks the residual variance.

    Over both levels, the slopes can rest on far more values than that variance does. They fit
    noise twice, in the sample and again in each draw, and the draws show the second.
    """
    entries = core.margins(regression_covariances(formula, core.blank), widen=False).draws
    size = math.isqrt(entries.shape[-1])
    cov, predictors = entries.reshape(-1, size, size), list(range(1, size))
    at_mean, in_draws = (project(one, [0], predictors)[1].mean() for one in (cov.mean(0), cov))
    return float(at_mean / in_draws) ** 2


def _as_outcome(problem: Problem, name: Hashable) -> str:
    if not (levels := problem.table.levels.get(name)):
        return ""
    if len(levels) == 2:
        return f"Probit regression for {name} = {labelled_levels(problem, name, levels)[1]}."
    return f"Ordered probit regression; the intercept is that of {name} above {levels[0]}."


def _contrasted(problem: Problem, name: Hashable) -> Pair | None:
    """Find the two values that a predictor's coefficient compares, if it has only two."""
    if categories := type_of(problem.types, name).categories:
        levels = tuple(categories.levels or ())
    elif name in problem.columns and problem.table.has_rows:
        low, high = two_values(problem.table, name) or (0, 0)
        levels = (low, high) if high - low == 1 else ()
    else:
        return None
    return (levels[0], levels[1]) if len(levels) == 2 else None


def labelled_levels(problem: Problem, name: Hashable, levels: Iterable[Any]) -> list[str]:
    """Write each of a column's values, with any label that its file gives it."""
    labels = value_labels(problem.table.frame, name) if problem.table.has_rows else {}
    return [
        (format_given(level) if isinstance(level, float) else str(level))
        + (f" ({labels[level]})" if level in labels else "")
        for level in levels
    ]


def describe_contrasts(problem: Problem, pairs: Mapping[Hashable, Pair]) -> Iterator[str]:
    """Say which value each coefficient sets against which, unless it is a plain 1 against 0."""
    for name, pair in pairs.items():
        low, high = labelled_levels(problem, name, pair)
        if (low, high) != ("0", "1"):
            yield f"{name}: {high} against {low}."
