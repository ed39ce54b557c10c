"""Read "y ~ x + z" against the known column names, which may hold any character."""

import re
from collections.abc import Hashable, Sequence

from bayes_missing.errors import DataError
from bayes_missing.wording import require_columns

_OPERATORS = re.compile(r"[:*^/|()\-]|^0$")


def parse(formula: str, names: Sequence[Hashable]) -> tuple[Hashable, list[Hashable]]:
    """The outcome and the predictors. "." stands for every other name, and "1" for none."""
    if not isinstance(formula, str) or "~" not in formula:
        raise DataError(f'A formula looks like "y ~ x + z"; got {formula!r}.')
    known = {str(name).strip(): name for name in names}
    # Longest first, so that a name with "+" or "~" in it wins over its parts.
    spelled = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
    token = re.compile(rf"\s*(?:`([^`]*)`|({spelled})|([^~+]*?))\s*([~+]|\Z)")
    words, separators, position = [], "", 0
    while match := token.match(formula, position):
        words.append((match[1] or match[2] or match[3] or "").strip())
        separators, position = separators + match[4], match.end()
        if not match[4]:
            break
    if not re.fullmatch(r"~\+*", separators) or "" in words:
        raise DataError(f'A formula has one outcome, as in "y ~ x + z"; got {formula!r}.')

    outcome, predictors = _name(words[0], known), []
    for word in words[1:]:
        if word == "." and word not in known:
            predictors += [name for name in names if name != outcome]
        elif word != "1" or word in known:
            predictors.append(_name(word, known))
    if outcome in predictors:
        raise DataError(f"{outcome!r} is on both sides of {formula!r}.")
    return outcome, list(dict.fromkeys(predictors))


def _name(word: str, known: dict[str, Hashable]) -> Hashable:
    if word not in known and _OPERATORS.search(word):
        raise DataError(
            f"The term {word!r} is not a column. A joint normal model gives only linear "
            "regressions with an intercept: no interaction, transform or removed term. Add the "
            "transformed column to the data, or analyse the data sets of fit.impute and bm.pool "
            "the results."
        )
    require_columns(known, [word], "Modelled column")
    return known[word]
