"""Run independent jobs on threads, so that Ctrl-C stops them and nothing partial comes back."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import ContextDecorator
from contextvars import copy_context
from functools import cached_property
from typing import Any

_worker = threading.local()


def cores() -> int:
    usable = getattr(os, "sched_getaffinity", None)
    return len(usable(0)) if usable else os.cpu_count() or 1


class _OneBlasThread(ContextDecorator):
    """Our matrices are small and our own threads fill the cores, so BLAS's would only spin."""

    def __init__(self) -> None:
        self.lock, self.users = threading.Lock(), 0

    @cached_property
    def controller(self) -> Any:
        import scipy.linalg  # noqa: F401  # it brings a BLAS of its own
        from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

        return ThreadpoolController()

    def __enter__(self) -> None:
        with self.lock:  # the limit is global, so the last user restores it
            if not self.users:
                self.limit = self.controller.limit(limits=1, user_api="blas")
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                self.limit.restore_original_limits()


one_blas_thread = _OneBlasThread()


def checkpoint() -> None:
    """Call between pieces of a long job: it ends the job if its caller has given up."""
    if hasattr(_worker, "stop") and _worker.stop.is_set():
        raise KeyboardInterrupt


def in_parallel[T, R](job: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`map` on threads. The kernels release the GIL, so they use every core."""
    items = list(items)
    if len(items) < 2 or hasattr(_worker, "stop"):
        return [job(item) for item in items]
    stop = threading.Event()
    pool = ThreadPoolExecutor(cores(), initializer=lambda: setattr(_worker, "stop", stop))
    try:
        futures = [pool.submit(copy_context().run, job, item) for item in items]
        while wait(futures, 0.2, FIRST_EXCEPTION).not_done:  # an endless wait can miss Ctrl-C
            for future in filter(Future.done, futures):
                future.result()
        return [future.result() for future in futures]
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
