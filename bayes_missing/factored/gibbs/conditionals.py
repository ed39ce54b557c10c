"""How the density depends on one variable's unknown cells, which are independent given the rest."""

from typing import NamedTuple

import numpy as np

from bayes_missing.factored.gibbs.arrays import (
    GAUSSIAN,
    EquationRows,
    Equations,
    GibbsState,
    UnknownCells,
    knots_of,
)
from bayes_missing.factored.gibbs.dispatch import NORMAL, POISSON, SOFTMAX, density_and_score
from bayes_missing.factored.gibbs.program import Program, run
from bayes_missing.families import poisson
from bayes_missing.likelihood.vectors import add_multiple
from bayes_missing.runtime.jit import kernel

LARGEST_FEATURE = 1e7  # in SDs; adding and removing more would cost the linear predictors digits


class Unknowns(NamedTuple):
    """One variable's unknown cells."""

    variable: int
    rows: np.ndarray  # all that they lie in
    first_row: np.ndarray  # where each cell's rows begin, counted from `first_row[0]`
    leading: np.ndarray  # one row of each cell
    role: np.ndarray  # of each equation
    enters: np.ndarray  # for each feature


@kernel
def unknowns_of(j: int, gaps: UnknownCells) -> Unknowns:
    first_row = gaps.first_row[gaps.first_cell[j] : gaps.first_cell[j + 1] + 1]
    rows = leading = gaps.rows[first_row[0] : first_row[-1]]
    if len(rows) >= len(first_row):
        leading = np.empty(len(first_row) - 1, np.uint64)
        for c in range(len(leading)):
            leading[c] = gaps.rows[first_row[c]]
    return Unknowns(j, rows, first_row, leading, gaps.role[j], gaps.enters[j])


@kernel
def place(unknowns: Unknowns, cells: np.ndarray, program: Program, state: GibbsState) -> np.ndarray:
    """Put values in the cells, and follow them through. Count each one's undefined features."""
    rows = unknowns.rows
    put(unknowns, cells, state.values[unknowns.variable])
    stack, undefined = np.empty((program.depth, len(rows))), np.zeros(len(rows))
    change = stack[0]
    for f in range(len(state.features)):
        if not unknowns.enters[f]:
            continue
        run(program, f, state.values, rows, stack)
        feature = state.features[f]
        for i in range(len(rows)):
            value, change[i] = change[i], 0.0
            if abs(value) < LARGEST_FEATURE:
                change[i] = value - feature[rows[i]]
                feature[rows[i]] = value
            else:
                undefined[i] += 1
        for output in range(len(state.eta)):
            coef, eta = state.coef[output, f], state.eta[output]
            if coef != 0:
                for i in range(len(rows)):
                    eta[rows[i]] += coef * change[i]
    return _by_cell(unknowns, undefined)


@kernel
def put(unknowns: Unknowns, cells: np.ndarray, variable: np.ndarray) -> None:
    """Write each cell's value into its rows of `variable`."""
    rows, first_row = unknowns.rows, unknowns.first_row
    if len(rows) == len(cells):
        for i in range(len(rows)):
            variable[rows[i]] = cells[i]
        return
    for c in range(len(cells)):
        for i in range(first_row[c] - first_row[0], first_row[c + 1] - first_row[0]):
            variable[rows[i]] = cells[c]


@kernel
def log_density(
    unknowns: Unknowns,
    least_role: int,
    equations: Equations,
    counted: EquationRows,
    state: GibbsState,
) -> np.ndarray:
    """Return each cell's, over the equations whose role for the variable is at least that."""
    rows = unknowns.rows
    total = np.zeros(len(rows))
    for e in range(len(equations.family)):
        if unknowns.role[e] < least_role:
            continue
        family, knots = equations.family[e], knots_of(e, equations)
        response = gathered(state.values[equations.response[e]], rows)
        is_own = equations.response[e] == unknowns.variable
        if family == SOFTMAX and is_own:  # whose denominator is the same for every category
            density = np.empty(len(rows))
            for i in range(len(rows)):
                density[i] = state.eta[equations.first_output[e] + int(response[i]), rows[i]]
        else:
            eta = gathered_eta(e, rows, equations, state)
            density = density_and_score(family, e, response, eta, knots, state.callback)[0]
        if family == POISSON and is_own:
            add_multiple(density, -1.0, poisson.log_factorials(response))
        _count_once(density, rows, equations.level[e], counted)
        add_multiple(total, 1 / state.sigma[e] ** 2 if family == NORMAL else 1.0, density)
    return _by_cell(unknowns, total)


@kernel
def gaussian_part(
    unknowns: Unknowns,
    current: np.ndarray,
    program: Program,
    equations: Equations,
    counted: EquationRows,
    state: GibbsState,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's precision and the slope of its log density, by some of the equations.

    Those are the normal ones whose residuals are linear in it. The cells must be placed again.
    """
    rows, count = unknowns.rows, len(equations.family)
    residual, moved = np.empty((count, len(rows))), np.empty(len(current))
    for e in range(count):
        if unknowns.role[e] == GAUSSIAN:
            response, eta = (
                state.values[equations.response[e]],
                state.eta[equations.first_output[e]],
            )
            for i in range(len(rows)):
                residual[e, i] = response[rows[i]] - eta[rows[i]]
    for c in range(len(current)):
        moved[c] = current[c] + 1
    place(unknowns, moved, program, state)
    precision, pull, slope = np.zeros(len(rows)), np.zeros(len(rows)), np.empty(len(rows))
    for e in range(count):
        if unknowns.role[e] == GAUSSIAN:
            response, eta = (
                state.values[equations.response[e]],
                state.eta[equations.first_output[e]],
            )
            for i in range(len(rows)):
                slope[i] = response[rows[i]] - eta[rows[i]] - residual[e, i]
            _count_once(slope, rows, equations.level[e], counted)
            weight = 1 / state.sigma[e] ** 2
            for i in range(len(rows)):
                precision[i] += weight * slope[i] * slope[i]
                pull[i] -= weight * slope[i] * residual[e, i]
    return _by_cell(unknowns, precision), _by_cell(unknowns, pull)


@kernel
def _count_once(terms: np.ndarray, rows: np.ndarray, level: int, counted: EquationRows) -> None:
    """An equation of the clusters has the same term in each of a cluster's rows, so keep one."""
    if level:
        for i in range(len(rows)):
            if not counted.is_counted[level, rows[i]]:
                terms[i] = 0.0


@kernel
def _by_cell(unknowns: Unknowns, by_row: np.ndarray) -> np.ndarray:
    first_row = unknowns.first_row
    if len(by_row) < len(first_row):
        return by_row
    totals = np.zeros(len(first_row) - 1)
    for c in range(len(totals)):
        for i in range(first_row[c] - first_row[0], first_row[c + 1] - first_row[0]):
            totals[c] += by_row[i]
    return totals


@kernel
def gathered_eta(e: int, rows: np.ndarray, equations: Equations, state: GibbsState) -> np.ndarray:
    first = equations.first_output[e]
    eta = np.empty((equations.first_output[e + 1] - first, len(rows)))
    for k in range(len(eta)):
        for i in range(len(rows)):
            eta[k, i] = state.eta[first + k, rows[i]]
    return eta


@kernel
def gathered(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    result = np.empty(len(rows))
    for i in range(len(rows)):
        result[i] = values[rows[i]]
    return result
