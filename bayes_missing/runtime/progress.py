"""Progress on standard error, shown only once work has proved to be slow."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

PATIENCE_SECONDS = 2.0

_showing = ContextVar("showing", default=False)


class _Bar:
    def __init__(self, label: str, total: float | None) -> None:
        self.label, self.total, self.done = label, total, 0.0
        self.finished = threading.Event()

    def advance(self, amount: float = 1) -> None:
        self.done += amount

    def show(self) -> None:
        if self.finished.wait(PATIENCE_SECONDS):
            return
        from rich.console import Console
        from rich.progress import Progress

        console = Console(stderr=True)
        if not (console.is_terminal or "ipywidgets" in sys.modules):
            print(f"{self.label} ...", file=sys.stderr, flush=True)
            while not self.finished.wait(15):
                if self.total:
                    print(f"  {self.done / self.total:.0%}", file=sys.stderr, flush=True)
            return
        with Progress(
            console=console, transient=True, redirect_stdout=False, redirect_stderr=False
        ) as bars:
            task = bars.add_task(self.label, total=self.total)
            while not self.finished.wait(0.1):
                bars.update(task, completed=self.done)


@contextmanager
def progress(label: str, total: float | None = None) -> Iterator[Callable[..., None]]:
    """Yield a function that counts work done. Only the outermost of nested bars is shown."""
    bar = _Bar(label, total)
    if _showing.get():
        yield bar.advance
        return
    token = _showing.set(True)
    painter = threading.Thread(target=bar.show, daemon=True)
    painter.start()
    try:
        yield bar.advance
    finally:
        bar.finished.set()
        painter.join()
        _showing.reset(token)
