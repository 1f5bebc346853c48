"""Runs heavy work in a process of its own, so that it cannot slow or bloat the bot."""

import gc
import math
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import TypeVar

from analysis.errors import HeadwaterError
from headwater import logs
from jobs import deadlines

Result = TypeVar("Result")

_KILLED, _POLL_SECONDS = -9, 0.05


class ProcessFailedError(HeadwaterError):
    """The process died or ran out of time, so the work could not report on itself."""


class Subprocess:
    """A child that runs one piece of work after another, and so can keep a large catalog in memory."""

    def __init__(self, stopping: threading.Event) -> None:
        self._stopping = stopping
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None

    def run(self, work: Callable[[], Result], minutes: float) -> Result | None:
        """Runs `work`, which must pickle. Returns None if the bot begins to stop.

        When the work renews its job's deadline, the child says so, and it is renewed here. A child that does
        not finish its work is ended, and the next work gets a new one.
        """
        outcome = None
        try:
            outcome = self._outcome(work, time.monotonic() + 60 * minutes)
        except TimeoutError:
            raise ProcessFailedError(
                f"It did not finish within {minutes:g} minutes. Give it fewer rows, or more time."
            ) from None
        finally:
            if outcome is None:
                self.close()
        if outcome and outcome[1]:
            raise HeadwaterError(outcome[1])
        return outcome[0] if outcome else None

    def close(self) -> None:
        if self._running:
            (child, line), self._running = self._running, None
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)  # With any workers of its own.
            child.wait()
            line.close()

    def _outcome(self, work: Callable[[], Result], deadline: float) -> tuple[Result, str] | None:
        if self._running and self._running[0].poll() is not None:
            self.close()
        child, line = self._running = self._running or _start()
        try:
            line.send(work)
            while not self._stopping.is_set():
                if time.monotonic() > deadline:
                    raise TimeoutError
                if line.poll(_POLL_SECONDS):
                    outcome: tuple[Result, str] | None = line.recv()
                    if outcome:
                        return outcome
                    deadlines.renew()
        except (EOFError, ConnectionError):
            if child.wait() == _KILLED:
                raise ProcessFailedError("Its process was killed, most likely for lack of memory.") from None
            raise ProcessFailedError(
                f"Its process ended with status {child.returncode}. Headwater’s log may have the cause."
            ) from None
        return None


def run_in_subprocess(work: Callable[[], Result], minutes: float, stopping: threading.Event) -> Result | None:
    """Runs `work` in a child that ends with it."""
    with closing(Subprocess(stopping)) as child:
        return child.run(work, minutes)


def _start() -> tuple[subprocess.Popen[bytes], Connection]:
    ours, theirs = Pipe()
    with theirs:
        # -P keeps the working folder, which may hold a package called `analysis`, off the import path.
        command = [sys.executable, "-P", "-m", __name__, str(theirs.fileno())]
        # In a group of its own, it does not get the terminal's Ctrl-C, and is stopped from here instead.
        child = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, process_group=0, pass_fds=[theirs.fileno()]
        )
    ours.send(logs.current())
    return child, ours


def tune_for_large_catalogs() -> None:
    """Set up the interpreter of a process that holds a catalog."""
    # By default, decoding one page of entities sets off dozens of collections that find nothing.
    gc.set_threshold(100_000, 10, 10)
    # A listener gives up the interpreter at each query, and waits this long for it behind a busy thread.
    sys.setswitchinterval(0.001)


def _serve() -> None:
    if hasattr(os, "nice"):
        os.nice(10)  # Where cores are few, the bot's answers come first.
    os.dup2(2, 1)  # What a library prints must not mix with a command's JSON.
    line, sending = Connection(int(sys.argv[1])), threading.Lock()
    os.set_inheritable(line.fileno(), False)

    def send(outcome: object = None) -> None:
        with sending, suppress(ConnectionError):
            line.send(outcome)

    logs.start(line.recv())
    end_with_parent(os.getppid())
    deadlines.current.set(deadlines.Deadline(math.inf, on_renewal=send))
    while True:
        try:
            work = line.recv()
        except EOFError:
            return
        try:
            send((work(), ""))
        except HeadwaterError as error:
            send((None, str(error)))


def end_with_parent(parent: int) -> None:
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()


def _end_with(parent: int) -> None:
    """Exit when the parent dies, since another worker is about to take over its job."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


if __name__ == "__main__":
    _serve()
