"""Start a model's chains, tune them and run them."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from bayes_missing.factored.gibbs.arrays import GibbsState
from bayes_missing.factored.gibbs.chain import advance
from bayes_missing.factored.gibbs.dispatch import Responder
from bayes_missing.factored.gibbs.layout import GibbsLayout
from bayes_missing.factored.gibbs.tuning import go_to_mode, learn_information
from bayes_missing.factored.model import FactoredModel
from bayes_missing.factored.starts import rough_values
from bayes_missing.runtime.progress import progress
from bayes_missing.runtime.threads import checkpoint, in_parallel

TUNING_STAGES = (30, 70, 100)  # sweeps, each stage with a fresh estimate of the curvature
SNAPSHOTS = 5  # in each stage, over which the curvature of random effects is averaged
BATCH_WORK = 5e6  # values of features in the sweeps of one call, which Ctrl-C cannot interrupt


class GibbsChain(NamedTuple):
    state: GibbsState
    rng: np.random.Generator
    responder: Responder


class Gibbs:
    """Each call of `sample` goes on from the last, which so serves as more warm-up."""

    def __init__(
        self,
        model: FactoredModel,
        seeds: list[np.random.SeedSequence],
        stages: Sequence[int] = TUNING_STAGES,
        tables: Sequence[np.ndarray] = (),
    ) -> None:
        """With `tables`, each chain starts from one, and leaves its cells as they are."""
        self.model, self.stages = model, stages
        self.layout = GibbsLayout(model, draws_cells=not tables)
        self.arrays, self.width = self.layout.sweep_arrays, model.slots[-1].stop
        with progress("Tuning the sampler"):
            self.chains = in_parallel(lambda both: self._tuned(*both), zip_longest(seeds, tables))

    def sample(
        self, draws: int, thin: int, stride: int, label: str = "Sampling"
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the parameters of every draw, and the cells of every `stride`-th, by chain."""
        model = self.model
        parameters = np.empty((len(self.chains), draws, self.width))
        cells = np.empty((len(self.chains), draws // stride, model.cell_count))
        batch = max(int(BATCH_WORK / (stride * thin * model.problem.rows * len(model.features))), 1)

        def job(chain: int) -> None:
            for first in range(0, -(-draws // stride), batch):
                part = parameters[chain, first * stride : (first + batch) * stride]
                self._advance(self.chains[chain], part, cells[chain, first:], stride, thin, False)
                count(len(part))

        with progress(label, len(self.chains) * draws) as count:
            in_parallel(job, range(len(self.chains)))
        for equation, slot in zip(model.equations, model.slots, strict=True):
            if equation.is_normal:
                sigma = parameters[..., slot.start + len(equation.kept)]
                np.log(sigma, out=sigma)
        return parameters, cells

    def _advance(
        self,
        chain: GibbsChain,
        draws: np.ndarray,
        cells: np.ndarray,
        stride: int,
        thin: int,
        is_tuning: bool,
    ) -> None:
        checkpoint()
        advance(draws, cells, stride, thin, is_tuning, *self.arrays, chain.state, chain.rng)
        chain.responder.raise_failure()

    def _tuned(self, seed: np.random.SeedSequence, table: np.ndarray | None) -> GibbsChain:
        model, layout, rng = self.model, self.layout, np.random.default_rng(seed)
        responder = Responder(model.equations, model.problem.rows, rng)
        state = layout.state(
            rough_values(model, rng) if table is None else table, responder.callback
        )
        chain = GibbsChain(state, rng, responder)
        unused = np.empty((1, self.width)), np.empty((1, model.cell_count))
        tuned = [
            e
            for e in np.flatnonzero(~layout.equations.is_conjugate).tolist()
            if not layout.is_summed(e)
        ]
        mixed = [e for e in tuned if model.equations[e].effects]
        snapshots = SNAPSHOTS if mixed else 1
        for stage, sweeps in enumerate(self.stages):
            for e in tuned:
                if stage == 0 or e not in mixed:
                    go_to_mode(layout, e, state, is_start=stage == 0)
            for snapshot in range(snapshots):
                for e in mixed:
                    learn_information(layout, e, state, 1 / (1 + snapshot) if stage else 1.0)
                self._advance(chain, *unused, 1, sweeps // snapshots, True)
        return chain
