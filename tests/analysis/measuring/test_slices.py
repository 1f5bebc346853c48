import json
from dataclasses import replace
from datetime import timedelta

import duckdb
import pytest
import sqlglot
from sqlalchemy import create_engine

from analysis.catalog import urns
from analysis.catalog.assets import Asset, Column
from analysis.catalog.catalog import Catalog
from analysis.graph import Graph
from analysis.measuring import Cell, MetricMove, WarehouseError
from analysis.measuring.sensitive import Sensitive
from analysis.measuring.slices import find_slices
from analysis.measuring.tables import Tables
from analysis.policy.scope import Policy
from headwater.configuration import load
from headwater.measuring import metric_queries, open_warehouse
from tests.postgres import temporary_postgres

# 30 days of 1,200 orders, with a column for each case. The last day, 2026-03-31, is the one that moves.
ORDERS = """
    CREATE TABLE orders AS SELECT
        d * 10000 + n AS order_id, n % 7 AS user_id, n % 4 AS store_id, d AS day_number, n,
        DATE '2026-03-02' + CAST(d AS INT) AS ordered_on,
        TIMESTAMP '2026-03-02 12:00' + d * INTERVAL '1 day' AS created_at,
        (ARRAY['US', 'DE', 'FR', 'Côte d''Ivoire 5%'])[1 + n % 4] AS country,
        (ARRAY['web', 'ios', NULL])[1 + n % 3] AS platform,
        n % 5 = 0 AS is_gift, (ARRAY['a', 'b'])[1 + n / 600] AS cohort, 'load ' || d AS batch,
        CAST(20 + (n * 31 + d * d * 17) % 23 AS NUMERIC(8, 2)) AS amount
    FROM generate_series(0, 29) AS days(d), generate_series(0, 1199) AS numbers(n)
"""
STORES = "CREATE TABLE stores AS SELECT n AS id, 'zone ' || n % 2 AS zone FROM generate_series(0, 3) AS s(n)"
LAST = "ordered_on = '2026-03-31'"
DE_IOS = f"DELETE FROM orders WHERE {LAST} AND country = 'DE' AND platform = 'ios'"
HALF = f"DELETE FROM orders WHERE {LAST} AND n % 120 < 60"
REVENUE = "select ordered_on, sum(amount) as revenue from orders group by 1"
FOUND = ["country = DE and platform = ios"]


class Shop:
    def __init__(self, folder, *changes, url=None):
        self.folder, self.url = folder, url or "duckdb:///shop.duckdb"
        if url:
            engine = create_engine(url)
            with engine.begin() as connection:
                connection.connection.execute(";".join([ORDERS, STORES, *changes]))
            engine.dispose()
        else:
            with duckdb.connect(
                folder / "shop.duckdb", config={"autoinstall_known_extensions": False}
            ) as file:
                file.execute(";".join([ORDERS.replace("n / 600", "n // 600"), STORES, *changes]))

    def parts(self, sql=REVENUE, lag=timedelta(days=7), **settings):
        """Returns the arguments of `find_slices`. Each series' last period is expected to be as `lag` ago."""
        declared = {"name": "Sales", "asset": "orders", "sql": sql, **settings}
        lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in declared.items())
        (self.folder / "headwater.toml").write_text(f'[warehouse]\nurl = "{self.url}"\n[[metrics]]\n{lines}')
        configuration = load(self.folder / "headwater.toml")
        warehouse = open_warehouse(configuration)
        [metric] = metric_queries(configuration, warehouse)
        place = f"{warehouse.defaults.database}.{warehouse.defaults.schemas[0]}"
        orders, stores = (
            urns.dataset_urn(warehouse.dialect, f"{place}.{name}") for name in ("orders", "stores")
        )
        cohort = Column("cohort", "cohort", tags=("urn:li:tag:pii",))
        catalog, cells, earlier = Catalog([Asset(orders, columns=(cohort,)), Asset(stores)]), [], []
        for series in metric.read(sql):
            *before, last = series.readings
            if abs(last.value / (expected := dict(before)[last.at - lag]) - 1) > 0.03:
                cells.append(Cell(series.name, last.at, last.value, expected))
                earlier += [Cell(series.name, at, value, value) for at, value in before[-28:]]
        sensitive = Sensitive(Graph(catalog), Policy())
        return (
            warehouse,
            Tables(catalog, warehouse),
            sensitive,
            metric,
            MetricMove(tuple(cells), tuple(earlier)),
        )

    def slicing(self, sql=REVENUE, **settings):
        return find_slices(*self.parts(sql, **settings))


class Recorder:
    """Stands before a warehouse, and keeps what went there and what came back."""

    def __init__(self, warehouse):
        self.warehouse, self.queries, self.results = warehouse, [], []

    def __getattr__(self, name):
        return getattr(self.warehouse, name)

    def rows(self, sql, most, timezone="UTC"):
        self.queries.append(sql)
        self.results += (rows := self.warehouse.rows(sql, most, timezone))
        return rows


class OtherEngine(Recorder):
    """Takes SQL in another dialect, and has DuckDB run its translation."""

    def __init__(self, warehouse, dialect):
        super().__init__(warehouse)
        self.dialect = dialect

    def translated(self, sql):
        return sqlglot.parse_one(sql, self.dialect).sql("duckdb")

    def columns(self, sql):
        return self.warehouse.columns(self.translated(sql))

    def rows(self, sql, most, timezone="UTC"):
        return super().rows(self.translated(sql), most, timezone)


def named(slicing):
    return slicing.reason or [" and ".join(map(" = ".join, each.where)) for each in slicing.slices]


@pytest.fixture(scope="module")
def dropped(tmp_path_factory):
    return Shop(tmp_path_factory.mktemp("dropped"), DE_IOS)


def test_a_vanished_slice_is_named_with_its_share_and_only_fit_columns_are_searched(dropped):
    slicing = dropped.slicing()
    assert named(slicing) == FOUND
    assert slicing.slices[0].share == pytest.approx(1, abs=0.05)
    assert slicing.dimensions == ("country", "platform", "is_gift")


@pytest.mark.parametrize(
    "sql",
    [
        "select count(*), created_at::date from orders o where n >= 0 group by all order by 2 desc limit 30",
        "select strftime(created_at, '%Y-%m-%d') d, round(sum(amount) / 100, 2)"
        " from orders group by d having sum(n) > 9",
        "select ordered_on, count(distinct order_id) - count(*) filter (n < 0) as net from orders group by 1",
        "with orders as (select * from main.orders),"
        " daily as (select ordered_on, sum(amount) r from orders group by 1) select * from daily order by 1",
        "select ordered_on, sum(amount) from orders a join (select order_id from orders) b using (order_id)"
        " group by 1",
        "select day, r * 2 as twice from (select ordered_on as day, sum(a) as r from"
        " (select ordered_on, amount as a from orders) group by 1)",
        "with days as (select distinct ordered_on from orders),"
        " daily as (select ordered_on, sum(amount) r from orders group by 1)"
        " select days.ordered_on, coalesce(daily.r, 0) r from days left join daily using (ordered_on)",
    ],
)
def test_metrics_of_other_shapes_are_sliced(dropped, sql):
    assert named(dropped.slicing(sql)) == FOUND


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("select ordered_on, stddev(n) * count(*) as v from orders group by 1", "not a sum"),
        (
            "select ordered_on, count(distinct user_id) + count(*) v from orders group by 1",
            "do not add up",
        ),
        (f"{REVENUE} union all select date '2020-01-01', 1", "union"),
        (f"select * from ({REVENUE}) as daily(a, b)", "no column with a few values"),
        ("select ordered_on, sum(amount) v from orders where random() < 2 group by 1", "calls `random()`"),
    ],
)
def test_what_cannot_be_sliced_gives_a_reason(dropped, sql, reason):
    assert reason in dropped.slicing(sql).reason


def test_declared_dimensions_may_be_joined_or_computed_but_never_sensitive(dropped):
    sql = """
        with rows as (select *, lower(country) as market, upper(cohort) as wave from orders)
        select ordered_on, sum(amount) v from rows join stores on stores.id = store_id group by 1
    """
    slicing = dropped.slicing(sql, dimensions=["stores.zone", "Market", "cohort", "wave"])
    assert (named(slicing), slicing.dimensions) == (["market = de"], ("zone", "market"))
    assert "may be shown" in dropped.slicing(dimensions=["cohort"]).reason


def test_only_the_segment_and_the_column_that_moved_are_sliced(dropped):
    sql = "select country, ordered_on, 1 as one, sum(amount) as net from orders group by 1, 2"
    slicing = dropped.slicing(sql, segment_column="country")
    assert (named(slicing), slicing.dimensions) == (["platform = ios"], ("platform", "is_gift"))


def test_an_even_drop_blames_no_slice(tmp_path):
    slicing = Shop(tmp_path, HALF).slicing()
    assert (slicing.slices, slicing.reason, len(slicing.dimensions)) == ((), "", 3)


def test_several_slices_are_ranked_and_may_hold_nulls_and_quotes(tmp_path):
    gone = f"DELETE FROM orders WHERE {LAST} AND (country LIKE 'C%' OR country = 'US' AND platform IS NULL)"
    slicing = Shop(tmp_path, gone).slicing()
    assert named(slicing) == ["country = Côte d'Ivoire 5%", "country = US and platform = NULL"]
    assert [each.share for each in slicing.slices] == pytest.approx([0.75, 0.25], abs=0.03)


def test_rows_in_two_overlapping_slices_count_for_one_of_them(tmp_path):
    factor = "if(platform = 'web', 3, 1) * if(is_gift, 3, 1)"
    slicing = Shop(tmp_path, f"UPDATE orders SET amount = amount * {factor} WHERE {LAST}").slicing()
    assert sorted(named(slicing)) == ["is_gift = true", "platform = web"]
    assert sum(each.share for each in slicing.slices) == pytest.approx(1, abs=0.03)


def test_a_relabelled_value_is_not_blamed_for_an_even_drop(tmp_path):
    renamed = f"UPDATE orders SET platform = 'iOS' WHERE {LAST} AND platform = 'ios'"
    assert "relabelled" in Shop(tmp_path, renamed, HALF.replace("< 60", "< 12")).slicing().reason


def test_a_period_without_any_row_is_spread_evenly(tmp_path):
    *about, move = Shop(tmp_path, DE_IOS).parts()
    [cell] = move.cells
    missing = replace(cell, at=cell.at + timedelta(days=1), actual=0)
    assert named(find_slices(*about, replace(move, cells=(missing,)))) == []


def test_a_new_slice_holds_a_rise_and_dilutes_an_average(tmp_path):
    bots = f"SELECT * REPLACE ('bot' AS platform, 0 AS amount) FROM orders WHERE {LAST} AND n < 300"
    shop = Shop(tmp_path, f"INSERT INTO orders {bots}")
    for value in ("count(*)", "avg(amount)"):
        assert named(shop.slicing(f"select ordered_on, {value} from orders group by 1")) == ["platform = bot"]


def test_a_ratio_is_blamed_on_the_slice_whose_rate_fell_not_one_that_lost_rows(tmp_path):
    cheap = f"UPDATE orders SET amount = amount / 4 WHERE {LAST} AND is_gift"
    sql = "select ordered_on, round(100.0 * sum(amount) / nullif(count(*), 0), 1) from orders group by 1"
    assert named(Shop(tmp_path, cheap, DE_IOS).slicing(sql)) == ["is_gift = true"]


def test_a_small_group_never_leaves_the_warehouse_and_its_move_is_not_called_even(tmp_path):
    whale = f"UPDATE orders SET country = 'Tuvalu', amount = 4000 WHERE {LAST} AND n < 9"
    warehouse, *others = Shop(tmp_path, whale).parts(dimensions=["country"])
    slicing = find_slices(recorder := Recorder(warehouse), *others)
    assert "uneven" in slicing.reason
    assert "Tuvalu" not in str(recorder.results) and "DE" in str(recorder.results)
    assert len(recorder.queries) <= 4


def test_a_move_over_many_slices_is_not_called_even(tmp_path):
    towns = "UPDATE orders SET country = 'town ' || n % 40"
    shop = Shop(tmp_path, towns, f"DELETE FROM orders WHERE {LAST} AND n % 40 < 20")
    assert "uneven" in shop.slicing(dimensions=["country"]).reason


def test_thin_data_is_not_called_even(tmp_path):
    shop = Shop(tmp_path, "DELETE FROM orders WHERE hash(order_id) % 40 > 0", HALF.replace("< 60", "< 20"))
    assert "too few rows" in shop.slicing().reason


def test_a_slice_that_is_always_closed_at_that_local_hour_is_not_blamed(tmp_path):
    hourly = "UPDATE orders SET created_at = created_at + n // 600 * INTERVAL 1 HOUR"
    closed = "DELETE FROM orders WHERE country = 'US' AND n >= 600 AND day_number % 7 = 1"
    sql = "select created_at, sum(amount) from orders group by 1"
    assert named(Shop(tmp_path, hourly, closed, HALF).slicing(sql, timezone="Europe/Berlin")) == []


def test_a_rollup_with_a_row_for_each_segment_is_sliced_by_them(tmp_path):
    rollup = (
        "CREATE OR REPLACE TABLE orders AS"
        " SELECT ordered_on, country, sum(amount) AS revenue FROM orders GROUP BY ALL"
    )
    less = f"UPDATE orders SET revenue = revenue * if(country = 'FR', 0.2, 0.95) WHERE {LAST}"
    sql = "select ordered_on, country, revenue from orders"
    assert named(Shop(tmp_path, rollup, less).slicing(sql, segment_column="country")) == ["country = FR"]


def test_stored_values_that_the_warehouse_no_longer_gives_are_a_reason(dropped):
    *about, move = dropped.parts()
    halved = tuple(replace(cell, actual=cell.actual / 2) for cell in (*move.cells, *move.earlier))
    assert "do not add up" in find_slices(*about, replace(move, cells=halved[:1])).reason
    assert "have changed" in find_slices(*about, replace(move, earlier=halved[1:])).reason
    assert "too few periods" in find_slices(*about, replace(move, earlier=())).reason


def test_an_uncatalogued_table_is_a_reason_but_a_failing_warehouse_an_error(tmp_path):
    warehouse, tables, *others = Shop(tmp_path, DE_IOS).parts()
    assert "not in the catalog" in find_slices(warehouse, Tables(Catalog([]), warehouse), *others).reason
    (tmp_path / "shop.duckdb").unlink()
    with pytest.raises(WarehouseError):
        find_slices(warehouse, tables, *others)


def test_postgresql_slices_sums_and_averages(tmp_path):
    cheap = f"UPDATE orders SET amount = 1 WHERE {LAST} AND (country LIKE 'C%' OR country = 'US' AND is_gift)"
    with temporary_postgres() as url:
        shop = Shop(tmp_path, cheap, url=url.render_as_string())
        for sql in (
            "select date_trunc('day', created_at), sum(amount) from orders group by 1 order by 1",
            "with o as (select * from orders) select ordered_on, round(avg(amount), 2) from o group by 1",
        ):
            assert named(shop.slicing(sql)) == [
                "country = Côte d'Ivoire 5%",
                "country = US and is_gift = true",
            ]


@pytest.mark.parametrize("dialect", ["snowflake", "bigquery", "databricks", "redshift", "trino"])
def test_the_sql_for_other_engines_parses_and_means_the_same(dropped, dialect):
    warehouse, tables, sensitive, metric, move = dropped.parts()
    other = OtherEngine(warehouse, dialect)
    translating = replace(metric, read=lambda sql: metric.read(other.translated(sql)))
    assert named(find_slices(other, tables, sensitive, translating, move)) == FOUND
