"""`load`: a saved fit."""

import os
from pathlib import Path

from bayes_missing.api.fit_result import Fit
from bayes_missing.api.grouped import GroupedFit
from bayes_missing.errors import DataError
from bayes_missing.storage import saving


def load(path: str | os.PathLike[str]) -> Fit:
    """Open a fit that `Fit.save` wrote, in this release or an earlier one.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Fit
        With the same draws, data and warnings. The warnings are not issued again.

    Raises
    ------
    DataError
        If the file is absent, damaged, not a saved fit, in a newer format, or names a prior,
        column type or mechanism that is not registered.
    """
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"Expected the path of a saved fit, not a {type(path).__name__}.")
    try:
        saved = saving.read(Path(path).expanduser())
    except (DataError, OSError) as error:
        raise DataError(f"Cannot load {str(path)!r}. {error}") from error.__cause__
    kind = GroupedFit if saved.posterior.problem.group_rows else Fit
    return kind(saved.posterior, tuple(saved.warnings), saved.idata)
