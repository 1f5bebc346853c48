"""What Slack has not taken, and the notices that are addressed to a channel that is no longer in use."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from sqlalchemy import Connection, select, update

from analysis.findings.delivery import Unsent
from analysis.findings.router import DEFAULT_RULE
from ledger import findings, tables
from ledger.codec import decode, encode
from ledger.lost_cards import SAME_CHANNEL
from ledger.outbox import Address, Lane, Reply, finish, waiting
from ledger.queues import Progress
from ledger.tables import outbox

_REFUSED_FOR, _WAITED_FOR = timedelta(minutes=5), timedelta(hours=1)
_PENDING = (outbox.c.lane == Lane.SLACK) & (outbox.c.state == Progress.PENDING)
_REPLIES = select(outbox.c.id, outbox.c.payload, outbox.c.error).where(
    _PENDING, outbox.c.finding_id.is_(None)
)


@dataclass(frozen=True, slots=True)
class StuckPost:
    queued_at: datetime
    channel: str | None  # None for a card that goes to the main channel, whichever that is by then.
    error: str  # Of its last attempt.


def oldest(connection: Connection, now: datetime) -> StuckPost | None:
    """The oldest overdue message. One that only waits its turn is given longer."""
    has_failed = outbox.c.error.not_like("Slack asks to wait%") & (outbox.c.created_at < now - _REFUSED_FOR)
    overdue = select(outbox).where(_PENDING, has_failed | (outbox.c.created_at < now - _WAITED_FOR))
    row = connection.execute(overdue.order_by(outbox.c.created_at, outbox.c.id).limit(1)).first()
    if row is None:
        return None
    if case := row.finding_id and findings.by_id(connection, row.finding_id):
        is_default = case.routing is None or case.routing.rule.startswith(DEFAULT_RULE)
        channel = None if is_default and not (case.ts or case.thread_ts) else case.channel
    else:
        reply = decode(Reply | None, row.payload)
        channel = (reply and reply.to.channel) or ""
    return StuckPost(row.created_at, channel, row.error or "")


def refused(connection: Connection) -> list[tuple[int, str, str]]:
    """Returns the id, channel and last error of each lasting reply and each card that has failed."""
    card, has_failed = tables.findings, outbox.c.error != ""
    notices = [
        (row.id, reply.to.channel, row.error)
        for row in connection.execute(_REPLIES.where(has_failed))
        if (reply := decode(Reply | None, row.payload)) and reply.lasting and reply.to.channel
    ]
    cards = select(outbox.c.id, card.c.channel, outbox.c.error).join(card, card.c.id == outbox.c.finding_id)
    return [*notices, *connection.execute(cards.where(_PENDING, has_failed))]


def route_again(connection: Connection, item_id: int, now: datetime) -> bool:
    """Hands the item's findings back to be routed. False if it is no card, or one that was ever posted."""
    card = tables.findings
    number = connection.scalar(select(outbox.c.finding_id).where(outbox.c.id == item_id))
    sharing = (card.c.id == number) | (card.c.bundle == number)
    cases = findings.cases_where(connection, sharing) if number else []
    if not cases or any(c.ts or c.thread_ts or (c.routing and c.routing.rule == SAME_CHANNEL) for c in cases):
        return False
    queued = {"routing": None, "bundle": None, "held": Unsent.QUEUED.name, "route_at": now}
    connection.execute(update(card).where(sharing).values(queued))
    for item in waiting(connection, Lane.SLACK, number):
        finish(connection, item)
    return True


def readdress(connection: Connection, old: str, new: str, now: datetime) -> None:
    """Sends the notices that wait for one channel to another, and has all that failed tried again at once."""
    for row in connection.execute(_REPLIES).all():
        reply = decode(Reply | None, row.payload)
        if reply and reply.lasting and not reply.quotes_findings and reply.to == Address(old):
            moved = {"payload": encode(replace(reply, to=Address(new))), "error": None, "due_at": now}
            connection.execute(update(outbox).where(outbox.c.id == row.id).values(moved))
    connection.execute(
        update(outbox).where(_PENDING, outbox.c.error.like("Slack refused%")).values(due_at=now)
    )
