"""What is sent to the warehouses that cannot run here. None of this shows how the real ones answer."""

import socket
import socketserver
import sys
import threading
from contextlib import suppress
from types import SimpleNamespace

import pytest
from sqlalchemy import event

from analysis.errors import HeadwaterError
from connectors.tables.series import SeriesLayout
from connectors.warehouse import query_columns, query_series
from headwater.engines import warehouse_engine
from tests.connectors.warehouse.databases import execute

SQL = "SELECT day, revenue FROM sales WHERE region LIKE 'E%'"
# Each keeps its length, so that the protocol's framing holds.
LIKE_REDSHIFT = {
    b"pg_catalog.version()": b"public.aws_version()",
    b"standard_conforming_strings": b"standard_conforming_unknown",
    b"SAVEPOINT": b"SAVE_____",
    b"DEALLOCATE ALL": b"DEALLOC___ ALL",
}


@pytest.fixture
def redshift(postgres, tmp_path):
    """PostgreSQL, behind a relay that gives it Redshift's version and takes away what Redshift lacks."""
    version = "PostgreSQL 8.0.2 on i686-pc-linux-gnu, compiled by GCC gcc (GCC) 3.4.2, Redshift 1.0.51304"
    execute(postgres, f"CREATE OR REPLACE FUNCTION aws_version() RETURNS text RETURN '{version}'")
    sent = []

    def relay(source, target, edits):
        with suppress(OSError):
            while data := source.recv(65536):
                if edits:
                    sent.append(data)
                for old, new in edits.items():
                    data = data.replace(old, new)
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def handle(client, *_):
        with socket.create_connection(("127.0.0.1", postgres.url.port)) as server:
            answers = threading.Thread(target=relay, args=(server, client, {}), daemon=True)
            answers.start()
            relay(client, server, LIKE_REDSHIFT)
            answers.join()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handle) as listener:
        listener.daemon_threads = True
        threading.Thread(target=listener.serve_forever, args=[0.01], daemon=True).start()
        url = f"postgresql://postgres@127.0.0.1:{listener.server_address[1]}/postgres"
        engine = warehouse_engine(url, tmp_path, "The URL")
        yield engine, sent
        engine.dispose()
        listener.shutdown()


def test_a_postgresql_url_reads_redshift_again_and_again(redshift):
    engine, sent = redshift
    for _ in range(8):
        assert len(query_series(engine, f"{SQL}; -- daily")[0].readings) == 2
    assert b"client_encoding\0utf8" in b"".join(sent)
    assert not any(word in b"".join(sent) for word in (b"SAVEPOINT", b"DEALLOCATE", b"hstore"))


def test_redshift_is_read_a_thousand_rows_at_a_time(redshift):
    engine, sent = redshift
    sql, limits = "SELECT generate_series(1, 3000)", {"timeout_seconds": 60, "to_shrink": ""}
    assert query_columns(engine, sql, max_rows=3000, **limits)[0].cells == list(range(1, 3001))
    assert b"".join(sent).count(b"FETCH FORWARD 1000 ") == 3
    with pytest.raises(HeadwaterError, match="more than 2,999 rows"):
        query_columns(engine, sql, max_rows=2999, **limits)


def test_redshift_gets_a_time_limit_and_a_read_only_transaction(redshift):
    sql = """SELECT current_date, setting::int AS ms, (current_setting('transaction_read_only') = 'on')::int
             FROM pg_settings WHERE name = 'statement_timeout'"""
    limit, read_only = (series.readings[0].value for series in query_series(redshift[0], sql))
    assert 0 < limit <= 60_010 and read_only


def test_redshift_gets_the_metrics_zone_for_one_query(redshift):
    sql = "SELECT current_date, extract(timezone_hour FROM now()) AS hours"
    found = [query_series(redshift[0], sql, SeriesLayout(timezone=zone)) for zone in ("Asia/Tokyo", "UTC")]
    assert [series.readings[0].value for [series] in found] == [9, 0]


def posing_as(name, engine):
    """Has a SQLite engine pass for another. Returns the list of its statements, each with its options."""
    engine.dialect.name, statements = name, []

    @event.listens_for(engine, "before_cursor_execute", retval=True)
    def note(_connection, _cursor, statement, parameters, context, _many):
        statements.append((statement, context.execution_options))
        return ("SELECT 1" if statement.startswith("ALTER SESSION") else statement), parameters

    return statements


def test_snowflake_gets_a_statement_timeout_in_whole_seconds(sqlite):
    statements = posing_as("snowflake", sqlite)
    query_series(sqlite, SQL, timeout_seconds=60)
    [(first, _), (second, _)] = statements
    setting, _, seconds = first.partition(" = ")
    assert (setting, second) == ("ALTER SESSION SET STATEMENT_TIMEOUT_IN_SECONDS", SQL)
    assert 0 < int(seconds) <= 61


def test_snowflake_gets_the_metrics_zone_on_a_connection_that_is_not_used_again(sqlite):
    statements = posing_as("snowflake", sqlite)
    query_series(sqlite, SQL, SeriesLayout(timezone="Asia/Tokyo"))
    assert statements[1][0] == "ALTER SESSION SET TIMEZONE = 'Asia/Tokyo'"
    event.listen(sqlite, "connect", lambda *_: statements.clear())
    sqlite.connect().close()
    assert not statements


def test_bigquery_gets_a_job_timeout(sqlite, monkeypatch):
    monkeypatch.setitem(sys.modules, "google.cloud.bigquery", SimpleNamespace(QueryJobConfig=dict))
    statements = posing_as("bigquery", sqlite)
    query_series(sqlite, SQL, timeout_seconds=60)
    [(statement, options)] = statements
    assert 0 < options["job_config"]["job_timeout_ms"] <= 60_010
    assert statement.endswith("'E%%'") and not options["no_parameters"]


@pytest.mark.parametrize(
    ("fixed", "cap", "allowed"), [(0, "NULL", range(6, 62)), (0, "'5'", [5]), (1, "NULL", [None])]
)
def test_clickhouse_gets_a_time_limit_that_its_profile_allows(sqlite, fixed, cap, allowed):
    execute(sqlite, "ATTACH ':memory:' AS system")
    setting = f"SELECT 'max_execution_time' AS name, {fixed} AS readonly, {cap} AS max"
    execute(sqlite, f"CREATE TABLE system.settings AS {setting}")
    statements = posing_as("clickhousedb", sqlite)
    query_series(sqlite, SQL, timeout_seconds=60)
    assert statements[-1][1]["settings"].get("max_execution_time") in allowed


def test_sql_for_clickhousedb_is_read_as_clickhouses(sqlite):
    posing_as("clickhousedb", sqlite)
    # Only to ClickHouse is the first string closed where it is.
    with pytest.raises(HeadwaterError, match="more than one statement"):
        query_series(sqlite, r"SELECT 'it\'s'; DROP TABLE sales -- '")
