"""The file: ArviZ's groups, one group of ours, and a checksum of the whole at its end."""

import hashlib
from pathlib import Path
from typing import BinaryIO

import numpy as np
import xarray as xr

from bayes_missing.errors import DataError

FORMAT = 3
GROUP = "bayes_missing"
VERSION = "bayes_missing_format"

_HDF5 = b"\x89HDF\r\n\x1a\n"
# HDF5 ignores what follows its last byte. A checksum there covers its own structures too, and can
# be verified before its parser, which damage can crash or hang, sees any of them.
_SEAL = b"\nbayes-missing sha256 "
_SEAL_BYTES = len(_SEAL) + 64


def write(path: Path, idata: xr.DataTree, metadata: str, heap: bytes | bytearray) -> None:
    if GROUP in idata.children:
        raise DataError(f"The group name {GROUP!r} is reserved. Rename that group of `idata`.")
    tree = idata.copy()
    tree.attrs = {**idata.attrs, VERSION: FORMAT}
    ours = {"heap": ("heap_byte", np.frombuffer(heap, np.uint8))}
    tree[GROUP] = xr.Dataset(ours, attrs={"metadata": metadata})
    try:
        # In memory, since HDF5 crashes the process when a write to disk fails.
        content = tree.to_netcdf(engine="h5netcdf")
    except (TypeError, ValueError) as error:
        raise DataError(f"`idata` holds something that netCDF cannot store: {error}") from error
    with content, path.open("w+b") as file:
        file.write(content)
        file.write(_seal(file, len(content)))


def read(path: Path) -> tuple[int, xr.DataTree, str, np.ndarray]:
    """The file's format, and what `write` was given."""
    is_sealed = _verify(path)
    try:
        with xr.open_datatree(path, engine="h5netcdf", phony_dims="sort") as tree:
            version = tree.attrs.pop(VERSION, None)
            if is_sealed and version in range(1, FORMAT + 1):
                ours = tree.load()[GROUP]
                metadata, heap = ours.attrs["metadata"], ours["heap"].to_numpy()
                return int(version), tree.drop_nodes(GROUP), metadata, heap
    except MemoryError:
        raise
    except Exception as error:  # on a damaged file these libraries raise almost anything
        raise DataError("It is damaged or cut short. Copy it again, or refit.") from error
    if not isinstance(version, np.integer):
        raise DataError("It is a netCDF file, but not one that `fit.save` wrote.")
    if version > FORMAT:
        raise DataError(
            f"It is in format {version}, newer than the format {FORMAT} that this release reads. "
            "Upgrade bayes-missing."
        )
    raise DataError(
        "Its checksum is gone: it was cut short, or rewritten by another program. To add a group, "
        "add it to `fit.idata` and call `fit.save`."
    )


def _verify(path: Path) -> bool:
    """Whether the file has a checksum. One that does not match is an error."""
    if not path.is_file():
        raise DataError("It is a folder." if path.is_dir() else "There is no such file.")
    size = max(path.stat().st_size - _SEAL_BYTES, 0)
    with path.open("rb") as file:
        start = file.read(len(_HDF5))
        file.seek(size)
        if (found := file.read()).startswith(_SEAL):
            if found != _seal(file, size):
                raise DataError("It is damaged: its checksum does not match. Copy it again.")
            return True
    if start != _HDF5:
        raise DataError("It is not a file that `fit.save` wrote. For data, use `bm.read`.")
    return False


def _seal(file: BinaryIO, size: int) -> bytes:
    digest = hashlib.sha256()
    file.seek(0)
    for start in range(0, size, 2**20):
        digest.update(file.read(min(2**20, size - start)))
    return _SEAL + digest.hexdigest().encode()
