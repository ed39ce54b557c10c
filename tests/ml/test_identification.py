"""What the data cannot determine is withheld under every model, and the cause is named."""

import numpy as np
import pytest

import bayes_missing as bm
from bayes_missing.ml.blind_spots import pair_bounds
from testing.montecarlo import normal_table

VERBS = [bm.fiml, lambda *args, **options: bm.fit(*args, seed=1, **options)]


@pytest.fixture
def table():
    return normal_table(np.random.default_rng(1), 200, "abc", r=0.5)


def lost(result):
    return list(result.summary().query("not identified").index)


def test_bounds_use_a_whole_chain_of_pairs():
    # Only neighbouring waves are seen together, so the angles between them can at most add up.
    lags = np.abs(np.subtract.outer(range(4), range(4)))
    for order in ([0, 1, 2, 3], [3, 1, 0, 2]):
        lag = lags[np.ix_(order, order)]
        found = pair_bounds(0.95**lag, lag < 2, order.index(0), order.index(3))
        assert found == pytest.approx((np.cos(3 * np.arccos(0.95)), 1), abs=1e-4)


def test_a_selection_model_does_not_identify_a_pair_never_seen_together(table):
    table.loc[:99, "b"] = table.loc[100:, "c"] = np.nan
    with pytest.warns(bm.IdentificationWarning, match="never observed in the same row"):
        ml = bm.fiml(table, mechanism=bm.Selection("b", 0.3, ["a"]))
    assert lost(ml) == ["corr[b, c]"]
    assert np.isnan(ml.cov.b.c)


@pytest.mark.slow
@pytest.mark.parametrize("verb", VERBS)
def test_a_skipped_question_stays_unknown_when_its_gate_is_binary(table, verb):
    df = table.assign(a=table.a > 0, c=table.c.where(table.a > 0))
    with pytest.warns(bm.IdentificationWarning, match="'c' is observed only where 'a' is True"):
        assert "mean[c]" in lost(verb(df, types={"a": bm.Binary()}))


def test_an_unseen_group_is_noticed_even_where_fiml_fails(table):
    df = table.assign(site=np.resize(["x", "y", "z"], 200))
    df = df.assign(c=df.c.where(df.site != "x"), b=df.b[:4])
    with pytest.warns(bm.IdentificationWarning) as caught:
        fit = bm.fit(df, covariates=["site"], seed=1)
    told = " ".join(str(each.message) for each in caught)
    assert "FIML does not exist" in told
    assert "'site[y]', 'site[z]' are exactly dependent" in told
    assert "mean[c]" in lost(fit)


@pytest.mark.slow
@pytest.mark.parametrize("verb", VERBS)
def test_a_group_that_is_all_censored_has_no_mean(table, verb):
    df = table.assign(site=np.resize(["x", "y"], 200))
    df["c"] = df.c.clip(0).where(df.site == "x", 0.0)
    with pytest.warns(bm.IdentificationWarning, match="'c' is at its lowest or highest value"):
        result = verb(df, types={"c": bm.Censored(lower=0)}, covariates=["site"])
    assert lost(result) == ["mean[c]", "sd[c]", "corr[a, c]", "corr[b, c]"]


def test_a_pair_that_shares_a_few_rows_is_named(table):
    table.loc[:94, "b"] = table.loc[100:, "c"] = np.nan
    with pytest.warns(bm.IdentificationWarning, match="'b' and 'c' in 5"):
        bm.fiml(table)


def test_a_total_with_one_slip_is_not_refused(table):
    df = table.assign(total=table.a + table.b)
    df.loc[0, ["total", "c"]] = df.total[0] + 0.02, np.nan
    with pytest.warns(UserWarning, match="dependent"):
        ml = bm.fiml(df)
    assert ml.corr.a.total == pytest.approx(df.corr().a.total)


def test_only_the_parts_of_a_total_are_blamed(table):
    df = table.assign(copy=table.c * 2, total=table.a + table.b)
    with pytest.raises(bm.DataError, match="'copy' is an exact linear function of 'c' in all 200"):
        bm.fiml(df)


def test_an_unidentified_target_has_no_tipping_point(table):
    table.loc[:99, "b"] = table.loc[100:, "c"] = np.nan
    with pytest.warns(bm.IdentificationWarning):
        sens = bm.sensitivity(table, bm.Shift("b"), target=bm.Corr("b", "c"), seed=1)
    assert sens.tipping_point is None
    assert "do not identify" in sens.conclusion
