import socket
import sqlite3
import threading
import time
import traceback
from contextlib import closing
from datetime import UTC, datetime

import pytest
from sqlalchemy import URL, create_engine, event

from analysis.errors import HeadwaterError
from analysis.series import Reading, Series
from connectors.tabular import SeriesLayout
from connectors.warehouse import query_series
from tests.postgres import temporary_postgres

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"


def day(number, hour=0):
    return datetime(2024, 1, number, hour, tzinfo=UTC)


def execute(engine, sql):
    with engine.begin() as connection:
        result = connection.exec_driver_sql(sql)
        return result.scalar() if result.returns_rows else None


def with_sales(engine):
    execute(engine, "DROP TABLE IF EXISTS sales")
    execute(engine, "CREATE TABLE sales (day date, region text, revenue numeric(10, 3))")
    execute(
        engine,
        "INSERT INTO sales VALUES ('2024-01-02', 'EU', 2.5), ('2024-01-01', 'EU', 1.234),"
        " ('2024-01-03', 'EU', NULL), ('2024-01-01', 'NA', 7), ('2024-01-02', 'NA', 8)",
    )
    yield engine
    engine.dispose()


@pytest.fixture(scope="module")
def postgres_url():
    with temporary_postgres() as url:
        yield url


@pytest.fixture
def postgres(postgres_url):
    yield from with_sales(create_engine(postgres_url))


@pytest.fixture
def sqlite(tmp_path):
    yield from with_sales(create_engine(f"sqlite:///{tmp_path / 'sales.db'}"))


@pytest.fixture
def memory():
    yield from with_sales(create_engine("sqlite://"))


@pytest.fixture(params=["sqlite", "memory", "postgres"])
def engine(request):
    return request.getfixturevalue(request.param)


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
        query_series(engine, f"{ENDLESS} SELECT i, i FROM n", max_rows=3)


def test_no_rows_is_an_error(engine):
    with pytest.raises(HeadwaterError, match="no rows"):
        query_series(engine, "SELECT * FROM sales WHERE region = 'Mars'")


def test_an_endless_query_times_out_and_leaves_the_engine_usable(engine):
    with pytest.raises(HeadwaterError, match=r"within 0\.2 seconds"):
        query_series(engine, f"{ENDLESS} SELECT max(i) FROM n", timeout_seconds=0.2)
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


def test_a_failure_gives_the_databases_reason(engine):
    with pytest.raises(HeadwaterError, match=r"query failed: .*profit") as caught:
        query_series(engine, "SELECT day, profit FROM sales")
    assert "DECLARE" not in str(caught.value)


def test_a_failure_never_shows_the_password(postgres_url):
    secret = "s3cr@t/word"
    # The server repeats an unknown database's name, which stands in for a driver that quotes its URL.
    engine = create_engine(postgres_url.set(password=secret, database=secret))
    with pytest.raises(HeadwaterError, match=r'database "\*\*\*" does not exist') as caught:
        query_series(engine, "SELECT 1")
    assert secret not in "".join(traceback.format_exception(caught.value))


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
