"""Has each kind of database stop a query at the deadline and, where it can, refuse writes and use a zone."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, NamedTuple

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

_MOST_FETCHED_FROM_REDSHIFT = 1000  # A cluster of one node refuses more at a time.
# Literals are read as they were checked. The plan suits a result that is fetched whole, and is not
# compiled, which takes seconds for a few hundred aggregates. An inlined model has no statistics, so the
# planner takes its rows for a handful, and a nested loop over them runs for minutes.
_POSTGRES_REPLAY = (
    "SET LOCAL standard_conforming_strings = on; SET LOCAL cursor_tuple_fraction = 1; SET LOCAL jit = off;"
    "SET LOCAL enable_nestloop = off"
)


class Result(NamedTuple):
    names: list[str]
    rows: Sequence[Sequence[object]]
    description: Sequence[Sequence[Any]]  # The driver's own, of each column.


@dataclass(frozen=True)
class RunningQuery:
    sql: str
    most_rows: int
    deadline: float  # On the monotonic clock.
    timezone: str | None = None  # A name that the time zone database holds, and so safe in quotes.
    max_bytes: int | None = None  # What it may scan. Only SQL from the catalog has such a cap.

    @property
    def is_replay(self) -> bool:
        return self.max_bytes is not None

    @property
    def is_overdue(self) -> bool:
        return time.monotonic() >= self.deadline

    @property
    def milliseconds_left(self) -> int:
        """Return the time left plus a margin, so that the server stops the query only once it is overdue."""
        return min(max(1, round((self.deadline - time.monotonic()) * 1000) + 10), 2**31 - 1)

    @property
    def seconds_left(self) -> int:
        return math.ceil(self.milliseconds_left / 1000)


def run(connection: Connection, query: RunningQuery) -> Result:
    """Run the query under limits for its column names and first rows. The caller rolls back."""
    dialect = connection.dialect
    match "redshift" if getattr(dialect, "is_redshift", False) else dialect.name:
        case "sqlite":
            with _sqlite_limits(connection, query):
                return _rows(connection, query)
        case "mysql" | "mariadb":
            return _on_mysql(connection, query)
        case "redshift":
            return _on_redshift(connection, query)
        case "bigquery":
            return _on_bigquery(connection, query)
        case "clickhousedb":
            return _rows(connection, query, settings=_clickhouse_settings(connection, query))
        case "postgresql":
            # An engine in autocommit would end the read-only transaction as soon as it began.
            connection.execution_options(isolation_level="READ COMMITTED")
            connection.exec_driver_sql("SET TRANSACTION READ ONLY")
            connection.exec_driver_sql(f"SET LOCAL statement_timeout = {query.milliseconds_left}")
            if query.timezone:
                connection.exec_driver_sql(f"SET LOCAL TIME ZONE '{query.timezone}'")
            if query.is_replay:
                connection.exec_driver_sql(_POSTGRES_REPLAY)
        case "trino":
            _set_limit(connection, query, f"SET SESSION query_max_run_time = '{query.seconds_left}s'")
            if cap := query.max_bytes:
                _set_limit(connection, query, f"SET SESSION query_max_scan_physical_bytes = '{cap}B'")
        case "databricks":
            _set_limit(connection, query, f"SET STATEMENT_TIMEOUT = {query.seconds_left}")
        case "duckdb":
            connection.exec_driver_sql(f"SET SESSION max_execution_time = {query.milliseconds_left}")
            with _duckdb_zone(connection, query):
                return _rows(connection, query)
        case "snowflake":
            connection.exec_driver_sql(
                f"ALTER SESSION SET STATEMENT_TIMEOUT_IN_SECONDS = {query.seconds_left}"
            )
            if query.timezone:
                # No rollback undoes this, so the connection is closed after the query and not pooled.
                connection.detach()
                connection.exec_driver_sql(f"ALTER SESSION SET TIMEZONE = '{query.timezone}'")
    return _rows(connection, query)


def _rows(connection: Connection, query: RunningQuery, **options: object) -> Result:
    options = {"no_parameters": True, "stream_results": True, **options}
    with connection.exec_driver_sql(query.sql, execution_options=options) as result:
        description = list(result.cursor.description)
        # The driver's own tuples: wrapping each in a `Row` takes longer than fetching it.
        rows = result.cursor_strategy.fetchmany(result, result.cursor, query.most_rows)
        return Result(list(result.keys()), rows, description)


def _set_limit(connection: Connection, query: RunningQuery, statement: str) -> None:
    """Sets a limit that the server may not let this user set. Only the user's own SQL runs without it."""
    try:
        connection.exec_driver_sql(statement)
    except DBAPIError:
        if query.is_replay:
            raise


@contextmanager
def _sqlite_limits(connection: Connection, query: RunningQuery) -> Iterator[None]:
    driver: Any = connection.connection.driver_connection
    wanted = {"query_only": 1, "busy_timeout": query.milliseconds_left}
    before = {name: driver.execute(f"PRAGMA {name}").fetchone()[0] for name in wanted}
    try:
        for name, value in wanted.items():
            driver.execute(f"PRAGMA {name} = {value}")
        driver.set_progress_handler(lambda: query.is_overdue, 10_000)
        yield
    finally:
        driver.set_progress_handler(None, 0)
        for name, value in before.items():
            driver.execute(f"PRAGMA {name} = {value}")


@contextmanager
def _duckdb_zone(connection: Connection, query: RunningQuery) -> Iterator[None]:
    if not query.timezone:
        yield
        return
    before = connection.exec_driver_sql("SELECT current_setting('TimeZone')").scalar_one()
    connection.exec_driver_sql(f"SET SESSION TimeZone = '{query.timezone}'")
    try:
        yield
    finally:
        # A failed transaction refuses every statement, and its rollback keeps the setting.
        connection.rollback()
        connection.exec_driver_sql(f"SET SESSION TimeZone = '{before}'")


def _on_mysql(connection: Connection, query: RunningQuery) -> Result:
    try:
        if getattr(connection.dialect, "is_mariadb", False):
            connection.exec_driver_sql(f"SET SESSION max_statement_time = {query.milliseconds_left / 1000}")
        else:
            connection.exec_driver_sql(f"SET SESSION max_execution_time = {query.milliseconds_left}")
        # The driver cannot close a result without reading it to its end.
        connection.exec_driver_sql(f"SET SESSION sql_select_limit = {query.most_rows}")
        if zone := query.timezone:
            # A server whose time zone tables were never loaded knows no names, and keeps its own zone.
            unknown = f"CONVERT_TZ(NOW(), '+00:00', '{zone}') IS NULL"
            connection.exec_driver_sql(f"SET SESSION time_zone = IF({unknown}, @@time_zone, '{zone}')")
        connection.exec_driver_sql("START TRANSACTION READ ONLY")
        return _rows(connection, query)
    finally:
        # Closing rolls back, and keeps the session's limits out of the pool.
        connection.invalidate()


def _on_redshift(connection: Connection, query: RunningQuery) -> Result:
    """Reads through a cursor in plain SQL, which works alike under each of Redshift's drivers."""
    if connection.dialect.driver.startswith("psycopg"):
        connection.execution_options(postgresql_readonly=True)
    connection.exec_driver_sql(f"SET statement_timeout TO {query.milliseconds_left}")
    if query.timezone:
        connection.exec_driver_sql(f"SET timezone TO '{query.timezone}'")
    declare = f"DECLARE headwater CURSOR FOR {query.sql}"
    connection.exec_driver_sql(declare, execution_options={"no_parameters": True})
    rows: list[Sequence[object]] = []
    while not query.is_overdue:
        wanted = min(_MOST_FETCHED_FROM_REDSHIFT, query.most_rows - len(rows))
        result = connection.exec_driver_sql(f"FETCH FORWARD {wanted} FROM headwater")
        names, description = list(result.keys()), list(result.cursor.description)
        batch = result.all()
        rows += batch
        if len(batch) < wanted or len(rows) == query.most_rows:
            return Result(names, rows, description)
    raise TimeoutError


def _on_bigquery(connection: Connection, query: RunningQuery) -> Result:
    """Run the query with a job timeout. The dialect then needs its parameter style, where % is %%."""
    cap = {"maximum_bytes_billed": query.max_bytes} if query.max_bytes else {}
    job = import_module("google.cloud.bigquery").QueryJobConfig(job_timeout_ms=query.milliseconds_left, **cap)
    escaped = replace(query, sql=query.sql.replace("%", "%%"))
    return _rows(connection, escaped, no_parameters=False, job_config=job)


def _clickhouse_settings(connection: Connection, query: RunningQuery) -> dict[str, int]:
    """Return the time limit as a setting, within what the user's profile fixes or caps."""
    asked = connection.exec_driver_sql("SELECT * FROM system.settings WHERE name = 'max_execution_time'")
    setting = asked.mappings().one()
    if setting.get("readonly"):
        return {}
    cap = int(float(setting.get("max") or 0))
    return {"max_execution_time": min(query.seconds_left, cap or query.seconds_left)}
