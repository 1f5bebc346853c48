from dataclasses import replace

import duckdb
import pytest

from analysis.catalog.assets import Asset, ColumnEdge, Edge, Sql
from analysis.catalog.catalog import Catalog
from analysis.changes import Change, Kind
from analysis.changes.readers import breakage
from analysis.gate import GateVerdict, Rule
from analysis.gate.overlay import Edit
from analysis.gate.review import review
from tests.catalogs import t, table

TABLES = {"orders": "id amount tax", "refunds": "id amount tax", "users": "id name"}
QUERIES = [
    "select sum(tax) as s from orders",
    "select id from orders",
    "select * from orders",
    "select o.TAX from orders o",
    "select id from orders where tax > 0",
    "select id from orders order by tax",
    "select count(*) as n from orders group by tax",
    "select id from orders qualify row_number() over (partition by tax order by id) = 1",
    "select id from orders group by id having max(tax) > 0",
    "with unused as (select tax from orders), used as (select id from orders) select * from used, unused",
    "with a as (select tax, id from orders) select id from a",
    "with a as (select * from orders), b as (select a.* from a) select tax from b",
    "with a as (select *, 0 as levy from orders) select levy from a",
    "with a as (select id, 0 as tax from orders) select tax from a",
    "with orders as (select * from refunds) select tax from orders",
    "select r.tax from orders o join refunds r on o.id = r.id",
    "select o.id from orders o join refunds r on o.tax = r.tax",
    "select o.id from orders o join refunds r using (tax)",
    "select o.id from refunds r left join orders o using (id, tax)",
    "select o.id from orders o natural join refunds r",
    "select tax from users left join orders using (id)",
    "select id from refunds where exists (select 1 from orders where tax > 0)",
    "select id from users where id in (select tax from orders)",
    "select amount * 0.2 as tax from orders order by tax",
    "select amount * 0.2 as tax, tax + 1 as more from orders",
    "select coalesce(tax, 0) as tax from orders",
    "select * exclude (tax) from orders",
    "select * exclude (amount) from orders",
    "select * replace (0 as tax) from orders",
    "select * from orders union all select * from refunds",
    "select * from refunds except select * from orders",
    "select * from orders union all select * from orders",
    "select tax from (select * from orders union all select * from orders)",
    "select tax from (select * from orders union all by name select * from refunds)",
    "select id, 'tax' as word from orders -- tax",
]


def dropped(name="orders", *columns):
    return [
        Change(t(name, "duckdb"), Kind.COLUMN_REMOVED, c, None, None, "", (c,)) for c in columns or ["tax"]
    ]


def duck(name, columns="", reads=(), sql=None, **more):
    return table(name, columns, [t(up, "duckdb") for up in reads], platform="duckdb", sql=sql, **more)


def summaries(*assets, changes=None):
    return [reader.summary for reader in breakage(Catalog(assets), changes or dropped()).readers]


@pytest.fixture(scope="module")
def warehouse():
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    for name, columns in TABLES.items():
        connection.execute(f"create table {name} ({' int, '.join(columns.split())} int)")
    for sql in QUERIES:
        connection.execute(sql)
    connection.execute("alter table orders drop tax")
    return connection


@pytest.mark.parametrize("schema", ["id amount", "id amount tax"], ids=["rebuilt", "not rebuilt yet"])
@pytest.mark.parametrize("sql", QUERIES)
def test_a_reader_is_said_to_fail_just_when_duckdb_refuses_it(warehouse, sql, schema):
    tables = [duck(name, schema if name == "orders" else columns) for name, columns in TABLES.items()]
    tables[0] = replace(tables[0], sql=(Sql("select 1 as id, 2 as amount"),))
    try:
        fails = not warehouse.execute(sql)
    except duckdb.BinderException:
        fails = True
    found = breakage(Catalog([*tables, duck("reader", reads=TABLES, sql=sql)]), dropped())
    assert [reader.is_certain for reader in found.readers] == [True] * fails


def test_a_star_is_followed_to_the_reader_that_names_the_column():
    assert summaries(
        duck("orders", "id"),
        duck("wide", "id tax", ["orders"], "select * from orders"),
        duck("wider", "", ["wide"], "with w as (select * from wide) select w.*, 1 as one from w"),
        duck("narrow", "id", ["wide"], "select id from wide"),
        duck("total", "s", ["wider"], "select\n  sum(tax) as s\nfrom wider"),
    ) == ["total will fail: line 2 of its SQL reads `tax` from wider"]


def test_the_line_is_that_of_the_file_and_not_of_the_compiled_sql():
    written = "{{ config(\n  tags=['tax']) }}\n-- tax\nselect\n  sum(tax) as s\nfrom {{ ref('orders') }}"
    reader = duck("total", "s", ["orders"], properties=(("dbt_file_path", "models/total.sql"),))
    compiled = "\n-- tax\nselect\n  sum(tax) as s\nfrom orders"
    assert summaries(duck("orders", "id"), replace(reader, sql=(Sql(compiled, written),))) == [
        "total will fail: line 5 of models/total.sql reads `tax`"
    ]
    by_macro = replace(reader, sql=(Sql(compiled, "select {{ levies() }} from {{ ref('orders') }}"),))
    assert summaries(duck("orders", "id"), by_macro) == [
        "total will fail: line 4 of its compiled SQL reads `tax`"
    ]


def test_an_ephemeral_model_fails_once_and_not_in_each_reader():
    ephemeral = (("materialization", "ephemeral"),)
    pasted = "with __dbt__cte__eph as ({}) select {} from __dbt__cte__eph"
    for inner, expected in [("select id, tax from orders", "eph"), ("select * from orders", "b")]:
        found = summaries(
            duck("orders", "id"),
            duck("eph", "", ["orders"], inner, properties=ephemeral),
            duck("a", "id", ["eph"], pasted.format(inner, "id")),
            duck("b", "tax", ["eph"], pasted.format(inner, "tax")),
        )
        assert [summary.split()[0] for summary in found] == [expected]


def test_a_lost_field_breaks_those_that_name_it_however_the_struct_was_handed_on():
    assert summaries(
        duck("events", "id device device.model"),
        duck("copy", "d", ["events"], "select device as d from events"),
        duck("systems", "os", ["copy"], "select d.os from copy"),
        duck("models", "model", ["events"], "select device.model from events"),
        duck("direct", "os", ["events"], "select e.device.os from events e"),
        changes=dropped("events", "device.os"),
    ) == [
        "direct will fail: line 1 of its SQL reads `device.os`",
        "systems will fail: line 1 of its SQL reads `d.os` from copy",
    ]


def test_what_cannot_be_read_may_fail_if_it_mentions_the_column_or_hands_it_on():
    found = summaries(
        duck("orders", "id"),
        duck("names_it", "", ["orders"], "select {{ x }}, tax from orders"),
        duck("does_not", "", ["orders"], "select {{ x }} from orders -- tax"),
        duck("starred", "id tax", ["orders"], "select {{ x }}, * from orders"),
        duck("total", "s", ["starred"], "select sum(tax) as s from starred"),
    )
    assert [summary.partition(":")[0] for summary in found] == ["names_it may fail", "total may fail"]


def test_a_chart_that_shows_the_field_fails_and_a_table_with_only_lineage_may():
    orders, chart = t("orders", "duckdb"), "urn:li:chart:(looker,7)"
    copy = duck("copy", "tax", ["orders"])
    assert summaries(
        duck("orders", "id"),
        Asset(
            chart, "Tax", edges=(Edge(orders, chart),), column_edges=(ColumnEdge(orders, "tax", chart, ""),)
        ),
        replace(copy, column_edges=(ColumnEdge(orders, "tax", copy.urn, "tax"),)),
    ) == ["Tax will fail: it shows `orders.tax`", "copy may fail: its lineage names `orders.tax`"]


def test_a_dropped_table_breaks_the_sql_that_reads_it_and_not_a_comment():
    gone = [Change(t("orders", "duckdb"), Kind.ASSET_REMOVED, None, None, None, "")]
    assert summaries(
        duck("orders", "id", removed=True),
        duck("reads", "id", ["orders"], "select id\nfrom main.orders"),
        duck("comments", "id", ["orders"], "select 1 as id -- from orders"),
        changes=gone,
    ) == ["reads will fail: line 2 of its SQL reads `orders`"]


def test_nothing_is_proven_while_only_the_warehouse_has_been_ingested():
    raw = duck("raw", "id tax")
    in_dbt = table("orders", "id tax", [raw.urn], platform="dbt", sql="select id, tax from raw")
    twins = replace(in_dbt, siblings=(t("orders", "duckdb"),)), duck("orders", "id", siblings=(in_dbt.urn,))
    reader = duck("total", "s", ["orders"], "select sum(tax) as s from orders")
    assert summaries(raw, *twins, reader) == []
    ingested = replace(twins[0], sql=(Sql("select id from raw", "select id from raw"),))
    assert len(summaries(raw, ingested, twins[1], reader)) == 1


@pytest.mark.parametrize(
    ("selected", "total", "verdict"),
    [
        ("id", "tax", GateVerdict.BLOCKED),
        ("id, tax as levy", "tax", GateVerdict.BLOCKED),
        ("id, tax as levy", "levy", GateVerdict.CLEAR),
    ],
)
def test_the_gate_blocks_once_for_each_reader_unless_it_is_repaired_too(selected, total, verdict):
    def project(items, summed):
        columns = " ".join(item.split()[-1] for item in items.split(","))
        assets = [
            duck("raw", "id tax"),
            duck("orders", columns, ["raw"], f"select {items} from raw"),
            duck("wide", columns, ["orders"], "select * from orders"),
            duck("total", "s", ["wide"], f"select sum({summed}) as s from wide"),
        ]
        return {asset.urn: asset for asset in assets}

    result = review(Edit(project("id, tax", "tax"), project(selected, total)), Catalog(()))
    assert result.verdict is verdict
    blocked = [(reason.rule, reason.urn) for reason in result.reasons]
    assert blocked == [(Rule.BREAKS_READER, t("orders", "duckdb"))] * (verdict is GateVerdict.BLOCKED)
