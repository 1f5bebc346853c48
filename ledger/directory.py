"""A copy of who is who in Slack, so that a click is judged without a call to Slack."""

from collections.abc import Collection, Iterable, Sequence
from enum import StrEnum

from sqlalchemy import Connection, select

from analysis.evidence.people import Person
from analysis.findings.router import Directory
from ledger.codec import decode, encode, storable
from ledger.database import replace_rows
from ledger.tables import directory


class Listed(StrEnum):
    EMAIL = "email"  # A colleague's address, and their id.
    PERSON = "person"  # A colleague's names and address, as JSON, and their id.
    FULL_MEMBER = "full_member"  # The id, twice, of a colleague who is no guest.
    HANDLE = "handle"  # A user group's handle, and its id.
    MEMBER = "member"  # A member's id, and that of a group that has them.


_PEOPLE = select(directory.c.key).where(directory.c.kind == Listed.PERSON)


def replace_all(connection: Connection, kind: Listed, pairs: Iterable[tuple[str, str]]) -> None:
    rows = [{"kind": kind, "key": storable(key), "slack_id": slack_id} for key, slack_id in set(pairs)]
    replace_rows(connection, directory, rows, directory.c.kind == kind)


def replace_people(connection: Connection, active: Sequence[Person], guests: Collection[str]) -> None:
    replace_all(connection, Listed.EMAIL, ((who.email.casefold() or who.id, who.id) for who in active))
    replace_all(connection, Listed.PERSON, ((encode(who), who.id) for who in active))
    replace_all(connection, Listed.FULL_MEMBER, ((who.id, who.id) for who in active if who.id not in guests))


def people(connection: Connection) -> list[Person]:
    return [decode(Person, text) for text in connection.scalars(_PEOPLE.order_by(directory.c.slack_id))]


def has_people(connection: Connection) -> bool:
    return connection.scalar(_PEOPLE.limit(1)) is not None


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


def is_full_member(connection: Connection, user_id: str) -> bool:
    listed = (directory.c.kind == Listed.FULL_MEMBER) & (directory.c.key == user_id)
    return connection.scalar(select(directory.c.key).where(listed)) is not None
