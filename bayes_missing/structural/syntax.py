"""Read a model in lavaan's syntax. The text is parsed and never run."""

import math
import re
from collections.abc import Iterator
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from bayes_missing.errors import DataError
from bayes_missing.preparation.specify import LONGEST_MODEL
from bayes_missing.wording import quoted

MOST_STATEMENTS = 10_000

_NAME = r"`[^`\n]+`|(?:[^\W\d]|\.(?!\d))[\w.]*"
_NUMBER = r"[-+]?\s*(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_QUOTED = r"`[^`\n]*`|\"[^\"\n]*\"|'[^'\n]*'"
_OPERATOR = r"=\s*~|~\*~|<~|\|~|~\s*~|:=|==|[~|<>]"

_UNSUPPORTED = {
    "<~": "Composites (`<~`) are not supported. Regress a factor on its causes with `~`.",
    "~*~": "Scaling factors (`~*~`) are not supported. An ordinal item's residual variance sets "
    "its scale, as in lavaan's theta parameterisation: fix or free it with `~~`.",
    "|~": "Instruments (`|~`) are not supported. Write their equation with `~`.",
    "<": "Inequality constraints are not supported. Remove the line.",
    ">": "Inequality constraints are not supported. Remove the line.",
}


class Operator(StrEnum):
    LOADING = "=~"
    REGRESSION = "~"
    COVARIANCE = "~~"
    INTERCEPT = "~ 1"
    THRESHOLD = "|"


class Link(NamedTuple):
    """What a parameter joins. An intercept has no `right`, and a threshold's is such as "t1"."""

    left: str
    operator: Operator
    right: str = ""

    def __str__(self) -> str:
        return f"{self.left} {self.operator} {self.right}".rstrip()

    @property
    def key(self) -> "Link":
        """The same for both ways to write a covariance."""
        if self.operator is Operator.COVARIANCE and self.right < self.left:
            return Link(self.right, self.operator, self.left)
        return self

    @property
    def is_path(self) -> bool:
        return self.operator in (Operator.LOADING, Operator.REGRESSION)

    @property
    def is_variance(self) -> bool:
        return self.operator is Operator.COVARIANCE and self.left == self.right

    @property
    def ends(self) -> tuple[str, str]:
        """A path's effect and then its cause, or the two sides of a covariance."""
        is_loading = self.operator is Operator.LOADING
        return (self.right, self.left) if is_loading else (self.left, self.right)


class StartingValue(NamedTuple):
    value: float


# One for all groups or one for each: a fixed value, NaN for `NA`, a label or a starting value.
type Modifier = tuple[float | str | StartingValue, ...]


class Syntax(NamedTuple):
    links: dict[Link, list[Modifier]]  # in the order of the text
    definitions: dict[str, str]  # the expression after each `:=`
    constraints: list[tuple[str, str]]  # the two sides of each `==`

    @property
    def factors(self) -> list[str]:
        loadings = (link for link in self.links if link.operator is Operator.LOADING)
        return list(dict.fromkeys(link.left for link in loadings))

    @property
    def observed(self) -> list[str]:
        """Indicators, then outcomes, then predictors and the rest, which is lavaan's order."""
        paths = [link for link in self.links if link.is_path]
        names = [link.right for link in paths if link.operator is Operator.LOADING]
        names += [link.left for link in paths] + [link.right for link in paths]
        for link in self.links:
            names += link.ends if link.operator is Operator.COVARIANCE else [link.left]
        factors = set(self.factors)
        return [name for name in dict.fromkeys(names) if name not in factors]


@lru_cache(maxsize=16)
def parse_model(text: str) -> Syntax:
    """Raises DataError, with the line at fault."""
    if len(text) > LONGEST_MODEL:
        raise DataError(f"A model may have {LONGEST_MODEL:,} characters.")
    syntax = Syntax({}, {}, [])
    spelling: dict[Link, Link] = {}
    for line in _lines(text):
        try:
            for link, modifiers in _read_line(line, syntax):
                syntax.links.setdefault(spelling.setdefault(link.key, link), []).extend(modifiers)
                if len(syntax.links) > MOST_STATEMENTS:
                    raise DataError(f"A model may have {MOST_STATEMENTS:,} terms.")
        except DataError as error:
            raise DataError(f"In the model's line {quoted(line)}: {error}") from None
    if not syntax.links:
        raise DataError(
            'The model has no equation. Write one such as "f =~ x1 + x2 + x3" or "y ~ x".'
        )
    return syntax


def parse_link(text: str) -> Link | None:
    """The parameter that a name such as "y~x" stands for, if it is one."""
    match = re.fullmatch(r"(.+?)(=~|~~|~|\|)(.+)", text)
    if not match:
        return None
    left, sign, right = (part.strip().strip("`") for part in match.groups())
    if (sign, right) == ("~", "1"):
        return Link(left, Operator.INTERCEPT)
    return Link(left, Operator(sign), right)


def _masked(text: str) -> str:
    """With what is quoted blanked out, so that signs are found only outside it."""
    return re.sub(_QUOTED, lambda match: "_" * len(match[0]), text)


def _lines(text: str) -> list[str]:
    """A line without an operator goes on from the one before."""
    text = re.sub(rf"({_QUOTED})|[#!].*", lambda match: match[1] or "", text)
    lines: list[str] = []
    for piece in re.findall(rf"(?:{_QUOTED}|[^;\n])+", text):
        if not (piece := piece.strip()):
            continue
        if re.match(r"(level|group|class|block)\s*:(?!=)", piece):
            raise DataError(
                f"Blocks such as {quoted(piece)} are not supported. For groups, pass `group=` and "
                "write c(...) for what differs. For rows within clusters, pass `cluster=`."
            )
        if lines and not re.search(_OPERATOR, _masked(piece)):
            lines[-1] += f" {piece}"
        else:
            lines.append(piece)
    return lines


def _read_line(line: str, syntax: Syntax) -> Iterator[tuple[Link, list[Modifier]]]:
    """The line's links. A definition or a constraint goes straight into `syntax`."""
    if not (match := re.search(_OPERATOR, _masked(line))):
        raise DataError("It has no operator, such as `=~`, `~`, `~~` or `:=`.")
    left, right = line[: match.start()].strip(), line[match.end() :].strip()
    sign = "".join(match[0].split())
    if sign in _UNSUPPORTED:
        raise DataError(_UNSUPPORTED[sign])
    if re.search(_OPERATOR, _masked(right)):
        raise DataError("It has two operators. End each equation with a new line or `;`.")
    if not (left and right):
        raise DataError(f"`{sign}` needs something on each side.")
    if sign == "==":
        syntax.constraints.append((left, right))
    elif sign == ":=":
        if _name(left) in syntax.definitions:
            raise DataError(f"{quoted(left)} is already defined.")
        syntax.definitions[_name(left)] = right
    else:
        for name in map(_name, _split(left, "+")):
            for term in _split(right, "+"):
                yield _read_term(name, Operator(sign), term)


def _split(text: str, separator: str) -> list[str]:
    """At each `separator` outside brackets, quotes and a number's exponent."""
    masked = re.sub(r"(?<![\w.])[\d.]+[eE]\+\d", lambda match: "_" * len(match[0]), _masked(text))
    parts, depth, start = [], 0, 0
    for at, letter in enumerate(masked):
        depth += (letter == "(") - (letter == ")")
        if letter == separator and not depth:
            parts.append(text[start:at].strip())
            start = at + 1
    if depth:
        raise DataError("Its brackets do not match.")
    parts.append(text[start:].strip())
    if not all(parts):
        raise DataError(f"Something is missing beside a `{separator}`.")
    return parts


def _name(text: str) -> str:
    if re.fullmatch(_NAME, text):
        return text.strip("`")
    if re.search(r"\befa\s*\(", text):
        raise DataError("Exploratory factors, efa(...), are not supported. Name each one's items.")
    if ":" in _masked(text):
        raise DataError(
            f"Interactions such as {quoted(text)} are not supported in `model`. For one between "
            "columns, use bm.fit with `outcome=`."
        )
    raise DataError(
        f"{quoted(text)} is not a name. Put `+` between terms, and a name that is not a plain "
        "word in backticks, as in `test score`."
    )


def _read_term(left: str, operator: Operator, term: str) -> tuple[Link, list[Modifier]]:
    term = re.sub(rf"^\(?({_NUMBER})\)?\s*\?", r"start(\1)*", term)
    *before, last = _split(term, "*")
    modifiers = list(map(_modifier, before))
    if operator is Operator.REGRESSION and last in ("0", "1"):
        return Link(left, Operator.INTERCEPT), [(0.0,)] if last == "0" else modifiers
    if operator is Operator.LOADING and last == "0":
        raise DataError(
            "Phantom factors (`=~ 0`) are not supported. Write `=~ 0*x` for some column x."
        )
    link = Link(left, operator, _name(last))
    if operator is Operator.THRESHOLD and not re.fullmatch(r"t[1-9]\d{0,3}", link.right):
        raise DataError(f"Thresholds are called t1, t2 and so on, not {quoted(link.right)}.")
    if link.is_path and link.left == link.right:
        raise DataError(f"{quoted(left)} is on both sides.")
    return link, modifiers


def _modifier(text: str) -> Modifier:
    if not (call := re.fullmatch(r"(\w+)\s*\((.*)\)", text)):
        return (_value(text),)
    function, arguments = call.groups()
    if function == "start":
        values = [value for part in _split(arguments, ",") for value in _modifier(part)]
        return tuple(
            StartingValue(x if isinstance(x, float) and math.isfinite(x) else 1.0) for x in values
        )
    if function == "c":
        return tuple(map(_value, _split(arguments, ",")))
    if function in ("label", "equal"):
        return tuple(value for part in _split(arguments, ",") for value in _modifier(part))
    raise DataError(
        f"The modifier {function}(...) is not supported. A term takes a number, NA, a label, "
        "c(...), start(...), label(...) or equal(...)."
    )


def _value(text: str) -> float | str:
    if text == "NA":
        return math.nan
    if number := re.fullmatch(rf"\(\s*({_NUMBER})\s*\)|({_NUMBER})", text):
        value = float("".join((number[1] or number[2]).split()))
        if not math.isfinite(value):
            raise DataError(f"The number {quoted(text)} is too large.")
        return value
    if re.fullmatch(f"{_QUOTED}|{_NAME}", text):
        return text.strip("`\"'")
    raise DataError(f"{quoted(text)} before a `*` must be a number, NA or a label.")
