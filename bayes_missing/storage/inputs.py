"""The stored form of a problem: the data as they were understood, and the assumptions.

Restoring makes no decision again, so a later change to the input rules cannot alter an old fit.
"""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from bayes_missing import errors
from bayes_missing.assumptions import (
    Binary,
    Censored,
    ColumnType,
    Normal,
    Ordinal,
    Selection,
    Shift,
    Truncated,
)
from bayes_missing.likelihood.blocks import as_cells, group, plain_cells
from bayes_missing.model.column_types import type_name
from bayes_missing.model.problem import Problem, recorded_blocks
from bayes_missing.model.streaming import Counted, Outline, streamed_problem
from bayes_missing.table.covariates import DesignMatrix
from bayes_missing.table.table import Table

type Record = dict[str, Any]

_TYPES = {"binary": Binary, "ordinal": Ordinal, "censored": Censored, "truncated": Truncated}
_WARNINGS: dict[str, type[Warning]] = {
    "data": errors.DataWarning,
    "identification": errors.IdentificationWarning,
    "convergence": errors.ConvergenceWarning,
    "assumption": errors.AssumptionWarning,
}


def store_warnings(notes: Iterable[Warning]) -> list[list[str]]:
    names = {kind: name for name, kind in _WARNINGS.items()}
    return [[names[type(note)], str(note)] for note in notes]


def restore_warnings(stored: list[list[str]]) -> tuple[Warning, ...]:
    return tuple(_WARNINGS[name](text) for name, text in stored)


def store_problem(problem: Problem) -> Record:
    stored = {
        "columns": list(problem.columns),
        "centre": problem.centre,
        "scale": problem.scale,
        "rows": problem.rows,
        "notes": store_warnings(problem.table.notes),
        "shifts": list(map(_store_shift, problem.shifts)),
    }
    if not problem.table.has_rows:
        cells, blocks = as_cells(problem.recorded), problem.recorded
        observed = blocks.observed[blocks.pattern_of_row]
        roots = {"roots": cells.values, "observed": observed, "counts": cells.weights}
        return stored | {"statistics": roots}
    table = problem.table
    return stored | {
        "frame": table.frame,
        "converted": [
            None if np.array_equal(_as_it_is(table.frame, name), values, equal_nan=True) else values
            for name, values in zip(table.columns, table.values.T, strict=True)
        ],
        "types": [
            [name, type_name(kind), dict(vars(kind))] for name, kind in problem.types.items()
        ],
        "covariates": _store_design(problem.covariates),
        "selectors": _store_design(problem.selectors),
        "selections": [
            dict(vars(each), slope=_store_assumed(each.slope)) for each in problem.selections
        ],
    }


def restore_problem(stored: Record) -> Problem:
    columns, centre, scale = tuple(stored["columns"]), stored["centre"], stored["scale"]
    notes, rows = restore_warnings(stored["notes"]), stored["rows"]
    shifts = tuple(_restore_shift(each, rows) for each in stored["shifts"])
    if statistics := stored.get("statistics"):
        roots, constant = np.hsplit(statistics["roots"], [len(columns)])
        cells = plain_cells(np.where(statistics["observed"], roots, np.nan), constant)
        recorded = group(cells._replace(weights=statistics["counts"]))
        return streamed_problem(Outline(columns, rows, notes), shifts, centre, scale, recorded)

    frame, covariates = stored["frame"], DesignMatrix(**stored["covariates"])
    values = np.column_stack(
        [
            _as_it_is(frame, name) if converted is None else converted
            for name, converted in zip(columns, stored["converted"], strict=True)
        ]
    )
    types: dict[Hashable, ColumnType] = {
        name: _TYPES[kind](**settings) for name, kind, settings in stored["types"]
    }
    levels = {name: tuple(k.levels or ()) for name, k in types.items() if isinstance(k, Ordinal)}
    return Problem(
        Table(frame, columns, values, levels, notes),
        types,
        covariates,
        DesignMatrix(**stored["selectors"]),
        tuple(
            Selection(**each | {"slope": _restore_assumed(each["slope"])})
            for each in stored["selections"]
        ),
        shifts,
        centre,
        scale,
        recorded_blocks(values, centre, scale, covariates),
    )


def _as_it_is(frame: pd.DataFrame, name: Hashable) -> np.ndarray:
    """A numeric column, which need not be stored a second time. Empty for any other."""
    column = frame.iloc[:, list(frame).index(name)]
    return column.to_numpy(float, na_value=np.nan) if column.dtype.kind in "iuf" else np.empty(0)


def _store_design(design: DesignMatrix) -> Record:
    return {key: getattr(design, key) for key in ("terms", "owners", "values", "centre", "scale")}


def _store_assumed(value: Any) -> Any:
    return {"mean": value.mean, "sd": value.sd} if isinstance(value, Normal) else value


def _restore_assumed(stored: Any) -> Any:
    return Normal(**stored) if isinstance(stored, dict) else stored


def _store_shift(shift: Shift) -> Record:
    where = shift.where.chosen if isinstance(shift.where, Counted) else shift.where
    delta = _store_assumed(shift.delta)
    return {"column": shift.column, "delta": delta, "where": where, "group": shift.group}


def _restore_shift(stored: Record, rows: int) -> Shift:
    where = Counted(stored["where"], rows) if isinstance(stored["where"], int) else stored["where"]
    return Shift(stored["column"], _restore_assumed(stored["delta"]), where, stored.get("group"))
