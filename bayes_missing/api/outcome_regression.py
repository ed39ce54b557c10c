"""The table of an outcome model's coefficients, and its simple slopes."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import prod
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from bayes_missing import families
from bayes_missing.api.regression import (
    STANDARDISED,
    Pair,
    Regression,
    describe_contrasts,
    labelled_levels,
)
from bayes_missing.arguments import as_names
from bayes_missing.errors import DataError
from bayes_missing.factored import trees
from bayes_missing.factored.complete_data import complete_case, complete_rows, has_complete_case
from bayes_missing.factored.expectation import require_mean
from bayes_missing.factored.joint_test import joint_test
from bayes_missing.factored.model import FactoredModel
from bayes_missing.factored.posterior import ChainPosterior
from bayes_missing.factored.predictions import OutcomeDraws
from bayes_missing.factored.reported import overall_table
from bayes_missing.factored.slopes import Probe, regions
from bayes_missing.factored.standardised import has_products, standardised_slopes
from bayes_missing.files.labels import label_attrs
from bayes_missing.inference.protocol import COLUMNS
from bayes_missing.model.moments import Moments
from bayes_missing.targets.quantities import of_parameters

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PREDICTIONS = 200
PER_SD = "Standardised: per SD of each term, those of 0 and 1 too."


class JohnsonNeyman(pd.DataFrame):
    """A DataFrame with a row per stretch of the moderator: from, to, slope and share.

    `slope` is "positive", "negative" or "uncertain", and `share` is that of the rows there.
    """

    _metadata = ["probe", "curve"]  # noqa: RUF012
    probe: Probe
    curve: pd.DataFrame

    def plot(self) -> "Figure":  # type: ignore[override]
        """The slope along the moderator, with its interval and the regions' boundaries."""
        from bayes_missing.present.factored.plots import plot_regions

        return plot_regions(self.curve, self, self.probe.focus, self.probe.prob)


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
        outcome = model.outcome_variable
        return plot_lines(self.probe.lines(), self.probe.variable, outcome, self.probe.prob)

    def johnson_neyman(self) -> JohnsonNeyman:
        """Where, in a numeric moderator's observed range, the slope's interval leaves out 0."""
        curve, values = self.probe.along_moderator()
        result = JohnsonNeyman(regions(curve, values))
        result.probe, result.curve = self.probe, curve
        return result


class OutcomeRegression(Regression):
    """A `Regression` with the columns complete_case and complete_case_se beside the posterior's.

    Its `link` is "identity", "logit" or "log". Only the first has a `sigma` and an `r_squared`. For
    the others, `overall` has the family's own parameters, such as a dispersion or thresholds.

    Attributes
    ----------
    random : DataFrame
        The SDs and correlations of any random effects: estimate, se, lower and upper.
    """

    _metadata = [*Regression._metadata, "posterior", "prob", "random"]  # noqa: RUF012, SLF001
    posterior: ChainPosterior
    prob: float
    random: pd.DataFrame

    @property
    def sigma(self) -> float:
        """The residual SD of a normal outcome, or else NaN."""
        return (
            super().sigma if self.link == "identity" and "sigma" in self.overall.index else np.nan
        )

    @property
    def r_squared(self) -> float:
        """The share of a normal outcome's variance that the terms explain, or else NaN."""
        return (
            super().r_squared
            if self.link == "identity" and "sigma" in self.overall.index
            else np.nan
        )

    @property
    def ratios(self) -> pd.DataFrame:
        """The odds, rate or hazard ratios, with their intervals."""
        if not (ratio := self.posterior.parameters.family.ratio):
            raise DataError("A linear regression has no odds or rate ratios. Use its coefficients.")
        slopes = pd.DataFrame(self)[self.index.get_level_values(-1) != "Intercept"]
        table = slopes.filter(["estimate", "lower", "upper", "complete_case"])
        with np.errstate(over="ignore"):
            return table.apply(np.exp).rename(columns={"estimate": ratio})

    def test(self, *terms: str | Sequence[str]) -> pd.Series:
        """A joint Wald test that all the coefficients of some terms are 0.

        A term is named as in the formula, such as ``"region"`` or ``"x:region"``, or by one row of
        the table. The result has a chi-square `statistic`, its `df` and `p` and, for a linear
        regression without random effects, the `r_squared_change`.
        """
        return joint_test(self.posterior, [name for term in terms for name in as_names(term)])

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
        if "sigma" in self.overall.index:
            return super().footer
        ratio = self.posterior.parameters.family.ratio
        more = [f"See .ratios for the {ratio.replace('_', ' ')}s."] if ratio else []
        return " ".join([*self.notes, *more])

    def __repr__(self) -> str:
        random = [self.random.to_string()] if len(self.random) else []
        return "\n".join([self._as_text(), *random, self.footer])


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
    if not has_complete_case(model):
        table = table.drop(columns=["complete_case", "complete_case_se"])
    parameters, table = posterior.parameters, table.drop(columns="df").rename_axis("term")
    if outcome.distribution == families.NOMINAL:
        pairs = cast("list[tuple[Hashable, str]]", parameters.labels)
        table.index = pd.MultiIndex.from_tuples(pairs, names=["category", "term"])
    result = OutcomeRegression(table)

    def tabulated(names: list[str]) -> pd.DataFrame:
        if not names:
            return pd.DataFrame(columns=COLUMNS, dtype=float)
        return posterior.table(of_parameters(posterior.blank, names), prob)[COLUMNS]

    is_normal = outcome.distribution == families.NORMAL
    result.overall = overall_table(posterior, prob) if is_normal else tabulated(parameters.others)
    result.random = tabulated(list(parameters.random))
    result.formula = outcome.formula
    result.link = outcome.distribution.link
    result.posterior = posterior
    result.prob = prob
    result.notes = tuple(filter(None, _notes(posterior, standardize)))
    result.attrs = {"n": model.problem.n, "standardize": standardize, "notes": result.notes}
    slopes = ", with standardised slopes" if standardize else ""
    analysis = f"The {outcome.describe()} was fitted with a model of its missing values{slopes}."
    result.attrs |= {"prob": prob, "analyses": (analysis,), "clusters": _clusters(model)}
    if isinstance(outcome.distribution, families.Cox):
        is_event = model.values[model.outcome_equation.response] > 0
        result.attrs["events"] = int((is_event & model.problem.is_counted).sum())
    result.attrs |= label_attrs(posterior.problem.table.frame)
    result.attrs["contrasts"] = {str(name): pair for name, pair in _contrasts(model).items()}
    return result


def predict(posterior: ChainPosterior, at: Mapping[Hashable, Any], prob: float) -> pd.DataFrame:
    """Tabulate the expected outcome at each combination of the values in `at`."""
    if not isinstance(at, Mapping) or not at:
        raise DataError('`at` maps predictors to values, such as {"x": [0, 1]}.')
    outcome = posterior.model.outcome_variable
    categories = outcome.levels if outcome.family == families.NOMINAL else ()
    if not categories:
        require_mean(posterior.model)
    values = [as_names(given) for given in at.values()]
    if not 0 < prod(map(len, values)) <= MOST_PREDICTIONS:
        raise DataError(f"`at` must give from 1 to {MOST_PREDICTIONS} combinations of values.")
    settings = (dict(zip(at, chosen, strict=True)) for chosen in product(*values))
    asked = list(product(settings, range(len(categories) or 1)))

    def expected(moments: Moments) -> np.ndarray:
        named = cast("OutcomeDraws", moments.parameters)
        return np.stack([named.averages.expected(named, *question) for question in asked], axis=-1)

    quantities = posterior.of_function(expected, range(len(asked)))
    scale = "logit" if categories or outcome.family == families.LOGIT else "plain"
    scale = "log" if outcome.family.support == "count" else scale
    table = posterior.table(replace(quantities, scales=np.full(len(asked), scale)), prob)
    levels = dict(zip(at, values, strict=True)) | ({outcome.name: categories} if categories else {})
    index = pd.MultiIndex.from_product(list(levels.values()), names=list(levels))
    return table[COLUMNS].set_axis(index if len(levels) > 1 else index.get_level_values(0))


def _clusters(model: FactoredModel) -> dict[str, int]:
    """Count those of the random effects, or those of which the outcome is a property."""
    equation = model.outcome_equation
    levels = sorted({equation.level, *(block.level for block in equation.effects)} - {0})
    return {model.levels[level].name: model.levels[level].count for level in levels}


def _contrasts(model: FactoredModel) -> dict[Hashable, Pair]:
    """Find the two values that a term compares, where its name does not give them.

    They are read from the terms, since a fit from 0.2.0 took a Binary column as its own numbers.
    """
    found: dict[Hashable, Pair] = {}
    codes = np.tile([0.0, 1.0], (len(model.values), 1))
    for name, f in zip(model.term_names, model.outcome_equation.terms, strict=True):
        term = model.features[f]
        for variable in model.variables:
            if len(variable.levels) == 2 and name.strip("`") == str(variable.name):
                step = term.scale * np.diff(trees.evaluated([term.tree], codes)[0])[0]
                if np.isclose(abs(step), 1):
                    first, second = variable.levels
                    found[variable.name] = (first, second) if step > 0 else (second, first)
    return found


def _notes(posterior: ChainPosterior, standardize: bool) -> Iterator[str]:
    model, family = posterior.model, posterior.parameters.family
    response, effects = model.outcome_variable, model.outcome_equation.effects
    levels = labelled_levels(model.problem, response.name, response.levels)
    yield family.describe_predictor(response.name, levels)
    if family == families.NOMINAL:
        yield f"That is {levels[response.reference]}."
    yield from describe_contrasts(model.problem, _contrasts(model))
    for name, count in _clusters(model).items():
        yield f"{count:,} clusters of {name}."
    if effects:
        is_normal = family == families.NORMAL
        yield "R² is that of the fixed terms." if is_normal else "Slopes are within a cluster."
    yield f"The complete cases are {complete_rows(model).sum():,} of {model.problem.rows:,} rows."
    if standardize:
        yield STANDARDISED if family == families.NORMAL else PER_SD
        if has_products(model):
            yield "A product or a power is of the standardised predictors."
