"""Commits any number of rows at one moment, without one long transaction.

The rows are first stored unseen, in parts. One small write then makes them *owed*, together with whatever
they belong to, and after it each part goes to its table. Whoever comes next finishes that after a crash.
"""

from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple
from uuid import uuid4

import msgspec
from sqlalchemy import Connection, Executable, Table, and_, bindparam, delete
from sqlalchemy.dialects import postgresql, sqlite

from ledger import checkpoints, tables
from ledger.codec import encode
from ledger.database import Database

# What one transaction may write, in short rows. That takes as long as a few decisions.
MAX_WEIGHT = 800
_BYTES_A_ROW = 1000
_STAGED, _OWED = "staged rows", "owed rows"
_ABANDONED_AFTER = timedelta(days=1)


class RowChange(NamedTuple):
    """A row to insert or overwrite, or the key of one to delete. `NEW_FINDING` may stand for an id."""

    table: str
    values: dict[str, Any]
    deletes: bool = False
    weight: int = 1


NEW_FINDING = -1


@dataclass(frozen=True, slots=True)
class Staged:
    token: str
    at: datetime
    parts: int
    done: int = 0
    finding_id: int | None = None

    def part_name(self, number: int) -> str:
        return f"{_STAGED} {self.token} {number}"


def stored(table: Table, **values: Any) -> RowChange:
    size = sum(len(value) for value in values.values() if isinstance(value, str | bytes))
    return RowChange(table.name, values, weight=2 + size // _BYTES_A_ROW)


def deleted(table: Table, **key: Any) -> RowChange:
    return RowChange(table.name, key, deletes=True)


def weight(rows: Sequence[RowChange]) -> int:
    return sum(row.weight for row in rows)


def write(connection: Connection, rows: Sequence[RowChange], finding_id: int | None = None) -> None:
    """Writes the rows in order, within the caller's transaction."""
    for (name, deletes), alike in groupby(rows, lambda row: (row.table, row.deletes)):
        values = [row.values for row in alike]
        for key in tables.metadata.tables[name].foreign_keys:
            if key.column.table is tables.findings:
                column = key.parent.name
                values = [row | {column: finding_id} if row[column] == NEW_FINDING else row for row in values]
        connection.execute(_statement(name, deletes, connection.dialect.name), values)


def stage(database: Database, rows: Sequence[RowChange], now: datetime) -> Staged:
    parts = list(_parts(rows))
    staged = Staged(uuid4().hex, now, len(parts))
    with database.write() as connection:
        _keep(connection, _STAGED, [*_listed(connection, _STAGED), staged])
    for number, part in enumerate(parts):
        body = b64encode(msgspec.msgpack.encode(part, enc_hook=_plain)).decode()
        with database.write() as connection:
            checkpoints.put(connection, staged.part_name(number), body)
    return staged


def commit(connection: Connection, staged: Staged, finding_id: int | None = None) -> bool:
    """Makes the staged rows owed. Returns False if they have been given up for abandoned."""
    is_whole = _unlist(connection, staged)
    if is_whole:
        _keep(connection, _OWED, [*_listed(connection, _OWED), replace(staged, finding_id=finding_id)])
    return is_whole


def has_owed(connection: Connection) -> bool:
    return bool(checkpoints.read(connection, _OWED))


def write_owed(database: Database) -> None:
    """Writes every owed part to its table, in order and once, however many workers do so at a time."""
    while True:
        with database.read() as connection:
            if not (owed := _listed(connection, _OWED)):
                return
            first = owed[0]
            body = checkpoints.read(connection, name := first.part_name(first.done))
        rows = msgspec.msgpack.decode(b64decode(body), type=list[RowChange])
        with database.write() as connection:
            if (owed := _listed(connection, _OWED))[:1] == [first]:
                write(connection, rows, first.finding_id)
                checkpoints.forget(connection, name)
                rest = [replace(first, done=first.done + 1)] if first.done + 1 < first.parts else []
                _keep(connection, _OWED, [*rest, *owed[1:]])


def discard(database: Database, staged: Staged) -> None:
    """Deletes staged rows, unless they have been committed."""
    with database.write() as connection:
        if not _unlist(connection, staged):
            return
    for number in range(staged.parts):
        with database.write() as connection:
            checkpoints.forget(connection, staged.part_name(number))


def discard_abandoned(database: Database, now: datetime) -> None:
    for staged in database.query(_listed, _STAGED):
        if now - staged.at > _ABANDONED_AFTER:
            discard(database, staged)


def _parts(rows: Sequence[RowChange]) -> Iterator[Sequence[RowChange]]:
    start, total = 0, 0
    for end, row in enumerate(rows):
        if total and total + row.weight > MAX_WEIGHT:
            yield rows[start:end]
            start, total = end, 0
        total += row.weight
    yield rows[start:]


def _plain(value: Any) -> str | float:
    """Converts what MessagePack refuses: SQLAlchemy's names, and NumPy's numbers."""
    return str(value) if isinstance(value, str) else float(value)


@cache
def _statement(name: str, deletes: bool, dialect: str) -> Executable:
    table = tables.metadata.tables[name]
    if deletes:
        return delete(table).where(and_(*(column == bindparam(column.name) for column in table.primary_key)))
    statement = postgresql.insert(table) if dialect == "postgresql" else sqlite.insert(table)
    values = {column.name: statement.excluded[column.name] for column in table.c if not column.primary_key}
    return statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=values)


def _listed(connection: Connection, name: str) -> list[Staged]:
    return checkpoints.decoded(connection, name, list[Staged], list[Staged]())


def _unlist(connection: Connection, staged: Staged) -> bool:
    listed = _listed(connection, _STAGED)
    _keep(connection, _STAGED, [other for other in listed if other.token != staged.token])
    return any(other.token == staged.token for other in listed)


def _keep(connection: Connection, name: str, listed: list[Staged]) -> None:
    if listed:
        checkpoints.put(connection, name, encode(listed))
    else:
        checkpoints.forget(connection, name)
