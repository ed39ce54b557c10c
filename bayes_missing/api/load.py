"""`save` and `load`: a fit, with its data, in one netCDF file."""

import os
from pathlib import Path

from bayes_missing import __version__
from bayes_missing.api.fit import Fit
from bayes_missing.errors import DataError
from bayes_missing.runtime.atomic_write import Destination, atomically
from bayes_missing.runtime.file_kinds import SAVED_FIT
from bayes_missing.storage import codec, container, draws, inputs


def save(fit: Fit, path: Destination) -> Path:
    """Write `fit` to `path`, whole or not at all."""
    problem = fit._core.problem
    with atomically(path, SAVED_FIT, fit.source) as scratch:
        stored = {
            "written_by": __version__,
            "problem": inputs.store_problem(problem),
            "posterior": draws.store_posterior(fit._core),
            "warnings": inputs.store_warnings(fit.warnings),
        }
        if problem.shifts and not problem.table.has_rows:
            stored["fiml"] = draws.store_estimate(fit._ml)
        try:
            container.write(scratch, fit.idata, *codec.encode(stored))
        except DataError as error:
            raise DataError(f"Cannot save the fit. {error}") from error.__cause__
    return Path(path).expanduser()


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
        If the file is absent, damaged, not a saved fit, or in a newer format.
    """
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"Expected the path of a saved fit, not a {type(path).__name__}.")
    try:
        idata, metadata, heap = container.read(Path(path).expanduser())
    except (DataError, OSError) as error:
        raise DataError(f"Cannot load {str(path)!r}. {error}") from error.__cause__
    stored = codec.decode(metadata, heap)
    core = draws.restore_posterior(inputs.restore_problem(stored["problem"]), stored["posterior"])
    fit = Fit(core, inputs.restore_warnings(stored["warnings"]))
    vars(fit).update(idata=idata)
    if "fiml" in stored:
        vars(fit).update(_ml=draws.restore_estimate(core, stored["fiml"]))
    return fit
