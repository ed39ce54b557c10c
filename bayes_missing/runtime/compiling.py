"""Compile a kernel with numba, through its documented names."""

import sys
import threading
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numba
from llvmlite import binding
from numba import types
from numba.core import event
from numba.extending import get_cython_function_address

from bayes_missing.runtime.code_cache import CachedCode

# The versions of numba on which `linking.py` is tested. Others get `numba.njit`.
LINKED_VERSIONS = ("0.68.",)

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    # All of fastmath but the promises that there is no NaN and no infinity.
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "error_model": "numpy",
}

# It is called by name, since a ctypes pointer would keep its callers out of the disk cache.
NDTRI_EXP = types.ExternalFunction("scipy_ndtri_exp", types.float64(types.float64, types.intc))
binding.add_symbol(
    NDTRI_EXP.symbol, get_cython_function_address("scipy.special.cython_special", "ndtri_exp")
)


class Compiled:
    """A kernel's machine code. What Python calls is kept on disk, with its callees inside it."""

    def __init__(self, function: Callable[..., Any], style: str) -> None:
        self._function, self._style = function, style
        self._lock = threading.Lock()
        self._cached: CachedCode | None = None
        self._sealed_versions = 0
        self._entry: Any = None

    @cached_property
    def _callee(self) -> Any:
        return self._new_dispatcher()

    @property
    def callee_type(self) -> Any:
        """The type under which other kernels call it."""
        return numba.typeof(self._callee)

    @property
    def entry(self) -> Any:
        """The dispatcher for calls from Python."""
        if self._entry is None:
            with self._lock:
                self._entry = self._entry or self._cached_dispatcher()
        return self._entry

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]  # its switch for debuggers
            return self._function(*args, **kwargs)
        entry = self.entry
        try:
            result = entry(*args, **kwargs)
        except OSError as error:  # numba has compiled the code, and failed to save it
            self._give_up_saving(error)
            return entry(*args, **kwargs)
        if self._cached and len(entry.overloads) != self._sealed_versions:
            self._seal(self._cached)
        return result

    def _new_dispatcher(self) -> Any:
        options: dict[str, Any] = _OPTIONS | {"forceinline": self._style == "inlined"}
        if not numba.__version__.startswith(LINKED_VERSIONS):
            return numba.njit(self._function, **options)
        from bayes_missing.runtime.linking import Dispatcher

        return Dispatcher(self._function, self._style, options)

    def _cached_dispatcher(self) -> Any:
        dispatcher = self._new_dispatcher()
        try:
            dispatcher.enable_caching()
            cached = CachedCode(dispatcher.stats.cache_path, self._function)
            if not cached.is_intact():
                cached.discard()
        except (RuntimeError, OSError):  # no writable folder: compile in each process instead
            return self._new_dispatcher()
        self._cached = cached
        return dispatcher

    def _seal(self, cached: CachedCode) -> None:
        with self._lock:
            self._sealed_versions = len(self._entry.overloads)
            try:
                if self._entry.stats.cache_misses:
                    cached.seal()
            except OSError as error:
                self._give_up_saving(error)

    def _give_up_saving(self, error: OSError) -> None:
        self._cached = None  # what is left unsealed is discarded by the next process
        _say_once(
            f"Cannot keep the compiled code ({error.strerror}), so the next run will compile "
            "it again. Free some space, or set NUMBA_CACHE_DIR to another folder."
        )


class _FirstRunNotice(event.Listener):
    def on_start(self, event: Any) -> None:
        if str(event.data["dispatcher"].py_func.__module__).startswith("bayes_missing"):
            _say_once("Compiling numerical code; later runs reuse it ...")

    def on_end(self, event: Any) -> None:
        pass


@cache
def _say_once(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


event.register("numba:compile", _FirstRunNotice())
