"""The kinds of file that we write, each known by a mark that other programs do not leave.

An output may replace an earlier one of its own kind, and nothing else. A suffix does not tell:
a CSV file may be the user's data, and a PDF their paper.
"""

import hashlib
import mmap
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

_END_BYTES = 2**20

# A writer puts this anywhere in its file, and `seal` turns the zeros into the file's checksum.
BLANK_SEAL = "bayes-missing 0000000000000000"
_SEAL = re.compile(rb"bayes-missing ([0-9a-f]{16})")
_ZEROS = BLANK_SEAL.split()[1].encode()


@dataclass(frozen=True)
class FileKind:
    name: str
    mark: bytes  # a regular expression, found near the start or the end of every such file
    signed: Callable[[str], str] = str  # gives a text the mark, if it does not bear it already

    def describes(self, path: Path) -> bool:
        with path.open("rb") as file:
            ends = file.read(_END_BYTES)
            file.seek(max(path.stat().st_size - _END_BYTES, len(ends)))
            ends += file.read()
        return re.search(self.mark, ends) is not None

    def seal(self, path: Path) -> None:
        """Finish the mark of a file that has just been written. Most kinds need nothing more."""


@dataclass(frozen=True)
class SealedKind(FileKind):
    """A kind whose mark would outlast the user's edits, and so holds the file's checksum."""

    def describes(self, path: Path) -> bool:
        if not super().describes(path):
            return False
        with _mapped(path, "rb") as content:
            spans = [found.span(1) for found in _SEAL.finditer(content)]
            # Ours is at one end. Users' text that is quoted between may look like a seal.
            return any(content[a:b] == _checksum(content, a, b) for a, b in spans[:1] + spans[-1:])

    def seal(self, path: Path) -> None:
        with _mapped(path, "r+b") as content:
            if (at := content.find(BLANK_SEAL.encode())) >= 0:
                stop = at + len(BLANK_SEAL)
                start = stop - len(_ZEROS)
                content[start:stop] = _checksum(content, start, stop)


@contextmanager
def _mapped(path: Path, mode: Literal["rb", "r+b"]) -> Iterator[mmap.mmap]:
    access = mmap.ACCESS_READ if mode == "rb" else mmap.ACCESS_WRITE
    with path.open(mode) as file, mmap.mmap(file.fileno(), 0, access=access) as content:
        yield content


def _checksum(content: mmap.mmap, start: int, stop: int) -> bytes:
    """Hash all but the bytes from `start` to `stop`."""
    with memoryview(content) as view:
        digest = hashlib.sha256(view[:start])
        digest.update(view[stop:])
    return digest.hexdigest()[: len(_ZEROS)].encode()


def _with_last_line(line: str) -> Callable[[str], str]:
    return lambda text: f"{text}{line}\n"


def _with_last_name_bare(text: str) -> str:
    """CSV has no comments, but no other program quotes every name in a header except the last."""
    return re.sub(r'\A((?:(?:"[^"]*")++,)+)"([^",\r\n]+)"\n', r"\1\2\n", text)


SAVED_FIT = FileKind("a saved fit", rb"\nbayes-missing sha256 \w{64}\Z")
REPORT = FileKind("a report", rb"<title>Missing-data report</title>")

OFFICE_MARK = b"Tables by bayes-missing"  # the comment at the end of the archive

RESULTS = {
    ".json": FileKind("a result in JSON", rb"[]}]\n\t\n\Z", _with_last_line("\t")),
    ".csv": FileKind(
        "a table of results", rb'\A(?:(?:"[^"]*")++,)++[^",\r\n]+\n', _with_last_name_bare
    ),
    ".md": SealedKind("a Markdown table", rb"-->\n\Z", _with_last_line(f"\n<!-- {BLANK_SEAL} -->")),
    ".tex": SealedKind("a LaTeX table", rb"\n% [^\n]*\n\Z", _with_last_line(f"% {BLANK_SEAL}")),
    ".txt": SealedKind("a printed result", rb"\n\Z", _with_last_line(f"\n({BLANK_SEAL})")),
    ".docx": FileKind("a Word file of tables", OFFICE_MARK + rb"\Z"),
    ".xlsx": FileKind("a workbook of tables", OFFICE_MARK + rb"\Z"),
    ".nc": SAVED_FIT,
}
REPORTS = {".html": REPORT, ".htm": REPORT}

MICE_HEADER = '".imp",.id,'  # R would quote both names, and pandas neither
PARQUET_MARK = b"Imputations by bayes-missing"  # a key of its metadata
IMPUTATIONS = {
    ".csv": FileKind("a set of imputations", rb"\A" + re.escape(MICE_HEADER.encode())),
    ".sav": SealedKind("a set of imputations", rb"\A\$FL"),
    ".dta": SealedKind("a set of imputations", rb"\A<stata_dta>"),
    ".parquet": FileKind("a set of imputations", rb"(?s)\APAR1.*" + PARQUET_MARK),
}

_FIGURE_MARK = "Figure by bayes-missing"
# For each format, the arguments of matplotlib's `savefig` that leave the mark.
FIGURE_MARKS: dict[str, dict[str, Any]] = {
    ".png": {"metadata": {"Software": _FIGURE_MARK}},
    **dict.fromkeys([".pdf", ".svg", ".eps"], {"metadata": {"Creator": _FIGURE_MARK}}),
    **dict.fromkeys([".jpg", ".jpeg"], {"pil_kwargs": {"comment": _FIGURE_MARK}}),
    **dict.fromkeys([".tif", ".tiff"], {"pil_kwargs": {"software": _FIGURE_MARK}}),
    ".webp": {"pil_kwargs": {"xmp": f"<!-- {_FIGURE_MARK} -->".encode()}},
}
FIGURES = dict.fromkeys(FIGURE_MARKS, FileKind("a figure", _FIGURE_MARK.encode()))
