"""Draw one variable's unknown cells given everything else."""

import math

import numpy as np

from bayes_missing.bayes.augmentation.overrelaxation import overrelaxed
from bayes_missing.factored.gibbs.arrays import (
    GAUSSIAN,
    GENERAL,
    EquationRows,
    Equations,
    GibbsState,
    UnknownCells,
    knots_of,
)
from bayes_missing.factored.gibbs.coefficients import OVERRELAXATION
from bayes_missing.factored.gibbs.conditionals import (
    Unknowns,
    gathered,
    gathered_eta,
    gaussian_part,
    log_density,
    place,
    unknowns_of,
)
from bayes_missing.factored.gibbs.dispatch import NORMAL, SINH_ARCSINH, draw_and_spread
from bayes_missing.factored.gibbs.program import Program
from bayes_missing.families import sinh_arcsinh
from bayes_missing.likelihood.truncated_normal import draw_cell
from bayes_missing.likelihood.variates import exponential, normal
from bayes_missing.runtime.jit import kernel


@kernel
def update_cells(
    j: int,
    program: Program,
    equations: Equations,
    rows: EquationRows,
    gaps: UnknownCells,
    state: GibbsState,
    rng: np.random.Generator,
) -> None:
    unknowns = unknowns_of(j, gaps)
    if gaps.categories[j]:
        _draw_categories(unknowns, gaps, program, equations, rows, state, rng)
        return
    e, current = gaps.own_equation[j], gathered(state.values[j], unknowns.leading)
    family, knots = equations.family[e], knots_of(e, equations)
    lower, edges = gaps.lower_edge[gaps.first_cell[j] :], state.edges
    before = log_density(unknowns, GENERAL, equations, rows, state)
    if family == NORMAL:
        precision, pull = gaussian_part(unknowns, current, program, equations, rows, state)
        proposal, spread = np.empty(len(current)), np.empty(len(current))
        for c in range(len(current)):
            mean, spread[c] = current[c] + pull[c] / precision[c], 1 / math.sqrt(precision[c])
            if lower[c] < 0:
                proposal[c] = overrelaxed(current[c], mean, spread[c] * normal(rng), OVERRELAXATION)
            else:
                proposal[c] = draw_cell(mean, spread[c], edges, lower[c], rng)
    else:
        eta = gathered_eta(e, unknowns.leading, equations, state)
        proposal, spread = draw_and_spread(family, e, eta, knots, state.callback, rng)
    # The proposal is exact for some equations, so only the others judge it.
    _metropolis(unknowns, current, proposal, before, GENERAL, program, equations, rows, state, rng)
    if not gaps.walks[j]:
        return
    for c in range(len(current)):
        move = spread[c] * math.exp(-3 * rng.random()) * 2 * normal(rng)
        if equations.is_count[e]:
            move = abs(current[c] + 0.5 + np.rint(move)) - 0.5 - current[c]
        elif family == SINH_ARCSINH and sinh_arcsinh.is_piled(current[c], knots):
            move = 0.0  # no step could land on the pile again
        elif lower[c] >= 0 and not edges[lower[c]] < current[c] + move < edges[lower[c] + 1]:
            move = 0.0
        proposal[c] = current[c] + move
    before = log_density(unknowns, GAUSSIAN, equations, rows, state)
    _metropolis(unknowns, current, proposal, before, GAUSSIAN, program, equations, rows, state, rng)


@kernel
def _metropolis(
    unknowns: Unknowns,
    current: np.ndarray,
    proposal: np.ndarray,
    before: np.ndarray,
    least_role: int,
    program: Program,
    equations: Equations,
    rows: EquationRows,
    state: GibbsState,
    rng: np.random.Generator,
) -> None:
    """Leave the accepted values in `current` and in the state."""
    undefined = place(unknowns, proposal, program, state)
    after = log_density(unknowns, least_role, equations, rows, state)
    rejected = 0
    for c in range(len(current)):
        gain = after[c] - before[c]
        if not undefined[c] and (gain >= 0 or exponential(rng) > -gain):
            current[c] = proposal[c]
        else:
            rejected += 1
    if rejected:
        place(unknowns, current, program, state)


@kernel
def _draw_categories(
    unknowns: Unknowns,
    gaps: UnknownCells,
    program: Program,
    equations: Equations,
    rows: EquationRows,
    state: GibbsState,
    rng: np.random.Generator,
) -> None:
    """Draw each category exactly, by the Gumbel-max trick."""
    chosen = gathered(state.values[unknowns.variable], unknowns.leading)
    best = np.full(len(chosen), -np.inf)
    j, rows_of, first_row, leading, role, enters = unknowns
    changing = Unknowns(j, rows_of, first_row, leading, role, enters.copy())
    for code in range(gaps.categories[j]):
        # From one category to the next, the indicators of all the others stay as they are.
        for f in range(len(enters) if code else 0):
            indicated = gaps.indicated[j, f]
            changing.enters[f] = enters[f] and (indicated < 0 or code - 1 <= indicated <= code)
        undefined = place(changing, np.full(len(chosen), float(code)), program, state)
        density = log_density(unknowns, GAUSSIAN, equations, rows, state)
        for c in range(len(chosen)):
            utility = density[c] - math.log(exponential(rng))
            if not undefined[c] and utility > best[c]:
                chosen[c], best[c] = code, utility
    place(unknowns, chosen, program, state)
