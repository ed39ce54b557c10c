"""Tables as Word and Excel files. Users' text stays text in each."""

import math
import re
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayes_missing.errors import DataError
from bayes_missing.present.export import Tables, notes_of, titled, with_notes
from bayes_missing.present.grid import Grid, as_grid, harmless, panels
from bayes_missing.runtime.atomic_write import Destination, atomically
from bayes_missing.runtime.file_kinds import OFFICE_MARK, RESULTS

if TYPE_CHECKING:
    from docx.document import Document
    from openpyxl.worksheet.worksheet import Worksheet

MOST_WORD_CELLS = 20_000
PAGE_CHARACTERS = 95  # across a page of Word, at 10 pt
LONGEST_SHEET_NAME = 31
_NOT_IN_SHEET_NAMES = re.compile(r"[\\/?*:\[\]']")


def to_word(tables: Tables, path: Destination) -> Path:
    """Write tables of results to a Word file, rounded as in print, and return its path.

    Parameters
    ----------
    tables : DataFrame, Series or dict
        One table, or several under their titles.
    path : path
        It ends in ``.docx``.
    """
    from docx import Document

    named = titled(tables)
    _require_suffix(path, ".docx")
    if (cells := sum(table.size for table in named.values())) > MOST_WORD_CELLS:
        raise DataError(
            f"These tables have {cells:,} cells, over the limit of {MOST_WORD_CELLS:,} for Word. "
            "Choose some rows, or use bm.to_excel."
        )
    document = Document()
    document.core_properties.author = document.core_properties.comments = ""
    for title, table in named.items():
        if title:
            heading = document.add_paragraph()
            heading.add_run(harmless(title)).bold = True
            heading.paragraph_format.keep_with_next = True
        shown, notes = with_notes(table)
        grid = as_grid(shown)
        for panel in panels(grid, _widths(grid), PAGE_CHARACTERS):
            _add_table(document, panel)
            document.add_paragraph()
        for note in notes:
            document.add_paragraph(harmless(note))
    return _saved(document, path, ".docx")


def _widths(grid: Grid) -> list[int]:
    """In characters, with room for a cell's margins. Longer texts wrap."""
    return [min(max(map(len, column)), 30) + 3 for column in zip(*grid.rows, strict=True)]


def _add_table(document: "Document", grid: Grid) -> None:
    """With rules above and below the header and below the last row, as journals set them."""
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.oxml import parse_xml
    from docx.oxml.ns import nsdecls
    from docx.shared import Pt

    table = document.add_table(len(grid.rows), len(grid.sides))
    for number, (row, texts) in enumerate(zip(table.rows, grid.rows, strict=True)):
        sides = {len(grid.rows) - 1: ["bottom"], 0: ["top", "bottom"]}.get(number, [])
        rules = "".join(f'<w:{side} w:val="single" w:sz="6"/>' for side in sides)
        for cell, text, is_number in zip(row.cells, texts, grid.is_number, strict=True):
            paragraph = cell.paragraphs[0]
            paragraph.add_run(text).font.size = Pt(10)
            paragraph.paragraph_format.space_after = Pt(2)
            if is_number:
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
            if rules:  # python-docx has no public way to draw one
                borders = parse_xml(f"<w:tcBorders {nsdecls('w')}>{rules}</w:tcBorders>")
                cell._tc.get_or_add_tcPr().append(borders)  # noqa: SLF001


def to_excel(tables: Tables, path: Destination) -> Path:
    """Write tables of results to an Excel workbook, a sheet each, and return its path.

    Numbers keep every digit, and show those of the printed table. No cell is a formula.

    Parameters
    ----------
    tables : DataFrame, Series or dict
        One table, or several under their titles, which name the sheets.
    path : path
        It ends in ``.xlsx``.
    """
    from openpyxl import Workbook

    named = titled(tables)
    _require_suffix(path, ".xlsx")
    book = Workbook()
    book.properties.creator = None
    book.remove(book.worksheets[0])
    for title, table in named.items():
        _fill_sheet(book.create_sheet(_sheet_name(title, book.sheetnames)), table)
    return _saved(book, path, ".xlsx")


def _sheet_name(title: str, taken: Iterable[str]) -> str:
    stem = _NOT_IN_SHEET_NAMES.sub(" ", harmless(title)).strip() or "Table"
    used = {"history", *map(str.casefold, taken)}  # Excel keeps the first for itself
    endings = ("", *(f" ({k})" for k in range(2, len(used) + 2)))
    names = (stem[: LONGEST_SHEET_NAME - len(ending)] + ending for ending in endings)
    return next(name for name in names if name.casefold() not in used)


def _fill_sheet(sheet: "Worksheet", table: pd.DataFrame) -> None:
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter

    grid = as_grid(table)
    header, *body = grid.rows
    for column, (text, width) in enumerate(zip(header, _widths(grid), strict=True), 1):
        cell = sheet.cell(1, column)
        _set(cell, text, text)
        cell.font = Font(bold=True)
        cell.alignment = Alignment(horizontal=grid.sides[column - 1])
        sheet.column_dimensions[get_column_letter(column)].width = width
    rows = table.itertuples(index=False, name=None)
    for row, (texts, values) in enumerate(zip(body, rows, strict=True), 2):
        exact = (*texts[: grid.labels], *values)
        for column, (text, value) in enumerate(zip(texts, exact, strict=True), 1):
            _set(sheet.cell(row, column), value, text)
    for row, note in enumerate(notes_of(table), len(grid.rows) + 2):
        _set(sheet.cell(row, 1), note, harmless(note))
    sheet.freeze_panes = f"{get_column_letter(grid.labels + 1)}2"


def _set(cell: Any, value: Any, text: str) -> None:
    """`text` is how `value` is printed."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return
    if (pd.api.types.is_float(value) or pd.api.types.is_integer(value)) and math.isfinite(value):
        cell.value = value
        digits, _, exponent = text.partition("e")
        decimals = "0" * len(digits.partition(".")[2])
        cell.number_format = f"0.{decimals}".rstrip(".") + ("E+00" if exponent else "")
        return
    cell.value = text
    cell.data_type = "s"  # openpyxl takes "=1+1" for a formula, and "#N/A" for an error
    cell.number_format = "@"  # so that it stays text when somebody edits it


def _require_suffix(path: Destination, suffix: str) -> None:
    if Path(path).suffix.lower() != suffix:
        raise DataError(f"Cannot write {str(path)!r}: it must end in {suffix!r}.")


def _saved(document: Any, path: Destination, suffix: str) -> Path:
    with atomically(path, RESULTS[suffix]) as scratch:
        document.save(str(scratch))
        # Word and Excel drop this mark when they save, so an edited file is never replaced.
        with zipfile.ZipFile(scratch, "a") as archive:
            archive.comment = OFFICE_MARK
    return Path(path).expanduser()
