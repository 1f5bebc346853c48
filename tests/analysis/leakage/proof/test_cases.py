import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from analysis.leakage import PostOutcome, ProofQuestion, TableFacts
from analysis.leakage.proof import prove

HERE = Path(__file__).parent
QUESTION = ProofQuestion((PostOutcome("payments"), PostOutcome("refunds", "seen_at")))
FRAGMENTS = {
    "FEATURES": "with f as (select d.decision_id, d.customer_id, T, sum(p.amount) s "
    "from LEFTJOIN and GUARD group by 1, 2, 3)",
    "LAGGED": "(select *, lag(amount) over (partition by customer_id order by available_at) w from payments)",
    "LEFTJOIN": "decisions d left join payments p on SAME",
    "INNERJOIN": "decisions d join payments p on SAME",
    "SAME": "p.customer_id = d.customer_id",
    "GUARD": "A <= T",
    "A": "p.available_at",
    "T": "d.prediction_time",
}


def expanded(sql):
    for name, fragment in FRAGMENTS.items():
        sql = re.sub(rf"\b{name}\b", fragment, sql)
    return sql


def entries(name):
    blocks = re.split(r"\n(?! )", (HERE / name).read_text().strip())
    return [block.split(" ", 2) for block in blocks if not block.startswith("#")]


@pytest.mark.parametrize(("expected", "dialect", "condition"), entries("guards.txt"))
def test_a_condition_guards_only_if_it_excludes_every_later_row(expected, dialect, condition):
    sql = f"select d.decision_id, sum(p.amount) as total from LEFTJOIN and ({condition}) group by 1"
    proof = prove(expanded(sql), dialect, QUESTION)
    assert proof.verdict == expected, proof.reason


@pytest.mark.parametrize(
    ("expected", "dialect", "sql"),
    [
        pytest.param(expected, dialect, text.partition("\n")[2], id=text.partition("\n")[0])
        for expected, dialect, text in entries("shapes.txt")
    ],
)
def test_rows_are_followed_through_every_shape_of_query(expected, dialect, sql):
    proof = prove(expanded(sql), dialect, QUESTION)
    assert proof.verdict == expected, proof.reason
    assert "could not be followed" not in proof.reason


@pytest.mark.parametrize("with_schemas", [False, True])
def test_every_reference_case_is_right(shared, with_schemas):
    data = json.loads((shared / "data/leakage/cases.json").read_text())
    schemas = {table: list(columns) for table, columns in data["schema"].items()} if with_schemas else {}
    question = ProofQuestion((PostOutcome("payments"),), schemas=schemas)
    verdicts = {
        case["id"]: prove(case.get("rendered_sql", case["sql"]), case["dialect"], question).verdict
        for case in data["cases"]
    }
    assert verdicts == {
        case["id"]: case["expected"].replace("unknown", "unchecked") for case in data["cases"]
    }


@pytest.mark.parametrize(
    ("column", "key", "verdict"),
    [
        ("customer_id", (), "unchecked"),
        ("customer_id", ("customer_id",), "safe"),
        ("customer_id", ("customer_id", "day"), "unchecked"),
        ("application_id", (), "unchecked"),
        ("region", ("customer_id",), "unchecked"),
        ("decision_id", (), "safe"),
        ("decision_id", ("decision_id", "prediction_time"), "unchecked"),
    ],
)
def test_a_join_back_needs_the_decisions_key_and_says_which(column, key, verdict):
    features = f"select d.{column}, sum(p.amount) s from INNERJOIN and GUARD group by 1"
    sql = f"with f as ({features}) select d.*, f.s from decisions d left join f using ({column})"
    question = replace(QUESTION, facts=(TableFacts("decisions", keys=(key,)),))
    proof = prove(expanded(sql), "duckdb", question)
    assert proof.verdict == verdict
    assert (f"declare the key `decisions:{column}`" in proof.reason) == (verdict == "unchecked")
