"""Each family against its PyMC form and statsmodels, and one from outside the package."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from statsmodels.miscmodels.ordinal_model import OrderedModel

import bayes_missing as bm
from bayes_missing.families import outcome_family
from testing.extensions.gamma import Gamma
from testing.regressions import single_level, three_tenths_missing

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SAMPLER = bm.Sampler(draws=600, chains=2)


@pytest.fixture(scope="module")
def table():
    return single_level(np.random.default_rng(1), 600)


def fitted(data, formula, family="normal", **arguments):
    arguments = {"sampler": SAMPLER, "seed": 1, "robust": False} | arguments
    return bm.fit(data, [], outcome=bm.Outcome(formula, family), **arguments)


def assert_like(found, estimate, se):
    """The requirement, of which the Monte Carlo error of 400 effective draws is a fifth."""
    assert (np.abs(found["estimate"] - np.asarray(estimate)) < 0.3 * np.asarray(se)).all()
    assert (np.abs(found["se"] - np.asarray(se)) < 0.3 * np.asarray(se)).all()


@pytest.mark.parametrize(
    ("key", "column"),
    [
        ("negbin", "visits"),
        ("ordinal", "grade"),
        ("multinomial", "grade"),
        ("cox", "time"),
        (Gamma.key, "days"),
    ],
)
def test_density_and_score_are_those_of_the_declared_form(table, key, column):
    import pytensor
    import pytensor.tensor as pt

    family, response, rng = (
        outcome_family(key),
        table[column].to_numpy(float),
        np.random.default_rng(2),
    )
    if key == "cox":
        response = response * (2 * table["dead"].to_numpy() - 1)
    if key == "negbin":
        response = np.r_[200.0, response[1:]]  # past the tabulated counts
    knots, first = family.choose_knots(response), 4 if key == "multinomial" else 1
    extras = rng.normal(size=(len(family.extras(response)), 1)) * np.ones(len(response))
    eta = np.vstack([rng.normal(size=(first, len(response))), extras / 2])
    symbol = pt.matrix()
    declared = family.declare(pt.as_tensor(response), symbol, knots)
    both = pytensor.function(
        [symbol], [declared, pt.grad(declared.sum(), symbol)], mode="FAST_COMPILE"
    )
    for ours, theirs in zip(family.density_and_score(response, eta, knots), both(eta), strict=True):
        assert ours == pytest.approx(theirs, rel=1e-6, abs=1e-8)


@pytest.mark.slow
def test_negative_binomial_with_an_offset_matches_statsmodels(table):
    peer = sm.NegativeBinomial(
        table.visits, sm.add_constant(table[["x", "z"]]), exposure=table.days
    )
    peer = peer.fit(disp=0)
    found = fitted(table, "visits ~ x + z + offset(log(days))", "negbin").regress()
    assert_like(pd.concat([found, found.overall]), peer.params, peer.bse)
    assert found["complete_case"].to_numpy() == pytest.approx(peer.params[:3], abs=1e-3)


@pytest.mark.slow
def test_ordinal_and_multinomial_match_statsmodels(table):
    peer = OrderedModel(table.grade, table[["x", "z"]], distr="logit").fit(method="newton", disp=0)
    found = fitted(table, "grade ~ x + z", "ordinal").regress()
    assert_like(pd.concat([found, found.overall[:1]]), peer.params[:3], peer.bse[:3])
    assert list(found.overall.index) == ["0 | 1", "1 | 2", "2 | 3"]

    peer = sm.MNLogit(table.party, sm.add_constant(table[["x", "z"]])).fit(disp=0)
    found = fitted(table, "party ~ x + z", "multinomial").regress()
    assert_like(found, peer.params.T.stack(), peer.bse.T.stack())
    assert found.index[-1] == ("right", "z")
    assert found["complete_case"].to_numpy() == pytest.approx(peer.params.T.stack().to_numpy())


@pytest.mark.slow
def test_cox_matches_the_partial_likelihood(table):
    peer = sm.PHReg(table.time, table[["x", "z"]], table.dead).fit()
    found = fitted(table.assign(time=365 * table.time), "Surv(time, dead) ~ x + z", "cox").regress()
    assert_like(found, peer.params, peer.bse)
    assert list(found.ratios.columns[:1]) == ["hazard_ratio"]


def test_splines_centring_and_a_log_on_the_left_are_least_squares(table):
    from patsy import dmatrix

    found = fitted(
        table, "log(time) ~ center(days) * z + ns(x, 3)", sampler=bm.Sampler(50, 1)
    ).regress()
    knots = np.quantile(table.x, [1 / 3, 2 / 3])
    centred, spline = (
        table.days - table.days.mean(),
        dmatrix("cr(x, knots=k) - 1", {"x": table.x, "k": knots}),
    )
    peer = sm.OLS(np.log(table.time), np.c_[centred, table.z, centred * table.z, spline]).fit()
    terms = ["center(days)", "z", "center(days):z", *(f"ns(x, 3)[{k}]" for k in (1, 2, 3))]
    expected = np.r_[peer.params[:3], peer.params[4:] - peer.params.iloc[3]]
    assert found.loc[terms, "complete_case"].to_numpy() == pytest.approx(expected)


@pytest.mark.slow
def test_a_family_from_one_file_outside_the_package_serves_every_verb(table, tmp_path):
    rng = np.random.default_rng(3)
    data = table[["x", "z"]].assign(cost=rng.gamma(3, np.exp(2 + 0.5 * table.x) / 3))
    data = three_tenths_missing(rng, three_tenths_missing(rng, data, "x", "cost"), "cost", "z")
    fit = fitted(data, "cost ~ x + z", "gamma", robust="auto", sampler=bm.Sampler(230, 2))
    found = fit.parameters().loc[["Intercept", "x", "shape"]]
    assert (np.abs(found["estimate"] - [2, 0.5, 3]) < 4 * found["se"]).all()
    assert "gamma regression" in str(fit)
    assert "Mean ratios" in str(fit)
    assert (fit.impute(2)[1]["cost"] > 0).all()
    sweep = fit.sensitivity(bm.Shift("x", [0, 1]), target=bm.Param("Intercept"))
    assert np.diff(sweep.table["median"])[0] < -found.loc["Intercept", "se"]
    assert str(bm.load(fit.save(tmp_path / "fit.nc"))) == str(fit)


def test_an_error_in_a_family_reaches_the_caller(table, monkeypatch):
    monkeypatch.setattr(Gamma, "draw", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        fitted(table.assign(days=table.days.mask(table.z > 1)), "days ~ x", "gamma")


@pytest.mark.parametrize(
    ("change", "formula", "family", "message"),
    [
        (
            {"time": lambda d: d.time - 0.2},
            "Surv(time, dead) ~ x",
            "cox",
            "'time' holds -.* above 0",
        ),
        ({"dead": 0}, "Surv(time, dead) ~ x", "cox", "'dead' has no events"),
        (
            {"dead": lambda d: d.dead.mask(d.x > 1)},
            "Surv(time, dead) ~ x",
            "cox",
            "whether its event",
        ),
        ({}, "time ~ x", "cox", "go together"),
        ({}, "Surv(time, dead) ~ x", "normal", "go together"),
        ({}, "log(visits + 1) ~ x", "poisson", "is continuous"),
        ({}, "time ~ ns(x)", "normal", "degrees of freedom"),
        ({}, "time ~ ns(dead, 4)", "normal", "are tied"),
        ({}, "party ~ x + offset(z)", "multinomial", "no meaning"),
        (
            {"grade": lambda d: pd.Categorical(d.grade, range(5), True)},
            "grade ~ x",
            "ordinal",
            "category 4",
        ),
    ],
)
def test_bad_input_names_its_cause(table, change, formula, family, message):
    with pytest.raises(bm.DataError, match=message):
        fitted(table.assign(**change), formula, family)


@pytest.mark.parametrize(
    ("values", "event"), [([0, 1, 2], "2"), (["alive", "moved", "dead"], "'dead'")]
)
def test_one_of_several_statuses_can_be_the_event(table, values, event):
    status = np.take(values, np.where(table.dead, 2, table.index % 2))
    found = fitted(table.assign(status=status), f"Surv(time, status == {event}) ~ x", "cox")
    expected = fitted(table, "Surv(time, dead) ~ x", "cox")
    columns = ["complete_case", "complete_case_se"]
    assert found.regress()[columns].to_numpy() == pytest.approx(
        expected.regress()[columns].to_numpy()
    )
    with pytest.raises(bm.DataError, match="'status' has 3 values. Say which is the event"):
        fitted(table.assign(status=status), "Surv(time, status) ~ x", "cox")


def test_an_auxiliary_that_the_outcome_recodes_is_left_out_by_name(table):
    grade = table.grade.mask(table.z > 1)
    data = table[["x"]].assign(grade=grade, high=(grade >= 2).mask(grade.isna()).astype(float))
    arguments = {"outcome": bm.Outcome("high ~ x", "logit"), "types": {"grade": bm.Ordinal()}}
    fit = bm.fit(data, sampler=bm.Sampler(50, 1), **arguments)
    assert "grade" not in fit.columns
    assert any("so 'grade' was left out" in str(note) for note in fit.warnings)
    with pytest.raises(bm.DataError, match="Leave 'grade' out of `columns`"):
        bm.fit(data, ["grade"], **arguments)


def test_a_multinomial_outcome_with_an_empty_category_names_it(table):
    party = pd.Categorical(table.party, ["green", "left", "pirate", "right"])
    with pytest.raises(bm.DataError, match="No row has 'party' in the category 'pirate'"):
        fitted(table.assign(party=party), "party ~ x", "multinomial")
