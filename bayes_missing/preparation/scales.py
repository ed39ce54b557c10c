"""Check each scale against its items, and fill in its range."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_missing.arguments import as_names
from bayes_missing.errors import DataError, DataWarning
from bayes_missing.model.problem import Problem
from bayes_missing.model.scale import Scale, Scales
from bayes_missing.wording import format_given, listed, quoted, require_columns

DIRECTION = "item_direction"  # the code of the warning


def as_scales(scales: Any) -> Scales:
    """A `scales=` argument, in which a list of items stands for their plain mean."""
    if scales is None:
        return {}
    is_valid = isinstance(scales, Mapping) and all(
        isinstance(each, Scale | list | tuple) for each in scales.values()
    )
    if not is_valid:
        raise DataError(
            '`scales` maps names to scales, such as {"agree": bm.Scale(["A1", "A2", "A3"])}.'
        )
    return {name: each if isinstance(each, Scale) else Scale(each) for name, each in scales.items()}


def with_items(columns: Any, scales: Scales) -> Any:
    """A `columns=` argument with every item in it. A scale's name there stands for its items."""
    if columns is None or not scales:
        return columns
    named = [name for name in as_names(columns) if name not in scales]
    items = dict.fromkeys(item for scale in scales.values() for item in scale.items)
    return [*named, *(item for item in items if item not in named)]


def _require_items(frame: pd.DataFrame, scales: Scales) -> None:
    for name, scale in scales.items():
        if name in frame:
            raise DataError(
                f"The data already have a column {quoted(name)}. Give the scale another name, and "
                "leave out of the model any score that was computed from its items."
            )
        require_columns(frame, scale.items, f"In the scale {quoted(name)}, item")


def with_scales(problem: Problem) -> Problem:
    """The problem with its scales resolved, and a note for each whose items disagree."""
    if not problem.spec.scales or problem.table.recoded:  # a refit's are resolved already
        return problem
    _require_items(problem.table.frame, problem.spec.scales)
    notes = [note for note in problem.table.notes if getattr(note, "code", "") != DIRECTION]
    resolved = {}
    for name, scale in problem.spec.scales.items():
        answers = pd.DataFrame([_answers(problem, name, item) for item in scale.items]).T
        resolved[name] = replace(
            scale,
            range=_range(problem, name, scale, answers),
            is_range_inferred=scale.range is None or scale.is_range_inferred,
        )
        if against := _against_the_rest(scale, answers):
            text = (
                f"In the scale {quoted(name)}, {listed(against)} correlates negatively with the "
                "other items as they are scored. Check the wording, and the scale's `reverse`."
            )
            notes.append(DataWarning(text, code=DIRECTION))
    table = replace(problem.table, notes=tuple(notes))
    return replace(problem.under(scales=resolved), table=table)


def _answers(problem: Problem, name: Hashable, item: Hashable) -> np.ndarray:
    opening = f"The item {quoted(item)} of the scale {quoted(name)}"
    if item not in problem.columns:
        raise DataError(
            f"{opening} is not a modelled column. Give it no other role and, if it holds words, "
            "declare their order with bm.Ordinal(levels=[...])."
        )
    j = problem.columns.index(item)
    values = problem.table.values[:, j].copy()
    if problem.discrete[j]:
        seen = ~np.isnan(values)
        values[seen] = problem.scores(j)[values[seen].astype(int)]
    elif item in problem.types:
        raise DataError(
            f"{opening} is {problem.kinds[j].key}, but a score adds up the answers as they were "
            "given. Declare it bm.Ordinal(), or leave it out of `types`."
        )
    return values


def _range(
    problem: Problem, name: Hashable, scale: Scale, answers: pd.DataFrame
) -> tuple[float, float]:
    if scale.range is None:
        declared = [problem.types[item].scores() for item in scale.items if item in problem.types]
        ends = np.concatenate([answers.min(), answers.max(), *declared])
        return float(ends.min()), float(ends.max())
    low, high = scale.range
    outside = ((answers < low) | (answers > high)).to_numpy()
    if outside.any():
        row, k = np.argwhere(outside)[0]
        answer = format_given(answers.to_numpy()[row, k])
        raise DataError(
            f"The item {quoted(scale.items[k])} counts as {answer} "
            f"in data row {row + 1}, outside the range {low:g} to {high:g} of the scale "
            f"{quoted(name)}. Correct the range, or declare a missing code in `na_values`."
        )
    return scale.range


def _against_the_rest(scale: Scale, answers: pd.DataFrame) -> list[Hashable]:
    """The items that run clearly against the scale's main direction, by pairwise correlations."""
    keyed = answers * [-1 if item in scale.reverse else 1 for item in scale.items]
    corr = keyed.corr(min_periods=3).fillna(0.0).to_numpy(copy=True)
    np.fill_diagonal(corr, 0.0)
    # The first component turns the others the right way, so several wrong items cannot hide.
    signs = np.sign(np.linalg.eigh(corr)[1][:, -1])
    signs *= np.sign(signs.sum()) or signs[0]
    with_rest = corr @ signs
    rest_variance = len(signs) - 1 + signs @ with_rest - 2 * signs * with_rest
    z = with_rest * np.sqrt(answers.count().to_numpy() / rest_variance.clip(1))
    return [item for item, each in zip(scale.items, z, strict=True) if each < -2]
