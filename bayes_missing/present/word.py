"""Set tables in a Word document, each on as few pages as it can be read on."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd
from docx import Document as new_document
from docx.document import Document
from docx.enum.section import WD_ORIENTATION
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Pt
from docx.text.paragraph import Paragraph
from rich.cells import cell_len

from bayes_missing.present.export import with_notes
from bayes_missing.present.grid import Grid, harmless, panels
from bayes_missing.present.paper_grid import is_matrix, paper_grid, with_numbered_columns

FONT = "Times New Roman"
# In points. The text fits both A4 and Letter paper.
_PAGE = 612, 792
_CELL_MARGIN, _PADDING = 3, 1.5  # beside a cell's text, and above and below it
# In em.
_LEADING = 1.2
_CHARACTER_WIDTHS = dict.fromkeys(" .,:;|iljtfr()[]-", 0.33) | dict.fromkeys("mwMW%", 0.9)
_WIDEST_TEXT, _NARROWEST_TEXT = 22.0, 14.0  # longer text wraps


class PageLayout(NamedTuple):
    is_landscape: bool
    type_size: int
    margin: int

    @property
    def room(self) -> int:
        return _PAGE[self.is_landscape] - 2 * self.margin


_LAYOUTS = (
    PageLayout(False, 10, 72),
    PageLayout(False, 9, 72),
    *(PageLayout(True, n, 54) for n in (10, 9, 8)),
)


def set_word(tables: Mapping[str, pd.DataFrame]) -> Document:
    document = new_document()
    document.core_properties.author = document.core_properties.comments = ""
    document.styles["Normal"].font.name = FONT
    before = None
    for title, table in tables.items():
        shown, notes = with_notes(table)
        grid = paper_grid(shown)
        if is_matrix(shown) and not _fits(grid, _LAYOUTS[0]):
            grid = with_numbered_columns(grid)
        layout = _best_layout(grid, len(notes) + 1)
        if layout.is_landscape or before is None or before.is_landscape:
            _begin_section(document, layout, is_first=before is None)
        before = layout
        if title:
            heading = document.add_paragraph()
            heading.add_run(harmless(title)).bold = True
            heading.paragraph_format.keep_with_next = True
            heading.paragraph_format.space_before = Pt(10)
            heading.paragraph_format.space_after = Pt(4)
        parts = list(panels(grid, _widths(grid, layout, _NARROWEST_TEXT), layout.room))
        for panel in parts:
            _add_table(document, panel, layout)
            if panel is not parts[-1] or not notes:  # or Word would join two tables
                document.add_paragraph()
        for note in notes:
            _write(document.add_paragraph(), harmless(note), min(layout.type_size, 9))
    return document


def _begin_section(document: Document, layout: PageLayout, *, is_first: bool) -> None:
    section = document.sections[0] if is_first else document.add_section()
    short, long = map(Pt, _PAGE)
    if layout.is_landscape:
        section.orientation = WD_ORIENTATION.LANDSCAPE
        section.page_width, section.page_height = long, short
    else:
        section.orientation = WD_ORIENTATION.PORTRAIT
        section.page_width, section.page_height = short, long
    section.left_margin = section.right_margin = Pt(layout.margin)
    section.top_margin = section.bottom_margin = Pt(layout.margin)


def _best_layout(grid: Grid, other_lines: int) -> PageLayout:
    """Return the first layout that has the table on one page, or else the first wide enough."""
    wide_enough = [layout for layout in _LAYOUTS if _fits(grid, layout)] or [_LAYOUTS[-1]]
    for layout in wide_enough:
        room = _PAGE[not layout.is_landscape] - 2 * layout.margin - 25 * other_lines
        if _height(grid, layout) <= room:
            return layout
    return wide_enough[0]


def _height(grid: Grid, layout: PageLayout) -> float:
    ems = [(width - 2 * _CELL_MARGIN) / layout.type_size for width in _shared_out(grid, layout)]
    lines = sum(
        max(math.ceil(_width(cell) / em) for cell, em in zip(row, ems, strict=True)) or 1
        for row in grid.rows
    )
    return lines * _LEADING * layout.type_size + len(grid.rows) * 2 * _PADDING


def _fits(grid: Grid, layout: PageLayout) -> bool:
    return sum(_widths(grid, layout, _NARROWEST_TEXT)) <= layout.room


def _widths(grid: Grid, layout: PageLayout, text_width: float) -> list[float]:
    """Return each column's width in points. Text wraps at `text_width`, and numbers never do."""
    widths = []
    for (name, *cells), is_number in zip(zip(*grid.rows, strict=True), grid.is_number, strict=True):
        body = max(map(_width, cells), default=0)
        ems = max(min(_width(name), text_width), body if is_number else min(body, text_width))
        widths.append(min(ems, _WIDEST_TEXT) * layout.type_size + 2 * _CELL_MARGIN + 1)
    return widths


def _width(text: str) -> float:
    return sum(
        _CHARACTER_WIDTHS.get(sign, 0.72 if sign.isupper() else 0.52 * cell_len(sign))
        for sign in text
    )


def _shared_out(grid: Grid, layout: PageLayout) -> list[float]:
    """Give the room that is left first to wrapped text, and then to the gaps between columns."""
    least, most = (_widths(grid, layout, width) for width in (_NARROWEST_TEXT, _WIDEST_TEXT))
    wanted = sum(most) - sum(least)
    share = min(max(layout.room - sum(least), 0) / wanted, 1) if wanted else 0
    widths = [low + share * (high - low) for low, high in zip(least, most, strict=True)]
    gap = min(max(layout.room - sum(widths), 0) / len(widths), 1.5 * layout.type_size)
    return [width + gap for width in widths]


def _add_table(document: Document, grid: Grid, layout: PageLayout) -> None:
    """Add it with rules above and below the header and below the last row, as journals do."""
    table = document.add_table(len(grid.rows), len(grid.sides))
    table.autofit = False
    widths = [Pt(width) for width in _shared_out(grid, layout)]
    for column, width in zip(table.columns, widths, strict=True):
        column.width = width
    # python-docx has no public way to set margins, repeat a header or draw a rule.
    sides = (f'<w:{side} w:w="{20 * _CELL_MARGIN}" w:type="dxa"/>' for side in ("left", "right"))
    margins = parse_xml(f"<w:tblCellMar {nsdecls('w')}>{''.join(sides)}</w:tblCellMar>")
    table._tbl.tblPr.insert_element_before(margins, "w:tblLook")  # noqa: SLF001
    table.rows[0]._tr.get_or_add_trPr().append(parse_xml(f"<w:tblHeader {nsdecls('w')}/>"))  # noqa: SLF001
    for number, (row, texts) in enumerate(zip(table.rows, grid.rows, strict=True)):
        ruled = {len(grid.rows) - 1: ["bottom"], 0: ["top", "bottom"]}.get(number, [])
        rules = "".join(f'<w:{side} w:val="single" w:sz="6"/>' for side in ruled)
        for k, (cell, text) in enumerate(zip(row.cells, texts, strict=True)):
            cell.width = widths[k]
            paragraph = cell.paragraphs[0]
            _write(paragraph, text, layout.type_size)
            paragraph.paragraph_format.keep_with_next = True  # so that no page breaks it needlessly
            if grid.is_number[k]:
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
            if rules:
                borders = parse_xml(f"<w:tcBorders {nsdecls('w')}>{rules}</w:tcBorders>")
                cell._tc.get_or_add_tcPr().append(borders)  # noqa: SLF001


def _write(paragraph: Paragraph, text: str, type_size: int) -> None:
    paragraph.add_run(text).font.size = Pt(type_size)
    form = paragraph.paragraph_format
    form.space_before = form.space_after = Pt(_PADDING)
    form.line_spacing = Pt(_LEADING * type_size)
