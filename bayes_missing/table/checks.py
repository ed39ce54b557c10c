"""The checks that every verb shares: from a DataFrame or a path to a `Table`."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_missing.arguments import is_number
from bayes_missing.errors import DataError, DataWarning
from bayes_missing.runtime.progress import progress
from bayes_missing.table import missing_codes, outliers
from bayes_missing.table.categories import Categories
from bayes_missing.table.choice import choose
from bayes_missing.table.conversion import Levels, as_codes, as_numbers, is_discrete, order_notes
from bayes_missing.table.labelled import is_continuous
from bayes_missing.table.stacks import require_one_copy
from bayes_missing.table.table import Data, Table, load
from bayes_missing.wording import listed, quoted

_CODES = "missing_codes"  # the code of the warning


@progress("Checking the columns")
def check(
    data: Data,
    columns: Any = None,
    *,
    discrete: Mapping[Hashable, Categories] = {},
    bounds: Mapping[Hashable, tuple[float, float]] = {},
    set_aside: Collection[Hashable] = (),
    estimable: bool = True,
) -> Table:
    """Choose the columns of `data`, convert them, and refuse what cannot be analysed.

    Parameters
    ----------
    data : DataFrame or path
    columns : name or list of names, optional
        By default the numeric and boolean columns, without row identifiers.
    discrete : mapping
        The columns typed Binary or Ordinal. They join the default columns.
    bounds : mapping
        Those of the censored and truncated columns.
    set_aside : collection
        Columns used in another role. They leave the default columns without a warning.
    estimable : bool
        Whether to refuse columns that are constant or have fewer than two values.
    """
    frame, reading_notes, source = load(data)
    notes = list(reading_notes)
    require_one_copy(frame)
    chosen, left_out = choose(frame, columns, discrete, set_aside, keeps_codes=not estimable)
    by_column = np.empty((len(chosen), len(frame)))
    levels: dict[Hashable, Levels] = {}
    for out, (name, column) in zip(by_column, chosen.items(), strict=True):
        if name in discrete or is_discrete(column):
            out[:], levels[name] = as_codes(column, discrete.get(name))
            notes += order_notes(column, discrete.get(name), levels[name])
        else:
            out[:] = as_numbers(column, bounds.get(name, ()))

    gaps = np.isnan(by_column)
    lows, highs = np.fmin.reduce(by_column, axis=1), np.fmax.reduce(by_column, axis=1)
    faults, codes, extremes = [], {}, {}
    for j, name in enumerate(chosen):
        values = by_column[j]
        known = levels.get(name, ())
        # A binary column that never varies still has a rate, if both its categories are known.
        exempt = discrete.get(name, Categories()).is_binary and len(known) == 2
        constant = not exempt and is_constant(lows[j], highs[j])
        count = len(frame) - np.count_nonzero(gaps[j])
        if estimable and (count < 2 or constant):
            faults.append(lacks_variation(name, int(count), lows[j], known))
        elif not known:
            codes[name] = missing_codes.codes_in(values, lows[j], highs[j])
            extremes[name] = outliers.extremes(values)
        elif (
            count and all(map(is_number, known)) and discrete.get(name, Categories()).levels is None
        ):
            values = np.array(known, float)[values[~gaps[j]].astype(int)]
            codes[name] = missing_codes.codes_in(values, min(values), max(values))
    # A row with a covariate or an instrument is not empty: it still informs the fit.
    empty = np.flatnonzero(gaps.all(axis=0) & (not set_aside))
    notes += left_out + verdict(faults, codes, len(empty), empty, len(frame))
    notes += outliers.outlier_notes(extremes, codes)
    values = np.ascontiguousarray(by_column.T)
    return Table(frame, tuple(chosen), values, levels, tuple(notes), source)


def is_constant(low: float, high: float) -> bool:
    return bool(high - low <= 4 * np.spacing(abs(high)))


def verdict(
    faults: list[str],
    codes: Mapping[Hashable, list[float]],
    empty: int,
    first_empty: np.ndarray,
    rows: int,
) -> list[Warning]:
    """Refuse columns that lack variation; else warn of suspected codes and of empty rows."""
    if faults:
        raise DataError(
            f"{' '.join(faults)} The SD and correlations of such a column cannot be estimated. "
            "Leave it out of `columns`, or check whether its values were read as missing."
        )
    notes = _code_notes(codes)
    if empty:
        first = f"data row {listed(first_empty[:5] + 1)}{', ...' if empty > 5 else ''}"
        text = f"{empty} of {rows} rows have no value in any modelled column ({first})."
        notes.append(DataWarning(text))
    return notes


def lacks_variation(name: Hashable, count: int, value: float, levels: Levels) -> str:
    if count < 2:
        return f"Column {quoted(name)} has {'only one value' if count else 'no values'}."
    shown = quoted(levels[int(value)]) if levels else f"{value:.12g}"
    return f"Column {quoted(name)} is constant: {shown} in all {count} observed rows."


def with_counted_notes(table: Table) -> Table:
    """Return the table with no warning about the values in rows of weight 0."""
    if table.counts_every_row:
        return table
    codes, extremes = {}, {}
    for name, values in zip(table.columns, table.counted_values.T, strict=True):
        if name not in table.levels:
            codes[name] = missing_codes.codes_in(values, np.nanmin(values), np.nanmax(values))
            extremes[name] = outliers.extremes(values)
        elif all(map(is_number, table.levels[name])):
            seen = np.array(table.levels[name], float)[values[~np.isnan(values)].astype(int)]
            codes[name] = missing_codes.codes_in(seen, seen.min(), seen.max())
    kept = [
        note for note in table.notes if getattr(note, "code", "") not in (_CODES, outliers.CODE)
    ]
    return replace(
        table, notes=(*kept, *_code_notes(codes), *outliers.outlier_notes(extremes, codes))
    )


def require_no_codes(table: Table) -> Table:
    """Return a checked table, unless a column holds what can only be a missing code."""
    if any(getattr(note, "code", "") == _CODES for note in table.notes):
        certain = {}
        for name, values in zip(table.columns, table.values[table.counted].T, strict=True):
            if name not in table.levels and not is_continuous(table.frame[name]):
                seen = missing_codes.frequencies(values[~np.isnan(values)])
                certain[name] = missing_codes.unmistakable(seen, missing_codes.codes_among(seen))
        require_declared(certain)
    return table


def require_declared(codes: Mapping[Hashable, list[float]]) -> None:
    """Refuse codes that can hardly be values, since each would decide its column's estimates."""
    if found := _named(codes):
        raise DataError(
            f"These look like codes for missing values: {'; '.join(found)}. Declare them in "
            "`na_values` when reading the file, or replace them with NaN. If they are real, "
            "declare their column bm.Continuous()."
        )


def _named(codes: Mapping[Hashable, list[float]]) -> list[str]:
    return [
        f"{' and '.join(f'{code:.12g}' for code in found)} in {quoted(name)}"
        for name, found in codes.items()
        if found
    ]


def _code_notes(codes: Mapping[Hashable, list[float]]) -> list[Warning]:
    found = _named(codes)
    text = (
        f"These look like codes for missing values, but were analysed as real: {'; '.join(found)}. "
        "If they mean missing, declare them in `na_values` when reading the file, or replace "
        "them with NaN."
    )
    return [DataWarning(text, code=_CODES)] if found else []
