"""Loads and row counts, read in bulk from DataHub and from a warehouse's own records."""

import duckdb
import pytest
import requests
import sqlglot
from sqlalchemy import create_engine

from analysis.catalog import urns
from analysis.catalog.assets import Asset
from analysis.catalog.catalog import Catalog
from analysis.health.watched import Watched
from connectors.datahub import health, timeseries
from connectors.datahub.client import DataHub, DataHubOptions
from connectors.warehouse import table_metadata
from headwater.configuration import load
from headwater.measuring import open_warehouse
from sandbox.datahub import LocalDataHub
from sandbox.serving import serve
from sandbox.story.records import entity, save, table
from tests.postgres import temporary_postgres


def test_no_value_is_lost_or_repeated_where_many_share_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(timeseries, "PAGE", 5)
    times = [1000, 2000, *[3000] * 12, 4000, 4000, 4000, 5000, 6000, 6000]
    load = {"operationType": "INSERT", "lastUpdatedTimestamp": 1000, "queries": ["urn:li:query:a"]}
    records = [
        entity(table(f"t{n}"), operation={**load, "timestampMillis": at}) for n, at in enumerate(times)
    ]
    upkeep = {**load, "timestampMillis": 7000, "operationType": "CUSTOM", "customOperationType": "SELECT"}
    hub = LocalDataHub()
    assert (
        hub.load(
            [
                save(
                    [r for one in [*records, entity(table("u"), operation=upkeep)] for r in one],
                    tmp_path / "c.json",
                )
            ]
        )
        == []
    )
    with serve(hub.app) as url:
        datahub = DataHub(DataHubOptions(url, hub.token), requests.Session())
        observed, newest = health.read(datahub, health.ASPECTS[0], Watched(Catalog([])), 2000, 9000)
    assert sorted(urn for urn, _ in observed) == sorted(table(f"t{n}") for n in range(1, len(times)))
    assert newest == 7000


def looks(url, platform, name):
    """Returns a function that reads the table's count and version from the engine's records."""
    urn = urns.dataset_urn(platform, name)
    catalog = Catalog([Asset(urn), Asset(elsewhere := urns.dataset_urn("snowflake", name))])
    warehouse = open_warehouse(load(None), url)

    def look():
        [(found, count)] = table_metadata.read(warehouse, catalog, [urn, elsewhere], 1)
        assert found == urn
        return count.rows, count.version

    return look


def test_duckdb_tells_a_tables_rows(tmp_path):
    look = looks(f"duckdb:///{tmp_path}/shop.duckdb", "duckdb", "shop.main.orders")
    for statement, rows in (("create table orders as", 500), ("insert into orders", 1000)):
        with duckdb.connect(
            tmp_path / "shop.duckdb", config={"autoinstall_known_extensions": False}
        ) as writer:
            writer.execute(f"{statement} select * from range(500)")
        assert look()[0] == rows


def test_postgresql_tells_loads_and_rebuilds_but_no_load_that_was_rolled_back():
    fill = "insert into orders select generate_series(1, 500)"
    with temporary_postgres() as url:
        look, engine = looks(url.render_as_string(), "postgres", "postgres.public.orders"), create_engine(url)

        def after(*statements, commit=True):
            with engine.connect() as connection:
                for statement in statements:
                    connection.exec_driver_sql(statement)
                (connection.commit if commit else connection.rollback)()
                connection.exec_driver_sql("select pg_stat_force_next_flush()")
                connection.commit()
            return look()

        partition = "create table orders_1 partition of orders default"
        first = after(
            "create table orders (id int) partition by range (id)", partition, fill, "analyze orders"
        )
        second = after(fill, "analyze orders")
        assert (first[0], second[0]) == (500, 1000)
        after("analyze orders")
        assert after(fill, commit=False) == second
        rebuilt = after("truncate orders", fill, fill)
        assert rebuilt[0] == 1000 and rebuilt != second
        engine.dispose()


@pytest.mark.parametrize("dialect", ["snowflake", "bigquery", "redshift"])
def test_other_engines_get_a_query_that_parses_and_holds_no_odd_name(dialect):
    [sql] = table_metadata.queries(
        dialect, ["shop.main.orders", "shop.main.items", "x`; drop table y;--.z.t"]
    )
    assert len(sqlglot.parse_one(sql, dialect).selects) == 7 and "drop" not in sql
