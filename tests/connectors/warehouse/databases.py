"""What the tests of warehouses share."""

from datetime import UTC, datetime
from pathlib import Path

from headwater.engines import warehouse_engine


def day(number, hour=0):
    return datetime(2024, 1, number, hour, tzinfo=UTC)


def duckdb_url(path):
    return f"duckdb:///{path}?autoinstall_known_extensions=false"


def reader(engine):
    """The engine that Headwater builds for the same database."""
    return warehouse_engine(engine.url.render_as_string(hide_password=False), Path(), "The URL")


def execute(engine, sql):
    with engine.begin() as connection:
        result = connection.exec_driver_sql(sql, execution_options={"no_parameters": True})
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
