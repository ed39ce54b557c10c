"""The kinds of file that we write, each known by its content.

An output may replace an earlier one of its own kind, and nothing else. A suffix does not tell:
a CSV file may be the user's data, and a PDF their paper.
"""

import re
from dataclasses import dataclass
from pathlib import Path

_END_BYTES = 2**20


@dataclass(frozen=True)
class FileKind:
    name: str
    mark: bytes  # a regular expression, found near the start or the end of every such file

    def describes(self, path: Path) -> bool:
        with path.open("rb") as file:
            ends = file.read(_END_BYTES)
            file.seek(max(path.stat().st_size - _END_BYTES, len(ends)))
            ends += file.read()
        return re.search(self.mark, ends) is not None


SAVED_FIT = FileKind("a saved fit", rb"\nbayes-missing sha256 \w{64}\Z")
REPORT = FileKind("a report", rb"<title>Missing-data report</title>")

_FIGURE = FileKind("a figure", rb"Matplotlib v")
_BITMAP = FileKind("an image", rb"(?s)\A(\xff\xd8\xff|II\*\x00|MM\x00\*|RIFF....WEBP)")
# What only the header of a table of results has, for each table that the commands write.
_RESULT_HEADERS = (
    rb'[^\n]*"(median|sd|se|\w+_se)","(\w+_)?lower",',
    rb'[^\n]*("n_missing","count","share"|"share_missing"|"far_from_normal"|"after","mcse")',
    rb'"(feature|column)","lower","upper"\n',
    rb'"missing",',
    rb'("variable","mean","sd"|"term","Model 1")',
    rb'"",(?P<first>"[^"]*")[^\n]*\n(?P=first),',  # a matrix, whose rows are named as its columns
)
_RESULT_KEYS = rb"\w*upper|share|share_missing|missing|far_from_normal|mcse|index|variable|term"

OFFICE_MARK = b"Tables by bayes-missing"  # the comment at the end of the archive

RESULTS = {
    ".json": FileKind(
        "a result in JSON",
        rb'\n  "warnings": \[|\A\[\]\n\Z|\A\[\n  \{[^}]*\n    "(%b)": ' % _RESULT_KEYS,
    ),
    ".csv": FileKind("a table of results", rb"\A(%b)" % b"|".join(_RESULT_HEADERS)),
    ".md": FileKind("a Markdown table", rb"\A(\|.*\|\n)+\Z"),
    ".tex": FileKind("a LaTeX table", rb"\A(\\begingroup.*\n)?\\begin\{tabular\}.*\n\\toprule\n"),
    ".txt": FileKind("a printed result", rb"(?m)^(?=.*  ).*\n-{8,}\n"),
    ".docx": FileKind("a Word file of tables", OFFICE_MARK + rb"\Z"),
    ".xlsx": FileKind("a workbook of tables", OFFICE_MARK + rb"\Z"),
    ".nc": SAVED_FIT,
}
REPORTS = {".html": REPORT, ".htm": REPORT}
FIGURES = {
    **dict.fromkeys([".png", ".pdf", ".svg", ".eps"], _FIGURE),
    **dict.fromkeys([".jpg", ".jpeg", ".tif", ".tiff", ".webp"], _BITMAP),
}
IMPUTATIONS = {
    ".csv": FileKind("a set of imputations", rb'\A"?\.imp"?,"?\.id"?,'),
    ".sav": FileKind("a set of imputations", rb"(?s)\A\$FL.*Imputation_"),
    ".dta": FileKind("a set of imputations", rb"(?s)\A<stata_dta>.*mi_m\x00"),
}
