"""The loop over equations and cells."""

import numpy as np

from bayes_missing.factored.gibbs.arrays import (
    EffectBlocks,
    EquationRows,
    Equations,
    GibbsState,
    Recording,
    UnknownCells,
)
from bayes_missing.factored.gibbs.cells import update_cells
from bayes_missing.factored.gibbs.coefficients import cross_products, update_general, update_normal
from bayes_missing.factored.gibbs.latent import (
    cut_categories,
    update_cluster_means,
    update_thresholds,
)
from bayes_missing.factored.gibbs.mixed import Mixed, update_mixed
from bayes_missing.factored.gibbs.program import Program
from bayes_missing.factored.gibbs.summed import update_summed
from bayes_missing.runtime.jit import kernel


@kernel
def advance(
    draws: np.ndarray,
    cells: np.ndarray,
    stride: int,
    thin: int,
    is_tuning: bool,
    recording: Recording,
    program: Program,
    equations: Equations,
    rows: EquationRows,
    gaps: UnknownCells,
    blocks: EffectBlocks | None,
    has_unsummed: bool | None,
    has_latent: bool | None,
    state: GibbsState,
    rng: np.random.Generator,
) -> None:
    """Fill `draws`, with `thin` sweeps for each row, and `cells` at every `stride`-th.

    A model passes None if it has no random effects, none that `update_summed` cannot draw, or no
    latent variables. Those steps are then not compiled.
    """
    for draw in range(len(draws)):
        for _ in range(thin):
            _sweep(
                is_tuning,
                program,
                equations,
                rows,
                gaps,
                blocks,
                has_unsummed,
                has_latent,
                state,
                rng,
            )
        _gather(draws[draw], state.parameters, recording.draw)
        if (draw + 1) % stride == 0:
            _keep_completion(cells[draw // stride], recording, state)


@kernel
def _sweep(
    is_tuning: bool,
    program: Program,
    equations: Equations,
    rows: EquationRows,
    gaps: UnknownCells,
    blocks: EffectBlocks | None,
    has_unsummed: bool | None,
    has_latent: bool | None,
    state: GibbsState,
    rng: np.random.Generator,
) -> None:
    for level in range(len(rows.counts)):
        gram = cross_products(level, rows, state)
        for e in range(len(equations.family)):
            if equations.is_conjugate[e] and equations.level[e] == level:
                update_normal(e, gram, equations, rows, state, rng)
    for e in range(len(equations.family)):
        if blocks is not None:
            if blocks.first_sum[e + 1] > blocks.first_sum[e]:
                update_summed(e, equations, rows, blocks, state, rng)
                continue
            if has_unsummed is not None and blocks.first_block[e + 1] > blocks.first_block[e]:
                update_mixed(Mixed(e, equations, rows, blocks, state), is_tuning, rng)
                continue
        if not equations.is_conjugate[e]:
            update_general(e, is_tuning, equations, rows, state, rng)
    for j in range(len(gaps.categories)):
        if gaps.first_cell[j + 1] > gaps.first_cell[j]:
            update_cells(j, program, equations, rows, gaps, state, rng)
        if has_latent is not None:
            _update_latent(j, is_tuning, program, equations, rows, gaps, state, rng)


@kernel
def _update_latent(
    j: int,
    is_tuning: bool,
    program: Program,
    equations: Equations,
    rows: EquationRows,
    gaps: UnknownCells,
    state: GibbsState,
    rng: np.random.Generator,
) -> None:
    if gaps.is_cluster_mean[j] and rng.random() < state.step[gaps.own_equation[j]]:
        update_cluster_means(j, is_tuning, program, equations, rows, gaps, state, rng)
    if gaps.free_edges[j]:
        update_thresholds(j, program, equations, rows, gaps, state, rng)
    if gaps.cut_column[j] >= 0:
        cut_categories(j, gaps, state)


@kernel
def _keep_completion(completion: np.ndarray, recording: Recording, state: GibbsState) -> None:
    _gather(completion, state.values.ravel(), recording.cells)
    _gather(completion[len(recording.cells) :], state.edges, recording.thresholds)


@kernel
def _gather(target: np.ndarray, source: np.ndarray, positions: np.ndarray) -> None:
    for k in range(len(positions)):
        target[k] = source[positions[k]]
