"""A problem with `group`, as one problem for each group."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayes_missing.errors import AssumptionWarning, Caution, DataError
from bayes_missing.model.mechanism import Mechanism
from bayes_missing.model.problem import Problem
from bayes_missing.preparation.assemble import assemble
from bayes_missing.runtime.seeds import digest
from bayes_missing.table.checks import is_constant, lacks_variation
from bayes_missing.table.row_masks import row_mask
from bayes_missing.table.sampling_design import require_spread
from bayes_missing.table.table import Table
from bayes_missing.wording import counted, listed, quoted


def opening(label: Hashable) -> str:
    """How a message about one group starts."""
    return f"In group {quoted(label)}: "


def in_group(label: Hashable, note: Warning) -> Warning:
    """Word one group's warning as the whole fit gives it."""
    return _reworded(note, f"{opening(label)}{note}", quoted(label))


def of_group(label: Hashable, notes: Iterable[Warning]) -> tuple[Warning, ...]:
    """Undo `in_group`, for those of `notes` that are about this group."""
    about_it = (note for note in notes if isinstance(note, Caution) and note.group == quoted(label))
    return tuple(_reworded(note, str(note)[len(opening(label)) :], "") for note in about_it)


def _reworded(note: Warning, text: str, group: str) -> Warning:
    if isinstance(note, Caution):
        return type(note)(text, code=note.code, group=group)
    return AssumptionWarning(text, group=group)


def in_each_group[Part, Found](
    problem: Problem, act: Callable[[Part], Found], parts: Iterable[Part]
) -> list[Found]:
    """Act on each group's part, and say in which group an error arose."""
    found = []
    for label, part in zip(problem.group_rows, parts, strict=True):
        try:
            found.append(act(part))
        except DataError as error:
            raise type(error)(f"{opening(label)}{error}") from None
    return found


def split(problem: Problem) -> list[Problem]:
    """Give a problem for each group, in the order of `problem.group_rows`."""
    parts = in_each_group(problem, partial(_part, problem), problem.group_rows.values())
    # Even groups with the same values must have independent draws.
    return [
        replace(part, fingerprint=digest(np.array([problem.fingerprint, k])))
        for k, part in enumerate(parts)
    ]


def own_shifts(problem: Problem) -> list[list[int]]:
    """For each group, the positions among the problem's shifts of those that act on it."""
    table, has_gap = problem.table, []
    for shift in problem.shifts if problem.group_rows else ():
        gaps = np.isnan(table.values[:, [table.columns.index(name) for name in shift.columns]])
        has_gap.append(gaps.any(axis=1) & row_mask(shift.where, table.frame))
    return [
        [s for s, moved in enumerate(has_gap) if moved[rows].any()]
        for rows in problem.group_rows.values()
    ]


def _part(problem: Problem, rows: np.ndarray) -> Problem:
    whole = problem.table
    _require_enough(problem, rows)
    table = replace(
        whole,
        frame=whole.frame.iloc[rows],
        values=whole.values[rows],
        notes=(),
        design=whole.design and whole.design.domain(rows),
    )
    if table.design:
        require_spread(table.design, table.columns, table.values)
    mechanisms = filter(
        None, (_restricted(mechanism, whole, rows) for mechanism in problem.mechanisms)
    )
    part = assemble(table, replace(problem.spec, group=None, mechanisms=tuple(mechanisms)))
    if absent := [term for term in problem.covariates.terms if term not in part.covariates.terms]:
        raise DataError(
            f"The covariate term {listed(absent)} cannot be estimated, since one of its column's "
            "categories never occurs. Merge categories, or leave the covariate out."
        )
    if retyped := part.types.keys() - problem.types.keys():
        raise DataError(
            f"{listed(retyped)} has only two values, which its mechanism would carry it past. "
            "Declare it as bm.Ordinal()."
        )
    return part


def _require_enough(problem: Problem, rows: np.ndarray) -> None:
    values = problem.table.values[rows][problem.is_counted[rows]]
    seen = ~np.isnan(values)
    count, width = int(seen.any(axis=1).sum()), problem.p + len(problem.covariates.terms)
    if count < width + 2:
        raise DataError(
            f"{quoted(problem.spec.group)} leaves it {counted(count, 'row')} with data, and a "
            f"covariance matrix of {counted(width, 'column')} needs at least {width + 2}. Merge it "
            "with another group, or model fewer columns."
        )
    for name, column, has in zip(problem.columns, values.T, seen.T, strict=True):
        _require_variation(problem.table, name, column[has])


def _require_variation(table: Table, name: Hashable, seen: np.ndarray) -> None:
    if len(seen) < 2 or is_constant(seen.min(), seen.max()):
        fault = lacks_variation(
            name, len(seen), seen.max(initial=-np.inf), table.levels.get(name, ())
        )
        raise DataError(f"{fault} Leave it out of `columns`, or merge this group with another.")


def _restricted(mechanism: Mechanism, table: Table, rows: np.ndarray) -> Mechanism | None:
    """The mechanism as it acts on one group's rows, or None if they have no gap for it."""
    where = mechanism.rows
    chosen = row_mask(where, table.frame)[rows]
    gaps = np.isnan(table.values[rows[chosen]]).any(axis=0)
    columns = [name for name in mechanism.columns if gaps[table.columns.index(name)]]
    if not columns:
        return None
    changes: dict[str, Any] = {}
    if where is not None:
        changes["where"] = chosen
    if len(columns) < len(mechanism.columns):
        changes["column"] = columns
    return replace(mechanism, **changes) if changes else mechanism  # type: ignore[type-var]
