"""Find the table in a grid of text: its header, its names, and the notes above and below it."""

import re
from collections.abc import Sequence
from itertools import pairwise

import pyarrow.compute as pc

from bayes_missing.errors import DataError, DataWarning
from bayes_missing.files.numerals import GAPS, Text, blanked, is_numeral
from bayes_missing.files.options import Options
from bayes_missing.wording import listed, require_distinct

HEAD_ROWS = 100  # the header is looked for among these
_FOOT_ROWS = 20
_PROSE = re.compile(r"```|#\s|.*[^\W\d]{2}|[Nn] ?=")
_SUMMARY = re.compile(
    r"(?i)((grand |sub)?totals?|sum|summe|gesamt|means?|average|median|std\.? ?dev|合計|平均)[:.]?"
)
_STATISTICS = ("n", "count", "sd", "std", "se", "min", "max")

type Row = Sequence[str]


def filled(row: Row) -> list[str]:
    """The cells of `row` that are not gaps."""
    return [cell for cell in map(str.strip, row) if cell not in GAPS]


def is_remark(row: Row) -> bool:
    """Whether `row` is prose, with no number in a cell of its own."""
    cells = filled(row)
    return bool(cells) and not any(map(is_numeral, cells)) and bool(_PROSE.match(cells[0]))


def skipped(rows: Sequence[Row], where: str) -> list[Warning]:
    """The warning that `rows` were not read as data, if they hold anything."""
    lines = [" ".join(cells) for cells in map(filled, rows) if cells]
    if not lines:
        return []
    return [DataWarning(f"Skipped {len(lines)} line(s) {where}: {listed(lines, 5)}.")]


def find_header(rows: Sequence[Row], header_line: int | None) -> tuple[int, list[Warning]]:
    """The position of the header among the first `rows`, or -1 if the user says there is none."""
    if header_line and not any(map(filled, rows[header_line - 1 : header_line])):
        raise DataError(f"`header_line` is {header_line}, but that line holds no names.")
    if not any(map(filled, rows)):
        raise DataError("The file is empty. Export the data again.")
    if header_line is not None:
        return header_line - 1, []

    # A title fills only the first column, and a header may leave only that one empty.
    used = sorted({j for row in rows for j, cell in enumerate(row) if cell.strip()})
    others = used[1:] or used
    reach = [len(filled([row[j] for j in others if j < len(row)])) for row in rows]
    data = next((i for i, row in enumerate(rows) if _is_data(row, len(used))), len(rows))
    header = max(range(data), key=reach.__getitem__, default=0)
    notes: list[Warning] = []
    if data < len(rows) and (data == 0 or 2 * reach[header] < max(reach)):
        header, cells = data, listed(filled(rows[data]), 5)
        if not _names_with_numbers(rows[header], rows[header + 1 :]):
            raise DataError(
                f"No header was found: line {header + 1} ({cells}) looks like data. Pass "
                "`header_line=0` if the columns have no names, or the line that has them "
                "(counting from 1). If the cells were split wrongly, pass `delimiter` or `decimal`."
            )
        notes.append(
            DataWarning(
                f"Line {header + 1} ({cells}) was taken as the header, though it holds numbers. "
                "Pass `header_line=0` if it is data."
            )
        )
    return header, skipped(rows[:header], f"above the header on line {header + 1}") + notes


def _is_data(row: Row, width: int) -> bool:
    numeral = [is_numeral(cell) for cell in filled(row)]
    return any(numeral) and (
        numeral[0] or len(numeral) > max(2, width / 2) or len(numeral) == width
    )


def _names_with_numbers(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row with numbers in it is a header: years, 0 1 2 ..., or a name above numbers."""
    numerals = [cell.strip() for cell in row if is_numeral(cell)]
    counting = numerals == [str(j) for j in range(len(numerals))]
    years = all(re.fullmatch(r"(19|20)\d\d", cell) for cell in numerals)
    if len(numerals) > 1 and (counting or (years and all(a < b for a, b in pairwise(numerals)))):
        return True
    return any(
        is_remark([cell]) and _mostly_numbers([each[j] for each in below if j < len(each)])
        for j, cell in enumerate(row)
    )


def _mostly_numbers(cells: Row) -> bool:
    cells = filled(cells)
    return 2 * sum(map(is_numeral, cells)) > len(cells)


def name_columns(
    header: Row | None, columns: Sequence[Text], options: Options, *, is_last: bool = True
) -> tuple[dict[str, Text], list[Warning]]:
    """The columns by name, with gaps as nulls and without a footer."""
    if header is None:
        header = [f"V{j + 1}" for j in range(len(columns))]
    names = [name.strip() for name in header]
    require_distinct(filter(None, names), "Give each its own name in the file's header.")
    table = {}
    for j, (name, text) in enumerate(zip(names, columns, strict=True)):
        text = blanked(text, GAPS + options.codes(name))
        if name or text.null_count < len(text):  # a trailing delimiter is not a column
            table[name or f"Unnamed: {j}"] = text
    end, notes = _find_footer(list(table.values())) if is_last else (None, [])
    if unnamed := [name for name in list(table)[1:] if name not in names]:
        notes.append(DataWarning(f"Columns with no name in the header became {listed(unnamed)}."))
    return {name: text[:end] for name, text in table.items()}, notes


def _find_footer(columns: Sequence[Text]) -> tuple[int, list[Warning]]:
    """Where the data end: before any totals and remarks at the bottom."""
    first, size = columns[0], len(columns[0])
    start = max(size - _FOOT_ROWS, 1)
    rows = list(zip(*(text[start:].fill_null("").to_pylist() for text in columns), strict=True))
    numeric = _mostly_numbers(first[:HEAD_ROWS].drop_null().to_pylist())
    end = size
    for i, row in reversed(list(enumerate(rows, start))):
        if not filled(row):
            continue
        # "SD" or "N" is a summary only beside another one; alone it may be a state or a code.
        beside = any(_SUMMARY.fullmatch(each[0]) for each in rows[max(i - start - 3, 0) :])
        total = _SUMMARY.fullmatch(row[0]) or (beside and row[0].lower() in _STATISTICS)
        remark = numeric and len(columns) > 1 and is_remark(row[:1]) and is_remark(row)
        # A label that recurs is a category, or stray text for the checks to name.
        if not (total or remark) or pc.sum(pc.equal(first, row[0])).as_py() > 1:
            break
        end = i
    return end, skipped(rows[end - start :] if end < size else [], "of totals or notes at the end")
