"""Write the imputations of `impute`. Columns that it did not fill go out as they came in."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from bayes_missing.cli import delivery
from bayes_missing.cli.messages import tell
from bayes_missing.files import long_form, spelling
from bayes_missing.files.csv_writing import count_formulas
from bayes_missing.files.gaps import without_declared
from bayes_missing.files.programs import PROGRAMS, STATA, Program
from bayes_missing.files.reading import read_contents
from bayes_missing.files.sources import Scan
from bayes_missing.files.statistical import read_stored
from bayes_missing.files.statistical_writing import Codebook, codebook_of, write_stack
from bayes_missing.runtime.atomic_write import atomically
from bayes_missing.runtime.file_kinds import IMPUTATIONS
from bayes_missing.table.identifiers import is_named_as_identifier
from bayes_missing.wording import joined, quoted

type Columns = dict[Hashable, pd.Series]


def write(
    original: pd.DataFrame,
    completed: Sequence[pd.DataFrame],
    modelled: Sequence[Hashable],
    origin: Scan | None,
    out: Path | None,
    *,
    same_rows: bool = True,
) -> None:
    """`origin` is the file that `original` was read from, if it is at hand.

    Unless `original` has the `same_rows` as the file, it takes only the file's labels and formats.
    """
    program = PROGRAMS.get(out.suffix.lower()) if out else None
    unfilled = long_form.unfilled(original, completed[0])
    others = [name for name in unfilled if name not in modelled]
    codebook = codebook_of(origin, program) if origin and program else Codebook()
    as_given = _as_given(origin, others, program) if origin and same_rows else {}
    tables = long_form.copies(original, completed, as_given)
    if not (out and program):
        if count := count_formulas(original):
            text = f"{count} texts that a spreadsheet would run are written with a leading '."
            tell("Warning", text)
        delivery.write(long_form.mice_csv(tables), out, IMPUTATIONS)
        return
    with atomically(out, IMPUTATIONS[out.suffix.lower()]) as scratch:
        names = write_stack(tables, scratch, program, codebook)
    changes = [f"{quoted(old)} to {new}" for old, new in names.items() if str(old) != new]
    if changes:
        tell("Warning", f"To suit the format, renamed {joined(changes)}.")
    if program is STATA:
        filled = " ".join(names[name] for name in completed[0] if name not in unfilled)
        layout = f"m({program.copy_name}) id({program.row_name})"
        tell("In Stata", f"mi import flong, {layout} imputed({filled}) clear")


def _as_given(origin: Scan, names: Sequence[Hashable], program: Program | None) -> Columns:
    """The columns `names` as the file has them, in a form for `program` or else for CSV."""
    # A code such as 99 that was declared for all columns is also somebody's number.
    identifiers = list(filter(is_named_as_identifier, names))
    options = origin.options
    if identifiers and options.na_values is not None:
        everywhere = read_contents(origin.file, options).frame.columns
        codes = {name: options.codes(name) for name in everywhere if name not in identifiers}
        options = replace(options, na_values=codes)
    if program and origin.file.suffix.lower() in program.inputs:
        stored, _ = read_stored(origin.file, options.encoding, user_missing=True)
        return {name: stored[name] for name in names}
    contents = read_contents(origin.file, options)
    frame = without_declared(contents.frame, options)
    columns: Columns = {}
    for name in names:
        column = frame[name]
        if (cells := contents.cells.get(str(name))) is not None:
            column = spelling.as_spelt(column, cells, options.codes(name))
            if program is None and column.dtype.kind in "iuf":
                column = spelling.numerals_as_spelt(column, cells)
        columns[name] = column
    return columns
