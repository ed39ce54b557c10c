import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import bayes_missing as bm
from testing.datasets import EXPECTED, load

MICE = EXPECTED["nhanes"]["pool"]
Q, U = (
    pd.DataFrame(MICE["inputs"][key], columns=MICE["terms"]) for key in ("estimates", "variances")
)


def test_matches_mice():
    pooled = bm.pool(estimates=Q, variances=U, df_complete=MICE["inputs"]["dfcom"])
    assert list(pooled) == ["estimate", "se", "df", "fmi", "lower", "upper", "p"]
    assert list(pooled.index) == MICE["terms"]
    for name, column in pooled.rename(columns={"lower": "ci_lower", "upper": "ci_upper"}).items():
        assert_allclose(column, MICE["outputs"][name], rtol=1e-8, atol=1e-7)


def test_a_large_sample_has_rubins_degrees_of_freedom():
    pooled = bm.pool(estimates=Q, variances=U)
    assert_allclose(pooled["df"], 4 / np.square(MICE["outputs"]["lambda"]), rtol=1e-8)


def test_imputations_that_agree_give_the_complete_data_answer():
    row = bm.pool(estimates=[2, 2, 2], variances=[4, 4, 4], prob=0.9).iloc[0]
    expected = [2, 2, np.inf, 0, *stats.norm.interval(0.9, 2, 2), 2 * stats.norm.sf(1)]
    assert_allclose(row, expected)


def test_terms_are_matched_by_name_or_else_by_position():
    pooled = bm.pool(estimates=Q, variances=U)
    assert_frame_equal(bm.pool(estimates=Q, variances=U.iloc[:, ::-1]), pooled)
    assert_frame_equal(bm.pool(estimates=Q.to_numpy(), variances=U), pooled)
    assert_frame_equal(bm.pool(estimates=Q.to_dict("records"), variances=U.to_numpy()), pooled)


def test_statsmodels_results_bring_their_terms_and_degrees_of_freedom():
    frames = [load("nhanes").fillna({"bmi": 25 + k, "chl": 180 + 9 * k}) for k in range(3)]
    fits = [smf.ols("chl ~ age + bmi", frame).fit() for frame in frames]
    expected = bm.pool(
        estimates=[fit.params for fit in fits],
        variances=[np.diag(fit.cov_params()) for fit in fits],
        df_complete=22,
    )
    fits[1] = smf.ols("chl ~ bmi + age", frames[1]).fit()
    assert_frame_equal(bm.pool(iter(fits)), expected)
    fits[1] = smf.ols("chl ~ age", frames[1]).fit()
    with pytest.raises(bm.DataError, match="imputation 2 .* 'bmi'"):
        bm.pool(fits)


def clustered(seed=0):
    rng, unit = np.random.default_rng(seed), np.repeat(np.arange(8), 40)
    x = rng.normal(size=len(unit))
    y = 10 * (x + rng.normal(size=8)[unit] + rng.normal(size=len(unit)))
    choice = np.array(["bus", "car", "train"])[np.digitize(y, [-3, 10])]
    return pd.DataFrame({"unit": unit, "x": x, "y": y, "time": np.exp(y / 10), "choice": choice})


MODELS = {
    "robust, unnamed": lambda d: smf.ols("y ~ x", d).fit().get_robustcov_results("HC1"),
    "arrays": lambda d: sm.OLS(d.y.to_numpy(), sm.add_constant(d.x.to_numpy())).fit(),
    "glm": lambda d: smf.glm("time ~ x", d, family=sm.families.Poisson()).fit(),
    "gee": lambda d: smf.gee("y ~ x", "unit", d).fit(),
    "quantile": lambda d: smf.quantreg("y ~ x", d).fit(q=0.33),
    "cox": lambda d: smf.phreg("time ~ x", d).fit(),
}


@pytest.mark.parametrize("name", MODELS)
def test_equal_results_give_the_models_own_terms_estimates_and_errors(name):
    result = MODELS[name](clustered())
    pooled = bm.pool([result] * 3)
    assert list(pooled.index) == result.model.exog_names
    assert_allclose(pooled[["estimate", "se"]].T, [result.params, result.bse])


def test_cluster_robust_results_have_the_clusters_degrees_of_freedom():
    df = clustered()
    result = smf.ols("y ~ x", df).fit(cov_type="cluster", cov_kwds={"groups": df.unit}, use_t=True)
    assert_allclose(bm.pool([result] * 3)["df"], 7 * (7 + 1) / (7 + 3))
    assert_allclose(bm.pool([result] * 3, df_complete=97)["df"], 97 * 0.98)


def test_a_mixed_models_variance_components_are_in_the_outcomes_units():
    fits = [
        smf.mixedlm("y ~ x", clustered(seed), groups="unit").fit(method="powell")
        for seed in range(3)
    ]
    pooled = bm.pool(fits)
    assert_allclose(pooled.loc["unit Var", "estimate"], np.mean([fit.cov_re for fit in fits]))
    assert pooled.loc["unit Var"].drop("estimate").isna().all()
    fixed = bm.pool(
        estimates=[fit.fe_params for fit in fits],
        variances=[fit.bse_fe**2 for fit in fits],
        df_complete=311,
    )
    assert_frame_equal(pooled.loc[["x"]], fixed.loc[["x"]])
    assert fits[0].params["unit Var"] == fits[0].cov_re.iloc[0, 0] / fits[0].scale


def test_a_multinomial_model_has_a_row_per_outcome_and_term():
    frames = [clustered(seed) for seed in range(3)]
    fits = [sm.MNLogit(d.choice, sm.add_constant(d.x)).fit(disp=0) for d in frames]
    pooled = bm.pool(fits)
    assert list(pooled.index) == ["car: const", "car: x", "train: const", "train: x"]
    slopes = [fit.params.loc["x", 0] for fit in fits]
    total = np.mean([fit.bse.loc["x", 0] ** 2 for fit in fits]) + 4 / 3 * np.var(slopes, ddof=1)
    assert_allclose(pooled.loc["car: x", ["estimate", "se"]], [np.mean(slopes), np.sqrt(total)])


def test_equations_that_have_names_keep_them():
    result = sm.tsa.VAR(clustered()[["x", "y"]]).fit(1)
    row = bm.pool([result] * 2).loc["y: L1.x", ["estimate", "se"]]
    assert_allclose(row, [result.params.loc["L1.x", "y"], result.bse.loc["L1.x", "y"]])


def test_a_constrained_coefficient_has_only_its_value():
    result = smf.glm("y ~ x + unit", clustered()).fit_constrained("x = 9")
    pooled = bm.pool([result] * 2)
    assert_allclose(pooled["estimate"], result.params)
    assert list(pooled["se"].isna()) == [False, True, False]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"variances": None}, "both"),
        ({"results": []}, "either"),
        ({"results": [Q, Q], "estimates": None, "variances": None}, "not DataFrame"),
        ({"estimates": Q[:1], "variances": U[:1]}, "at least 2"),
        ({"variances": U[:4]}, "same shape"),
        ({"variances": U.rename(columns={"age": "Age"})}, "same names"),
        ({"variances": np.ones((5, 3, 3))}, "a column per term"),
        ({"variances": U * [1, -1, 1]}, "'age' are not positive"),
        ({"estimates": Q * [1, 1, np.inf]}, "'bmi'"),
        ({"estimates": Q.set_axis(list("aab"), axis=1)}, "twice"),
        ({"estimates": [Q.loc[0], Q.loc[1][::-1]], "variances": np.ones((2, 3))}, "orders"),
        ({"df_complete": 0}, "df_complete"),
        ({"prob": 95}, "prob"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(bm.DataError, match=message):
        bm.pool(**{"estimates": Q, "variances": U} | change)
