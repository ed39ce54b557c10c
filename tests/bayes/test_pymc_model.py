"""`build_model` is the definition: it gives the posterior that `fit` gives, and PyMC can use it."""

import numpy as np
import pymc as pm
import pytest

import bayes_missing as bm
from testing.montecarlo import assert_mean, assert_same_posterior, sample_model
from testing.scenarios import scenario

pytestmark = pytest.mark.slow

PRIOR = bm.MarginalLKJ(eta=3, mean_scale=0.4, rows=8)


@pytest.mark.parametrize(
    ("name", "more"),
    [("selection", {}), ("categories", {"mechanism": bm.Shift("y", bm.Normal(1, 0.3))})],
    ids=["selection", "categories with a shift"],
)
def test_sampling_the_latent_form_gives_the_fit(name, more):
    df, options = scenario(name, n=40)
    options |= more | {"prior": PRIOR}
    theirs = sample_model(bm.build_model(df, latent=True, **options))
    fit = bm.fit(df, seed=1, robust=False, **options)
    assert_same_posterior(theirs, fit.idata.posterior)
    if name == "selection":
        for k, cell in fit.missing().iterrows():
            assert_mean(theirs["imputed"][..., k], cell["mean"], cell["sd"] / np.sqrt(1000))


def test_the_pymc_engine_returns_an_ordinary_fit(tmp_path):
    df, options = scenario("covariates", n=40)
    theirs = bm.fit(df, sampler=bm.Sampler(method="pymc"), seed=1, **options)
    assert (theirs.diagnostics.method, theirs.diagnostics.ok) == ("pymc", True)
    assert_same_posterior(theirs.idata["joint"], bm.fit(df, seed=1, **options).idata["joint"])
    assert theirs.impute(1)[0].notna().all(axis=None)
    assert str(bm.load(theirs.save(tmp_path / "fit.nc"))) == str(theirs)


def test_the_latent_form_has_a_variable_for_each_gap_and_can_be_extended():
    with bm.build_model(bm.example("aptitude"), latent=True, prior=bm.Prior()) as model:
        pm.Normal("outcome", model["imputed"].sum(), 10, observed=400)
    assert [each.name for each in model.free_RVs] == ["mu", "sigma", "chol", "missing"]
    assert len(model.coords["cell"]) == 4


@pytest.mark.parametrize("name", ["mar", "categories, selection"])
def test_pymcs_tools_work_on_a_built_model(name):
    df, options = scenario(name)
    model = bm.build_model(df, **options)
    point, mu = model.initial_point(), np.full(len(model.coords["continuous"]), 0.3)
    rest = {key: value for key, value in point.items() if key != "mu"}

    def logp(model, point):
        return float(model.compile_logp(mode="FAST_COMPILE")(point))

    assert logp(model.copy(), point) == pytest.approx(logp(model, point))
    if len(mu):
        joint = logp(model, point | {"mu": mu})
        prior = pm.logp(model["mu"], mu).sum().eval(mode="FAST_COMPILE")
        assert logp(pm.observe(model, {"mu": mu}), rest) == pytest.approx(joint)
        assert logp(pm.do(model, {"mu": mu}), rest) == pytest.approx(joint - prior)
    else:
        assert "a" not in [each.name for each in pm.do(model, {"a": 0.5}).free_RVs]
