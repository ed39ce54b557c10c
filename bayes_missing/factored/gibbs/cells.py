"""Draw one variable's missing cells given everything else. Rows are independent, given that."""

import math

import numpy as np

from bayes_missing.bayes.augmentation.overrelaxation import overrelaxed
from bayes_missing.factored.gibbs.arrays import GAUSSIAN, GENERAL, Equations, Gaps, State, knots_of
from bayes_missing.factored.gibbs.dispatch import (
    NORMAL,
    POISSON,
    SINH_ARCSINH,
    density_and_score,
    draw_and_spread,
)
from bayes_missing.factored.gibbs.program import Program, run
from bayes_missing.families import poisson, sinh_arcsinh
from bayes_missing.likelihood.variates import exponential, normal
from bayes_missing.likelihood.vectors import add_multiple
from bayes_missing.runtime.jit import kernel

LARGEST_FEATURE = 1e7  # in SDs; adding and removing more would cost the linear predictors digits
# Each normal draw leans away from the last one (Adler 1981), which undoes the drift that missing
# cells and coefficients would otherwise pass back and forth.
OVERRELAXATION = 0.5


@kernel
def update_cells(
    j: int,
    program: Program,
    equations: Equations,
    gaps: Gaps,
    state: State,
    rng: np.random.Generator,
) -> None:
    rows = gaps.rows[gaps.first_row[j] : gaps.first_row[j + 1]]
    if gaps.categories[j]:
        _draw_categories(j, rows, program, equations, gaps, state, rng)
        return
    own, current = gaps.own_equation[j], _gathered(state.values[j], rows)
    before = _log_density(j, rows, equations, gaps, state, GENERAL)
    proposal, spread = np.empty(len(rows)), np.empty(len(rows))
    family, knots = equations.family[own], knots_of(own, equations)
    is_count = equations.is_count[own]
    if family != NORMAL:
        eta = _gathered_eta(own, rows, equations, state)
        proposal, spread = draw_and_spread(family, own, eta, knots, state.callback, rng)
    else:
        mean, spread = _gaussian_part(j, rows, current, program, equations, gaps, state)
        for i in range(len(rows)):
            noise = spread[i] * normal(rng)
            proposal[i] = overrelaxed(current[i], mean[i], noise, OVERRELAXATION)
    # The proposal is exact for some equations, so only the others judge it.
    _metropolis(j, rows, current, proposal, before, GENERAL, program, equations, gaps, state, rng)
    if gaps.walks[j]:
        for i in range(len(rows)):
            move = spread[i] * math.exp(-3 * rng.random()) * 2 * normal(rng)
            if family == SINH_ARCSINH and sinh_arcsinh.is_piled(current[i], knots):
                move = 0.0  # no step could land on the pile again
            proposal[i] = (
                abs(current[i] + 0.5 + np.rint(move)) - 0.5 if is_count else current[i] + move
            )
        before = _log_density(j, rows, equations, gaps, state, GAUSSIAN)
        _metropolis(
            j, rows, current, proposal, before, GAUSSIAN, program, equations, gaps, state, rng
        )


@kernel
def _metropolis(
    j: int,
    rows: np.ndarray,
    current: np.ndarray,
    proposal: np.ndarray,
    before: np.ndarray,
    least_role: int,
    program: Program,
    equations: Equations,
    gaps: Gaps,
    state: State,
    rng: np.random.Generator,
) -> None:
    """Leave the accepted values in `current` and in the state."""
    is_defined = _place(j, rows, proposal, program, gaps, state)
    after = _log_density(j, rows, equations, gaps, state, least_role)
    rejected = 0
    for i in range(len(rows)):
        gain = after[i] - before[i]
        if is_defined[i] and (gain >= 0 or exponential(rng) > -gain):
            current[i] = proposal[i]
        else:
            rejected += 1
    if rejected:
        _place(j, rows, current, program, gaps, state)


@kernel
def _gaussian_part(
    j: int,
    rows: np.ndarray,
    current: np.ndarray,
    program: Program,
    equations: Equations,
    gaps: Gaps,
    state: State,
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's mean and SD, by the normal equations whose residuals are linear in it."""
    count = len(equations.family)
    residual, moved = np.empty((count, len(rows))), np.empty(len(rows))
    for e in range(count):
        if gaps.role[j, e] == GAUSSIAN:
            response, eta = (
                state.values[equations.response[e]],
                state.eta[equations.first_output[e]],
            )
            for i in range(len(rows)):
                residual[e, i] = response[rows[i]] - eta[rows[i]]
    for i in range(len(rows)):
        moved[i] = current[i] + 1
    _place(j, rows, moved, program, gaps, state)
    precision, pull = np.zeros(len(rows)), np.zeros(len(rows))
    for e in range(count):
        if gaps.role[j, e] == GAUSSIAN:
            response, eta = (
                state.values[equations.response[e]],
                state.eta[equations.first_output[e]],
            )
            weight = 1 / state.sigma[e] ** 2
            for i in range(len(rows)):
                slope = response[rows[i]] - eta[rows[i]] - residual[e, i]
                precision[i] += weight * slope * slope
                pull[i] -= weight * slope * residual[e, i]
    mean, sd = np.empty(len(rows)), np.empty(len(rows))
    for i in range(len(rows)):
        mean[i] = current[i] + pull[i] / precision[i]
        sd[i] = 1 / math.sqrt(precision[i])
    return mean, sd


@kernel
def _draw_categories(
    j: int,
    rows: np.ndarray,
    program: Program,
    equations: Equations,
    gaps: Gaps,
    state: State,
    rng: np.random.Generator,
) -> None:
    """Draw each category exactly, by the Gumbel-max trick."""
    chosen, best = _gathered(state.values[j], rows), np.full(len(rows), -np.inf)
    for code in range(gaps.categories[j]):
        is_defined = _place(j, rows, np.full(len(rows), float(code)), program, gaps, state)
        density = _log_density(j, rows, equations, gaps, state, GAUSSIAN)
        for i in range(len(rows)):
            race = density[i] - math.log(exponential(rng))
            if is_defined[i] and race > best[i]:
                chosen[i], best[i] = code, race
    _place(j, rows, chosen, program, gaps, state)


@kernel
def _place(
    j: int, rows: np.ndarray, cells: np.ndarray, program: Program, gaps: Gaps, state: State
) -> np.ndarray:
    """Put values in the cells, and follow them through. Says where every feature is defined."""
    variable = state.values[j]
    for i in range(len(rows)):
        variable[rows[i]] = cells[i]
    stack, is_defined = np.empty((program.depth, len(rows))), np.full(len(rows), True)
    change = stack[0]
    for f in range(len(state.features)):
        if not gaps.enters[j, f]:
            continue
        run(program, f, state.values, rows, stack)
        feature = state.features[f]
        for i in range(len(rows)):
            value, change[i] = change[i], 0.0
            if abs(value) < LARGEST_FEATURE:
                change[i] = value - feature[rows[i]]
                feature[rows[i]] = value
            else:
                is_defined[i] = False
        for output in range(len(state.eta)):
            coef, eta = state.coef[output, f], state.eta[output]
            if coef != 0:
                for i in range(len(rows)):
                    eta[rows[i]] += coef * change[i]
    return is_defined


@kernel
def _log_density(
    j: int, rows: np.ndarray, equations: Equations, gaps: Gaps, state: State, least_role: int
) -> np.ndarray:
    """Of each row, over the equations whose role for the variable is at least that."""
    total = np.zeros(len(rows))
    for e in range(len(equations.family)):
        if gaps.role[j, e] < least_role:
            continue
        family, first = equations.family[e], equations.first_output[e]
        response = _gathered(state.values[equations.response[e]], rows)
        if family == NORMAL:
            weight = 0.5 / state.sigma[e] ** 2
            for i in range(len(rows)):
                total[i] -= weight * (response[i] - state.eta[first, rows[i]]) ** 2
            continue
        eta = _gathered_eta(e, rows, equations, state)
        knots = knots_of(e, equations)
        density = density_and_score(family, e, response, eta, knots, state.callback)[0]
        add_multiple(total, 1.0, density)
        if family == POISSON and equations.response[e] == j:
            add_multiple(total, -1.0, poisson.log_factorials(response))
    return total


@kernel
def _gathered_eta(e: int, rows: np.ndarray, equations: Equations, state: State) -> np.ndarray:
    first = equations.first_output[e]
    eta = np.empty((equations.first_output[e + 1] - first, len(rows)))
    for k in range(len(eta)):
        for i in range(len(rows)):
            eta[k, i] = state.eta[first + k, rows[i]]
    return eta


@kernel
def _gathered(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    result = np.empty(len(rows))
    for i in range(len(rows)):
        result[i] = values[rows[i]]
    return result
