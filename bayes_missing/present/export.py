"""Tables as Markdown and LaTeX. Users' text stays text in each."""

import re

import pandas as pd
from rich.cells import cell_len

from bayes_missing.errors import DataError
from bayes_missing.present.grid import aligned, as_grid
from bayes_missing.present.numbers import DASH

# An underscore inside a word is no emphasis, so "n_pairs" stays as it is.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = str.maketrans(
    {each: f"\\{each}" for each in "&%$#_{}"}
    # After "\\", which ends a row, LaTeX would take "[" or "*" as an argument.
    | {each: f"{{{each}}}" for each in "[]*`"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def to_markdown(table: pd.DataFrame | pd.Series) -> str:
    """Any table of results as a Markdown (pipe) table, rounded as it is in print.

    Parameters
    ----------
    table : DataFrame or Series
        Such as ``fit.compare()``, ``ml.corr`` or ``sens.table``.
    """
    grid = as_grid(_require_table(table))
    rows = [[_MARKDOWN.sub(r"\\\g<0>", cell) for cell in row] for row in grid.rows]
    head, *body = aligned(grid._replace(rows=rows))
    dashes = ["-" * max(cell_len(cell) - 1, 1) for cell in head]
    rule = [f"{d}:" if n else f":{d}" for d, n in zip(dashes, grid.is_number, strict=True)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *body))


def to_latex(table: pd.DataFrame | pd.Series) -> str:
    """Any table of results as a LaTeX ``tabular``, which needs the booktabs package.

    Parameters
    ----------
    table : DataFrame or Series
        Such as ``fit.compare()``, ``ml.corr`` or ``sens.table``.
    """
    grid = as_grid(_require_table(table))
    rows = [[cell.translate(_LATEX) for cell in row] for row in grid.rows]
    rows[1:] = [
        [_typeset(cell) if n else cell for cell, n in zip(row, grid.is_number, strict=True)]
        for row in rows[1:]
    ]
    head, *body = (rf"{' & '.join(row)} \\" for row in aligned(grid._replace(rows=rows)))
    layout = "".join("r" if each else "l" for each in grid.is_number)
    lines = [r"\toprule", head, r"\midrule", *body, r"\bottomrule"]
    return "\n".join([rf"\begin{{tabular}}{{{layout}}}", *lines, r"\end{tabular}"])


def _typeset(number: str) -> str:
    if number == DASH:
        return "--"
    if match := re.fullmatch(r"(.+\d)e([+-]\d+)", number):
        return rf"${match[1]} \times 10^{{{int(match[2])}}}$"
    return f"${number}$" if number.startswith("-") else number


def _require_table(table: object) -> pd.DataFrame:
    if isinstance(table, pd.Series):
        # One estimate with its interval is a row; a value for each column is a column.
        is_row = {"lower", "upper"} <= set(table.index)
        return table.to_frame().T.infer_objects() if is_row else table.to_frame(table.name or "")
    if not isinstance(table, pd.DataFrame) or table.columns.empty:
        raise DataError(
            "Expected a table with columns, such as fit.compare(), ml.summary() or sens.table; "
            f"got {type(table).__name__}."
        )
    return table
