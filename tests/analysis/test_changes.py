from dataclasses import replace

import pytest

from analysis.assets import Asset, Sql
from analysis.catalog import Catalog
from analysis.changes import Kind, diff
from tests.catalogs import t, table


def kinds(before, after):
    return [(change.kind, change.column) for change in diff(Catalog(before), Catalog(after))]


def twins(dbt_columns, warehouse_columns):
    dbt = table("a", dbt_columns, platform="dbt")
    return [dbt, table("a", warehouse_columns, [dbt.urn])]


def test_columns_and_upstreams_that_come_and_go_are_named():
    changes = diff(Catalog([table("a", "x:int", ["b"])]), Catalog([table("a", "y:text", ["c"])]))
    assert {(c.kind, c.column, c.before, c.after) for c in changes} == {
        (Kind.COLUMN_REMOVED, "x", "int", None),
        (Kind.COLUMN_ADDED, "y", None, "text"),
        (Kind.UPSTREAM_REMOVED, None, t("b"), None),
        (Kind.UPSTREAM_ADDED, None, None, t("c")),
    }


@pytest.mark.parametrize("middle", [twins("x y", "X"), twins("x", "X Y")])
def test_twins_report_a_column_once_whichever_is_ingested_first(middle):
    one, both = twins("x", "X"), twins("x y", "X Y")
    assert [kind for kind, _ in kinds(one, middle) + kinds(middle, both)] == [Kind.COLUMN_ADDED]
    assert [kind for kind, _ in kinds(both, middle) + kinds(middle, one)] == [Kind.COLUMN_REMOVED]


def test_a_schema_seen_for_the_first_time_is_no_change():
    assert kinds([table("a")], [table("a", "x y")]) == []


def test_formatting_comments_and_case_are_no_change():
    assert kinds([table("a", sql="select x from b")], [table("a", sql="SELECT\n  x -- why\nFROM b")]) == []


def test_a_recorded_query_changes_by_its_text_and_not_by_its_id_or_date():
    def recorded(query_id, text):
        urn = f"urn:li:query:{query_id}"
        return [replace(table("a"), queries=(urn,)), Asset(urn, sql=(Sql(text),))]

    monday = recorded(1, "select x from b where day = '2026-01-05'")
    assert kinds(monday, recorded(2, "select x from b where day = '2026-01-06'")) == []
    assert len(kinds(monday, recorded(1, "select x from b where day < '2026-01-05'"))) == 1
