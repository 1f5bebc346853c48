"""Questions from Slack, stored before they are acknowledged and answered afterwards."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection, select, update

from analysis.findings import State
from analysis.questions import Ask
from ledger import checkpoints, queues
from ledger.codec import decode
from ledger.outbox import Address
from ledger.queues import Progress
from ledger.tables import inbox

_CLAIM = timedelta(seconds=60)


@dataclass(frozen=True, slots=True)
class Export:
    format: str  # The id of the button: csv, png or download.
    to: Address


@dataclass(frozen=True, slots=True)
class Batch:
    """One person's decision on many findings, which takes longer to record than Slack waits."""

    outcome: State
    seen: tuple[str, ...]  # Each finding's id and version, as its own button carries them.
    user_name: str
    at: datetime
    note: str


@dataclass(frozen=True, slots=True)
class Question:
    text: str  # As the person typed it, with Slack's markup undone.
    reply_to: Address
    user: str
    export: Export | None = None
    batch: Batch | None = None
    ask: Ask | None = None  # What a button or a form asks, in place of text to be parsed.


@dataclass(frozen=True, slots=True)
class InboxItem:
    id: int
    attempts: int
    question: Question


def receive(connection: Connection, key: str | None, question: Question, now: datetime) -> None:
    queues.enqueue(connection, inbox, key, question, now)


def count_question(connection: Connection, user: str, key: str, window: timedelta, now: datetime) -> int:
    """Counts a question, and returns its place in the person's current window. A repeated one is 0."""
    if connection.scalar(select(inbox.c.id).where(inbox.c.key == key)):
        return 0
    name = f"questions of {user}"
    opened, _, asked = checkpoints.read(connection, name).partition(" ")
    # Another replica's clock may be a little ahead.
    if not opened or abs(now - datetime.fromisoformat(opened)) >= window:
        opened, asked = now.isoformat(), "0"
    checkpoints.put(connection, name, f"{opened} {int(asked) + 1}")
    return int(asked) + 1


def next_due(connection: Connection, now: datetime) -> InboxItem | None:
    # No claim lasts that long, unless the clock has been set back.
    is_due = (inbox.c.due_at <= now) | (inbox.c.due_at > now + 2 * _CLAIM)
    due = select(inbox).where(inbox.c.state == Progress.PENDING, is_due)
    row = connection.execute(due.order_by(inbox.c.id).limit(1)).first()
    return InboxItem(row.id, row.attempts, decode(Question, row.payload)) if row else None


def claim(connection: Connection, item: InboxItem, now: datetime) -> bool:
    """Take the item from other replicas. If this process dies, it comes due again."""
    unclaimed = update(inbox).where(inbox.c.id == item.id, inbox.c.attempts == item.attempts)
    claimed = unclaimed.values(attempts=item.attempts + 1, due_at=now + _CLAIM)
    return bool(connection.execute(claimed).rowcount)


def finish(connection: Connection, item: InboxItem, error: str | None = None) -> bool:
    return queues.finish(connection, inbox, item.id, error)
