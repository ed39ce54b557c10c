"""Regressions on and of columns with categories mean what they mean in statsmodels."""

import numpy as np
import pytest
import statsmodels.formula.api as smf

import bayes_missing as bm
from testing.montecarlo import assert_mean, normal_table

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
