"""Wraps each job so that it is timed, gives way to Slack's requests, and stops soon but whole."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import replace
from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from sqlalchemy import Connection, event

from headwater import logs
from jobs.schedule import Job
from ledger.database import Database

log = logging.getLogger(__name__)

GRACE_SECONDS = 5.0
# With this many of Slack's requests under way, a job waits before each read, but never for long.
_RUSH, _GIVE_WAY_SECONDS = 2, 1.0
_BUCKETS = (0.01, 0.1, 1, 5, 15, 60, 300, 900, 3600)


class _Halted(BaseException):
    """Not an Exception, which a job would record as a failed sweep, post or write."""


class Supervisor:
    """Every job reads before each item and writes after it, so a stop ends a job at its next read.

    One that waits on the network for longer than the grace is left behind, and can store nothing more.
    """

    def __init__(self, database: Database, stopping: threading.Event, registry: CollectorRegistry) -> None:
        self._stopping = stopping
        self._own = threading.local()
        self._began: dict[str, float] = {}
        self._seconds = Histogram(
            "headwater_job_seconds",
            "How long each run took.",
            ["job_name"],
            buckets=_BUCKETS,
            registry=registry,
        )
        self._failures = Counter(
            "headwater_job_failures", "Runs that ended in an error.", ["job_name"], registry=registry
        )
        self._running = Gauge(
            "headwater_job_running_seconds", "The age of the run under way.", ["job_name"], registry=registry
        )
        self._requests, self._calmer = 0, threading.Condition()
        event.listen(database.engine, "begin", self._halt)
        database.before_read = self._give_way

    @contextmanager
    def ahead_of_jobs(self) -> Iterator[None]:
        """Slack waits three seconds for an acknowledgement. What a job does is stored, and can wait."""
        with self._calmer:
            self._requests += 1
        try:
            yield
        finally:
            with self._calmer:
                self._requests -= 1
                if self._requests < _RUSH:
                    self._calmer.notify()

    def wrap(self, job: Job) -> Job:
        self._failures.labels(job.name)
        self._running.labels(job.name).set_function(lambda: self._age(job.name))
        return replace(job, run=lambda: self._run(job))

    def running_longer_than(self, seconds: float) -> list[str]:
        return [name for name in list(self._began) if self._age(name) > seconds]

    def _age(self, name: str) -> float:
        now = time.monotonic()
        return now - self._began.get(name, now)

    def _give_way(self) -> None:
        if hasattr(self._own, "left_behind"):
            with self._calmer:
                self._calmer.wait_for(lambda: self._requests < _RUSH, _GIVE_WAY_SECONDS)

    def _halt(self, connection: Connection) -> None:
        left_behind: threading.Event | None = getattr(self._own, "left_behind", None)
        if left_behind is None or not self._stopping.is_set():
            return
        if left_behind.is_set() or not connection.get_execution_options().get("writes"):
            raise _Halted

    def _run(self, job: Job) -> None:
        if self._stopping.is_set():
            return
        left_behind = threading.Event()
        errors: list[Exception] = []
        # The scheduler's own threads would keep the process from exiting. The context holds the job's lease.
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
        self._own.left_behind = left_behind
        logs.job.set(job.name)
        self._began[job.name] = time.monotonic()
        try:
            job.run()
        except _Halted:
            pass
        except Exception as error:
            errors.append(error)
        finally:
            self._seconds.labels(job.name).observe(time.monotonic() - self._began.pop(job.name))
