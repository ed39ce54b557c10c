"""A chain of regressions in PyMC: the definition that the compiled sampler is tested against."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_missing import families
from bayes_missing.bayes.pymc.engine import run_nuts
from bayes_missing.bayes.settings import Sampler
from bayes_missing.errors import DataError
from bayes_missing.factored.model import FactoredModel
from bayes_missing.factored.parameters import OutcomeParameters, parameters_of
from bayes_missing.factored.parts import EFFECTS_LKJ_SHAPE, ChainEquation, RandomEffects, Variable
from bayes_missing.families.sinh_arcsinh import U, X
from bayes_missing.table.expressions import evaluate

LARGEST_COUNT = 2**40


def declare_factored(model: FactoredModel) -> pm.Model:
    """Every unknown cell is a variable. The equations, as potentials, give them their density."""
    if not model.problem.table.counts_every_row:
        raise DataError("This model has no PyMC form with rows of weight 0. Drop those rows.")
    with pm.Model() as declared:
        values = {j: pt.as_tensor(np.nan_to_num(row)) for j, row in enumerate(model.values)}
        responses, others = {}, []
        for k, equation in enumerate(model.equations):
            j, thresholds = equation.response, _thresholds(k, equation)
            values[j], responses[j] = _completed(model, equation, thresholds)
            if len(equation.thresholds) and (column := model.column_of(j)):
                values[column.position] = (values[j] > thresholds[:, None]).sum(axis=0) * 1.0
            others.append([thresholds])
            for b, block in enumerate(equation.effects):
                clusters = model.levels[block.level]
                cov, effects = _effects(f"{k}_{b}", block, clusters.count)
                values |= {v: effects[t][clusters.of_row] for t, v in enumerate(block.variables)}
                others[-1].append(cov[np.tril_indices(len(block.terms))])

        ones = np.ones(model.problem.rows)
        features = [evaluate(feature.tree, values, pt) * ones for feature in model.features]
        parameters = []
        for k, equation in enumerate(model.equations):
            rows = model.levels[equation.level].first_rows if equation.level else slice(None)
            design = pt.stack([features[f] for f in equation.features])[:, rows]
            drawn = _regression(k, equation, design, responses[equation.response][..., rows])
            parameters.append(pt.concatenate([drawn, *others[k]]))
        drawn = pm.Deterministic("parameters", pt.concatenate([pt.zeros(0), *parameters]))
        table = pt.stack(list(values.values()))
        cells = table[model.gaps], table[model.hidden], *(found[0] for found in others)
        pm.Deterministic("missing", pt.concatenate(cells))
        if model.outcome is not None and model.is_named_sampled:
            _name_outcome(declared, model, drawn[model.outcome_slots])
    return declared


def _name_outcome(declared: pm.Model, model: FactoredModel, drawn: Any) -> None:
    outcome = parameters_of(model)
    declared.add_coord("term", outcome.coefficients)
    matrix, offset = outcome.units
    in_units = matrix @ drawn + offset
    pm.Deterministic("coef", in_units[outcome.places], dims="term")
    if isinstance(outcome, OutcomeParameters) and outcome.family == families.NORMAL:
        pm.Deterministic("sigma", pt.exp(in_units[outcome.places.stop]))


def _thresholds(k: int, equation: ChainEquation) -> Any:
    """Those that are free have a flat prior, in their order."""
    start, free = equation.thresholds, equation.free_thresholds
    if not free:
        return pt.as_tensor(start)
    if equation.has_unit_sd:
        gaps = pm.HalfFlat(f"gaps_{k}", shape=free, initval=np.diff(start))
    else:
        gaps = np.ptp(start) * pm.Dirichlet(f"gaps_{k}", np.ones(free + 1))
    return start[0] + pt.concatenate([[0.0], gaps.cumsum()])


def _completed(model: FactoredModel, equation: ChainEquation, thresholds: Any) -> tuple[Any, Any]:
    """Return an equation's response in every row, and the same as its family reads it."""
    j, level = equation.response, model.levels[equation.level]
    known = model.values[j, level.first_rows]
    values = pt.as_tensor(np.nan_to_num(known))
    is_bounded = np.zeros(len(known), bool)
    if j in model.bounds:
        edges, lower = model.bounds[j].edges, model.bounds[j].lower[level.first_rows]
        is_bounded, finite = lower >= 0, pt.as_tensor(np.where(np.isfinite(edges), edges, 0))
        finite = finite[1:-1].set(thresholds) if len(equation.thresholds) else finite
        if is_bounded.any():
            within = _within(f"position_{j}", finite, np.isfinite(edges), lower[is_bounded])
            values = values[np.flatnonzero(is_bounded)].set(within)
    has_scores = equation.family == families.SINH_ARCSINH
    ranges = _score_ranges(known, equation.knots) if has_scores else None
    if len(gaps := np.flatnonzero(np.isnan(known) & ~is_bounded)):
        column = (
            model.variables[j] if j < len(model.variables) else Variable("", j, families.NORMAL)
        )
        drawn = _missing(column, known, len(gaps)).astype("float64")
        # A sinh-arcsinh regression is of the scores, so those are what is drawn.
        values = values[gaps].set(
            pt.interp(drawn, *equation.knots[[U, X]]) if has_scores else drawn
        )
        ranges = None if ranges is None else ranges[:, gaps].set(drawn)
    return values[level.of_row], (values if ranges is None else ranges)[..., level.of_row]


def _within(name: str, edges: Any, is_finite: np.ndarray, lower: np.ndarray) -> Any:
    """Place cells in their intervals by unbounded positions, and add the Jacobian."""
    position, has_low, has_high = (
        pm.Flat(name, shape=len(lower)),
        is_finite[lower],
        is_finite[lower + 1],
    )
    low, high, is_closed = edges[lower], edges[lower + 1], has_low & has_high
    width = pt.where(is_closed, high - low, 1.0)
    slope = pt.log(width) - pt.softplus(position) - pt.softplus(-position)
    pm.Potential(f"{name}_jacobian", pt.where(is_closed, slope, position).sum())
    beyond = pt.where(has_low, low + pt.exp(position), high - pt.exp(position))
    return pt.where(is_closed, low + width * pt.sigmoid(position), beyond)


def _missing(variable: Variable, values: np.ndarray, count: int) -> Any:
    name = f"missing_{variable.position}"
    if variable.levels:
        return pm.Categorical(name, logit_p=np.zeros(len(variable.levels)), shape=count)
    if variable.family.support == "count":
        start = np.full(count, int(np.nanmedian(values)))
        return pm.DiscreteUniform(name, 0, LARGEST_COUNT, shape=count, initval=start)
    if variable.family == families.NORMAL:
        return pm.Flat(name, shape=count)
    return pm.Flat(name, shape=count, initval=np.full(count, np.nanmedian(values)))


def _effects(name: str, block: RandomEffects, clusters: int) -> tuple[Any, Any]:
    """Return a block's covariance, and its effects as (term, cluster), which are not centred."""
    size = len(block.terms)
    root = pt.diag(pm.HalfCauchy(f"sd_{name}", 1.0, shape=size))
    if size > 1:
        root = root @ pm.LKJCorr(f"corr_{name}", n=size, eta=EFFECTS_LKJ_SHAPE)
    return root @ root.T, root @ pm.Normal(f"white_{name}", shape=(size, clusters))


def _score_ranges(values: np.ndarray, knots: np.ndarray) -> Any:
    """Return the least and the greatest score that give each value. They differ on a pile."""
    ranges = np.tile(np.interp(np.nan_to_num(values), knots[X], knots[U]), (2, 1))
    for k in np.flatnonzero(np.diff(knots[X]) == 0):
        ranges[:, values == knots[X, k]] = knots[U, k : k + 2, None]
    return pt.as_tensor(ranges)


def _regression(k: int, equation: ChainEquation, design: Any, response: Any) -> Any:
    """Add its prior and likelihood, and return its coefficients and any log residual SD."""
    size = equation.basis.shape[1]
    free = pm.Normal(f"theta_{k}", shape=size) if size else pt.zeros(0)
    weight, rate = equation.taper
    if weight:
        pm.Potential(f"taper_{k}", -weight * pt.log1p(rate * free @ free))
    drawn = pt.as_tensor(equation.fixed.ravel()) + (equation.basis @ free if size else 0.0)
    eta, drawn = drawn.reshape(equation.fixed.shape) @ design, drawn[equation.kept]
    if equation.is_normal:
        sigma = (
            pt.as_tensor(np.float64(1))
            if equation.has_unit_sd
            else pm.HalfCauchy(f"sigma_{k}", 1.0)
        )
        drawn = pt.concatenate([drawn, pt.log(sigma)[None]])
        density = equation.family.declare(response / sigma, eta / sigma, equation.knots) - pt.log(
            sigma
        )
    else:
        density = equation.family.declare(response, eta, equation.knots)
    pm.Potential(f"equation_{k}", density.sum())
    return drawn


def sample_declared(
    model: FactoredModel, sampler: Sampler, stride: int, seed: np.random.SeedSequence
) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """Return the parameters, every `stride`-th draw's cells, and the sampler's statistics."""
    declared = declare_factored(model)
    lines = (eq.knots for eq in model.equations if eq.family == families.SINH_ARCSINH)
    if declared.discrete_value_vars or any((np.diff(line[X]) == 0).any() for line in lines):
        raise DataError(
            'method="pymc" uses NUTS, which cannot draw a missing category or count, or a value '
            'that many rows share. Use method="auto", or sample the model of bm.build_model with '
            "steps of your own."
        )
    trace = run_nuts(declared, ["parameters", "missing"], sampler, seed)
    parameters, cells = (trace["posterior"][name].to_numpy() for name in ("parameters", "missing"))
    statistics = {"diverging": trace["sample_stats"]["diverging"].to_numpy()}
    return parameters, cells[:, stride - 1 :: stride].copy(), statistics
