"""Once a day, in each channel: the low findings, what is still open, coverage, and the ledger's head."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from analysis.findings.bundles import worst_first
from analysis.findings.delivery import Unsent
from analysis.findings.overview import Health
from blocks.answers import overview
from connectors.slack.channels import Channels
from ledger import chain, checkpoints, mirror, outbox, routing
from ledger.checkpoints import PeriodicTask
from ledger.database import Database
from ledger.privacy import Privacy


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
        if last is None or last < latest:
            destinations = self._destinations() if last else {}
            health = self.database.query(mirror.health)
            screened = {to: self.privacy.for_channel(to).health(health) for to in destinations.values()}
            with self.database.write() as connection:
                if last is None:
                    checkpoints.done(connection, PeriodicTask.DIGEST, now)
                elif last == checkpoints.last_done(connection, PeriodicTask.DIGEST):
                    self._post(connection, destinations, screened, now)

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

    def _post(
        self,
        connection: Connection,
        destinations: Mapping[str | None, str],
        health: Mapping[str, Health],
        now: datetime,
    ) -> None:
        for case in routing.held_for(connection, Unsent.DIGESTED):
            if now - case.finding.found_at > self.kept:
                routing.drop(connection, case, Unsent.DIGESTED, now)
        held = worst_first(routing.held_for(connection, Unsent.DIGEST))
        low = [case for case in held if case.channel in destinations]
        waiting = [case for case in routing.waiting(connection) if case.channel in destinations]
        for case in low:
            routing.hold(connection, case, Unsent.DIGESTED, destinations[case.channel], None, now)
        head = chain.head(connection)
        channels = {destinations[case.channel] for case in (*low, *waiting)}
        # The head is a copy that the database's owner cannot rewrite, so each day with a decision has one.
        if chain.has_decision_after(connection, checkpoints.reached(connection, PeriodicTask.DIGEST)):
            channels.add(self.channel)
        for channel in sorted(channels):
            here = ([c for c in cases if destinations[c.channel] == channel] for cases in (low, waiting))
            message = overview.digest(next(here), next(here), health[channel], head, self.command)
            outbox.tell_channel(connection, channel, message, now, quotes_findings=True)
        checkpoints.done(connection, PeriodicTask.DIGEST, now, head[0])
