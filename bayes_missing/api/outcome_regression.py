"""The table of an outcome model's coefficients, and its simple slopes."""

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_missing.api.regression import STANDARDISED, Regression
from bayes_missing.errors import DataError
from bayes_missing.factored.complete_data import complete_case, complete_rows
from bayes_missing.factored.posterior import ChainPosterior
from bayes_missing.factored.reported import overall_table
from bayes_missing.factored.slopes import Probe
from bayes_missing.factored.standardised import standardised_slopes
from bayes_missing.inference.protocol import COLUMNS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PER_SD = "Standardised: per SD of each term, those of 0 and 1 too."
RATIOS = {"logit": "odds_ratio", "log": "rate_ratio"}


class SimpleSlopes(pd.DataFrame):
    """A DataFrame with a row per value of the moderators: estimate, se, lower and upper.

    A slope is in the outcome's units, or its log odds or log rate, per unit of the predictor.
    For a predictor with categories it is the difference from the reference.
    """

    _metadata = ["probe"]  # noqa: RUF012
    probe: Probe

    def plot(self) -> "Figure":  # type: ignore[override]
        """The expected outcome along the predictor, with a line for each of the slopes."""
        from bayes_missing.present.factored.plots import plot_lines

        model = self.probe.posterior.model
        outcome = model.variables[model.outcome_equation.response]
        return plot_lines(self.probe.lines(), self.probe.variable, outcome, self.probe.prob)


class OutcomeRegression(Regression):
    """A `Regression` with the columns complete_case and complete_case_se beside the posterior's.

    Its `link` is "identity", "logit" or "log". Only the first has a `sigma` and an `r_squared`.
    """

    _metadata = [*Regression._metadata, "posterior", "prob"]  # noqa: RUF012, SLF001
    posterior: ChainPosterior
    prob: float

    @property
    def sigma(self) -> float:
        """The residual SD of a normal outcome, or else NaN."""
        return super().sigma if len(self.overall) else np.nan

    @property
    def r_squared(self) -> float:
        """The share of a normal outcome's variance that the terms explain, or else NaN."""
        return super().r_squared if len(self.overall) else np.nan

    @property
    def ratios(self) -> pd.DataFrame:
        """A logit's odds ratios, or a Poisson model's rate ratios, with their intervals."""
        if self.link not in RATIOS:
            raise DataError("A linear regression has no odds or rate ratios. Use its coefficients.")
        slopes = pd.DataFrame(self).drop(index="Intercept", errors="ignore")
        table = slopes[["estimate", "lower", "upper", "complete_case"]]
        with np.errstate(over="ignore"):
            return table.apply(np.exp).rename(columns={"estimate": RATIOS[self.link]})

    def simple_slopes(
        self, predictor: Hashable, at: Mapping[Hashable, Any] | None = None
    ) -> SimpleSlopes:
        """The slope of one predictor at chosen values of those that it interacts with.

        Parameters
        ----------
        predictor : name
        at : dict, optional
            Such as ``{"z": [-1, 0, 1]}``. A moderator that is left out takes each of its
            categories, or its mean and one SD to each side. So does the predictor itself, if it
            enters through a power or a transform.
        """
        if not isinstance(at, Mapping | None):
            raise DataError('`at` maps predictors to values, such as {"z": [-1, 0, 1]}.')
        probe = Probe(self.posterior, predictor, dict(at or {}), self.prob)
        result = SimpleSlopes(probe.slopes())
        result.probe = probe
        return result

    @property
    def footer(self) -> str:
        """The notes, as they are printed below the table."""
        if self.link == "identity":
            return super().footer
        return " ".join(
            [*self.notes, f"See .ratios for the {RATIOS[self.link].replace('_', ' ')}s."]
        )

    def __repr__(self) -> str:
        """With every column, where pandas would drop the interval to fit the screen."""
        return f"{self.to_string()}\n{self.footer}"


def outcome_regression(
    posterior: ChainPosterior, prob: float, standardize: bool
) -> OutcomeRegression:
    model, outcome = posterior.model, posterior.problem.spec.outcome
    assert outcome is not None
    if standardize:
        table = standardised_slopes(posterior, prob)
    else:
        estimate, se = complete_case(model)
        table = posterior.tested(posterior.headline, prob)
        table = table.assign(complete_case=estimate, complete_case_se=se)
    result = OutcomeRegression(table.drop(columns="df").rename_axis("term"))
    result.overall = table[COLUMNS].iloc[:0]
    if outcome.family == "normal":
        result.overall = overall_table(posterior, prob)
    result.formula = outcome.formula
    result.link = outcome.distribution.link
    result.posterior = posterior
    result.prob = prob
    response = model.variables[model.outcome_equation.response]
    notes = [
        f"The complete cases are {complete_rows(model).sum():,} of {model.problem.rows:,} rows."
    ]
    if words := outcome.distribution.describe_predictor(response.name, response.levels):
        notes.insert(0, words)
    if standardize:
        notes.append(STANDARDISED if outcome.family == "normal" else PER_SD)
    result.notes = tuple(notes)
    result.attrs = {"n": model.problem.n, "standardize": standardize, "notes": result.notes}
    return result
