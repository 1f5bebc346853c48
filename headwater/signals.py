"""Turns SIGTERM and Ctrl-C into an orderly stop, at any moment of a long-running command."""

import logging
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

log = logging.getLogger(__name__)

LAST_SECONDS = 20  # Kubernetes and Heroku kill a process after 30.


class _Interrupted(BaseException):
    """Breaks off the start-up. It is no Exception, so that no retry takes it for a failure."""


@dataclass
class StopRequest:
    """A request to stop. A signal interrupts the start-up, but after `defer` it only ends `wait`."""

    # Plain flags: a handler runs inside whatever the main thread was doing, which may hold any lock.
    is_asked: bool = False
    is_deferred: bool = False

    def defer(self) -> None:
        """Stop signals from interrupting. Call it before taking what must be given back, such as a lease."""
        self.is_deferred = True

    def wait(self) -> None:
        self.defer()
        while not self.is_asked:
            time.sleep(0.1)

    def _ask(self, *_: object) -> None:
        was_asked, self.is_asked = self.is_asked, True
        if not (was_asked or self.is_deferred):
            raise _Interrupted


@contextmanager
def stoppable() -> Iterator[StopRequest]:
    stop, ended = StopRequest(), threading.Event()
    threading.Thread(target=_enforce, args=(stop, ended), daemon=True).start()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop._ask)
    try:
        yield stop
    except BaseException:
        # A library that is interrupted, above all while it is imported, may raise an error of its own.
        if stop.is_deferred or not stop.is_asked:
            raise
    finally:
        stop.defer()
        ended.set()


def _enforce(stop: StopRequest, ended: threading.Event) -> None:
    while not stop.is_asked:
        if ended.wait(0.5):
            return
    if not ended.wait(LAST_SECONDS):
        log.error(
            "Could not stop in order within %d seconds. The leases run out by themselves.", LAST_SECONDS
        )
        os._exit(1)
