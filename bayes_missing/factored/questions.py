"""Which targets are about the outcome's coefficients, and so read its named parameters."""

from dataclasses import replace

from bayes_missing.errors import DataError
from bayes_missing.factored.formula import Formula, find_term, parse_formula
from bayes_missing.factored.model import FactoredModel
from bayes_missing.factored.parameters import OutcomeParameters
from bayes_missing.factored.preparation import assemble_factored, formula_of
from bayes_missing.model.outcome import Outcome
from bayes_missing.model.problem import Problem
from bayes_missing.targets import Coef, Corr, Indirect, Param
from bayes_missing.targets.target import Target, require_target
from bayes_missing.wording import listed, quoted


def problem_for(problem: Problem, formula: str | None) -> Problem:
    """The problem that answers a regression. One with no outcome takes it as its outcome."""
    if formula is None:
        return problem
    outcome = Outcome(formula)
    asked, fitted = (
        parse_formula(formula, problem.columns, problem.spec.scales),
        formula_of(problem),
    )
    if fitted.is_same(asked) if fitted else _follows_from_moments(problem, asked):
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


def _follows_from_moments(problem: Problem, formula: Formula) -> bool:
    """Say whether it reads latent variables or levels, as the usual model's regressions do."""
    is_sum = all(len(term) == 1 and term[0].column is not None for term in formula.terms)
    is_sum &= not any(factor.is_marked_categorical for factor in formula.factors)
    if not is_sum or formula.random or formula.offsets or formula.floor is not None:
        return False
    kinds = [problem.types[name] for name in formula.columns if name in problem.table.levels]
    is_ordered = all(kind.is_cut_from_normal for kind in kinds)
    return is_ordered and (bool(kinds) or problem.spec.multilevel is not None)


def with_parameters(target: Target, model: FactoredModel) -> Target:
    """Put the outcome's named parameter in the place of each of its coefficients."""

    def translated(term: Target) -> Target:
        if model.problem.spec.outcome is None:
            return term
        if isinstance(term, Corr) and term.reading == "latent":
            _require_latent(term, model)
        if isinstance(term, Indirect):
            raise DataError(
                f"The {term.label} rests on linear regressions, and this fit is of an outcome "
                "model. Use bm.Coef with the fit's formula, or fit without `outcome`."
            )
        if not isinstance(term, Coef):
            return term
        problem_for(model.problem, term.formula)
        coefficients = OutcomeParameters(model).coefficients
        if (k := find_term(term.term, coefficients)) is None:
            names = listed(coefficients)
            raise DataError(f"{term.formula!r} has no term {quoted(term.term)}. It has {names}.")
        return Param(coefficients[k], group=term.group, level=term.level)

    return require_target(target).with_terms(translated)


def _require_latent(target: Corr, model: FactoredModel) -> None:
    if recorded := [name for name in (target.a, target.b) if name in model.problem.table.levels]:
        raise DataError(
            f"This fit takes {quoted(recorded[0])} as it was recorded, with no latent variable. "
            'Use scale="recorded", or fit without `outcome`.'
        )
