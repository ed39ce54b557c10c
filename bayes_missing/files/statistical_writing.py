"""Imputations as an SPSS or a Stata file, in the layout that the program's own pooling reads."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyreadstat
from pandas.api.types import infer_dtype

from bayes_missing.errors import DataError, DataWarning, announce
from bayes_missing.files.long_form import MICE_NAMES, numbered, require_free_names
from bayes_missing.files.programs import (
    PROGRAMS,
    SPSS,
    STATA,
    Limit,
    StatisticalProgram,
    legal_names,
)
from bayes_missing.files.reading import read_contents
from bayes_missing.files.sources import Scan
from bayes_missing.files.statistical import as_counts, read_stored
from bayes_missing.runtime.file_kinds import BLANK_SEAL
from bayes_missing.wording import listed

# Stata keeps larger numbers for its missing values.
_STATA_LARGEST = 8.98e307
_STATA_CODES = range(-2_147_483_647, 2_147_483_621)


@dataclass(frozen=True)
class Codebook:
    """What to say of each column. `native` is pyreadstat's metadata of the program's own file."""

    labels: dict[Any, str] = field(default_factory=dict)
    value_labels: dict[Any, Any] = field(default_factory=dict)
    native: Any = None


def codebook_of(origin: Scan, program: StatisticalProgram | None) -> Codebook:
    """Return what the file `origin` says of its columns, for writing them to `program`."""
    contents = read_contents(origin.file, origin.options)
    native = None
    if program and origin.file.suffix.lower() in program.inputs:
        _, native = read_stored(origin.file, origin.options.encoding, user_missing=True)
    return Codebook(dict(contents.labels), dict(contents.value_labels), native)


def require_stackable(table: pd.DataFrame, path: Path | None) -> None:
    """Refuse, before any sampling, a table whose imputations could not be written to `path`."""
    program = PROGRAMS.get(path.suffix.lower()) if path else None
    require_free_names(table, (program.copy_name, program.row_name) if program else MICE_NAMES)
    if program and len(table.columns) + 2 > program.most_columns:
        raise DataError(
            f"The data have {len(table.columns):,} columns, and a {program.name} file holds "
            f"{program.most_columns:,} with the two that number the copies. Write a .csv or a .sav."
        )


def write_stack(
    tables: Iterator[pd.DataFrame], path: Path, program: StatisticalProgram, codebook: Codebook
) -> dict[Hashable, str]:
    """Write the copies, warn of what the format cannot hold, and return each column's name."""
    stack = pd.concat(
        [numbered(table, k, program.copy_name, program.row_name) for k, table in enumerate(tables)],
        ignore_index=True,
    )
    fitter = _Fitter(program, codebook)
    columns = {name: fitter.column(name, column) for name, column in stack.items()}
    names = legal_names(stack.columns, program, fitter.value_labels)
    labels = {name: str(name) for name in names if names[name] != str(name)} | codebook.labels
    labels[program.copy_name] = f"Imputation number ({BLANK_SEAL})"

    def renamed(by_column: Mapping[Any, Any]) -> dict[str, Any]:
        return {names[name]: value for name, value in by_column.items() if name in names and value}

    about: dict[str, Any] = {
        "column_labels": {
            names[name]: fitter.cut(labels[name], program.label, name, "Shortened the label")
            for name in names
            if name in labels
        },
        "variable_value_labels": renamed(fitter.value_labels),
        "variable_format": renamed(fitter.formats),
    }
    if native := codebook.native:
        about["file_label"] = program.file_label.cut(native.file_label or "")
        if program is SPSS:
            about["missing_ranges"] = renamed(fitter.missing)
            about["variable_measure"] = renamed(native.variable_measure)
        else:
            about["missing_user_values"] = renamed(fitter.missing)
    try:
        program.write(pd.DataFrame(columns).set_axis(list(names.values()), axis=1), path, **about)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise DataError(
            f"The imputations cannot be written as {path.suffix} ({error}). Write a .csv, or "
            "write somewhere else if the disk is full."
        ) from error
    announce(
        DataWarning(f"{change} of {listed(changed)}, which {program.name} cannot hold.")
        for change, changed in fitter.changes.items()
    )
    return names


class _Fitter:
    """Makes each column fit the format, and gathers its labels and what had to change."""

    def __init__(self, program: StatisticalProgram, codebook: Codebook) -> None:
        self.program, self.codebook = program, codebook
        self.value_labels: dict[Hashable, dict[Any, str]] = {}
        self.formats: dict[Hashable, str] = {}
        self.missing: dict[Hashable, list[Any]] = {}  # SPSS's ranges, or Stata's letters
        self.changes: defaultdict[str, dict[Hashable, None]] = defaultdict(dict)

    def column(self, name: Hashable, column: pd.Series) -> pd.Series:
        labels = self.codebook.value_labels.get(name, {})
        native = self.codebook.native
        stored_as = native.readstat_variable_types.get(name) if native else None
        if _has_text_categories(column):
            labels = {
                code: labels.get(category, category)
                for code, category in enumerate(column.cat.categories, 1)
            }
            column, stored_as = (column.cat.codes + 1).where(column.notna()), None
        tags = []
        if stored_as:
            shown = self.formats[name] = native.original_variable_types[name]
            if column.dtype.kind == "M":
                column = as_counts(column, shown, self.program.inputs[0])
            if self.program is SPSS:
                self.missing[name] = native.missing_ranges.get(name, [])
            elif stored_as != "string":
                used = native.missing_user_values.get(name, [])
                tags = sorted({*used, *(code for code in labels if isinstance(code, str))})
                self.missing[name] = tags
        if tags:
            column = column.astype(object).map(lambda cell: cell if cell in tags else _float(cell))
        else:
            column = self._within_limits(name, _storable(column))
        is_text = not tags and infer_dtype(column) == "string"
        if kept := self._fitting_labels(name, labels, is_text, tags):
            self.value_labels[name] = kept
        return column

    def cut(self, text: str, limit: Limit, name: Hashable, change: str) -> str:
        if (short := limit.cut(text)) != text:
            self.changes[change][name] = None
        return short

    def _within_limits(self, name: Hashable, column: pd.Series) -> pd.Series:
        if infer_dtype(column) == "string":
            change, limit = "Left out NUL characters or the ends of long texts", self.program.cell
            return column.map({text: self.cut(text, limit, name, change) for text in set(column)})
        if self.program is STATA and column.dtype.kind == "f":
            is_beyond = column.abs() > _STATA_LARGEST
            if is_beyond.any():
                self.changes["Left out the infinite values"][name] = None
            return column.mask(is_beyond)
        return column

    def _fitting_labels(
        self, name: Hashable, labels: Mapping[Any, str], is_text: bool, tags: list[str]
    ) -> dict[Any, str]:
        kept = {}
        for code, label in labels.items():
            if self.program is SPSS:
                fits = isinstance(code, str) == is_text
            elif isinstance(code, str) or is_text:
                fits = code in tags
            elif fits := code % 1 == 0 and int(code) in _STATA_CODES:
                code = int(code)
            if fits:
                limit = self.program.value_label
                kept[code] = self.cut(label, limit, name, "Shortened some value labels")
            elif isinstance(code, str) and not is_text:
                self.changes["Left out the labels for Stata's .a to .z"][name] = None
            else:
                change = "Left out the labels of text, fractional or very large codes"
                self.changes[change][name] = None
        return kept


def _float(cell: Any) -> float:
    return np.nan if pd.isna(cell) else float(cell)


def _has_text_categories(column: pd.Series) -> bool:
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    return is_categorical and infer_dtype(column.cat.categories) == "string"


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
    if kind == "datetime64" and column.dt.normalize().equals(column):
        return column.dt.date.where(column.notna(), None)
    is_temporal = kind in ("datetime64", "datetime", "date", "time")
    return column if is_temporal else column.astype("str").fillna("")
