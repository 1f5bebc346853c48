"""Wraps each job so that it is timed and judged, gives way to Slack's requests, and stops soon but whole."""

import logging
import threading
import time
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from sqlalchemy import Connection, event

from analysis.wording import span
from headwater import logs
from jobs import deadlines, failures
from jobs.deadlines import Deadline
from jobs.schedule import Job
from ledger.database import Database
from ledger.job_outages import Failure
from ledger.leases import LeaseLostError

log = logging.getLogger(__name__)

GRACE_SECONDS = 5.0
# With this many of Slack's requests under way, a job waits before each read, but never for long.
_BUSY_REQUESTS, _GIVE_WAY_SECONDS = 2, 1.0
_BUCKETS = (0.01, 0.1, 1, 5, 15, 60, 300, 900, 3600)


@dataclass(frozen=True)
class OutageThresholds:
    """The thresholds that tell an outage from a brief failure."""

    failures: int = 3
    seconds: float = 60  # From the first of those failures to the last.
    calm_seconds: float = 15  # A job that pauses between attempts has not recovered by doing nothing.
    check_seconds: float = 2
    database_seconds: float = 30  # How long the database may be out before Slack is told.
    write_seconds: float = 30  # How long a test write may take.


@dataclass(frozen=True)
class Streak:
    """A job's failures since it last worked. The times are monotonic."""

    error: Exception
    count: int
    first_at: float
    last_at: float

    @property
    def age(self) -> float:
        return time.monotonic() - self.first_at


class _Halted(BaseException):
    """Ends a job at a stop. It is no Exception, which the job would record as a failure."""


class Supervisor:
    """Runs jobs, tracks their failures, and at a stop ends each at its next database read.

    One that waits on the network for longer than the grace is left behind, and can store nothing more.
    """

    def __init__(
        self,
        database: Database,
        stopping: threading.Event,
        registry: CollectorRegistry,
        patience: OutageThresholds | None = None,
    ) -> None:
        self.patience = patience or OutageThresholds()
        self.jobs: list[Job] = []
        self._deadlines: dict[str, Deadline] = {}
        self._streaks: dict[str, Streak | None] = {}  # None if it works. Absent until a run has ended.
        self._stopping = stopping
        self._thread = threading.local()
        self._began: dict[str, float] = {}
        by_job: dict[str, Any] = {"labelnames": ["job_name"], "registry": registry}
        self._seconds = Histogram(
            "headwater_job_seconds", "How long each run took.", buckets=_BUCKETS, **by_job
        )
        self._failures = Counter("headwater_job_failures", "Runs that ended in an error.", **by_job)
        self._running = Gauge("headwater_job_running_seconds", "The age of the run under way.", **by_job)
        self._requests, self._quiet = 0, threading.Condition()
        event.listen(database.engine, "begin", self._halt)
        event.listen(database.engine, "commit", lambda _: deadlines.renew())
        database.before_read = self._give_way

    @contextmanager
    def ahead_of_jobs(self) -> Iterator[None]:
        """Mark a Slack request as under way, so that jobs yield to its three-second deadline."""
        with self._quiet:
            self._requests += 1
        try:
            yield
        finally:
            with self._quiet:
                self._requests -= 1
                if self._requests < _BUSY_REQUESTS:
                    self._quiet.notify()

    def wrap(self, job: Job) -> Job:
        self.jobs.append(job)
        self._failures.labels(job.name)
        self._running.labels(job.name).set_function(lambda: self._age(job.name))
        return replace(job, run=lambda: self._run(job))

    def verdicts(self, jobs: Iterable[Job]) -> dict[str, Failure | None]:
        """Return the failure of each job that is hung or keeps failing, and None for each that works.

        A job is left out while it is too early to say.
        """
        found: dict[str, Failure | None] = {}
        streaks, patience = dict(self._streaks), self.patience
        for job in jobs:
            if (deadline := self._deadlines.get(job.name)) and deadline.has_passed:
                cause = (
                    f"It has made no progress for {span(timedelta(seconds=deadline.seconds))}. "
                    "If that goes on, restart Headwater."
                )
                found[job.name] = Failure(job.duty, cause, f"hung {job.lease or job.name}", is_hung=True)
            elif streak := streaks.get(job.name):
                if streak.count >= patience.failures and streak.last_at - streak.first_at >= patience.seconds:
                    error = streak.error
                    found[job.name] = Failure(job.duty, failures.cause(error), failures.signature(error))
            elif job.name in streaks:
                found[job.name] = None
        return found

    def has_overrun(self, name: str) -> bool:
        """Tell whether a run has outlasted its deadline, with or without progress."""
        deadline = self._deadlines.get(name)
        return deadline is not None and self._age(name) > deadline.seconds

    def streak(self, name: str) -> Streak | None:
        return self._streaks.get(name)

    def excuse(self, name: str) -> None:
        """Counts the job's failures afresh, since another notice covers those so far."""
        if streak := self._streaks.get(name):
            self._streaks[name] = replace(streak, count=0)

    def excuse_failures_since(self, moment: float) -> None:
        for name, streak in list(self._streaks.items()):
            if streak and streak.first_at >= moment:
                self.excuse(name)

    def _note(self, name: str, error: Exception | None) -> None:
        before, now = self._streaks.get(name), time.monotonic()
        if error:
            count, first_at = (before.count, before.first_at) if before and before.count else (0, now)
            traceback.clear_frames(error.__traceback__)  # A failed sweep's frames hold a whole catalog.
            self._streaks[name] = Streak(error, count + 1, first_at, now)
        elif before is None or now - before.last_at >= self.patience.calm_seconds:
            self._streaks[name] = None

    def _age(self, name: str) -> float:
        now = time.monotonic()
        return now - self._began.get(name, now)

    def _give_way(self) -> None:
        if hasattr(self._thread, "left_behind"):
            with self._quiet:
                self._quiet.wait_for(lambda: self._requests < _BUSY_REQUESTS, _GIVE_WAY_SECONDS)

    def _halt(self, connection: Connection) -> None:
        left_behind: threading.Event | None = getattr(self._thread, "left_behind", None)
        if left_behind is None or not self._stopping.is_set():
            return
        if left_behind.is_set() or not connection.get_execution_options().get("writes"):
            raise _Halted

    def _run(self, job: Job) -> None:
        if self._stopping.is_set():
            return
        left_behind = threading.Event()
        errors: list[Exception] = []
        # In a thread that can be left behind. The context holds the job's lease.
        work = partial(copy_context().run, self._work, job, left_behind, errors)
        thread = threading.Thread(target=work, name=job.name, daemon=True)
        thread.start()
        while thread.is_alive() and not self._stopping.is_set():
            thread.join(0.1)
        thread.join(GRACE_SECONDS)
        if thread.is_alive():
            left_behind.set()
            log.warning("The job %s did not stop in time. Its next run takes up the work.", job.name)
        elif errors:
            self._failures.labels(job.name).inc()
            raise errors.pop()

    def _work(self, job: Job, left_behind: threading.Event, errors: list[Exception]) -> None:
        self._thread.left_behind = left_behind
        logs.job.set(job.name)
        self._began[job.name] = time.monotonic()
        self._deadlines[job.name] = deadline = Deadline(job.deadline_seconds)
        deadlines.current.set(deadline)
        try:
            job.run()
            self._note(job.name, None)
        except _Halted:
            pass
        except Exception as error:
            errors.append(error)
            if not isinstance(error, LeaseLostError):
                self._note(job.name, error)
        finally:
            del self._deadlines[job.name]
            self._seconds.labels(job.name).observe(time.monotonic() - self._began.pop(job.name))
