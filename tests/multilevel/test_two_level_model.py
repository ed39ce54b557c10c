"""The density of the two-level PyMC model, against one written out with SciPy."""

import numpy as np
import pytensor
import pytest
from pytensor.compile.mode import Mode
from scipy.stats import multivariate_normal, norm

import bayes_missing as bm
from testing.two_levels import Schools


def covariance(sd, corr):
    return corr * np.outer(sd, sd)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayes_missing.errors.DataWarning")
def test_its_likelihood_is_that_of_the_rows_given_their_intercepts():
    rng = np.random.default_rng(1)
    df = Schools(8, 0.3, 4).draw(rng)
    df = df.assign(y=np.sign(df["y"]).clip(0), z=df["z"].mask(df["school"] == 0))
    model = bm.build_model(df, multilevel="school", types={"y": bm.Binary()})
    names = ["mean", "within_sd", "within_corr", "between_sd", "between_corr", "intercept", "icc"]
    unknown = [model[name] for name in ("white", "missing")]
    wanted = [model[name] for name in (*names, "row_position_1")]
    outputs = [model.potentiallogp + model.logp(unknown), *model.replace_rvs_by_values(wanted)]
    evaluate = pytensor.function(model.value_vars, outputs, Mode("py", None))
    point = {name: rng.normal(0, 0.5, np.shape(x)) for name, x in model.initial_point().items()}
    # One position for all, so that the order of the model's rows does not matter.
    point["row_position_1_interval__"][:] = 0.3
    found, mean, *levels, intercepts, icc, positions = evaluate(**point)

    # Back on the standardised scale, where y's latent variable has mean 0 and variance 1.
    centre = np.array([df["x"].mean(), 0, df["z"].mean()])
    scale = np.array([df["x"].std(), 1, df["z"].std()])
    within = covariance(levels[0] / scale[:2], levels[1])
    between = covariance(levels[2] / scale, levels[3])
    assert (within[1, 1] + between[1, 1], between[1, 1]) == pytest.approx((1, icc[1]))
    np.testing.assert_allclose(intercepts[df["school"], 2][df["z"].notna()], df["z"].dropna())
    intercepts, mu = (intercepts - centre) / scale, (mean - centre) / scale * [1, 0, 1]
    expected = multivariate_normal.logpdf(intercepts, mu, between).sum()
    # The Jacobian of the intercepts of x and y, which are not centred.
    expected += 8 * np.log(np.linalg.det(between) / between[2, 2]) / 2
    for x, y, school in df[["x", "y", "school"]].itertuples(index=False):
        x, own = (x - centre[0]) / scale[0], intercepts[school, :2]
        if np.isnan(y):
            expected += norm.logpdf(x, own[0], np.sqrt(within[0, 0]))
            continue
        below, width = (1 - mean[1], mean[1]) if y else (0, 1 - mean[1])
        latent = norm.ppf(below + width * positions[0])
        expected += multivariate_normal.logpdf([x, latent], own, within)
        expected += np.log(width) - norm.logpdf(latent)
    assert found == pytest.approx(expected)
