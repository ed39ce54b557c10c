"""Imputations as an SPSS or a Stata file, in the layout that the program's own pooling reads."""

import re
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyreadstat
from pandas.api.types import infer_dtype

from bayes_missing.errors import DataError
from bayes_missing.files.long_form import numbered


class Program(NamedTuple):
    """What a program needs of a stack of imputations, and of a variable's name."""

    inputs: tuple[str, ...]  # the extensions of its own files
    copy_name: str
    row_name: str | None
    forbidden: str  # a pattern for the characters that no name may have
    reserved: str
    longest: int  # in bytes


SPSS = Program(
    inputs=(".sav", ".zsav"),
    copy_name="Imputation_",
    row_name=None,
    forbidden=r"[^\w.@#$]|\.$",
    reserved="(?i)all|and|by|eq|ge|gt|le|lt|ne|not|or|to|with",
    longest=64,
)
STATA = Program(
    inputs=(".dta",),
    copy_name="mi_m",
    row_name="mi_id",
    forbidden=r"\W",
    reserved=r"byte|double|float|if|in|int|long|str\d*|strL|using|with",
    longest=32,
)
PROGRAMS = {".sav": SPSS, ".dta": STATA}


@dataclass(frozen=True)
class Codebook:
    """What to say of each column. `native` is pyreadstat's metadata of the program's own file."""

    labels: dict[Any, str] = field(default_factory=dict)
    value_labels: dict[Any, Any] = field(default_factory=dict)
    native: Any = None


def legal_names(names: Iterable[Hashable], program: Program) -> dict[Hashable, str]:
    """Each name as the program accepts it."""
    legal: dict[Hashable, str] = {}
    # SPSS does not tell names apart by case.
    fold = str.casefold if program is SPSS else str
    for name in names:
        stem = re.sub(program.forbidden, "_", str(name))
        if not stem[:1].isalpha() or re.fullmatch(program.reserved, stem):
            stem = f"v_{stem}"
        candidate = _cut(stem, program.longest)
        while fold(candidate) in map(fold, legal.values()):
            stem = candidate = f"{_cut(stem, program.longest - 6)}_{len(legal) + 1}"
        legal[name] = candidate
    return legal


def _cut(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")


def write_stack(
    tables: Iterator[pd.DataFrame], path: Path, program: Program, codebook: Codebook
) -> dict[Hashable, str]:
    """Write the copies, and return the name that each column got."""
    stack = pd.concat(
        [numbered(table, k, program.copy_name, program.row_name) for k, table in enumerate(tables)],
        ignore_index=True,
    )
    names = legal_names(stack.columns, program)
    labels = {name: str(name) for name in names if names[name] != str(name)} | codebook.labels
    value_labels = dict(codebook.value_labels)
    columns = {}
    for name, column in stack.items():
        if (
            isinstance(column.dtype, pd.CategoricalDtype)
            and infer_dtype(column.cat.categories) == "string"
        ):
            value_labels[name] = dict(enumerate(column.cat.categories, 1))
            column = (column.cat.codes + 1).where(column.notna())
        columns[names[name]] = _storable(column)

    def renamed(by_column: dict[Any, Any]) -> dict[str, Any]:
        return {names[name]: each for name, each in by_column.items() if name in names and each}

    about: dict[str, Any] = {"column_labels": renamed(labels)}
    if native := codebook.native:
        about["file_label"] = native.file_label or ""
        about["variable_format"] = renamed(native.original_variable_types)
        if program is SPSS:
            about["missing_ranges"] = renamed(native.missing_ranges)
            about["variable_measure"] = renamed(native.variable_measure)
        else:
            about["missing_user_values"] = renamed(native.missing_user_values)
    else:
        value_labels = {name: _portable(each, program) for name, each in value_labels.items()}
    write = pyreadstat.write_sav if program is SPSS else pyreadstat.write_dta
    try:
        write(pd.DataFrame(columns), path, variable_value_labels=renamed(value_labels), **about)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise DataError(
            f"The imputations cannot be written as {path.suffix} ({error}). Free some space if "
            "the disk is full, or else write a .csv."
        ) from error
    return names


def _portable(labels: dict[Any, str], program: Program) -> dict[Any, str]:
    """The labels that carry over from another program: of numbers, and for Stata whole ones."""
    labels = {code: label for code, label in labels.items() if not isinstance(code, str)}
    if program is SPSS:
        return labels
    return {int(code): label for code, label in labels.items() if code % 1 == 0}


def _storable(column: pd.Series) -> pd.Series:
    """Both programs have only doubles and no time zones, so what needs more must go as text."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    kind = infer_dtype(column)
    is_long = kind == "integer" and not column.dropna().between(-(2**53), 2**53).all()
    if is_long or isinstance(column.dtype, pd.DatetimeTZDtype):
        return column.astype("str").fillna("")
    if kind in ("boolean", "integer", "floating", "mixed-integer-float", "decimal", "empty"):
        return pd.Series(column.to_numpy(float, na_value=float("nan")))
    if kind == "timedelta64":
        return column.dt.total_seconds()
    return column.fillna("") if kind == "string" else column
