"""A struct that is built, picked from a group and opened again keeps its fields apart."""

import pytest

from analysis.sql.compare import compare
from analysis.sql.lineage import lineage

SCHEMAS = {"db.s.orders": ["id", "amt", "tax", "ts"]}
NEWEST = "array_agg(o order by ts desc limit 1)"
FROM = "from db.s.orders o group by id"

DEDUPLICATIONS = [
    ("bigquery", f"select {NEWEST}[offset(0)].* {FROM}"),
    ("bigquery", f"select {NEWEST}[safe_offset(0)].* {FROM}"),
    ("bigquery", f"select {NEWEST}[ordinal(1)].* except (tax) {FROM}"),
    ("bigquery", f"select {NEWEST}[0].amt, id {FROM}"),
    ("bigquery", f"select array_first({NEWEST}).* {FROM}"),
    ("bigquery", f"select array_agg(o ignore nulls order by ts limit 1)[safe_ordinal(1)].* {FROM}"),
    ("bigquery", f"select x.* from (select {NEWEST}[offset(0)] as x {FROM})"),
    (
        "bigquery",
        f"with a as (select {NEWEST}[offset(0)] x {FROM}), b as (select * from a) select b.x.* from b",
    ),
    ("bigquery", f"select x.amt, x.id from (select {NEWEST}[offset(0)] as x {FROM})"),
    ("bigquery", f"select xs[offset(0)].* from (select {NEWEST} as xs {FROM})"),
    ("bigquery", f"select x.* from (select {NEWEST} as xs {FROM}), unnest(xs) x"),
    ("bigquery", f"select amt from (select {NEWEST} as xs {FROM}) g, g.xs"),
    ("bigquery", f"select as value {NEWEST}[offset(0)] {FROM}"),
    ("bigquery", f"create table t as select as value any_value(o) {FROM}"),
    ("bigquery", f"with d as (select as value {NEWEST}[offset(0)] {FROM}) select amt, ts from d"),
    (
        "bigquery",
        f"select id, array_agg(struct(amt, tax + 1 as due) order by ts limit 1)[offset(0)].* {FROM}",
    ),
    ("bigquery", f"select id, array_agg((select as struct o.* except (id)) order by ts)[offset(0)].* {FROM}"),
    ("bigquery", f"select any_value(o having max ts).* {FROM}"),
    ("bigquery", f"select max_by(o, ts).* {FROM}"),
    ("bigquery", "select (first_value(o) over (partition by id order by ts)).* from db.s.orders o"),
    # As dbt_utils.deduplicate writes it.
    (
        "bigquery",
        "select unique.* from (select array_agg(original order by ts desc limit 1)[offset(0)] unique"
        " from `db`.`s`.`orders` original group by id)",
    ),
    ("spark", f"select x.* from (select max_by(struct(*), ts) as x {FROM})"),
    ("databricks", f"select x.* from (select first(struct(o.*)) as x {FROM})"),
    ("duckdb", f"select x.* from (select arg_max(o, ts) as x {FROM})"),
    ("duckdb", f"select x.amt from (select first({{'amt': amt, 'due': tax}} order by ts) as x {FROM})"),
    ("postgres", f"select ((array_agg(o order by ts desc))[1]).* {FROM}"),
]


def fed_by(column, sql, dialect="bigquery", schemas=SCHEMAS):
    found = lineage(sql, dialect, schemas)
    assert found.complete == tuple(schemas)
    return {(each.output, each.role) for each in found.influences if each.column == column}


@pytest.mark.parametrize(("dialect", "sql"), DEDUPLICATIONS)
def test_a_deduplicated_column_feeds_itself_alone(dialect, sql):
    assert fed_by("amt", sql, dialect) == {("amt", "value")}


def test_what_picks_the_row_changes_every_field():
    sql = f"select {NEWEST}[offset(0)].* {FROM}"
    assert fed_by("ts", sql) == {("ts", "value"), ("id", "order"), ("amt", "order"), ("tax", "order")}
    assert fed_by("id", sql) == {("id", "value"), ("ts", "group"), ("amt", "group"), ("tax", "group")}


@pytest.mark.parametrize(
    "sql",
    [
        f"select array_agg(distinct o)[offset(0)].amt {FROM}",
        f"select my_function(any_value(o)).amt {FROM}",
        "select x.amt from (select struct(amt, tax) x from orders"
        " union all select struct(tax, amt) from orders)",
        "select cast(struct(tax, amt) as struct<amt int64, tax int64>).amt from orders",
    ],
)
def test_a_struct_that_may_mix_its_fields_keeps_them_together(sql):
    assert "amt" in dict(fed_by("tax", sql))


def test_a_field_is_followed_through_a_table_whose_columns_are_not_known():
    found = lineage(f"select x.amt from (select any_value(o) x {FROM})", "bigquery", {"db.s.orders": []})
    assert ("db.s.orders", "amt", "amt", "value") in found.influences


@pytest.mark.parametrize(
    "sql",
    [
        "with e as (select device as d from events) select d.model from e",
        "select d.model from other left join (select device d from events) on true",
        "select i.model from events, unnest(device) i",
        "select device[offset(0)].model from events",
    ],
)
def test_one_field_of_a_stored_struct_does_not_read_another(sql):
    schemas = {"events": ["device", "device.model", "device.os"], "other": ["id"]}
    read = {each.column for each in lineage(sql, "bigquery", schemas).influences}
    assert read == {"device", "device.model"}


@pytest.mark.parametrize("sql", [sql for _, sql in DEDUPLICATIONS[:11] if NEWEST in sql])
def test_an_edit_to_the_order_is_told_once_and_affects_the_fields(sql):
    [found] = compare(sql, sql.replace("desc", "asc"), "bigquery", SCHEMAS, SCHEMAS)
    assert "amt" in found.affected
