"""The slow chores around the history: DataHub's own past, who has left, and publishing the ledger's head."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from analysis.errors import HeadwaterError
from blocks import records
from connectors.datahub.client import DataHub
from connectors.datahub.history import read_history
from connectors.slack import Slack
from ledger import backlogs, chain, chores, history, outbox
from ledger.chores import Chore
from ledger.database import Database
from ledger.mirror import Mirror
from ledger.outbox import Address, Reply

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RecordKeeping:
    database: Database
    mirror: Mirror
    datahub: DataHub
    slack: Slack
    channel: str
    suspect_days: float
    clock: Callable[[], datetime]

    def run(self) -> None:
        work = {
            Chore.BACKFILL: self._backfill,
            Chore.MEMBERS: self._note_who_has_left,
            Chore.HEAD: self._publish_head,
        }
        with self.database.read() as connection:
            due = chores.due(connection, self.clock())
        for chore in due if self.mirror.snapshot().generation else ():
            try:
                work[chore]()
            except HeadwaterError as error:
                log.warning("Could not %s; it will be tried again. %s", chore, error)

    def _backfill(self) -> None:
        # What happened after the last sweep is for the next one to report.
        snapshot = self.mirror.snapshot()
        backlog = read_history(
            self.datahub, snapshot.graph, snapshot.swept_at or self.clock(), self.suspect_days
        )
        with self.database.write() as connection:
            backlogs.propose(connection, backlog, self.clock())
            chores.done(connection, Chore.BACKFILL, self.clock())

    def _note_who_has_left(self) -> None:
        people = self.slack.members(deactivated=True)
        with self.database.write() as connection:
            history.keep_who_has_left(
                connection, {key for p in people for key in (p.id, p.email.casefold()) if key}
            )
            chores.done(connection, Chore.MEMBERS, self.clock())
            outbox.refresh(connection, self.clock())

    def _publish_head(self) -> None:
        """A copy that the database's owner cannot rewrite. It is posted only after a decision."""
        with self.database.write() as connection:
            seq, head = chain.head(connection)
            if chain.has_decision_after(connection, chores.mark(connection, Chore.HEAD)):
                outbox.reply(
                    connection,
                    Reply(Address(self.channel), records.head(seq, head), lasting=True),
                    self.clock(),
                )
            chores.done(connection, Chore.HEAD, self.clock(), seq)
