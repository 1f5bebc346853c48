"""The SQL that measuring writes for engines that are not run here, as a stand-in records it."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache

import pytest
from sqlglot import exp, parse_one
from sqlglot.optimizer.qualify import qualify

from analysis.catalog import urns
from analysis.catalog.assets import Asset, Edge, Sql
from analysis.catalog.catalog import Catalog
from analysis.graph import Graph
from analysis.measuring import Readers
from analysis.measuring.edits import SqlEdit
from analysis.measuring.effects import DeployEffects
from analysis.measuring.guard import checked_query
from analysis.measuring.warehouse import Defaults, MetricQuery, Permissions
from analysis.metrics import Reading, Series
from connectors.warehouse.column_types import POSTGRES_TYPES, result_column
from headwater.configuration import load
from headwater.measuring import sensitive_columns

COLUMNS = ("id", "amount", "day", "is_gift", "details", "digest", "method")
# Each column's type as the engine's driver describes it.
TYPES = {
    "snowflake": (0, 1, 3, 13, 5, 11, 2),
    "bigquery": ("INTEGER", "FLOAT", "DATE", "BOOLEAN", "JSON", "BYTES", "STRING"),
    "databricks": ("bigint", "double", "date", "boolean", "map", "binary", "string"),
    "redshift": (20, 701, 1082, 16, 4000, 6551, 1043),
    "trino": ("bigint", "double", "date", "boolean", "array(varchar)", "varbinary", "varchar"),
}
# Words that one of these engines reserves, and that would be tempting as aliases.
RESERVED = {"old", "new", "rows", "row", "groups", "hash", "values", "window", "sample", "delta", "offset"}
PAYMENTS = """with numbered as (
    select *, row_number() over (partition by id order by day) as n from {raw}
) select id, amount, day, {gift}, details, digest, method from numbered where n = 1 and amount > {least}"""
ORDERS = """with stg_payments as (select * from {payments})
select id as order_id, day, amount from stg_payments
qualify row_number() over (partition by order_id order by day) = 1"""

pytestmark = pytest.mark.parametrize("dialect", TYPES)


@dataclass
class Recorder:
    """Says that keys repeat among equal rows, and that the edit drops rows and moves no metric."""

    dialect: str
    asked: list = field(default_factory=list)  # Each query's purpose and its text.
    permissions = Permissions()
    defaults = Defaults("shop", ("main",))

    def views(self):
        return set()

    def columns(self, sql):
        self.asked.append(("bind", sql))
        types = dict(zip(COLUMNS, TYPES[self.dialect], strict=True))
        if "'yes'" in sql:
            types["is_gift"] = types["method"]
        described = [
            (name, types.get(name.lower(), types["id"])) for name in bound(sql, self.dialect).named_selects
        ]
        return [result_column((*each, *[None] * 4, True), self.dialect, POSTGRES_TYPES) for each in described]

    def rows(self, sql, most, timezone="UTC"):
        items = parse_one(sql, self.dialect).selects
        purpose = {exp.Sum: "comparison", exp.Count: "repeats", exp.Max: "ties"}[type(items[0])]
        self.asked.append((purpose, sql))
        counts = {"comparison": [10, 8, 2], "repeats": [1], "ties": []}[purpose]
        return [counts + [0] * (len(items) - len(counts))]

    def series(self, sql):
        self.asked.append(("knockout" if "1 = 0" in sql else "metric", sql))
        readings = tuple(Reading(datetime(2026, 1, day, tzinfo=UTC), 5) for day in range(1, 9))
        return [] if "1 = 0" in sql else [Series("Revenue", readings)]


def bound(sql, dialect):
    """Resolves every name by the dialect's rules of case and scope, and raises if one means nothing."""
    tables = {"raw_payments": COLUMNS, "orders": ("order_id", "day", "amount")}
    schema = {"shop": {"main": {name: dict.fromkeys(each, "unknown") for name, each in tables.items()}}}
    return qualify(parse_one(sql, dialect), dialect=dialect, schema=schema, catalog="shop")


@cache
def recorded(dialect):
    def relation(name):
        """Spells a table as dbt's adapter does."""
        quote = {"snowflake": "", "bigquery": "`", "databricks": "`"}.get(dialect, '"')
        return ".".join(quote + part + quote for part in ("shop", "main", name))

    def sql(text, **parts):
        text = text.format(raw=relation("raw_payments"), payments=relation("stg_payments"), **parts)
        return (Sql(text, text),)

    raw, payments, orders = (
        urns.dataset_urn(dialect, f"shop.main.{n}") for n in ("raw_payments", "stg_payments", "orders")
    )
    # Trino has no QUALIFY.
    today = (
        sql(PAYMENTS, gift="case when is_gift then 'yes' end as is_gift", least=5),
        sql(ORDERS.partition("qualify")[0] if dialect == "trino" else ORDERS),
    )
    catalog = Catalog(
        [
            Asset(raw, "raw_payments"),
            Asset(payments, "stg_payments", edges=(Edge(raw, payments),), sql=today[0]),
            Asset(orders, "orders", edges=(Edge(payments, orders),), sql=today[1]),
        ]
    )
    warehouse, edit = Recorder(dialect), SqlEdit(payments, "", sql(PAYMENTS, gift="is_gift", least=0))
    metric = MetricQuery(
        "Revenue", orders, "select day, sum(amount) as total from orders group by 1", warehouse.series
    )
    sensitive, now = sensitive_columns(load(None), Graph(catalog)), datetime(2026, 2, 1, tzinfo=UTC)
    found = DeployEffects(catalog, warehouse, [edit], [metric], sensitive, now).measure(
        payments, Readers(("Revenue",))
    )
    assert (found.reason, [each.reason for each in found.metrics]) == ("", [""])
    return warehouse.asked


def trees(dialect, *purposes):
    return [
        parse_one(sql, dialect) for purpose, sql in recorded(dialect) if purpose in purposes or not purposes
    ]


def test_every_kind_of_query_passes_the_guard_and_binds(dialect):
    purposes = {purpose for purpose, _ in recorded(dialect)}
    assert purposes == {"bind", "repeats", "ties", "comparison", "metric", "knockout"}
    for _, sql in recorded(dialect):
        checked_query(sql, dialect, Permissions())
        bound(sql, dialect)


def test_a_query_that_is_only_bound_reads_no_row(dialect):
    assert {tree.args["limit"].expression.name for tree in trees(dialect, "bind")} == {"0"}


def test_no_with_is_nested_and_no_alias_is_reserved(dialect):
    for tree in trees(dialect):
        assert all(clause.parent is tree for clause in tree.find_all(exp.With))
        assert RESERVED.isdisjoint(
            each.alias_or_name.lower() for each in tree.find_all(exp.Alias, exp.TableAlias)
        )


def test_the_comparison_groups_by_the_positions_of_exactly_its_keys(dialect):
    [tree] = trees(dialect, "comparison")
    grouped = tree.args["from_"].this.this
    keys = [n for n, item in enumerate(grouped.selects, 1) if not item.find(exp.AggFunc)]
    assert [int(each.name) for each in grouped.args["group"].expressions] == keys and len(keys) == len(
        COLUMNS
    )


def test_a_value_that_cannot_be_grouped_is_made_text_in_a_way_that_its_type_allows(dialect):
    nested, binary = {
        "snowflake": ('TO_JSON(CAST("DETAILS" AS VARIANT))', 'TO_JSON(CAST("DIGEST" AS VARIANT))'),
        "bigquery": ("TO_JSON_STRING(`details`)", "TO_JSON_STRING(`digest`)"),
        "databricks": ("CAST(`details` AS STRING)", "CAST(`digest` AS STRING)"),
        "redshift": ('JSON_SERIALIZE("details")', 'TO_HEX("digest")'),
        "trino": ('JSON_FORMAT(CAST("details" AS JSON))', 'TO_HEX("digest")'),
    }[dialect]
    for purpose in ("comparison", "ties"):
        sql = next(sql for each, sql in recorded(dialect) if each == purpose)
        assert nested in sql and binary in sql


def test_no_boolean_is_cast_or_sorted(dialect):
    """Redshift can do neither."""
    [comparison] = trees(dialect, "comparison")
    for tree in (comparison.args["from_"].find(exp.Union).left, *trees(dialect, "ties")):
        assert "is_gift" not in {each.this.name.lower() for each in tree.find_all(exp.Cast, exp.Min, exp.Max)}


def test_a_tie_check_names_no_alias_where_the_engine_would_not_see_it(dialect):
    keys = {
        alias.this.name
        for tree in trees(dialect, "repeats")
        for alias in tree.find_all(exp.Alias)
        if alias.alias == "tie_key_0"
    }
    assert keys == ({"id"} if dialect in ("bigquery", "trino") else {"id", "order_id"})
