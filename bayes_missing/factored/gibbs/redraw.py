"""Draw whole columns of a completed table again, as if they were missing."""

from collections.abc import Iterable, Iterator

import numpy as np

from bayes_missing.factored.gibbs.chain import advance
from bayes_missing.factored.gibbs.dispatch import Responder
from bayes_missing.factored.gibbs.layout import GibbsLayout, SweepArrays
from bayes_missing.factored.model import FactoredModel
from bayes_missing.runtime.threads import checkpoint


def redrawn(
    model: FactoredModel,
    columns: list[int],
    tables: Iterable[tuple[np.ndarray, np.ndarray]],
    sweeps: int,
    rng: np.random.Generator,
) -> Iterator[np.ndarray]:
    """Give those columns of each table, drawn under the parameters that come with it.

    The sweeps start from the table itself. If the model is right, that is already a draw from it,
    so too few sweeps can hide a misfit but cannot feign one.
    """
    unknown = np.zeros(model.values.shape, bool)
    unknown[columns] = True
    layout, responder = (
        GibbsLayout(model, unknown=unknown),
        Responder(model.equations, model.problem.rows, rng),
    )
    arrays = _without_parameter_steps(layout)
    state = layout.state(model.values, responder.callback)
    draws, cells = np.empty((1, model.slots[-1].stop)), np.empty((1, model.cell_count))
    for draw, values in tables:
        checkpoint()
        state.parameters[layout.recording.draw] = draw
        np.exp(state.sigma, out=state.sigma, where=[one.is_normal for one in model.equations])
        state.values[:], state.features[:] = values, model.design(values)
        state.eta[:] = state.coef @ state.features
        advance(draws, cells, 1, sweeps, False, *arrays, state, rng)
        responder.raise_failure()
        yield state.values[columns]


def _without_parameter_steps(layout: GibbsLayout) -> SweepArrays:
    """Empty every step but that of the cells. The types stay, so the fit's compiled code serves."""
    equations, gaps, blocks = layout.equations, layout.gaps, layout.blocks
    if blocks is not None:
        nothing = np.zeros_like(blocks.first_block)
        blocks = blocks._replace(first_block=nothing, first_sum=nothing)
    return layout.sweep_arrays._replace(
        equations=equations._replace(is_conjugate=np.ones_like(equations.is_conjugate)),
        rows=layout.rows._replace(counts=layout.rows.counts[:0]),
        gaps=gaps._replace(
            lower_edge=np.full_like(gaps.lower_edge, -1),
            free_edges=np.zeros_like(gaps.free_edges),
            cut_column=np.full_like(gaps.cut_column, -1),
            is_cluster_mean=np.zeros_like(gaps.is_cluster_mean),
        ),
        blocks=blocks,
    )
