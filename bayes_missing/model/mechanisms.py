"""Check the user's mechanisms against the table, and resolve their names and rows."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from bayes_missing.assumptions import MAR, ColumnType, Mechanism, Selection, Shift, Truncated
from bayes_missing.errors import DataError
from bayes_missing.table.table import Table
from bayes_missing.wording import listed, require_columns


def as_mechanisms(mechanism: Mechanism | Sequence[Mechanism] | None) -> list[Selection | Shift]:
    """The departures from MAR in a `mechanism=` argument."""
    given = [] if mechanism is None else mechanism
    every = list(given) if isinstance(given, list | tuple) else [given]
    for each in every:
        if not isinstance(each, MAR | Selection | Shift):
            raise DataError(
                "`mechanism` takes bm.MAR(), bm.Selection(...), bm.Shift(...) or a list of them, "
                f"not {each!r}."
            )
    return [each for each in every if isinstance(each, Selection | Shift)]


def assumed_value(mechanism: Selection | Shift) -> tuple[str, Any]:
    """The name and the value of a mechanism's sensitivity parameter."""
    if isinstance(mechanism, Selection):
        return "slope", mechanism.slope
    return "delta", mechanism.delta


def is_swept(mechanism: Selection | Shift) -> bool:
    return isinstance(assumed_value(mechanism)[1], tuple | None)


def with_value[M: Selection | Shift](mechanism: M, value: Any) -> M:
    return replace(mechanism, **{assumed_value(mechanism)[0]: value})


def require_values(mechanisms: Sequence[Selection | Shift]) -> None:
    for mechanism in filter(is_swept, mechanisms):
        name = assumed_value(mechanism)[0]
        raise DataError(
            f"{type(mechanism).__name__}({mechanism.column!r}) needs one `{name}`. It is your "
            "assumption: the data cannot supply it. To try several, use bm.sensitivity."
        )


def resolve(
    mechanisms: Sequence[Selection | Shift],
    table: Table,
    types: dict[Hashable, ColumnType],
    covariates: Sequence[Hashable],
) -> tuple[tuple[Selection, ...], tuple[Shift, ...]]:
    """Selections with their predictors spelled out, and shifts with `where` as a row mask."""
    if not mechanisms:
        return (), ()
    is_gap = np.isnan(table.values)
    gaps = dict(zip(table.columns, is_gap.sum(axis=0), strict=True))
    selections = tuple(
        _selection(each, table, gaps, covariates)
        for each in mechanisms
        if isinstance(each, Selection)
    )
    shifts = tuple(_shift(each, table.frame) for each in mechanisms if isinstance(each, Shift))
    require_shifts(shifts, table.frame, gaps, overlaps([each.where for each in shifts], is_gap))
    selected = [each.column for each in selections]
    shifted = [name for each in shifts for name in each.columns]
    for name in selected:
        if selected.count(name) > 1 or name in shifted:
            raise DataError(
                f"Column {name!r} has a Selection and another mechanism, but each is a whole "
                "account of its missing values. Fit them apart and use bm.compare_fits."
            )
    if shifts and any(isinstance(kind, Truncated) for kind in types.values()):
        raise DataError(
            "A Shift has no meaning beside a Truncated column: nothing says which of the absent "
            "rows would have had gaps. Use a Selection, which does."
        )
    return selections, shifts


def _require_gaps(name: Hashable, frame: pd.DataFrame, gaps: Mapping[Hashable, int]) -> None:
    require_columns(frame, [name])
    if name not in gaps:
        raise DataError(f"Column {name!r} has a mechanism but is not among the modelled columns.")
    if not gaps[name]:
        raise DataError(
            f"Column {name!r} has no missing values, so a mechanism has nothing to act on. "
            "If its gaps are written as codes, declare them with `na_values`."
        )


def _selection(
    selection: Selection,
    table: Table,
    gaps: Mapping[Hashable, int],
    covariates: Sequence[Hashable],
) -> Selection:
    name = selection.column
    if isinstance(name, list):
        raise DataError("A Selection has one column. For several, pass a list of Selections.")
    _require_gaps(name, table.frame, gaps)
    others = [other for other in (*table.columns, *covariates) if other != name]
    for instrument in set(selection.instruments) & {name, *others}:
        raise DataError(
            f"Instrument {instrument!r} is also modelled. An instrument affects selection only: "
            "take it out of `columns` and `covariates`, or make it a predictor."
        )
    if selection.predictors is None:
        if incomplete := [other for other in others if gaps.get(other)]:
            raise DataError(
                f"Selection({name!r}) needs `predictors`, because {listed(incomplete)} also "
                "have gaps. Including one makes selection depend on unseen values, and leaving "
                f"one out assumes that it plays no part. Choose from {listed(others)}."
            )
        return replace(selection, predictors=others)
    if name in selection.predictors:
        raise DataError(f"{name!r} enters its own Selection through `slope`, not `predictors`.")
    require_columns(table.frame, selection.predictors, "Predictor")
    if unmodelled := [other for other in selection.predictors if other not in others]:
        raise DataError(
            f"Predictors must be modelled, and {listed(unmodelled)} is not. Add it to "
            "`columns`, or pass it in `instruments` if it affects selection only."
        )
    return replace(selection, predictors=list(dict.fromkeys(selection.predictors)))


def _shift(shift: Shift, frame: pd.DataFrame) -> Shift:
    rows, name, group = row_mask(shift.where, frame), getattr(shift.where, "name", None), None
    if list(frame).count(name) == 1 and rows.any():  # as in df["arm"] == 1
        value = frame[name].iloc[rows.argmax()]
        if np.array_equal(frame[name].isin([value]), rows):
            group = f"{name} = {f'{value:.12g}' if isinstance(value, float) else value}"
    return replace(shift, where=rows, group=shift.group or group)


def overlaps(masks: Sequence[np.ndarray], gaps: np.ndarray) -> np.ndarray:
    """How many rows each shift shares with each shift, then with the gaps of each column."""
    return np.array(
        [[np.count_nonzero(mask & other) for other in (*masks, *gaps.T)] for mask in masks]
    )


def require_shifts(
    shifts: Sequence[Shift], frame: pd.DataFrame, gaps: Mapping[Hashable, int], shared: np.ndarray
) -> None:
    """`gaps` counts those of each modelled column, and `shared` is the output of `overlaps`."""
    for s, shift in enumerate(shifts):
        if len(set(shift.columns)) != len(shift.columns) or not shift.columns:
            raise DataError(f"A Shift needs each of its columns once; got {shift.column!r}.")
        for name in shift.columns:
            _require_gaps(name, frame, gaps)
            if not shared[s, len(shifts) + list(gaps).index(name)]:
                raise DataError(
                    f"Column {name!r} has no missing values in the {shared[s, s]} rows of `where`, "
                    "so the shift has nothing to act on."
                )
    for a, b in combinations(range(len(shifts)), 2):
        for name in set(shifts[a].columns) & set(shifts[b].columns):
            if both := shared[a, b]:
                raise DataError(
                    f"Two shifts of column {name!r} share {both} rows. Give them disjoint `where`."
                )


def row_mask(where: Any, frame: pd.DataFrame) -> np.ndarray:
    index = frame.index
    if callable(where):
        where = where(frame.copy(deep=False))
        if where is None:
            raise DataError("`where` returned None. It must return True or False for each row.")
    if where is None:
        return np.ones(len(index), bool)
    if np.ndim(where) != 1 or len(where) != len(index):
        raise DataError(
            f"`where` must hold True or False for each of the {len(index)} rows, such as "
            f'df["arm"] == 1; got shape {np.shape(where)}.'
        )
    if isinstance(where, pd.Series) and not where.index.equals(index):
        if not (index.is_unique and index.isin(where.index).all()):
            raise DataError("The index of `where` is not the table's. Build it from that table.")
        where = where.reindex(index)
    mask = pd.Series(where)
    if mask.isna().any():
        raise DataError(f"`where` is missing in {mask.isna().sum()} rows. Say True or False.")
    if pd.api.types.infer_dtype(mask) != "boolean":
        raise DataError(f'`where` must be boolean, such as df["arm"] == 1, not {mask.dtype}.')
    return mask.to_numpy(bool, copy=True)
