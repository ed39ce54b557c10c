"""Write a file whole or not at all, and never over the input."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bayes_missing.errors import DataError

type Destination = str | os.PathLike[str]


def require_writable(path: Destination, *inputs: Destination | None) -> Path:
    """Check a destination, which is best done before any long work."""
    target = Path(path).expanduser()
    if not target.parent.is_dir():
        raise DataError(f"Cannot write {str(path)!r}: there is no folder {str(target.parent)!r}.")
    if target.exists() and not target.is_file():
        raise DataError(f"Cannot write {str(path)!r}: it is not a regular file.")
    for source in (Path(each).expanduser() for each in inputs if each is not None):
        if target.exists() and source.exists() and target.samefile(source):
            raise DataError(f"{str(path)!r} is the input file. Choose another name for the output.")
    return target


@contextmanager
def atomically(path: Destination, *inputs: Destination | None) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` once all has gone well."""
    target = require_writable(path, *inputs).resolve()
    scratch = target.with_name(f".{secrets.token_hex(6)}{target.suffix}")
    try:
        yield scratch
        if target.exists():  # a private file stays private
            scratch.chmod(target.stat().st_mode)
        scratch.replace(target)
    except OSError as error:
        raise DataError(f"Cannot write {str(path)!r}: {error.strerror or error}.") from error
    finally:
        scratch.unlink(missing_ok=True)
