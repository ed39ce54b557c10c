"""`build_model`: the model as a PyMC object, for users to extend or sample themselves."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import generate_fallback_impl, numba_funcify

from bayes_missing.assumptions import ColumnType, Mechanism, Normal, Prior
from bayes_missing.bayes.pymc.declare import Symbolic, declare
from bayes_missing.errors import announce
from bayes_missing.inference.inference_data import coordinate
from bayes_missing.inference.posterior import posterior, settle_prior
from bayes_missing.inference.propagation import Propagator
from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.ml.exploration import explore
from bayes_missing.model.mechanisms import as_mechanisms, require_values
from bayes_missing.model.preparation import prepare
from bayes_missing.model.problem import Problem
from bayes_missing.table.table import Data


def build_model(
    data: Data,
    columns: Sequence[Hashable] | None = None,
    *,
    prior: Prior | None = None,
    mechanism: Mechanism | Sequence[Mechanism] | None = None,
    types: Mapping[Hashable, ColumnType] | None = None,
    covariates: Sequence[Hashable] | None = None,
    latent: bool = False,
) -> pm.Model:
    """The model that `fit` samples, as a PyMC model.

    Parameters
    ----------
    data, columns, prior, mechanism, types, covariates
        As in `fit`.
    latent : bool
        Whether each missing entry is a variable of the model. By default they are integrated
        out, which gives the same posterior and samples much faster.

    Returns
    -------
    pymc.Model
        With `mean`, `sd` and `corr` in the data's units, and the free variables `mu`, `sigma`
        and `chol` for the standardised columns. The latent form has `missing`, standardised, and
        `imputed`, in the data's units, along the dimension `cell`: the gaps row by row.
        With a shift, covariates or categories, `mean`, `sd` and `corr` have no gradient.
    """
    require_values(as_mechanisms(mechanism))
    problem, prior = prepare(data, columns, mechanism, types, covariates), settle_prior(prior)
    announce(problem.table.notes)
    names = coordinate(problem.columns)
    rows, gaps = np.nonzero(np.isnan(problem.table.values) if latent else np.empty((0, 0)))
    with pm.Model(coords={"feature": names, "other": names}) as model:
        if latent and len(rows):
            model.add_coord("cell", np.arange(len(rows)))
        symbolic, deltas = declare(problem, prior, latent=latent), _deltas(problem)
        mean, sd, corr = _population(problem, prior, symbolic, deltas)
        pm.Deterministic("mean", mean, dims="feature")
        pm.Deterministic("sd", sd, dims="feature")
        pm.Deterministic("corr", corr, dims=("feature", "other"))
        if latent and len(rows):
            imputed = problem.units[0][gaps] + problem.units[1][gaps] * model["missing"]
            for k, (s, j) in enumerate(problem.shift_cells):
                imputed += deltas[s] * (problem.shifted[rows, k] & (gaps == j))
            pm.Deterministic("imputed", imputed, dims="cell")
    return model


def _deltas(problem: Problem) -> list[Any]:
    return [
        pm.Normal(f"delta_{s}" if len(problem.shifts) > 1 else "delta", delta.mean, delta.sd)
        if isinstance(delta := shift.delta, Normal)
        else pt.as_tensor(np.array(delta, float))
        for s, shift in enumerate(problem.shifts)
    ]


def _population(problem: Problem, prior: Prior, symbolic: Symbolic, deltas: list[Any]) -> Any:
    cov = symbolic.lower @ symbolic.lower.T
    if not (problem.shifts or problem.covariates.terms or problem.discrete.any()):
        sd = pt.sqrt(pt.diagonal(cov))
        mean = problem.centre + problem.scale * symbolic.coef[:, 0]
        return mean, problem.scale * sd, cov / sd[:, None] / sd
    op = _Moments(problem, prior)
    count = len(op.propagator.noise_root)
    noise = pm.Normal("row_sampling", shape=count) if count else np.empty(0)
    return op(symbolic.coef, cov, symbolic.selection, symbolic.edges, noise, *deltas)


class _Moments(Op):
    """The population's means, SDs and correlations, by the code that `fit` uses."""

    def __init__(self, problem: Problem, prior: Prior) -> None:
        self.rng = np.random.default_rng(0)
        # The part of the rows' sampling error that the parameters carry is read off a pilot fit.
        pilot = posterior(problem, explore(problem), prior, None, 0)
        self.propagator = Propagator(problem, pilot.typical)
        self.propagator.of_draws(pilot.run.parameters.flat(), self.rng)

    def make_node(self, *inputs: Any) -> Apply:
        outputs = [pt.dvector(), pt.dvector(), pt.dmatrix()]
        return Apply(self, [pt.as_tensor_variable(each) for each in inputs], outputs)

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        sets = Parameters(*(np.array(part[None], order="C") for part in inputs[:4]))
        row_error = inputs[4][None] @ self.propagator.noise_root
        moments = self.propagator.of_row_errors(sets, row_error, self.rng).moments(inputs[5:])
        outputs[0][0] = (moments.centre + moments.location[0])[: moments.p]
        outputs[1][0], outputs[2][0] = moments.spread[0, : moments.p].copy(), moments.corr[0]


@numba_funcify.register(_Moments)
def _funcify(op: _Moments, node: Apply, **kwargs: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):  # it runs once a draw, so Python is fast enough
        return generate_fallback_impl(op, node)
