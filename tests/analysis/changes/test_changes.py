from dataclasses import replace

import pytest

from analysis.catalog import urns
from analysis.catalog.assets import Asset, Sql
from analysis.catalog.catalog import Catalog
from analysis.changes import Kind, untold
from analysis.changes.diff import diff
from analysis.findings.plans import TAG
from tests.catalogs import model, t, table


def kinds(before, after):
    return [(change.kind, change.column) for change in diff(Catalog(before), Catalog(after))]


def twins(dbt_columns, warehouse_columns, sql=None):
    dbt = table("a", dbt_columns, platform="dbt", sql=sql)
    return [dbt, table("a", warehouse_columns, [dbt.urn])]


def test_columns_and_upstreams_that_come_and_go_are_named():
    changes = diff(Catalog([table("a", "x:int", ["b"])]), Catalog([table("a", "y:text", ["c"])]))
    assert {(c.kind, c.column, c.before, c.after) for c in changes} == {
        (Kind.COLUMN_REMOVED, "x", None, None),
        (Kind.COLUMN_ADDED, "y", None, None),
        (Kind.UPSTREAM_REMOVED, None, t("b"), None),
        (Kind.UPSTREAM_ADDED, None, None, t("c")),
    }


@pytest.mark.parametrize("sql", [None, "select * from somewhere"], ids=["source", "model"])
@pytest.mark.parametrize("first", ["dbt", "warehouse"])
def test_twins_report_a_change_once_whichever_is_ingested_first(first, sql):
    def told(*states):
        old, new = states
        middle = (new[0], old[1]) if first == "dbt" else (old[0], new[1])
        one, two, three = (Catalog(twins(*state, sql)) for state in (old, middle, new))
        early = diff(one, two)
        return [change.kind for change in early + untold(diff(two, three), early)]

    narrow, wide, retyped = ("x:int", "X:NUMBER"), ("x:int y", "X:NUMBER Y"), ("x:varchar", "X:TEXT")
    assert told(narrow, wide) == [Kind.COLUMN_ADDED]
    assert told(wide, narrow) == [Kind.COLUMN_REMOVED]
    assert told(narrow, retyped) == [Kind.COLUMN_RETYPED]


def test_a_column_that_the_dbt_source_never_listed_is_reported_by_the_warehouse():
    assert kinds(twins("x", "x y"), twins("x", "x")) == [(Kind.COLUMN_REMOVED, "y")]


def test_a_column_that_the_sql_and_the_warehouse_still_have_is_not_removed():
    sql = "select x, y from b"
    assert kinds(twins("x y", "x y", sql), twins("x", "x y", sql)) == []


def test_an_incremental_models_own_filter_and_a_jinja_comment_are_no_change():
    written = (
        "select x from b {% if is_incremental() %} where x > (select max(x) from {{ this }}) {% endif %}"
    )
    full, partial = (
        Sql(f"select x from b{rest}", written) for rest in ("", " where x > (select max(x) from a)")
    )
    assert kinds([replace(table("a"), sql=(full,))], [replace(table("a"), sql=(partial,))]) == []
    assert kinds([table("a", sql=written)], [table("a", sql=f"{{# why #}} {written}")]) == []


def test_a_table_that_comes_back_with_other_sql_says_so():
    before, after = (
        table("a", sql="select x from b where x > 1", removed=True),
        table("a", sql="select x from b where x > 5"),
    )
    assert [kind for kind, _ in kinds([before], [after])] == [Kind.THRESHOLD_CHANGED, Kind.ASSET_ADDED]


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


@pytest.mark.parametrize(
    ("after", "kind"),
    [
        ("select k, sum(x) as renamed from b where y > 1 group by k", Kind.COLUMN_RENAMED),
        ("select k, sum(y) as total from b where y > 1 group by k", Kind.COLUMN_REWIRED),
        ("select k, max(x) as total from b where y > 1 group by k", Kind.EXPRESSION_CHANGED),
        ("select k, sum(x) as total from b where y > 2 group by k", Kind.THRESHOLD_CHANGED),
        ("select k, sum(x) as total from b group by k", Kind.FILTER_CHANGED),
        ("select k, sum(x) as total from b where y > 1 group by k, y", Kind.GROUPING_CHANGED),
        ("select k, sum(x) as total from b join c on c.j = b.k where y > 1 group by k", Kind.JOIN_CHANGED),
        ("select k, {{ total }} from", Kind.SQL_CHANGED),
        (
            "select k, sum(x) as total from b where y in (" + "1, " * 2_000_000 + "1) group by k",
            Kind.SQL_CHANGED,
        ),
    ],
    ids=lambda value: value[:20],
)
def test_an_edit_to_the_sql_is_one_change_of_its_own_kind(after, kind):
    def catalog(sql):
        columns = "k renamed" if "renamed" in sql else "k total"
        return [table("b", "k x y"), table("c", "j"), table("a", columns, ["b", "c"], sql=sql)]

    before = catalog("select k, sum(x) as total from b where y > 1 group by k")
    [change] = diff(Catalog(before), Catalog(catalog(after)))
    assert change.kind is kind
    assert bool(change.unreadable) == (kind is Kind.SQL_CHANGED)
    assert diff(Catalog(catalog(after)), Catalog(before))[0].undoes(change)


def test_a_schema_that_follows_its_sql_a_sweep_later_adds_nothing():
    states = [("x y", "x, y"), ("x y", "x, z"), ("x z", "x, z")]
    first, second, third = (
        [table("b", "x y z"), table("a", c, ["b"], sql=f"select {s} from b")] for c, s in states
    )
    assert kinds(first, second) == [(Kind.COLUMN_REMOVED, "y"), (Kind.COLUMN_ADDED, "z")]
    told, late = diff(Catalog(first), Catalog(second)), diff(Catalog(second), Catalog(third))
    assert untold(late, told) == []
    assert len(untold(late, [])) == 2


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ("key:int mail:text age:int", [(Kind.COLUMN_RENAMED, "key")]),
        ("id:int mail:text ages:int", [(Kind.COLUMN_RENAMED, "ages")]),
        ("id:int mail:text zip:int", [(Kind.COLUMN_REMOVED, "age"), (Kind.COLUMN_ADDED, "zip")]),
        ("id:text mail:TEXT age:int", [(Kind.COLUMN_RETYPED, "id")]),
        ("age:int id:int mail:text", []),
    ],
)
def test_a_table_without_sql_is_compared_by_its_schema(after, expected):
    assert kinds([table("a", "id:int mail:text age:int")], [table("a", after)]) == expected


def test_recorded_lineage_tells_a_rename_and_a_rewiring():
    before = [table("a", "p q", ["b"], {"p": "b.x", "q": "b.y"})]
    after = [table("a", "p r", ["b"], {"p": "b.z", "r": "b.y"})]
    assert kinds(before, after) == [(Kind.COLUMN_RENAMED, "r"), (Kind.COLUMN_REWIRED, "p")]


def test_twins_that_are_deleted_in_turn_report_once_and_their_readers_not_at_all():
    dbt, warehouse = twins("x", "x")
    reader = table("b", "x", ["a"])
    half, gone = (
        [replace(dbt, removed=True), warehouse, reader],
        [replace(a, removed=True) for a in (dbt, warehouse)],
    )
    assert kinds([dbt, warehouse, reader], half) == [(Kind.ASSET_REMOVED, None)]
    assert kinds(half, [*gone, reader]) == []


def test_a_table_that_comes_back_without_a_column_says_so():
    expected = [(Kind.COLUMN_REMOVED, "y"), (Kind.ASSET_ADDED, None)]
    assert kinds([table("a", "x y", removed=True)], [table("a", "x")]) == expected


def test_owners_and_tags_are_compared_and_our_own_tag_is_not():
    field = Asset(urns.field_urn(t("a"), "x"), tags=("urn:li:tag:pii",))
    after = [table("a", "x", owners=("urn:li:corpGroup:finance",), tags=(TAG,)), field]
    summaries = [change.summary for change in diff(Catalog([table("a", "x")]), Catalog(after))]
    assert summaries == ["a: now owned by finance, not nobody", "a: `x` gained pii"]


def test_a_model_that_learns_from_another_table_has_changed_inputs():
    [change] = diff(Catalog([model("m", "a")]), Catalog([model("m", "b")]))
    assert (change.kind, change.summary) == (Kind.INPUTS_CHANGED, "m: now reads `b` and no longer reads `a`")
