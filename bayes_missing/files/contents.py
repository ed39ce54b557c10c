"""What a reader finds in a file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Contents:
    """A file's table, and what else the file says about it.

    Attributes
    ----------
    frame : DataFrame
    notes : list of Warning
        Not yet issued.
    cells : mapping
        Each column of a text file or a sheet as it was spelt, in Arrow strings.
    labels, value_labels : mapping
        By column, as SPSS, Stata and SAS keep them.
    measures : mapping
        SPSS's "nominal", "ordinal" or "scale", by column.
    missing_ranges : mapping
        The lowest and highest code of each range that SPSS declares missing, by column.
    """

    frame: pd.DataFrame
    notes: list[Warning] = field(default_factory=list)
    cells: Mapping[str, Any] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    value_labels: Mapping[str, Mapping[Any, str]] = field(default_factory=dict)
    measures: Mapping[str, str] = field(default_factory=dict)
    missing_ranges: Mapping[str, list[tuple[Any, Any]]] = field(default_factory=dict)
