"""Write a column's name as formulas, conditions and derived columns take it."""

from collections.abc import Hashable
from keyword import iskeyword


def spelt_in_formula(name: Hashable) -> str:
    """The name, in backticks unless it is a plain word."""
    text = str(name)
    is_plain = text.isidentifier() and not iskeyword(text.lower()) and not iskeyword(text)
    return text if is_plain else f"`{text}`"
