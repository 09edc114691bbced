"""Messages and progress bars, for the terminal or for a page of the app."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Protocol

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

LOG_SECONDS = 10.0  # the longest that a log stays silent while work advances


console = Console(markup=False, emoji=False, highlight=False)  # users' names are text, never markup
if not console.is_terminal:
    console.width = 200  # a log or a pipe has no width of its own
_last_line = time.monotonic()


class Listener(Protocol):
    """Takes the messages and the progress of one thread's work, in place of the terminal."""

    def say(self, text: str) -> None: ...

    def advance(self, description: str, share: float) -> None:
        """Note the share done. Raising an exception here stops the work."""


_listener = ContextVar[Listener | None]("listener", default=None)


@contextmanager
def reporting_to(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def say(text: str = "", style: str | None = None) -> None:
    """Print without breaking lines, so that paths and commands can be copied."""
    global _last_line
    _last_line = time.monotonic()
    if listener := _listener.get():
        listener.say(text)
    else:
        console.print(text, style=style, soft_wrap=True)


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[float], None]]:
    """Yield a function of the share done. It moves a bar in a terminal, and writes an occasional line to a log."""

    def log(share: float) -> None:
        if time.monotonic() - _last_line >= LOG_SECONDS:
            say(f"{description}: {min(share, 1):.0%}")

    if listener := _listener.get():
        listener.advance(description, 0)
        yield partial(listener.advance, description)
        return
    if not console.is_terminal or threading.current_thread() is not threading.main_thread():  # bars cannot overlap
        yield log
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task(description, total=1)
        yield lambda share: bar.update(task, completed=share)


def track[T](items: Iterable[T], description: str, total: int) -> Iterator[T]:
    with progress_bar(description) as advance:
        for done, item in enumerate(items, 1):
            yield item
            advance(done / total)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.2g} s"
    return f"{seconds / 60:.2g} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"
