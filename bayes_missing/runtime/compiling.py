"""Compile a kernel with numba, and keep it on disk."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from bayes_missing.runtime import intrinsics
from bayes_missing.runtime.linking import Dispatcher

_OPTIONS: dict[str, Any] = {
    "nopython": True,
    "nogil": True,
    "fastmath": set(intrinsics.FAST_MATH),
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def dispatcher(function: Callable[..., Any], options: dict[str, bool]) -> Any:
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]  # its switch for debuggers
        return function
    compiled: Any = Dispatcher(function, **_OPTIONS | options)
    with suppress(RuntimeError):  # no writable folder: compile in each process instead
        compiled._cache = _ForgivingCache(function)  # noqa: SLF001  # numba has no public hook
    return compiled


@cache
def intrinsic_type(name: str) -> Any:
    context: Any = cpu_target.typing_context
    context.refresh()
    return context.resolve_value_type(getattr(intrinsics, name))


class _ForgivingCache(FunctionCache):
    """The cache only saves time, so a damaged or full one stops nothing."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba would first load all that it needs to compile, which takes a fifth of a second.
        rtsys.initialize(target_context)
        try:
            return self._load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file raises almost anything
            self._discard()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError as error:
            self._discard()  # the index is written first, and may now point at other code
            _say_once(
                f"Cannot keep the compiled code ({error.strerror}), so the next run will compile "
                "it again. Free some space, or set NUMBA_CACHE_DIR to another folder."
            )

    def _discard(self) -> None:
        with suppress(OSError):
            Path(self.cache_path, f"{self._impl.filename_base}.nbi").unlink()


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
