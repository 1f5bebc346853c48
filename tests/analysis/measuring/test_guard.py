"""Which SQL from the catalog may run, and what is said of the rest."""

import pytest
from sqlglot import Dialect, exp

from analysis.measuring import NotMeasuredError
from analysis.measuring.guard import checked_query, require_allowed_schema, runnable
from analysis.measuring.warehouse import Permissions
from analysis.sql.references import cte_number

DIALECTS = ("duckdb", "postgres", "snowflake", "bigquery", "databricks", "redshift", "trino")
USUAL = Permissions()
UNLISTED = "not on the list of allowed functions"


def run(sql, dialect, permissions=USUAL):
    return runnable(checked_query(sql, dialect, permissions), dialect, permissions)


def refusal(sql, dialect, permissions=USUAL):
    with pytest.raises(NotMeasuredError) as raised:
        checked_query(sql, dialect, permissions)
    assert "hunter2" not in str(raised.value)
    return str(raised.value)


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("select my_udf('hunter2')", "calls `my_udf`, which is " + UNLISTED),
        ("select 1 from t where a in (select sum(my_udf(b)) over (order by c) from u)", "`my_udf`"),
        ("select * from my_udf('hunter2')", "`my_udf`"),
        ("select * from mine.unnest2(a)", "`mine.unnest2`"),
        ("select * from read_csv('hunter2')", "`read_csv`"),
        ("select random()", "calls `random()`, so each run gives other rows"),
        ("select current_user", "current_user"),
        ("select * from {{ ref('hunter2') }}", "is a template that has not been compiled"),
        ("select 1; select 2", "has more than one statement"),
        ("-- hunter2", "has no SQL"),
        ("select 'hunter2", "could not be parsed"),
        ("select 'hunter2\0'", "NUL"),
        ("delete from t", "is not a query"),
        ("insert into t select 1", "is not a query"),
        ("create table t (a int)", "is not a query"),
        ("select * into u from t", "writes data"),
        ("select * from t for update", "locks rows"),
        ("select * from t tablesample system (10)", "takes a sample"),
        ("select * from t where a = ?", "variable or a parameter"),
        ("create view v (b) as select a from t", "renames its columns"),
    ],
)
def test_what_no_dialect_may_run(dialect, sql, reason):
    assert reason in refusal(sql, dialect)


@pytest.mark.parametrize(
    ("dialect", "sql", "reason"),
    [
        ("duckdb", "from query('select 1')", "`query`"),
        ("duckdb", "from query_table('hunter2')", "`query_table`"),
        ("duckdb", "from histogram(t, a)", "`histogram`"),
        ("duckdb", "from t, lateral read_text(t.a)", "`read_text`"),
        ("duckdb", "from 'hunter2.csv'", "reads a file"),
        ("duckdb", 'from "/data/hunter2"', "reads a file"),
        ("duckdb", "select ('hunter2').getenv()", UNLISTED),
        ("duckdb", "select a.lower().current_setting() from t", "current_setting"),
        ("duckdb", "select list_transform(a, lambda x: getvariable(x)) from t", "`getvariable`"),
        ("duckdb", "select $hunter2", "variable"),
        ("duckdb", "from t using sample 10", "sample"),
        ("duckdb", "from t at (version => 1)", "another time"),
        ("duckdb", "from (pivot t on a using sum(b))", "pivots on values"),
        ("duckdb", "from (summarize t)", "not known to be safe"),
        ("postgres", "select pg_catalog.pg_read_file('hunter2')", "`pg_catalog.pg_read_file`"),
        ("postgres", "select \"pg_read_file\"('hunter2')", "`pg_read_file`"),
        ("postgres", 'select "LOWER"(a) from t', UNLISTED),
        ("postgres", "select mine.lower(a) from t", "`mine.lower`"),
        ("postgres", "select mine.sum(a) from t", "`mine.sum`"),
        ("postgres", "select ('hunter2'::text).pg_read_file", "`pg_read_file`"),
        ("postgres", "select (t.a).pg_read_file.length from t", "`pg_read_file`"),
        ("postgres", "select f.pg_read_file from unnest(array['hunter2']) as f", "`pg_read_file`"),
        ("postgres", "select f.pg_read_file from unnest(array['hunter2']) as f (a)", "`pg_read_file`"),
        ("postgres", 'select f.pg_read_file from unnest(t.a) as f ("PG_READ_FILE")', "`pg_read_file`"),
        ("postgres", "select unnest.pg_read_file from unnest(array['hunter2'])", "`pg_read_file`"),
        ("postgres", "select f.pg_read_file from t, lateral unnest(t.a) as f", "`pg_read_file`"),
        ("postgres", "select (select g.pg_sleep) from generate_series(1, 2) as g", "`pg_sleep`"),
        ("postgres", "select generate_series.pg_sleep from generate_series(1, 2)", "`pg_sleep`"),
        ("postgres", "select g.pg_sleep from (generate_series(1, 2) as g cross join t)", "`pg_sleep`"),
        ("postgres", "select * from rows from (pg_ls_dir('hunter2'))", "not a table's name"),
        ("postgres", "select query_to_xml('hunter2', true, true, '')", "`query_to_xml`"),
        ("postgres", "select set_config('a', 'hunter2', false)", "`set_config`"),
        ("postgres", "select 'hunter2'::regclass", "system's catalog"),
        ("postgres", "select 'hunter2'::pg_catalog.regrole", "system's catalog"),
        ("postgres", "select 'hunter2'::\"regproc\"", "system's catalog"),
        ("postgres", "select 1 operator(mine.+) 2", "OPERATOR()"),
        ("postgres", "with gone as (delete from t returning a) select * from gone", "writes data"),
        ("postgres", "select user", "who runs it"),
        ("postgres", 'select round("a => pg_sleep(1), b" => 1)', "cannot be written safely"),
        ("postgres", 'select date_trunc("a from secrets union select a" => 1)', "could not be parsed"),
        ("snowflake", "select * from identifier('hunter2')", "IDENTIFIER()"),
        ("snowflake", "select * from table('hunter2')", "not a table's name"),
        ("snowflake", "select * from table(result_scan('hunter2'))", "`result_scan`"),
        ("snowflake", "select a from @hunter2", "stage"),
        ("snowflake", "select a from 's3://hunter2/'", "stage"),
        ("snowflake", "select system$cancel_all_queries(1)", "`system$cancel_all_queries`"),
        ("snowflake", "select snowflake.cortex.complete('a', 'hunter2')", "`snowflake.cortex.complete`"),
        ("snowflake", "select ai_agg(a, 'hunter2') from t", "`ai_agg`"),
        ("snowflake", "select $hunter2", "variable"),
        ("snowflake", "select ids.nextval", "other rows"),
        ("snowflake", "select seq4() from table(generator(rowcount => 5))", "other rows"),
        ("snowflake", "select 1 from table(generator(timelimit => 5))", "ROWCOUNT"),
        ("snowflake", "select * from t at (offset => -60)", "another time"),
        ("snowflake", "select * from t pivot (sum(a) for b in (any))", "pivots on values"),
        ("snowflake", "select * from t pivot (sum(a) for b in (select b from t))", "pivots on values"),
        ("bigquery", "select * from external_query('a', 'hunter2')", "`external_query`"),
        ("bigquery", "select * from ml.predict(model m, table t)", "`ml.predict`"),
        ("bigquery", "select `p.d.lower`(a) from t", "`p.d.lower`"),
        ("bigquery", "select safe.session_user()", "session_user"),
        ("bigquery", "select @@project_id", "variable"),
        ("bigquery", "select * from t for system_time as of '2026-01-01'", "another time"),
        ("bigquery", r"select 1 as `a\\`", "quoted safely"),
        ("databricks", "select reflect('java.lang.System', 'getenv')", "`reflect`"),
        ("databricks", "select secret('a', 'hunter2')", "`secret`"),
        ("databricks", "select * from csv.`hunter2`", "reads a file"),
        ("databricks", "select '${env:hunter2}'", "variable"),
        ("databricks", r"select '\u0024{env:hunter2}'", "variable"),
        ("databricks", "select transform(a) using 'hunter2' as b from t", "could not be parsed"),
        ("databricks", "select * from t version as of 1", "another time"),
        ("redshift", "select u.a from t as pg_catalog, pg_catalog.pg_user as u", "unnests a path"),
        ("trino", "select * from table(pg.system.query(query => 'hunter2'))", UNLISTED),
    ],
)
def test_what_one_dialect_could_do_besides_computing(dialect, sql, reason):
    assert reason in refusal(sql, dialect)


@pytest.mark.parametrize(
    ("dialect", "sql", "kept"),
    [
        ("snowflake", "select f.value:a::string from t, lateral flatten(input => t.j) as f", "flatten(input"),
        ("snowflake", "select dateadd(dd, 1, sysdate()), to_char(a, 'yyyy-mon') from t", "(a, 'yyyy-mon')"),
        (
            "snowflake",
            "select row_number() over (order by seq4()) from table(generator(rowcount => 5))",
            "seq4",
        ),
        ("snowflake", r"select regexp_substr(a, '\\d+\.', 1, 1, 'e') from t", r"(a, '\\d+.', 1, 1, 'e')"),
        ("bigquery", "select safe.parse_date('%F', a), net.host(b) from `my-p`.d.t", "('%F', a)"),
        ("bigquery", "select date_trunc(a, week(monday)) from unnest(generate_array(1, 2)) as a", "(monday)"),
        ("bigquery", "select array_agg(a ignore nulls order by b limit 1)[offset(0)] from t", "IGNORE NULLS"),
        ("bigquery", r"select * except (a), regexp_contains(a, r'\d') from t", r"(a, '\\d')"),
        ("databricks", "select /*+ broadcast(t) */ b from t lateral view explode(a) e as b", "SELECT b FROM"),
        ("databricks", "select transform(a, x -> x + 1), date_format(b, 'yyyy-MM') from t", "'yyyy-MM'"),
        (
            "redshift",
            "select datediff(w, a, getdate()), listagg(b) within group (order by b) from t",
            "(w, a",
        ),
        ("trino", "select try(date_parse(x, '%Y')) from t cross join unnest(a) as u (x)", "(x, '%Y')"),
        ("duckdb", "select list_transform(a, x -> 2 * x) from t", "LAMBDA x : 2 * x"),
        ("postgres", "select g.g, e.value from generate_series(1, 2) as g, jsonb_each('{}') as e", "g.g"),
    ],
)
def test_ordinary_models_pass_with_their_arguments_as_written(dialect, sql, kept):
    assert kept in run(sql, dialect)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_view_gives_its_query_with_its_ctes_bound_and_no_comments(dialect):
    sql = "create view v (a) as (with c as (select a /* hunter2 */ from t) select a from c) -- hunter2"
    query = checked_query(sql, dialect, USUAL)
    assert {table.name: cte_number(table) for table in query.find_all(exp.Table)} == {"c": 1, "t": 0}
    assert runnable(query, dialect, USUAL) == "WITH c AS (SELECT a FROM t) SELECT a FROM c"


def test_changing_a_checked_tree_leaves_the_next_as_it_was():
    checked_query("select a from t", "duckdb", USUAL).where("b", copy=False)
    assert run("select a from t", "duckdb") == "SELECT a FROM t"


def test_the_settings_add_a_function_by_its_whole_name():
    added = Permissions(functions=frozenset({"utils.clean", "random"}))
    assert run("select Utils.Clean(a) from t", "postgres", added) == "SELECT Utils.Clean(a) FROM t"
    assert UNLISTED in refusal("select other.clean(a) from t", "postgres", added)
    assert "other rows" in refusal("select random()", "postgres", added)


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("text", ["it's", "a\\", "\\'; drop table t --", "$$ /*", 'a"`b', "a\nb"])
def test_a_value_put_into_a_tree_stays_one_literal(dialect, text):
    sql = runnable(exp.select(exp.Literal.string(text)), dialect, USUAL)
    assert [token.text for token in Dialect.get_or_raise(dialect).tokenize(sql)] == ["SELECT", text]


@pytest.mark.parametrize(
    "part",
    [
        exp.Anonymous(this="pg_sleep"),
        exp.column(exp.Identifier(this="a; drop table t", quoted=False)),
        exp.Literal(this="1; drop table t", is_string=False),
        exp.Var(this="pg_sleep(1)"),
    ],
)
def test_an_assembled_tree_is_checked_again(part):
    with pytest.raises(NotMeasuredError):
        runnable(exp.select(part), "postgres", USUAL)


def test_what_sqlglot_would_write_differently_is_refused():
    assert "same meaning" in refusal("select a from t except all select a from u", "snowflake")


@pytest.mark.parametrize(
    "name",
    [
        ("shop", "pg_catalog", "pg_authid"),
        ("shop", "INFORMATION_SCHEMA", "tables"),
        ("shop", "sales", "INFORMATION_SCHEMA.JOBS"),
        ("SNOWFLAKE", "account_usage", "users"),
        ("system", "access", "audit"),
        ("temp", "main", "t"),
        ("shop", "main", "sqlite_master"),
        ("shop", "main", "duckdb_databases"),
    ],
)
def test_the_systems_tables_are_refused_whatever_the_settings_say(name):
    with pytest.raises(NotMeasuredError, match="the warehouse's own"):
        require_allowed_schema(name[0], name[1], Permissions(schemas=("*",)), name[2])


def test_the_settings_narrow_the_schemas():
    narrow = Permissions(schemas=("raw_*", "shop.Marts"))
    require_allowed_schema("other", "RAW_stripe", narrow)
    require_allowed_schema("SHOP", "marts", narrow)
    for database, schema in [("other", "marts"), ("shop", "hr"), ("raw_x", "hr")]:
        with pytest.raises(NotMeasuredError, match=f"`{database}.{schema}`, which `warehouse.schemas`"):
            require_allowed_schema(database, schema, narrow)
