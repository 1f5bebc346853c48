"""Once a day, in each channel: the low findings, what is still open, coverage, and the ledger's head."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from sqlalchemy import Connection, select

from analysis.findings import State
from analysis.findings.bundles import worst_first
from analysis.findings.delivery import Unsent
from analysis.findings.finding import Case
from blocks.answers import overview
from connectors.slack.channels import Channels
from ledger import chain, checkpoints, mirror, outbox, routing, tables
from ledger.bursts import in_parts
from ledger.checkpoints import PeriodicTask
from ledger.database import Database
from ledger.privacy import Privacy

_AT_ONCE = 10


@dataclass(frozen=True)
class Digest:
    database: Database
    channels: Channels
    privacy: Privacy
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
        last = self.database.query(checkpoints.last_done, PeriodicTask.DIGEST)
        if last is None:
            with self.database.write() as connection:
                checkpoints.done(connection, PeriodicTask.DIGEST, now)
        elif last < latest:
            self._post(self._destinations(), last, now)

    def _destinations(self) -> dict[str | None, str]:
        """Where each channel's digest goes. A private channel that the bot cannot post in gets none."""
        with self.database.read() as connection:
            used = routing.channels_in_use(connection) - {self.channel}
        destinations: dict[str | None, str] = {self.channel: self.channel}
        for channel in used:
            if not self.channels.obstacle(channel):
                destinations[channel] = channel
            elif self.channels.is_public(channel):
                destinations[channel] = self.channel
        return destinations

    def _post(self, destinations: Mapping[str | None, str], last: datetime, now: datetime) -> None:
        """Marks findings as told only after the digest is queued, so a crash repeats some and loses none."""
        health = self.database.query(mirror.health)
        screened = {to: self.privacy.for_channel(to).health(health) for to in destinations.values()}
        told = self.database.query(routing.held_for, Unsent.DIGESTED)
        for old in in_parts([case for case in told if now - case.finding.found_at > self.kept], _AT_ONCE):
            with self.database.write() as connection:
                for case in _still_held(connection, old, Unsent.DIGESTED):
                    routing.drop(connection, case, Unsent.DIGESTED, now)
        with self.database.read() as connection:
            held, waiting = routing.held_for(connection, Unsent.DIGEST), routing.waiting(connection)
        low = [case for case in worst_first(held) if case.channel in destinations]
        waiting = [case for case in waiting if case.channel in destinations]
        with self.database.read() as connection:
            head, reached = chain.head(connection), checkpoints.reached(connection, PeriodicTask.DIGEST)
            # The database's owner cannot rewrite a posted head, so each day with a decision has one.
            channels = {self.channel} if chain.has_decision_after(connection, reached) else set()
        messages = {}
        for channel in sorted(channels | {destinations[case.channel] for case in (*low, *waiting)}):
            here = ([c for c in cases if destinations[c.channel] == channel] for cases in (low, waiting))
            messages[channel] = overview.digest(next(here), next(here), screened[channel], head, self.command)
        with self.database.write() as connection:
            if last != checkpoints.last_done(connection, PeriodicTask.DIGEST):
                return
            for channel, message in messages.items():
                outbox.tell_channel(connection, channel, message, now, quotes_findings=True)
            checkpoints.done(connection, PeriodicTask.DIGEST, now, head[0])
        for part in in_parts(low, _AT_ONCE):
            with self.database.write() as connection:
                for case in _still_held(connection, part, Unsent.DIGEST):
                    routing.hold(connection, case, Unsent.DIGESTED, destinations[case.channel], None, now)


def _still_held(connection: Connection, cases: Sequence[Case], why: Unsent) -> list[Case]:
    """Leaves out those that have been decided, asked for or revised since they were read."""
    row = tables.findings.c
    is_held = (row.held == why.name) & (row.state == State.OPEN) & row.route_at.is_(None)
    held = set(connection.scalars(select(row.id).where(row.id.in_([case.id for case in cases]), is_held)))
    return [case for case in cases if case.id in held]
