"""Printing, for people and for scripts."""

import json
import re
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_TICK_SECONDS = 0.25
_shown: list["Status"] = []


def say(*lines: str) -> None:
    """Catalog text stays text: it cannot send a terminal its control codes."""
    print(_CONTROL.sub("\ufffd", "\n".join(lines)), flush=True)


def show_status(text: str) -> None:
    """On a terminal, in place of the last one."""
    if sys.stderr.isatty():
        # A line that wraps cannot be taken back.
        line = _CONTROL.sub("\ufffd", text).replace("\n", " ")[: shutil.get_terminal_size().columns - 1]
        print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)


@dataclass
class Status:
    """What a command is doing. Setting it costs nothing, since it is drawn on a timer."""

    text: str
    share: float | None = None

    def __str__(self) -> str:
        return self.text if self.share is None else f"{self.text}, {self.share:.0%}"

    def tell(self, text: str) -> None:
        self.text = text

    def count(self, verb: str, done: int, total: int) -> None:
        self.text = f"{verb} {min(done + 1, total):,} of {total:,}"


@contextmanager
def working(text: str) -> Iterator[Status]:
    """Shows the status and the time taken on a terminal, and clears it however the work ends. It nests."""
    status, ended = Status(text), threading.Event()
    if not sys.stderr.isatty():
        yield status
        return
    began = time.monotonic()

    def tick() -> None:
        while not ended.wait(_TICK_SECONDS):
            if _shown[-1] is status:
                show_status(f"{status} ({time.monotonic() - began:.0f} s)")

    _shown.append(status)
    show_status(text)
    ticker = threading.Thread(target=tick, daemon=True)
    ticker.start()
    try:
        yield status
    finally:
        ended.set()
        ticker.join()
        _shown[:] = [other for other in _shown if other is not status]
        show_status("")


def emit(result: dict[str, object]) -> None:
    print(json.dumps(result, indent=2, default=datetime.isoformat, allow_nan=False), flush=True)
