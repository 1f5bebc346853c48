"""Runs the jobs on time, each on one worker however many there are."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from uuid import uuid4

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler

from ledger import leases
from ledger.database import Database

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    name: str
    every_seconds: float
    run: Callable[[], None]
    exclusive: bool = True
    after: str | None = None  # Its first run waits for that job's first.
    lease: str | None = None  # The name of a job whose lease it shares, so that both run on one worker.


class Worker:
    """Holds a lease for each exclusive job that it runs, for as long as it lives."""

    def __init__(self, database: Database, jobs: Sequence[Job], clock: Callable[[], datetime]) -> None:
        self._database = database
        self._jobs = jobs
        self._clock = clock
        self._holder = uuid4().hex
        self._held_until: dict[str, datetime] = {}
        self._has_run = {job.name: threading.Event() for job in jobs}
        # A stalled process runs a job late and once, instead of skipping it or catching up.
        defaults = {"coalesce": True, "misfire_grace_time": None, "max_instances": 1}
        self._scheduler = BackgroundScheduler(
            job_defaults=defaults, executors={"default": ThreadPoolExecutor(len(jobs) + 1)}, timezone=UTC
        )

    @contextmanager
    def running(self) -> Iterator[None]:
        self._claim()
        for job in self._jobs:
            self._scheduler.add_job(
                self._run,
                "interval",
                [job],
                id=job.name,
                seconds=job.every_seconds,
                next_run_time=datetime.now(UTC),
            )
        self._scheduler.add_job(self._heartbeat, "interval", seconds=leases.TERM.total_seconds() / 3)
        self._scheduler.start()
        try:
            yield
        finally:
            self._scheduler.shutdown()
            with self._database.write() as connection:
                leases.release(connection, self._holder)

    def _heartbeat(self) -> None:
        """A job taken over from a dead worker runs at once, since nobody knows when it last did."""
        for name in self._claim():
            self._scheduler.modify_job(name, next_run_time=datetime.now(UTC))

    def _claim(self) -> set[str]:
        """Take or renew what leases can be had. Returns the new ones."""
        with self._database.write() as connection:
            now = self._clock()
            needs = {job.name: job.lease or job.name for job in self._jobs if job.exclusive}
            ours = {
                name for name in set(needs.values()) if leases.acquire(connection, name, self._holder, now)
            }
        held = {name for name, lease in needs.items() if lease in ours}
        gained = {name for name in held if self._held_until.get(name, now) <= now}
        self._held_until = dict.fromkeys(held, now + leases.TERM)
        return gained

    def _run(self, job: Job) -> None:
        try:
            if job.after:
                self._has_run[job.after].wait()
            if job.name in self._held_until and self._held_until[job.name] <= self._clock():
                self._claim()
            if not job.exclusive or job.name in self._held_until:
                job.run()
        except Exception:
            log.exception("The job %s failed; it will run again.", job.name)
        finally:
            self._has_run[job.name].set()
