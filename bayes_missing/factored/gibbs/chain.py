"""The loop over cells and equations."""

import math

import numpy as np

from bayes_missing.factored.gibbs.arrays import Equations, Gaps, State
from bayes_missing.factored.gibbs.cells import update_cells
from bayes_missing.factored.gibbs.coefficients import cross_products, update_general, update_normal
from bayes_missing.factored.gibbs.dispatch import NORMAL
from bayes_missing.factored.gibbs.program import Program
from bayes_missing.runtime.jit import kernel

ACCEPTANCE = 0.65  # that the share of a Newton step is tuned to
TUNING_RATE = 0.15


@kernel
def advance(
    draws: np.ndarray,
    cells: np.ndarray,
    stride: int,
    thin: int,
    is_tuning: bool,
    program: Program,
    equations: Equations,
    gaps: Gaps,
    state: State,
    rng: np.random.Generator,
) -> None:
    """Fill `draws`, with `thin` sweeps for each row, and `cells` at every `stride`-th."""
    for draw in range(len(draws)):
        for _ in range(thin):
            gram = cross_products(equations, state)
            for e in range(len(equations.family)):
                if equations.family[e] == NORMAL:
                    update_normal(e, gram, equations, state, rng)
                    continue
                accepted = update_general(e, equations, state, rng)
                if is_tuning:
                    tuned = state.step[e] * math.exp(TUNING_RATE * (accepted - ACCEPTANCE))
                    state.step[e] = min(tuned, 1.0)
            for j in range(len(gaps.categories)):
                if gaps.first_row[j + 1] > gaps.first_row[j]:
                    update_cells(j, program, equations, gaps, state, rng)
        _record(draws[draw], equations, state)
        if (draw + 1) % stride == 0:
            values = state.values.ravel()
            for k in range(len(gaps.kept)):
                cells[draw // stride, k] = values[gaps.kept[k]]


@kernel
def _record(draw: np.ndarray, equations: Equations, state: State) -> None:
    at = 0
    for e in range(len(equations.family)):
        for output in range(equations.first_output[e], equations.first_output[e + 1]):
            first, last = equations.first_feature[e], equations.first_feature[e + 1]
            is_extra = output >= equations.first_output[e + 1] - equations.extras[e]
            for k in range(first, first + 1 if is_extra else last):
                draw[at] = state.coef[output, equations.features[k]]
                at += 1
        if equations.family[e] == NORMAL:
            draw[at] = math.log(state.sigma[e])
            at += 1
