"""Measurements and proofs against real `dbt build`s, in DuckDB and as a read-only role in PostgreSQL."""

import json

import pytest

from bench.measuring_builds import DBT, Database, settings_file
from bench.measuring_cases import Case, run_cases
from bench.measuring_edits import Edit
from bench.measuring_projects import generated_shop
from bench.measuring_scores import is_first, score_deploys, standings
from tests.commands import headwater
from tests.postgres import temporary_postgres

pytestmark = pytest.mark.skipif(not (DBT.parents[1] / ".installed").exists(), reason="it needs `make dbt`")

MACRO = ("money", "100.0", "200.0")
RENAME = (
    ("int_payments", "sum(amount) as total", "sum(amount) * 0.5 as net"),
    ("fct_orders", "p.total", "p.net"),
)
FAN_OUT = ("int_items", "group by 1", "group by order_id, item_id")
HARMLESS = ("stg_orders", "not is_test", "not is_test and status <> 'void'")
SLIGHT = ("stg_payments", "state = 'ok'", "state = 'ok' and id % 83 > 0")


def case(prefix, dialect, *replacements, culprit=None, **places):
    before = generated_shop(
        prefix, prefix, "live" if culprit else "raw", dialect, "watermark" if culprit else ""
    )
    before.places.update(places)
    edits = [Edit("", replacements)]
    return Case(before, before.edited(replacements), edits, culprits=frozenset(filter(None, [culprit])))


def assert_true_to_dbt(database):
    dialect = database.dialect
    deploys = [case("d0_", dialect, MACRO, stg_refunds="ephemeral"), case("d1_", dialect, *RENAME)]
    incident = case("i0_", dialect, FAN_OUT, HARMLESS, SLIGHT, culprit="int_items", int_items="ephemeral")
    run_cases([*deploys, incident], database, seed=0)
    for command in ("check", "changes"):
        score = score_deploys(deploys, command, scratch=None)
        assert (score.errors, score.refusals) == ([], {})
        assert score.with_figures == 4 and score.exact["input"] >= 3 and score.exact["metric"] >= 6
    found = {name: each["standing"] for name, each in standings(incident, of_culprits=False).items()}
    assert is_first(incident, "why") and found == {"stg_orders": "ruled_out", "stg_payments": "slight"}
    assert incident.answers["why"]["suspects"][0]["restores"] == pytest.approx(1, abs=0.15)
    return deploys[0].before


def test_duckdb_gives_what_dbt_builds(tmp_path):
    assert_true_to_dbt(Database(tmp_path))


def test_postgres_gives_a_reader_what_dbt_builds_or_says_what_stood_in_its_way(tmp_path):
    with temporary_postgres() as server:
        database = Database(tmp_path, server)
        database.run(
            """create role reader login; grant usage on schema main to reader;
            alter default privileges grant usage on schemas to reader;
            alter default privileges grant select on tables to reader"""
        )
        database.url = server.set(username="reader", database="shop").render_as_string()
        shop = assert_true_to_dbt(database)
        settings_file(tmp_path / "headwater.toml", shop, "duckdb:///unused.duckdb", timeout_seconds=2)

        def checked():
            manifests = ("d0_manifest0.json", "d0_manifest1.json")
            done = headwater("check", *manifests, "--warehouse", database.url, "--json", cwd=tmp_path)
            return {change["name"]: change["measured"] for change in json.loads(done.stdout)["changes"]}

        database.run("revoke select on raw.refunds from reader")
        found = checked()
        assert found["d0_stg_payments"]["status"] == "measured"
        refused = found["d0_stg_refunds"]
        assert (refused["status"], refused["reason"]) == (
            "not_measured",
            "permission is denied, at `refunds`",
        )

        with database.connected() as connection, connection.transaction():
            connection.execute("lock table raw.payments")
            late = checked()["d0_stg_payments"]
        assert (late["status"], late["rows_differing"]) == ("not_measured", None) and "2 s" in late["reason"]
