"""A checksum for the files in which numba keeps a kernel, since it would run them damaged."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any


class CachedCode:
    """One kernel's index and machine code in a cache folder."""

    def __init__(self, folder: str, function: Callable[..., Any]) -> None:
        self._folder = Path(folder)
        self._name = re.sub("[<>]", "", function.__qualname__)  # as in numba's file names
        self._checksum_file = self._folder / f"{self._name}.sha256"

    def is_intact(self) -> bool:
        try:
            return self._checksum_file.read_bytes() == self._checksum()
        except FileNotFoundError:
            return False

    def seal(self) -> None:
        with suppress(FileNotFoundError):  # another process has just discarded the files
            self._checksum_file.write_bytes(self._checksum())

    def discard(self) -> None:
        for file in self._files():
            file.unlink(missing_ok=True)

    def _files(self) -> list[Path]:
        return sorted(self._folder.glob(f"*.{self._name}-*.nb[ci]"))

    def _checksum(self) -> bytes:
        return hashlib.sha256(b"".join(map(Path.read_bytes, self._files()))).hexdigest().encode()
