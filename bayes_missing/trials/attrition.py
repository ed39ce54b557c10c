"""Who left a trial, when, and how they were doing."""

import numpy as np
import pandas as pd

from bayes_missing.trials.subjects import Subjects


def dropout_table(subjects: Subjects) -> pd.DataFrame:
    """By arm and visit: who was seen, who missed it and came back, and who had left by then."""
    has_left = np.arange(len(subjects.visits)) >= subjects.leaves_at[:, None]
    states = {
        "randomised": np.ones_like(has_left),
        "observed": subjects.seen,
        "intermittent": ~subjects.seen & ~has_left,
        "dropped_out": has_left,
    }
    in_arm = (subjects.arm == np.arange(len(subjects.arms))[:, None]).astype(int)
    index = pd.MultiIndex.from_product([subjects.arms, subjects.visits], names=["arm", "visit"])
    table = pd.DataFrame({name: (in_arm @ each).ravel() for name, each in states.items()}, index)
    return table.assign(share_dropped_out=table["dropped_out"] / table["randomised"])


def profiles(subjects: Subjects) -> pd.DataFrame:
    """The observed mean at each visit, by arm and by the last visit attended."""
    who, when = np.nonzero(subjects.seen)
    keys = [subjects.arm[who], subjects.leaves_at[who] - 1, when]
    table = pd.Series(subjects.outcomes[who, when]).groupby(keys).agg(["size", "mean"])
    arm, last, visit = (table.index.get_level_values(k).to_numpy() for k in range(3))
    labels = [subjects.arms[arm], subjects.visits[last], subjects.visits[visit]]
    index = pd.MultiIndex.from_arrays(labels, names=["arm", "last_visit", "visit"])
    return table.set_axis(index).rename(columns={"size": "subjects"})
