"""Imputations of a clustered or stratified sample hold its design."""

import numpy as np
import pandas as pd
import pytest

import bayes_missing as bm
from testing.montecarlo import MCSES

QUICK = {"sampler": bm.Sampler(chains=2, draws=200), "seed": 1}
UNIT = np.repeat(np.arange(40), 20)

pytestmark = pytest.mark.filterwarnings("ignore::bayes_missing.errors.Caution")


@pytest.fixture(scope="module")
def complete():
    rng = np.random.default_rng(1)
    x, shared = rng.standard_normal(len(UNIT)), rng.standard_normal((2, 40))[:, UNIT]
    y = 0.5 * x + shared[0] + rng.standard_normal(len(UNIT))
    columns = {"x": x, "y": y, "item": y.round().clip(-2, 2), "size": (5 * shared[1]).round()}
    return pd.DataFrame(columns).assign(unit=UNIT, w=rng.uniform(1, 3, len(UNIT)), half=UNIT % 2)


def between_variance(values):
    return values.groupby(UNIT).mean().var()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["y", "item"])
@pytest.mark.parametrize(
    "design",
    [{"cluster": "unit"}, {"cluster": "unit", "weights": "w", "group": "half"}, {"strata": "unit"}],
    ids=str,
)
def test_what_a_clusters_rows_share_is_kept(complete, name, design):
    data = complete.assign(**{name: complete[name].mask(complete.index % 2 == 0)})
    frames = bm.fit(data, ["x", name], **design, **QUICK).impute(20)
    found, truth = [between_variance(f[name]) for f in frames], between_variance(complete[name])
    # Imputing the rows as independent would leave about a quarter of it.
    assert abs(np.mean(found) - truth) < MCSES * np.std(found) < 0.6 * truth


@pytest.mark.slow
def test_a_clusters_own_column_gets_one_value_in_each(complete):
    data = complete.assign(size=complete["size"].mask(UNIT % 5 == 0))
    frame = bm.impute(data, ["x", "y", "size"], cluster="unit", m=1, seed=1)[0]
    assert (frame.groupby("unit")["size"].nunique() == 1).all()
    assert (frame["size"] % 1 == 0).all()


@pytest.mark.slow
def test_what_a_chain_cannot_hold_is_refused_with_ways_out_that_work(complete):
    data = complete.assign(y=complete["y"].mask(complete.index % 2 == 0))

    def imputed(delta, **design):
        fit = bm.fit(data, ["x", "y"], mechanism=bm.Shift("y", delta), **design, **QUICK)
        return fit.impute(2, method="model")[0]["y"]

    model = {"mechanism": bm.Selection("y", 0.5, instruments=["w"]), **QUICK}
    with pytest.raises(bm.DataError, match=r"stated delta.*without `cluster`"):
        bm.fit(data, ["x", "y"], cluster="unit", **model).impute(2)
    assert bm.fit(data, ["x", "y"], **model).impute(2)[0]["y"].notna().all()
    moved = imputed(2, cluster="unit") - imputed(1, cluster="unit")
    np.testing.assert_allclose(moved, data["y"].isna(), atol=1e-9)


@pytest.mark.slow
def test_a_chain_draws_censored_cells_from_beyond_their_limit(complete):
    data = complete.assign(y=complete["y"].clip(0).mask(complete.index % 5 == 0))
    fit = bm.fit(data, ["x", "y"], types={"y": bm.Censored(lower=0)}, cluster="unit", **QUICK)
    assert pd.concat(fit.impute(2))["y"].min() == 0
    frames = fit.impute(20, uncensored=True)
    assert (frames[0]["y"][data["y"] == 0] < 0).all()
    assert (frames[0]["y"][data["y"].isna()] < 0).any()
    means = [frame["y"].mean() for frame in frames]
    assert abs(np.mean(means) - complete["y"].mean()) < MCSES * np.std(means) < 0.5
