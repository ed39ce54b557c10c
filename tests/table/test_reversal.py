"""An item is reversed on a range that was declared, and never on one that its answers suggest."""

import numpy as np
import pandas as pd
import pytest

import bayes_missing as bm
from bayes_missing.files.labels import with_labels

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ITEMS = ["a", "b", "c"]
WORDS = ["Never", "Seldom", "Sometimes", "Often", "Always"]
ANSWERS = pd.DataFrame(np.random.default_rng(0).integers(2, 6, (90, 3)), columns=ITEMS)  # never 1
MEAN = ((6 - ANSWERS.a + ANSWERS.b + ANSWERS.c) / 3).mean()


def labelled(frame, words=WORDS):
    labels = words if isinstance(words, dict) else dict(enumerate(words, 1))
    return with_labels(frame, {}, dict.fromkeys(ITEMS, labels), {})


def mean(frame, ends=None, **arguments):
    ml = bm.fiml(frame, scales={"s": bm.Scale(ITEMS, ["a"], ends)}, **arguments)
    return ml.estimate(bm.Mean("s"))["estimate"]


@pytest.mark.parametrize(
    ("frame", "arguments"),
    [
        (ANSWERS, {"ends": (1, 5)}),
        (ANSWERS, {"types": {"a": bm.Ordinal([1, 2, 3, 4, 5])}}),
        (ANSWERS.astype({"a": pd.CategoricalDtype(range(1, 6), True)}), {"columns": ITEMS}),
        (labelled(ANSWERS), {}),
        (labelled(ANSWERS, {1: "Never", 5: "Always"}), {}),
    ],
)
def test_a_declared_range_holds_though_nobody_chose_its_end(frame, arguments):
    assert mean(frame, **arguments) == pytest.approx(MEAN)


@pytest.mark.parametrize(
    ("frame", "types"),
    [
        (ANSWERS, None),
        (ANSWERS, {"a": bm.Ordinal()}),
        (labelled(ANSWERS, [*WORDS, "No opinion"]), None),
        (ANSWERS, {"b": bm.Ordinal(range(1, 6)), "c": bm.Ordinal(range(1, 8))}),
    ],
)
def test_without_one_the_range_is_asked_for(frame, types):
    with pytest.raises(bm.DataError, match="Reversing 'a'.*`range`"):
        mean(frame, types=types)


def test_a_stray_answer_is_named_with_its_row():
    stray = ANSWERS.assign(b=ANSWERS.b.mask(ANSWERS.index == 6, 9))
    with pytest.raises(bm.DataError, match="'b' counts as 9 in data row 7"):
        mean(labelled(stray))
