"""Forgets a card that Slack has deleted or will no longer edit, and has it posted again when it is needed."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, update

from analysis.findings.delivery import Routing, Unsent
from analysis.findings.finding import Case
from ledger import outbox
from ledger.codec import encode
from ledger.findings import cases_where
from ledger.tables import findings

SAME_CHANNEL = "the channel of its first card"


def forget(
    connection: Connection, channel: str, ts: str, now: datetime, is_deleted: bool = True
) -> list[str]:
    """Returns the messages in its thread that were cards, and no longer are.

    A deleted card is posted again only if one of its findings still needs someone. One that cannot be edited
    always is, since it stays in Slack with its old buttons.
    """
    lost = (findings.c.channel == channel) & ((findings.c.ts == ts) | (findings.c.thread_ts == ts))
    cases = cases_where(connection, lost)
    if not cases:
        return []
    first = cases[0]
    if len(cases) == 1 and first.thread_ts not in (None, ts):
        # A finding's own card, in the thread of its deploy's. That one still shows it.
        folds = is_deleted and not first.needs_card
        folded = {"ts": first.thread_ts, "thread_ts": None} if folds else {"ts": None}
        connection.execute(update(findings).where(findings.c.id == first.id).values(url=None, **folded))
        outbox.redraw(connection, first.id, now)
        return []
    sharing = cases_where(connection, findings.c.bundle == first.bundle) if first.bundle else cases
    is_needed = not is_deleted or any(case.needs_card for case in sharing)
    held = {} if is_needed else {"held": Unsent.CARD_DELETED.name, "route_at": None}
    for case in cases:
        # The settings may name another channel by now, with other readers.
        routing = replace(case.routing or Routing(channel, ""), channel=channel, rule=SAME_CHANNEL)
        unposted = {"ts": None, "thread_ts": None, "url": None, "routing": encode(routing), **held}
        connection.execute(update(findings).where(findings.c.id == case.id).values(unposted))
    if is_needed:
        outbox.redraw(connection, first.id, now)
    return [case.ts for case in cases if case.ts and case.thread_ts == ts]


def restore(connection: Connection, seen: Case, now: datetime) -> None:
    """Has a deleted card posted again, with all the findings that shared it."""
    sharing = findings.c.bundle == seen.bundle if seen.bundle else findings.c.id == seen.id
    deleted = update(findings).where(sharing, findings.c.held == Unsent.CARD_DELETED.name)
    if connection.execute(deleted.values(held=None)).rowcount:
        outbox.redraw(connection, seen.id, now)


def follow_up(connection: Connection, case: Case, message: dict[str, Any], now: datetime) -> None:
    """Replies in the card's thread. A deleted card is brought back, and the reply goes in the channel."""
    if case.held is Unsent.CARD_DELETED:
        outbox.tell_channel(connection, case.channel or "", message, now, quotes_findings=True)
        restore(connection, case, now)
    else:
        outbox.tell_thread(connection, case, message, now)
