"""`headwater health` and `why` on metadata files, among them those of real connectors."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from analysis.errors import HeadwaterError
from headwater.cli.commands import health, why
from sandbox.story import deliveries
from sandbox.story.records import entity, operation, save, table

DAY = timedelta(days=1)


@pytest.fixture
def ask(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def asked(files, asset=None, at=None):
        health.run(asset, files, at, None, True)
        found = json.loads(capsys.readouterr().out)["assets"]
        return {one["name"]: {check["kind"]: check for check in one["checks"]} for one in found}

    return asked


def test_it_checks_the_watched_tables_as_of_a_time_and_a_dashboard_by_its_tables(ask, tmp_path):
    night = datetime(2026, 3, 2, 3, tzinfo=UTC)
    loads = [record for n in range(20) for record in operation("raw_shipments", night - n * DAY)]
    unwatched = entity(table("scratch"), datasetProperties={"name": "scratch"})
    files = [save([*deliveries.catalog(), *loads, *unwatched], tmp_path / "catalog.json")]
    late = ask(files, at="2026-03-03T09:00Z")
    assert next(iter(late)) == "raw_shipments" and late["raw_shipments"]["freshness"]["state"] == "failing"
    assert {check["state"] for check in late["deliveries"].values()} == {"unknown"} and "scratch" not in late
    assert ask(files, "raw_shipments", "2026-03-01 12:00")["raw_shipments"]["freshness"]["state"] == "ok"
    assert ask(files, "Delivery times").keys() == late.keys() and list(ask(files, "scratch")) == ["scratch"]


def test_why_names_a_late_table_from_files(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    last = datetime.now(UTC) - 1.5 * DAY
    loads = [record for n in range(20) for record in operation("raw_shipments", last - n * DAY)]
    why.run("carrier_scores", [save([*deliveries.catalog(), *loads], tmp_path / "c.json")], None, None, True)
    [suspect] = json.loads(capsys.readouterr().out)["suspects"]
    assert (suspect["kind"], suspect["hops"]) == (
        "freshness",
        3,
    ) and "raw_shipments has been late" in suspect["summary"]


def test_dbts_runs_and_tests_and_airflows_operations_reach_their_tables(ask, shared):
    folder = shared / "data/catalogs"
    orders = ask(sorted(folder.glob("jaffle/dbt_[12]_*.json")), "orders", "2026-12-26")["orders"]
    assert orders["tests"]["state"] == "ok" and orders["tests"]["summary"].startswith("10 tests passed")
    assert orders["freshness"]["state"] == "warming_up" and orders["volume"]["state"] == "unknown"
    costs = ask([folder / "upstream/airflow.json"], "my_sqlite.public.costs", "2025-12-09")["costs"]
    assert costs["freshness"]["state"] == "warming_up"


@pytest.mark.parametrize(
    ("profile", "at", "said"),
    [
        ({"timestampMillis": "today"}, None, "does not have DataHub's shape"),
        ({"timestampMillis": 1}, "soon", "--at must"),
    ],
)
def test_bad_input_gets_one_error(ask, tmp_path, profile, at, said):
    file = save(
        [*deliveries.catalog(), *entity(table("deliveries"), datasetProfile=profile)], tmp_path / "c.json"
    )
    with pytest.raises(HeadwaterError, match=said):
        ask([file], at=at)
