"""Reads, once, what history DataHub itself has, and proposes it as precedent."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from connectors.datahub.client import DataHub
from connectors.datahub.history import read_history
from ledger import checkpoints, mirror
from ledger.checkpoints import PeriodicTask
from ledger.database import Database
from ledger.features import incidents
from ledger.mirror import Mirror


@dataclass(frozen=True)
class Backfill:
    database: Database
    mirror: Mirror
    datahub: DataHub
    suspect_days: float
    clock: Callable[[], datetime]

    @property
    def is_due(self) -> bool:
        with self.database.read() as connection:
            has_swept = mirror.health(connection).coverage is not None
            return has_swept and not checkpoints.last_done(connection, PeriodicTask.BACKFILL)

    def run(self) -> None:
        # What happened after the last sweep is for the next one to report.
        snapshot = self.mirror.snapshot()
        if snapshot.swept_at is None or snapshot.error or not self.is_due:
            return
        backlog = read_history(self.datahub, snapshot.graph, snapshot.swept_at, self.suspect_days)
        with self.database.write() as connection:
            incidents.propose_backlog(connection, backlog, self.clock())
            checkpoints.done(connection, PeriodicTask.BACKFILL, self.clock())
