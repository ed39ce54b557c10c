"""Average effects, predictions, joint tests and Johnson-Neyman regions, against closed forms."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit

import bayes_missing as bm
from testing.outcomes import moderated, regional
from testing.regressions import PARTIES, single_level, two_level

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

QUICK = {"seed": 1, "sampler": bm.Sampler(100, 1)}
SETTINGS = {"seed": 1, "robust": False}


def test_average_effects_and_predictions_of_a_logit_match_statsmodels():
    data = moderated(np.random.default_rng(1), 900, "logit").assign(z=lambda d: (d.z > 0) * 1)
    fit = bm.fit(data, outcome=bm.Outcome("y ~ x + z", "logit"), **SETTINGS)
    peer = smf.logit("y ~ x + z", data).fit(disp=0)
    margins, found = peer.get_margeff(dummy=True), fit.estimate([bm.Effect("x"), bm.Effect("z")])
    assert (np.abs(found["median"] - margins.margeff) < 0.2 * margins.margeff_se).all()
    assert found["sd"].to_numpy() == pytest.approx(margins.margeff_se, rel=0.1)
    risks, predicted = (
        [peer.predict(data.assign(z=z)).mean() for z in (0, 1)],
        fit.predict({"z": [0, 1]}),
    )
    assert (np.abs(predicted["estimate"] - risks) < 0.2 * predicted["se"]).all()
    ratio = fit.estimate(bm.Effect("z", scale="ratio"))
    assert abs(ratio["median"] - risks[1] / risks[0]) < 0.2 * ratio["sd"]


@pytest.mark.slow
def test_a_prediction_averages_over_the_random_effects():
    rng = np.random.default_rng(2)
    outcome = bm.Outcome("passed ~ x + (1 + x | school)", "logit")
    fit = bm.fit(two_level(rng, 40, 10), [], outcome=outcome, sampler=bm.Sampler(230, 1), seed=1)
    names = ["Intercept", "x", *fit.regress().random.index]
    a, b, first, second, corr = (fit.draws(bm.Param(name)).ravel() for name in names)
    sd = np.sqrt(first**2 + 4 * second**2 + 4 * corr * first * second)
    chances = expit(a + 2 * b + sd * rng.normal(size=(20_000, 1))).mean(axis=0)
    # The error of a mean of 20,000 chances is under 0.002.
    assert fit.predict({"x": 2})["estimate"].iloc[0] == pytest.approx(np.median(chances), abs=0.008)


def test_a_joint_test_is_least_squares_f_test():
    data = regional(np.random.default_rng(3), 400)
    table = bm.fit(data, outcome="y ~ z + region", **SETTINGS).regress()
    whole, reduced = (smf.ols(formula, data).fit() for formula in ("y ~ z + region", "y ~ z"))
    found = table.test("region")
    assert found["df"] == 3
    # A variance from 4,000 draws has an error of about 2.5%.
    assert found["statistic"] == pytest.approx(3 * whole.compare_f_test(reduced)[0], rel=0.11)
    assert found["r_squared_change"] == pytest.approx(whole.rsquared - reduced.rsquared)
    with pytest.raises(bm.DataError, match="no term 'regoin'"):
        table.test("regoin")


def test_johnson_neyman_boundaries_are_where_the_interval_reaches_zero():
    table = bm.fit(
        moderated(np.random.default_rng(4), 1500), outcome="y ~ x * z", **SETTINGS
    ).regress()
    regions = table.simple_slopes("x").johnson_neyman()
    assert list(regions["slope"]) == ["negative", "uncertain", "positive"]
    assert regions["share"].sum() == pytest.approx(1)
    at_ends = table.simple_slopes("x", at={"z": list(regions["to"][:2])})
    assert [at_ends["upper"].iloc[0], at_ends["lower"].iloc[1]] == pytest.approx([0, 0], abs=1e-3)
    assert regions.plot().axes[0].get_xlabel() == "z"


@pytest.mark.parametrize("formula", ["y ~ x * z + I(x**2)", "y ~ x * z * w"])
def test_standardised_products_are_those_of_standardised_columns(formula):
    rng = np.random.default_rng(5)
    data = moderated(rng, 600).assign(w=rng.integers(2, size=600))
    data = data.assign(x=50 + 10 * data.x, z=3 + data.z)
    found = bm.fit(data, [], outcome=formula, **SETTINGS).regress(standardize=True)
    peer = smf.ols(formula, (data - data.mean()) / data.std()).fit()
    expected = peer.params[found.index]
    assert found["complete_case"].to_numpy() == pytest.approx(expected)
    assert found["complete_case_se"].to_numpy() == pytest.approx(peer.bse[found.index])
    assert (np.abs(found["estimate"] - expected) < 0.2 * found["se"]).all()


def test_a_product_without_its_parts_is_not_standardised():
    fit = bm.fit(moderated(np.random.default_rng(5), 100), outcome="y ~ x + x:z", **QUICK)
    with pytest.raises(bm.DataError, match="'x:z' is a curve of another term, or a product"):
        fit.regress(standardize=True)


def test_a_multinomial_outcome_has_the_chances_of_statsmodels():
    data = single_level(np.random.default_rng(6), 500)
    fit = bm.fit(data, [], outcome=bm.Outcome("party ~ x + z", "multinomial"), **SETTINGS)
    peer = smf.mnlogit("code ~ x + z", data.assign(code=data.party.rank(method="dense"))).fit(
        disp=0
    )
    found = fit.predict({"x": [0, 1]}).loc[1]
    assert list(found.index) == PARTIES
    expected = peer.predict(data.assign(x=1)).mean().to_numpy()
    assert (np.abs(found["estimate"] - expected) < 0.2 * found["se"]).all()


@pytest.mark.slow
def test_the_slope_within_clusters_is_probed_along_their_mean():
    formula = "context ~ within(x) * between(x) + (1 | school)"
    fit = bm.fit(two_level(np.random.default_rng(7), 40, 6), [], outcome=formula, **QUICK)
    found = fit.regress().simple_slopes("within(x)", at={"between(x)": 2})
    expected = fit.estimate(bm.Param("within(x)") + 2 * bm.Param("within(x):between(x)"))
    assert found["estimate"].iloc[0] == pytest.approx(expected["median"])
    assert fit.regress().simple_slopes("within(x)").johnson_neyman()["share"].sum() > 0.999


def test_a_scale_has_coefficients_and_an_effect():
    data = moderated(np.random.default_rng(8), 200).assign(w=lambda d: d.x + d.z**2)
    scales = {"score": bm.Scale(["x", "w"])}
    fit = bm.fit(data, [], outcome="y ~ score", scales=scales, **QUICK)
    assert fit.draws(bm.Effect("score")) == pytest.approx(fit.draws(bm.Coef("y ~ score", "score")))


def test_a_default_grid_leaves_a_logged_column_positive():
    data = moderated(np.random.default_rng(9), 150)
    data["x"] = np.exp(data.x).mask(data.z > 0.5)
    fit = bm.fit(data, outcome="y ~ log(x)", **QUICK)
    deltas = fit.sensitivity(bm.Shift("x"), target=bm.Param("log(x)")).table["value"]
    assert deltas.min() == 0
    assert deltas.max() > data.x.std()
