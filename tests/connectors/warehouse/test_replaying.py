"""The connection that measures, as the settings open it."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import duckdb as duckdb_driver
import pytest
from sqlalchemy import event

from analysis.errors import HeadwaterError
from analysis.measuring import NotMeasuredError, WarehouseError
from analysis.measuring.warehouse import Permissions, ValueKind
from connectors.tables.series import SeriesLayout
from connectors.warehouse import query_series
from connectors.warehouse.column_types import POSTGRES_TYPES, result_column
from connectors.warehouse.replaying import ReplayWarehouse
from headwater.configuration import Configuration, Environment
from headwater.measuring import metric_queries, open_warehouse
from headwater.metrics import Sources
from headwater.settings import Settings
from tests.connectors.warehouse.databases import execute, reader
from tests.connectors.warehouse.test_cloud import posing_as, redshift  # noqa: F401

METRIC = {"name": "Sales", "asset": "sales", "sql": "SELECT day, region, revenue FROM sales"}


def configured(folder, **settings):
    return Configuration(Settings.model_validate(settings), Environment(), folder)


def url_of(engine):
    return engine.url.render_as_string(hide_password=False)


@pytest.fixture
def opened(tmp_path):
    warehouses = []

    def open_on(engine, **settings):
        warehouses.append(open_warehouse(configured(tmp_path, warehouse={"url": url_of(engine), **settings})))
        return warehouses[-1]

    yield open_on
    for warehouse in warehouses:
        warehouse._get_engine().dispose()


@pytest.fixture(params=["duckdb", "postgres"])
def real(request):
    return request.getfixturevalue(request.param)


def test_it_knows_its_dialect_and_where_names_are_looked_up(opened, duckdb, postgres):
    assert (opened(duckdb).dialect, opened(duckdb).defaults) == ("duckdb", ("sales", ("main",)))
    assert (opened(postgres).dialect, opened(postgres).defaults) == ("postgres", ("postgres", ("public",)))


def test_redshift_is_recognised_behind_a_postgresql_url(redshift):  # noqa: F811
    warehouse = ReplayWarehouse(lambda: redshift[0], "postgres", Permissions(), 60, 1)
    assert (warehouse.dialect, warehouse.defaults) == ("redshift", ("postgres", ("public",)))
    kinds = [column.kind.name for column in warehouse.columns("SELECT * FROM sales LIMIT 0")]
    assert kinds == ["TIME", "TEXT", "EXACT"]


def test_columns_are_classified(opened, real):
    execute(real, "DROP TYPE IF EXISTS mood; CREATE TYPE mood AS ENUM ('ok')")
    values = "1, revenue, 1::float8, region, 'ok'::mood, true, day, now(), ARRAY[1], '1'::json"
    found = opened(real).columns(f'SELECT {values}, revenue::numeric(10, 1) AS "Net" FROM sales LIMIT 0')
    kinds = " ".join(column.kind.name for column in found)
    assert kinds == "EXACT EXACT FLOAT TEXT TEXT BOOLEAN TIME TIME OTHER OTHER EXACT"
    assert found[-1].name == "Net" and found[-1].type != found[1].type


@pytest.mark.parametrize(
    ("dialect", "codes"),
    [
        ("snowflake", (0, 1, 2, 13, 8, 5)),
        ("bigquery", ("BIGNUMERIC", "FLOAT", "STRING", "BOOLEAN", "DATETIME", "RECORD")),
        ("databricks", ("decimal", "double", "string", "boolean", "timestamp", "array")),
        (
            "trino",
            ("decimal(9, 2)", "real", "varchar(3)", "boolean", "time(3) with time zone", "array(date)"),
        ),
        ("redshift", (1700, 701, 1043, 16, 1184, 4000)),
    ],
)
def test_the_type_codes_of_other_drivers_are_classified(dialect, codes):
    found = [
        result_column(("a", code, None, None, None, None, True), dialect, POSTGRES_TYPES) for code in codes
    ]
    assert [column.kind for column in found] == list(ValueKind)


def test_a_bigquery_array_is_not_taken_for_its_elements():
    assert (
        result_column(("a", "INTEGER", None, None, None, None, False), "bigquery", {}).kind is ValueKind.OTHER
    )


@pytest.mark.parametrize(
    ("sql", "kind", "clause"),
    [
        ("SELECT profit FROM sales", NotMeasuredError, "a column does not exist, at `profit`"),
        ("SELECT region::int FROM sales", NotMeasuredError, "a value cannot be converted to the type that"),
        ("SELECT region FROM sales", NotMeasuredError, "the query returns more than 2 rows"),
        ("SELECT 1 FROM refunds", WarehouseError, "a table does not exist, or may not be read, at `refunds`"),
    ],
)
def test_a_failure_is_a_clause_that_tells_whether_to_try_again(opened, real, sql, kind, clause):
    warehouse = opened(real)
    with pytest.raises(NotMeasuredError) as raised:
        warehouse.rows(sql, 2)
    assert raised.type is kind and str(raised.value).startswith(clause) and "EU" not in str(raised.value)


def test_a_slow_query_is_stopped_and_its_time_is_counted(opened, real):
    warehouse = opened(real, timeout_seconds=0.5)
    series = ", ".join(f"generate_series(1, 9999) AS {name} ({name})" for name in "abc")
    with pytest.raises(WarehouseError, match=r"^the warehouse did not answer within 0\.5 seconds$"):
        warehouse.rows(f"SELECT sum(a % (b + c)) FROM {series}", 1)
    assert 0.5 <= warehouse.seconds_spent < 5


def test_postgresql_runs_it_read_only_and_reads_backslashes_as_the_guard_does(opened, postgres):
    warehouse = opened(postgres, connect_args={"options": "-c standard_conforming_strings=off"})
    sql = r"SELECT current_setting('transaction_read_only'), length('\\')"
    assert warehouse.rows(sql, 1) == [("on", 2)]


def test_a_zone_holds_for_one_query(opened, real):
    warehouse, sql = opened(real), "SELECT current_setting('TimeZone')"
    usual = warehouse.rows(sql, 1)
    assert warehouse.rows(sql, 1, "Asia/Tokyo") == [("Asia/Tokyo",)] != usual == warehouse.rows(sql, 1)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM read_csv('{planted}')",
        "SELECT * FROM '{planted}'",
        "SELECT * FROM glob('{planted}')",
        "COPY sales TO '{planted}'",
        "SET enable_external_access = true",
        "SET memory_limit = '100GB'",
        "DELETE FROM sales",
    ],
)
def test_duckdb_reaches_nothing_but_its_file_even_without_the_guard(opened, duckdb, tmp_path, sql):
    (planted := tmp_path / "planted.csv").write_text("a\nhunter2\n")
    with pytest.raises(NotMeasuredError):
        opened(duckdb).rows(sql.format(planted=planted), 10)
    assert planted.read_text() == "a\nhunter2\n" and execute(duckdb, "SELECT count(*) FROM sales") == 5


def test_duckdbs_memory_limit_can_be_set_and_its_sandbox_cannot(opened, duckdb):
    config = {"memory_limit": "256MiB", "python_enable_replacements": True, "autoload_known_extensions": True}
    sql = "SELECT " + ", ".join(f"current_setting('{name}')" for name in config)
    assert opened(duckdb, connect_args={"config": config}).rows(sql, 1) == [("256.0 MiB", False, False)]


def test_duckdb_is_shared_with_a_metrics_connection_and_left_to_a_writer(opened, duckdb):
    warehouse, count = opened(duckdb), "SELECT count(*) FROM sales"
    with reader(duckdb).connect() as metric, ThreadPoolExecutor(3) as threads:
        assert list(threads.map(warehouse.rows, [count] * 3, [1] * 3)) == [[(5,)]] * 3
        assert metric.exec_driver_sql("SELECT current_setting('enable_external_access')").scalar()
    execute(duckdb, "DELETE FROM sales")
    assert warehouse.rows(count, 1) == [(0,)]


def test_duckdb_waits_for_a_writer_in_this_process(opened, duckdb):
    writer = duckdb_driver.connect(duckdb.url.database, config={"autoinstall_known_extensions": False})
    with closing(writer), pytest.raises(WarehouseError, match="a writer kept the DuckDB file locked"):
        opened(duckdb, timeout_seconds=0.5).rows("SELECT 1", 1)


@pytest.mark.parametrize(
    ("name", "limits"),
    [
        (
            "trino",
            ["SET SESSION query_max_run_time = '", "SET SESSION query_max_scan_physical_bytes = '77B'"],
        ),
        ("databricks", ["SET STATEMENT_TIMEOUT = "]),
    ],
)
def test_trino_and_databricks_run_catalog_sql_only_under_their_limits(sqlite, name, limits):
    statements, warehouse = (
        posing_as(name, sqlite),
        ReplayWarehouse(lambda: sqlite, name, Permissions(), 9, 77),
    )
    with pytest.raises(NotMeasuredError):  # SQLite refuses the SET.
        warehouse.rows("SELECT 2", 1)
    assert len(statements) == 1

    @event.listens_for(sqlite, "before_cursor_execute", retval=True)
    def accept(_connection, _cursor, statement, parameters, *_):
        return ("SELECT 1" if statement.startswith("SET") else statement), parameters

    assert warehouse.rows("SELECT 2", 1) == [(2,)]
    assert all(sent.startswith(limit) for (sent, _), limit in zip(statements[1:-1], limits, strict=True))


def test_a_metrics_own_query_still_runs_where_trino_refuses_the_limit(sqlite):
    statements = posing_as("trino", sqlite)
    assert query_series(sqlite, "SELECT day, revenue FROM sales WHERE region = 'NA'")
    assert statements[0][0].startswith("SET SESSION query_max_run_time")


def test_a_view_over_a_file_says_that_files_are_off(opened, duckdb, tmp_path):
    (planted := tmp_path / "planted.csv").write_text("a\n1\n")
    execute(duckdb, f"CREATE VIEW planted_view AS FROM '{planted}'")
    with pytest.raises(NotMeasuredError, match=r"^it reads a file, and access to files is off$"):
        opened(duckdb).rows("SELECT * FROM planted_view", 1)


def test_bigquery_gets_the_byte_cap(sqlite, monkeypatch):
    monkeypatch.setitem(sys.modules, "google.cloud.bigquery", SimpleNamespace(QueryJobConfig=dict))
    statements = posing_as("bigquery", sqlite)
    ReplayWarehouse(lambda: sqlite, "bigquery", Permissions(), 9, 77).rows("SELECT 1", 1)
    assert statements[0][1]["job_config"]["maximum_bytes_billed"] == 77


def test_a_metric_without_a_url_is_read_in_the_warehouse_and_replayed_under_the_same_names(duckdb, tmp_path):
    metrics = [{**METRIC, "segment_column": "region"}, {"name": "Rows", "asset": "a", "datahub": "row_count"}]
    configuration = configured(tmp_path, warehouse={"url": "duckdb:///sales.duckdb"}, metrics=metrics)
    stored = Sources(configuration, None, None).metric(configuration.settings.metrics[0]).read()
    [query] = metric_queries(configuration, open_warehouse(configuration))
    assert [series.name for series in stored] == ["Sales (EU)", "Sales (NA)"]
    assert query.read(query.sql) == stored and query.read(f"{query.sql} WHERE false") == []


def test_a_result_that_is_no_series_is_not_measured(opened, duckdb):
    with pytest.raises(NotMeasuredError, match="cannot be read as the metric's series"):
        opened(duckdb).series("SELECT region FROM sales", SeriesLayout())


def test_a_metric_with_no_warehouse_at_all_says_where_to_give_one(tmp_path):
    configuration = configured(tmp_path, metrics=[METRIC])
    assert open_warehouse(configuration) is None
    with pytest.raises(HeadwaterError, match=r"for it or under \[warehouse\]"):
        Sources(configuration, None, None).metric(configuration.settings.metrics[0]).read()


def test_a_given_url_starts_at_the_working_directory(duckdb, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    configuration = configured(tmp_path / "elsewhere", warehouse={"schemas": ["main"]})
    warehouse = open_warehouse(configuration, "duckdb:///sales.duckdb")
    assert warehouse.defaults.database == "sales" and warehouse.permissions.schemas == ("main",)
    with pytest.raises(WarehouseError, match=r"^there is no DuckDB database at .*absent\.duckdb$"):
        open_warehouse(configuration, "duckdb:///absent.duckdb").rows("SELECT 1", 1)


@pytest.mark.parametrize(
    ("section", "problem"),
    [
        ({}, "needs either url"),
        ({"url_env": "HEADWATER_TEST_UNSET"}, "url_env names is not set"),
        ({"url": "sqlite:///a.db"}, "cannot be measured in sqlite"),
        ({"url": "duckdb:///:memory:"}, "only in a local file"),
    ],
)
def test_a_section_that_leads_to_no_usable_warehouse_is_refused_at_once(tmp_path, section, problem):
    with pytest.raises(HeadwaterError, match=problem):
        open_warehouse(configured(tmp_path, warehouse=section))
