"""Regressions on and of columns with categories mean what they mean in statsmodels."""

import numpy as np
import pytest
import statsmodels.formula.api as smf

import bayes_missing as bm
from testing.montecarlo import MCSES, assert_mean, normal_table

pytestmark = pytest.mark.filterwarnings("ignore::bayes_missing.DataWarning")


@pytest.fixture(scope="module")
def df():
    rng = np.random.default_rng(1)
    table = normal_table(rng, 500, "xe", r=0)
    treated = rng.random(500) < 0.3
    return table.assign(
        arm=np.where(treated, "drug", "control"),
        y=2.8 * treated + table.x + table.e,
        event=(0.6 - treated + 0.5 * table.x + table.e > 0).astype(int),
    ).drop(columns="e")


@pytest.mark.parametrize(
    "roles",
    [{"columns": ["event", "x", "arm"]}, {"covariates": ["arm", "x"], "columns": ["event"]}],
)
def test_a_binary_outcome_is_a_probit(df, roles):
    theirs = smf.probit("event ~ arm + x", df).fit(disp=False)
    table = bm.fiml(df, types={"event": bm.Binary()}, robust=False, **roles).regress(
        "event ~ arm + x"
    )
    np.testing.assert_allclose(table["estimate"], theirs.params, rtol=1e-4)
    np.testing.assert_allclose(table["se"], theirs.bse, rtol=1e-3)
    assert table.link == "probit"
    assert "Probit regression for event = 1" in repr(table)


def test_a_binary_predictors_coefficient_is_the_difference_between_its_categories(df):
    exact, target = smf.ols("y ~ arm + x", df).fit().params.iloc[1], bm.Coef("y ~ arm + x", "arm")
    assert bm.fiml(df, ["y", "arm", "x"]).estimate(target)["estimate"] == pytest.approx(exact)
    fit = bm.fit(df, ["y", "arm", "x"], seed=1)
    # The prior shrinks a slope by about one part in the number of rows.
    assert_mean(fit.draws(target), exact, exact / len(df))
    assert "arm: drug against control" in repr(fit.regress("y ~ arm + x"))


def test_a_partial_correlation_is_given_the_category_and_not_its_latent_variable():
    rng = np.random.default_rng(1)
    group = rng.integers(2, size=1000)
    df = normal_table(rng, 1000, "xy", r=0).add(2 * group, axis=0).assign(group=group)
    exact = (df - df.groupby(group).transform("mean"))[["x", "y"]].corr().x.y
    found = bm.fiml(df, types={"group": bm.Binary()}).estimate(bm.Corr("x", "y", given=["group"]))
    assert found["estimate"] == pytest.approx(exact)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayes_missing.AssumptionWarning")
@pytest.mark.parametrize("missing", [0, 0.3])
def test_a_rate_beside_a_skewed_column_is_that_of_the_rows(missing, tmp_path):
    rng = np.random.default_rng(1)
    full = normal_table(rng, 2000, "xe", r=0).assign(x=lambda d: np.exp(d.x))
    event = (full.x - 1.5 + full.e > 0).astype(float)
    df = full[["x"]].assign(event=event.mask(rng.random(2000) < missing))
    options = {"types": {"event": bm.Binary()}}
    error = MCSES * event.sem() * np.sqrt(missing / (1 - missing)) + 1e-3
    assert abs(bm.fiml(df, robust=False, **options).mean["event"] - event.mean()) > error
    loaded = bm.load(bm.fit(df, seed=1, **options).save(tmp_path / "fit.nc"))
    for result in (bm.fiml(df, **options), loaded):
        assert abs(result.mean["event"] - event.mean()) < error
