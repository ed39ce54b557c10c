"""An unrelated nominal column changes no other answer, and a design informs the imputations."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayes_missing as bm
from testing.montecarlo import assert_recovers, normal_table, with_gaps
from testing.regressions import PARTIES, three_tenths_missing, two_level

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]

SETTINGS = {"sampler": bm.Sampler(1000, 2), "seed": 1}
NOMINAL = {"party": bm.Nominal()}


def assert_agree(data, columns, targets, types=None, **arguments):
    """The two models differ in their priors and their widening, which is a part of one SE."""
    data = data.assign(party=np.random.default_rng(9).choice([*PARTIES, None], len(data)))
    usual, chained = (
        bm.fit(
            data, [*columns, *more], types=(types or {}) | more, **arguments, **SETTINGS
        ).estimate(targets)
        for more in ({}, NOMINAL)
    )
    assert (np.abs(chained["median"] - usual["median"]) < 0.5 * usual["sd"]).all()
    assert (chained["sd"] / usual["sd"]).between(0.75, 1.33).all()


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"mechanism": bm.Shift("b", 1.5)},
        {"mechanism": bm.Selection("b", -0.6, predictors=["x"])},
        {"group": "arm"},
    ],
    ids=["MAR", "Shift", "Selection", "group"],
)
def test_latent_and_censored_columns_keep_their_meaning(arguments):
    rng = np.random.default_rng(1)
    data = normal_table(rng, 600, "xbop").assign(arm=np.arange(600) % 2)
    data = data.assign(
        b=(data.b + data.arm / 2 > 0.3) * 1,
        o=np.digitize(data.o, [-1, 0, 0.5, 1]),
        p=data.p.clip(-0.5),
    )
    data = with_gaps(rng, data.drop(columns="arm")).assign(arm=data.arm)
    types = {"b": bm.Binary(), "o": bm.Ordinal(), "p": bm.Censored(lower=-0.5)}
    targets = [bm.Corr("x", "b"), bm.Corr("b", "o"), bm.Corr("o", "p"), bm.Mean("b"), bm.SD("p")]
    targets += [bm.Coef("b ~ x", "x"), bm.Coef("b ~ x", "Intercept")]
    assert_agree(data, list("xbop"), targets, types, **arguments)


def test_both_levels_keep_their_meaning():
    rng = np.random.default_rng(2)
    data = three_tenths_missing(rng, two_level(rng, 50, 6), "x", "context")
    targets = [bm.ICC("x"), bm.ICC("context"), bm.Mean("x"), bm.Corr("x", "w")]
    targets += [bm.Corr("x", "context", level=level) for level in ("within", "between")]
    assert_agree(data, ["x", "context", "w"], targets, multilevel="school")


def test_gaps_that_depend_on_the_stratum_leave_no_bias():
    rng = np.random.default_rng(3)
    stratum, x = np.arange(1200) % 3, rng.normal(size=1200)
    y = stratum + x + rng.normal(size=1200)
    data = pd.DataFrame({"x": x, "y": y, "stratum": stratum})
    data["y"] = data.y.mask(rng.random(1200) < expit(2.0 * stratum - 2.5))
    fit = bm.fit(data, [], outcome="y ~ x", strata="stratum", **SETTINGS)
    assert_recovers(fit.draws(bm.Param("Intercept")), 1.0, data.y.mean())
