"""A sweep's findings, committed with its mirror. They are filed a few at a time, between clicks."""

from collections.abc import Iterable

from sqlalchemy import Connection, delete, insert, select

from ledger.tables import unfiled


def add(connection: Connection, bodies: Iterable[str]) -> None:
    if rows := [{"body": body} for body in bodies]:
        connection.execute(insert(unfiled), rows)


def is_empty(connection: Connection) -> bool:
    return connection.scalar(select(unfiled.c.id).limit(1)) is None


def take(connection: Connection, most: int) -> list[str]:
    """The oldest. They are back if the transaction fails."""
    rows = connection.execute(select(unfiled).order_by(unfiled.c.id).limit(most)).all()
    if rows:
        connection.execute(delete(unfiled).where(unfiled.c.id <= rows[-1].id))
    return [row.body for row in rows]
