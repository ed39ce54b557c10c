"""`Fit.posterior_predictive` gives ArviZ each cell's distribution given the rest of its row."""

import arviz as az
import numpy as np
import pytest
from matplotlib import pyplot
from scipy import stats

import bayes_missing as bm
from testing.scenarios import scenario

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUICK = {"sampler": bm.Sampler(draws=100), "seed": 1}


def test_densities_and_replicates_are_the_conditional_normal():
    frame = scenario("mar")[0][["x", "y"]] * 7 + 3
    idata = bm.fit(frame, **QUICK).posterior_predictive()
    (mean_x, mean_y), (sd_x, sd_y) = (
        np.moveaxis(idata["joint"][name].to_numpy(), -1, 0)[..., None] for name in ("mean", "sd")
    )
    r = idata["joint"]["corr"].to_numpy()[..., 0, 1, None]
    x, y = frame.dropna(subset="x").to_numpy().T
    mean = mean_x + r * sd_x * np.nan_to_num((y - mean_y) / sd_y)
    sd = sd_x * np.where(np.isnan(y), 1, np.sqrt(1 - r**2))
    assert np.isnan(y).any()
    np.testing.assert_array_equal(idata["observed_data"]["x"], x)
    np.testing.assert_allclose(idata["log_likelihood"]["x"], stats.norm.logpdf(x, mean, sd))
    z = (idata["posterior_predictive"]["x"].to_numpy() - mean) / sd
    assert stats.kstest(z.ravel(), "norm").pvalue > 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("name", ["selection", "categories", "censored", "truncated"])
def test_loo_pit_is_uniform_where_the_model_holds(name):
    frame, options = scenario(name, n=200)
    fit = bm.fit(frame, **options, **QUICK)
    pit = az.loo_pit(fit.posterior_predictive())
    for column in fit.columns:
        observed = fit.idata["observed_data"][column].to_numpy()
        replicates = fit.idata["posterior_predictive"][column].to_numpy()
        assert abs(replicates.mean() - observed.mean()) < 4 * stats.sem(observed)
        if column not in fit.types or name != "censored":  # a bound's ties are not spread out
            assert stats.kstest(pit[column], "uniform").pvalue > 1e-4


@pytest.mark.slow
def test_arviz_plots_it_and_it_is_saved(tmp_path):
    frame = scenario("mar")[0].set_axis(["km/h", "y", "draw"], axis=1)
    fit = bm.fit(frame, log_likelihood=True, **QUICK)
    elpd = az.loo(fit.idata).elpd
    fit.posterior_predictive()
    figure = az.plot_ppc_dist(fit.idata, backend="matplotlib").viz["figure"].item()
    pyplot.close(figure)
    assert sum(bool(ax.lines) for ax in figure.axes) == 3
    assert az.loo(fit.log_likelihood()).elpd == elpd
    loaded = bm.load(fit.save(tmp_path / "fit.nc"))
    assert list(az.loo_pit(loaded.idata)) == ["km_h", "y", "draw_"]
