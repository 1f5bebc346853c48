"""Lets a long loop say how far it is: on the display that a command has set, or else in the log."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic
from typing import TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")
Display = Callable[[str], None]  # Is given a line such as "Reading SQL, 1,200 of 9,000", and "" at the end.

DISPLAY_SECONDS, LOG_SECONDS = 0.1, 15.0

_display: ContextVar[Display | None] = ContextVar("progress_display", default=None)


def tracked(items: Iterable[T], activity: str, total: int = 0) -> Iterator[T]:
    """Yields the items, and now and then tells how many are done. A loop that ends soon says nothing."""
    total = total or (len(items) if isinstance(items, Sized) else 0)
    display = _display.get()
    pause = DISPLAY_SECONDS if display else LOG_SECONDS
    due = monotonic() + pause
    try:
        for done, item in enumerate(items, 1):
            yield item
            if (now := monotonic()) >= due:
                due = now + pause
                count = f"{done:,} of {total:,}" if total else f"{done:,} so far"
                (display or _log)(f"{activity}, {count}")
    finally:
        if display:
            display("")


@contextmanager
def shown_on(display: Display) -> Iterator[None]:
    """Sends the progress of this thread's loops to the display, in place of the log."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


def _log(line: str) -> None:
    log.info("%s.", line)
