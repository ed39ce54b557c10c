"""Find where the data end, above any totals and remarks."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_missing.errors import DataWarning
from bayes_missing.files.headers import HEAD_ROWS, Row, filled, is_remark, mostly_numbers
from bayes_missing.files.numerals import Text, to_floats, without_unit
from bayes_missing.files.skipped_text import skipped_text_note
from bayes_missing.wording import counted

_FOOT_ROWS = 20
_TOTAL = r"(grand |sub)?totals?|gesamt|合計"
_SUM = rf"{_TOTAL}|summe|sum"
_LABELS: dict[str, Callable[[np.ndarray], Any]] = {
    _TOTAL: len,
    _SUM: np.sum,
    rf"{_TOTAL}|means?|average|平均": np.mean,
    "median": np.median,
    r"std\.? ?dev": lambda values: np.std(values, ddof=1),
}
# These are summaries only beside another one; alone they may be states or codes.
_STATISTICS = ("n", "count", "sd", "std", "se", "min", "max")


def find_footer(columns: Sequence[Text]) -> tuple[int, list[Warning]]:
    """The number of rows that are data."""
    first = columns[0]
    start = max(len(first) - _FOOT_ROWS, 1)
    rows = zip(*(text[start:].fill_null("").to_pylist() for text in columns), strict=True)
    numeric = holds_numbers(first)
    footer: dict[int, Row] = {}
    for position, row in reversed(list(enumerate(rows, start))):
        if not filled(row):
            continue
        summary = _is_summary(row[0]) or row[0].lower() in _STATISTICS
        remark = numeric and len(columns) > 1 and is_remark(row[:1]) and is_remark(row)
        # A label that recurs is a category, or stray text for the checks to name.
        if not (summary or remark) or pc.sum(pc.equal(first, row[0])).as_py() > 1:
            break
        footer = {position: row} | footer

    # Among names, "Sum" may be a person. It is a total only if its numbers say so.
    end = len(first)
    for position in footer:
        below = [row for at, row in footer.items() if at >= position]
        above = [text[:position] for text in columns]
        if _is_footer(below, above, numeric):
            end = position
            break
    notes = footer_notes([row for at, row in footer.items() if at >= end], numeric)
    if any(_is_summary(row[0]) for at, row in footer.items() if at < end):
        text = (
            "One of the last rows is labelled like a summary, but its numbers do not summarise "
            "the rows above, so it was kept as data. If it is not, name its line in `skip_lines`."
        )
        notes.append(DataWarning(text))
    return end, notes


def holds_numbers(column: Text) -> bool:
    return mostly_numbers(column[:HEAD_ROWS].drop_null().to_pylist())


def footer_notes(rows: Sequence[Row], below_numbers: bool) -> list[Warning]:
    """The warning that `rows` were skipped. Lone words below numbers are nobody's cell."""
    if not rows:
        return []
    labels = [
        row[0] for row in rows if _is_summary(row[0]) or (below_numbers and len(filled(row)) == 1)
    ]
    skipped = counted(len(rows), "line")
    return [skipped_text_note(f"Skipped {skipped} of totals or notes at the end", labels)]


def _is_summary(label: str) -> bool:
    return any(_is_labelled(label, pattern) for pattern in _LABELS)


def _is_labelled(label: str, pattern: str) -> bool:
    return re.fullmatch(rf"(?i)({pattern})[:.]?", label) is not None


def _is_footer(rows: Sequence[Row], above: Sequence[Text], numeric: bool) -> bool:
    if numeric:
        return is_remark(rows[0]) or any(_is_summary(row[0]) for row in rows)
    summaries = [row for row in rows if _is_summary(row[0])]
    return any(_summarises(row, above, mark) for row in summaries for mark in ".,")


def _summarises(row: Row, above: Sequence[Text], mark: str) -> bool:
    """Whether most numbers in `row` are what its label says. A row of none has only a label."""
    agreements = []
    for cell, text in zip(row[1:], above[1:], strict=True):
        if not cell:
            continue
        column = without_unit(pa.chunked_array([*text.chunks, [cell]]))
        values = to_floats(column, mark)
        stated, values = values[-1], values[:-1][np.isfinite(values[:-1])]
        if np.isfinite(stated) and len(values) > 1:
            decimals = len(re.sub(r"\D", "", cell.partition(mark)[2]))
            agreements.append(_agrees(row[0], stated, 10.0**-decimals / 2, values))
        elif np.isfinite(stated) or not len(values):  # a summary has little to say of text
            agreements.append(False)
    return not agreements or 2 * sum(agreements) > len(agreements)


def _agrees(label: str, stated: float, rounding: float, values: np.ndarray) -> bool:
    # A sum may cover hidden rows or subtotals too, but nobody's own value dwarfs all the others.
    if _is_labelled(label, _SUM) and abs(stated) > 2 * np.abs(values).max():
        return True
    return any(
        np.isclose(stated, statistic(values), rtol=1e-9, atol=rounding)
        for pattern, statistic in _LABELS.items()
        if _is_labelled(label, pattern)
    )
