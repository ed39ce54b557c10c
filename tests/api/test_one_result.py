"""What every result offers: named parameters, arithmetic on targets, and one meaning for each."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.stats import norm

import bayes_missing as bm
from testing.montecarlo import normal_table, with_gaps

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

QUICK = {"sampler": bm.Sampler(500, 2), "seed": 1}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(1)
    table = with_gaps(rng, normal_table(rng, 400, r=0.4))
    return table.assign(b=(table.x + rng.normal(size=400) > 0) * 1, site=np.arange(400) % 25)


@pytest.mark.parametrize("model", [{}, {"multilevel": "site"}, {"group": "b"}], ids=str)
@pytest.mark.parametrize(
    "verb", [bm.fiml, lambda *given, **model: bm.fit(*given, **model, **QUICK)]
)
def test_each_parameter_is_a_target(table, verb, model):
    result = verb(table, ["x", "y"], **model)
    parameters = result.parameters()
    assert type(result) in (bm.Fit, bm.FIML)
    assert list(parameters) == ["estimate", "se", "df", "lower", "upper", "p"]
    for key, row in parameters.iterrows():
        group, name = key if result.groups else (None, key)
        found = result.estimate(bm.Param(name, group=group))
        centre = found.get("estimate", found.get("median"))
        assert centre == pytest.approx(row["estimate"], rel=1e-4, abs=1e-6, nan_ok=True)


def test_an_unknown_parameter_lists_the_known_ones(table):
    with pytest.raises(bm.DataError, match=r"no parameter 'mean\[q\]'.*'sd\[x\]'"):
        bm.fiml(table, ["x", "y"]).estimate(bm.Param("mean[q]"))


def test_p_values_are_those_of_least_squares(table):
    complete = table.dropna().assign(noise=lambda rows: np.sin(np.arange(len(rows))))
    exact = smf.ols("y ~ x + noise", complete).fit()
    found = bm.fiml(complete, ["y", "x", "noise"], robust=False).regress("y ~ x + noise")
    z = exact.tvalues * np.sqrt(exact.nobs / exact.df_resid)  # FIML's variance has the divisor n
    np.testing.assert_allclose(found["p"], 2 * norm.sf(z.abs()), rtol=1e-3)


def test_a_posterior_p_is_small_just_when_the_interval_leaves_out_0(table):
    fit = bm.fit(table, ["x", "y", "z"], **QUICK)
    p = fit.regress("y ~ x").loc["Intercept", "p"]
    for prob, includes in ((1 - p + 0.02, True), (1 - p - 0.02, False)):
        row = fit.regress("y ~ x", prob).loc["Intercept"]
        assert (row["lower"] < 0 < row["upper"]) == includes


def test_powers_names_and_lists(table):
    ml = bm.fiml(table, ["x", "y"])
    variance = (bm.SD("y") ** 2).named("variance")
    found = ml.estimate([variance, bm.SD("y") * 1, bm.SD("y")])
    assert found.index[0] == "variance"
    ends = found[["estimate", "lower", "upper"]].to_numpy()
    np.testing.assert_allclose(ends[0], ends[2] ** 2, rtol=1e-3)
    np.testing.assert_allclose(ends[1], ends[2])
    with pytest.raises(bm.DataError, match="base can be negative"):
        ml.estimate((bm.Mean("x") - 10) ** 0.5)


def test_a_correlation_on_either_scale(table):
    ml = bm.fiml(table, ["x", "b"], types={"b": bm.Binary()})
    latent, recorded = (ml.estimate(bm.Corr("x", "b", scale=s)) for s in ("latent", "recorded"))
    assert latent["estimate"] == pytest.approx(ml.corr.loc["x", "b"])
    assert recorded["estimate"] == pytest.approx(table.x.corr(table.b))
    assert recorded.name == "recorded correlation of x and b"
    outcome = bm.fit(table, ["b"], outcome="y ~ x", **QUICK)
    with pytest.raises(bm.DataError, match='Use scale="recorded"'):
        outcome.estimate(bm.Corr("x", "b", scale="latent"))
    assert outcome.estimate(bm.Corr("x", "b", scale="recorded"))["median"] == pytest.approx(
        recorded["estimate"], abs=0.25 * recorded["se"]
    )


@pytest.mark.parametrize("has_outcome", [False, True])
def test_r_squared_is_the_usual_one(has_outcome):
    frame = normal_table(np.random.default_rng(2), 80, "yabcdef", r=0.3)
    formula = "y ~ a + b + c + d + e + f"
    fit = bm.fit(frame, outcome=formula if has_outcome else None, **QUICK)
    found = fit.regress(formula)
    assert found.r_squared == pytest.approx(smf.ols(formula, frame).fit().rsquared)
    assert found.overall.loc["r_squared", "lower"] < found.r_squared


def test_the_direct_effect_beside_a_binary_mediator_is_that_of_regress():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"x": rng.normal(size=800)})
    frame["m"] = (frame.x + rng.normal(size=800) > 0) * 1
    frame["y"] = 1.5 * frame.m + rng.normal(size=800)
    ml = bm.fiml(frame, types={"m": bm.Binary()})
    direct = ml.estimate(bm.Coef("y ~ x", "x") - bm.Indirect("x", "m", "y"))
    assert direct["estimate"] == pytest.approx(smf.ols("y ~ x + m", frame).fit().params["x"])


def test_what_a_model_lacks_is_named(table):
    fit = bm.fit(table, ["y"], outcome="y ~ x", robust=False, **QUICK)
    assert fit.selection.empty
    assert fit.selection_terms.empty
    assert not hasattr(fit, "icc")
    with pytest.raises(bm.DataError, match="Fit with `multilevel=`"):
        fit.by_level()
    plain = bm.fit(table, ["x", "y"], robust=False, **QUICK).idata
    assert plain.joint["sd"].equals(plain.posterior["sd"])


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_two_levels_are_checked_within_clusters():
    rng = np.random.default_rng(4)
    site = np.arange(1200) // 20
    # Skewed intercepts leave the rows within a cluster normal.
    frame = pd.DataFrame({"site": site, "x": rng.normal(size=1200)})
    frame["fine"] = 3 * rng.lognormal(size=60)[site] + frame.x + rng.normal(size=1200)
    frame["skewed"] = rng.normal(size=60)[site] + rng.lognormal(size=1200)
    frame["fine"] = frame.fine.mask(rng.random(1200) < 0.2)
    fit = bm.fit(frame, multilevel="site", **QUICK)
    assert fit.check()["far_from_normal"].to_dict() == {"x": False, "fine": False, "skewed": True}
    assert len(fit.plot("ppc").axes) == 3
    assert "Intraclass correlations" in str(fit)
