"""A query runs in its metric's time zone."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import StaticPool, create_engine

from analysis.errors import HeadwaterError
from connectors.tables.series import SeriesLayout
from connectors.warehouse import query_series
from tests.connectors.warehouse.databases import execute

WEST, EAST = "America/Los_Angeles", "Asia/Tokyo"
ORDERS = """(VALUES (timestamptz '2026-03-02 03:00Z'), (timestamptz '2026-03-02 12:00Z'),
    (timestamptz '2026-03-02 20:00Z'), (timestamptz '2026-03-03 12:00Z')) AS orders(placed)"""


@pytest.fixture(params=["postgres", "duckdb"])
def pooled(request):
    """An engine whose one connection every query shares, in UTC."""
    engine = create_engine(request.getfixturevalue(request.param).url, poolclass=StaticPool)
    execute(engine, "SET SESSION TimeZone = 'UTC'")
    yield engine
    engine.dispose()


def by_day(engine, sql, zone):
    [series] = query_series(engine, sql, SeriesLayout(timezone=zone))
    return {at.astimezone(ZoneInfo(zone)).day: value for at, value in series.readings}


@pytest.mark.parametrize("day", ["date_trunc('day', placed)", "placed::date"])
def test_days_are_cut_in_the_metrics_zone(pooled, day):
    sql = f"SELECT {day}, count(*) FROM {ORDERS} GROUP BY 1"
    assert by_day(pooled, sql, WEST) == {1: 1, 2: 2, 3: 1}
    assert by_day(pooled, sql, EAST) == {2: 2, 3: 2}
    assert by_day(pooled, sql, "UTC") == {2: 3, 3: 1}


@pytest.mark.parametrize("zone", [WEST, EAST])
def test_days_that_were_cut_in_utc_keep_their_dates(pooled, zone):
    day = "date_trunc('day', placed AT TIME ZONE 'UTC') AT TIME ZONE 'UTC'"
    assert by_day(pooled, f"SELECT {day}, count(*) FROM {ORDERS} GROUP BY 1", zone) == {2: 3, 3: 1}


def test_the_servers_zone_is_back_after_a_failure_and_holds_by_default(pooled):
    execute(pooled, f"SET SESSION TimeZone = '{EAST}'")
    with pytest.raises(HeadwaterError, match="cannot be converted"):
        by_day(pooled, "SELECT day, region::int FROM sales", WEST)
    assert by_day(pooled, f"SELECT placed::date, count(*) FROM {ORDERS} GROUP BY 1", "UTC") == {2: 2, 3: 2}


def test_a_wrong_zone_never_reaches_the_server(pooled):
    with pytest.raises(HeadwaterError, match="is not a time zone"):
        query_series(pooled, "SELECT * FROM sales", SeriesLayout(timezone="Los Angeles"))


def test_mariadb_answers_even_without_its_time_zone_tables(mariadb):
    [series] = query_series(mariadb, "SELECT min(day), count(*) FROM sales", SeriesLayout(timezone=WEST))
    assert series.readings == ((datetime(2024, 1, 1, 8, tzinfo=UTC), 5),)
