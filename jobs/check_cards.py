"""Looks for cards that were deleted in Slack, by a person or by retention. Slack tells the bot of neither."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sqlalchemy import Connection

from analysis.findings import UNDECIDED, State
from blocks import kit
from connectors.slack.client import BusyError, RefusedError, Slack, SlackError
from ledger import lost_cards, outbox, routing
from ledger.database import Database
from ledger.outbox import Address, Reply
from ledger.routing import PostedCard

_AT_ONCE = 10  # For each of two rounds. A minute's runs then use less than half of Slack's rate limit.


def lose_card(connection: Connection, channel: str, ts: str, now: datetime, is_deleted: bool = True) -> None:
    """Forgets the card, and takes the buttons off the cards that outlive it in its thread."""
    moved = kit.notice(
        "This card went with its deploy’s card. If it still needs someone, it is in the channel again."
    )
    for in_thread in lost_cards.forget(connection, channel, ts, now, is_deleted):
        outbox.reply(connection, Reply(Address(channel, ts=in_thread), moved), now)


@dataclass
class _Round:
    """One pass over the cards in some states, a few at each run."""

    states: Sequence[State]
    rest: timedelta  # Between one pass and the next.
    after: int = 0
    ended_at: datetime | None = None


@dataclass
class CardCheck:
    database: Database
    slack: Slack
    clock: Callable[[], datetime]
    _rounds: Sequence[_Round] = field(
        default_factory=lambda: (
            _Round(UNDECIDED, timedelta(minutes=10)),
            _Round((*routing.UPHELD, *routing.TURNED_DOWN), timedelta(hours=6)),
        )
    )

    def run(self) -> None:
        now = self.clock()
        for round_ in self._rounds:
            if round_.ended_at is None or abs(now - round_.ended_at) >= round_.rest:
                with suppress(BusyError):
                    self._go_on(round_, now)

    def check_now(self, assets: Sequence[str], metric: str) -> None:
        """Checks the latest cards of some assets or of a metric, for a person who has asked about them."""
        cards = self.database.query(routing.latest_cards, assets, metric, _AT_ONCE)
        with suppress(SlackError):
            for card in filter(self._is_deleted, cards):
                with self.database.write() as connection:
                    lose_card(connection, card.channel, card.ts, self.clock())

    def _go_on(self, round_: _Round, now: datetime) -> None:
        cards = self.database.query(routing.cards_after, round_.states, round_.after, _AT_ONCE)
        for card in cards:
            if self._is_deleted(card):
                # The edit's refusal is what posts it again, so one wrong answer here cannot repeat a card.
                with self.database.write() as connection:
                    outbox.redraw(connection, card.finding_id, now)
            round_.after = card.finding_id
        if len(cards) < _AT_ONCE:
            round_.after, round_.ended_at = 0, now

    def _is_deleted(self, card: PostedCard) -> bool:
        try:
            return not self.slack.has_message(card.channel, card.ts)
        except RefusedError:
            return False  # The bot cannot read that channel, and so could not post there either.
