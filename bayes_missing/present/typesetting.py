"""Set facts, paragraphs and tables as terminal text or as HTML. Users' text stays text."""

import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from itertools import pairwise

import pandas as pd
from rich.cells import cell_len, chop_cells

from bayes_missing.present.grid import Grid, aligned, as_grid, harmless

_UNCERTAINTY = re.compile(r"(.*_)?(se|lower|upper)")
_CELL = '<{0} style="text-align:{1}">{2}</{0}>'


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    """Prose, which hangs from its `label` if it has one."""

    text: str
    label: str = ""


type Block = Heading | Paragraph | pd.DataFrame


def set_text(blocks: Iterable[Block]) -> str:
    width, lines = min(max(shutil.get_terminal_size((100, 24)).columns, 60), 100), list[str]()
    for block in blocks:
        if isinstance(block, Heading):
            lines += ["", *wrap(block.text, width)]
        elif isinstance(block, Paragraph):
            lines += wrap(block.text, width, f"{block.label} " if block.label else "")
        else:
            lines += _table(as_grid(block), width)
    return "\n".join(lines).strip("\n")


def wrap(text: str, width: int, label: str = "") -> list[str]:
    """As `textwrap`, but in terminal cells: a Japanese character takes two."""
    lines, room = [""], width - cell_len(label)
    for word in re.findall("[^ ]+", harmless(text)):
        for piece in chop_cells(word, room):
            if lines[-1] and cell_len(f"{lines[-1]} {piece}") > room:
                lines.append("")
            lines[-1] += f" {piece}" if lines[-1] else piece
    return [(" " * cell_len(label) if k else label) + line for k, line in enumerate(lines)]


def _table(grid: Grid, width: int) -> Iterator[str]:
    """A table too wide for the page continues below, with its row labels repeated."""
    keys, longest = dict[str, str](), width // 4

    def short(name: str) -> str:
        if cell_len(name) <= longest:
            return name
        return keys.setdefault(name, f"{chop_cells(name, longest - 7)[0]}...#{len(keys) + 1}")

    named, rows = grid.rows, aligned(grid)
    if cell_len("  ".join(rows[0])) > width:
        named = [[*map(short, row[: grid.labels]), *row[grid.labels :]] for row in grid.rows]
        rows = aligned(grid._replace(rows=named))
    sizes, labels = list(map(cell_len, rows[0])), list(range(grid.labels))

    def fits(columns: Sequence[int], gap: int = 2) -> bool:
        return sum(sizes[k] + gap for k in columns) - gap <= width

    every = range(len(sizes))
    gap = 1 if fits(every, 1) and not fits(every) else 2
    # An estimate never parts from its uncertainty.
    starts = [k for k in every[grid.labels :] if not _UNCERTAINTY.fullmatch(named[0][k])]
    panels = [labels.copy()]
    for start, stop in pairwise(sorted({grid.labels, *starts, len(sizes)})):
        if panels[-1] != labels and not fits([*panels[-1], *range(start, stop)], gap):
            panels.append(labels.copy())
        panels[-1] += range(start, stop)
    for number, panel in enumerate(panels):
        head, *body = ((" " * gap).join(row[k] for k in panel) for row in rows)
        yield from [""] if number else []
        yield from (line.rstrip() for line in (head, "-" * min(cell_len(head), width), *body))
    for number, name in enumerate(keys, 1):
        yield from wrap(name, width, f"#{number} ")


def set_html(blocks: Iterable[Block]) -> str:
    parts = []
    for block in blocks:
        if isinstance(block, Heading):
            parts.append(f"<h4>{escape(harmless(block.text))}</h4>")
        elif isinstance(block, Paragraph):
            label = f"<b>{escape(block.label.strip())}</b> " if block.label else ""
            parts.append(f'<p style="margin:0.3em 0">{label}{escape(harmless(block.text))}</p>')
        else:
            grid = as_grid(block)
            head = _html_row("th", grid.rows[0], grid)
            body = "".join(_html_row("td", row, grid) for row in grid.rows[1:])
            parts.append(f"<table><thead>{head}</thead><tbody>{body}</tbody></table>")
    # The classes keep a notebook from reading a "$" in a name as mathematics.
    return '<div class="tex2jax_ignore mathjax_ignore">\n{}\n</div>'.format("\n".join(parts))


def _html_row(tag: str, row: list[str], grid: Grid) -> str:
    cells = zip(row, grid.is_number, strict=True)
    written = (_CELL.format(tag, "right" if right else "left", escape(c)) for c, right in cells)
    return f"<tr>{''.join(written)}</tr>"
