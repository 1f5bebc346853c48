"""What each watch last worked from, so that it does the work once for each state of the mirror."""

from sqlalchemy import Connection, select

from ledger.database import conflict_aware_insert
from ledger.tables import marks


def read(connection: Connection, name: str) -> str:
    return connection.scalar(select(marks.c.value).where(marks.c.name == name)) or ""


def advance(connection: Connection, name: str, seen: str, value: str) -> bool:
    """Compare and set: false if another worker has moved it on from `seen`."""
    statement = conflict_aware_insert(connection, marks).values(name=name, value=value)
    moved = statement.on_conflict_do_update(
        index_elements=["name"], set_={"value": value}, where=marks.c.value == seen
    )
    return connection.scalar(moved.returning(marks.c.name)) is not None


def put(connection: Connection, name: str, value: str) -> None:
    statement = conflict_aware_insert(connection, marks)
    upsert = statement.on_conflict_do_update(index_elements=["name"], set_={"value": value})
    connection.execute(upsert, {"name": name, "value": value})
