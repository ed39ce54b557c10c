"""Whether the completed rows look like the model's own (Gelman and others 2005), and warnings."""

from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from bayes_missing import families
from bayes_missing.checks.predictive import mean_and_sd
from bayes_missing.errors import AssumptionWarning, ConvergenceWarning
from bayes_missing.factored import trees
from bayes_missing.factored.measures import measures_of
from bayes_missing.factored.parts import ChainEquation
from bayes_missing.factored.posterior import FactoredPosterior
from bayes_missing.factored.preparation import formulas_of
from bayes_missing.factored.shapes import BIAS_OF_SHAPE, NOTABLE_BIAS
from bayes_missing.families import sinh_arcsinh
from bayes_missing.model.labels import column_index
from bayes_missing.wording import listed, quoted

COMPLETIONS = 8
BEYOND_CHANCE = 3.5  # in standard errors
NOTABLE_SKEW, NOTABLE_KURTOSIS, NOTABLE_DISPERSION = 0.5, 2.0, 1.2
NOTABLE_TAIL = 0.35  # of a variance; the last hundredth of a normal column holds 0.08
NUMBERS = ["skew", "kurtosis", "dispersion"]
FLAGS = ["far_from_normal", "overdispersed", "curved"]


def check_table(posterior: FactoredPosterior) -> pd.DataFrame:
    """A row per column, or per category of a nominal one."""
    model, measures = posterior.model, measures_of(posterior.model)
    forms, weights = [measure.tree for measure in measures], model.problem.row_weights
    gaps = np.isnan(model.values[[measure.position for measure in measures]])
    completed = np.array(
        [
            trees.evaluated(forms, values)
            for values in posterior.completions.spaced(5 * COMPLETIONS, posterior.assumed)
        ]
    )
    rows = [
        (
            int(is_gap.sum()),
            *mean_and_sd(completed[0, k, ~is_gap], weights[~is_gap]),
            *mean_and_sd(completed[:, k, is_gap], weights[is_gap]),
        )
        for k, is_gap in enumerate(gaps)
    ]
    names = column_index([measure.name for measure in measures], "feature")
    headings = ["missing", "observed_mean", "observed_sd", "imputed_mean", "imputed_sd"]
    shapes = residual_shapes(posterior).reindex(names)
    shapes[FLAGS] = shapes[FLAGS].eq(True)
    return pd.concat([pd.DataFrame(rows, names, headings), shapes], axis=1)


def residual_shapes(posterior: FactoredPosterior) -> pd.DataFrame:
    """A row for each column that is a number, a count or one of two categories."""
    model = posterior.model
    judged = {
        k: equation
        for k, equation in enumerate(model.equations)
        if equation.response < len(model.variables)
        and len(model.variables[equation.response].levels) < 3
    }
    completions = posterior.sample.completions(COMPLETIONS)
    rows_at = [level.first_among(model.problem.is_counted) for level in model.levels]
    found = np.zeros((len(judged), 4))
    for parameters, cells in completions:
        values = model.completed(cells)
        design = model.design(values)
        for total, (k, equation) in zip(found, judged.items(), strict=True):
            coef, sigma = model.unpacked(k, parameters)
            counted = rows_at[equation.level]
            terms = design[equation.features].take(counted, 1)
            total += _statistics(equation, values.take(counted, 1), terms, coef, sigma)
    skew, kurtosis, dispersion, bend = found.T / len(completions)
    chance = BEYOND_CHANCE / np.sqrt([len(rows_at[equation.level]) for equation in judged.values()])
    # A sample's kurtosis has a long tail of its own, so its standard error is doubled.
    is_far = (np.abs(skew) > np.maximum(NOTABLE_SKEW, chance * 6**0.5)) | (
        kurtosis > np.maximum(NOTABLE_KURTOSIS, 2 * chance * 24**0.5)
    )
    is_dispersed = dispersion > np.maximum(NOTABLE_DISPERSION, 1 + 2 * chance)
    columns = skew, kurtosis, dispersion, is_far, is_dispersed, np.abs(bend) > BEYOND_CHANCE
    names = column_index([model.variables[equation.response].name for equation in judged.values()])
    return pd.DataFrame(dict(zip([*NUMBERS, *FLAGS], columns, strict=True)), names)


def _statistics(
    equation: ChainEquation, values: np.ndarray, design: np.ndarray, coef: np.ndarray, sigma: float
) -> np.ndarray:
    """Skew, excess kurtosis, dispersion, and the z of the squared linear predictor as a term."""
    family, response, eta = equation.family, values[equation.response], coef @ design
    if family == families.SINH_ARCSINH:
        family, response, eta = (
            families.NORMAL,
            eta[0] + _deviates(equation, response, eta),
            eta[:1],
        )
    score = family.density_and_score(response, eta, equation.knots)[1]
    skew = kurtosis = dispersion = np.nan
    if family == families.NORMAL:
        squares = (score[0] / sigma) ** 2
        skew, kurtosis = squares @ score[0] / sigma / len(squares), (squares**2).mean()
        skew, kurtosis = skew / squares.mean() ** 1.5, kurtosis / squares.mean() ** 2 - 3
    elif family == families.POISSON:
        dispersion = (score[0] ** 2 / (response - score[0])).mean()
    square = (eta[0] - eta[0].mean()) ** 2
    terms = np.vstack([design, square])
    both = (terms * next(family.information(response, eta, equation.knots))[0]) @ terms.T
    left = square - np.linalg.lstsq(both[:-1, :-1], both[:-1, -1])[0] @ design
    terms = left * score[0]
    can_bend = np.abs(left).max() > 1e-6 * square.max() + 1e-12
    return np.array(
        [skew, kurtosis, dispersion, terms.sum() / np.linalg.norm(terms) if can_bend else 0]
    )


def _deviates(equation: ChainEquation, response: np.ndarray, eta: np.ndarray) -> np.ndarray:
    """Residuals that are standard normal if the model holds (Dunn and Smyth 1996)."""
    low, high = sinh_arcsinh.deviates(response, eta, equation.knots)
    chances = np.random.default_rng(0).uniform(ndtr(low), ndtr(high))
    return np.where(low == high, low, ndtri(chances).clip(low, high))


def _long_tailed(posterior: FactoredPosterior) -> Iterator[Hashable]:
    """The columns with a sinh-arcsinh regression whose variance lies in their last hundredth."""
    model, completions = posterior.model, posterior.sample.completions(5 * COMPLETIONS)
    for equation in model.equations:
        if equation.family == families.SINH_ARCSINH:
            j = equation.response
            values, is_of_column = (
                np.tile(model.values[j], (len(completions), 1)),
                model.gaps[0] == j,
            )
            values[:, model.gaps[1][is_of_column]] = [
                cells[: len(is_of_column)][is_of_column] for _, cells in completions
            ]
            values = values[:, model.problem.table.counted]
            squares = np.sort((values - values.mean()) ** 2, axis=None)
            if squares[-len(squares) // 100 :].sum() > NOTABLE_TAIL * squares.sum():
                yield model.variables[j].name


def cautions(posterior: FactoredPosterior) -> Iterator[Warning]:
    """A wrong model matters where it imputes: for a predictor's gaps, or for its own column's."""
    problem, report = posterior.problem, posterior.sample.diagnostics
    yield from problem.table.notes
    if not report.ok:
        advice = "Do not report these results. Try bm.Sampler(draws=4000), or fewer `columns`."
        text = f"The sampler did not converge. {' '.join(report.problems)} {advice}"
        yield ConvergenceWarning(text, code="not_converged")
    gaps = dict(zip(problem.columns, posterior.model.is_counted_gap, strict=False))
    imputed = {} if problem.spec.outcomes else dict(gaps)  # the rows in which each model imputes
    for formula in formulas_of(problem).values():
        imputed |= {name: gaps[name] | imputed.get(name, False) for name in formula.predictors}
        in_any = np.any([gaps[name] for name in formula.predictors], axis=0)
        imputed |= dict.fromkeys(formula.responses, in_any)
    watched = [name for name, rows in imputed.items() if rows.any()]
    if not watched:
        return
    shapes = residual_shapes(posterior)
    shapes = shapes[shapes.index.isin(watched)]
    departure = np.maximum(shapes["skew"].abs(), np.log1p(shapes["kurtosis"] / 3))
    exposure = np.array([imputed[name].sum() for name in shapes.index]) / np.sqrt(
        problem.counted_rows
    )
    matters = BIAS_OF_SHAPE * departure * exposure > NOTABLE_BIAS
    risk = "Imputing from a wrong model can bias the estimates, which wider intervals do not mend."
    # The correction mends a wrong shape, wherever some rows resemble those with gaps.
    remains = not posterior.redrawn or any(step.extrapolates for step, _ in posterior.redrawn)
    if names := list(shapes.index[shapes["far_from_normal"] & matters & remains]):
        yield AssumptionWarning(
            f"The residuals of {listed(names)} are far from normal. {risk} Try a log, or "
            "bm.Ordinal() for a column with few values, and see fit.check().",
            code="far_from_normal",
        )
    if names := [name for name in _long_tailed(posterior) if name in watched]:
        yield AssumptionWarning(
            f"A few extreme values hold much of the variance of {listed(names)}, and more may lie "
            "in its gaps. The estimates rest on the model of that tail, and can be off by "
            "many standard errors. Correct any slip, and consider a log if the formula has none.",
            code="long_tail",
        )
    if names := list(shapes.index[shapes["curved"] & remains]):
        yield AssumptionWarning(
            f"The residuals of {listed(names)} bend with the fitted values, as if a power or an "
            f"interaction were missing. {risk} See fit.check().",
            code="curved",
        )
    for name, dispersion in shapes["dispersion"][shapes["overdispersed"]].items():
        yield AssumptionWarning(
            f"{quoted(name)} varies at least {dispersion:.1f} times as much as a Poisson count "
            f"would. {risk} Use family='negbin'.",
            code="overdispersed",
        )
