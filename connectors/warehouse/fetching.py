"""Waits for a query no longer than its timeout, whatever the driver does, and then cancels it."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial

from sqlalchemy import Connection, Engine, event
from sqlalchemy.pool import SingletonThreadPool, StaticPool

from connectors.privacy import withholding_cells
from connectors.warehouse import failures, sessions
from connectors.warehouse.failures import QueryFailedError
from connectors.warehouse.files import is_locked
from connectors.warehouse.sessions import Result, RunningQuery

_LOCK_POLL_SECONDS = 0.1


def fetch(
    engine: Engine,
    sql: str,
    timeout_seconds: float,
    most_rows: int,
    timezone: str | None,
    max_bytes: int | None = None,
) -> Result:
    """Run the query for its column names and first rows. Any failure is a QueryFailedError."""
    query = RunningQuery(sql, most_rows, time.monotonic() + timeout_seconds, timezone, max_bytes)
    attempt = _Attempt(engine, query)
    try:
        if engine.dialect.name == "sqlite" and isinstance(engine.pool, SingletonThreadPool | StaticPool):
            # An in-memory database belongs to the thread that opened it.
            return attempt.run()
        return attempt.run_in_thread()
    except Exception as error:
        # Drivers raise outside SQLAlchemy's family too.
        if not query.is_overdue:
            problem = failures.explain(error, sql, attempt.has_connected)
        elif attempt.waits_for_lock:
            problem = QueryFailedError(
                f"Another process, such as `dbt run`, kept the DuckDB file locked for {timeout_seconds:g} "
                "seconds. Let it finish, or allow more time.",
                f"a writer kept the DuckDB file locked for {timeout_seconds:g} seconds",
            )
        else:
            problem = QueryFailedError(
                f"The warehouse did not answer within {timeout_seconds:g} seconds. "
                "Check that it can be reached, narrow the query, or allow more time.",
                f"the warehouse did not answer within {timeout_seconds:g} seconds",
            )
    raise problem


class _Attempt:
    """One run of a query, and how far it has come."""

    def __init__(self, engine: Engine, query: RunningQuery) -> None:
        self._engine, self._query = engine, query
        self._cancel: Callable[[], object] | None = None
        self.waits_for_lock = False
        self.has_connected = False

    def run_in_thread(self) -> Result:
        """Run the query in a thread that can be abandoned, since not every driver can be interrupted."""
        outcome: Future[Result] = Future()

        @withholding_cells()
        def work() -> None:
            try:
                outcome.set_result(self.run())
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=work, name="warehouse-query", daemon=True).start()
        try:
            while not outcome.done() and not self._query.is_overdue:
                wait([outcome], self._query.deadline - time.monotonic())
        finally:
            if not outcome.done():
                # A cancel request travels over the network too, and can hang as the query did.
                threading.Thread(target=self._send_cancel, name="warehouse-cancel", daemon=True).start()
                wait([outcome], 1 if self.has_connected else 0)
        return outcome.result(0)

    def run(self) -> Result:
        with self._connect() as connection:
            self.waits_for_lock, self.has_connected = False, True
            if self._query.is_overdue:
                raise TimeoutError
            driver = connection.connection.driver_connection
            event.listen(connection, "before_cursor_execute", partial(self._note_cancel, driver))
            try:
                return sessions.run(connection, self._query)
            finally:
                # The next user of this pooled connection must not receive a cancel that is still on its way.
                self._cancel = None
                if self._query.is_overdue and self._engine.dialect.name != "sqlite":
                    connection.invalidate()
                connection.rollback()

    def _connect(self) -> Connection:
        while True:
            try:
                return self._engine.connect()
            except Exception as error:
                self.waits_for_lock = is_locked(self._engine.url, error)
                if not self.waits_for_lock or self._query.is_overdue:
                    raise
            time.sleep(_LOCK_POLL_SECONDS)

    def _note_cancel(self, driver: object, _: Connection, cursor: object, *__: object) -> None:
        # The database API has no standard way to cancel, so drivers name their own.
        ways = ((driver, "cancel_safe"), (cursor, "cancel"), (driver, "cancel"), (driver, "interrupt"))
        self._cancel = next((getattr(owner, name) for owner, name in ways if hasattr(owner, name)), None)

    def _send_cancel(self) -> None:
        # The timeout is what gets reported, whether or not the server hears of it.
        with suppress(Exception):
            if cancel := self._cancel:
                cancel()
