"""Runs heavy work in a process of its own, so that it cannot slow or bloat the bot."""

import gc
import math
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from tempfile import TemporaryFile
from typing import TypeVar

from analysis.errors import HeadwaterError
from headwater import logs
from jobs import deadlines

Result = TypeVar("Result")

_KILLED = -9


class ProcessFailedError(HeadwaterError):
    """The process died or ran out of time, so the work could not report on itself."""


def run_in_subprocess(work: Callable[[], Result], minutes: float, stopping: threading.Event) -> Result | None:
    """Run `work`, which must pickle, in a child process. Return None if the bot begins to stop.

    When the work renews its job's deadline, the child writes a byte to a pipe, and it is renewed here.
    """
    deadline = time.monotonic() + 60 * minutes
    receiving, sending = os.pipe()
    os.set_blocking(receiving, False)
    # -P keeps the working folder, which may hold a package called `analysis`, off the import path.
    command = [sys.executable, "-P", "-m", __name__, str(sending)]
    with (
        os.fdopen(receiving, "rb", buffering=0) as renewals,
        os.fdopen(sending, "wb"),
        TemporaryFile() as answer,
        # In a group of its own, it does not get the terminal's Ctrl-C, and is stopped from here instead.
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=answer, process_group=0, pass_fds=[sending]
        ) as child,
    ):
        try:
            assert child.stdin
            with child.stdin:
                pickle.dump(logs.current(), child.stdin)
                pickle.dump(work, child.stdin)
            while child.poll() is None:
                if stopping.wait(0.05):
                    return None
                if renewals.read():
                    deadlines.renew()
                if time.monotonic() > deadline:
                    raise ProcessFailedError(
                        f"It did not finish within {minutes:g} minutes. Give it fewer rows, or more time."
                    )
        finally:
            child.kill()
        if child.returncode == _KILLED:
            raise ProcessFailedError("Its process was killed, most likely for lack of memory.")
        if child.returncode:
            raise ProcessFailedError(
                f"Its process ended with status {child.returncode}. Headwater’s log may have the cause."
            )
        answer.seek(0)
        outcome: tuple[Result, str] = pickle.load(answer)
    if outcome[1]:
        raise HeadwaterError(outcome[1])
    return outcome[0]


def tune_for_large_catalogs() -> None:
    """Set up the interpreter of a process that holds a catalog."""
    # By default, decoding one page of entities sets off dozens of collections that find nothing.
    gc.set_threshold(100_000, 10, 10)
    # A listener gives up the interpreter at each query, and waits this long for it behind a busy thread.
    sys.setswitchinterval(0.001)


def _serve() -> None:
    if hasattr(os, "nice"):
        os.nice(10)  # Where cores are few, the bot's answers come first.
    logs.start(pickle.load(sys.stdin.buffer))
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    deadlines.current.set(deadlines.Deadline(math.inf, on_renewal=partial(_tell_parent, int(sys.argv[1]))))
    work = pickle.load(sys.stdin.buffer)
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # What a library prints must not mix with the answer.
        try:
            outcome = work(), ""
        except HeadwaterError as error:
            outcome = None, str(error)
        pickle.dump(outcome, answer)


def _tell_parent(pipe: int) -> None:
    with suppress(BrokenPipeError):
        os.write(pipe, b".")


def _end_with(parent: int) -> None:
    """Exit when the parent dies, since another worker is about to take over its job."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


if __name__ == "__main__":
    _serve()
