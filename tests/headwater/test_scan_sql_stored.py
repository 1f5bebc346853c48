"""`scan-sql` on tables that other files fill or change, and on what tests and flags declare of them."""

import pytest
from typer.testing import CliRunner

from headwater.cli.audits import audits
from tests.scans import STAGING, Scanned, feature, guarded, project, write

MERGE = "merge into balance b using payments p on b.{0} = p.{0} {1} when not matched then insert *"
COLUMNS = "id, customer_id, amount, available_at"
INSERT = f"insert into balance ({COLUMNS}) select {COLUMNS} from payments"
ADD = "merge into balance b using payments p on b.id = p.id when not matched then insert "
UNIQUE = "columns: [{name: customer_id, tests: [unique]}]"
UPDATE = "when matched then update set amount = p.amount"
BY_CUSTOMER = """with f as (select d.customer_id, sum(p.amount) s from {0} d
join payments p on p.customer_id = d.customer_id and p.available_at <= d.prediction_time group by 1)
select d.prediction_time, f.s from {0} d left join f using (customer_id)"""
ELSE_ZERO = """select d.decision_id,
sum(case when p.available_at <= d.prediction_time then p.amount else 0 end)
from decisions d left join {} p using (customer_id) group by 1"""
VERSION = """select d.decision_id, {} from decisions d left join {{{{ ref('history') }}}} s
on s.customer_id = d.customer_id and s.dbt_valid_from <= d.prediction_time {}"""
SNAPSHOT = """{{% snapshot history %}}{{{{ config(unique_key='customer_id', {}) }}}}
select * from {{{{ source('raw', 'payments') }}}}{{% endsnapshot %}}"""


@pytest.mark.parametrize(
    ("load", "when_guarded"),
    [
        (INSERT.replace("balance", "dw.balance"), "safe"),
        ("insert into balance select * from payments", "unchecked"),
        (f"insert into balance select {COLUMNS} from payments", "unchecked"),
        (ADD + "values (p.id, p.customer_id, p.amount, p.paid_at)", "unchecked"),
        (ADD + "(customer_id, amount) values (p.customer_id, p.amount)", "leak"),
        ("select * into balance from payments", "safe"),
        (MERGE.format("payment_id", ""), "safe"),
        (MERGE.format("customer_id", UPDATE), "unchecked"),
        (f"{INSERT} on conflict (id) do nothing", "safe"),
        (f"{INSERT} on conflict (id) do update set amount = 1", "unchecked"),
        ("update balance set amount = p.amount from payments p where p.id = balance.id", "leak"),
        (INSERT.replace("balance", "a") + ";" + INSERT.replace("payments", "a"), "safe"),
        (f"{INSERT} where id not in (select id from balance)", "safe"),
    ],
)
def test_a_table_that_another_file_fills_is_followed(tmp_path, load, when_guarded):
    write(tmp_path, {"load.sql": load, "risky.sql": feature("balance"), "fine.sql": guarded("balance")})
    verdicts = Scanned(tmp_path, dialect="postgres").verdicts
    assert verdicts["risky"] in ("leak", "unchecked")
    assert verdicts["fine"] == when_guarded


def test_files_that_fill_each_others_tables_are_not_passed(tmp_path):
    load = "insert into balance select * from payments where customer_id in (select id from scored)"
    write(tmp_path, {"load.sql": load, "scoring.sql": "insert into scored " + feature("balance")})
    assert Scanned(tmp_path, dialect="postgres").verdicts["scoring"] in ("leak", "unchecked")


def test_a_create_table_gives_keys_and_the_order_of_columns(tmp_path):
    tables = """create table decisions (customer_id int primary key, prediction_time timestamp);
        create table balance (customer_id int, amount int, available_at timestamp)"""
    load = "insert into balance select customer_id, amount, paid_at from payments"
    files = {"ddl.sql": tables, "load.sql": load, "a.sql": BY_CUSTOMER.format("decisions")}
    verdicts = Scanned(write(tmp_path, files | {"b.sql": guarded("balance")}), dialect="postgres").verdicts
    assert (verdicts["a"], verdicts["b"]) == ("safe", "leak")


@pytest.mark.parametrize(
    ("config", "files", "verdict"),
    [
        ("materialized='incremental'", {}, "safe"),
        ("materialized='incremental', unique_key='customer_id'", {}, "unchecked"),
        ("materialized='incremental', unique_key=var('key', 'customer_id')", {}, "unchecked"),
        ("materialized='incremental', unique_key=['customer_id', 'available_at']", {}, "safe"),
        ("materialized='incremental', unique_key='customer_id', incremental_strategy='append'", {}, "safe"),
        ("materialized='table', unique_key='customer_id'", {}, "safe"),
        (
            "materialized='incremental'",
            {"dbt_project.yml": "name: shop\nmodels: {shop: {stg_payments: {+unique_key: customer_id}}}"},
            "unchecked",
        ),
        (
            "materialized='incremental'",
            {"models/a.yml": "models: [{name: stg_payments, config: {unique_key: customer_id}}]"},
            "unchecked",
        ),
        (
            "materialized='incremental', unique_key='customer_id'",
            {"models/a.yml": f"models: [{{name: stg_payments, {UNIQUE}}}]"},
            "unchecked",
        ),
        (
            "materialized='incremental', unique_key='customer_id'",
            {
                "models/a.yml": "sources: [{name: raw, tables: "
                "[{name: payments, columns: [{name: customer_id, tests: [unique]}]}]}]"
            },
            "safe",
        ),
    ],
)
def test_a_model_merged_in_place_must_keep_every_row(tmp_path, config, files, verdict):
    project(tmp_path, files, stg_payments=f"{{{{ config({config}) }}}}{STAGING}", reader=guarded())
    assert Scanned(tmp_path).verdicts["reader"] == verdict


@pytest.mark.parametrize("table", ["payments", "history:dbt_valid_from"])
@pytest.mark.parametrize("strategy", ["strategy='timestamp', updated_at='available_at'", "strategy='check'"])
def test_the_end_of_a_snapshots_version_is_from_the_future(tmp_path, table, strategy):
    project(
        tmp_path,
        {"snapshots/history.sql": SNAPSHOT.format(strategy)},
        current=VERSION.format("s.plan", "and s.dbt_valid_to is null"),
        flagged=VERSION.format("s.dbt_valid_to is null as is_kept", ""),
        stood=VERSION.format("s.plan", "and (s.dbt_valid_to is null or s.dbt_valid_to > d.prediction_time)"),
        filled=VERSION.format("s.plan", "and d.prediction_time < coalesce(s.dbt_valid_to, '9999-12-31')"),
        every=VERSION.format("s.plan", ""),
    )
    scanned = Scanned(tmp_path, table, dialect="duckdb")
    names = ("current", "flagged", "stood", "filled", "every", "history")
    assert [scanned.verdicts[name] for name in names] == ["leak"] * 2 + ["safe"] * 3 + ["not_applicable"]
    assert "dbt_valid_to is null or" in scanned.files["current"]["guard"]


def test_a_staging_model_cannot_hide_that_it_keeps_current_versions(tmp_path):
    staged = "select customer_id, amount, dbt_valid_from as available_at from {{ ref('history') }}"
    files = {"snapshots/history.sql": SNAPSHOT.format("strategy='check'")}
    models = {"now": staged + " where dbt_valid_to is null", "ever": staged}
    project(tmp_path, files, **models, a=guarded("{{ ref('now') }}"), b=guarded("{{ ref('ever') }}"))
    verdicts = Scanned(tmp_path, "history:dbt_valid_from").verdicts
    assert (verdicts["a"], verdicts["b"], verdicts["ever"]) == ("leak", "safe", "not_applicable")


@pytest.mark.parametrize(
    ("entry", "verdict"),
    [
        ("columns: [{name: customer_id, data_tests: [unique]}]", "safe"),
        ("constraints: [{type: primary_key, columns: [customer_id]}]", "safe"),
        (
            "tests: [{dbt_utils.unique_combination_of_columns: {combination_of_columns: [customer_id]}}]",
            "safe",
        ),
        ("columns: [{name: customer_id, tests: [not_null]}]", "unchecked"),
        ("columns: [{name: customer_id, tests: [{unique: {config: {where: is_live}}}]}]", "unchecked"),
        ("columns: [{name: customer_id, tests: [{unique: {severity: warn}}]}]", "unchecked"),
    ],
)
@pytest.mark.parametrize("columns", ["*", "id as customer_id, applied_at as prediction_time"])
def test_a_dbt_test_shows_one_decision_for_each_entity(tmp_path, columns, entry, verdict):
    files = {"models/a.yml": f"models: [{{name: spine, {entry}}}]"}
    project(tmp_path, files, spine=f"select {columns} from loans", f=BY_CUSTOMER.format("{{ ref('spine') }}"))
    assert Scanned(tmp_path).verdicts["f"] == verdict


def test_a_not_null_test_clears_a_sum_with_a_zero(tmp_path):
    files = {"models/a.yml": "models: [{name: stg_payments, columns: [{name: amount, tests: [not_null]}]}]"}
    project(tmp_path, files, a=ELSE_ZERO.format("{{ ref('stg_payments') }}"), b=ELSE_ZERO.format("payments"))
    verdicts = Scanned(tmp_path).verdicts
    assert (verdicts["a"], verdicts["b"]) == ("safe", "unchecked")


@pytest.mark.parametrize(
    ("sql", "flags"),
    [
        (BY_CUSTOMER.format("decisions"), ["--key", "decisions:customer_id"]),
        (ELSE_ZERO.format("payments"), ["--not-null", "payments:amount"]),
        (MERGE.format("id", UPDATE) + ";" + guarded("balance"), ["--key", "payments:id"]),
        (MERGE.format("id", UPDATE) + ";" + guarded("balance"), ["--append-only", "balance"]),
    ],
)
def test_a_flag_settles_what_the_sql_cannot(tmp_path, sql, flags):
    command = ["scan-sql", str(write(tmp_path, {"f.sql": sql})), "--post-outcome-table", "payments"]
    assert [CliRunner().invoke(audits, command + more).exit_code for more in ([], flags)] == [2, 0]
