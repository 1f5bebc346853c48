"""Applies the retention settings to readings, the inbox and the outbox. The ledger is never pruned."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from zoneinfo import available_timezones

from sqlalchemy import Table

from analysis.metrics import DetectorOptions
from analysis.metrics.detector import advance
from analysis.metrics.metric import Metric
from analysis.metrics.state import is_usable
from ledger import checkpoints, retention, staging, tallies
from ledger.checkpoints import PeriodicTask
from ledger.database import Database
from ledger.features import episodes
from ledger.features import metrics as readings
from ledger.features.metrics import Position

# A change of settings has the detector learn anew, and a monthly series has few readings to learn from.
SPARED_READINGS = 100
_LONGEST_STEP, _FIRST_STEP = timedelta(hours=6), timedelta(days=2)


@dataclass(frozen=True)
class Prune:
    database: Database
    metrics: Sequence[Metric]
    readings_days: float
    queue_days: float
    clock: Callable[[], datetime]
    stopping: threading.Event = field(default_factory=threading.Event)
    batch: int = 500
    pause_seconds: float = 0.1  # A writer that waits on SQLite looks again only this often.

    def run(self) -> None:
        now = self._trusted_time()
        staging.write_owed(self.database)
        staging.discard_abandoned(self.database, now)
        for _ in self._batches(now):
            if self.stopping.wait(self.pause_seconds):
                return

    def _trusted_time(self) -> datetime:
        """The clock's time, but only so much later than the last run's, since a deletion cannot be undone.

        A clock that is a year ahead costs hours of data a run. After a long stop, pruning catches up in days.
        """
        now = self.clock()
        with self.database.write() as connection:
            last = checkpoints.last_done(connection, PeriodicTask.PRUNE)
            limit = last + _LONGEST_STEP if last else (tallies.known_past(connection) or now) + _FIRST_STEP
            trusted = min(now, limit)
            checkpoints.done(connection, PeriodicTask.PRUNE, trusted)
        return trusted

    def _batches(self, now: datetime) -> Iterator[None]:
        """Yields after each write, outside its transaction."""
        for queue in retention.QUEUES:
            yield from self._prune_queue(queue, now - timedelta(days=self.queue_days))
        # By whole days, so that a series is worked on once a day however often this runs.
        cutoff = (now - timedelta(days=self.readings_days)).replace(hour=0, minute=0, second=0, microsecond=0)
        names = self.database.query(retention.series_before, cutoff)
        for name in names:
            until, deleted = self._move_start(name, cutoff), self.batch
            while until and deleted == self.batch:
                with self.database.write() as connection:
                    deleted = retention.delete_readings(connection, name, until, self.batch)
                yield

    def _prune_queue(self, queue: Table, cutoff: datetime) -> Iterator[None]:
        after = 0
        while True:
            ids = self.database.query(retention.finished_before, queue, cutoff, after, self.batch)
            if not ids:
                return
            with self.database.write() as connection:
                retention.delete_items(connection, queue, ids)
            after = ids[-1]
            yield

    def _move_start(self, name: str, cutoff: datetime) -> datetime | None:
        """Keeps what the detector learnt from the readings that go, so that a replay ends the same.

        Returns the time of the last one that goes.
        """
        with self.database.read() as connection:
            until = retention.last_to_go(connection, name, cutoff, SPARED_READINGS)
            if until is None:
                return None
            past = readings.past(connection, name, until)
            position = readings.position(connection, name)
            feedback = episodes.feedback_for(connection, [name])[name]
        if not past.readings:
            return until  # An earlier run was stopped while it deleted.
        state = b""
        if options := self._options(position):
            start = past.state if is_usable(past.state, options) else None
            state = advance(start, past.readings, options, feedback).state
        with self.database.write() as connection:
            is_moved = readings.move_start(connection, name, past.pruned_until, until, state)
        return until if is_moved else None

    def _options(self, position: Position) -> DetectorOptions | None:
        """What the series was scored under. None if its metric has been removed or set otherwise since."""
        options = next((metric.detector for metric in self.metrics if metric.name == position.metric), None)
        if options is None or is_usable(position.state, options):
            return options
        # With no zone configured it follows the source's, which only the state tells.
        local = map(options.in_zone, available_timezones())
        return next((zoned for zoned in local if is_usable(position.state, zoned)), None)
