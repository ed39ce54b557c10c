"""Which columns of an input are modelled."""

from collections.abc import Collection, Hashable
from typing import Any

import numpy as np
import pandas as pd

from bayes_missing.arguments import as_names
from bayes_missing.errors import DataError, DataWarning
from bayes_missing.files.limits import MAX_COLUMNS
from bayes_missing.table import identifiers
from bayes_missing.table.conversion import as_numbers, examine, kind_of
from bayes_missing.wording import listed, quoted, require_columns, require_distinct

_RENAME = "Rename them so that each has its own name."


def choose(
    frame: pd.DataFrame,
    columns: Any,
    discrete: Collection[Hashable] = (),
    set_aside: Collection[Hashable] = (),
) -> tuple[dict[Hashable, pd.Series], list[Warning]]:
    """The columns to model, and a warning that names any left out."""
    if 0 in frame.shape:
        raise DataError(f"The data are empty: {len(frame)} rows, {frame.shape[1]} columns.")
    require_columns(frame, [*discrete, *set_aside])
    if columns is None:
        return _default_columns(frame, discrete, set_aside)
    is_one_name = isinstance(columns, tuple) and columns in list(frame)  # of a MultiIndex
    return select(frame, [columns] if is_one_name else as_names(columns)), []


def doubts_of_head(head: pd.DataFrame, chosen: Collection[Hashable]) -> list[Warning]:
    """What the default columns might get wrong, given that `head` is only the first rows."""
    undecided = [name for name in chosen if identifiers.is_undecided(name, examine(head[name])[0])]
    doubts = []
    if undecided:
        doubts.append(f"{listed(undecided)} (modelled) may be a row identifier")
    if left_out := [name for name in head if name not in chosen]:
        doubts.append(f"{listed(left_out)} (left out) may hold measurements")
    text = (
        f"Only the first {len(head):,} rows chose the columns. By the later ones, "
        f"{' and '.join(doubts)}. Settle it with `columns`."
    )
    return [DataWarning(text)] if doubts else []


def select(frame: pd.DataFrame, names: Collection[Hashable]) -> dict[Hashable, pd.Series]:
    if not names:
        raise DataError("`columns` is empty. Name the columns to model, or leave it out.")
    _require_within_limit(len(names))
    require_columns(frame, names)
    require_distinct(names, "Name each only once in `columns`.")
    require_distinct((name for name in frame if name in names), _RENAME)
    positions = {name: j for j, name in enumerate(frame)}
    labels = list(frame)
    return {labels[positions[name]]: frame.iloc[:, positions[name]] for name in names}


def _default_columns(
    frame: pd.DataFrame, discrete: Collection[Hashable], set_aside: Collection[Hashable]
) -> tuple[dict[Hashable, pd.Series], list[Warning]]:
    require_distinct(frame, _RENAME)
    chosen, left_out = {}, []
    for name, column in frame.items():
        if name in set_aside:
            continue
        if name not in discrete and (reason := _reason_to_leave_out(column)):
            left_out.append(f"{quoted(name)} ({reason})")
        else:
            chosen[name] = column
    _require_within_limit(len(chosen))
    told = f"Left out of the analysis: {', '.join(left_out)}." if left_out else ""
    if not chosen:
        raise DataError(
            f"The data have no numeric column to model. {told} Name the columns in `columns`, "
            "or check that the file was read with the right `delimiter` and `decimal`."
        )
    return chosen, [DataWarning(f"{told} Choose the columns with `columns`.")] if told else []


def _reason_to_leave_out(column: pd.Series) -> str | None:
    if (kind := kind_of(column)) != "numbers":
        return kind
    if column.dtype.kind in "iuf":
        values = column.to_numpy(float, na_value=np.nan)
    elif identifiers.is_named_as_identifier(column.name) and column.dropna().is_unique:
        return "row identifier"  # such as 101, 102, "102b"
    else:
        values, _ = examine(column)
    return "row identifier" if identifiers.is_identifier(column.name, values) else None


def _require_within_limit(count: int) -> None:
    if count > MAX_COLUMNS:
        raise DataError(
            f"There are {count} columns to model, over the limit of {MAX_COLUMNS}. "
            "Choose fewer with `columns`."
        )


def numbers(frame: pd.DataFrame, name: Hashable) -> np.ndarray:
    """A copy of one column as float64, with NaN for gaps."""
    return as_numbers(select(frame, [name])[name]).copy()
