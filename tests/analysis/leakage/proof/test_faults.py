import pytest

from analysis.leakage import PostOutcome, ProofQuestion
from analysis.leakage.proof import prove
from analysis.sql.names import same_table
from analysis.sql.parsing import tables_read
from analysis.sql.results import UnreadableSqlError

PAYMENTS = (PostOutcome("payments"),)
LABELLED = """
with outcome as (
    select d.decision_id, d.customer_id, max(p.amount) as worst
    from decisions d
    join payments p on p.customer_id = d.customer_id and p.available_at > d.prediction_time
    group by all
)
select d.decision_id, d.score, coalesce(o.worst, 0) > 0 as defaulted
from decisions d left join outcome o using (decision_id)
"""


def test_a_fault_names_the_join_the_guard_and_the_columns():
    sql = """with pay as (select customer_id, amount, available_at as seen from raw.PAYMENTS)
        select d.decision_id, max(d.score) as score, sum(x.amount) as total,
            count(*) filter (where x.seen <= d.prediction_time) as known,
            avg(x.amount) as mean
        from decisions d
        left join pay x on x.customer_id = d.customer_id
        group by 1"""
    proof = prove(sql, "duckdb", ProofQuestion(PAYMENTS))
    (fault,) = proof.faults
    assert (fault.table, fault.within, fault.line, fault.columns) == ("payments", "", 6, ("total", "mean"))
    assert fault.guard == "`x.seen <= d.prediction_time` in the ON of the join to `x`"
    assert proof.reason.startswith("`SUM(x.amount)` takes in rows of `payments`")
    assert proof.reads == ("payments",)


def test_a_guard_that_misses_says_by_how_much():
    sql = (
        "select p.x from decisions d join payments p on p.available_at <= d.prediction_time + interval 3 day"
    )
    proof = prove(sql, "duckdb", ProofQuestion(PAYMENTS))
    assert "up to 3 days after the decision" in proof.reason
    assert proof.faults[0].columns is None


@pytest.mark.parametrize("pick", ["qualify n = 1) p on", ") p on p.n = 1 and"])
def test_a_newest_row_moves_only_the_columns_taken_from_it(pick):
    sql = f"""select d.score, p.status from decisions d left join (
        select *, row_number() over (partition by customer_id order by available_at desc) as n
        from payments {pick} p.customer_id = d.customer_id"""
    faults = prove(sql, "duckdb", ProofQuestion(PAYMENTS)).faults
    assert {fault.columns for fault in faults} == {("status",)}


def test_a_label_may_hold_the_future():
    assert {f.columns for f in prove(LABELLED, "duckdb", ProofQuestion(PAYMENTS)).faults} == {("defaulted",)}
    assert prove(LABELLED, "duckdb", ProofQuestion(PAYMENTS, labels=("DEFAULTED",))).verdict == "safe"


def test_a_label_may_not_choose_the_rows():
    question = ProofQuestion(PAYMENTS, labels=("defaulted",))
    assert prove(LABELLED + "where o.worst > 5", "duckdb", question).verdict == "leak"


def test_the_columns_are_those_of_the_question():
    question = ProofQuestion((PostOutcome("Billing.Payments", "Loaded_At"),), ("Scored_At",))
    sql = "select p.amount from decisions d join payments p on p.{} <= d.scored_at"
    assert prove(sql.format("loaded_at"), None, question).verdict == "safe"
    assert prove(sql.format("available_at"), None, question).verdict == "leak"


@pytest.mark.parametrize(
    ("sql", "dialect"),
    [("", None), ("select (", None), ("select 1", "klingon"), ("select " + "a + " * 5000 + "1", None)],
    ids=["empty", "malformed", "unknown dialect", "deep"],
)
def test_what_cannot_be_read_is_unchecked(sql, dialect):
    assert prove(sql, dialect, ProofQuestion(PAYMENTS)).verdict == "unchecked"


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [('"DB"."Raw".Payments', "raw.payments", True), ("a.t", "b.t", False), ("repayments", "payments", False)],
)
def test_a_shorter_name_is_a_tail_of_the_longer(one, other, same):
    assert same_table(one, other) is same_table(other, one) is same


def test_tables_read_leaves_out_ctes_and_the_target():
    sql = "create table f as with t as (select * from t), u as (select * from t) select * from u, raw.u"
    assert sorted(tables_read(sql, None)) == ["raw.u", "t"]
    with pytest.raises(UnreadableSqlError):
        tables_read("select (", None)
