"""The compiled samplers' density is that of the PyMC model, exactly, in every scenario."""

import numpy as np
import pymc as pm
import pytest
from scipy.special import ndtr

import bayes_missing as bm
from bayes_missing.bayes.density import log_posterior
from bayes_missing.bayes.prior_terms import prior_terms
from bayes_missing.likelihood.coordinates import constrain
from bayes_missing.likelihood.e_step import count_latent
from bayes_missing.ml.exploration import explore
from bayes_missing.model.space import space_about
from bayes_missing.preparation.prepare import prepare
from bayes_missing.preparation.specify import specify
from testing.scenarios import ALL, scenario

pytestmark = pytest.mark.slow

PRIORS = {
    "marginal": bm.MarginalLKJ(eta=3, mean_scale=0.4, rows=8),
    "lkj": bm.Prior(eta=3, mean_scale=0.4, sd_scale=0.7),
}


def variables(problem, space, theta):
    """The values of the PyMC model's variables at the sampler's θ, before any transform."""
    coef, cov, selection, edges = space.parameters(theta)
    structure, scaled = problem.structure, ~problem.discrete
    sd, precision = np.sqrt(cov.diagonal()), np.linalg.inv(cov)
    residual_sd = precision.diagonal() ** -0.5
    design_corr = problem.prior_scales.design_corr
    values = {
        "mu": coef[scaled, 0],
        "effect": coef[:, 1:],
        "orthogonal_effect": coef[:, 1:]
        @ np.linalg.cholesky(design_corr[1 : structure.q, 1 : structure.q]),
        "sigma": sd[scaled],
        "chol": np.linalg.cholesky(cov) / sd[:, None],
        "residual_sd": residual_sd[scaled],
        "partial": np.linalg.cholesky((precision * np.outer(residual_sd, residual_sd))[::-1, ::-1]),
        "integration": theta[space.origin.latent :],
    }
    for j in np.flatnonzero(problem.discrete):
        cuts = edges[structure.first_cut[j] :][: structure.cuts[j]]
        values[f"prob_{j}"] = np.diff(np.r_[0, ndtr(cuts), 1])
    for k, (row, terms) in enumerate(zip(selection, problem.terms, strict=True)):
        suffix = f"_{k}" if len(selection) > 1 else ""
        values[f"a{suffix}"] = row[problem.layout.constant]
        values[f"g{suffix}"] = row[[term.position for term in terms]]
        values[f"slope{suffix}"] = row[structure.selected[k]]
    if len(space.free_slopes):
        values["rho"] = np.tanh(theta[space.free_slopes[0]])
    return values


def transforms(model):
    """For each free variable, the function to PyMC's unconstrained value."""
    found = {}
    for rv in model.free_RVs:
        value, transform = rv.type(), model.rvs_to_transforms[rv]
        free = transform.forward(value, *rv.owner.inputs) if transform else value
        found[rv] = pm.pytensorf.compile([value], free, mode="FAST_COMPILE")
    return found


def points(problem, space, spare, rng):
    """Random θ at which each latent column's spare mean and log SD are both `spare`."""
    for _ in range(3):
        theta = space.start + 0.2 * rng.normal(size=len(space.start))
        at = space.parameters(theta)
        scale = np.where(problem.discrete, np.exp(spare), 1)
        coef = at.coef.copy()
        coef[problem.discrete, 0] = spare
        moved = space.near(at._replace(coef=coef, cov=at.cov * np.outer(scale, scale)))
        rest = theta[space.origin.gamma :], rng.normal(size=count_latent(problem.blocks))
        yield np.concatenate([moved[: space.origin.gamma], *rest])


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("name", ALL)
def test_the_samplers_density_is_the_models(name, prior):
    """Up to a constant, once the Jacobian between their coordinates is counted."""
    df, options = scenario(name, n=40)
    options["prior"] = PRIORS[prior]
    model, problem = bm.build_model(df, **options), prepare(df, specify(**options))
    space = space_about(problem, explore(problem).guess)
    arguments = prior_terms(problem), space.origin, space.structure, problem.blocks, space.nodes
    logp, to_free = model.compile_logp(mode="FAST_COMPILE"), transforms(model)

    def point(theta):
        values = variables(problem, space, theta)
        if "row_sampling" in model.named_vars:
            values["row_sampling"] = np.zeros(model["row_sampling"].type.shape)
        return {model.rvs_to_values[rv].name: f(values[rv.name]) for rv, f in to_free.items()}

    def coordinates(theta):
        raw, latent = constrain(theta, space.origin, space.structure), problem.discrete
        own = [np.ravel(value) for key, value in point(theta).items() if key != "row_sampling"]
        return np.concatenate([*own, raw.raw_coef[latent, 0], np.log(raw.raw_variance[latent])])

    def difference(theta):
        size = len(space.start)  # the latent numbers are the same on both sides
        steps = 1e-6 * np.eye(len(theta))[:size]
        jacobian = np.array([coordinates(theta + h) - coordinates(theta - h) for h in steps])
        jacobian = jacobian[:, jacobian.any(axis=0)]
        return (
            logp(point(theta))
            + np.linalg.slogdet(jacobian)[1]
            - log_posterior(theta, *arguments)[0]
        )

    # Constant at each value of the spare coordinates, so those are independent of the rest.
    for spare in (0.0, 0.2):
        thetas = points(problem, space, spare, np.random.default_rng(1))
        assert np.ptp([difference(theta) for theta in thetas]) < 1e-6
