import socket
import sqlite3
import threading
import time
from contextlib import closing

import pytest
from sqlalchemy import URL, create_engine, event

from analysis.errors import HeadwaterError
from analysis.metrics import Reading, Series
from connectors.tables.series import SeriesLayout
from connectors.warehouse import query_series
from tests.connectors.warehouse.databases import day, execute
from tests.journeys.world import until

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"
MARIADB_NUMBERS = "seq_1_to_1000000000000"  # MariaDB ends a recursion after 1,000 rounds.


def endless(engine):
    numbers = f"WITH n(i) AS (SELECT seq FROM {MARIADB_NUMBERS} WHERE seq % 7)"
    return numbers if engine.dialect.name == "mysql" else ENDLESS


def test_rows_become_readings_oldest_first_and_null_is_a_gap(engine):
    assert query_series(engine, "SELECT * FROM sales WHERE region = 'EU'; -- daily") == [
        Series("revenue", (Reading(day(1), 1.234), Reading(day(2), 2.5)))
    ]


def test_a_long_result_needs_a_segment_column(engine):
    with pytest.raises(HeadwaterError, match=r"row 4.*segment_column.*probably 'region'"):
        query_series(engine, "SELECT * FROM sales")
    found = query_series(engine, "SELECT * FROM sales", SeriesLayout(segment_column="region"))
    assert found[1] == Series("revenue (NA)", (Reading(day(1), 7), Reading(day(2), 8)))


def test_colons_and_percent_signs_stay_text(engine):
    sql = "SELECT day, length(':a %s %% ?') AS size FROM sales WHERE region LIKE 'N%'"
    assert [reading.value for reading in query_series(engine, sql)[0].readings] == [10, 10]


def test_only_times_without_a_zone_take_the_layouts(postgres):
    layout = SeriesLayout(timezone="Europe/Berlin")
    naive = query_series(postgres, "SELECT timestamp '2024-01-01 12:00', 1 AS n, true AS ok", layout)
    aware = query_series(postgres, "SELECT timestamptz '2024-01-01 12:00+03', 1.5::float AS n", layout)
    assert naive == [Series("n", (Reading(day(1, 11), 1),))]
    assert aware == [Series("n", (Reading(day(1, 9), 1.5),))]


def test_a_decimal_epoch_is_a_time_and_nan_is_a_gap(postgres):
    sql = """SELECT extract(epoch FROM day) AS ts, coalesce(revenue, 'NaN') AS revenue
             FROM sales WHERE region = 'EU'"""
    assert query_series(postgres, sql)[0].readings == ((day(1), 1.234), (day(2), 2.5))


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("DELETE FROM sales", "starts with DELETE"),
        ("PRAGMA query_only = 0", "starts with PRAGMA"),
        ("SELECT 1; DELETE FROM sales", "more than one statement"),
        ("WITH gone AS (DELETE FROM sales RETURNING *) SELECT * FROM gone", "writes"),
        ("WITH one AS (SELECT 1) DELETE FROM sales", "writes"),
        ("SELECT * INTO backup FROM sales", "writes"),
        ("SELECT * FROM sales FOR UPDATE", "locks"),
        ("SELECT 1 DELETE FROM sales WHERE (", "cannot be parsed and contains DELETE"),
        ("SELECT 'open", "never closed"),
        (" -- nothing\n", "empty"),
    ],
)
def test_anything_but_one_query_is_refused(engine, sql, reason):
    with pytest.raises(HeadwaterError, match=f"was not run: .*{reason}"):
        query_series(engine, sql)
    assert execute(engine, "SELECT count(*) FROM sales") == 5


def test_a_plain_select_runs_even_if_the_parser_does_not_know_its_syntax(postgres):
    sql = "SELECT day, revenue FROM sales WHERE region IN ('NA', 'delete;') ORDER BY day USING >"
    assert query_series(postgres, sql)[0].readings == ((day(1), 7), (day(2), 8))


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "AUTOCOMMIT"])
def test_postgres_refuses_a_write_inside_a_function(postgres, isolation):
    execute(
        postgres,
        "CREATE OR REPLACE FUNCTION purge() RETURNS int AS 'DELETE FROM sales; SELECT 1' LANGUAGE sql",
    )
    with pytest.raises(HeadwaterError, match="read-only transaction"):
        query_series(postgres.execution_options(isolation_level=isolation), "SELECT now(), purge()")
    assert execute(postgres, "SELECT count(*) FROM sales") == 5


def test_sqlite_is_read_only_during_the_query(sqlite):
    [series] = query_series(sqlite, "SELECT '2024-01-01', query_only FROM pragma_query_only")
    assert series.readings == ((day(1), 1),)


def test_the_engine_can_write_again_afterwards(engine):
    query_series(engine, "SELECT * FROM sales WHERE region = 'EU'")
    execute(engine, "DELETE FROM sales")
    assert execute(engine, "SELECT count(*) FROM sales") == 0


def test_too_many_rows_is_an_error_without_fetching_them_all(engine):
    assert query_series(engine, "SELECT * FROM sales WHERE region = 'EU'", max_rows=3)
    with pytest.raises(HeadwaterError, match="more than 3 rows"):
        query_series(engine, f"{endless(engine)} SELECT i, i FROM n", max_rows=3)


def test_no_rows_is_an_error(engine):
    with pytest.raises(HeadwaterError, match="no rows"):
        query_series(engine, "SELECT * FROM sales WHERE region = 'Mars'")


def test_an_endless_query_times_out_and_leaves_the_engine_usable(engine):
    with pytest.raises(HeadwaterError, match=r"within 0\.2 seconds"):
        query_series(engine, f"{endless(engine)} SELECT max(i) FROM n", timeout_seconds=0.2)
    assert execute(engine, "SELECT count(*) FROM sales") == 5


def test_a_timeout_ends_the_query_on_the_server(postgres):
    with pytest.raises(HeadwaterError, match="did not answer"):
        query_series(postgres, "SELECT now(), pg_sleep(600)", timeout_seconds=0.3)
    sleeping = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    for _ in range(200):
        if not execute(postgres, sleeping):
            break
        time.sleep(0.05)
    assert execute(postgres, sleeping) == 0


def test_a_timeout_ends_the_wait_for_a_driver_that_cannot_be_interrupted(sqlite):
    release = threading.Event()
    sqlite.dispose()
    event.listen(sqlite, "connect", lambda driver, _: driver.create_function("stall", 0, release.wait))
    try:
        with pytest.raises(HeadwaterError, match="did not answer"):
            query_series(sqlite, "SELECT '2024-01-01', stall()", timeout_seconds=0.2)
    finally:
        release.set()


def test_a_timeout_ends_the_wait_for_a_server_that_never_answers():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = URL.create("postgresql+psycopg", "me", None, "127.0.0.1", silent.getsockname()[1], "sales")
        with pytest.raises(HeadwaterError, match="did not answer"):
            query_series(create_engine(url), "SELECT 1", timeout_seconds=0.2)


def test_mariadb_refuses_a_write_inside_a_function(mariadb):
    execute(mariadb, "CREATE OR REPLACE FUNCTION wipe() RETURNS int BEGIN DELETE FROM sales; RETURN 1; END")
    with pytest.raises(HeadwaterError, match="read-only transaction"):
        query_series(mariadb, "SELECT now(), wipe()")
    assert execute(mariadb, "SELECT count(*) FROM sales") == 5


def test_a_timeout_ends_the_query_on_mariadb(mariadb):
    with pytest.raises(HeadwaterError, match="did not answer"):
        query_series(
            mariadb, f"SELECT now(), count(*) FROM {MARIADB_NUMBERS} WHERE rand() < 2", timeout_seconds=0.3
        )
    running = "SELECT count(*) FROM information_schema.processlist WHERE info LIKE 'SELECT now()%'"
    until(lambda: not execute(mariadb, running))


@pytest.mark.parametrize("spelling", ["sqlite:///{}", "sqlite:///file:{}?uri=true"])
def test_a_missing_sqlite_file_is_not_created(tmp_path, spelling):
    path = tmp_path / "typo.db"
    engine = create_engine(spelling.format(path))
    with pytest.raises(HeadwaterError, match=r"no SQLite database at .*typo\.db"):
        query_series(engine, "SELECT '2024-01-01', 1")
    assert not path.exists()

    with closing(sqlite3.connect(path)):
        assert query_series(engine, "SELECT '2024-01-01', 1")[0].readings == ((day(1), 1),)
    engine.dispose()
