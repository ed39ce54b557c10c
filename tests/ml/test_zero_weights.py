"""Rows of weight 0 take no part, whatever they hold."""

import numpy as np
import pytest

import bayes_missing as bm


@pytest.mark.parametrize("covariates", [[], ["x"]])
def test_wild_values_in_them_change_nothing(covariates):
    whole = bm.simulate(240, 0.4, columns=["x", "y", "z"], seed=1)
    data = bm.ampute(whole, ["y"], 0.2, "mar", seed=1).assign(w=1 + np.arange(240) % 3)
    data.loc[:29, ["x", "y", "w"]] = 99999, 99999, 0
    found = bm.fiml(data, weights="w", covariates=covariates)
    expected = bm.fiml(data[30:], weights="w", covariates=covariates)
    np.testing.assert_allclose([found.mean, found.sd], [expected.mean, expected.sd], atol=1e-6)
    assert not found.warnings
