"""Runs the jobs on time, each on one worker however many there are."""

import logging
import os
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from sqlalchemy.exc import OperationalError

from ledger import leases
from ledger.database import Database

log = logging.getLogger(__name__)

_BEAT_SECONDS = 0.5
_RENEW_WITHIN = leases.TERM * 5 / 6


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
        self._holder = f"{socket.gethostname()} {os.getpid()} {uuid4().hex}"
        self._presence = leases.Presence(database, self._holder)
        self._needs = {job.name: job.lease or job.name for job in jobs if job.exclusive}
        self._held: set[str] = set()
        self._has_run = {job.name: threading.Event() for job in jobs}
        self._ending, self._ended = threading.Event(), threading.Event()
        self._rescheduling = threading.Lock()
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
        self._scheduler.start()
        # Not one of the scheduler's jobs, since it must go on while the last of them finishes.
        heart = threading.Thread(target=self._beat, name="leases", daemon=True)
        heart.start()
        try:
            yield
        finally:
            with self._rescheduling:
                self._ending.set()
            self._scheduler.shutdown()
            self._ended.set()
            heart.join()
            self._presence.end()
            # Without the database they lapse by themselves.
            with suppress(OperationalError), self._database.write() as connection:
                leases.release(connection, self._holder)

    def _beat(self) -> None:
        while not self._ended.wait(_BEAT_SECONDS):
            try:
                gained = self._claim()
            except Exception as error:
                log.warning("The leases could not be renewed (%s).", type(error).__name__)
                continue
            # A job taken over from a dead worker runs at once, since nobody knows when it last did.
            with self._rescheduling:
                for name, lease in self._needs.items():
                    if lease in gained and not self._ending.is_set():
                        self._scheduler.modify_job(name, next_run_time=datetime.now(UTC))

    def _claim(self) -> set[str]:
        """Take or renew what leases can be had. Returns the new ones."""
        if not (wanted := self._held if self._ending.is_set() else set(self._needs.values())):
            return set()
        self._presence.keep()
        with self._database.read() as connection:
            seen = {name: lease for name, lease in leases.standing(connection).items() if name in wanted}
        now = self._clock()
        held = {name for name, lease in seen.items() if lease.holder == self._holder}
        due = {
            name
            for name in wanted
            if name not in seen or seen[name].until <= now + (_RENEW_WITHIN if name in held else timedelta())
        }
        gone = {own.holder for own in seen.values() if own.is_deserted and own.until > now + leases.NOTICE}
        # Most beats have nothing to write, and so keep out of the writers' queue.
        if due or gone:
            with self._database.write() as connection:
                now = self._clock()
                leases.give_notice(connection, gone, now)
                taken = {name for name in due if leases.acquire(connection, name, self._holder, now)}
            held = (held - due) | taken
        gained, self._held = held - self._held, held
        return gained

    def _run(self, job: Job) -> None:
        try:
            if job.after:
                self._has_run[job.after].wait()
            if not job.exclusive:
                job.run()
            elif (lease := self._needs[job.name]) in self._held:
                with leases.under(leases.Tenure(lease, self._holder, self._ending)):
                    # After a stall, what this process remembers is out of date.
                    with self._database.read() as connection:
                        leases.fence(connection)
                    job.run()
        except leases.LeaseLostError:
            log.warning("Another worker has taken over the job %s.", job.name)
        except Exception:
            log.exception("The job %s failed; it will run again.", job.name)
        finally:
            self._has_run[job.name].set()
