"""Take the advice for programmers out of a message, for a page that a reader of a paper sees."""

import re

SENTENCE_END = re.compile(r"(?<=[.?]) (?=[A-Z`'\"]|bm\.|fit\.)")
_CODE = re.compile(r"`|\b(bm|fit|az|pm)\.\w|(?<!\S)--\w|\w=[\"'\w(]|\s\.\w")
_QUOTED = re.compile(r"(?<!\w)'[^']*'(?!\w)")  # users' names, which may look like anything


def without_advice(message: object) -> str:
    """Keep the first sentence, which says what was found, and the later ones that name no code."""
    first, *later = SENTENCE_END.split(str(message))
    kept = [sentence for sentence in later if not _CODE.search(_QUOTED.sub("", sentence))]
    return " ".join([first, *kept])
