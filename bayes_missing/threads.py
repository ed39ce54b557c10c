"""Run independent jobs on threads, so that Ctrl-C stops them and nothing partial comes back."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextvars import copy_context

_worker = threading.local()


def cores() -> int:
    usable = getattr(os, "sched_getaffinity", None)
    return len(usable(0)) if usable else os.cpu_count() or 1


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
