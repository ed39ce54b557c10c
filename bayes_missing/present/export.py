"""Tables as Markdown, LaTeX and CSV. Users' text stays text in each."""

import io
import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.csv import WriteOptions, write_csv
from rich.cells import cell_len

from bayes_missing.errors import DataError
from bayes_missing.present.grid import aligned, as_grid, has_labels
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
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_INERT = re.compile(r"\s*([+-]?(\d[\d.,]*|\.\d+)([eE][+-]?\d+)?%?|[+-]+)\s*")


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


def to_csv(table: pd.DataFrame, missing: str = "", *, header: bool = True) -> str:
    """A table at full precision, with an apostrophe before text that a spreadsheet would run."""
    if has_labels(table):
        names = ["" if name is None else name for name in table.index.names]
        table = table.reset_index(names=names, allow_duplicates=True)
    # Arrow writes numbers several times faster than pandas.
    columns = [_writable(column) for _, column in table.items()]
    names, sink = [_as_text(str(name)) for name in table.columns], io.BytesIO()
    options = WriteOptions(include_header=header, null_string=missing)
    write_csv(pa.table(columns, names), sink, options)
    return sink.getvalue().decode()


def _writable(column: pd.Series) -> pa.Array:
    if column.dtype.kind in "iuf" and not isinstance(column.dtype, pd.SparseDtype):
        return pa.array(column)
    if column.dtype.kind in "Mm":
        return pa.array(column.astype("str"))
    texts = [str(_as_text(cell)) for cell in column]
    return pa.array(texts, pa.large_string(), mask=np.asarray(column.isna()))


def count_formulas(table: pd.DataFrame) -> int:
    """How many names and cells `to_csv` marks with an apostrophe."""
    texts = [table.columns, *(each for _, each in table.items() if each.dtype.kind not in "biufMm")]
    return sum(_is_formula(cell) for cells in texts for cell in cells)


def _is_formula(cell: object) -> bool:
    return isinstance(cell, str) and bool(_FORMULA.match(cell)) and not _INERT.fullmatch(cell)


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if _is_formula(cell) else cell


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
