"""Takes each new finding through fixed stages: scope, snoozes, the digest, its channel, and grouping."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache

from sqlalchemy import Connection

from analysis.catalog.catalog import Catalog
from analysis.findings import Severity, State
from analysis.findings.bundles import worst_first
from analysis.findings.delivery import Routing, Snooze, Unsent
from analysis.findings.finding import Case
from analysis.findings.router import DEFAULT_RULE, Directory, Router
from analysis.findings.scope import Scope
from analysis.findings.traits import Traits, covering, traits_of
from connectors.slack.channels import Channels
from connectors.slack.client import SHARED, RefusedError, SlackError
from jobs.grouping import CardGrouping
from jobs.notices import tell_of_held_cards
from jobs.reminders import end_snoozes, notice_snoozes, remind, show_snoozes
from ledger import bursts, directory, findings, routing, snoozes
from ledger.database import Database
from ledger.mirror import Mirror, Snapshot
from ledger.privacy import Privacy

log = logging.getLogger(__name__)

_SLACK_PAUSE, _SCOPE_PAUSE = timedelta(seconds=10), timedelta(hours=1)
_CLOSED_PAUSE, _SLACK_PATIENCE = timedelta(minutes=1), timedelta(minutes=10)
_UNKNOWN_ROUTE = (
    "A metric’s alert may belong there, but its asset is not in the catalog. Correct the metric’s `asset`, "
    "or have an approver post it there from `unposted`."
)
_AT_ONCE = 10


@dataclass(frozen=True)
class QuietOptions:
    remind: timedelta
    digest_from: Severity | None


@dataclass(frozen=True)
class _Held:
    why: Unsent
    channel: str = ""
    until: datetime | None = None
    for_good: bool = False
    cause: str = ""  # For the notice, if someone has to act before it can be posted.


@dataclass(frozen=True)
class Dispatch:
    database: Database
    mirror: Mirror
    router: Router
    scope: Scope
    options: QuietOptions
    grouping: CardGrouping
    channels: Channels
    privacy: Privacy
    copy_directory: Callable[[], None]
    clock: Callable[[], datetime]

    def run(self) -> None:
        now = self.clock()
        end_snoozes(self.database, self.mirror, now)
        notice_snoozes(self.database, now)
        with self.database.read() as connection:
            cases = [] if bursts.is_releasing(connection, now) else routing.due(connection, now)
        if not cases:
            return
        snapshot = self.mirror.snapshot()
        catalog = snapshot.catalog
        if snapshot.damage.lost:
            # Scope and routes are read from the catalog, so all but a metric's alert waits for the rebuild.
            cases = [case for case in cases if case.facts.hints.series]
            if not cases:
                return
        if held := [case for case in cases if case.held]:
            # A notice about the whole catalog comes before what is found in it.
            in_order = sorted(
                worst_first(held), key=lambda c: bool(c.finding.subject) or c.state is not State.NOTICE
            )
            self._route(in_order, snapshot, now)
        posted = [case for case in cases if not case.held]
        try:
            show_snoozes(self.privacy, posted, catalog, now)
        except SlackError:
            return  # They stay due until Slack says who can read their channels.
        remind(self.database, posted, catalog, self.options.remind, now)

    def _route(self, cases: Sequence[Case], snapshot: Snapshot, now: datetime) -> None:
        with suppress(SlackError):  # Its own job tells of that. A card does not wait for its mentions.
            self.copy_directory()
        with self.database.read() as connection:
            people, muted = directory.load(connection), snoozes.standing(connection)
        obstacle, is_public = cache(self._obstacle), cache(self._is_public)
        fates = [self._fate(case, snapshot, people, muted, obstacle, is_public, now) for case in cases]
        routed: dict[str, list[tuple[Case, Routing]]] = {}
        unsent: list[tuple[Case, _Held | None]] = []
        for case, fate in zip(cases, fates, strict=True):
            if isinstance(fate, Routing):
                routed.setdefault(fate.channel, []).append((case, fate))
            else:
                unsent.append((case, fate))
        # In short transactions, since a click waits for the one that is under way.
        for part in bursts.in_parts(unsent, _AT_ONCE):
            with self.database.write() as connection:
                for case, held in part:
                    _settle(connection, case, held, now)
        for channel, found in routed.items():
            self.grouping.send(channel, found, snapshot.catalog, now)
        causes = {fate.channel: fate.cause for fate in fates if isinstance(fate, _Held) and fate.cause}
        tell_of_held_cards(self.database, causes, self.router.channel, now)

    def _obstacle(self, channel: str) -> str | None:
        """Returns why the bot cannot post there, "" if it can, or None if Slack cannot say just now."""
        try:
            return self.channels.obstacle(channel)
        except SlackError as error:
            log.warning("New findings wait, since their channel cannot be checked. %s", error)
            return None

    def _is_public(self, channel: str) -> bool | None:
        """Whether the channel is public, or None if Slack cannot say just now."""
        with suppress(SlackError):
            return self.channels.is_public(channel)
        return None

    def _fate(
        self,
        case: Case,
        snapshot: Snapshot,
        people: Directory,
        muted: Sequence[Snooze],
        obstacle: Callable[[str], str | None],
        is_public: Callable[[str], bool | None],
        now: datetime,
    ) -> Routing | _Held | None:
        """Decides where the finding goes, or why it waits. None if it was withdrawn, or its card deleted."""
        if case.state is State.WITHDRAWN or case.held is Unsent.CARD_DELETED:
            return None
        catalog = snapshot.catalog
        finding, traits, main = case.finding, traits_of(case.finding, catalog), self.router.channel
        calls = finding.is_alarm or finding.facts.hints.mentions_owners
        route = self._beside_parent(case) or self.router.route(traits, catalog, people, calls)
        # Only from a public channel: the main one has readers whom a private one keeps out.
        if route.channel != main and obstacle(route.channel) and is_public(route.channel):
            rule = f"{DEFAULT_RULE}, since {route.rule} met {obstacle(route.channel)}"
            route = replace(route, channel=main, rule=rule)
        private = self._unknown_private_route(case, traits, snapshot, is_public)
        if private and case.held is Unsent.ASKED_FOR and is_public(private) is not None:
            route, private = replace(route, channel=private, rule="a route that its asset may fit"), None
        may_be_quiet = finding.is_alarm and case.held is not Unsent.ASKED_FOR
        if may_be_quiet and (held := self._quieted(case, traits, catalog, muted, now)):
            return replace(held, channel=private or route.channel)
        if private:
            return _Held(Unsent.ROUTE_UNKNOWN, private, now + _CLOSED_PAUSE, cause=_UNKNOWN_ROUTE)
        held = self._held_by_channel(case, route.channel, obstacle(route.channel), now)
        return held or replace(route, is_private=not is_public(route.channel))

    def _unknown_private_route(
        self, case: Case, traits: Traits, snapshot: Snapshot, is_public: Callable[[str], bool | None]
    ) -> str | None:
        """Returns a private channel that may be a metric's, if the catalog cannot place its asset."""
        if not case.facts.hints.series:
            return None
        if case.finding.subject in snapshot.graph and not snapshot.damage.lost:
            return None
        channels = (
            channel for channel in self.router.channels_by_asset(traits) if channel != self.router.channel
        )
        return next((channel for channel in channels if not is_public(channel)), None)

    def _held_by_channel(self, case: Case, channel: str, obstacle: str | None, now: datetime) -> _Held | None:
        """Holds a card that its channel cannot take. One for the main channel waits in the outbox instead."""
        if obstacle is None:
            if now - case.finding.found_at < _SLACK_PATIENCE or case.held is not Unsent.QUEUED:
                return _Held(case.held or Unsent.QUEUED, channel, now + _SLACK_PAUSE)
            cause = "Slack does not say whether the bot may post there."
            return _Held(Unsent.CLOSED_CHANNEL, channel, now + _CLOSED_PAUSE, cause=cause)
        if obstacle == SHARED or (obstacle and channel != self.router.channel):
            why = Unsent.SHARED_CHANNEL if obstacle == SHARED else Unsent.CLOSED_CHANNEL
            return _Held(why, channel, now + _CLOSED_PAUSE, cause=str(RefusedError(obstacle)))
        return None

    def _quieted(
        self, case: Case, traits: Traits, catalog: Catalog, muted: Sequence[Snooze], now: datetime
    ) -> _Held | None:
        hints, low = case.facts.hints, self.options.digest_from
        # No scope takes back a metric, which is declared by name, or an alarm about no one asset.
        assets = () if hints.series else traits.assets
        if assets and not any(self.scope.holds(catalog, urn, traits.domains) for urn in assets):
            # A change is over. A restricted attribute or a leak is still there when the scope widens.
            return _Held(Unsent.OUT_OF_SCOPE, until=now + _SCOPE_PAUSE, for_good=bool(hints.changes))
        if snooze := covering(muted, case.id, traits, now):
            return _Held(Unsent.SNOOZED, until=snooze.ends_at)
        if hints.has_recovered and case.held is Unsent.SNOOZED:
            return _Held(Unsent.RECOVERED_IN_SILENCE, for_good=True)
        if low and traits.severity.rank >= low.rank:
            return _Held(Unsent.DIGESTED if case.held is Unsent.DIGESTED else Unsent.DIGEST)
        return None

    def _beside_parent(self, case: Case) -> Routing | None:
        if not (number := case.facts.hints.parent or case.finding.thread_of):
            return None
        parent = self.database.query(findings.by_id, number)
        route = parent.routing if parent else None
        return route and Routing(route.channel, f"the channel of finding {number}", owners=route.owners)


def _settle(connection: Connection, case: Case, fate: _Held | None, now: datetime) -> None:
    if fate is None:
        routing.look_again(connection, case, None)
    elif fate.for_good:
        routing.drop(connection, case, fate.why, now)
    else:
        routing.hold(connection, case, fate.why, fate.channel, fate.until, now)
