"""Rows of weight 0 are people outside the population, so they must move no result."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayes_missing as bm

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ROWS = 1000
SAMPLER = bm.Sampler(draws=500, chains=2)


@pytest.fixture(scope="module")
def inside():
    """x bends with z, and y is lost with x."""
    rng = np.random.default_rng(1)
    z = rng.normal(size=ROWS)
    x = 0.5 * z + 0.4 * (z**2 - 1) + 0.7 * rng.normal(size=ROWS)
    y = 0.5 * x + 0.3 * z + 0.3 * x * z + 0.7 * rng.normal(size=ROWS)
    lacks_x = rng.random(ROWS) < expit(1.2 * z - 1.2)
    lacks_y = lacks_x | (rng.random(ROWS) < expit(1.2 * x - 1.5))
    others = z + rng.normal(size=(3, ROWS))
    others = pd.DataFrame(
        {"u": others[0], "flag": 1.0 * (others[1] > 0), "grade": np.digitize(others[2], [-1, 1])}
    )
    return others.mask(rng.random(others.shape) < 0.3).assign(
        z=z,
        x=np.where(lacks_x, np.nan, x),
        y=np.where(lacks_y, np.nan, y),
        w=rng.uniform(0.5, 2, ROWS),
    )


@pytest.fixture(scope="module")
def both(inside):
    """The outsiders have larger values, other gaps and categories of their own."""
    rng = np.random.default_rng(2)
    z, (x, y) = rng.normal(size=ROWS), 5 + rng.lognormal(size=(2, ROWS))
    outside = pd.DataFrame({"z": z, "u": 1 + z + rng.normal(size=ROWS), "x": x, "y": y})
    outside = outside.assign(flag=rng.choice([1, 9], ROWS), grade=rng.choice([2, 3], ROWS))
    lost = rng.random(outside.shape) < [0.7, 0.2, 0.1, 0.1, 0.5, 0.2]
    outside = outside.mask(lost).assign(w=0.0)
    return pd.concat([outside, inside], ignore_index=True)[inside.columns]


def test_their_gaps_do_not_change_the_correction(inside, both):
    alone, among = (
        bm.fiml(rows, ["z", "x", "y"], weights="w").correction for rows in (inside, both)
    )
    assert alone["in_se"].abs().max() > 1
    np.testing.assert_allclose(among["in_se"], alone["in_se"], atol=0.02)


@pytest.mark.slow
def test_a_category_that_only_they_have_is_no_part_of_the_model(inside, both):
    options = {"columns": ["z", "x", "grade"], "types": {"grade": bm.Ordinal()}, "weights": "w"}
    alone, among = (bm.fiml(rows, **options) for rows in (inside, both))
    assert alone.correction["in_se"].abs().max() > 1
    np.testing.assert_allclose(among.correction["in_se"], alone.correction["in_se"], atol=0.02)


def test_a_pair_that_only_they_have_counts_for_no_degree_of_freedom(inside, both):
    def without_the_pair(rows):
        return rows.assign(u=rows["u"].mask((rows["w"] > 0) & rows["y"].notna()))

    model = "f =~ z + x + y + u"
    alone, among = (bm.fiml(without_the_pair(t), model=model, weights="w") for t in (inside, both))
    assert among.fit_indices["df"] == alone.fit_indices["df"] == 1


def imputed_means(frames, name):
    return np.array([np.average(frame[name], weights=frame["w"]) for frame in frames])


def assert_same_imputed_mean(first, second, name):
    first, second = imputed_means(first, name), imputed_means(second, name)
    error = np.sqrt(first.var(ddof=1) / len(first) + second.var(ddof=1) / len(second))
    assert abs(first.mean() - second.mean()) < 4 * error


@pytest.mark.slow
def test_they_are_no_donors_and_keep_their_own_values(inside, both):
    columns = ["z", "u", "flag"]
    alone, among = (bm.impute(rows, columns, weights="w", m=20, seed=1) for rows in (inside, both))
    for name in ("u", "flag"):
        assert_same_imputed_mean(alone, among, name)
    for frame in among:
        assert frame[columns].notna().all(axis=None)
        assert set(frame["flag"][both["flag"].isna()]) == {0, 1}
        pd.testing.assert_frame_equal(frame[columns].where(both.notna()), both[columns])


@pytest.mark.slow
def test_they_take_no_part_in_the_selection_that_imputes(inside, both):
    options = {
        "weights": "w",
        "mechanism": bm.Selection("u", 1.0, ["z"]),
        "sampler": SAMPLER,
        "seed": 1,
    }
    alone, among = (bm.fit(rows, ["z", "u"], **options).impute(20) for rows in (inside, both))
    assert_same_imputed_mean(alone, among, "u")


def test_they_do_not_sway_the_imputed_share_of_two_values(inside, both):
    tables = inside, both.replace({"flag": {9: 1}})
    fits = (bm.fit(rows, ["x", "flag"], weights="w", seed=1) for rows in tables)
    alone, among = (fit.check().loc["flag", "imputed_mean"] for fit in fits)
    # Each is a share of ten completions of the gaps, which have weights of about the same size.
    assert abs(among - alone) < 4 * np.sqrt(2 * 0.25 / (10 * inside["flag"].isna().sum()))


@pytest.mark.slow
def test_an_outcome_model_has_the_same_estimates_checks_and_warnings(inside, both):
    def fitted(rows):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            fit = bm.fit(rows, [], outcome="y ~ x * z + flag", weights="w", seed=1)
        return fit, {w.message.code for w in caught if w.category is bm.AssumptionWarning}

    (alone, warned), (among, also_warned) = fitted(inside), fitted(both)
    assert also_warned == warned
    first, second = alone.summary(), among.summary()
    error = np.hypot(*(table["sd"] / np.sqrt(table["ess_bulk"]) for table in (first, second)))
    assert ((first["mean"] - second["mean"]).abs() < 4 * error).all()
    pd.testing.assert_series_equal(among.check()["observed_mean"], alone.check()["observed_mean"])
    mean = np.average(inside["z"], weights=inside["w"])
    sd = np.sqrt(np.average((inside["z"] - mean) ** 2, weights=inside["w"]))
    probed = among.regress().simple_slopes("x").index.get_level_values("z")
    np.testing.assert_allclose(probed, [mean - sd, mean, mean + sd], atol=0.005)  # as rounded


@pytest.mark.slow
def test_a_shift_reaches_their_gaps_and_keeps_the_mean_of_the_others(inside, both):
    options = {"weights": "w", "mechanism": bm.Shift("u", 2.0), "sampler": SAMPLER, "seed": 1}
    tables = (rows.assign(u=rows["u"].clip(-3, 3)) for rows in (inside, both))
    fits = (bm.fit(rows, ["z", "u"], **options) for rows in tables)
    alone, among = (fit.impute(20, method="model", bounds={"u": (-3, 3)}) for fit in fits)
    assert_same_imputed_mean(alone, among, "u")
    assert among[0]["u"][both["u"].isna() & (both["w"] == 0)].mean() > 1


@pytest.mark.slow
def test_their_own_category_counts_in_a_derived_column(both):
    fit = bm.fit(
        both, ["z", "grade"], types={"grade": bm.Ordinal()}, weights="w", sampler=SAMPLER, seed=1
    )
    (frame,) = fit.impute(1, derived={"twice": "2 * grade"}, seed=1)
    np.testing.assert_array_equal(frame["twice"], 2 * frame["grade"])
