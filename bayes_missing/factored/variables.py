"""How the model holds each column, and on which scale a transformed predictor is normal."""

from collections.abc import Callable, Hashable

import numpy as np

from bayes_missing import families
from bayes_missing.assumptions import Nominal
from bayes_missing.errors import DataError
from bayes_missing.factored.formula import Factor
from bayes_missing.factored.model import hot_deck
from bayes_missing.factored.ordering import Formulas
from bayes_missing.factored.parts import Variable
from bayes_missing.model.problem import Problem
from bayes_missing.wording import cell, format_given, quoted

REACH = 4  # in SDs past the observed values: where an imputation could still fall


def variables_of(problem: Problem, formulas: Formulas) -> list[Variable]:
    variables, outcomes = [_variable(problem, j) for j in range(problem.p)], set()
    for outcome, formula in formulas.items():
        if formula.responses == (formula.outcome,):
            j, family = problem.columns.index(formula.outcome), outcome.distribution
            outcomes.add(j)
            if variables[j].levels:
                variables[j] = variables[j]._replace(family=family)
            elif family != families.NORMAL:
                variables[j] = Variable(formula.outcome, j, family)
            elif formula.floor is not None:
                variables[j] = _on_log_scale(problem, variables[j], formula.floor)
    for factor in (factor for formula in formulas.values() for factor in formula.all_factors):
        if factor.column is None and not factor.derived:
            for j, floor in _floors(problem, variables, factor).items():
                known = variables[j].floor
                if known is not None and floor <= known:
                    continue
                if j in outcomes:
                    raise DataError(
                        f"{quoted(factor.label)} needs {quoted(variables[j].name)} to be above "
                        f"{format_given(floor)}, and its own equation could impute less. Put its "
                        "log on the left of that equation."
                    )
                variables[j] = _on_log_scale(problem, variables[j], floor)
    return variables


def _on_log_scale(problem: Problem, variable: Variable, floor: float) -> Variable:
    logs = np.log(problem.table.values[problem.is_counted, variable.position] - floor)
    centre, scale = float(np.nanmean(logs)), float(np.nanstd(logs, ddof=1))
    return variable._replace(centre=centre, scale=scale, floor=floor)


def _variable(problem: Problem, j: int) -> Variable:
    name, kind = problem.columns[j], problem.kinds[j]
    if not (levels := problem.table.levels.get(name)):
        return Variable(name, j, families.NORMAL, float(problem.centre[j]), float(problem.scale[j]))
    if isinstance(kind, Nominal):
        family = families.NOMINAL if len(levels) > 2 else families.LOGIT
        return Variable(name, j, family, levels=levels, reference=levels.index(kind.reference))
    family = families.ORDINAL if len(levels) > 2 else families.LOGIT
    return Variable(name, j, family, levels=levels, scores=tuple(problem.scores(j).tolist()))


def possible_shifts(problem: Problem, variable: Variable) -> tuple[float, float]:
    """Bound the deltas that keep its mean in the observed range, and every cell above a floor."""
    if variable.family.support != "real":
        return -np.inf, np.inf
    values = problem.table.counted_values[:, variable.position]
    least, mean, greatest = np.nanmin(values), np.nanmean(values), np.nanmax(values)
    if variable.floor is None:
        return least - mean, greatest - mean
    room = variable.recorded(variable.held(least) - REACH) - variable.floor
    return max(-float(room), least - mean), greatest - mean


def has_numbers(levels: tuple[Hashable, ...]) -> bool:
    return np.asarray(levels).dtype.kind in "biuf"


def _floors(problem: Problem, variables: list[Variable], factor: Factor) -> dict[int, float]:
    """Of each incomplete column in a transform, the value at which that stops being defined."""
    used = [variables[problem.columns.index(name)] for name in factor.expression.columns]
    recorded = problem.table.values.T[[variable.position for variable in used]]
    for row, variable in zip(recorded, used, strict=True):
        if variable.is_unordered or not has_numbers(variable.levels):
            raise DataError(
                f"{quoted(factor.label)} does arithmetic on {quoted(variable.name)}, which has "
                "categories. Enter it by its name alone, or recode it as numbers."
            )
        if variable.levels:
            seen = ~np.isnan(row)
            row[seen] = np.array(variable.scores)[row[seen].astype(int)]

    def is_defined(values: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            columns = dict(zip(factor.expression.columns, values, strict=True))
            return np.isfinite(factor.expression.evaluate(columns))

    gaps = np.isnan(recorded)
    filled = hot_deck(recorded, problem.is_counted, np.random.default_rng(0))
    if not (defined := is_defined(filled)).all():
        row = int(np.lexsort([gaps.any(axis=0), defined])[0])
        column = problem.table.frame[used[int(gaps[:, row].argmin())].name]
        raise DataError(
            f"{cell(column, row)}, where {quoted(factor.label)} is undefined. A log needs values "
            "above 0, a root needs 0 or more, and a divisor must not be 0. Add a constant, as in "
            "log(x + 1), or use the column as it is."
        )

    floors = {}
    for k, variable in enumerate(used):
        if variable.levels or variable.family != families.NORMAL:
            continue
        if variable.name in problem.types:  # a censored value is unknown too
            gaps[k] |= problem.types[variable.name].intervals(recorded[k]).rows
        if not gaps[k].any():
            continue

        def allows(value: float, k: int = k) -> bool:
            trial = filled[:, gaps[k]]
            trial[k] = value
            return bool(is_defined(trial).all())

        lowest, reach = filled[k].min(), REACH * problem.scale[variable.position]
        floor = None
        if lowest > 0 and not allows(0.0) and allows(1e-9 * lowest):
            floor = 0.0
        elif not allows(lowest - reach):
            floor = _edge(allows, lowest - reach, lowest)
        if not allows(filled[k].max() + reach) or (floor is not None and floor >= lowest):
            raise DataError(
                f"{quoted(factor.label)} is undefined just past the observed values of "
                f"{quoted(variable.name)} ({format_given(lowest)} to "
                f"{format_given(filled[k].max())}), where its missing ones could lie. Add the "
                "transform to the data as a column, and use that in the formula."
            )
        if floor is not None:
            floors[variable.position] = floor
    return floors


def _edge(allows: Callable[[float], bool], outside: float, inside: float) -> float:
    """By bisection, and rounded so that the -1 of log(x + 1) is exact."""
    digits = 9 - int(np.log10(inside - outside))
    for _ in range(50):
        middle = (outside + inside) / 2
        if allows(middle):
            inside = middle
        else:
            outside = middle
    return round(float(inside), digits) + 0.0
