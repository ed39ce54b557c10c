"""Tables as Markdown and LaTeX. Users' text stays text in each."""

import re

import pandas as pd

from bayes_missing.errors import DataError
from bayes_missing.present.grid import as_grid
from bayes_missing.present.latex import set_latex

# An underscore inside a word is no emphasis, so "n_pairs" stays as it is.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")


def to_markdown(table: pd.DataFrame | pd.Series) -> str:
    """Any table of results as a Markdown (pipe) table, rounded as it is in print.

    Parameters
    ----------
    table : DataFrame or Series
        Such as ``fit.compare()``, ``ml.corr`` or ``sens.table``.
    """
    grid = as_grid(_require_table(table))
    rows = [[_MARKDOWN.sub(r"\\\g<0>", cell) for cell in row] for row in grid.rows]
    header, *body = rows
    return pd.DataFrame(body, columns=header).to_markdown(
        index=False, disable_numparse=True, colalign=grid.sides if body else None
    )


def to_latex(table: pd.DataFrame | pd.Series) -> str:
    """Any table of results as a LaTeX ``tabular``, which needs the booktabs package.

    A wide table gets smaller type, and if need be continues in further panels, so that it fits
    the page. Its notes go below it.

    Parameters
    ----------
    table : DataFrame or Series
        Such as ``fit.compare()``, ``ml.corr`` or ``sens.table``.
    """
    return set_latex(_require_table(table))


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
