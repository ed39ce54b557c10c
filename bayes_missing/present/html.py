"""Set headings, paragraphs and tables as HTML. Users' text stays text."""

from collections.abc import Iterable
from html import escape

import pandas as pd

from bayes_missing.present.blocks import Heading, Paragraph, PlainBlock
from bayes_missing.present.grid import Grid, as_grid, harmless


def set_html(blocks: Iterable[PlainBlock]) -> str:
    parts = []
    for block in blocks:
        if isinstance(block, Heading):
            parts.append(f"<h4>{escape(harmless(block.text))}</h4>")
        elif isinstance(block, Paragraph):
            label = f"<b>{escape(block.label.strip())}</b> " if block.label else ""
            parts.append(f'<p style="margin:0.3em 0">{label}{escape(harmless(block.text))}</p>')
        else:
            parts.append(html_table(block))
    # The classes keep a notebook from reading a "$" in a name as mathematics.
    return '<div class="tex2jax_ignore mathjax_ignore">\n{}\n</div>'.format("\n".join(parts))


def html_table(table: pd.DataFrame | Grid, caption: str = "") -> str:
    grid = table if isinstance(table, Grid) else as_grid(table)

    def row(tag: str, cells: list[str]) -> str:
        written = (
            f'<{tag} class="{side}" style="text-align:{side}">{escape(cell)}</{tag}>'
            for cell, side in zip(cells, grid.sides, strict=True)
        )
        return f"<tr>{''.join(written)}</tr>\n"

    header, *body = grid.rows
    title = f"<caption>{escape(caption)}</caption>" if caption else ""
    rows = "".join(row("td", cells) for cells in body)
    return f"<table>{title}<thead>{row('th', header)}</thead><tbody>{rows}</tbody></table>"
