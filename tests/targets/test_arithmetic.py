"""Arithmetic on targets, indirect effects, and targets for a group or a level."""

import pickle

import numpy as np
import pandas as pd
import pytest

import bayes_missing as bm
from bayes_missing.registry import restore, store


@pytest.fixture(scope="module")
def mediation():
    rng = np.random.default_rng(0)
    age, x, on_m, on_y = rng.standard_normal((4, 400))
    m = 0.5 * x + 0.3 * age + on_m
    return pd.DataFrame({"age": age, "x": x + 5, "m": m, "y": 0.4 * m + 0.2 * x + on_y + 1e9})


@pytest.fixture(scope="module")
def ml(mediation):
    return bm.fiml(mediation, robust=False)


def test_an_indirect_effect_has_sobels_error(ml):
    a = ml.estimate(bm.Coef("m ~ x + age", "x"))
    b = ml.estimate(bm.Coef("y ~ x + m + age", "m"))
    found = ml.estimate(bm.Indirect("x", "m", "y", given=["age"]))
    assert found["estimate"] == pytest.approx(a["estimate"] * b["estimate"])
    sobel = np.hypot(a["estimate"] * b["se"], b["estimate"] * a["se"])
    assert found["se"] == pytest.approx(sobel, rel=1e-4)


def test_the_total_effect_less_the_direct_one_is_the_indirect_one(ml):
    rest = bm.Coef("y ~ x", "x") - bm.Coef("y ~ x + m", "x")
    expected = ml.estimate(bm.Indirect("x", "m", "y"))
    assert ml.estimate(rest).to_numpy() == pytest.approx(expected.to_numpy(), rel=1e-4)


def test_a_difference_of_means_is_paired_and_keeps_its_digits(ml, mediation):
    gaps = mediation["y"] - 1e9 - mediation["m"]
    found = ml.estimate(bm.Mean("y") - 1e9 - bm.Mean("m"))
    assert found["estimate"] == pytest.approx(gaps.mean(), abs=1e-6)
    assert found["se"] == pytest.approx(gaps.std(ddof=0) / 20, rel=1e-4)


def test_numbers_go_on_either_side(ml):
    mean = ml.estimate(bm.Mean("x"))
    found = ml.estimate(1 - np.float64(2) * -bm.Mean("x") / 4)
    assert found["estimate"] == pytest.approx(1 + mean["estimate"] / 2)
    assert found["se"] == pytest.approx(mean["se"] / 2, rel=1e-4)
    assert ml.estimate(1 / bm.Mean("x"))["estimate"] == pytest.approx(1 / mean["estimate"])


def test_the_posterior_combines_joint_draws(mediation):
    fit = bm.fit(mediation, robust=False, seed=1)
    first, second = bm.Corr("x", "m"), bm.Corr("m", "y")
    assert fit.draws(first - second) == pytest.approx(fit.draws(first) - fit.draws(second))


def test_a_compound_target_is_a_value():
    gap = 2 * (bm.Corr("a", "b", group="f") - bm.Corr("a", "b", level="within"))
    assert restore(bm.Target, store(gap)) == gap == pickle.loads(pickle.dumps(gap))
    assert bm.Mean("a", group="f") != bm.Mean("a")
    assert repr(bm.Mean("a", group="f") / 2) == "(Mean(column='a', group='f') / 2)"
    assert gap.label == (
        "2 * ((correlation of a and b in group f) - (correlation of a and b within clusters))"
    )


@pytest.mark.parametrize(
    ("target", "way_out"),
    [
        (bm.Mean("x", group="f"), "group="),
        (bm.Corr("x", "y") - bm.Corr("x", "y", level="within"), "multilevel="),
    ],
)
def test_a_result_refuses_a_part_that_it_lacks(ml, target, way_out):
    with pytest.raises(bm.DataError, match=way_out):
        ml.estimate(target)


@pytest.mark.parametrize("other", ["a", np.nan, None])
def test_only_targets_and_numbers_combine(other):
    with pytest.raises(bm.DataError, match="finite numbers"):
        bm.Mean("x") + other


def test_sides_that_read_a_binary_column_differently_are_refused(mediation):
    data = mediation.assign(x=mediation["x"] > 5)
    ml = bm.fiml(data, ["x", "m"], types={"x": bm.Binary()})
    with pytest.raises(bm.DataError, match="latent variable"):
        ml.estimate(bm.Coef("m ~ x", "x") - bm.Corr("m", "x"))
