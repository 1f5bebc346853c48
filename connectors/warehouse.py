"""Runs one read-only query, bounded in time and rows, and returns its result as columns or metric series."""

import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus, unquote, urlsplit

from sqlalchemy import URL, Connection, Engine, event
from sqlalchemy.pool import SingletonThreadPool, StaticPool
from sqlglot import Dialect, exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from analysis.errors import HeadwaterError
from analysis.series import Series
from connectors.tabular import Column, SeriesLayout, series_from_columns
from connectors.tabular.columns import distinct_names
from connectors.tabular.series import DEFAULT_LAYOUT

_SQLGLOT_NAMES = {"postgresql": "postgres", "mariadb": "mysql", "mssql": "tsql", "awsathena": "athena"}
_QUERY_STARTS = (TokenType.SELECT, TokenType.WITH, TokenType.FROM)
_WRITING_NODES = (exp.DML, exp.DDL, exp.Drop, exp.Into, exp.Lock, exp.Command)
_WRITING_WORDS = re.compile(
    r"INSERT|UPDATE|DELETE|MERGE|INTO|CREATE|ALTER|DROP|TRUNCATE|GRANT|REVOKE|CALL|EXEC|EXECUTE|COMMIT", re.I
)
_SECRET_OPTION = re.compile(r"pass|pwd|secret|token|key|odbc_connect", re.I)
_KNOWN_CAUSE = re.compile(
    r"no such (?:table|column|function)|unknown column|does(?: not|n't) exist|syntax error|permission denied"
    r"|access denied|authentication failed|connection (?:refused|failed)|invalid input syntax"
    r"|division by zero",
    re.I,
)

_Result = tuple[list[str], Sequence[Sequence[object]]]


def query_series(
    engine: Engine,
    sql: str,
    layout: SeriesLayout = DEFAULT_LAYOUT,
    *,
    timeout_seconds: float = 60,
    max_rows: int = 200_000,
) -> list[Series]:
    """The query's result under the column rules of a file."""
    advice = "Group by time or select a shorter period."
    columns = query_columns(engine, sql, timeout_seconds=timeout_seconds, max_rows=max_rows, to_shrink=advice)
    return series_from_columns(columns, layout)


def query_columns(
    engine: Engine, sql: str, *, timeout_seconds: float, max_rows: int, to_shrink: str, private: bool = False
) -> list[Column]:
    """The timeout covers connecting and fetching. If the rows are `private`, no error quotes a cell."""
    _require_one_query(sql, engine.dialect.name)
    _require_sqlite_file(engine.url)
    deadline = time.monotonic() + timeout_seconds
    try:
        names, rows = _fetch_by(deadline, engine, sql, max_rows + 1)
    except Exception as error:
        # Drivers raise outside SQLAlchemy's family too. The chain is cut because it may quote the password.
        if time.monotonic() >= deadline:
            raise HeadwaterError(
                f"The warehouse did not answer within {timeout_seconds:g} seconds. "
                "Check that it can be reached, narrow the query, or allow more time."
            ) from None
        cause = _cause(error, engine.url)
        if private:
            cause = _without_cells(cause, type(getattr(error, "orig", None) or error).__name__, sql)
        raise HeadwaterError(
            f"The warehouse query failed: {cause}. Check the query and the connection."
        ) from None
    if len(rows) > max_rows:
        raise HeadwaterError(f"The query returns more than {max_rows:,} rows. {to_shrink}")
    if not rows:
        raise HeadwaterError("The query returns no rows. Check its filters and that the table is loaded.")
    return [
        Column("The query's result", name, [_trimmed(cell) for cell in cells], range(1, len(rows) + 1), "row")
        for name, cells in zip(distinct_names(names), zip(*rows, strict=True), strict=True)
    ]


def _trimmed(cell: object) -> object:
    return cell.strip() if isinstance(cell, str) else cell


def _require_one_query(sql: str, engine_dialect: str) -> None:
    name = _SQLGLOT_NAMES.get(engine_dialect, engine_dialect)
    if name == "mysql" and re.search(r"/\*M?!", sql):
        problem: str | None = "it has a /*! comment, which the server would run"
    else:
        problem = _why_not_a_query(sql, (Dialect.get(name) or Dialect)())
    if problem:
        raise HeadwaterError(
            f"The SQL was not run: {problem}. Give one SELECT or WITH query that only reads."
        )


def _why_not_a_query(sql: str, dialect: Dialect) -> str | None:
    try:
        tokens = dialect.tokenize(sql)
    except SqlglotError:
        return "a quote or comment is never closed"
    while tokens and tokens[-1].token_type is TokenType.SEMICOLON:
        tokens.pop()
    first = next((token for token in tokens if token.token_type is not TokenType.L_PAREN), None)
    if first is None:
        return "it is empty"
    if first.token_type not in _QUERY_STARTS:
        return f"it starts with {first.text[:30].upper()}"
    if any(token.token_type is TokenType.SEMICOLON for token in tokens):
        return "it holds more than one statement"
    try:
        [statement] = dialect.parser().parse(tokens, sql)
    except (SqlglotError, RecursionError):
        # Warehouses outgrow the parser, so its failure alone is no reason to refuse.
        word = next((token.text.upper() for token in tokens if _is_writing_word(token, sql)), None)
        return f"it cannot be parsed and contains {word}" if word else None
    if not isinstance(statement, exp.Query) or statement.find(*_WRITING_NODES):
        return "it writes or locks data"
    return None


def _is_writing_word(token: Token, sql: str) -> bool:
    # The source text keeps the quotes that make 'delete' a value and "update" a name.
    return _WRITING_WORDS.fullmatch(sql[token.start : token.end + 1]) is not None


def _require_sqlite_file(url: URL) -> None:
    """SQLite creates a missing file as soon as it connects."""
    if url.get_backend_name() != "sqlite" or url.query.get("mode") == "memory":
        return
    name = url.database or ""
    if name.startswith("file:") and url.query.get("uri"):
        name = unquote(urlsplit(name).path)
    if name not in ("", ":memory:") and not Path(name).is_file():
        raise HeadwaterError(f"There is no SQLite database at {name}. Check the path in the warehouse URL.")


def _fetch_by(deadline: float, engine: Engine, sql: str, limit: int) -> _Result:
    """Fetches in a thread that can be left behind, since not every driver can be interrupted."""
    cancels: list[Callable[[], object]] = []
    if engine.dialect.name == "sqlite" and isinstance(engine.pool, SingletonThreadPool | StaticPool):
        # An in-memory database belongs to the thread that opened it.
        return _fetch(deadline, engine, sql, limit, cancels)
    outcome: Future[_Result] = Future()

    def work() -> None:
        try:
            outcome.set_result(_fetch(deadline, engine, sql, limit, cancels))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=work, name="warehouse-query", daemon=True).start()
    try:
        while not outcome.done() and time.monotonic() < deadline:
            wait([outcome], deadline - time.monotonic())
    finally:
        if not outcome.done():
            # A cancel request travels over the network too, and can hang as the query did.
            canceller = threading.Thread(target=_cancel, args=[cancels], name="warehouse-cancel", daemon=True)
            canceller.start()
            canceller.join(1)
    return outcome.result(0)


def _cancel(cancels: list[Callable[[], object]]) -> None:
    for cancel in cancels:
        # The timeout is what gets reported, whether or not the server hears of it.
        with suppress(Exception):
            cancel()


def _fetch(
    deadline: float, engine: Engine, sql: str, limit: int, cancels: list[Callable[[], object]]
) -> _Result:
    def note_cancels(_: Connection, cursor: object, *__: object) -> None:
        # The database API has no standard way to cancel, so drivers name their own.
        ways = ((driver, "cancel_safe"), (cursor, "cancel"), (driver, "cancel"), (driver, "interrupt"))
        cancels[:] = [getattr(owner, method) for owner, method in ways if hasattr(owner, method)][:1]

    with engine.connect() as connection:
        if time.monotonic() >= deadline:
            raise TimeoutError
        driver = connection.connection.driver_connection
        try:
            with _read_only(connection, deadline):
                event.listen(connection, "before_cursor_execute", note_cancels)
                options = {"no_parameters": True, "stream_results": True}
                with connection.exec_driver_sql(sql, execution_options=options) as result:
                    return list(result.keys()), result.fetchmany(limit)
        finally:
            # The next user of this pooled connection must not receive a cancel that is still on its way.
            cancels.clear()
            if time.monotonic() >= deadline and engine.dialect.name != "sqlite":
                connection.invalidate()
            connection.rollback()


def _read_only(connection: Connection, deadline: float) -> AbstractContextManager[None]:
    """Has the database itself refuse writes and stop at the deadline, where it can."""
    milliseconds = min(max(1, round((deadline - time.monotonic()) * 1000) + 10), 2**31 - 1)
    match connection.dialect.name:
        case "sqlite":
            return _read_only_sqlite(connection, deadline, milliseconds)
        case "mysql" | "mariadb":
            return _read_only_mysql(connection, milliseconds)
        case "postgresql":
            # An engine in autocommit would end the read-only transaction as soon as it began.
            connection.execution_options(isolation_level="READ COMMITTED")
            connection.exec_driver_sql("SET TRANSACTION READ ONLY")
            connection.exec_driver_sql(f"SET LOCAL statement_timeout = {milliseconds}")
    return nullcontext()


@contextmanager
def _read_only_sqlite(connection: Connection, deadline: float, milliseconds: int) -> Iterator[None]:
    driver: Any = connection.connection.driver_connection
    wanted = {"query_only": 1, "busy_timeout": milliseconds}
    before = {name: driver.execute(f"PRAGMA {name}").fetchone()[0] for name in wanted}
    try:
        for name, value in wanted.items():
            driver.execute(f"PRAGMA {name} = {value}")
        driver.set_progress_handler(lambda: time.monotonic() >= deadline, 10_000)
        yield
    finally:
        driver.set_progress_handler(None, 0)
        for name, value in before.items():
            driver.execute(f"PRAGMA {name} = {value}")


@contextmanager
def _read_only_mysql(connection: Connection, milliseconds: int) -> Iterator[None]:
    try:
        if getattr(connection.dialect, "is_mariadb", False):
            connection.exec_driver_sql(f"SET SESSION max_statement_time = {milliseconds / 1000}")
        else:
            connection.exec_driver_sql(f"SET SESSION max_execution_time = {milliseconds}")
        connection.exec_driver_sql("START TRANSACTION READ ONLY")
        yield
    finally:
        # Closing rolls back, and keeps the session's time limit out of the pool.
        connection.invalidate()


def _cause(error: Exception, url: URL) -> str:
    text = str(getattr(error, "orig", None) or error) or type(error).__name__
    options = [values for name, values in url.normalized_query.items() if _SECRET_OPTION.search(name)]
    secrets = [str(url.password or ""), *(value for values in options for value in values)]
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        for spelling in (secret, quote(secret, safe=""), quote_plus(secret), quote(secret, safe=" +")):
            text = text.replace(spelling, "***")
    # PostgreSQL echoes the statement inside the cursor declaration, which the user never wrote.
    text = re.sub(r"\nLINE \d+:.*\n *\^", "", text)
    return " ".join(text.split())[:500].rstrip(".")


def _without_cells(cause: str, kind: str, sql: str) -> str:
    """A failed cast quotes the value, so only stock phrases and the query's own names are repeated."""
    known = _KNOWN_CAUSE.search(cause)
    if not known:
        return f"{kind} (the database's own words are withheld, since they can quote a row)"
    named = re.search(r"""(?:["']|no such \w+: )([\w.]+)""", cause)
    is_own = named and named[1].casefold() in re.findall(r"[\w.]+", sql.casefold())
    return f"{known[0]} ({named[1]})" if named and is_own else known[0]
