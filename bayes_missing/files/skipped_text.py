"""Warnings that quote a file's titles and footers, which may name people."""

from collections.abc import Sequence

from bayes_missing.errors import DataWarning
from bayes_missing.wording import listed

_CODE = "skipped_text"


def skipped_text_note(sentence: str, lines: Sequence[str]) -> DataWarning:
    """Return a warning that quotes `lines` after a colon, of which `sentence` has none."""
    quotation = f": {listed(lines, 5)}" if lines else ""
    return DataWarning(f"{sentence}{quotation}.", code=_CODE)


def without_skipped_text(note: Warning) -> str:
    """Return a warning's text for a file that others may read."""
    if isinstance(note, DataWarning) and note.code == _CODE:
        return str(note).partition(":")[0].removesuffix(".") + "."
    return str(note)
