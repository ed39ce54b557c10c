"""Several equations in one fit, and the natural indirect effect against its closed forms."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit

import bayes_missing as bm
from testing.regressions import mediated, three_tenths_missing, two_level

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

QUICK = {"sampler": bm.Sampler(230, 2), "seed": 1}
QUADRATURE = 0.05  # the most that it may err by in any draw, in posterior SDs
MODERATED = ["m ~ x * w", "y ~ x + m"]


@pytest.fixture(scope="module")
def table():
    return mediated(np.random.default_rng(1), 400)


@pytest.fixture(scope="module")
def fit(table):
    data = three_tenths_missing(np.random.default_rng(2), table, "m", "y")
    return bm.fit(data, [], outcome=MODERATED[::-1], **QUICK)


def draws_of(fit, *names):
    return [fit.draws(bm.Param(name)).ravel()[:, None] for name in names]


def assert_same_draws(found, expected):
    """Each draw averages over a sample of the rows, which may move it by a tenth of an SD."""
    assert np.abs(found.ravel() - expected).mean() < 0.1 * expected.std()


def test_each_equation_has_its_own_table(table):
    outcomes = [bm.Outcome("ill ~ x + m", "logit"), "m ~ x * w"]
    fit = bm.fit(table, [], outcome=outcomes, robust=False, seed=1)
    peers = smf.ols("m ~ x * w", table).fit(), smf.logit("ill ~ x + m", table).fit(disp=0)
    for found, peer in zip((fit.regress("m ~ w*x"), fit.regress()), peers, strict=True):
        assert (np.abs(found["estimate"] - peer.params) < 0.3 * peer.bse).all()
        assert (np.abs(found["se"] - peer.bse) < 0.3 * peer.bse).all()
    assert {"m ~ x:w", "m: sigma", "ill ~ m"} <= set(fit.parameters().index)


def test_a_moderated_indirect_effect_is_the_product_of_its_slopes(fit):
    a, by_w, b = (bm.Coef(MODERATED[k], term) for k, term in ((0, "x"), (0, "x:w"), (1, "m")))
    found = fit.draws(bm.Indirect("x", "m", "y", at={"w": 2}))
    assert found == pytest.approx(fit.draws((a + 2 * by_w) * b), abs=QUADRATURE * found.std())


@pytest.mark.slow
def test_a_fit_of_several_equations_is_printed_saved_and_swept(fit, tmp_path):
    assert "Coefficients of m" in str(fit)
    loaded, target = bm.load(fit.save(tmp_path / "fit.nc")), bm.Indirect("x", "m", "y")
    assert str(loaded) == str(fit)
    pd.testing.assert_series_equal(loaded.estimate(target), fit.estimate(target))
    page = fit.report(tmp_path / "report.html").read_text()
    assert all(f"Coefficients of {formula}" in page for formula in MODERATED)
    sweep = fit.sensitivity(bm.Shift("m", [-3, 0]), target=target).table
    assert sweep["median"].iloc[0] < sweep["lower"].iloc[1]  # high y's gaps become low m's


def test_the_indirect_effect_on_a_risk_integrates_over_the_mediator(table):
    outcomes = ["m ~ arm", bm.Outcome("ill ~ arm * m", "logit")]
    fit = bm.fit(table, [], outcome=outcomes, robust=False, **QUICK)
    a0, a, sd = draws_of(fit, "m ~ Intercept", "m ~ arm", "m: sigma")
    b0, c, b, both = draws_of(fit, "ill ~ Intercept", "ill ~ arm", "ill ~ m", "ill ~ arm:m")
    noise, weights = np.polynomial.hermite_e.hermegauss(40)
    low, high = (expit(b0 + c + (b + both) * (a0 + a * x + sd * noise)) for x in (0, 1))
    expected = (high - low) @ weights / weights.sum()
    assert_same_draws(fit.draws(bm.Indirect("arm", "m", "ill")), expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mediator", "family"), [("ill", "logit"), ("visits", "negbin"), ("grade", "ordinal")]
)
def test_through_any_mediator_a_linear_outcome_has_the_effect_times_its_slope(
    table, mediator, family
):
    first = bm.Outcome(f"{mediator} ~ x", family)
    fit = bm.fit(table, [], outcome=[first, f"y ~ x + {mediator}"], robust=False, **QUICK)
    a, b = draws_of(fit, f"{mediator} ~ x", f"y ~ {mediator}")
    eta = a * table.x.to_numpy()
    if family == "ordinal":
        chances = [expit(eta - cut) for cut in draws_of(fit, "grade: 0 | 1", "grade: 1 | 2")]
    else:
        eta += draws_of(fit, f"{mediator} ~ Intercept")[0]
        chances = [expit(eta)]
    slope = np.exp(eta) if family == "negbin" else sum(p * (1 - p) for p in chances)
    expected = (a * b * slope).mean(axis=1)
    assert_same_draws(fit.draws(bm.Indirect("x", mediator, "y")), expected)


def test_a_scale_can_mediate(table):
    data = table.assign(m1=table.m + table.w, m2=(table.m - table.w).mask(table.x > 1))
    formulas, scales = ["score ~ x", "y ~ x + score"], {"score": bm.Scale(["m1", "m2"])}
    fit = bm.fit(data, [], outcome=formulas, scales=scales, **QUICK)
    product = bm.Coef(formulas[0], "x") * bm.Coef(formulas[1], "score")
    found = fit.draws(bm.Indirect("x", "score", "y"))
    assert found == pytest.approx(fit.draws(product), abs=QUADRATURE * found.std())


def test_related_mediators_inform_each_others_gaps():
    rng = np.random.default_rng(3)
    x, shared, first, second, error = rng.normal(size=(5, 3000))
    data = pd.DataFrame({"x": x, "a": x + shared + 0.5 * first, "b": x + shared + 0.5 * second})
    data = data.assign(y=data.a + error, b=data.b.mask(data.a > 0.5))
    fit = bm.fit(data, outcome=["a ~ x", "b ~ x", "y ~ x + a + b"], **QUICK)
    for formula, truths in (("b ~ x", [0, 1]), ("y ~ x + a + b", [0, 0, 1, 0])):
        found = fit.regress(formula)
        assert (np.abs(found["estimate"] - truths) < 4 * found["se"]).all()


@pytest.mark.slow
def test_a_mediator_of_the_clusters_counts_each_of_them_once():
    rng = np.random.default_rng(4)
    data = two_level(rng, 50, 8)
    data["size"] = 0.5 * data.w + rng.normal(size=50)[data.school]
    fit = bm.fit(data, [], outcome=["size ~ w", "y ~ w + size + (1 | school)"], **QUICK)
    peer = smf.ols("size ~ w", data.drop_duplicates("school")).fit()
    assert (np.abs(fit.regress("size ~ w")["se"] - peer.bse) < 0.3 * peer.bse).all()


@pytest.mark.parametrize(
    ("outcomes", "message"),
    [
        (["y ~ m", "m ~ x + y", "w ~ y"], "'y' and 'm' go in a circle|'y', 'm' go in a circle"),
        (["y ~ m", "y ~ x"], "'y' is the outcome of both"),
        (["m ~ x", 3], "must be a formula"),
        (["gappy ~ x", "y ~ log(gappy)"], "Put its log on the left"),
    ],
)
def test_bad_equations_name_their_cause(table, outcomes, message):
    with pytest.raises(bm.DataError, match=message):
        bm.fit(table.assign(gappy=np.exp(table.m).mask(table.x > 1)), [], outcome=outcomes)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (bm.Indirect("x", "w", "y"), "needs an equation for 'w'"),
        (bm.Indirect("x", "y", "m"), "no path goes from 'x' to 'y'"),
        (bm.Indirect("x", "m", "y", given=["arm"]), "do not have 'arm'"),
        (bm.Indirect("x", "m", "y", at={"arm": 1}), "'arm'"),
    ],
)
def test_an_indirect_effect_needs_its_paths(fit, target, message):
    with pytest.raises(bm.DataError, match=message):
        fit.estimate(target)


@pytest.mark.slow
def test_a_mediators_random_effects_are_averaged_over():
    data = two_level(np.random.default_rng(5), 40, 8)
    outcomes = [bm.Outcome("passed ~ w + (1 | school)", "logit"), "y ~ w + passed"]
    fit = bm.fit(data, [], outcome=outcomes, **QUICK)
    names = "passed ~ Intercept", "passed ~ w", "passed: sd(Intercept | school)", "y ~ passed"
    a0, a, sd, b = draws_of(fit, *names)
    noise, weights = np.polynomial.hermite_e.hermegauss(40)
    chances = expit((a0 + a * data.w.unique())[..., None] + sd[..., None] * noise)
    expected = (a * b * ((chances * (1 - chances)) @ weights / weights.sum())).mean(axis=1)
    assert_same_draws(fit.draws(bm.Indirect("w", "passed", "y")), expected)
