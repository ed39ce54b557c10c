import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import bayes_missing as bm

CORR = np.array([[1, 0.6, -0.3], [0.6, 1, 0], [-0.3, 0, 1]])


def test_moments_lie_within_sampling_error_of_the_design():
    n, mean, sd = 20_000, np.array([0, 100, -5]), np.array([1, 15, 0.1])
    df = bm.simulate(n, CORR, mean=mean, sd=sd, seed=1)
    bound = 4 / np.sqrt(n)
    assert list(df) == ["x1", "x2", "x3"]
    assert (abs(df.mean() - mean) < bound * sd).all()
    assert (abs(df.std() - sd) < bound * sd / np.sqrt(2)).all()
    assert (abs(df.corr() - CORR) <= bound * (1 - CORR**2) + 1e-12).all(axis=None)


def test_labels_are_matched_by_name():
    corr = pd.DataFrame(CORR, list("abc"), list("abc")).iloc[::-1]
    assert_frame_equal(
        bm.simulate(5, corr, mean={"c": 3, "a": 1, "b": 2}, seed=1),
        bm.simulate(5, CORR, mean=[1, 2, 3], columns=list("abc"), seed=1),
    )


def test_one_number_correlates_every_pair():
    assert bm.simulate(5, 0.5).shape == (5, 2)
    assert_frame_equal(
        bm.simulate(5, 0.5, sd=[1, 1, 1], seed=1), bm.simulate(5, (1 + np.eye(3)) / 2, seed=1)
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n": 2.5}, "whole number"),
        ({"corr": 1.2}, "between -1 and 1"),
        ({"corr": -0.9, "columns": list("abc")}, "positive definite"),
        ({"corr": 4 * CORR}, "diagonal"),
        ({"corr": np.tril(CORR)}, "symmetric"),
        ({"corr": [[1, 0], [0]]}, "2 × 2"),
        ({"mean": [1, 2]}, "`mean` must be one finite number, or 3"),
        ({"mean": {"a": 1}, "columns": list("abc")}, "labelled"),
        ({"sd": 0}, "positive"),
        ({"columns": list("aab")}, "distinct"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(bm.DataError, match=message):
        bm.simulate(**{"n": 10, "corr": CORR} | change)
