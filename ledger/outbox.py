"""Posts and writes that are owed. Each is committed with its cause and delivered afterwards."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, select, update

from analysis.findings.finding import Case
from ledger import queues, staging
from ledger.codec import decode, storable
from ledger.queues import Progress
from ledger.tables import findings, outbox


class Lane(StrEnum):
    """Delivered apart, so that an outage on one side does not hold up the other."""

    SLACK = "slack"
    DATAHUB = "datahub"
    CHART = "chart"
    REFRESH = "refresh"


@dataclass(frozen=True, slots=True)
class Address:
    """A channel or thread, a person's direct messages, their Home tab, an open modal, or a response URL.

    With `ts`, the message takes the place of that one in the channel.
    """

    channel: str | None = None
    thread_ts: str | None = None
    response_url: str | None = None
    replace: bool = False
    user: str | None = None
    view_id: str | None = None
    home: str | None = None
    ts: str | None = None


@dataclass(frozen=True, slots=True)
class File:
    name: str
    title: str
    base64: str


@dataclass(frozen=True, slots=True)
class Reply:
    to: Address
    message: dict[str, Any] = field(default_factory=dict)
    file: File | None = None
    lasting: bool = False  # Unlike an answer, it is worth delivering however late.
    quotes_findings: bool = False  # Then it is for its channel's readers alone, and never goes to another.


@dataclass(frozen=True, slots=True)
class OutboxItem:
    id: int
    attempts: int
    created_at: datetime
    finding_id: int | None
    decision_id: int | None
    reply: Reply | None
    tried_at: datetime | None  # When a post with an unknown outcome began.


def redraw(connection: Connection, finding_id: int, now: datetime) -> None:
    """Have the finding's card posted, or brought up to date. A deploy's card goes by its first finding."""
    columns = (findings.c[name] for name in ("routing", "ts", "bundle", "thread_ts"))
    row = connection.execute(select(*columns).where(findings.c.id == finding_id)).first()
    if row and (row.routing or row.ts):
        for number in {row.bundle or finding_id, *([finding_id] if row.thread_ts else [])}:
            queues.enqueue(connection, outbox, None, None, now, lane=Lane.SLACK, finding_id=number)


def tell_channel(
    connection: Connection, channel: str, notice: dict[str, Any], now: datetime, quotes_findings: bool = False
) -> None:
    """Posts a notice in the channel, however late Slack takes it."""
    reply(connection, Reply(Address(channel), notice, lasting=True, quotes_findings=quotes_findings), now)


def tell_thread(connection: Connection, case: Case, message: dict[str, Any], now: datetime) -> None:
    """Replies in the thread of the finding's card, if it has one."""
    if ts := case.thread_ts or case.ts:
        reply(connection, Reply(Address(case.channel, ts), message, lasting=True), now)


def refusals(connection: Connection, cases: Sequence[Case]) -> dict[int, str]:
    """Why Slack has not taken these findings' cards."""
    failed = select(outbox.c.finding_id, outbox.c.error).where(
        outbox.c.lane == Lane.SLACK, outbox.c.error != ""
    )
    cards = {case.id: case.bundle or case.id for case in cases if case.routing}
    errors = dict(connection.execute(failed.where(outbox.c.finding_id.in_(cards.values()))).all())
    return {number: errors[card] for number, card in cards.items() if card in errors}


def reply(connection: Connection, owed: Reply, now: datetime) -> None:
    queues.enqueue(connection, outbox, None, owed, now, lane=Lane.SLACK)


def chart(connection: Connection, finding_id: int, now: datetime) -> None:
    queues.enqueue(connection, outbox, None, None, now, lane=Lane.CHART, finding_id=finding_id)


def refresh(connection: Connection, now: datetime) -> None:
    """Have the open findings weighed again."""
    queues.enqueue(connection, outbox, None, None, now, lane=Lane.REFRESH)


def write_back(connection: Connection, finding_id: int, decision_id: int, now: datetime) -> None:
    queues.enqueue(
        connection, outbox, None, None, now, lane=Lane.DATAHUB, finding_id=finding_id, decision_id=decision_id
    )


def next_due(connection: Connection, lane: Lane, now: datetime) -> OutboxItem | None:
    """Returns the next item, replies first as a person waits. A failed one holds up its finding's others."""
    pending = (outbox.c.lane == lane) & (outbox.c.state == Progress.PENDING)
    older = outbox.alias()
    blocked = select(older.c.id).where(
        older.c.finding_id == outbox.c.finding_id,
        older.c.id < outbox.c.id,
        older.c.lane == lane,
        older.c.attempts > 0,
        older.c.state == Progress.PENDING,
    )
    query = select(outbox).where(pending, outbox.c.due_at <= now, ~blocked.exists())
    row = connection.execute(query.order_by(outbox.c.finding_id.is_not(None), outbox.c.id).limit(1)).first()
    # A chart waits for the readings that are still on their way to their table.
    if row is None or (lane is Lane.CHART and staging.has_owed(connection)):
        return None
    owed = decode(Reply | None, row.payload)
    return OutboxItem(
        row.id, row.attempts, row.created_at, row.finding_id, row.decision_id, owed, row.tried_at
    )


def waiting(connection: Connection, lane: Lane, finding_id: int | None) -> list[int]:
    """Lists a finding's pending items. Read together with it, they are those that one drawing settles."""
    pending = (outbox.c.lane == lane) & (outbox.c.state == Progress.PENDING)
    return list(connection.scalars(select(outbox.c.id).where(pending, outbox.c.finding_id == finding_id)))


def begin_post(connection: Connection, item: OutboxItem, now: datetime, again_at: datetime) -> bool:
    """Claims a post, unless it was attempted since it was read. After a crash it is due at `again_at`."""
    unmoved = update(outbox).where(
        outbox.c.id == item.id, outbox.c.state == Progress.PENDING, outbox.c.attempts == item.attempts
    )
    begun = unmoved.values(attempts=item.attempts + 1, tried_at=item.tried_at or now, due_at=again_at)
    return bool(connection.execute(begun).rowcount)


def cancel_post(connection: Connection, item: OutboxItem) -> None:
    """Takes back an attempt that Slack says posted nothing, so that nothing is searched for."""
    begun = update(outbox).where(outbox.c.id == item.id, outbox.c.attempts == item.attempts + 1)
    connection.execute(begun.values(attempts=item.attempts, tried_at=item.tried_at))


def postpone(connection: Connection, item: OutboxItem, error: str, until: datetime) -> None:
    values = {"attempts": item.attempts + 1, "due_at": until, "error": storable(error)}
    connection.execute(update(outbox).where(outbox.c.id == item.id).values(values))


def finish(connection: Connection, item_id: int, error: str | None = None) -> None:
    queues.finish(connection, outbox, item_id, error)
