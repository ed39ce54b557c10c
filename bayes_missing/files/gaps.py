"""Codes that stand for a gap: those the user declares, and those that a file gives away."""

import re
from collections.abc import Hashable, Mapping
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from bayes_missing.errors import DataWarning
from bayes_missing.files.contents import Contents
from bayes_missing.files.numerals import as_text, to_floats
from bayes_missing.files.options import Options
from bayes_missing.wording import counted, joined, listed, quoted, require_columns

R_INTEGER_NA = -(2**31)
_NON_ANSWER = re.compile(
    r"(refus(al|ed)|declined)( to (answer|say))?|(do ?n[o'’]?t|does ?n[o'’]?t) know|dk|rf|ref"
    r"|no (answer|response|data|information)|(item |unit )?non-? ?response"
    r"|not (answered|applicable|asked|ascertained|available|stated|reported|recorded|in universe)"
    r"|(prefer|(would )?rather) not( to)? (say|answer)|(can ?not|can['’]t) (choose|say)"
    r"|inapplicable|inap|iap|does not apply|(system |user )?missing( (data|value))?|unknown"
    r"|(valid |legitimate )?skip(ped)?|na|nap|niu"
    r"|keine angabe|wei(ß|ss) nicht|verweigert|trifft nicht zu|ne sait pas|refus|sans réponse"
    r"|no (sabe|contesta)|ns|nc|無回答|非該当|わからない"
)


def without_declared(frame: pd.DataFrame, options: Options) -> pd.DataFrame:
    """`frame` with a gap for each of the `na_values`."""
    if isinstance(options.na_values, Mapping):
        require_columns(frame, options.na_values, "The `na_values` column")
    frame = frame.copy(deep=False)
    for position, name in enumerate(frame.columns):
        if codes := options.codes(name):
            frame.isetitem(position, _without(frame.iloc[:, position], codes).array)
    return frame


def without_evident(
    frame: pd.DataFrame, options: Options, value_labels: Mapping[str, Mapping[Any, str]] = {}
) -> tuple[pd.DataFrame, list[Warning]]:
    """`frame` with a gap for R's integer NA, and for each code labelled as no answer."""
    frame = frame.copy(deep=False)
    from_r = []
    labelled: dict[str, list[Hashable]] = {}
    doubtful: dict[str, list[Hashable]] = {}
    for position, (name, column) in enumerate(frame.items()):
        if column.dtype.kind not in "if" or options.says_no_codes(name):
            continue
        codes = []
        if R_INTEGER_NA in column.to_numpy(float, na_value=np.nan):
            from_r.append(name)
            codes.append(R_INTEGER_NA)
        labels = value_labels.get(str(name), {})
        outside, within = _non_answers(column, labels)
        if outside:
            labelled.setdefault(_described(outside, labels), []).append(name)
        if within:
            doubtful.setdefault(_described(within, labels), []).append(name)
        if codes := codes + outside:
            frame.isetitem(position, column.mask(column.isin(codes)).array)
    texts = []
    if from_r:
        texts.append(f"Read {R_INTEGER_NA}, R's integer NA, as missing in {listed(from_r)}.")
    if labelled:
        texts.append(
            f"Read as missing, by the file's own labels: {_by_codes(labelled)}. To keep a column's "
            "codes as values, give it an empty list in `na_values`."
        )
    if doubtful:
        texts.append(
            "These codes are labelled as no answer but lie among the answers, and were kept: "
            f"{_by_codes(doubtful)}. If they mean missing, declare them in `na_values`."
        )
    return frame, [DataWarning(text) for text in texts]


def labels_of_answers(
    frame: pd.DataFrame, contents: Contents, options: Options
) -> dict[str, dict[Any, str]]:
    """Return the value labels of `frame` without those of gaps, so that they span each scale."""
    found = {}
    for name, labels in contents.value_labels.items():
        column = frame[name]
        is_text = column.dtype.kind not in "iuf"
        codes = [code for code in labels if isinstance(code, str) == is_text]  # not Stata's .a
        if codes and (declared := options.codes(name)):
            is_kept = _without(pd.Series(codes), declared).notna()
            codes = list(compress(codes, is_kept))
        for lowest, highest in contents.missing_ranges.get(name, ()):
            codes = [code for code in codes if not lowest <= code <= highest]
        answers = {code for code in codes if not _is_non_answer(labels[code])}
        for code in set(codes) - answers:
            is_midpoint = not is_text and {code - 1, code + 1} <= answers
            if not (is_midpoint or (column == code).any()):
                codes.remove(code)
        if codes:
            found[name] = {code: labels[code] for code in codes}
    return found


def _non_answers(column: pd.Series, labels: Mapping[Any, str]) -> tuple[list[Any], list[Any]]:
    """The codes in use that are labelled as no answer: those off the scale, and those within it."""
    codes = [code for code, label in labels.items() if _is_non_answer(label)]
    codes = [code for code in codes if not isinstance(code, str) and (column == code).any()]
    if not codes:
        return [], []
    answers = column[~column.isin(codes)].dropna()
    # "Don't know" can be the midpoint of a labelled scale. Among amounts, it is never an amount.
    scale = answers[answers.isin(list(labels))]
    is_scale = 2 * len(scale) > len(answers)
    within = [
        code for code in codes if is_scale and scale.min() < code and (scale == code + 1).any()
    ]
    return [code for code in codes if code not in within], within


def _is_non_answer(label: str) -> bool:
    """Also for labels such as "-9. Refused" and "DK/NA (spontaneous)"."""
    bare = re.sub(r"^[\W\d]+|\(.+\)|\.", "", label.lower()).replace("n/a", "na")
    parts = [part.strip(" []()") for part in re.split(r"[/,;]| or ", bare)]
    return all(map(_NON_ANSWER.fullmatch, parts))


def _described(codes: list[Any], labels: Mapping[Any, str]) -> str:
    return ", ".join(f"{code:.12g} {quoted(labels[code])}" for code in codes)


def _by_codes(columns: Mapping[str, list[Hashable]]) -> str:
    """Columns that share their codes are named together, or counted if they are many."""
    return joined(
        f"{listed(names) if len(names) <= 3 else counted(len(names), 'column')} ({codes})"
        for codes, names in columns.items()
    )


def _without(column: pd.Series, codes: tuple[str, ...]) -> pd.Series:
    """`column` with a gap wherever it equals one of `codes`, as text or as a number."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        categories = column.cat.categories.to_series()
        return column.cat.remove_categories(categories.index[_without(categories, codes).isna()])
    wanted = to_floats(as_text(codes))
    wanted = wanted[~np.isnan(wanted)]
    if column.dtype.kind in "iuf":
        # -99.9 stored in single precision is not the double -99.9.
        kind = np.float32 if column.dtype in ("float32", "Float32", "float[pyarrow]") else float
        return column.mask(np.isin(column.to_numpy(kind, na_value=np.nan), wanted.astype(kind)))
    if infer_dtype(column) == "bytes":
        return column
    text = column.astype("str").str.strip()
    return column.mask(text.isin(codes) | np.isin(to_floats(as_text(text)), wanted))
