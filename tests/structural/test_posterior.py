"""The compiled sampler against the PyMC model, and what a structural `Fit` offers."""

import pickle
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pymc.blocking import DictToArrayBijection, RaveledVars
from scipy.optimize import root

import bayes_missing as bm
from bayes_missing.bayes.ess_and_rhat import ess_and_rhat
from bayes_missing.preparation.specify import specify
from bayes_missing.structural.estimate import explore_groups, unrestricted
from bayes_missing.structural.preparation import prepare_structural, structural_model
from bayes_missing.structural.prior import structural_prior
from bayes_missing.structural.sampling.chains import StructuralChains
from bayes_missing.structural.sampling.coordinates import constrain, near
from bayes_missing.structural.sampling.density import log_posterior
from bayes_missing.structural.starts import starts
from bayes_missing.structural.values import Solution
from testing.structural import factors, growth

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::bayes_missing.errors.Caution"),
]

CASE = factors(300, np.random.default_rng(1))
ARMS = CASE.data.assign(arm=np.tile(["t", "c"], 150))
# A marker, a fixed variance, a block of three correlations, a lone pair, a tie and a path.
MIXED = """f =~ x1 + a*x2 + x3; g =~ NA*x5 + a*x6 + x7; g ~~ 1*g
f + g ~~ x8; f ~~ g; x1 ~~ x5; x4 ~ f + x8; twice := 2 * a"""


@pytest.fixture(scope="module")
def fit():
    return bm.fit(CASE.data, model=CASE.model, seed=1)


def assert_same_posterior(first, second):
    """In the mean and the mean square of each parameter, to their Monte Carlo errors."""
    draws = [result._core.joint.run.thetas for result in (first, second)]
    centre = np.median(draws[0], axis=(0, 1))
    for function in (np.asarray, lambda thetas: np.abs(thetas - centre)):
        values = [function(thetas) for thetas in draws]
        sizes = [ess_and_rhat(each)[:, 0] for each in values]
        assert np.min(sizes) > 150
        variance = sum(x.var(axis=(0, 1)) / size for x, size in zip(values, sizes, strict=True))
        gap = values[0].mean(axis=(0, 1)) - values[1].mean(axis=(0, 1))
        assert (np.abs(gap) < 4.2 * np.sqrt(variance)).all()


def sampler_parts(model):
    start = next(starts(model, unrestricted(model, explore_groups(model))))
    return start, structural_prior(model, start)


def log_volume(function, point):
    steps = 1e-6 * np.eye(len(point))
    return np.linalg.slogdet([(function(point + h) - function(point - h)) / 2e-6 for h in steps])[1]


@pytest.mark.filterwarnings("ignore:PyTensor could not link")
def test_the_compiled_density_is_the_pymc_models():
    """Each is taken to a density of θ, by the Jacobian of its own coordinates."""
    data = ARMS[:60].assign(x3=np.digitize(ARMS["x3"][:60], [-0.5, 0.5]))
    spec = specify(model=MIXED, types={"x3": bm.Ordinal()}, prior=bm.Prior(2.0, 1.0, 0.6))
    declared = bm.build_model(data, model=MIXED, types=spec.types, prior=spec.prior)
    model = structural_model(prepare_structural(data, spec))
    start, prior = sampler_parts(model)
    first, info = DictToArrayBijection.map(declared.initial_point())

    def compiled(outputs):
        function = declared.compile_fn(
            outputs, inputs=declared.value_vars, on_unused_input="ignore", mode="FAST_COMPILE"
        )
        return lambda point: function(DictToArrayBijection.rmap(RaveledVars(point, info)))

    theta_at, table_at = map(
        compiled, declared.replace_rvs_by_values([declared["theta"], declared["parameter"]])
    )
    logp, of_x, gaps = compiled(declared.logp()), partial(constrain, prior=prior), []
    for point in first + 0.15 * np.random.default_rng(1).standard_normal((3, len(first))):
        theta = theta_at(point)
        x = root(lambda x: of_x(x) - theta, near(theta, prior), tol=1e-12).x  # noqa: B023
        ours = log_posterior(x, prior, model.cell_map, model.data, model.nodes, None)[0]
        gaps.append(ours - log_volume(of_x, x) - logp(point) + log_volume(theta_at, point))
        expected = Solution(model, theta[None]).raw[0]
        np.testing.assert_allclose(table_at(point)[: len(expected)], expected, atol=1e-9)
    assert np.ptp(gaps) < 1e-5


def test_the_sampler_draws_a_skewed_posterior_that_quadrature_gives():
    values = CASE.data["x1"][:6]
    fit = bm.fit(values.to_frame(), model="x1 ~~ x1", robust=False, seed=1)
    sd, mean = np.linspace(0.01, 15, 3000)[:, None], np.linspace(-25, 25, 2001)
    squares = 5 + 6 * mean**2  # of the standardised values, about each mean
    density = np.exp(-squares / sd**2 / 2 - (sd / 2.5) ** 2 / 2 - (mean / 10) ** 2 / 2) / sd**6
    below = density.sum(axis=1).cumsum() / density.sum()
    draws = np.sqrt(fit.draws(bm.Param("x1 ~~ x1"))) / values.std()
    for share in (0.05, 0.5, 0.95):
        found = (draws < np.interp(share, below, sd[:, 0])).mean()
        assert abs(found - share) < 4 * np.sqrt(share * (1 - share) / fit.diagnostics.ess)


def test_latent_responses_give_the_posterior_that_integrating_them_does(monkeypatch):
    data = ARMS[:120].assign(x2=np.digitize(CASE.complete["x2"][:120], [-1, 0, 1]))
    data["x2"] = data["x2"].mask(CASE.data["x2"][:120].isna())
    arguments = {
        "model": "f =~ x1 + x2 + x3 + x4",
        "types": {"x2": bm.Ordinal()},
        "group": "arm",
        "equal": ["loadings", "intercepts", "thresholds"],
        "prior": bm.Prior(sd_scale=1.0),
        "sampler": bm.Sampler(chains=2),
        "seed": 1,
    }
    integrated = bm.fit(data, **arguments)
    monkeypatch.setattr("bayes_missing.structural.sampling.chains.integrates", lambda model: False)
    assert_same_posterior(integrated, bm.fit(data, **arguments))


@pytest.mark.parametrize("cuts", [None, (-1.0, 0.2, 1.0)])
def test_the_gradient_is_that_of_the_density(cuts):
    case = factors(80, np.random.default_rng(2), cuts)
    quick = bm.fit(case.data, model=MIXED, types=case.types, sampler=bm.Sampler(4, 1), seed=1)
    model = quick._core.joint.model
    start, prior = sampler_parts(model)
    chains = StructuralChains(model, prior, start, np.random.SeedSequence(1).spawn(1))
    arguments = prior, model.cell_map, chains.data, chains.nodes, chains.chains[0].rows
    x = chains.chains[0].x + 0.02 * np.cos(np.arange(model.size))
    values = [[log_posterior(x + h, *arguments)[0] for h in (k, -k)] for k in np.eye(len(x)) * 1e-5]
    np.testing.assert_allclose(
        -np.diff(values)[:, 0] / 2e-5, log_posterior(x, *arguments)[1], atol=1e-4
    )


@pytest.mark.parametrize("design", [factors, growth])
def test_ordinal_items_give_back_their_parameters(design):
    case = design(800, np.random.default_rng(3), (-1.0, 0.2, 1.3))
    fit = bm.fit(case.data, model=case.model, types=case.types, seed=1)
    table = fit.parameters().loc[list(case.truth)]
    assert fit.diagnostics.ok
    assert ((table["estimate"] - pd.Series(case.truth)).abs() < 4 * table["se"]).all()
    assert 0.01 < fit.fit_indices["ppp"] < 0.99
    assert np.nanmax(np.abs(fit.residual_corr)) < 0.15


def test_chains_keep_a_factors_sign():
    model = "f =~ NA*x4 + x1 + x2 + x3; f ~~ 1*f"
    fit = bm.fit(CASE.data, model=model, seed=1)
    assert (fit.draws(bm.Param("f =~ x4")) > 0).all()
    assert (fit.draws(bm.Param("f =~ x1")) < 0).all()


def test_a_loading_whose_sign_ties_already_set_may_be_of_either_sign():
    data = ARMS.assign(x4=ARMS["x4"].mask(ARMS["arm"] == "c", np.cos(ARMS.index**2)))
    model = "f =~ NA*x1 + x2 + x3 + c(a, b)*x4; f ~~ c(1, NA)*f"
    fit = bm.fit(data, model=model, group="arm", equal=["loadings", "thresholds"], seed=1)
    assert 0.01 < (fit.draws(bm.Param("b")) > 0).mean() < 0.99
    assert "with equal loadings across groups (except for f =~ x4)" in " ".join(str(fit).split())
    assert "no_thresholds" in [note.code for note in fit.warnings]


def test_the_posterior_lies_beside_fiml(fit):
    table = fit.compare("parameters").query("fiml_se > 0")
    assert ((table["median"] - table["fiml"]).abs() < 0.4 * table["fiml_se"]).all()
    assert fit.estimate(bm.Param("g ~~ f"))["median"] == table.loc["f ~~ g", "median"]


def test_the_predictive_p_value_rejects_a_wrong_model(fit):
    wrong = bm.fit(CASE.data, model="f =~ " + " + ".join(CASE.data), seed=1).fit_indices
    assert wrong["ppp"] < 0.01 < fit.fit_indices["ppp"]
    assert wrong["rmsea"] > 0.1 > fit.fit_indices["rmsea"]


@pytest.mark.parametrize(
    "mechanism", [bm.Shift("x5", [-3, 0, 3]), bm.Selection("x5", [-1, 0, 1], predictors=["x1"])]
)
def test_a_sweep_follows_a_parameter_beside_fiml(fit, mechanism):
    target = bm.Param("std(f ~~ g)")
    table = fit.sensitivity(mechanism, target=target).table
    assert ((table["median"] - table["fiml"]).abs() < 0.3 * table["fiml_se"]).all()
    np.testing.assert_allclose(table["sd"], table["fiml_se"], rtol=0.15)
    last = bm.fiml(CASE.data, model=CASE.model, mechanism=mechanism.with_value(mechanism.value[-1]))
    assert table["fiml"].iloc[-1] == pytest.approx(last.estimate(target)["estimate"], abs=1e-6)


def test_a_shift_of_an_ordinal_item_moves_its_thresholds_as_in_the_shifted_population():
    cuts, rng = (-1.0, 0.2, 1.3), np.random.default_rng
    case, latent = factors(3000, rng(4), cuts), factors(3000, rng(4)).complete["x2"]
    moved = latent + case.data["x2"].isna() * np.sqrt(1 + 0.8**2)
    shifted = case.complete.assign(x2=np.searchsorted(cuts, moved))
    model, types = "f =~ x1 + x2 + x3", {name: bm.Ordinal() for name in ("x1", "x2", "x3")}
    expected = bm.fiml(shifted, model=model, types=types, robust=False).parameters()
    sampler, shift = bm.Sampler(100, 2), bm.Shift("x2", 1.0)
    found = bm.fit(case.data, model=model, types=types, mechanism=shift, sampler=sampler, seed=1)
    table = found.parameters().query("se > 0")
    assert ((table["estimate"] - expected["estimate"][table.index]).abs() < 3 * table["se"]).all()


def test_a_fit_with_groups_is_printed_saved_imputed_and_reported(tmp_path):
    data = ARMS.assign(old=ARMS["x7"] > 0)
    arguments = {"group": "arm", "equal": ["loadings", "intercepts"], "seed": 1}
    fit = bm.fit(data, ["x7"], model="f =~ x1 + x2 + x3 + x4; f ~ old", **arguments)
    table = fit.parameters()
    assert list(table.index.unique("group")) == ["t", "c"]  # the first in the data is the reference
    assert table.loc[("t", "f ~ 1"), "se"] == 0 < table.loc[("c", "f ~ 1"), "se"]
    assert fit.estimate(bm.Param("f =~ x2"))["median"] == table.loc[("c", "f =~ x2"), "estimate"]
    assert "with equal loadings and intercepts" in " ".join(str(fit).split())
    for copy in (bm.load(fit.save(tmp_path / "fit.nc")), pickle.loads(pickle.dumps(fit))):
        pd.testing.assert_frame_equal(copy.parameters(), table)
    assert fit.impute(2)[0][["x2", "x4"]].notna().all(axis=None)
    assert fit.scores().notna().all(axis=None)
    page = fit.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert "The path diagram" in page
    assert "auxiliary information from x7" in page


def test_a_loading_that_runs_away_in_a_small_sample_is_not_called_unidentified():
    data = pd.read_csv(Path(__file__).with_name("runaway.csv"))
    model, types = "f =~ a + b + c; g =~ x + y + z", dict.fromkeys(data, bm.Ordinal())
    with warnings.catch_warnings(action="ignore"):
        fit = bm.fit(data, model=model, types=types, sampler=bm.Sampler(100, 2), seed=1)
    assert np.isfinite(fit.parameters().loc["g =~ z", ["lower", "upper"]].astype(float)).all()
