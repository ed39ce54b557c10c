"""A column of a text file or a sheet as it was spelt, for writing it out again."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from bayes_missing.files.numerals import Text, blanked

_PLAIN_NUMBER = r"^[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?$"


def as_spelt(column: pd.Series, cells: Text, declared: tuple[str, ...]) -> pd.Series:
    """`column` with its words as they were in `cells`, even "NA". `declared` codes stay gaps."""
    if column.dtype.kind in "biuf":
        return column
    words = cells.to_pandas().where(pc.is_valid(blanked(cells, ("", *declared))).to_numpy())
    if column.dtype == "str":
        return words.rename(column.name)
    # Numbers with stray text among them.
    numerals = numerals_as_spelt(pd.to_numeric(column, errors="coerce"), cells)
    return numerals.astype("str").mask(column.map(lambda cell: isinstance(cell, str)), words)


def numerals_as_spelt(column: pd.Series, cells: Text) -> pd.Series:
    """Numbers as text such as 1.10 or 007, wherever any program would read that as their value."""
    text = blanked(cells)
    text = pc.if_else(pc.match_substring_regex(text, _PLAIN_NUMBER), text, None)
    values = column.to_numpy(float, na_value=np.nan)
    is_same = text.cast("float64").to_numpy() == values
    ours = pd.Series(pc.cast(values, "string"), dtype="str").where(column.notna())
    spelt = text.to_pandas().where(is_same, ours).rename(column.name)
    return column if spelt.equals(ours) else spelt
