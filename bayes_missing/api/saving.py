"""What `save` does, whatever the model."""

import os
from pathlib import Path

from bayes_missing.errors import DataError, DataWarning, announce
from bayes_missing.runtime.atomic_write import atomically
from bayes_missing.runtime.file_kinds import SAVED_FIT
from bayes_missing.storage import saving
from bayes_missing.wording import listed


def save(saved: saving.Saved, path: str | os.PathLike[str], other_columns: bool) -> Path:
    problem = saved.posterior.problem
    with atomically(path, SAVED_FIT, problem.table.source) as scratch:
        try:
            saving.write(scratch, saved, other_columns=other_columns)
        except DataError as error:
            raise DataError(f"Cannot save the fit. {error}") from error.__cause__
    if not other_columns and (unused := problem.unused_columns):
        text = (
            f"The saved fit leaves out {listed(unused)}, which the model did not use. To keep "
            "them, as in its imputations, pass `other_columns=True`."
        )
        announce([DataWarning(text)])
    return Path(path).expanduser()
