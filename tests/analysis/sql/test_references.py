"""The lineage analysis and the leakage proof agree on the tables that a query reads, and both are right."""

import sqlite3
from contextlib import closing

import duckdb
import pytest
from sqlglot import exp

from analysis.leakage import PostOutcome, ProofQuestion
from analysis.leakage.proof import prove
from analysis.sql.dialects import DIALECTS
from analysis.sql.lineage import lineage
from analysis.sql.parsing import tables_read
from analysis.sql.results import UnreadableSqlError

SCHEMAS = {"shop.archive": ["amount"], "shop.orders": ["amount"]}
QUESTION = ProofQuestion(tuple(PostOutcome(table) for table in SCHEMAS))
ARCHIVE, ORDERS, BOTH, REFUSED = {"archive"}, {"orders"}, {"archive", "orders"}, None

OLD, NEW = "select amount from archive", "select amount from orders"
STEP = "select amount + 10 from orders where amount < 10"
IMPLICIT_RECURSION = dict.fromkeys(("fabric", "oracle", "snowflake", "sqlite", "tsql"), ARCHIVE)
LOWER, UPPER = ("materialize", "postgres", "risingwave"), ("exasol", "oracle", "snowflake")
LOOKS_AHEAD = (*LOWER, "bigquery", "sqlite")

# Each query, the tables that it reads, and the dialects in which it reads others. <Name> is a quoted name.
CASES = {
    "a CTE hides a table": (f"with orders as ({OLD}) {NEW}", ARCHIVE, {}),
    "a qualified name is no CTE": (
        f"with orders as ({OLD}) {NEW} union all select amount from shop.orders",
        BOTH,
        {},
    ),
    "a CTE imports its namesake": (f"with orders as ({NEW}) {NEW}", ORDERS, {}),
    "an inner CTE hides an outer one": (
        f"with a as ({NEW}) select amount from (with a as ({OLD}) select amount from a) b"
        " union all select amount from a",
        BOTH,
        {},
    ),
    "an inner CTE ends with its query": (
        f"select amount from (with orders as ({OLD}) {NEW}) b union all {NEW}",
        BOTH,
        {},
    ),
    "an inner CTE reads the outer one": (
        f"with orders as ({OLD}) select amount from (with orders as ({NEW}) {NEW}) b",
        ARCHIVE,
        {},
    ),
    "recursion": (f"with recursive orders as ({OLD} union all {STEP}) {NEW}", ARCHIVE, {}),
    "recursion in two branches": (
        f"with recursive orders as ({OLD} union all {STEP} union all {STEP}) {NEW}",
        ARCHIVE,
        {"duckdb": BOTH},
    ),
    "recursion from a namesake": (f"with recursive orders as ({NEW} union all {STEP}) {NEW}", ORDERS, {}),
    "no keyword": (
        f"with orders as ({OLD} union all {STEP}) {NEW}",
        BOTH,
        {**IMPLICIT_RECURSION, None: REFUSED},
    ),
    "no keyword, and the namesake first": (f"with orders as ({NEW} union all {OLD}) {NEW}", BOTH, {}),
    "a forward reference": (
        f"with a as ({NEW}), orders as ({OLD}) select amount from a union all {NEW}",
        BOTH,
        {"sqlite": ARCHIVE, "hive": REFUSED},
    ),
    "a forward reference with the keyword": (
        f"with recursive a as ({NEW}), orders as ({OLD}) select amount from a union all {NEW}",
        REFUSED,
        {**dict.fromkeys(LOOKS_AHEAD, ARCHIVE), "duckdb": BOTH},
    ),
    "CTEs in a circle": (
        f"with recursive a as ({NEW}), orders as (select amount from a) {NEW}",
        REFUSED,
        {"duckdb": ORDERS},
    ),
    "unquoted, in another case": (
        f"with ORDERS as ({OLD}) {NEW} union all {OLD}",
        ARCHIVE,
        {"clickhouse": BOTH},
    ),
    "quoted in lower case": (
        f"with <orders> as ({OLD}) {NEW} union all select amount from <orders>",
        ARCHIVE,
        dict.fromkeys(UPPER, BOTH),
    ),
    "quoted in upper case": (
        f"with <ORDERS> as ({OLD}) {NEW} union all select amount from <ORDERS>",
        ARCHIVE,
        dict.fromkeys((*LOWER, "clickhouse"), BOTH),
    ),
    "a quoted table": ("select amount from <SHOP>.<Orders>", ORDERS, {}),
}


def case_in(name, dialect):
    sql, usual, exceptions = CASES[name]
    for word in ("orders", "ORDERS", "Orders", "SHOP"):
        sql = sql.replace(f"<{word}>", exp.to_identifier(word, quoted=True).sql(dialect))
    return sql, exceptions.get(dialect, usual)


def bare(tables):
    return {table.lower().removeprefix("shop.") for table in tables}


@pytest.mark.parametrize("name", CASES)
def test_both_engines_see_the_same_tables_in_every_dialect(name):
    for dialect in (None, *DIALECTS):
        sql, expected = case_in(name, dialect)
        proof = prove(sql, dialect, QUESTION)
        if expected is REFUSED:
            with pytest.raises(UnreadableSqlError) as refusal:
                lineage(sql, dialect, SCHEMAS)
            assert (proof.verdict, proof.reason) == ("unchecked", f"The SQL {refusal.value}."), dialect
        else:
            traced = [each.table for each in lineage(sql, dialect, SCHEMAS).influences]
            assert bare(traced) == bare(proof.reads) == bare(tables_read(sql, dialect)) == expected, dialect


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite"])
def test_a_real_database_reads_the_tables_that_are_expected(dialect):
    with closing(duckdb.connect() if dialect == "duckdb" else sqlite3.connect(":memory:")) as database:
        if dialect == "duckdb":
            database.execute("create schema shop; use shop")
        else:
            database.execute("attach ':memory:' as shop")
        database.execute("create table shop.archive as select 1 as amount")
        database.execute("create table shop.orders as select 2 as amount")
        checked = 0
        for name in CASES:
            sql, expected = case_in(name, dialect)
            try:
                rows = database.execute(sql).fetchall()
            except sqlite3.OperationalError as error:
                assert "circular reference" in str(error)
                continue
            assert {("archive", "orders")[amount % 10 - 1] for (amount,) in rows} == expected, name
            checked += 1
    assert checked >= 13


@pytest.mark.parametrize(
    ("read", "tables"),
    [("identifier('orders')", ARCHIVE), ("table('orders')", ARCHIVE), ("shop..orders", BOTH)],
)
def test_snowflakes_other_ways_to_write_a_name_follow_the_same_scopes(read, tables):
    sql = f"with orders as ({OLD}) select amount from {read} union all {NEW}"
    traced = [each.table for each in lineage(sql, "snowflake", SCHEMAS).influences]
    assert bare(traced) == bare(prove(sql, "snowflake", QUESTION).reads) == tables
