"""From a user's data and a `Spec` to the table and the types that a chain of regressions needs."""

from collections.abc import Hashable
from dataclasses import replace

import pandas as pd

from bayes_missing.arguments import as_names, is_number
from bayes_missing.assumptions import Binary, MarginalLKJ, Nominal, Ordinal
from bayes_missing.errors import DataError
from bayes_missing.factored.formula import Formula, parse_formula
from bayes_missing.files.body import require_settled_blanks
from bayes_missing.model.column_type import ColumnType, Types, type_of
from bayes_missing.model.mechanism import Mechanism
from bayes_missing.model.problem import Problem
from bayes_missing.model.spec import Spec
from bayes_missing.preparation.assemble import assemble
from bayes_missing.preparation.inferred_types import with_gap_words, with_inferred_types
from bayes_missing.preparation.row_roles import with_row_roles
from bayes_missing.table.checks import check, require_no_codes
from bayes_missing.table.choice import choose
from bayes_missing.table.conversion import kind_of, require_event
from bayes_missing.table.ready_made import require_no_ready_made
from bayes_missing.table.recoding import two_values, with_used_levels
from bayes_missing.table.table import Data, Table, load
from bayes_missing.wording import quoted, require_columns, require_distinct


def prepare_factored(data: Data, spec: Spec) -> Problem:
    """The formula's columns and the covariates join the modelled ones, each with its type."""
    loaded = load(data, with_gap_words(spec.types))
    frame = loaded.frame
    formula = parse_formula(spec.outcome.formula, list(frame)) if spec.outcome else None
    needed = [*([formula.outcome, *formula.predictors] if formula else ()), *spec.covariates]
    require_columns(frame, needed)
    require_distinct((name for name in frame if name in needed), "Rename one of them.")
    spec = replace(spec, types=_implied_types(frame, needed, formula, spec) | dict(spec.types))
    data, spec = with_inferred_types(loaded, spec, needed)
    _require_supported(spec)
    (frame, notes, source), types = load(data), spec.types
    if formula and spec.outcome and spec.outcome.family == "logit" and formula.outcome in types:
        require_event(frame[formula.outcome], types[formula.outcome].categories)
    discrete = {name: kind.categories for name, kind in types.items() if kind.categories}
    if spec.columns is None:
        set_aside = [name for name in spec.unmodelled if name not in needed]
        chosen, left_out = choose(frame, None, [*discrete, *needed], set_aside)
        columns, notes = list(chosen), (*notes, *left_out)
    else:
        columns = list(dict.fromkeys([*as_names(spec.columns), *needed]))
    table = require_no_codes(with_row_roles(check(frame, columns, discrete=discrete), spec))
    table = replace(table, notes=(*notes, *table.notes), source=source)
    table, types = _type_two_valued(table, types, formula.outcome if formula else None)
    return assemble_factored(table, replace(spec, types=types, covariates=()))


def assemble_factored(table: Table, spec: Spec) -> Problem:
    """Also for the same table under other mechanisms, or with another outcome."""
    for each in spec.mechanisms:
        _require_mechanism(each, spec)
    if spec.mechanisms:
        require_settled_blanks(table.notes)
    problem = assemble(table, spec)
    for each in problem.mechanisms:
        _require_mechanism(each, problem.spec)
    require_outcome(problem)
    return problem


def formula_of(problem: Problem) -> Formula | None:
    outcome = problem.spec.outcome
    return parse_formula(outcome.formula, problem.columns) if outcome else None


def _require_supported(spec: Spec) -> None:
    if spec.multilevel is not None:
        raise DataError(
            f"`multilevel` cannot be combined with {spec.factored_part}. Give that column as the "
            "`cluster`, which allows for the clusters in every interval."
        )
    if spec.prior != MarginalLKJ(mean_scale=spec.prior.mean_scale):
        raise DataError(
            f"A model with {spec.factored_part} is a chain of regressions, with no correlation "
            "matrix for this `prior` to act on. Leave it out, or set only the coefficients' "
            "`mean_scale` of bm.MarginalLKJ()."
        )
    for name, kind in spec.types.items():
        if not kind.is_discrete:
            raise DataError(
                f"Column {quoted(name)} is {kind.key}, which a model with {spec.factored_part} "
                "cannot hold. Leave that column out, or fit a linear model without categories "
                "and use its regress."
            )


def _implied_types(
    frame: pd.DataFrame, needed: list[Hashable], formula: Formula | None, spec: Spec
) -> dict[Hashable, ColumnType]:
    """Text, unordered categoricals and what C(...) marks are nominal. A logit's y is binary."""
    marked = (
        [each.column for each in formula.factors if each.is_marked_categorical] if formula else []
    )
    types: dict[Hashable, ColumnType] = {}
    for name in needed:
        column = frame[name]
        kind = kind_of(column)
        if formula and name == formula.outcome:
            if spec.outcome and spec.outcome.family == "logit":
                types[name] = Binary()
        elif name in marked or kind == "text" or (kind == "categories" and not column.cat.ordered):
            types[name] = Nominal()
    return types


def _type_two_valued(table: Table, types: Types, outcome: Hashable | None) -> tuple[Table, Types]:
    """Otherwise a sex of 0 or 1 would be imputed as 0.4."""
    typed = dict(types)
    for name in table.columns:
        if name != outcome and name not in types and two_values(table, name):
            table = with_used_levels(table, name)
            typed[name] = Binary() if table.levels[name] == (0, 1) else Ordinal()
    return table, typed


def require_outcome(problem: Problem) -> None:
    formula, outcome = formula_of(problem), problem.spec.outcome
    if formula is None or outcome is None:
        return
    require_no_ready_made(problem.table, formula.predictors)
    name = formula.outcome
    levels = problem.table.levels.get(name, ())
    values = problem.table.values[:, problem.columns.index(name)]
    outcome.distribution.require(problem.table.frame[name], values, levels)


def _require_mechanism(mechanism: Mechanism, spec: Spec) -> None:
    kind = type(mechanism).__name__
    equation, offset = mechanism.equation(), mechanism.offset()
    is_stated = mechanism.is_swept or is_number(mechanism.value)
    if not (equation or offset) or not is_stated or (equation and equation.instruments):
        raise DataError(
            f"This {kind} cannot be combined with {spec.factored_part}. What can is a Shift or a "
            "Selection with a stated number and no instruments; bm.sensitivity tries several."
        )
    for name in mechanism.columns:
        column = type_of(spec.types, name)
        if isinstance(column, Nominal):
            raise DataError(
                f"A {kind} needs high and low values, and {quoted(name)} is nominal. Make missing "
                "a category of its own, or merge the categories into two and use bm.Binary()."
            )
