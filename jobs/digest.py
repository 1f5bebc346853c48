"""Once a day, in each channel: the low findings, what is still open, coverage, and the ledger's head."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from analysis.bundles import worst_first
from analysis.findings import Case
from analysis.routing import Unsent
from blocks import overview
from connectors.slack_channels import Channels
from ledger import chain, chores, mirror, outbox, routing
from ledger.chores import Chore
from ledger.database import Database
from ledger.outbox import Address, Reply


@dataclass(frozen=True)
class Digest:
    database: Database
    channels: Channels
    channel: str
    routes: Collection[str]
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
        with self.database.read() as connection:
            last = chores.last_done(connection, Chore.DIGEST)
        if last is None or last < latest:
            usable = {route for route in self.routes if not self.channels.obstacle(route)}
            with self.database.write() as connection:
                if last is None:
                    chores.done(connection, Chore.DIGEST, now)
                elif last == chores.last_done(connection, Chore.DIGEST):
                    self._post(connection, usable, now)

    def _post(self, connection: Connection, usable: Collection[str], now: datetime) -> None:
        def channel_of(case: Case) -> str:
            return case.channel if case.channel and case.channel in usable else self.channel

        for case in routing.held_for(connection, Unsent.DIGESTED):
            if now - case.finding.found_at > self.kept:
                routing.drop(connection, case, Unsent.DIGESTED, now)
        low, waiting = worst_first(routing.held_for(connection, Unsent.DIGEST)), routing.waiting(connection)
        for case in low:
            routing.hold(connection, case, Unsent.DIGESTED, channel_of(case), None, now)
        head, health = chain.head(connection), mirror.health(connection)
        channels = {channel_of(case) for case in (*low, *waiting)}
        # The head is a copy that the database's owner cannot rewrite, so each day with a decision has one.
        if chain.has_decision_after(connection, chores.mark(connection, Chore.DIGEST)):
            channels.add(self.channel)
        for channel in sorted(channels):
            own = ([c for c in cases if channel_of(c) == channel] for cases in (low, waiting))
            message = overview.digest(next(own), next(own), health, head, self.command)
            outbox.reply(connection, Reply(Address(channel), message, lasting=True), now)
        chores.done(connection, Chore.DIGEST, now, head[0])
