import pytest

from analysis.leakage import Definition, PostOutcome, ProofQuestion
from analysis.leakage.proof import prove

STAGING = "select customer_id, amount, available_at as seen_at from raw.payments"
JOINED = "select d.decision_id, s.amount from decisions d\njoin {} s on s.customer_id = d.customer_id"
GUARDED = JOINED + " and s.seen_at <= d.prediction_time"
LOOKUP = "select p.*, m.name from payments p left join merchants m using (merchant_id)"


def question(schemas=None, **models):
    definitions = {
        name: Definition((sql,) if isinstance(sql, str) else sql, "duckdb") for name, sql in models.items()
    }
    return ProofQuestion((PostOutcome("payments"),), definitions=definitions, schemas=schemas or {})


def test_the_model_that_joins_is_blamed_and_the_staging_model_is_not():
    asked = question(stg=STAGING)
    staging, joined = prove(STAGING, "duckdb", asked), prove(JOINED.format("db.STG"), "duckdb", asked)
    assert (staging.verdict, staging.passes_on, staging.reads) == ("not_applicable", True, ("payments",))
    assert (joined.verdict, joined.passes_on) == ("leak", False)
    assert [(fault.within, fault.line) for fault in joined.faults] == [("", 2)]
    assert joined.faults[0].guard.startswith("`s.seen_at <= d.prediction_time`")
    assert prove(GUARDED.format("stg"), "duckdb", asked).verdict == "safe"


def test_mixing_upstream_is_placed_upstream():
    totals = "select customer_id,\nmax(seen_at) as seen_at,\nsum(amount) as amount from stg group by 1"
    proof = prove(GUARDED.format("totals"), "duckdb", question(stg=STAGING, totals=totals))
    assert {(fault.verdict, fault.within) for fault in proof.faults} == {("leak", "totals")}
    assert not prove(totals, "duckdb", question(stg=STAGING)).passes_on


@pytest.mark.parametrize(
    ("asked", "verdict"),
    [
        (question(), "leak"),
        (question({"merchants": ["merchant_id", "name"]}), "not_applicable"),
        (question(merchants="select id as merchant_id, name from raw.shops"), "not_applicable"),
        (question({"merchants": ["merchant_id", "name", "prediction_time"]}), "leak"),
    ],
)
def test_a_join_is_spared_only_if_the_other_table_is_known_to_hold_no_decisions(asked, verdict):
    proof = prove(LOOKUP, "duckdb", asked)
    assert (proof.verdict, proof.passes_on) == (verdict, True)


def test_a_reader_can_guard_an_unguarded_join():
    wide = "select * from decisions d join payments p using (customer_id)"
    reader = "select decision_id, sum(amount) from wide where available_at <= prediction_time group by 1"
    assert prove(reader, "duckdb", question(wide=wide)).verdict == "safe"


def test_each_variant_must_hold():
    asked = question(stg=(STAGING, STAGING.replace("available_at", "paid_at")))
    assert prove(GUARDED.format("stg"), "duckdb", asked).verdict == "leak"


def test_an_incremental_model_is_not_blamed_for_its_watermark():
    increment = STAGING + " where available_at > (select max(seen_at) from stg)"
    asked = question(stg=(STAGING, increment))
    assert prove(increment, "duckdb", asked).verdict == "not_applicable"
    assert prove(GUARDED.format("stg"), "duckdb", asked).verdict == "safe"
    assert prove(JOINED.format("stg"), "duckdb", asked).verdict == "leak"


def test_a_chain_of_incremental_models_reads_its_source_once():
    models = {"m0": STAGING}
    for n in range(12):
        whole = f"select * from m{n}"
        models[f"m{n + 1}"] = (whole, f"{whole} where seen_at > (select max(seen_at) from m{n + 1})")
    assert prove(GUARDED.format("m12"), "duckdb", question(**models)).verdict == "safe"


def test_a_model_that_hands_on_its_own_rows_is_unchecked():
    stg = "select customer_id, (select sum(amount) from stg) as amount, available_at as seen_at from payments"
    assert prove(GUARDED.format("stg"), "duckdb", question(stg=stg)).verdict == "unchecked"


@pytest.mark.parametrize(
    ("condition", "verdict"),
    [
        ("p.amount > (select avg(paid) from scored)", "unchecked"),
        ("d.customer_id not in (select customer_id from scored where paid > 100)", "unchecked"),
        ("exists (select 1 from scored s where s.customer_id = d.customer_id and s.paid > 3)", "unchecked"),
        ("d.prediction_time > (select max(prediction_time) from scored)", "safe"),
        ("d.decision_id not in (select decision_id from scored)", "safe"),
    ],
)
def test_a_model_may_skip_its_stored_rows_but_not_test_their_features(condition, verdict):
    sql = f"""select d.decision_id, d.customer_id, d.prediction_time, sum(p.amount) as paid
        from decisions d join payments p on p.available_at <= d.prediction_time
        where {condition} group by 1, 2, 3"""
    assert prove(sql, "duckdb", question(scored=sql)).verdict == verdict
    assert prove(f"insert into scored {sql}", "duckdb", question()).verdict == verdict


@pytest.mark.parametrize(
    ("models", "verdict"),
    [
        ({"a": ()}, "unchecked"),
        ({"a": "select ("}, "unchecked"),
        ({"a": "select * from b", "b": f"{STAGING} union all by name select * from a"}, "unchecked"),
        ({"a": "select * from b", "b": "select * from a"}, "not_applicable"),
        ({"a": STAGING, "payments": "select 1"}, "safe"),
        ({"a": STAGING, "other.a": "select ("}, "safe"),
    ],
)
def test_odd_definitions(models, verdict):
    assert prove(GUARDED.format("a"), "duckdb", question(**models)).verdict == verdict


@pytest.mark.parametrize(
    ("step", "verdict"),
    [
        ("select customer_id, amount + 1 as amount, seen_at from {0} where amount > 0", "safe"),
        ("select * from {0} union all select * from {0}", "unchecked"),
        (
            "select a.customer_id, a.amount + b.amount amount, seen_at from {0} a join {0} b using (seen_at)",
            "safe",
        ),
    ],
    ids=["chain", "diamonds of unions", "diamonds of joins"],
)
def test_a_hundred_models_deep_each_is_followed_once(step, verdict):
    models = {"m0": STAGING} | {f"m{n + 1}": step.format(f"m{n}") for n in range(100)}
    asked = question(**models)
    assert prove(GUARDED.format("m100"), "duckdb", asked).verdict == verdict
