import pytest

from analysis.sql.lineage import lineage

SCHEMAS = {"db.s.t": ["a", "b", "c"], "db.s.u": ["a", "d", "e"]}


def influences(sql, dialect=None, schemas=SCHEMAS):
    """As `output: table.column table.column/role; output: ...`, where VALUE goes without saying."""
    found = lineage(sql, dialect, schemas)
    lines = []
    for output in found.outputs:
        inputs = [
            f"{each.table.rpartition('.')[2]}.{each.column}/{each.role}".removesuffix("/value")
            for each in found.influences
            if each.output == output
        ]
        lines.append(" ".join([f"{output}:", *inputs]))
    return "; ".join(lines)


ROLES = {
    "select case when a > 1 then b end x from t": "x: t.a t.b",
    "select b from t where a > 1 and b > 1": "b: t.a/filter t.b",
    "select b, e from t join u on t.c = u.d": "b: t.b t.c/join u.d/join; e: t.c/join u.d/join u.e",
    "select b, e from t left join u on t.c = u.d": "b: t.b; e: t.c/join u.d/join u.e",
    "select b, e from t right join u on t.c = u.d": "b: t.b t.c/join u.d/join; e: u.e",
    "select sum(b) x from t left join u on c = d": "x: t.b t.c/join u.d/join",
    "select b from t left join (select * from u where e > 0) f on c = d": "b: t.b",
    "select b from t left join u on c = d where e is null": "b: t.b t.c/join u.d/join u.e/filter",
    "select a from t left join u using (a)": "a: t.a",
    "select a from t full join u using (a)": "a: t.a u.a",
    "select e from t natural join u": "e: t.a/join u.a/join u.e",
    "select b from (t join u on c = d)": "b: t.b t.c/join u.d/join",
    "select count(*) n from t group by a having max(b) > 1": "n: t.a/group t.b/filter",
    "select a + 1 k, sum(b) s from t group by 1": "k: t.a; s: t.a/group t.b",
    "select a + 1 k, sum(b) s from t group by k": "k: t.a; s: t.a/group t.b",
    "select a + 1 k, sum(b) s from t group by all": "k: t.a; s: t.a/group t.b",
    "select sum(b) s from t group by rollup (a, c)": "s: t.a/group t.b t.c/group",
    "select distinct a, b from t": "a: t.a t.b/group; b: t.a/group t.b",
    "select sum(a) over (partition by b order by c) x, a from t": "x: t.a t.b/partition t.c/order; a: t.a",
    "select sum(a) over w x from t window w as (partition by b)": "x: t.a t.b/partition",
    "select a from t order by b": "a: t.a",
    "select a from t order by b limit 1": "a: t.a t.b/order",
    "select a from (select * from t order by b) q limit 1": "a: t.a t.b/order",
    "select b from t where a in (select d from u)": "b: t.a/filter t.b u.d/filter",
    "select b from t where exists (select e from u where d = c)": "b: t.b t.c/filter u.d/filter",
    "select b, (select max(e) from u where d = c) x from t": "b: t.b; x: t.c/filter u.d/filter u.e",
    "select a, b from t union all select d, e from u": "a: t.a u.d; b: t.b u.e",
    "select a from (select a, b from t union select d, e from u) q": "a: t.a t.b/group u.d u.e/group",
    "select a from t except select d from u": "a: t.a u.d/filter",
    "with w as (select a, b from t), idle as (select d from u where e > 1) select a from w": "a: t.a",
    "with w (x, y) as (select a, b from t) select y from w": "y: t.b",
    "with t as (select b as a from t) select a from t": "a: t.b",
    "with recursive r (x, y) as (select a, b from t union all select y, d from r join u on e = 1)"
    " select x from r": "x: t.a t.b u.d u.e/join",
    "select a + 1 as x, x * b as y from t": "x: t.a; y: t.a t.b",
    "select a + 1 as x, b from t where x > 0": "x: t.a; b: t.a/filter t.b",
    "create view v (x, y) as select a, b from t": "x: t.a; y: t.b",
    "insert into u select c, b, a from t": "a: t.c; d: t.b; e: t.a",
    "with w as (select c from t) insert into u (e) select * from w": "e: t.c",
    "update u set d = b from t where t.a = e": "d: t.a/filter t.b u.e/filter",
    "merge into u using t on u.a = t.a when matched then update set d = b"
    " when not matched then insert (e) values (c)": "d: t.a/join t.b u.a/join; e: t.a/join t.c u.a/join",
}
DIALECTS = [
    ("snowflake", "select * exclude a rename b as x from t", "x: t.b; c: t.c"),
    ("snowflake", "select * ilike '%B%' from t", "b: t.b"),
    (
        "snowflake",
        "select a, row_number() over (order by b) n from t qualify n = 1",
        "a: t.a t.b/order; n: t.b/order",
    ),
    (
        "snowflake",
        "select a, f.value:k::int x from t, lateral flatten(input => b) f",
        "a: t.a t.b/join; x: t.b",
    ),
    ("snowflake", "select a, value x from t, lateral flatten(b, outer => true)", "a: t.a t.b/join; x: t.b"),
    ("snowflake", "select value x from t, table(flatten(b))", "x: t.b"),
    ("snowflake", "select hash(*) x from t", "x: t.a t.b t.c"),
    ("snowflake", "select dateadd(day, 1, a) x from identifier('db.s.t')", "x: t.a"),
    ("snowflake", "select x from t pivot (sum(b) for c in (1, 2)) p (k, x, y)", "x: t.a/group t.b t.c"),
    ("snowflake", "select v from t unpivot (v for k in (b, c))", "v: t.b t.c"),
    ("bigquery", "select * except (a) replace (a + b as b) from `db.s.t`", "b: t.a t.b; c: t.c"),
    ("bigquery", "select a, i.sku from t left join unnest(b) i", "a: t.a; sku: t.b"),
    ("bigquery", "select o from t, t.b i, unnest(c) j with offset o", "o: t.b/join t.c"),
    ("bigquery", "select (select max(i) from unnest(b) i) x from t", "x: t.b"),
    ("bigquery", "select b.k.m.n.p, t.c.k from t", "p: t.b; k: t.c"),
    ("bigquery", "select to_json_string(q) x from t q", "x: t.a t.b t.c"),
    ("bigquery", "select array_agg(a order by b limit 1)[offset(0)] x from t", "x: t.a t.b/order"),
    ("postgres", "select distinct on (a) b from t order by a, c", "b: t.a/group t.b t.c/order"),
    (
        "postgres",
        "select b, e from t left join lateral (select e from u where d = c) q on true",
        "b: t.b; e: t.c/filter u.d/filter u.e",
    ),
    ("postgres", "select a, unnest(b) x from t", "a: t.a t.b/join; x: t.b"),
    ("postgres", "select g from t, generate_series(1, b) g", "g: t.b"),
    ("postgres", "select y from t join (values (1, 2)) v (x, y) on x = a", "y: t.a/join"),
    ("duckdb", "select a from t union all by name select d, a from u", "a: t.a u.a; d: u.d"),
    ("duckdb", "select list_transform(a, b -> b + c) x from t", "x: t.a t.c"),
    ("duckdb", "from t semi join u on c = d select b", "b: t.b t.c/join u.d/join"),
    ("spark", "select a, x from t lateral view outer explode(b) e as x", "a: t.a; x: t.b"),
    ("trino", "select x from t cross join unnest(b) as e (x)", "x: t.b"),
    ("tsql", "select top 1 x = a from [db].[s].[t] order by b", "x: t.a t.b/order"),
    ("oracle", "select a from t connect by prior b = c", "a: t.a t.b/filter t.c/filter"),
]


@pytest.mark.parametrize(("sql", "expected"), ROLES.items())
def test_each_input_has_its_strongest_role(sql, expected):
    assert influences(sql) == expected


@pytest.mark.parametrize(("dialect", "sql", "expected"), DIALECTS)
def test_a_warehouses_own_syntax_is_followed(dialect, sql, expected):
    assert influences(sql, dialect) == expected


@pytest.mark.parametrize("name", ["Orders", "main.orders", "eu.DB.main.ORDERS", '"db"."main"."orders"'])
def test_names_match_by_their_tails_in_any_case(name):
    found = lineage(
        f"select AMOUNT from {name}", None, {"DB.main.orders": ["Amount"], "x_orders": ["amount"]}
    )
    assert found.influences == (("DB.main.orders", "Amount", "AMOUNT", "value"),)
    assert found.complete == ("DB.main.orders",)


def test_a_name_that_fits_two_tables_reads_both_and_completes_neither():
    found = lineage("select a from t", None, {"x.t": ["a"], "y.t": ["a"]})
    assert ([each.table for each in found.influences], found.complete) == (["x.t", "y.t"], ())


def test_an_inlined_ephemeral_model_counts_as_an_upstream():
    sql = "with __dbt__cte__e as (select a + b as x from t) select x from __dbt__cte__e"
    assert influences(sql, schemas={"db.s.e": ["x"]}) == "x: e.x"
    assert influences(sql, schemas={"db.s.e": ["x"], **SCHEMAS}) == "x: e.x t.a t.b"


def test_a_member_of_a_struct_reads_itself_and_its_parent_but_no_sibling():
    schemas = {"t": ["home", "home.city", "home.zip"]}
    assert (
        influences("select home.city from (select * from t)", "bigquery", schemas)
        == "city: t.home t.home.city"
    )
    assert influences("select * from t", "bigquery", schemas) == "home: t.home t.home.city t.home.zip"


def test_a_column_that_several_unknown_tables_may_hold_belongs_to_each():
    sql, schemas = "select x, b from p, q, t", {"p": [], "q": [], **SCHEMAS}
    assert influences(sql, schemas=schemas) == "x: p.x q.x; b: t.b"
    assert lineage(sql, None, schemas).complete == ("db.s.t",)


def test_a_star_over_an_unknown_table_stays_a_star_but_columns_are_followed_through_it():
    found = lineage("select * from p where x > 1", None, {"p": []})
    assert (found.outputs, found.influences, found.complete) == (("*",), (("p", "x", "*", "filter"),), ())
    assert influences("with w as (select * from p) select y from w", schemas={"p": []}) == "y: p.y"


def test_a_column_that_the_schema_lacks_is_kept_and_leaves_the_table_incomplete():
    sql = "select t.z, e from t, u, elsewhere"
    assert influences(sql) == "z: t.z; e: u.e"
    assert lineage(sql, None, SCHEMAS).complete == ("db.s.u",)


def test_the_target_is_named_as_the_sql_names_it():
    assert (
        lineage("use db; create or replace table S.Totals as select a from t;", None, SCHEMAS).target
        == "S.Totals"
    )
    assert lineage("select a from t", None, SCHEMAS).target is None
