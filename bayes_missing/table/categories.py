"""What the user has said of a discrete column, as its conversion needs it."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple


class Categories(NamedTuple):
    levels: Sequence[Hashable] | None = None  # lowest first; None leaves them to the data
    is_binary: bool = False
    is_ordered: bool = True
