"""Parameters from the prior, and a table from them, written without the package's likelihood.

The product scales its prior by the observed means and SDs, and such a prior cannot be drawn from.
Here the centre is 0 and the scale 1 whatever the data, so the prior is fixed in advance.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import ndtr, ndtri

import bayes_missing as bm
from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.model.problem import Problem, recorded_blocks
from bayes_missing.preparation.prepare import prepare
from bayes_missing.preparation.specify import specify

# Tight, and with eta away from 1, so that a slip in any term of the prior moves the posterior.
MARGINAL = bm.MarginalLKJ(eta=1.5, mean_scale=0.7, rows=10)
LKJ = bm.Prior(eta=1.5, mean_scale=0.7, sd_scale=1)
SELECTION_SCALE = 2.5


class Censored(bm.Censored):
    """Without the Tobit fit that would scale its prior."""

    def typical(self, values: np.ndarray) -> None:
        return None


@dataclass(frozen=True)
class Model:
    """Columns x0, x1, ..., of which x0 is complete and drives the gaps in the others."""

    n: int = 30
    p: int = 3
    types: dict[Any, Any] = field(default_factory=dict)  # only x0 may be truncated
    slopes: dict[str, Any] = field(default_factory=dict)  # of the columns that have a Selection
    covariate: bool = False
    instrument: bool = False
    apart: bool = False  # whether x1 and x2 are never seen together
    prior: bm.MarginalLKJ | bm.Prior = MARGINAL

    @property
    def names(self) -> list[str]:
        return [f"x{j}" for j in range(self.p)]

    def problem(self, table: pd.DataFrame) -> Problem:
        selections = [
            bm.Selection(name, slope, predictors=["x0"], instruments=["v"] * self.instrument)
            for name, slope in self.slopes.items()
        ]
        covariates = ["w"] if self.covariate else []
        spec = specify(
            self.names,
            mechanism=selections,
            types=self.types,
            covariates=covariates,
            prior=self.prior,
        )
        scaled = prepare(table, spec)
        centre, scale = np.zeros(self.p), np.ones(self.p)
        recorded = recorded_blocks(scaled.table.values, centre, scale, scaled.covariates)
        return replace(scaled, centre=centre, scale=scale, recorded=recorded)


@dataclass(frozen=True)
class Truth:
    coef: np.ndarray
    cov: np.ndarray
    cuts: dict[int, np.ndarray]
    equations: dict[str, dict[str, float]]  # by selected column, then by term

    def parameters(self, problem: Problem) -> Parameters:
        """In the layout of the draws."""
        structure = problem.structure
        selection, edges = np.zeros(structure.free.shape), structure.edges.copy()
        for k, each in enumerate(problem.selections):
            equation = self.equations[str(each.column)]
            selection[k, problem.layout.constant] = equation["1"]
            selection[k, structure.selected[k]] = equation["slope"]
            for term in problem.terms[k]:
                selection[k, term.position] = equation[str(term.name)]
        for j, cuts in self.cuts.items():
            edges[structure.first_cut[j] :][: len(cuts)] = cuts
        return Parameters(self.coef, self.cov, selection, edges)


def draw_truth(model: Model, rng: np.random.Generator) -> Truth:
    p, prior = model.p, model.prior
    coef = rng.normal(0, prior.mean_scale, (p, 1 + model.covariate))
    cov, cuts = draw_covariance(prior, p, rng), {}
    for name, kind in model.types.items():
        if isinstance(kind, bm.Ordinal):
            j, count = model.names.index(name), len(kind.levels or ())
            is_uniform = count == 2 or isinstance(prior, bm.Prior)
            shares = rng.dirichlet(np.full(count, 1 if is_uniform else 1 / count))
            cuts[j] = ndtri(shares.cumsum()[:-1].clip(max=1))
            coef[j, 0] = 0
            unit = np.where(np.arange(p) == j, cov[j, j] ** -0.5, 1)
            cov = cov * np.outer(unit, unit)
    equations = {}
    for name, slope in model.slopes.items():
        if isinstance(slope, bm.Normal):
            slope = rng.normal(slope.mean, slope.sd)
        elif slope == "free":
            rho, j = rng.uniform(-1, 1), model.names.index(name)
            slope = rho * np.sqrt(np.linalg.inv(cov)[j, j] / (1 - rho**2))
        a, g, h = rng.normal(0, SELECTION_SCALE, 3)
        equations[name] = {"1": a, "x0": g, "v": h * model.instrument, "slope": slope}
    return Truth(coef, cov, cuts, equations)


def draw_covariance(
    prior: bm.MarginalLKJ | bm.Prior, p: int, rng: np.random.Generator
) -> np.ndarray:
    nu = 2 * prior.eta
    if isinstance(prior, bm.MarginalLKJ):  # Huang and Wand's own hierarchy
        inverse_a = rng.gamma(0.5, prior.rows / (nu * (p + nu)), p)
        return stats.invwishart.rvs(nu + p - 1, 2 * nu * np.diag(inverse_a), random_state=rng)
    # The correlations of a Wishart matrix with these degrees of freedom are LKJ(eta).
    wishart = stats.wishart.rvs(nu + p - 1, np.eye(p), random_state=rng)
    unit = np.abs(rng.normal(0, prior.sd_scale, p)) / np.sqrt(wishart.diagonal())
    return wishart * np.outer(unit, unit)


def draw_table(model: Model, truth: Truth, rng: np.random.Generator) -> pd.DataFrame:
    n, lower = model.n, np.linalg.cholesky(truth.cov)
    w, v = stats.zscore(rng.standard_normal((2, n)), axis=1, ddof=1)
    means = np.column_stack([np.ones(n), w])[:, : 1 + model.covariate] @ truth.coef.T
    noise = rng.standard_normal((n, model.p))
    if truncated := model.types.get("x0"):
        ends = [(bound - means[:, 0]) / lower[0, 0] for bound in truncated.bounds]
        noise[:, 0] = stats.truncnorm.rvs(*ends, random_state=rng)
    latent = means + noise @ lower.T
    standard = stats.zscore(latent[:, 0], ddof=1)

    table = pd.DataFrame(latent, columns=model.names).assign(w=w, v=v)
    for j, name in enumerate(model.names[1:], 1):
        if j in truth.cuts:
            table[name] = np.searchsorted(truth.cuts[j], latent[:, j])
        elif name in model.types:
            table[name] = latent[:, j].clip(*model.types[name].bounds)
        index = 0.8 + 0.6 * standard
        if terms := truth.equations.get(name):
            x0 = standard if truncated else latent[:, 0]  # a typed predictor is standardised
            index = terms["1"] + terms["x0"] * x0 + terms["v"] * v + terms["slope"] * latent[:, j]
        seen = rng.random(n) < ndtr(index)
        table[name] = table[name].where(np.arange(n) % 2 == j - 1 if model.apart else seen)
    return table
