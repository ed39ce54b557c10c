"""Read one sheet of an Excel workbook."""

from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum

from bayes_missing.errors import DataError, DataWarning
from bayes_missing.files import headers
from bayes_missing.files.numerals import as_text, blanked, decimal_mark, is_numeral, parse
from bayes_missing.files.options import Options
from bayes_missing.wording import listed

type Grid = list[list[Any]]


def read_workbook(path: Path, options: Options) -> tuple[pd.DataFrame, list[Warning]]:
    """The table on the chosen sheet, or on the only sheet that has one."""
    with CalamineWorkbook.from_path(path) as book:
        sheet, notes = _choose_sheet(book, options.sheet)
        grid = _cells(book, sheet)
    size = headers.HEAD_ROWS + (options.header_line or 0)
    head = [[_text(cell) for cell in row] for row in grid[:size]]
    at, above = headers.find_header(head, options.header_line)
    header, body = (head[at] if at >= 0 else None), list(zip(*grid[at + 1 :], strict=True))
    if not body:
        raise DataError(f"Sheet {sheet!r} has a header but no rows of data.")
    mark = options.mark
    if mark is None:  # only numbers stored as text can say which mark they use
        typed = {
            name: blanked(as_text([cell for cell in cells if isinstance(cell, str)]))
            for name, cells in zip(head[max(at, 0)], body, strict=True)
        }
        mark, doubts = decimal_mark(typed, None)
        notes += doubts
    columns = [as_text([_text(cell, mark) for cell in cells]) for cells in body]
    named, below = headers.name_columns(header, columns, options)
    frame, guesses = parse(named, mark, None)
    return frame, notes + above + below + guesses


def _choose_sheet(book: CalamineWorkbook, sheet: str | int | None) -> tuple[str, list[Warning]]:
    names = [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    if sheet is not None:
        by_position = {str(position): name for position, name in enumerate(names)}
        if sheet in names:
            return str(sheet), []
        if str(sheet) in by_position:
            return by_position[str(sheet)], []
        raise DataError(f"There is no `sheet` {sheet!r}. The sheets are {listed(names)}.")
    if len(names) == 1:
        return names[0], []
    heads = {name: head for name in names if (head := _cells(book, name, headers.HEAD_ROWS))}
    tables = (
        [name for name, head in heads.items() if _has_numbers(head)] or list(heads) or names[:1]
    )
    if len(tables) > 1:
        raise DataError(f"Several sheets hold data: {listed(tables)}. Choose one with `sheet`.")
    others = [name for name in heads if name != tables[0]]
    note = DataWarning(f"Read sheet {tables[0]!r} and not {listed(others)}; `sheet` chooses.")
    return tables[0], [note] if others else []


def _has_numbers(grid: Grid) -> bool:
    return sum(any(is_numeral(_text(cell)) for cell in row) for row in grid) > 2


def _cells(book: CalamineWorkbook, sheet: str, rows: int | None = None) -> Grid:
    cells = book.get_sheet_by_name(sheet, load_merged_cells=False)
    return cells.to_python(skip_empty_area=False, nrows=rows, preserve_errors=True)


def _text(cell: object, mark: str = ".") -> str:
    """A cell as a CSV file would hold it, with every digit."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", mark)
    return cell.value if isinstance(cell, CellError) else str(cell)
