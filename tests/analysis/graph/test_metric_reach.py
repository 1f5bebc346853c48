"""Which metrics a column reaches. DuckDB is the judge of what a query depends on."""

from dataclasses import replace
from datetime import UTC, datetime

import duckdb
import pytest

from analysis.catalog import urns
from analysis.catalog.assets import Asset, Edge
from analysis.changes.consequence import consequence
from analysis.changes.diff import diff
from analysis.changes.severity import Reliance
from analysis.graph.metric_tables import DeclaredMetric, tables_by_metric
from analysis.graph.names import Names
from queries.query import QueryContext
from queries.reach import ReachQuery
from tests.catalogs import graph, t, table

COLUMNS = {
    "orders": "id customer_id day amount status note",
    "customers": "id region email",
    "visits": "day n",
}
SHOP = [table(name, columns) for name, columns in COLUMNS.items()]
RATIO = """
SELECT metric_time__day, CAST(revenue AS DOUBLE) / CAST(NULLIF(visits, 0) AS DOUBLE) AS revenue_a_visit
FROM (
  SELECT COALESCE(subq_9.metric_time__day, subq_14.metric_time__day) AS metric_time__day,
    MAX(subq_9.revenue) AS revenue, MAX(subq_14.visits) AS visits
  FROM (
    WITH sma_10000_cte AS (SELECT day AS metric_time__day, customer_id AS customer, amount AS revenue
                           FROM "db"."main"."orders" orders_src_10000)
    SELECT metric_time__day, SUM(revenue) AS revenue
    FROM (
      SELECT customers_src_10000.region AS customer__region, sma_10000_cte.metric_time__day, revenue
      FROM sma_10000_cte
      LEFT OUTER JOIN "db"."main"."customers" customers_src_10000
      ON sma_10000_cte.customer = customers_src_10000.id
    ) subq_5
    WHERE customer__region > 0
    GROUP BY metric_time__day
  ) subq_9
  FULL OUTER JOIN (
    SELECT day AS metric_time__day, SUM(n) AS visits FROM "db"."main"."visits" visits_src_10000 GROUP BY day
  ) subq_14 ON subq_9.metric_time__day = subq_14.metric_time__day
  GROUP BY COALESCE(subq_9.metric_time__day, subq_14.metric_time__day)
) subq_15"""
QUERIES = [
    "select day, sum(amount) from orders where status = 1 group by 1",
    "select day, count(*) from orders group by 1",
    "select * from visits",
    "with o as (select * from orders) select day, sum(amount) from o group by day",
    "select day, count(*) from orders o, customers c where c.id = customer_id and region = 1 group by 1",
    "select sum(amount) from orders where customer_id in (select id from customers where region = 1)",
    "select day, sum(amount / n) from orders join visits using (day) group by 1 having max(status) > 1",
    "select day, amount from orders union all select day, n from visits",
    "select day, count(*) as note from orders -- not customers.email\n where 'amount' <> '' group by 1",
    RATIO,
]


def reached(asked, sql, assets=SHOP, asset="orders", **more):
    names = Names(graph(*assets))
    query = ReachQuery(names.one(asked), [DeclaredMetric.of_query("Revenue", asset, sql)], **more)
    return query.answer(QueryContext(names, datetime.now(UTC), list)).metrics


def verdict(*args, **kwargs):
    hits = reached(*args, **kwargs).hits
    return "no" if not hits else "possibly" if hits[0].doubt else "yes"


def every_column():
    return [f"{name}.{column}" for name, columns in COLUMNS.items() for column in columns.split()]


@pytest.fixture(scope="module")
def warehouse():
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with duckdb.connect(config=offline) as connection:
        connection.execute("attach ':memory:' as db; use db")
        for name, columns in COLUMNS.items():
            values = ", ".join(f"(hash(i, '{name}{c}') % 4)::int as {c}" for c in columns.split())
            connection.execute(f"create table {name} as select {values} from range(30) t(i)")
        yield connection


@pytest.mark.parametrize("sql", QUERIES)
def test_a_column_reaches_a_metric_just_if_altering_it_moves_the_metric(warehouse, sql):
    def result():
        return sorted(map(repr, warehouse.execute(sql).fetchall()))

    usual = result()
    for place in every_column():
        name, column = place.split(".")
        warehouse.execute(f"begin; update {name} set {column} = -1")
        moves = result() != usual
        warehouse.execute("rollback")
        assert verdict(place, sql) == ("yes" if moves else "no"), place


@pytest.mark.parametrize("platform", ["snowflake", "bigquery", "mysql", "mssql", "s3"])
@pytest.mark.parametrize("marks", ['""', "``", "[]"])
def test_any_dialects_quotes_are_understood_on_any_platform(platform, marks):
    sql = "select <day>, sum(<amount>) from <db>.<main>.<orders> group by <day>"
    sql, assets = (
        sql.replace("<", marks[0]).replace(">", marks[1]),
        [table("orders", "day amount note", platform=platform)],
    )
    assert [verdict(f"orders.{column}", sql, assets) for column in ("amount", "note")] == ["yes", "no"]


def test_a_count_is_reached_by_what_chooses_rows_upstream_and_by_nothing_else():
    paid = table("paid", "day amount", ["orders"], sql="select day, amount from orders where status = 1")
    sql = "select day, count(*) from paid group by 1"
    [hit] = reached("orders.status", sql, [*SHOP, paid], "paid").hits
    assert (hit.table, hit.how, hit.doubt) == (t("paid"), "a filter in paid", "")
    assert verdict("orders.amount", sql, [*SHOP, paid], "paid") == "no"
    assert verdict("orders", "select now(), count(*) from paid", [*SHOP, paid], "paid") == "yes"


@pytest.mark.parametrize(
    ("sql", "asked", "why"),
    [
        ("select day, sum(amount from orders, customers", "customers.email", "could not be parsed"),
        ("select day, sum(amount) from {{ ref('orders') }} group by 1", "orders.note", "is a template"),
        ("select day, total from some_view", "orders.note", "some_view, which the catalog lacks"),
        ("select day, sum(n) from dev.mine.visits group by 1", "visits.n", "calls the table dev.mine.visits"),
        ("", "orders.note", "nothing says which"),
    ],
)
def test_what_cannot_be_told_is_possible(sql, asked, why):
    [hit] = reached(asked, sql).hits
    assert why in hit.doubt


def test_a_hop_without_column_lineage_and_a_star_without_a_schema_are_possible():
    assets = [*SHOP, table("copy", "day amount", ["orders"]), table("bare")]
    assert verdict("orders.note", "select day, amount from copy", assets, "copy") == "possibly"
    assert verdict("bare.amount", "select * from bare", assets, "bare") == "possibly"
    named = [verdict(f"bare.{c}", "select day, amount from bare", assets, "bare") for c in ("amount", "note")]
    assert named == ["yes", "no"]


def test_a_column_that_the_schema_lacks_leaves_no_doubt_about_the_others():
    assert verdict("orders.note", "select day, sum(undocumented) from orders group by 1") == "no"


def test_a_metric_that_anything_might_feed_is_a_blind_spot_that_keeps_a_private_name():
    [spot] = reached("visits.n", "select day, total from some_view").blind_spots
    assert "Revenue" in spot and "some_view" in spot
    [spot] = reached(
        "visits.n", "select day, total from some_view", may_see_metric=lambda _: False
    ).blind_spots
    assert "Revenue" not in spot and "some_view" not in spot
    assert reached("visits.n", QUERIES[0]).blind_spots == ()


def test_of_tables_of_one_name_the_metric_reads_those_beside_its_asset():
    dev = [replace(asset, urn=asset.urn.replace("PROD", "DEV")) for asset in SHOP]
    names, sql = Names(graph(*SHOP, *dev)), QUERIES[4]
    metrics = [DeclaredMetric.of_query("Placed", t("orders"), sql), DeclaredMetric.of_query("Loose", "", sql)]
    found = tables_by_metric(names, metrics)
    assert found["Placed"] == (t("orders"), t("customers")) and len(found["Loose"]) == 4
    assert verdict(urns.field_urn(t("orders"), "day"), sql, [*SHOP, *dev], "") == "possibly"


def test_a_metrics_tables_are_those_of_its_query_without_its_ctes():
    found = tables_by_metric(Names(graph(*SHOP)), [DeclaredMetric.of_query("Ratio", "orders", RATIO)])
    assert sorted(found["Ratio"]) == sorted(map(t, COLUMNS))


def rating(before, after, sql, asset="orders"):
    """Rates a change as a sweep does, which knows the metrics by the catalog after it."""
    before, after = graph(*before), graph(*after)
    reliance = Reliance.of(Names(after), [DeclaredMetric.of_query("Revenue", asset, sql)], {})
    changes = diff(before.catalog, after.catalog)
    found = consequence(before, after, [c for c in changes if c.urn == changes[0].urn], reliance).rating
    return found.severity, found.metrics, found.possible_metrics


HIGH, POSSIBLE, NONE = ("high", ("Revenue",), ()), ("medium", ("Revenue",), ("Revenue",)), ("low", (), ())
UNUSED = "select day, sum(amount) from (select day, amount, note from orders) group by 1"


@pytest.mark.parametrize(
    ("edit", "sql", "expected"),
    [
        ("id, region + 1 as region, email from raw", RATIO, HIGH),
        ("id, region, lower(email) as email from raw", RATIO, NONE),
        ("id, region, email from raw where email > ''", "select now(), count(*) from customers", HIGH),
        ("id, region, lower(email) as email from raw", "select now(), count(*) from customers", NONE),
        ("id, region, lower(email) as email from raw", "select sum(region from customers", POSSIBLE),
    ],
)
def test_an_edit_to_a_joined_table_is_rated_by_what_the_metric_reads_there(edit, sql, expected):
    def shop(select):
        customers = table("customers", COLUMNS["customers"], ["raw"], sql=f"select {select}")
        return [SHOP[0], SHOP[2], table("raw", COLUMNS["customers"]), customers]

    assert rating(shop("id, region, email from raw"), shop(edit), sql) == expected


@pytest.mark.parametrize(
    ("sql", "expected"), [(UNUSED, HIGH), ("select * from orders", HIGH), (QUERIES[3], NONE), (RATIO, NONE)]
)
def test_a_dropped_column_counts_if_the_query_names_or_returns_it(sql, expected):
    without = table("orders", COLUMNS["orders"].removesuffix(" note"))
    assert rating(SHOP, [without, *SHOP[1:]], sql) == expected
    assert verdict("orders.note", sql) == ("yes" if expected == HIGH else "no")


def test_a_dropped_column_reaches_the_metrics_below_its_readers_until_they_are_repaired():
    def shop(column, sql):
        return [table("raw", f"day {column}"), table("orders", "day amount", ["raw"], sql=sql)]

    was, metric = (
        shop("amount", "select day, amount from raw"),
        "select day, sum(amount) from orders group by 1",
    )
    assert rating(was, shop("", "select day, amount from raw"), metric) == HIGH
    before, repaired = graph(*was), graph(*shop("", "select day, 0 as amount from raw"))
    removal = [change for change in diff(before.catalog, repaired.catalog) if change.kind.breaks]
    reliance = Reliance.of(Names(repaired), [DeclaredMetric.of_query("Revenue", "orders", metric)], {})
    assert consequence(before, repaired, removal, reliance).rating.metrics == ()


@pytest.mark.parametrize(
    ("sql", "asset"), [(RATIO, "orders"), ("", "customers.region"), ("", t("customers"))]
)
def test_a_deleted_table_takes_its_metrics_with_it(sql, asset):
    assert rating(SHOP, [SHOP[0], replace(SHOP[1], removed=True), SHOP[2]], sql, asset) == HIGH


def test_a_deleted_dbt_model_leaves_its_metric_on_a_table_that_nothing_builds():
    model = Asset(t("orders", "dbt"))
    built = replace(SHOP[0], edges=(Edge(model.urn, t("orders")),))
    assert rating([model, built], [replace(model, removed=True), built], QUERIES[0]) == HIGH
