"""Runs the jobs on time, each on one worker however many there are."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import uuid4

from sqlalchemy.exc import DBAPIError

from analysis.errors import HeadwaterError
from jobs.failures import signature
from ledger import availability, leases
from ledger.database import Database
from ledger.job_outages import JobPurpose

log = logging.getLogger(__name__)

RETRY_SECONDS = 60.0
_BEAT_SECONDS = 0.5
_RENEW_WITHIN = leases.TERM * 5 / 6
_LOGGED_FOR_SECONDS = 3600
_ANY_JOB = JobPurpose("One of Headwater’s jobs", "some of its work is not being done")


@dataclass(frozen=True)
class Job:
    name: str
    every_seconds: float
    run: Callable[[], None]
    exclusive: bool = True
    after: str | None = None  # Its first run waits until that job's first has ended or taken too long.
    lease: str | None = None  # The name of a job whose lease it shares, so that both run on one worker.
    deadline_seconds: float = 300  # How long a run may go without progress. See jobs/deadlines.py.
    duty: JobPurpose = _ANY_JOB


class Worker:
    """Runs each job in a thread of its own, and holds a lease for each exclusive one while it lives.

    Intervals go by the monotonic clock, so that setting the time neither stalls nor hurries a job.
    """

    def __init__(
        self,
        database: Database,
        jobs: Sequence[Job],
        clock: Callable[[], datetime],
        has_overrun: Callable[[str], bool] = lambda _: False,
    ) -> None:
        self._database = database
        self._jobs = jobs
        self._clock = clock
        self._has_overrun = has_overrun
        self._holder = f"{socket.gethostname()} {os.getpid()} {uuid4().hex}"
        self._presence = leases.Presence(database, self._holder)
        self._needs = {job.name: job.lease or job.name for job in jobs if job.exclusive}
        self._held: set[str] = set()
        self._has_run = {job.name: threading.Event() for job in jobs}
        self._wake = {job.name: threading.Event() for job in jobs}
        self._ending, self._ended = threading.Event(), threading.Event()
        self._logged: dict[str, float] = {}

    def runs(self, job: Job) -> bool:
        """Whether the job is this worker's at present."""
        return not job.exclusive or self._needs[job.name] in self._held

    def holds_leases(self) -> bool:
        return bool(self._held)

    @contextmanager
    def running(self) -> Iterator[None]:
        self._claim()
        loops = [threading.Thread(target=self._loop, args=[j], name=j.name, daemon=True) for j in self._jobs]
        # Not one of the jobs, since it must go on while the last of them finishes.
        heart = threading.Thread(target=self._beat, name="leases", daemon=True)
        for thread in (*loops, heart):
            thread.start()
        try:
            yield
        finally:
            self._ending.set()
            for wake in self._wake.values():
                wake.set()
            for loop in loops:
                loop.join()
            self._ended.set()
            heart.join()
            self._presence.end()
            # Without the database they lapse by themselves.
            with suppress(DBAPIError), self._database.write() as connection:
                leases.release(connection, self._holder)

    def _loop(self, job: Job) -> None:
        """Runs a job at its interval. A late run happens once; a failed one is retried ever more slowly."""
        while job.after and not self._has_run[job.after].wait(0.1):
            if self._ending.is_set() or self._has_overrun(job.after):
                break
        wake, retry = self._wake[job.name], RETRY_SECONDS
        while not self._ending.is_set():
            began = time.monotonic()
            if self._run(job):
                due, retry = began + job.every_seconds, RETRY_SECONDS
            else:
                due = min(began + job.every_seconds, time.monotonic() + retry)
                retry = min(2 * retry, job.every_seconds)
            if wake.wait(min(max(due - time.monotonic(), 0.01), threading.TIMEOUT_MAX)):
                wake.clear()

    def _beat(self) -> None:
        while not self._ended.wait(_BEAT_SECONDS):
            try:
                gained = self._claim()
            except Exception as error:
                self._log_once("Renewing the leases", error)
                continue
            # A job taken over from a dead worker runs at once, since nobody knows when it last did.
            for name, lease in self._needs.items():
                if lease in gained:
                    self._wake[name].set()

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
            if name not in seen
            or not seen[name].is_valid(now, _RENEW_WITHIN if name in held else timedelta())
        }
        gone = {
            lease.holder for lease in seen.values() if lease.is_deserted and lease.until > now + leases.NOTICE
        }
        # Most beats have nothing to write, and so keep out of the writers' queue.
        if due or gone:
            with self._database.write() as connection:
                now = self._clock()
                leases.give_notice(connection, gone, now)
                taken = {name for name in due if leases.acquire(connection, name, self._holder, now)}
            held = (held - due) | taken
        gained, self._held = held - self._held, held
        return gained

    def _run(self, job: Job) -> bool:
        """Runs the job if it is this worker's. False if it failed."""
        try:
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
        except Exception as error:
            self._log_once(f"The job {job.name}", error)
            return False
        finally:
            self._has_run[job.name].set()
        return True

    def _log_once(self, what: str, error: Exception) -> None:
        """Logs each distinct failure once an hour. An outage of the database is logged by its own watch."""
        key, now = f"{what} {signature(error)}", time.monotonic()
        if availability.outage_behind(error) or now < self._logged.get(key, now):
            return
        self._logged[key] = now + _LOGGED_FOR_SECONDS
        if isinstance(error, HeadwaterError):
            log.warning("%s failed; it will run again. %s", what, error)
        else:
            log.error("%s failed; it will run again.", what, exc_info=error)
