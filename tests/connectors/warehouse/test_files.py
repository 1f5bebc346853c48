"""DuckDB and SQLite files, opened as a configured metric opens them."""

import subprocess
import sys
from contextlib import contextmanager

import pytest
from sqlalchemy import event

from analysis.errors import HeadwaterError
from connectors.warehouse import query_series
from headwater.engines import warehouse_engine
from tests.connectors.warehouse.databases import day, duckdb_url, execute, reader

COUNT = "SELECT max(day), count(*) FROM sales"
WRITER = """
import sys, duckdb
connection = duckdb.connect(sys.argv[1], config={"autoinstall_known_extensions": False})
connection.execute("INSERT INTO sales VALUES ('2024-01-01', 'EU', 1)")
print("locked", flush=True)
sys.stdin.read()
connection.close()
"""


@contextmanager
def other_process_writing(engine):
    """Adds a row and holds the file's lock, as `dbt run` does, until its input is closed."""
    command = [sys.executable, "-c", WRITER, engine.url.database]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "locked\n"
        yield process


def rows(source, **limits):
    return query_series(source, COUNT, **limits)[0].readings[0].value


def test_another_process_can_write_between_reads_however_they_end(duckdb):
    source = reader(duckdb)
    assert rows(source) == 5
    with other_process_writing(duckdb):
        pass
    assert rows(source) == 6
    for sql, limits in [
        ("SELECT day, region::int FROM sales", {}),
        ("SELECT * FROM range(10000000000)", {"max_rows": 5}),
        ("SELECT sum(hash(range)) FROM range(10000000000000)", {"timeout_seconds": 0.3}),
    ]:
        with pytest.raises(HeadwaterError):
            query_series(source, sql, **limits)
        with other_process_writing(duckdb):
            pass
    assert rows(source) == 9


def test_a_locked_file_is_waited_for_until_the_timeout(duckdb):
    source = reader(duckdb)
    with other_process_writing(duckdb) as writer:
        with pytest.raises(HeadwaterError, match=r"`dbt run`, kept the DuckDB file locked for 1 seconds"):
            rows(source, timeout_seconds=1)
        source = reader(duckdb)
        event.listen(source, "handle_error", lambda _: writer.stdin.close())
        assert rows(source) == 6


@pytest.mark.parametrize("option", ["", "&access_mode=read_write"])
def test_duckdb_is_opened_read_only(duckdb, tmp_path, option):
    execute(duckdb, "CREATE SEQUENCE tickets")
    source = warehouse_engine(duckdb_url("sales.duckdb") + option, tmp_path, "The URL")
    with pytest.raises(HeadwaterError, match="read-only"):
        query_series(source, "SELECT current_date, nextval('tickets')")
    assert execute(duckdb, "SELECT nextval('tickets')") == 1


@pytest.mark.parametrize("url", [duckdb_url("typo.duckdb"), "sqlite:///typo.db"])
def test_a_mistyped_path_creates_nothing(tmp_path, url):
    with pytest.raises(HeadwaterError, match=r"no (DuckDB|SQLite) database at .*typo\."):
        query_series(warehouse_engine(url, tmp_path, "The URL"), COUNT)
    assert not list(tmp_path.iterdir())


def test_duckdb_in_memory_reads_files_and_times_with_a_zone(tmp_path):
    (tmp_path / "m.csv").write_text("ts,n\n2024-01-01 12:00:00+03,4\n")
    source = warehouse_engine(duckdb_url(":memory:"), tmp_path, "The URL")
    assert query_series(source, f"FROM '{tmp_path / 'm.csv'}'")[0].readings == ((day(1, 9), 4),)
