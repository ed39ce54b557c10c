"""A free rho that runs to ±1 has one outcome, whatever the rounding."""

import numpy as np
import pytest

import bayes_missing as bm
from testing.montecarlo import normal_table


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("columns", "orders"), [("y", 20), ("yz", 3)])
def test_rho_at_its_boundary_does_not_depend_on_the_order_of_the_rows(columns, orders):
    df = normal_table(np.random.default_rng(1), 300, "x" + columns)
    for name in columns:
        df[name] = df[name].where(df[name] > 0)
    mechanism = [bm.Selection(name, "free", ["x"]) for name in columns]
    first, *others = (
        bm.fiml(df.sample(frac=1, random_state=order), mechanism=mechanism)
        for order in range(orders)
    )
    for ml in others:
        assert any("boundary, rho = +1" in str(each) for each in ml.warnings)
        assert ml.mean_se.isna().all()
        assert ml.loglik == pytest.approx(first.loglik, abs=1e-6)
        np.testing.assert_allclose(ml.mean, first.mean, atol=1e-5)
