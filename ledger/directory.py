"""A copy of who is who in Slack, so that a click is judged without a call to Slack."""

from collections.abc import Iterable
from enum import StrEnum

from sqlalchemy import Connection, delete, insert, select

from analysis.routes import Directory
from ledger.codec import storable
from ledger.tables import directory


class Listed(StrEnum):
    EMAIL = "email"  # A colleague's address, and their id.
    HANDLE = "handle"  # A user group's handle, and its id.
    MEMBER = "member"  # A member's id, and that of a group that has them.


def replace_all(connection: Connection, kind: Listed, pairs: Iterable[tuple[str, str]]) -> None:
    connection.execute(delete(directory).where(directory.c.kind == kind))
    if rows := [{"kind": kind, "key": storable(key), "slack_id": slack_id} for key, slack_id in set(pairs)]:
        connection.execute(insert(directory), rows)


def load(connection: Connection) -> Directory:
    query = select(directory.c.key, directory.c.slack_id)
    emails, handles = (
        dict(connection.execute(query.where(directory.c.kind == kind)).all())
        for kind in (Listed.EMAIL, Listed.HANDLE)
    )
    return Directory(emails, handles)


def groups_of(connection: Connection, user_id: str) -> set[str]:
    query = select(directory.c.slack_id).where(directory.c.kind == Listed.MEMBER, directory.c.key == user_id)
    return set(connection.scalars(query))


def is_colleague(connection: Connection, user_id: str) -> bool:
    query = select(directory.c.key).where(directory.c.kind == Listed.EMAIL, directory.c.slack_id == user_id)
    return connection.scalar(query.limit(1)) is not None
