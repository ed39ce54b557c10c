"""The command line. Its modules import pandas and the rest late, so that `--help` is quick."""

import atexit
import gc
import io
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from bayes_missing.cli.commands import NOT_CONVERGED, build_app
from bayes_missing.cli.messages import plain_warnings, tell
from bayes_missing.errors import DataError, StalledError

BAD_INPUT = 2
INTERRUPTED = 130
TERMINATED = 143


def main(arguments: Sequence[str] | None = None) -> int:
    """Run `bayes-missing`, and return its exit status."""
    if arguments is None:  # the process is ours
        _collect_less()
        arguments = sys.argv[1:]  # left to find them itself, Typer would expand * on Windows
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack a name's characters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with plain_warnings(), _orderly_termination():
            build_app(arguments)(arguments, prog_name="bayes-missing")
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


def _collect_less() -> None:
    """Searching the libraries' objects for cycles, as they load and at exit, takes 0.25 s."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


@contextmanager
def _orderly_termination() -> Iterator[None]:
    """Let `kill` unwind the stack as Ctrl-C does, so that no partial file stays behind."""

    def stop(*_: object) -> None:
        tell("Stopped", "The process was terminated. No file is left half written.")
        raise SystemExit(TERMINATED)

    before = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
