"""Which targets are about the outcome's coefficients, and as what function of them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayes_missing.errors import DataError
from bayes_missing.factored.formula import find_term, parse_formula
from bayes_missing.factored.model import FactoredModel
from bayes_missing.factored.population import blank_measures
from bayes_missing.factored.preparation import assemble_factored, formula_of
from bayes_missing.model.outcome import Outcome
from bayes_missing.model.problem import Problem
from bayes_missing.targets import SD, Coef, Corr, Mean
from bayes_missing.targets.target import OPERATIONS, Arithmetic, Target, require_target
from bayes_missing.wording import listed, quoted


def regression_in(target: Target) -> str | None:
    """The formula of the first coefficient in a target, if it has any."""
    terms = require_target(target).terms
    return next((each.formula for each in terms if isinstance(each, Coef)), None)


def problem_for(problem: Problem, formula: str | None) -> Problem:
    """The problem that answers a regression. One with no outcome takes it as its outcome."""
    if formula is None:
        return problem
    outcome = Outcome(formula)
    asked, own = parse_formula(formula, problem.columns), formula_of(problem)
    if own and own.is_same(asked):
        return problem
    call = f"bm.fit(data, outcome=bm.Outcome({formula!r}, family=...))"
    if problem.spec.outcome:
        raise DataError(
            f"This fit is of the {problem.spec.outcome.describe()}, and its imputations suit that "
            f"model. For another, use {call}."
        )
    if asked.outcome in problem.table.levels:
        raise DataError(f"{quoted(asked.outcome)} has categories. If it has two, use {call}.")
    refit = assemble_factored(problem.table, replace(problem.spec, outcome=outcome))
    return replace(refit, fingerprint=problem.fingerprint)


def as_function(target: Target, model: FactoredModel) -> Callable[[np.ndarray], np.ndarray] | None:
    """Of the coefficients, along the last axis. None for a target that is one of the moments."""
    if regression_in(target) is None:
        if model.outcome is not None and not all(
            isinstance(t, Mean | SD | Corr) for t in target.terms
        ):
            raise DataError(
                f"The {target.label} rests on linear regressions, and this fit is of an outcome "
                "model. Use bm.Coef with the fit's formula, or fit without `outcome`."
            )
        return None

    def function(part: Target | float) -> Callable[[np.ndarray], np.ndarray]:
        if not isinstance(part, Target):
            return lambda _: np.array(part, float)
        if part.scope:
            raise DataError(f"The target is{part.scope}, but this fit has no groups or levels.")
        if isinstance(part, Arithmetic):
            left, right = function(part.left), function(part.right)
            return lambda values: OPERATIONS[part.sign](left(values), right(values))
        if not isinstance(part, Coef):
            raise DataError(
                f"A coefficient of an outcome model cannot be combined with the {part.label}. "
                "Estimate them apart, or write a number in its place."
            )
        problem_for(model.problem, part.formula)
        if (k := find_term(part.term, model.term_names)) is None:
            names = listed(model.term_names)
            raise DataError(f"{part.formula!r} has no term {quoted(part.term)}. It has {names}.")
        return lambda values: values[..., k, None]

    return function(target)


def require_answer(target: Target, model: FactoredModel) -> None:
    if as_function(target, model) is None:
        target.positions_in(blank_measures(model))
