"""Queries that no longer fit their tables. DuckDB says which really fail."""

from dataclasses import replace

import duckdb
import pytest

from analysis.catalog.catalog import Catalog
from analysis.changes import Kind
from analysis.changes.diff import diff
from analysis.changes.fit import is_mended
from analysis.gate import GateVerdict
from analysis.gate.overlay import Edit
from analysis.gate.review import review
from tests.analysis.changes.projects import SOURCES, project, reached, told
from tests.catalogs import table

STAGED = "select id, amount, tax, status, day from raw"
NARROW = {"s": STAGED, "narrow": "select id, amount from raw"}
UNION = {"s": STAGED, "m": "select * from s union all select * from old"}
JOIN = {"s": STAGED, "m": "select name, amount from s join dim using (id)"}
PACKED = {"s": "select {'a': amount, 't': tax} as p from raw", "m": "select sum(s.p.t) as x from s"}


def reads(sql):
    return NARROW | {"m": "select sum(tax) as t from s"}, {"m": sql}


EDITS = [
    reads("select sum(tax) as t from narrow"),
    reads("select sum(vat) as t from s"),
    reads("select sum(tax) as tax from narrow"),
    reads("select sum(n.tax) as t from narrow n join s using (id)"),
    reads("with c as (select id from s) select sum(tax) as t from c"),
    reads("with c as (select * from narrow) select id as t from c where tax > 0"),
    reads("select sum(amount) as t from s join narrow using (id)"),
    reads("select tax as t from s union all select id, amount from narrow"),
    reads("select sum(tax) as t from narrow join s using (id)"),
    reads("select amount * 2 as tax, tax + 1 as t from narrow"),
    reads("select amount as t from narrow where exists (select 1 from s where tax > 0)"),
    reads("select amount as t from narrow order by t"),
    reads("select s.amount as t, s.amount from s join narrow using (id) order by amount"),
    reads("select rowid as t from narrow"),
    reads("select amount as t from narrow, repeat_row(1, num_rows = 2)"),
    reads("select [x + 1 for x in [amount]] as t from narrow"),
    reads("select id as t from narrow union all by name select * from s"),
    (UNION, {"s": STAGED.replace("day", "day, 1 as k")}),
    (UNION, {"s": STAGED.replace("amount, tax", "tax, amount")}),
    (JOIN, {"s": STAGED.replace("day", "day, status as name")}),
    (JOIN, {"s": STAGED.replace("day", "day, status as city")}),
    (PACKED, {"s": "select {'a': amount} as p from raw"}),
    (PACKED, {"s": "select {'t': tax} as p from raw"}),
]


def fails(models):
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        for name, columns in SOURCES.items():
            database.execute(f"create table {name} ({' int, '.join(columns.split())} int)")
        try:
            for name, sql in models.items():
                database.execute(f"create table {name} as {sql}")
        except duckdb.BinderException:
            return True
    return False


def verdict(before, after):
    return review(Edit(before.assets, after.assets), before).verdict


@pytest.mark.parametrize(("before", "edit"), EDITS, ids=[next(iter(edit.values())) for _, edit in EDITS])
def test_an_edit_is_blocked_just_when_a_query_comes_to_fail(before, edit):
    assert not fails(before)
    expected = GateVerdict.BLOCKED if fails(before | edit) else GateVerdict.CLEAR
    assert verdict(project(before), project(before | edit)) is expected


def test_a_name_that_is_new_to_a_query_may_be_a_column_that_is_not_yet_ingested():
    before = project({"m": "select sum(tax) as t from raw"})
    assert verdict(before, project({"m": "select sum(levy) as t from raw"})) is GateVerdict.CLEAR
    assert verdict(before, project({"m": "select sum(tax) as t from dim"})) is GateVerdict.BLOCKED


def test_a_dbt_source_may_list_only_some_of_its_columns():
    def catalog(source):
        documented = [table(name, "id", platform="dbt") for name in ("one", "two")]
        reader = table("m", "t", sql=f"select sum(tax) as t from {source}")
        edge = table("m", "t", [source]).edges[0]._replace(source=documented[source == "two"].urn)
        return Catalog([*documented, replace(reader, edges=(edge,))])

    assert Kind.QUERY_BROKEN not in {change.kind for change in diff(catalog("one"), catalog("two"))}


def test_a_fault_is_told_with_its_line_until_it_is_mended():
    before, edit = reads("select\n  sum(tax) as t\nfrom narrow")
    [broken] = [c for c in diff(project(before), project(before | edit)) if c.kind is Kind.QUERY_BROKEN]
    assert (
        broken.summary == "m: it will fail, since line 2 of its SQL reads `tax`, which does not exist there"
    )
    assert not is_mended(broken, project(before | edit))
    assert is_mended(broken, project(before | edit | {"narrow": STAGED}))


def test_a_reader_of_a_dropped_column_is_told_once():
    before = {"s": STAGED, "m": "select sum(tax) as t from s"}
    after = {"s": STAGED.replace("tax, ", ""), "m": "select sum(tax) as t, 1 as k from s"}
    assert sorted(kind for kind, _ in told(before, after)) == ["column_added", "column_removed"]


def test_columns_that_change_places_under_a_positional_star_reach_what_reads_them():
    models = UNION | {"sums": "select sum(amount) as a, max(day) as d from m"}
    before, after = project(models), project(models | {"s": STAGED.replace("amount, tax", "tax, amount")})
    [change] = diff(before, after)
    assert change.summary == "m: its `*` takes the columns of `s` by position, and they have changed places"
    assert reached(before, after, change) == {"sums": ("a",)}
    by_name = {"s": STAGED, "m": "select * from s"}
    assert told(by_name, by_name | {"s": STAGED.replace("amount, tax", "tax, amount")}) == []


def test_a_field_that_only_the_sql_names_reaches_the_readers_of_its_struct():
    before, after = project(PACKED), project(PACKED | {"s": "select {'a': amount} as p from raw"})
    [change] = diff(before, after)
    assert (change.kind, change.column) == (Kind.COLUMN_REMOVED, "p.t")
    assert reached(before, after, change) == {"m": ("x",)}


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("with c as (select p as q from s) select q.t as x from c", GateVerdict.BLOCKED),
        ("with c as (select p as q from s) select q.a as x from c", GateVerdict.CLEAR),
        ("select sum(t) as x from (select p.* from s)", GateVerdict.BLOCKED),
        ("select sum(a) as x from (select p.* from s)", GateVerdict.CLEAR),
        ("select sum(i.t) as x from s, unnest(p) i", GateVerdict.BLOCKED),
        ("select sum(i.a) as x from s, unnest(p) i", GateVerdict.CLEAR),
        ("select p[offset(0)].t as x from s", GateVerdict.BLOCKED),
        ("select p[offset(0)].a as x from s", GateVerdict.CLEAR),
    ],
)
def test_a_dropped_field_is_followed_through_aliases_and_arrays(sql, expected):
    def catalog(columns):
        source = table("s", columns, platform="bigquery")
        reader = table("m", "x", ["s"], sql=sql, platform="bigquery")
        return Catalog([source, replace(reader, edges=(reader.edges[0]._replace(source=source.urn),))])

    assert verdict(catalog("id p p.a p.t"), catalog("id p p.a")) is expected


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select identifier('tax') as x from s", GateVerdict.BLOCKED),
        ("select identifier('amount') as x, 'tax' as y from s", GateVerdict.CLEAR),
        (
            "select x from s match_recognize(measures sum(tax) as x pattern (a+) define a as id > 0)",
            GateVerdict.COULD_NOT_TELL,
        ),
    ],
)
def test_a_column_that_is_named_in_another_way_is_still_read(sql, expected):
    reader = table("m", "x", ["s"], sql=sql)
    before, after = (Catalog([table("s", names), reader]) for names in ("id amount tax", "id amount"))
    assert verdict(before, after) is expected


def test_both_ends_of_a_range_are_one_edit():
    before, after = (
        {"m": f"select id from raw where amount between {ends}"} for ends in ("1 and 3", "4 and 6")
    )
    assert [kind for kind, _ in told(before, after)] == ["threshold_changed"]


def test_formulas_that_leave_a_union_are_one_line():
    items = "amount * 2 as x, tax * 2 as y, id + 1 as z"
    before = {"m": f"select {items} from raw union all select {items} from old"}
    after = {"n": "select * from raw union all select * from old", "m": f"select {items} from n"}
    assert sorted(kind for kind, _ in told(before, after)) == ["asset_added", "sql_changed"]


@pytest.mark.parametrize("call", ["generate_subscripts([1, 2], 1)", "json_object_keys(status)"])
def test_a_function_that_returns_a_set_is_no_harmless_column(call):
    before = {"s": "select amount from raw"}
    assert {kind for kind, _ in told(before, {"s": f"select amount, {call} as u from raw"})} > {
        "column_added"
    }


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ('select id, tax as "tax" from raw', GateVerdict.COULD_NOT_TELL),
        ('with final as (select id, tax as "tax" from raw) select * from final', GateVerdict.COULD_NOT_TELL),
        ('select ID, tax as "TAX" from raw', GateVerdict.CLEAR),
        ('with a as (select id, tax as "tax" from raw) select id, "tax" as tax from a', GateVerdict.CLEAR),
    ],
)
def test_quotes_that_change_the_case_of_a_column_on_snowflake_are_a_doubt(sql, expected):
    before = {"s": "select id, tax from raw", "m": "select sum(tax) as t from s"}
    assert verdict(project(before), project(before | {"s": sql})) is expected
