"""`build_model` is the definition: both of its forms give the posterior that `fit` gives."""

import numpy as np
import pymc as pm
import pytest
from bayes_missing.model.preparation import prepare

import bayes_missing as bm
from bayes_missing.bayes.density import log_posterior, terms_of
from bayes_missing.ml.exploration import explore
from bayes_missing.model.space import space_about
from testing.montecarlo import assert_mean, assert_same_posterior, sample_model
from testing.scenarios import scenario

PRIOR = bm.Prior(eta=3, mean_scale=0.4, sd_scale=0.7)


@pytest.mark.parametrize(
    ("name", "latent", "more"),
    [
        ("mar", False, {}),
        ("selection", True, {}),
        ("categories", True, {"mechanism": bm.Shift("y", bm.Normal(1, 0.3))}),
    ],
    ids=["integrated", "latent selection", "latent categories with a shift"],
)
def test_sampling_the_model_gives_the_fit(name, latent, more):
    df, options = scenario(name, n=40)
    options |= more | {"prior": PRIOR}
    theirs = sample_model(bm.build_model(df, latent=latent, **options))
    fit = bm.fit(df, seed=1, **options)
    assert_same_posterior(theirs, fit.idata.posterior)
    if name == "selection":
        for k, cell in fit.missing().iterrows():
            assert_mean(theirs["imputed"][..., k], cell["mean"], cell["sd"] / np.sqrt(1000))


def test_the_latent_form_has_a_variable_for_each_gap_and_can_be_extended():
    df = bm.example("aptitude")
    with bm.build_model(df, latent=True) as model:
        pm.Normal("outcome", model["imputed"].sum(), 10, observed=400)
    assert [each.name for each in model.free_RVs] == ["mu", "sigma", "chol", "missing"]
    assert len(model.coords["cell"]) == 4


@pytest.mark.parametrize("name", ["covariates", "slope prior", "free slope", "truncated"])
def test_the_samplers_density_is_the_models(name):
    """Exactly, up to a constant, once the Jacobian between their coordinates is counted."""
    df, options = scenario(name)
    model, problem = bm.build_model(df, prior=PRIOR, **options), prepare(df, **options)
    space, structure = space_about(problem, explore(problem).guess), problem.structure
    logp = model.compile_logp(mode="FAST_COMPILE")
    chol = pm.math.stack([[0.0] * 3] * 3).type()
    to_free = model.rvs_to_transforms[model["chol"]].forward(chol, *model["chol"].owner.inputs)
    to_free = pm.pytensorf.compile([chol], to_free, mode="FAST_COMPILE")

    def point(theta):
        coef, cov, selection, _ = space.parameters(theta)
        sd = np.sqrt(cov.diagonal())
        values = {
            "mu": coef[:, 0],
            "effect": coef[:, 1:],
            "sigma": np.log(sd),
            "chol": to_free(np.linalg.cholesky(cov) / sd[:, None]),
        }
        if "row_sampling" in model.named_vars:
            values["row_sampling"] = np.zeros(model["row_sampling"].type.shape)
        for row, terms in zip(selection, problem.terms, strict=True):
            values |= {"a": row[4], "g": row[[term.position for term in terms]]}
            values |= {"slope": row[structure.selected[0]], "rho": 2 * theta[-1]}
        return {model.rvs_to_values[rv].name: np.asarray(values[rv.name]) for rv in model.free_RVs}

    def flat(theta):
        return np.concatenate([np.ravel(value) for value in point(theta).values()])

    differences, rng = [], np.random.default_rng(1)
    for theta in space.start + 0.3 * rng.normal(size=(4, len(space.start))):
        steps = 1e-6 * np.eye(len(theta))
        jacobian = np.array([flat(theta + step) - flat(theta - step) for step in steps])
        jacobian = jacobian[:, : len(theta)]  # the rows' own sampling noise comes last
        ours = log_posterior(theta, terms_of(PRIOR, 3), *space.arguments)[0]
        differences.append(logp(point(theta)) + np.linalg.slogdet(jacobian)[1] - ours)
    assert np.ptp(differences) < 1e-6
