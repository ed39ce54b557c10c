"""The command line. Its modules import pandas and the rest late, so that `--help` is quick."""

import io
import sys
from collections.abc import Sequence

from bayes_missing.cli.commands import NOT_CONVERGED, app
from bayes_missing.cli.messages import plain_warnings, tell
from bayes_missing.errors import DataError, StalledError

BAD_INPUT, INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run `bayes-missing`, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack a name's characters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with plain_warnings():
            app(arguments, prog_name="bayes-missing")
    except SystemExit as stop:
        return int(stop.code or 0)
    except KeyboardInterrupt:
        return INTERRUPTED
    except DataError as error:
        tell("Error", str(error))
        return NOT_CONVERGED if isinstance(error, StalledError) else BAD_INPUT
    except MemoryError:
        tell("Error", "Out of memory. Model fewer columns, or ask for fewer draws or imputations.")
        return BAD_INPUT
    return 0
