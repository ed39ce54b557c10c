"""Give a result its printed forms. The presentation code loads only when one is asked for."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bayes_missing.present.blocks import Block


class Printable(ABC):
    @abstractmethod
    def printout(self) -> "Iterable[Block]":
        """The headings, paragraphs and tables that printing this result shows."""

    def __repr__(self) -> str:
        from bayes_missing.present.blocks import as_plain
        from bayes_missing.present.terminal import set_text

        return set_text(as_plain(self.printout()))

    def _repr_html_(self) -> str:
        from bayes_missing.present.blocks import as_plain
        from bayes_missing.present.html import set_html

        return set_html(as_plain(self.printout()))
