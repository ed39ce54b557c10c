"""Lay a model out for the kernels, start its chains, tune them and run them."""

from typing import NamedTuple

import numpy as np

from bayes_missing import families
from bayes_missing.factored import trees
from bayes_missing.factored.gibbs import arrays, dispatch
from bayes_missing.factored.gibbs.chain import advance
from bayes_missing.factored.gibbs.program import compile_trees
from bayes_missing.factored.model import Equation, FactoredModel, hot_deck
from bayes_missing.factored.newton import find_mode
from bayes_missing.runtime.progress import progress
from bayes_missing.runtime.threads import checkpoint, in_parallel
from bayes_missing.table.expressions import Column

TUNING_STAGES = (30, 70, 100)  # sweeps, each stage with a fresh estimate of the curvature
BATCH_WORK = 5e6  # values of features in the sweeps of one call, which Ctrl-C cannot interrupt


class GibbsChain(NamedTuple):
    state: arrays.State
    rng: np.random.Generator
    responder: dispatch.Responder


class Gibbs:
    """Each call of `sample` goes on from the last, which so serves as more warm-up."""

    def __init__(self, model: FactoredModel, seeds: list[np.random.SeedSequence]) -> None:
        self.model = model
        is_gap = np.isnan(model.values)
        self.order = np.lexsort([*~is_gap, ~is_gap.any(axis=0)])
        self.values = np.ascontiguousarray(model.values[:, self.order])
        self.cells = model.gaps[0], np.argsort(self.order)[model.gaps[1]]
        self.precisions = [each.prior_precision for each in model.equations]
        self.program = compile_trees([each.tree for each in model.features])
        self.equations = self._equations(int(is_gap.any(axis=0).sum()))
        self.gaps = self._gaps()
        self.width = model.slots[-1].stop
        with progress("Tuning the sampler"):
            self.chains = in_parallel(self._tuned, map(np.random.default_rng, seeds))

    def sample(self, draws: int, thin: int, stride: int) -> tuple[np.ndarray, np.ndarray]:
        """The parameters of every draw, and the cells of every `stride`-th, chain by chain."""
        parameters = np.empty((len(self.chains), draws, self.width))
        cells = np.empty((len(self.chains), draws // stride, len(self.cells[0])))

        work = stride * thin * self.values.shape[1] * len(self.model.features)
        batch = max(int(BATCH_WORK / work), 1)

        def job(chain: int) -> None:
            for first in range(0, -(-draws // stride), batch):
                part = parameters[chain, first * stride : (first + batch) * stride]
                self._advance(self.chains[chain], part, cells[chain, first:], stride, thin, False)
                count(len(part))

        with progress("Sampling", len(self.chains) * draws) as count:
            in_parallel(job, range(len(self.chains)))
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
        layout = self.program, self.equations, self.gaps
        advance(draws, cells, stride, thin, is_tuning, *layout, chain.state, chain.rng)
        chain.responder.raise_failure()

    def _equations(self, incomplete: int) -> arrays.Equations:
        model, each = self.model, self.model.equations
        complete = model.design(self.values[:, incomplete:])
        position = {feature.tree: f for f, feature in enumerate(model.features)}
        return arrays.Equations(
            family=np.array([dispatch.LINKED.get(eq.family, dispatch.CALLED_BACK) for eq in each]),
            is_count=np.array([equation.family.support == "count" for equation in each]),
            extras=np.array([len(equation.extras) for equation in each]),
            response=np.array([equation.response for equation in each]),
            response_feature=np.array([position.get(Column(eq.response), -1) for eq in each]),
            features=np.concatenate([equation.features for equation in each]),
            first_feature=np.cumsum([0, *(len(equation.features) for equation in each)]),
            first_output=np.cumsum([0, *(len(equation.fixed) for equation in each)]),
            prior_precision=np.concatenate([matrix.ravel() for matrix in self.precisions]),
            first_entry=np.cumsum([0, *(matrix.size for matrix in self.precisions)]),
            taper=np.array([equation.taper for equation in each]),
            knots=np.concatenate([equation.knots.ravel() for equation in each]),
            first_knot=np.cumsum([0, *(equation.knots.size for equation in each)]),
            complete_gram=complete @ complete.T,
            incomplete_rows=incomplete,
        )

    def _gaps(self) -> arrays.Gaps:
        model, count = self.model, len(self.model.variables)
        is_gap = np.isnan(self.values[:count])
        degrees = np.zeros((count, len(model.features)))
        for f, feature in enumerate(model.features):
            for j in trees.positions_in(feature.tree):
                degrees[j, f] = trees.degree(feature.tree, j)
        own = {equation.response: e for e, equation in enumerate(model.equations)}
        normal = {each.response for each in model.equations if each.family == families.NORMAL}
        role = np.array(
            [
                [_role(j, j in normal, eq, degrees[j]) for eq in model.equations]
                for j in range(count)
            ]
        )
        is_sharp = np.array([each.family.support != "categories" for each in model.equations])
        return arrays.Gaps(
            kept=np.ravel_multi_index(self.cells, self.values.shape),
            rows=np.nonzero(is_gap)[1].astype(np.uint64),  # unsigned, so that indexing is quick
            first_row=np.cumsum([0, *is_gap.sum(axis=1)]),
            categories=np.array([len(variable.levels) for variable in model.variables]),
            own_equation=np.array([own.get(j, -1) for j in range(count)]),
            enters=degrees > 0,
            role=role,
            walks=((role == arrays.GENERAL) & is_sharp).any(axis=1),
        )

    def _tuned(self, rng: np.random.Generator) -> GibbsChain:
        responder = dispatch.Responder(self.model.equations, self.values.shape[1], rng)
        values = hot_deck(self.values, rng)
        features = np.nan_to_num(self.model.design(values), posinf=0, neginf=0)
        outputs, count = self.equations.first_output[-1], len(self.model.equations)
        state = arrays.State(
            values,
            features,
            eta=np.zeros((outputs, values.shape[1])),
            coef=np.zeros((outputs, len(features))),
            sigma=np.ones(count),
            root=np.zeros(len(self.equations.prior_precision)),
            step=np.ones(count),
            callback=responder.callback,
        )
        chain, unused = GibbsChain(state, rng, responder), np.empty((1, len(self.cells[0])))
        for stage, sweeps in enumerate(TUNING_STAGES):
            for e, equation in enumerate(self.model.equations):
                if equation.family != families.NORMAL:
                    self._precondition(e, state, is_start=stage == 0)
            self._advance(chain, np.empty((1, self.width)), unused, 1, sweeps, True)
        return chain

    def _precondition(self, e: int, state: arrays.State, is_start: bool) -> None:
        """Take the curvature at the mode given the completed rows, and start from that mode."""
        equation, layout = self.model.equations[e], self.equations
        outputs = slice(*layout.first_output[e : e + 2])
        response, design = state.values[equation.response], state.features[equation.features]
        start = state.coef[outputs, equation.features]
        if is_start:
            start = equation.fixed.copy()
            start[0, 0] += equation.family.intercept(response)
        mode = find_mode(
            equation.family,
            response,
            design,
            start,
            equation.basis,
            self.precisions[e],
            equation.knots,
        )
        root = state.root[slice(*layout.first_entry[e : e + 2])].reshape(start.size, start.size)
        whitener = np.linalg.inv(np.linalg.cholesky(mode.information))
        root[:, : len(whitener)] = equation.basis @ whitener.T
        state.coef[outputs, equation.features] = mode.coef
        state.eta[outputs] = mode.coef @ design


def _role(j: int, is_normal: bool, equation: Equation, degrees: np.ndarray) -> int:
    highest = degrees[equation.features].max()
    if equation.response == j:
        return arrays.GAUSSIAN if equation.family == families.NORMAL else arrays.OWN_DISCRETE
    if not highest:
        return arrays.UNRELATED
    # Any other family's proposal comes from its own equation alone, so the rest must judge it.
    is_gaussian = is_normal and equation.family == families.NORMAL and highest == 1
    return arrays.GAUSSIAN if is_gaussian else arrays.GENERAL
