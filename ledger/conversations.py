"""The last question of each thread, so that a follow-up can keep its subject."""

from datetime import datetime, timedelta

from sqlalchemy import Connection, delete, select

from analysis.questions import Ask
from ledger.codec import decode, encode
from ledger.database import upsert
from ledger.outbox import Address
from ledger.tables import conversations

# A direct message is one endless conversation, in which yesterday's subject is long forgotten.
_IN_A_THREAD, _IN_DIRECT_MESSAGES = timedelta(days=7), timedelta(minutes=30)


def last_question(connection: Connection, to: Address, now: datetime) -> Ask | None:
    since = now - (_IN_A_THREAD if to.thread_ts else _IN_DIRECT_MESSAGES)
    is_here = (conversations.c.thread == _key(to)) & (conversations.c.asked_at > since)
    stored = connection.scalar(select(conversations.c.ask).where(is_here))
    return decode(Ask, stored) if stored else None


def remember(connection: Connection, to: Address, ask: Ask, now: datetime) -> None:
    connection.execute(delete(conversations).where(conversations.c.asked_at < now - _IN_A_THREAD))
    upsert(connection, conversations, {"thread": _key(to), "ask": encode(ask), "asked_at": now})


def _key(to: Address) -> str:
    return f"{to.channel} {to.thread_ts or ''}"
