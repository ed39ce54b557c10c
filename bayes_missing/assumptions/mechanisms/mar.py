"""`MAR`: the default, which adds nothing to the likelihood."""

from dataclasses import dataclass

from bayes_missing.model.column_type import Types
from bayes_missing.model.mechanism import Mechanism


@dataclass(frozen=True)
class MAR(Mechanism):
    """Missing at random: whether a cell is missing depends only on observed values."""

    def describe(self, types: Types) -> str:
        return "Missing at random (MAR): whether a value is missing depends only on observed ones."
