"""A chain of regressions in PyMC: the definition that the compiled sampler is tested against."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_missing import families
from bayes_missing.bayes.pymc.engine import run_nuts
from bayes_missing.bayes.settings import Sampler
from bayes_missing.errors import DataError
from bayes_missing.factored.model import Equation, FactoredModel, Variable
from bayes_missing.families.sinh_arcsinh import U, X
from bayes_missing.table.expressions import evaluate

LARGEST_COUNT = 2**40


def declare_factored(model: FactoredModel) -> pm.Model:
    """Every missing cell is a variable. The equations, as potentials, give them their density."""
    with pm.Model() as declared:
        values = {j: pt.as_tensor(np.nan_to_num(row)) for j, row in enumerate(model.values)}
        responses, cells = dict(values), [pt.zeros(0)]
        knots = _score_lines(model)
        for variable in model.variables:
            j = variable.position
            if len(rows := model.gaps[1][model.gaps[0] == j]):
                drawn = _missing(variable, model.values[j], len(rows)).astype("float64")
                # A sinh-arcsinh regression is of the scores, so those are what is drawn.
                cells.append(pt.interp(drawn, *knots[j][[U, X]]) if j in knots else drawn)
                values[j] = responses[j] = values[j][rows].set(cells[-1])
                if j in knots:
                    responses[j] = _score_ranges(model.values[j], knots[j])[:, rows].set(drawn)
        ones = np.ones(model.problem.rows)
        features = [evaluate(each.tree, values, pt) * ones for each in model.features]
        parameters = [pt.zeros(0)]
        for k, equation in enumerate(model.equations):
            design = pt.stack([features[f] for f in equation.features])
            parameters.append(_regression(k, equation, design, responses[equation.response]))
        pm.Deterministic("parameters", pt.concatenate(parameters))
        pm.Deterministic("missing", pt.concatenate(cells))
        if model.outcome is not None:
            declared.add_coord("term", model.term_names)
            matrix, offset = model.outcome_units
            in_units = matrix @ parameters[1 + model.outcome] + offset
            pm.Deterministic("coef", in_units[: len(model.term_names)], dims="term")
            if model.outcome_equation.family == families.NORMAL:
                pm.Deterministic("sigma", pt.exp(in_units[-1]))
    return declared


def _missing(variable: Variable, values: np.ndarray, count: int) -> Any:
    name = f"missing_{variable.position}"
    if variable.levels:
        return pm.Categorical(name, logit_p=np.zeros(len(variable.levels)), shape=count)
    if variable.family.support == "count":
        start = np.full(count, int(np.nanmedian(values)))
        return pm.DiscreteUniform(name, 0, LARGEST_COUNT, shape=count, initval=start)
    start = 0.0 if variable.family == families.NORMAL else np.nanmedian(values)
    return pm.Flat(name, shape=count, initval=np.full(count, start))


def _score_ranges(values: np.ndarray, knots: np.ndarray) -> Any:
    """The least and the greatest score that give each value. They differ on a pile."""
    ranges = np.tile(np.interp(np.nan_to_num(values), knots[X], knots[U]), (2, 1))
    for k in np.flatnonzero(np.diff(knots[X]) == 0):
        ranges[:, values == knots[X, k]] = knots[U, k : k + 2, None]
    return pt.as_tensor(ranges)


def _score_lines(model: FactoredModel) -> dict[int, np.ndarray]:
    """The knots of each variable that has a sinh-arcsinh regression."""
    return {eq.response: eq.knots for eq in model.equations if eq.family == families.SINH_ARCSINH}


def _regression(k: int, equation: Equation, design: Any, response: Any) -> Any:
    """Add its prior and likelihood, and return its part of a draw."""
    free = pm.Normal(f"theta_{k}", shape=equation.basis.shape[1])
    weight, rate = equation.taper
    if weight:
        pm.Potential(f"taper_{k}", -weight * pt.log1p(rate * free @ free))
    drawn = equation.fixed.ravel() + equation.basis @ free
    eta = drawn.reshape(equation.fixed.shape) @ design
    drawn = drawn[equation.kept]
    if equation.family == families.NORMAL:
        sigma = pm.HalfCauchy(f"sigma_{k}", 1.0)
        drawn = pt.concatenate([drawn, pt.log(sigma)[None]])
        density = pm.logp(pm.Normal.dist(eta[0], sigma), response)
    else:
        density = equation.family.declare(response, eta, equation.knots)
    pm.Potential(f"equation_{k}", density.sum())
    return drawn


def sample_declared(
    model: FactoredModel, sampler: Sampler, stride: int, seed: np.random.SeedSequence
) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """The parameters, every `stride`-th draw's cells, and the sampler's statistics."""
    declared = declare_factored(model)
    has_piles = any((np.diff(knots[X]) == 0).any() for knots in _score_lines(model).values())
    if declared.discrete_value_vars or has_piles:
        raise DataError(
            'method="pymc" uses NUTS, which cannot draw a missing category or count, or a value '
            'that many rows share. Use method="auto", or sample the model of bm.build_model with '
            "steps of your own."
        )
    trace = run_nuts(declared, ["parameters", "missing"], sampler, seed)
    parameters, cells = (trace["posterior"][name].to_numpy() for name in ("parameters", "missing"))
    statistics = {"diverging": trace["sample_stats"]["diverging"].to_numpy()}
    return parameters, cells[:, stride - 1 :: stride].copy(), statistics
