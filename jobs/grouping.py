"""Decides which of a channel's new findings share a card: those of one cause, and all that exceed its cap."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from analysis.catalog.catalog import Catalog
from analysis.findings.bundles import must_share_card
from analysis.findings.delivery import Routing, Unsent
from analysis.findings.finding import Case
from analysis.metrics.facts import MOVED_TOGETHER
from analysis.metrics.related import related_metrics
from analysis.restatements.facts import RESTATED_TOGETHER
from blocks import bundles
from ledger import outbox, routing
from ledger.database import Database
from ledger.features import episodes

CAP_PERIOD = timedelta(minutes=5)
_SLOWEST_STUDY = timedelta(hours=2)
# Metrics are read on their own schedules, so those of one move can come well apart.
_SLOWEST_METRIC = timedelta(hours=2)
_OVERFLOW, _AT_ONCE = "overflow", 10
# A shared card waits this long for the rest of its findings, which only a crash keeps from coming sooner.
_PART_PAUSE = timedelta(minutes=1)

Routed = tuple[Case, Routing]


@dataclass(frozen=True)
class _Placement:
    """Findings that go on one card: that of `bundle` if they join one, or else a new one."""

    group: str
    members: list[Routed]
    bundle: int | None = None
    is_alone: bool = False
    is_late: bool = False


@dataclass(frozen=True)
class CardGrouping:
    database: Database
    window: timedelta  # How long a group's card takes more findings. Zero turns grouping by cause off.
    max_cards: int  # In one channel within `CAP_PERIOD`. Zero sets no cap.

    def send(self, channel: str, routed: Sequence[Routed], catalog: Catalog, now: datetime) -> None:
        """Gives each finding, worst first, its card."""
        with self.database.read() as connection:
            spare = self.max_cards - routing.cards_since(connection, channel, now - CAP_PERIOD)
        overflow: list[Routed] = []
        for card in self._placements(channel, routed, catalog, now):
            if self.max_cards and card.group and not card.bundle and (spare := spare - 1) < 0:
                overflow += card.members
            elif card.is_alone:
                with self.database.write() as connection:
                    routing.send(connection, *card.members[0], card.group, None, now)
            else:
                self._join(card.bundle, card.group, card.members, now, card.is_late)
        if overflow:
            self._join(self._open_bundle(channel, _OVERFLOW, CAP_PERIOD, now), _OVERFLOW, overflow, now)

    def _placements(
        self, channel: str, routed: Sequence[Routed], catalog: Catalog, now: datetime
    ) -> Iterator[_Placement]:
        cards: dict[tuple[str, int | None], list[Routed]] = {}
        for case, route in routed:
            group = "" if case.held is Unsent.ASKED_FOR else case.facts.hints.group
            shares = group and (self.window or must_share_card(case.finding))
            cards.setdefault((group, None if shares else case.id), []).append((case, route))
        for (group, alone), members in cards.items():
            if alone:
                yield _Placement(group, members, is_alone=True)
            elif group in (MOVED_TOGETHER, RESTATED_TOGETHER):
                yield from self._by_lineage(channel, group, members, catalog, now)
            elif bundle := self._open_bundle(channel, group, self.window, now):
                yield _Placement(group, members, bundle)
            else:
                cause = self._card_of_cause(channel, members, now)
                yield _Placement(group, members, cause, is_late=cause is not None)

    def _by_lineage(
        self, channel: str, group: str, routed: Sequence[Routed], catalog: Catalog, now: datetime
    ) -> Iterator[_Placement]:
        """Places metrics with those that moved at the same time, downstream of the same table."""
        by_id = {case.id: (case, route) for case, route in routed}
        posted = self.database.query(
            episodes.on_recent_cards, channel, group, now - max(self.window, _SLOWEST_METRIC)
        )
        for card in related_metrics(posted, [case for case, _ in routed], catalog):
            members, last = [by_id[case.id] for case in card.new], card.posted[-1] if card.posted else None
            is_late = last is not None and now - last.finding.found_at > self.window
            yield _Placement(group, members, last.bundle if last else None, is_late=is_late)

    def _card_of_cause(self, channel: str, members: Sequence[Routed], now: datetime) -> int | None:
        """Finds the earlier card that these findings join, if all are slow studies of the model on it."""
        worst = members[0][0].finding
        if not all(case.facts.hints.is_slow and case.finding.subject == worst.subject for case, _ in members):
            return None
        return self.database.query(routing.bundle_on_subject, channel, worst, now - _SLOWEST_STUDY)

    def _open_bundle(self, channel: str, group: str, window: timedelta, now: datetime) -> int | None:
        return self.database.query(routing.open_bundle, channel, group, window, now)

    def _join(
        self, bundle: int | None, group: str, routed: Sequence[Routed], now: datetime, is_late: bool = False
    ) -> None:
        """Puts the findings on that shared card, or on a new one, in short transactions."""
        with self.database.read() as connection:
            earlier, joined = routing.of_bundle(connection, bundle) if bundle else [], []
        # An edit notifies nobody, so the thread tells those for whom the card is now another matter.
        posted = next((case for case in earlier if case.ts), None)
        everyone = [replace(case, routing=route) for case, route in routed]
        note = bundles.joined(earlier, everyone, is_late) if posted else None
        for start in range(0, len(routed), _AT_ONCE):
            with self.database.write() as connection:
                for case, route in routed[start : start + _AT_ONCE]:
                    if routing.send(connection, case, route, group, bundle or case.id, now):
                        bundle = bundle or case.id
                        joined.append(replace(case, routing=route))
                is_last = start + _AT_ONCE >= len(routed)
                if bundle and joined:
                    outbox.redraw(connection, bundle, now if is_last else now + _PART_PAUSE)
                if posted and is_last and len(joined) < len(everyone):
                    note = bundles.joined(earlier, joined, is_late)
                if posted and is_last and note:
                    outbox.tell_thread(connection, posted, note, now)
