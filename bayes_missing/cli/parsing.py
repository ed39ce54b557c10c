"""Turn what was typed into the library's arguments, against the table's own column names."""

import csv
import operator
import re
from collections.abc import Hashable, Iterable, Iterator
from decimal import Decimal
from functools import partial
from typing import Any

import pandas as pd

import bayes_missing as bm
from bayes_missing.arguments import is_number
from bayes_missing.assumptions import ColumnType, Normal, Selection, Shift
from bayes_missing.cli.options import Model, Question, Repeated
from bayes_missing.errors import DataError
from bayes_missing.wording import listed, require_columns

MOST_GRID_POINTS = 1001
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def split(text: str) -> list[str]:
    """A list with commas, in which double quotes protect one."""
    return next(csv.reader([text.replace("\n", " ")], skipinitialspace=True)) or [""]


class Names:
    """Finds columns by what can be typed: Excel's number 2020 answers to "2020"."""

    def __init__(self, names: Iterable[Hashable]) -> None:
        names = list(names)
        self.known = {str(name).strip(): name for name in names} | {str(n): n for n in names}

    def __contains__(self, text: str) -> bool:
        return text in self.known or text.strip() in self.known

    def one(self, text: str) -> Hashable:
        text = text if text in self.known else text.strip()
        require_columns(self.known, [text])
        return self.known[text]

    def many(self, texts: Repeated) -> list[Hashable]:
        return [name for text in texts or () for name in self._list(text)]

    def _list(self, text: str) -> Iterator[Hashable]:
        # The longest run of pieces that is a name wins, so a name may hold commas.
        pieces = text.split(",") if text in self or '"' not in text else split(text)
        while pieces:
            runs = range(len(pieces), 1, -1)
            length = next((k for k in runs if ",".join(pieces[:k]) in self), 1)
            yield self.one(",".join(pieces[:length]))
            del pieces[:length]

    def assignment(self, text: str, signs: str = "=") -> tuple[Hashable, str, str] | None:
        """The column, sign and value of "name=value", or None if there is no such sign."""
        matches = [] if text in self else list(re.finditer(signs, text))
        if not matches:
            return None
        match = next((each for each in matches[::-1] if text[: each.start()] in self), matches[0])
        return self.one(text[: match.start()]), match[0], text[match.end() :].strip()


def types(frame: pd.DataFrame, model: Model) -> dict[Hashable, ColumnType]:
    names, found = Names(frame), list[tuple[Hashable, ColumnType]]()
    for discrete, texts in ((bm.Binary, model.binary), (bm.Ordinal, model.ordinal)):
        for text in texts or ():
            if parts := names.assignment(text):
                levels = [_value(frame[parts[0]], each) for each in split(parts[2])]
                found.append((parts[0], discrete(levels)))
            else:
                found += [(name, discrete()) for name in names.many([text])]
    for bounded, texts in ((bm.Censored, model.censored), (bm.Truncated, model.truncated)):
        for text in texts or ():
            flag, parts = f"--{bounded.__name__.lower()}", names.assignment(text)
            if not parts or parts[2].count(":") != 1:
                raise DataError(
                    f"{flag} takes COLUMN=LOWER:UPPER, such as pay=0: or score=:100; got {text!r}."
                )
            ends = [_number(end, flag) if end.strip() else None for end in parts[2].split(":")]
            found.append((parts[0], bounded(*ends)))
    typed = [name for name, _ in found]
    if twice := {name for name in typed if typed.count(name) > 1}:
        raise DataError(f"Give {listed(twice)} one type only.")
    return dict(found)


def mechanisms(
    frame: pd.DataFrame, model: Model, *, is_whole: bool = True
) -> list[Selection | Shift]:
    """`frame` is the table, or only the head of one that is read in pieces."""
    names, found = Names(frame), list[Selection | Shift]()

    def chosen(text: str | None) -> list[Hashable] | None:
        if text is None or (text == "all" and text not in names):
            return None
        return [] if text in ("", "none") and text not in names else names.many([text])

    for text, delta, where in _paired(model, "shift", "delta", "where"):
        columns = names.many([text])
        column = columns if len(columns) > 1 else columns[0]
        group = None if where == "all" else where
        rule = None if group is None else partial(_rows, text=group, is_whole=is_whole)
        found.append(Shift(column, _assumed(delta, "--delta"), rule, group))
    for text, slope, others, instruments in _paired(
        model, "selection", "slope", "predictors", "instruments"
    ):
        slope = slope if slope == "free" else _assumed(slope, "--slope")
        found.append(Selection(names.one(text), slope, chosen(others), chosen(instruments) or ()))
    return found


def _paired(model: Model, lead: str, *details: str) -> Iterator[tuple[Any, ...]]:
    """The n-th use of each detail belongs to the n-th mechanism, so none may be skipped."""
    leads, columns = getattr(model, lead) or [], []
    for name in details:
        values = getattr(model, name) or [None] * len(leads)
        if len(values) != len(leads):
            raise DataError(
                f"Give --{name} once for each --{lead}, in the same order, or not at all; got "
                f"{len(values)} of --{name} and {len(leads)} of --{lead}."
            )
        columns.append(values)
    return zip(leads, *columns, strict=True)


def _assumed(text: str | None, flag: str) -> float | Normal | list[float] | None:
    if text is None or text == "auto":
        return None
    if match := re.fullmatch(r"\s*normal\s*[(:]([^,]+),([^,)]+)\)?\s*", text, re.IGNORECASE):
        return Normal(_number(match[1], flag), _number(match[2], flag))
    if text.count(":") == 2:
        # In decimals, so that steps of 0.1 land on 0 and on the end.
        start, stop, step = (Decimal(str(_number(each, flag))) for each in text.split(":"))
        if not step or not 1 <= (steps := abs((stop - start) / step)) < MOST_GRID_POINTS:
            raise DataError(
                f"{flag} FROM:TO:STEP must give 2 to {MOST_GRID_POINTS} points; got {text!r}."
            )
        step = step.copy_sign(stop - start)
        return [float(start + k * step) for k in range(int(steps) + 1)]
    values = [_number(each, flag) for each in text.split(",")]
    return values if len(values) > 1 else values[0]


def _number(text: str, flag: str) -> float:
    try:
        value = float(text.replace("−", "-"))
    except ValueError:
        value = float("nan")
    if not is_number(value):
        raise DataError(f"{flag} needs a number where it has {text!r}. See --help for its forms.")
    return value


def _value(column: pd.Series, text: str) -> Hashable:
    """What `text` means among a column's values."""
    spelled = {str(each).strip(): each for each in column.dropna().unique().tolist()}
    if (text := text.strip()) in spelled:
        return spelled[text]
    if pd.api.types.infer_dtype(column) == "boolean" and text.lower() in ("true", "false"):
        return text.lower() == "true"
    is_numeric = not any(isinstance(each, str) for each in spelled.values())
    return _number(text, f"Column {column.name!r}") if is_numeric else text


def _rows(frame: pd.DataFrame, text: str, is_whole: bool) -> pd.Series:
    if not (parts := Names(frame).assignment(text, "[<>!=]=|[<>=]")):
        raise DataError(f"--where takes a condition such as arm=1 or 'age>=65'; got {text!r}.")
    name, sign, wanted = parts
    column = frame[name]
    if gaps := column.isna().sum():
        raise DataError(f"--where needs a complete column, and {name!r} has {gaps} gaps.")
    if sign in _COMPARISONS:
        if column.dtype.kind not in "iuf":
            raise DataError(f"--where cannot use {sign} on {name!r}, which is not numeric.")
        return _COMPARISONS[sign](column, _number(wanted, "--where"))
    present = column.unique().tolist()
    values = [_value(column, each) for each in ([wanted] if wanted in present else split(wanted))]
    if is_whole and (absent := [each for each in values if each not in present]):
        raise DataError(f"{name!r} is never {listed(absent)}. Its values are {listed(present)}.")
    return column.map(lambda each: each in values).astype(bool) != (sign == "!=")


def target(frame: pd.DataFrame, question: Question) -> "bm.Target | None":
    names = Names(frame)
    if sum(each is not None for each in (question.mean, question.corr, question.coef)) > 1:
        raise DataError("Give one target: --mean, --corr or --coef.")
    if question.given and not question.corr:
        raise DataError("--given belongs to --corr.")

    def term(text: str) -> Hashable:  # it may be one category of a covariate, which is no column
        return names.one(text) if text in names else text

    if question.corr:
        return bm.Corr(term(question.corr[0]), term(question.corr[1]), names.many(question.given))
    if question.coef:
        return bm.Coef(question.coef[0], term(question.coef[1]))
    return None if question.mean is None else bm.Mean(term(question.mean))
