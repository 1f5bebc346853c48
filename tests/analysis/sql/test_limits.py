import json
import logging

import pytest

from analysis.leakage import PostOutcome, ProofQuestion, SqlVerdict
from analysis.leakage.proof import prove
from analysis.sql import parsing
from analysis.sql.compare import compare
from analysis.sql.dialects import dialect_for
from analysis.sql.lineage import lineage
from analysis.sql.results import UnreadableSqlError

SCHEMAS = {"t": ["a", "b"]}


def chain(length, body, last="select a from w{}"):
    ctes = ["w0 as (select a, b from t where b > 1)"]
    ctes += [f"w{i + 1} as ({body.format(f'w{i}')})" for i in range(length)]
    return f"with {', '.join(ctes)} {last.format(length)}"


UNREADABLE = {
    "could not be parsed (line 2)": "select a\nfrom t where (",
    "could not be parsed": "select 'a",
    "is a template that has not been compiled (line 1)": "select {{ a }} from t",
    "is a template that has not been compiled (line 2)": "select a from t\n{% if x %} where b {% endif %}",
    "holds no query": "vacuum the whole warehouse",
    "holds more than one query": "select a from t; select b from t",
    "is longer than 500,000 characters": "select a" + " " * parsing.MAX_CHARACTERS,
    "is nested more than 32 levels deep": "select " + "(" * 33 + "a" + ")" * 33,
    "is nested too deeply to follow": "select a" + "::int" * 2000,
    "takes too long to parse": "select 1 from t " + "join t " * 30,
    "selects more than 20,000 columns": chain(20, "select *, * from {}"),
}


@pytest.mark.parametrize("reason", UNREADABLE)
def test_unreadable_sql_is_refused_quietly_with_its_reason(reason, caplog):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(UnreadableSqlError) as first:
        lineage(UNREADABLE[reason], "duckdb", SCHEMAS)
    with pytest.raises(UnreadableSqlError) as second:
        compare("select a from t", UNREADABLE[reason], "duckdb", SCHEMAS, SCHEMAS)
    assert (str(first.value), str(second.value), caplog.records) == (reason, reason, [])


@pytest.mark.parametrize("reason", [reason for reason in UNREADABLE if "query" not in reason])
def test_the_leakage_proof_leaves_the_same_sql_unchecked(reason):
    proof = prove(UNREADABLE[reason], "duckdb", ProofQuestion((PostOutcome("t"),)))
    assert proof.verdict is SqlVerdict.UNCHECKED


@pytest.mark.parametrize("wrap", ["select a from ({}) q", "select ({}) a", "select coalesce(({}), 0) a"])
def test_nesting_up_to_the_limit_is_followed(wrap):
    sql = "select a from t"
    for _ in range(parsing.MAX_NESTING // wrap.count("(")):
        sql = wrap.format(sql)
    assert lineage(sql, "snowflake", SCHEMAS).influences == (("t", "a", "a", "value"),)


@pytest.mark.parametrize(
    "body",
    [
        "select a + b a, a * b b from {}",
        "select x.a + y.b a, y.a b from {0} x left join {0} y on x.a = y.b",
        "select a, b from {0} union all select b, a from {0}",
        "select a, sum(b) over (order by a) b from {0} where a in (select b from {0})",
    ],
)
def test_a_long_chain_that_reuses_columns_does_not_blow_up(body):
    sql = chain(100, body)
    assert {each.column for each in lineage(sql, None, SCHEMAS).influences} == {"a", "b"}
    (found,) = compare(sql, sql.replace("b > 1", "b > 2"), None, SCHEMAS, SCHEMAS)
    assert found.summary == "the filter `b > 1` became `b > 2`"


@pytest.mark.parametrize(
    "sql",
    [
        "select " + " || ".join(["a"] * 1500) + " as a from t",
        "select a from t where " + " or ".join(f"a = {i}" for i in range(1500)),
        " union all ".join(["select a from t"] * 1100),
    ],
    ids=["operators", "conditions", "branches"],
)
def test_a_long_flat_query_is_not_taken_for_a_deep_one(sql):
    assert lineage(sql, None, SCHEMAS).influences == (("t", "a", "a", "value"),)


def test_a_text_is_parsed_once_and_its_tree_left_as_it_was():
    sql = "merge into t using (select 1 a) s on t.a = s.a when matched then update set b = s.a"
    (tree,) = parsing.parse(sql, None)
    nodes = [(node, node.parent, dict(node.args)) for node in tree.walk()]
    assert compare(sql, sql.replace("1", "2"), None, SCHEMAS, SCHEMAS)
    assert parsing.parse(sql, None)[0] is tree
    assert all(node.parent is parent and node.args == arguments for node, parent, arguments in nodes)


def test_what_leaks_when_run_is_seen_to_depend_on_the_leaking_table(shared):
    data = json.loads((shared / "data/leakage/cases.json").read_text())
    schemas = {table: list(columns) for table, columns in data["schema"].items()}
    leaks = [
        case for case in data["cases"] if case["expected"] == "leak" and case.get("confirmed_by_execution")
    ]
    queries = [case for case in leaks if not {";", "{"} & set(case["sql"])]
    assert len(queries) > 20
    for case in queries:
        found = lineage(case["sql"], case["dialect"], schemas)
        assert "payments" in {each.table for each in found.influences}, case["id"]


@pytest.mark.parametrize(
    ("platform", "dialect"),
    [
        ("Snowflake", "snowflake"),
        ("mssql", "tsql"),
        ("sqlserver", "tsql"),
        ("glue", "spark"),
        ("looker", None),
    ],
)
def test_a_platform_or_an_adapter_names_its_dialect(platform, dialect):
    assert dialect_for(platform) == dialect
