"""Formulas and columns that could be read in two ways are read as the user means them."""

import numpy as np
import pandas as pd
import pytest

import bayes_missing as bm

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

QUICK = {"sampler": bm.Sampler(100, 1), "seed": 1}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(1)
    x = rng.normal(50, 10, 300)
    return pd.DataFrame(
        {
            "x": x,
            "y": 0.01 * (x - 50) ** 2 + rng.normal(size=300),
            "z": np.where(rng.random(300) < 0.6, np.nan, rng.normal(size=300)),
            "grade": rng.choice([10, 20, 30], 300),
            "sex": rng.choice([1, 2], 300),
            "region": rng.choice(["east", "north", "west"], 300),
        }
    )


@pytest.mark.parametrize(
    ("term", "values"),
    [("I((x - 50)^2)", lambda x: (x - 50) ** 2), ("I(x^(1/2))", np.sqrt)],
)
def test_a_caret_is_a_power_and_keeps_its_brackets(table, term, values):
    fit = bm.fit(table, ["y"], outcome=f"y ~ {term}", **QUICK)
    found = fit.regress().iloc[1]
    assert found["complete_case"] == pytest.approx(np.polyfit(values(table.x), table.y, 1)[0])
    by_name = fit.estimate(bm.Coef(f"y ~ {term}", term))
    assert by_name["median"] == pytest.approx(found["estimate"])


@pytest.mark.parametrize("term", ["x^2", "x**2", "x * x", "x:x"])
def test_a_square_outside_i_is_not_dropped(table, term):
    with pytest.raises(bm.DataError, match=r"as in I\(x\*\*2\)"):
        bm.fit(table, ["y"], outcome=f"y ~ x + {term}")
    with pytest.raises(bm.DataError, match="only linear regressions"):
        bm.fiml(table, ["y", "x"]).regress(f"y ~ x + {term}")


def test_categories_never_enter_as_one_slope(table):
    ordered = table.assign(grade=pd.Categorical(table.grade, ordered=True))
    terms = bm.fit(ordered, ["y"], outcome="y ~ grade", **QUICK).regress().index
    assert list(terms) == ["Intercept", "grade[T.20]", "grade[T.30]"]
    fit = bm.fit(table, ["y", "grade", "region"], types={"region": bm.Nominal()}, **QUICK)
    with pytest.raises(bm.DataError, match="has 'grade' as numbers"):
        fit.regress("y ~ C(grade)")


@pytest.mark.parametrize("reference", ["east", "west"])
def test_separation_is_an_error_whichever_category_is_the_reference(table, reference):
    data = table.assign(yes=((table.y > 1) & (table.region != "east")) * 1)
    types = {"region": bm.Nominal(reference=reference)}
    with pytest.raises(bm.DataError, match="region.* predicts 'yes' perfectly"):
        bm.fit(data, ["yes"], types=types, outcome=bm.Outcome("yes ~ region + z", "logit"))


def test_derived_columns_use_the_numbers_that_the_table_shows(table):
    formula, types = "y ~ C(grade) + sex + region + z", {"sex": bm.Binary()}
    fit = bm.fit(table, ["y"], types=types, outcome=formula, **QUICK)
    (frame,) = fit.impute(1, derived={"both": "grade + sex"})
    np.testing.assert_array_equal(frame["both"], table.grade + table.sex)
    with pytest.raises(bm.DataError, match="needs numbers in 'region'"):
        fit.impute(1, derived={"twice": "2 * region"})


def test_imputations_behind_a_cut_off_do_not_depend_on_the_units():
    rng = np.random.default_rng(1)
    x = rng.normal(size=300)
    data = pd.DataFrame({"x": x, "y": np.where(x > 0.3, np.nan, 20 + 3 * x + rng.gamma(2, 1, 300))})
    plain, tiny = (
        bm.fit(data.assign(y=data.y * unit), **QUICK).impute(1)[0].y / unit for unit in (1, 1e-12)
    )
    np.testing.assert_allclose(tiny, plain, rtol=1e-5)


def test_imputed_counts_pass_the_highest_observed_one():
    rng = np.random.default_rng(1)
    x = rng.normal(size=400)
    data = pd.DataFrame({"x": x, "n": np.where(x > 0.5, np.nan, rng.poisson(np.exp(1.5 * x)))})
    fit = bm.fit(data, outcome=bm.Outcome("n ~ x", "poisson"), **QUICK)
    (auto,), (plain,) = (fit.impute(1, method=method) for method in ("auto", "model"))
    assert auto.n.max() > data.n.max()
    pd.testing.assert_frame_equal(auto, plain)
