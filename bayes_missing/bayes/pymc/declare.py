"""The model in PyMC: the definition that the samplers are tested against.

Its variables are on the standardised scale: `mu`, `sigma` and `chol` (the Cholesky factor of the
correlations), and where they apply `effect`, `prob`, `a`, `g`, `slope` and `rho`.
"""

from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_missing.assumptions import Prior
from bayes_missing.bayes.density import SELECTION_SCALE
from bayes_missing.bayes.pymc.likelihood_op import observed_loglik
from bayes_missing.likelihood.blocks import COUPLED, MISSING, group
from bayes_missing.likelihood.e_step import count_latent
from bayes_missing.model.problem import Problem


class Symbolic(NamedTuple):
    """`Parameters` as PyTensor variables, with the Cholesky factor of Σ in its place."""

    coef: Any
    lower: Any
    selection: Any
    edges: Any


def declare(problem: Problem, prior: Prior, *, latent: bool) -> Symbolic:
    """Add the priors and the likelihood to the model in context."""
    coef, lower, edges = _columns(problem, prior)
    p, size = problem.p, problem.p + len(problem.selections)
    root = pt.linalg.solve_triangular(lower, pt.eye(p), lower=True)
    selection = _selection(problem, root)

    width = problem.structure.free.shape[1]
    rows = pt.zeros((size, width))[:p, :p].set(root)
    rows = rows[:p, size : size + problem.structure.q].set(-root @ coef)
    if problem.selections:
        rows = rows[p:].set(np.eye(size, width)[p:] - selection)
    precision, log_root_det = rows.T @ rows, -pt.log(pt.diagonal(lower)).sum()

    nothing = np.empty(0)
    if latent:
        _completed_rows(problem, rows[:p], log_root_det, selection, edges)
        if problem.truncated.any():
            admitted = observed_loglik(
                precision, log_root_det, edges, nothing, group(problem.admission)
            )
            pm.Potential("truncation", -admitted)
    else:
        count = count_latent(problem.blocks)
        numbers = pm.Normal("integration", shape=count) if count else nothing
        pm.Potential(
            "observed", observed_loglik(precision, log_root_det, edges, numbers, problem.blocks)
        )
    return Symbolic(coef, lower, selection, edges)


def _columns(problem: Problem, prior: Prior) -> tuple[Any, Any, Any]:
    p, structure, model = problem.p, problem.structure, pm.modelcontext(None)
    mu, sigma, edges = pt.zeros(p), pt.ones(p), pt.as_tensor(structure.edges)
    if len(scaled := np.flatnonzero(~problem.discrete)):
        dims = "feature"
        if len(scaled) < p:
            model.add_coord(dims := "continuous", [model.coords["feature"][j] for j in scaled])
        mu = mu[scaled].set(pm.Normal("mu", 0, prior.mean_scale, dims=dims))
        sigma = sigma[scaled].set(
            pm.HalfNormal("sigma", prior.sd_scale, dims=dims, initval=np.ones(len(scaled)))
        )
    for j in np.flatnonzero(problem.discrete):
        first, cuts = structure.first_cut[j], structure.cuts[j]
        shares = pm.Dirichlet(f"prob_{j}", np.ones(cuts + 1))
        edges = edges[first : first + cuts].set(pm.math.probit(shares.cumsum()[:-1]))
    coef = mu[:, None]
    if terms := problem.covariates.terms:
        model.add_coord("covariate", list(map(str, terms)))
        effect = pm.Normal("effect", 0, prior.mean_scale, dims=("feature", "covariate"))
        coef = pt.concatenate([coef, effect], axis=1)
    chol = pm.LKJCorr("chol", n=p, eta=prior.eta) if p > 1 else np.ones((1, 1))
    return coef, sigma[:, None] * chol, edges


def _selection(problem: Problem, root: Any) -> Any:
    structure, size = problem.structure, problem.p + len(problem.selections)
    selection = pt.zeros(structure.free.shape)
    for k, (y, terms) in enumerate(zip(structure.selected, problem.terms, strict=True)):
        suffix = f"_{k}" if len(problem.terms) > 1 else ""
        slope = structure.slope[k]
        if np.isinf(structure.slope_sd[k]):
            rho = pm.Uniform(f"rho{suffix}", -1, 1)
            per_residual_sd = rho / pt.sqrt(1 - rho**2)
            slope = pm.Deterministic(
                f"slope{suffix}", per_residual_sd * pt.sqrt((root[:, y] ** 2).sum())
            )
        elif structure.slope_sd[k]:
            slope = pm.Normal(f"slope{suffix}", slope, structure.slope_sd[k])
        selection = (
            selection[k, y].set(slope)[k, size].set(pm.Normal(f"a{suffix}", 0, SELECTION_SCALE))
        )
        if terms:
            pm.modelcontext(None).add_coord(f"term{suffix}", [str(term.name) for term in terms])
            g = pm.Normal(f"g{suffix}", 0, SELECTION_SCALE, dims=f"term{suffix}")
            selection = selection[k, np.array([term.position for term in terms])].set(g)
    return selection


def _completed_rows(
    problem: Problem, regressions: Any, log_root_det: Any, selection: Any, edges: Any
) -> None:
    """The complete-data likelihood, with a variable for each hidden cell."""
    cells, p, standard = problem.cells, problem.p, pm.Normal.dist()
    z, placeholder = pt.as_tensor(cells.values), 0.0
    # Each hidden cell is declared standard normal, so that prior predictive sampling works.
    # That density is taken out again below, since the rows' density is its real model.
    if len((gaps := np.nonzero(cells.status[:, :p] == MISSING))[0]):
        missing = pm.Normal("missing", dims="cell")
        z, placeholder = z[gaps].set(missing), pm.logp(standard, missing).sum()
    if len((boxed := np.nonzero(cells.status[:, :p] == COUPLED))[0]):
        bins = cells.bins[boxed]
        # Infinite ends are constants, and must stay out of the gradient.
        finite = np.isfinite(problem.structure.edges)
        below = pt.as_tensor((problem.structure.edges > 0).astype(float))
        below = below[finite.nonzero()].set(pm.math.invprobit(edges[finite.nonzero()]))
        width = below[bins + 1] - below[bins]
        value = pm.math.probit(below[bins] + width * pm.Uniform("position", shape=len(bins)))
        z = z[boxed].set(value)
        placeholder += (pm.logp(standard, value) - pt.log(width)).sum()
    density = pm.logp(standard, z @ regressions.T).sum() + problem.rows * log_root_det
    pm.Potential("rows", density - placeholder)
    if problem.selections:
        seen = np.where(cells.status[:, problem.structure.selected] == MISSING, -1, 1)
        pm.Potential("selection", pm.logcdf(standard, seen * (z @ selection.T)).sum())
