"""The decorators that mark a function for numba, which is loaded only once one of them is run."""

import hashlib
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import update_wrapper
from inspect import ismodule
from pathlib import Path
from typing import Any, cast

import numpy as np

# Any kernel may call these, so they are a part of every digest.
_INTRINSICS = b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("intrinsics/*.py"))))

_digests: dict[str, str] = {}
_allowance: ContextVar["_Allowance | None"] = ContextVar("allowance", default=None)
_loading = threading.RLock()


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` on first use. It releases the GIL, so chains can run on threads."""
    return cast("F", Kernel(function))


def compact[F: Callable[..., Any]](function: F) -> F:
    """A kernel whose loops are too short to gain from unrolling, which takes long to compile."""
    return cast("F", Kernel(function, is_compact=True))


def inlined[F: Callable[..., Any]](function: F) -> F:
    """A kernel that allocates nothing and runs once a row or cell, where a call costs too much."""
    # Without the runtime, passing an array costs no reference counting.
    return cast("F", Kernel(function, forceinline=True, _nrt=False))


def native[F: Callable[..., Any]](function: F) -> F:
    """In compiled code, the function of this name in `intrinsics` stands in for `function`."""
    return cast("F", _Native(function))


@contextmanager
def interpreted(calls: int) -> Iterator[None]:
    """Run kernels as plain Python, for a job that should take less time than numba takes to load.

    Once they have made that many `calls`, nested ones included, machine code takes over. Those
    that can run here call NumPy's functions, since `math` raises where machine code gives NaN.
    """
    token = _allowance.set(_Allowance(calls))
    try:
        yield
    finally:
        _allowance.reset(token)


def source_digest(function: Callable[..., Any]) -> str:
    """A hash of the source of a kernel's module and of the kernels that it imports."""
    module = sys.modules[function.__module__]
    if module.__name__ not in _digests:
        imported = {
            value.__name__ if ismodule(value) else getattr(value, "__module__", "")
            for value in vars(module).values()
        }
        parts = [_digests[name] for name in sorted(imported & _digests.keys())]
        source = Path(str(module.__file__)).read_bytes() + "".join(parts).encode()
        _digests[module.__name__] = hashlib.sha256(source + _INTRINSICS).hexdigest()[:12]
    return _digests[module.__name__]


class _Allowance:
    def __init__(self, calls: int) -> None:
        self.calls, self.is_inside = calls, False

    @property
    def applies(self) -> bool:
        return self.calls > 0 or self.is_inside  # a kernel that has begun in Python ends there

    def run(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        self.calls -= 1
        if self.is_inside:
            return function(*args, **kwargs)
        self.is_inside = True
        try:
            with np.errstate(all="ignore"):  # as machine code does
                return function(*args, **kwargs)
        finally:
            self.is_inside = False


class Kernel:
    """A function that runs as machine code, and that other kernels can call."""

    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        update_wrapper(self, function)
        # numba's cache watches only the function's own file. With the digest in its name, a changed
        # callee in another file cannot leave stale machine code behind.
        function.__qualname__ += f"_{source_digest(function)}"
        self.function, self.options = function, options
        self._compiled: Any = None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if (allowance := _allowance.get()) and allowance.applies:
            return allowance.run(self.function, args, kwargs)
        return self.compiled(*args, **kwargs)

    @property
    def compiled(self) -> Any:
        if self._compiled is None:
            from bayes_missing.runtime.compiling import dispatcher

            with _loading:
                self._compiled = self._compiled or dispatcher(self.function, self.options)
        return self._compiled

    @property
    def _numba_type_(self) -> Any:
        """What numba asks of a global that compiled code calls."""
        return self.compiled._numba_type_


class _Native(Kernel):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    @property
    def _numba_type_(self) -> Any:
        from bayes_missing.runtime.compiling import intrinsic_type

        return intrinsic_type(self.function.__name__)
