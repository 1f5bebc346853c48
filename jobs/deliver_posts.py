"""Delivers the outbox's Slack lane: cards, their updates, and replies."""

import logging
from base64 import b64decode
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial
from itertools import chain
from typing import TypeVar

from sqlalchemy import Connection

from analysis.findings import WriteState
from analysis.findings.bundles import worst_first
from analysis.findings.delivery import Unsent
from analysis.findings.finding import Case
from analysis.findings.plans import fingerprint
from analysis.findings.router import DEFAULT_RULE
from blocks import bundles
from blocks.frame import Cards
from blocks.links import Links
from connectors.slack.channels import Channels
from connectors.slack.client import BusyError, Message, OutcomeUnknownError, RefusedError, Slack, SlackError
from jobs.check_cards import lose_card
from ledger import findings, leases, lost_cards, outbox, routing
from ledger.database import Database
from ledger.leases import LeaseLostError
from ledger.outbox import Address, Lane, OutboxItem, Reply
from ledger.privacy import Privacy
from ledger.queues import backoff

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_BAD_BLOCKS = {"invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long"}
_DELETED = "message_not_found"
_CARD_LOST = {_DELETED, "cant_update_message", "edit_window_closed"}
_BEYOND_REPAIR = {"block_mismatch", *_BAD_BLOCKS}
_REPLY_LIFE = timedelta(minutes=30)
_HISTORY_LAG = timedelta(seconds=5)
_BUSY_BUNDLE = timedelta(seconds=5)
_LONGEST_PAUSE_SECONDS = 3600


class _CardLostError(Exception):
    def __init__(self, channel: str, ts: str, is_deleted: bool) -> None:
        self.channel, self.ts, self.is_deleted = channel, ts, is_deleted


@dataclass
class PostDelivery:
    database: Database
    slack: Slack
    channels: Channels
    privacy: Privacy
    channel: str
    links: Links
    cards: Cards
    clock: Callable[[], datetime]
    _paused_until: dict[str, datetime] = field(default_factory=dict)

    def run(self) -> None:
        while True:
            with self.database.read() as connection:
                item = outbox.next_due(connection, Lane.SLACK, self.clock())
                if item is None or not leases.may_go_on(connection):
                    return
            try:
                if item.reply:
                    self._reply(item, item.reply)
                else:
                    self._redraw(item)
            except LeaseLostError:
                raise
            except Exception as error:
                self._put_off(item, error)

    def _redraw(self, item: OutboxItem) -> None:
        with self.database.read() as connection:
            case = findings.by_id(connection, item.finding_id or 0)
            sharing = routing.of_bundle(connection, case.id) if case and case.bundle == case.id else []
            settled = outbox.waiting(connection, Lane.SLACK, item.finding_id or 0)
        lost_chart, lost_card = None, None
        if case and case.held is not Unsent.CARD_DELETED:
            try:
                if sharing:
                    lost_chart = self._show_bundle(item, sharing)
                if case.thread_ts or not case.bundle:
                    lost_chart = self._show_single(item, case) or lost_chart
            except _CardLostError as lost:
                lost_card = lost
        with self.database.write() as connection:
            self._yield_card(connection, item)
            for item_id in settled:
                outbox.finish(connection, item_id)
            if lost_card:
                lose_card(connection, lost_card.channel, lost_card.ts, self.clock(), lost_card.is_deleted)
            elif lost_chart:
                findings.chart_refused(connection, lost_chart.id, self.clock())
            elif case and case.held is Unsent.CARD_DELETED and any(c.needs_card for c in sharing or [case]):
                lost_cards.restore(connection, case, self.clock())

    def _show_single(self, item: OutboxItem, case: Case) -> Case | None:
        """Posts or edits a finding's own card. Returns the finding if it had to go without its chart."""
        to = self._address(case)
        case = self.privacy.for_channel(to.channel).card(case)
        drawn = (self.cards.message(form) for form in _with_and_without_chart(case))
        return case if self._show_best(item, to, case.ts, [case], drawn) and case.chart else None

    def _yield_card(self, connection: Connection, item: OutboxItem) -> None:
        """Has the card drawn again if the lease is lost, since this edit may land after the next worker's."""
        if item.finding_id and leases.is_lost(connection):
            outbox.redraw(connection, item.finding_id, self.clock())

    def _show_bundle(self, item: OutboxItem, sharing: Sequence[Case]) -> Case | None:
        """Posts or edits a shared card. Returns its worst finding if that had to go without its chart."""
        first, now = sharing[0], self.clock()
        # Hundreds of writes landing one by one would use up the rate limit that all cards share.
        if len(sharing) > 1 and any(w.state is WriteState.PENDING for case in sharing for w in case.writes):
            method = f"redraw {first.id}"
            self._unless_paused(method, lambda: None)
            self._paused_until[method] = now + _BUSY_BUNDLE
        lead, *rest = ranked = worst_first(sharing)
        folded = [case for case in ranked if not case.thread_ts]
        to, ts = Address(self._address(first).channel), first.thread_ts or first.ts
        lead = self.privacy.for_channel(to.channel).card(lead)
        drawn = (
            bundles.message(self.cards, [form, *rest], self.links) for form in _with_and_without_chart(lead)
        )
        joined = [case.id for case in folded if ts and not case.ts]
        refused = self._show_best(item, to, ts, folded or sharing, drawn)
        if ts and joined:
            url = next((case.url for case in folded if case.url), None)
            with self.database.write() as connection:
                routing.place(connection, joined, first.channel or "", ts, url, now)
        return lead if refused and lead.chart else None

    def _show_best(
        self, item: OutboxItem, to: Address, ts: str | None, cases: Sequence[Case], forms: Iterable[Message]
    ) -> int:
        """Falls back from form to form, then to a plain card. Returns how many Slack refused."""
        refused = 0
        # Slack lets only rich text replace rich text.
        plain_edit = [self.cards.plainest(cases[0], len(cases), as_rich_text=True)] if ts else []
        for form in chain(forms, plain_edit):
            try:
                self._show(item, to, ts, cases, form)
            except RefusedError as error:
                if error.code not in _BAD_BLOCKS:
                    raise
                refused += 1
            else:
                return refused
        log.warning("Slack refused the blocks of finding %d; sending a plain card.", cases[0].id)
        self._show(item, to, ts, cases, self.cards.plainest(cases[0], len(cases)))
        return refused

    def _show(
        self, item: OutboxItem, to: Address, ts: str | None, cases: Sequence[Case], card: Message
    ) -> None:
        channel = to.channel or ""
        self.channels.require(channel)
        if not ts:
            channel, ts = self._post_once(item, to, card)
            url = self._permalink(channel, ts)
            with self.database.write() as connection:
                routing.place(connection, (case.id for case in cases), channel, ts, url, self.clock())
            if not item.tried_at:
                return  # Otherwise it may be an earlier attempt's card, drawn from older state.
        elif cases[0].ts and not cases[0].url and (url := self._permalink(channel, ts)):
            with self.database.write() as connection:
                findings.keep_url(connection, channel, ts, url)
        self._unless_paused("update", lambda: self._edit(channel, ts, card))

    def _edit(self, channel: str, ts: str, card: Message) -> None:
        try:
            self.slack.update(channel, ts, card)
        except RefusedError as error:
            if error.code in _CARD_LOST:
                raise _CardLostError(channel, ts, error.code == _DELETED) from None
            if error.code != "block_mismatch":
                raise
            self.slack.remove_blocks(channel, ts, card["text"])
            self.slack.update(channel, ts, card)

    def _permalink(self, channel: str, ts: str) -> str | None:
        with suppress(SlackError):
            return self.slack.permalink(channel, ts)
        return None

    def _address(self, case: Case) -> Address:
        if case.ts or case.thread_ts:
            return Address(case.channel, case.thread_ts)
        if case.finding.thread_of:
            parent = self.database.query(findings.by_id, case.finding.thread_of)
            if parent and parent.ts:
                return Address(parent.channel, parent.thread_ts or parent.ts)
        # The setting may have been corrected since the card was routed.
        is_default = case.routing is None or case.routing.rule.startswith(DEFAULT_RULE)
        if is_default or not case.channel:
            return Address(self.channel)
        is_closed = self.channels.obstacle(case.channel) and self.channels.is_public(case.channel)
        return Address(self.channel if is_closed else case.channel)

    def _reply(self, item: OutboxItem, reply: Reply) -> None:
        to = reply.to
        if to.channel:
            self.channels.require(to.channel)
        elif to.user:
            to = Address(self.slack.direct_channel(to.user))
        if file := reply.file:
            self.slack.upload(to.channel, file.name, file.title, b64decode(file.base64), to.thread_ts)
        elif to.channel and to.ts:
            self.slack.update(to.channel, to.ts, reply.message)
        elif to.home:
            self.slack.publish_home(to.home, reply.message)
        elif to.view_id:
            self.slack.update_view(to.view_id, reply.message)
        elif to.response_url:
            self.slack.respond(to.response_url, reply.message, to.replace)
        else:
            self._post_once(item, to, reply.message)
        with self.database.write() as connection:
            outbox.finish(connection, item.id)

    def _post_once(self, item: OutboxItem, to: Address, message: Message) -> tuple[str, str]:
        """Posts a message. After an unknown outcome it searches first, as Slack has no idempotency key."""
        channel, marker = to.channel or "", f"headwater-{fingerprint([item.id, item.created_at])[:24]}"
        if item.tried_at:
            search = partial(self.slack.find, channel, marker, item.tried_at, to.thread_ts)
            if ts := self._unless_paused("find", search):
                return channel, ts
        with self.database.write() as connection:
            now = self.clock()
            if leases.is_lost(connection) or not outbox.begin_post(connection, item, now, now + _HISTORY_LAG):
                raise LeaseLostError
        try:
            return self._unless_paused(
                f"post {channel}", lambda: self.slack.post(channel, message, marker, to.thread_ts)
            )
        except (RefusedError, BusyError):
            with self.database.write() as connection:
                outbox.cancel_post(connection, item)
            raise

    def _unless_paused(self, method: str, call: Callable[[], Result]) -> Result:
        """Makes the call, unless its method is waiting out a rate limit that another item met."""
        now = self.clock()
        wait = (self._paused_until.get(method, now) - now).total_seconds()
        # A longer pause than Slack ever asks for was set by a clock that was ahead.
        if 0 < wait <= _LONGEST_PAUSE_SECONDS:
            raise BusyError(wait)
        try:
            return call()
        except BusyError as error:
            self._paused_until[method] = self.clock() + timedelta(seconds=error.retry_after)
            raise

    def _put_off(self, item: OutboxItem, error: Exception) -> None:
        now, wait = self.clock(), backoff(item.attempts)
        if isinstance(error, BusyError):
            wait = timedelta(seconds=max(error.retry_after, 0.1))
        else:
            log.warning(
                "A Slack message was not delivered. %s", error, exc_info=not isinstance(error, SlackError)
            )
        if isinstance(error, OutcomeUnknownError):
            wait = max(wait, _HISTORY_LAG)
        # A card waits for as long as it takes someone to invite the bot; an answer goes stale.
        perishable = item.reply is not None and not item.reply.lasting
        hopeless = isinstance(error, RefusedError) and (perishable or error.code in _BEYOND_REPAIR)
        with self.database.write() as connection:
            self._yield_card(connection, item)
            if hopeless or (perishable and now - item.created_at > _REPLY_LIFE):
                outbox.finish(connection, item.id, str(error))
            else:
                outbox.postpone(connection, item, str(error), now + wait)


def _with_and_without_chart(case: Case) -> list[Case]:
    return [case, replace(case, chart=None)] if case.chart else [case]
