"""Statements that give their values to a table's columns by position, and values that have no name."""

from dataclasses import replace

import pytest

from analysis.catalog.assets import Sql
from analysis.catalog.catalog import Catalog
from analysis.changes.diff import diff
from analysis.graph import Graph
from analysis.graph.reach import reach
from tests.analysis.changes.projects import told
from tests.catalogs import t, table

STATEMENTS = [
    "insert into facts select id, {} from raw",
    "insert into db.main.facts (id, net, vat) select id, {} from raw",
    "create view facts (id, net, vat) as select id, {} from raw",
    "insert into facts with p as (select id, {} from raw) select * from p",
]


def catalog(sql, columns="id net vat", platform="snowflake"):
    facts = replace(table("facts", columns, [t("raw", platform)], platform=platform), sql=(Sql(sql),))
    return Catalog([table("raw", "id amount tax", platform=platform), facts])


def found(before, after, **options):
    changes = diff(catalog(before, **options), catalog(after, **options))
    assert not any("_col_" in change.summary for change in changes)
    return [(change.kind.value, change.column, change.affected) for change in changes]


@pytest.mark.parametrize("sql", STATEMENTS)
def test_the_table_names_the_columns(sql):
    first = sql.format("amount, tax as t")
    assert found(first, sql.format("amount as vat, tax as net")) == []
    assert found(first, sql.format("coalesce(amount, 0), tax")) == [("expression_changed", "net", ("net",))]
    swapped = found(first, sql.format("tax as t, amount"))
    assert sorted(affected for _, _, affected in swapped) == [("net",), ("vat",)]


def test_a_merge_fills_them_by_position_too():
    sql = "merge into facts f using (select id, {} from raw) s on f.id = s.id"
    sql += " when not matched then insert values (s.id, {})"
    first = sql.format("amount a, tax b", "s.a, s.b")
    assert found(first, sql.format("amount x, tax y", "s.x, s.y")) == []
    assert found(first, sql.format("amount a, tax * 2 b", "s.a, s.b")) == [
        ("expression_changed", "vat", ("vat",))
    ]
    assert len(found(first, sql.format("amount a, tax b", "s.b, s.a"))) == 2


def test_a_column_that_is_no_longer_written_is_not_removed():
    before, after = "(id, net) select id, amount", "(id, vat) select id, amount"
    kinds = found(*(f"insert into facts {part} from raw" for part in (before, after)))
    assert kinds == [("expression_changed", name, (name,)) for name in ("net", "vat")]


def test_a_fixed_partition_takes_no_value():
    sql = "insert overwrite table facts partition (ds = '1') select id, {} from raw"
    edit = found(sql.format("amount"), sql.format("amount * 2"), columns="ds id net", platform="spark")
    assert edit == [("expression_changed", "net", ("net",))]


@pytest.mark.parametrize("columns", ["", "key id net vat"], ids=["no schema", "a generated column"])
def test_where_positions_are_not_known_any_column_may_change(columns):
    first, aliased, doubled = (
        STATEMENTS[0].format(f"{a}, tax") for a in ("amount", "amount a", "amount * 2")
    )
    assert found(first, aliased, columns=columns) == []
    assert [(kind, affected) for kind, _, affected in found(first, doubled, columns=columns)] == [
        ("expression_changed", ())
    ]


def test_lineage_follows_the_positions():
    graph = Graph(catalog(STATEMENTS[0].format("amount as vat, tax as net")))
    assert [item.columns for item in reach(graph, t("raw"), ["tax"]).reached] == [("vat",)]


@pytest.mark.parametrize(
    ("sql", "kind"),
    [
        ("select id from raw where day >= (select max(day) - {} from old)", "filter_changed"),
        ("select id from raw where day >= (select max(day) - {} as cutoff from old)", "filter_changed"),
        ("select id from raw where id in (select id + {} from old union select 1)", "filter_changed"),
        ("select raw.id from raw join dim on raw.id = (select max(id) + {} from old)", "join_changed"),
        ("select (select max(id) + {} from old) as top from raw", "expression_changed"),
        ("select id, sum(tax * {}) from raw group by 1", "expression_changed"),
        ("select id + {}, count(*) from raw group by 1", "expression_changed"),
        ("select id from raw union all select id + {} from old", "expression_changed"),
    ],
)
def test_a_value_without_a_name_is_told_by_what_holds_it(sql, kind):
    [(found_kind, summary)] = told({"r": sql.format(3)}, {"r": sql.format(7)})
    assert found_kind == kind and "3" in summary and "7" in summary
    assert "_col_" not in summary and "`cutoff`" not in summary
