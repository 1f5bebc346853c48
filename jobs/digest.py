"""Once a day, in each channel: the low findings, what is still open, coverage, and the ledger's head."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from analysis.bundles import worst_first
from analysis.routing import Unsent
from blocks import overview
from ledger import chain, chores, mirror, outbox, routing
from ledger.chores import Chore
from ledger.database import Database
from ledger.outbox import Address, Reply


@dataclass(frozen=True)
class Digest:
    database: Database
    channel: str
    at: time
    timezone: str
    kept: timedelta  # How long a low finding stays open for someone to ask for its card.
    command: str
    clock: Callable[[], datetime]

    def run(self) -> None:
        now = self.clock()
        local = now.astimezone(ZoneInfo(self.timezone))
        today = datetime.combine(local.date(), self.at, local.tzinfo)
        latest = today if today <= local else today - timedelta(days=1)
        with self.database.write() as connection:
            chain.lock(connection)
            last = chores.last_done(connection, Chore.DIGEST)
            if last is None:
                chores.done(connection, Chore.DIGEST, now)
            elif last < latest:
                self._post(connection, now)

    def _post(self, connection: Connection, now: datetime) -> None:
        for case in routing.held_for(connection, Unsent.DIGESTED):
            if now - case.finding.found_at > self.kept:
                routing.drop(connection, case, Unsent.DIGESTED, now)
        low, waiting = worst_first(routing.held_for(connection, Unsent.DIGEST)), routing.waiting(connection)
        for case in low:
            routing.hold(connection, case, Unsent.DIGESTED, case.channel or self.channel, None, now)
        head, health = chain.head(connection), mirror.health(connection)
        channels = {case.channel or self.channel for case in (*low, *waiting)}
        # The head is a copy that the database's owner cannot rewrite, so each day with a decision has one.
        if chain.has_decision_after(connection, chores.mark(connection, Chore.DIGEST)):
            channels.add(self.channel)
        for channel in sorted(channels):
            own = ([c for c in cases if (c.channel or self.channel) == channel] for cases in (low, waiting))
            message = overview.digest(next(own), next(own), health, head, self.command)
            outbox.reply(connection, Reply(Address(channel), message, lasting=True), now)
        chores.done(connection, Chore.DIGEST, now, head[0])
