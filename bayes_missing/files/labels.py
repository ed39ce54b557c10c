"""What an SPSS, Stata or SAS file says of its columns. It travels in the frame's `attrs`."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from typing import Any, Self

import pandas as pd


class _ByColumn(dict[Any, Any]):
    """pandas copies `attrs` deeply at every step, which is slow for thousands of labels."""

    def __deepcopy__(self, _: object) -> Self:
        return self


def with_labels(
    frame: pd.DataFrame,
    labels: Mapping[Any, str],
    value_labels: Mapping[Any, Mapping[Any, str]],
    measures: Mapping[Any, str],
) -> pd.DataFrame:
    """Return `frame` with whichever of these are not empty in its `attrs`."""
    given = {"labels": labels, "value_labels": value_labels, "measures": measures}
    frame = frame.copy(deep=False)
    frame.attrs |= {key: _ByColumn(by_column) for key, by_column in given.items() if by_column}
    return frame


def label_attrs(frame: pd.DataFrame) -> dict[Hashable, Any]:
    """Return the part of `attrs` that a table of results needs to label its rows."""
    return {key: frame.attrs[key] for key in ("labels", "value_labels") if key in frame.attrs}


def variable_labels(frame: pd.DataFrame) -> dict[Hashable, str]:
    """Return the label of each column that has one."""
    return {name: str(label) for name, label in _by_column(frame, "labels").items() if label}


def value_labels(frame: pd.DataFrame, name: Hashable) -> dict[Any, str]:
    """Return the labels of a column's answers, by code. Codes that mean a gap are left out."""
    labels = _by_column(frame, "value_labels").get(name, {})
    if labels and name in frame and frame[name].dtype.kind in "iuf":
        with suppress(ValueError):  # Parquet keeps `attrs` as JSON, whose keys are text
            return {float(code): label for code, label in labels.items()}
    return dict(labels)


def measure(frame: pd.DataFrame, name: Hashable) -> str | None:
    """Return "nominal", "ordinal" or "scale" if SPSS marked the column so."""
    return _by_column(frame, "measures").get(name)


def _by_column(frame: pd.DataFrame, key: str) -> Mapping[Any, Any]:
    found = frame.attrs.get(key)
    return found if isinstance(found, Mapping) else {}
