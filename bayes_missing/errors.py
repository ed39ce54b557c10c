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


class DataWarning(UserWarning):
    """Rows or columns were left out, or some values look like mistakes."""


class IdentificationWarning(UserWarning):
    """The data do not determine some of the numbers asked for."""


class ConvergenceWarning(UserWarning):
    """A sampler or an optimiser did not reach an answer that can be trusted."""


class AssumptionWarning(UserWarning):
    """The result rests on an assumption that the data cannot check, or that they contradict."""


def announce(notes: Iterable[Warning]) -> None:
    """Issue warnings so that they point at the user's line, not at ours."""
    # The verbs are wrapped by a contextlib decorator, whose frame lies between theirs and ours.
    # Its suffix is cut because Python does not count a whole file name as a prefix.
    ours = str(Path(__file__).parent), contextlib.__file__.removesuffix(".py")
    for note in notes:
        warnings.warn(note, skip_file_prefixes=ours, stacklevel=2)
