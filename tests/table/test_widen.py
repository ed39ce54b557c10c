"""`widen` loses nothing that changes, and does not guess an order."""

import numpy as np
import pandas as pd
import pytest

import bayes_missing as bm
from bayes_missing.table.long_format import natural_order

RNG = np.random.default_rng(0)
LONG = pd.DataFrame({"id": np.repeat(np.arange(40), 3), "t": np.tile([1, 2, 3], 40)})


@pytest.mark.parametrize("tick", [1.0, "x", True])
def test_ticks_get_a_column_for_each_time(tick):
    ticks = pd.Series([tick] * 120).where(RNG.random(120) < 0.6)
    wide = bm.widen(LONG.assign(smoked=ticks), subject="id", time="t")
    assert list(wide) == ["smoked_1", "smoked_2", "smoked_3"]
    assert wide.count().sum() == ticks.count()


def test_a_subjects_own_column_is_kept_once_despite_gaps():
    long = LONG.assign(sex=(LONG.id % 2).mask(RNG.random(120) < 0.1), study="A")
    assert list(bm.widen(long, subject="id", time="t")) == ["sex", "study"]


@pytest.mark.parametrize(
    ("labels", "is_known"),
    [
        (["V1.2", "V1.11", "V2.1"], False),
        (["V1.1", "V1.2", "V2", "V10"], True),
        (["Week 0.25", "Week 0.5", "Week 10"], True),
    ],
)
def test_dots_in_times(labels, is_known):
    assert natural_order(pd.Series(labels[::-1])) == (labels if is_known else None)


def test_times_in_doubt_are_asked_for():
    times = ["V1.1", "V1.2", "V1.11"]
    long = LONG.assign(t=times * 40, y=RNG.normal(size=120))
    with pytest.raises(bm.DataError, match="List them in `times`"):
        bm.widen(long, subject="id", time="t")
    assert list(bm.widen(long, subject="id", time="t", times=times)) == [f"y_{t}" for t in times]
