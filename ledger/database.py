"""Transactions that behave alike on SQLite and PostgreSQL."""

import threading
import time
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import ColumnElement, Connection, Engine, Table, delete, event, insert
from sqlalchemy.dialects import postgresql, sqlite

if TYPE_CHECKING:
    from ledger.kinds import Kinds

# A writer that reads first, or appends to the chain, trusts that it is the only one. Queueing first, as on
# SQLite, leaves no lock order to get wrong. The timeout frees a lock whose holder freezes or vanishes.
# Both end with the transaction, so a pooler may give the session to another client.
_LOCK = "SELECT set_config('idle_in_transaction_session_timeout', '60s', true), pg_advisory_xact_lock({})"
_ONE_WRITER, _ONE_SUBJECT = 7268, 7270
_MOST_WRITING_APART = 4  # In one process, which leaves connections for its readers.
_LONGEST_REST_SECONDS = 0.2

P = ParamSpec("P")
T = TypeVar("T")


class Database:
    def __init__(self, engine: Engine, kinds: "Kinds" = dict) -> None:
        """`kinds` is the registry of findings, which every connection carries to `ledger.kinds`."""
        self.engine = engine
        engine.update_execution_options(kinds=kinds)
        self.before_read: Callable[[], None] = lambda: None
        self.shares_write_lock = False  # For a process whose long run of writes must let the bot's through.
        # Here a thread waits without holding a connection, and without SQLite's ever longer sleeps.
        self._writing = threading.Lock()
        self._writing_apart = threading.Semaphore(_MOST_WRITING_APART)
        if engine.dialect.name == "sqlite":
            event.listen(engine, "connect", _prepare_sqlite)
            event.listen(engine, "begin", _begin_sqlite)

    @contextmanager
    def write(self, only: str = "") -> Iterator[Connection]:
        """Opens a transaction. Writers go one at a time, so no network call or long work belongs inside.

        With `only`, it waits on PostgreSQL just for writers that name the same subject. It may add to a
        queue, and change rows that no writer outside that subject reads and then changes.
        """
        is_server = self.engine.dialect.name == "postgresql"
        with (
            self._writing_apart if only and is_server else self._writing,
            self.engine.connect() as connection,
            connection.execution_options(writes=True).begin(),
        ):
            if is_server:
                subject = zlib.crc32(only.encode(errors="replace")) >> 1
                connection.exec_driver_sql(
                    _LOCK.format(f"{_ONE_SUBJECT}, {subject}" if only else _ONE_WRITER)
                )
            began = time.monotonic()
            yield connection
        if self.shares_write_lock and self.engine.dialect.name == "sqlite":
            # SQLite keeps no queue: another process only polls, and never finds the gap between two writes.
            time.sleep(min(2 * (time.monotonic() - began), _LONGEST_REST_SECONDS))

    @contextmanager
    def read(self, at_once: bool = False) -> Iterator[Connection]:
        """Opens a view of one moment. `at_once` is for a caller whom others are waiting for."""
        if not at_once:
            self.before_read()
        with self.engine.connect() as connection:
            if self.engine.dialect.name == "postgresql":
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    def query(self, load: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Calls one function that only reads, with a connection as its first argument."""
        with self.read() as connection:
            return load(connection, *args, **kwargs)


def conflict_aware_insert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    return postgresql.insert(table) if connection.dialect.name == "postgresql" else sqlite.insert(table)


def insert_rows(connection: Connection, table: Table, rows: Sequence[Mapping[str, object]]) -> None:
    """Inserts the rows, if there are any. SQLAlchemy would take an empty list for one row of defaults."""
    if rows:
        connection.execute(insert(table), rows)


def upsert(
    connection: Connection, table: Table, row: dict[str, object], where: ColumnElement[bool] | None = None
) -> bool:
    """Inserts the row, or overwrites the one with its key. Returns False if that one fails the condition."""
    key, statement = list(table.primary_key), conflict_aware_insert(connection, table).values(row)
    statement = statement.on_conflict_do_update(index_elements=key, set_=row, where=where)
    return connection.scalar(statement.returning(*key)) is not None


def replace_rows(
    connection: Connection, table: Table, rows: Sequence[Mapping[str, object]], *where: ColumnElement[bool]
) -> None:
    """Deletes the rows that meet the conditions, and inserts these in their place."""
    connection.execute(delete(table).where(*where))
    insert_rows(connection, table, rows)


def _prepare_sqlite(connection: Any, _record: Any) -> None:
    connection.isolation_level = None  # The driver's own BEGIN comes too late to lock.
    for pragma in ("busy_timeout = 30000", "journal_mode = WAL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin_sqlite(connection: Connection) -> None:
    # A reader that later turns writer fails at once if another has written, so writers lock from the start.
    connection.exec_driver_sql(
        "BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN"
    )
