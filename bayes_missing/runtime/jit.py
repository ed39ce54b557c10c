"""The decorators that mark a function for numba, which is loaded only once one of them is run."""

import hashlib
import sys
import threading
from collections.abc import Callable
from enum import Enum
from functools import update_wrapper
from inspect import ismodule
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np

from bayes_missing import __version__

type Style = Literal["plain", "compact", "inlined"]

# These decide how every kernel is compiled, so they are a part of every digest.
_COMPILER = __version__.encode() + b"".join(
    Path(__file__).with_name(name).read_bytes() for name in ("jit.py", "compiling.py", "linking.py")
)

_digests: dict[str, str] = {}
_loading = threading.RLock()


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` on first use. It releases the GIL, so chains can run on threads."""
    return cast("F", Kernel(function, "plain"))


def compact[F: Callable[..., Any]](function: F) -> F:
    """Mark a kernel whose loops are too short to gain from unrolling, which is slow to compile."""
    return cast("F", Kernel(function, "compact"))


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Mark a kernel that allocates and returns no array, and so need not count references."""
    return cast("F", Kernel(function, "inlined"))


def source_digest(function: Callable[..., Any]) -> str:
    """Hash a kernel's module, with the kernels and the constants that it imports."""
    module = sys.modules[function.__module__]
    if module.__name__ not in _digests:
        package = module.__name__.partition(".")[0]
        digest = hashlib.sha256(_COMPILER + Path(str(module.__file__)).read_bytes())
        for name, value in sorted(vars(module).items()):
            if not name.startswith("__"):
                digest.update(_frozen_part(value, package))
        _digests[module.__name__] = digest.hexdigest()[:12]
    return _digests[module.__name__]


def _frozen_part(value: Any, package: str) -> bytes:
    """Return what numba would freeze into machine code that reads this global."""
    match value:
        case Kernel():
            return _digests.get(value.function.__module__, "").encode()
        case int() | float() | str() | np.generic() | Enum():
            return repr(value).encode()
        case np.ndarray() if not value.dtype.hasobject:
            return repr((value.dtype, value.shape)).encode() + value.tobytes()
        case tuple():
            return b",".join(_frozen_part(item, package) for item in value)
        case type() if issubclass(value, Enum):
            return repr(list(value)).encode()
        case type() if issubclass(value, tuple):
            return repr(getattr(value, "_fields", ())).encode()
    if ismodule(value) and value.__name__.partition(".")[0] == package and value.__file__:
        return Path(value.__file__).read_bytes() + _digests.get(value.__name__, "").encode()
    return b""


class Kernel:
    """A function that runs as machine code, and that other kernels can call."""

    def __init__(self, function: Callable[..., Any], style: Style) -> None:
        update_wrapper(self, function)
        # numba's cache watches only the function's own file. With the digest in its name, a changed
        # callee in another file cannot leave stale machine code behind.
        function.__qualname__ += f"_{source_digest(function)}"
        self.function, self.style = function, style
        self._compiled: Any = None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.compiled(*args, **kwargs)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the machine code, since numba pickles a closure's kernels for its cache key."""
        return vars(self) | {"_compiled": None}

    @property
    def compiled(self) -> Any:
        if self._compiled is None:
            from bayes_missing.runtime.compiling import Compiled

            with _loading:
                self._compiled = self._compiled or Compiled(self.function, self.style)
        return self._compiled

    @property
    def _numba_type_(self) -> Any:
        """Tell numba what this global is, when compiled code calls it."""
        return self.compiled.callee_type


class _NdtriExp:
    """SciPy's C function `ndtri_exp(log_p, 0)`, which only kernels can call."""

    @property
    def _numba_type_(self) -> Any:
        from bayes_missing.runtime.compiling import NDTRI_EXP

        return NDTRI_EXP


scipy_ndtri_exp: Any = _NdtriExp()
