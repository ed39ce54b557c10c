"""What SPSS and Stata need of a stack of imputations, and what their files can hold."""

import re
import unicodedata
from collections.abc import Callable, Collection, Hashable, Iterable
from functools import partial
from typing import NamedTuple

import pyreadstat


class Limit(NamedTuple):
    """The greatest length of a text."""

    size: int
    in_bytes: bool = True

    def cut(self, text: str) -> str:
        """Return as much of `text` as fits, without the NUL characters that would end it."""
        text = text.replace("\0", "")
        if self.in_bytes:
            return text.encode()[: self.size].decode(errors="ignore")
        return text[: self.size]


class StatisticalProgram(NamedTuple):
    name: str
    inputs: tuple[str, ...]  # the extensions of its own files
    write: Callable[..., None]
    copy_name: str
    row_name: str | None
    signs: str  # what a name may have beside letters and digits
    reserved: str
    most_columns: int
    longest_name: int  # in bytes
    label: Limit
    value_label: Limit
    file_label: Limit
    cell: Limit


SPSS = StatisticalProgram(
    name="SPSS",
    inputs=(".sav", ".zsav"),
    write=pyreadstat.write_sav,
    copy_name="Imputation_",
    row_name=None,
    signs="_.@#$",
    reserved="(?i)all|and|by|eq|ge|gt|le|lt|ne|not|or|to|with",
    most_columns=2**31 - 1,
    longest_name=64,
    label=Limit(256),
    value_label=Limit(120),
    file_label=Limit(64),
    cell=Limit(32_767),
)
STATA = StatisticalProgram(
    name="Stata",
    inputs=(".dta",),
    # This is format 118. The library's default is 119, which only Stata/MP opens.
    write=partial(pyreadstat.write_dta, version=14),
    copy_name="mi_m",
    row_name="mi_id",
    signs="_",
    reserved=r"byte|double|float|if|in|int|long|str\d*|strL|using|with",
    most_columns=32_767,
    longest_name=32,
    label=Limit(80, in_bytes=False),
    value_label=Limit(32_000),
    file_label=Limit(80, in_bytes=False),
    cell=Limit(2_000_000_000),
)
PROGRAMS = {".sav": SPSS, ".dta": STATA}


def legal_names(
    names: Iterable[Hashable], program: StatisticalProgram, labelled: Collection[Hashable] = ()
) -> dict[Hashable, str]:
    """Return each name as the program accepts it. The `labelled` columns have value labels."""
    legal: dict[Hashable, str] = {}
    fold = str.casefold if program is SPSS else str  # SPSS does not tell names apart by case
    taken: set[str] = set()
    label_sets: set[str] = set()
    for name in names:
        # pyreadstat names Stata's k-th set of value labels by its column and k, as in arm0.
        suffix = str(len(label_sets)) if program is STATA and name in labelled else ""
        stem, room = _legal_stem(str(name), program), program.longest_name - len(suffix)
        candidate, number = Limit(room).cut(stem), len(legal)
        while fold(candidate) in taken or (suffix and candidate + suffix in label_sets):
            number += 1
            candidate = f"{Limit(room - 6).cut(stem)}_{number}"
        legal[name] = re.sub(r"\.$", "_", candidate)
        taken.add(fold(legal[name]))
        if suffix:
            label_sets.add(candidate + suffix)
    return legal


def _legal_stem(name: str, program: StatisticalProgram) -> str:
    stem = "".join(
        sign if sign.isalpha() or sign.isdecimal() or sign in program.signs else "_"
        for sign in unicodedata.normalize("NFC", re.sub(r"\.$", "_", name))
    )
    return stem if stem[:1].isalpha() and not re.fullmatch(program.reserved, stem) else f"v_{stem}"
