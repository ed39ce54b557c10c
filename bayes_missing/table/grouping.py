"""The rows of each level of a `group` column."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from bayes_missing.errors import DataError
from bayes_missing.table.row_labels import categories
from bayes_missing.wording import quoted

MOST_GROUPS = 50


def rows_by_group(frame: pd.DataFrame, name: Hashable) -> dict[Hashable, np.ndarray]:
    """Positions, with the groups in sorted order or in that of a categorical column."""
    found = categories(frame, name, "group")
    labels = found.categories.tolist()
    if nested := [label for label in labels if isinstance(label, tuple)]:
        raise DataError(
            f"The `group` column {quoted(name)} holds tuples, such as {quoted(nested[0])}, and a "
            f"label is one word or number. Convert it, as data[{quoted(name)}].map(str) does."
        )
    if len(labels) < 2:
        raise DataError(
            f"The `group` column {quoted(name)} is {quoted(labels[0])} in every row. Leave "
            "`group` out."
        )
    if len(labels) > MOST_GROUPS:
        raise DataError(
            f"The `group` column {quoted(name)} has {len(labels):,} values, over the limit of "
            f"{MOST_GROUPS}. For many units of one kind, such as schools, use "
            f"`multilevel={quoted(name)}` or `cluster={quoted(name)}`."
        )
    return {label: np.flatnonzero(found.codes == k) for k, label in enumerate(labels)}
