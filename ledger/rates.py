"""How many questions each person has asked lately. It is one mark a person, so replicas share it."""

from datetime import datetime, timedelta

from sqlalchemy import Connection, select

from ledger import checkpoints
from ledger.tables import inbox


def count_question(connection: Connection, user: str, key: str, window: timedelta, now: datetime) -> int:
    """Its place in the window that the person's first question opened. 0 for one that came before."""
    if connection.scalar(select(inbox.c.id).where(inbox.c.key == key)):
        return 0
    name = f"questions of {user}"
    opened, _, asked = checkpoints.read(connection, name).partition(" ")
    # Another replica's clock may be a little ahead.
    if not opened or abs(now - datetime.fromisoformat(opened)) >= window:
        opened, asked = now.isoformat(), "0"
    checkpoints.put(connection, name, f"{opened} {int(asked) + 1}")
    return int(asked) + 1
