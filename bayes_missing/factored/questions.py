"""Which targets are about the outcome's coefficients, and so read its named parameters."""

from dataclasses import replace

from bayes_missing.errors import DataError
from bayes_missing.factored.formula import find_term, parse_formula
from bayes_missing.factored.model import FactoredModel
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


def with_parameters(target: Target, model: FactoredModel) -> Target:
    """Put the outcome's named parameter in the place of each of its coefficients."""

    def translated(term: Target) -> Target:
        if isinstance(term, Corr) and term.reading == "latent":
            _require_latent(term, model)
        if model.problem.spec.outcome is None:
            return term
        if isinstance(term, Indirect):
            raise DataError(
                f"The {term.label} rests on linear regressions, and this fit is of an outcome "
                "model. Use bm.Coef with the fit's formula, or fit without `outcome`."
            )
        if not isinstance(term, Coef):
            return term
        problem_for(model.problem, term.formula)
        if (k := find_term(term.term, model.term_names)) is None:
            names = listed(model.term_names)
            raise DataError(f"{term.formula!r} has no term {quoted(term.term)}. It has {names}.")
        return Param(model.term_names[k], group=term.group, level=term.level)

    return require_target(target).with_terms(translated)


def _require_latent(target: Corr, model: FactoredModel) -> None:
    if recorded := [name for name in (target.a, target.b) if name in model.problem.table.levels]:
        raise DataError(
            f"This fit takes {quoted(recorded[0])} as it was recorded, with no latent variable. "
            'Use scale="recorded", or fit without `outcome`.'
        )
