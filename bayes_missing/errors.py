"""The errors and warnings that users catch."""

import contextlib
import warnings
from collections.abc import Iterable
from pathlib import Path


class DataError(ValueError):
    """The input cannot be analysed. The message names the cause and the way out."""


class NoMaximumError(DataError):
    """Maximum likelihood has no answer for these data, though the posterior exists."""


class StalledError(NoMaximumError):
    """The search for a maximum did not converge."""


class NotInModelError(DataError, AttributeError):
    """A result was asked for a part that its model does not have."""


class Caution(UserWarning):
    """The base of our warnings. `code` names the cause, for programs that look for one.

    `group` is the quoted label of the one group that it is about, if it is about one.
    """

    def __init__(self, message: str, *, code: str = "", group: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.group = group


class DataWarning(Caution):
    """Rows or columns were left out, or some values look like mistakes."""


class IdentificationWarning(Caution):
    """The data do not determine some of the numbers asked for."""


class ConvergenceWarning(Caution):
    """A sampler or an optimiser did not reach an answer that can be trusted."""


class AssumptionWarning(Caution):
    """The result rests on an assumption that the data cannot check, or that they contradict."""


def announce(notes: Iterable[Warning]) -> None:
    """Issue warnings so that they point at the user's line, not at ours."""
    # The verbs are wrapped by a contextlib decorator, whose frame lies between theirs and ours.
    # Its suffix is cut because Python does not count a whole file name as a prefix.
    ours = str(Path(__file__).parent), contextlib.__file__.removesuffix(".py")
    for note in notes:
        warnings.warn(note, skip_file_prefixes=ours, stacklevel=2)
