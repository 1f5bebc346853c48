import json
import random
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from headwater.settings import read_settings
from sandbox.story.records import model, save, table
from sandbox.story.shop import Shop
from tests.commands import headwater, only_error


@pytest.fixture
def catalog(tmp_path):
    return save(Shop(tmp_path).catalog(), tmp_path / "shop.json")


def test_reach_reads_a_file_with_no_database_or_token(catalog, tmp_path):
    result = headwater("reach", "orders", "--column", "amount", "--catalog", catalog, "--json", cwd=tmp_path)
    answer = json.loads(result.stdout)
    source = {"urn": table("orders", "dbt"), "twins": [table("orders")], "column": "amount"}
    assert answer["source"].items() >= source.items()
    first = answer["reached"][0]
    assert first.items() >= {"urn": model("churn_3"), "type": "mlModel", "hops": 4, "serving": True}.items()
    assert first["path"][0] == source["urn"] and first["path"][-1] == first["urn"]
    assert [path.name for path in tmp_path.iterdir()] == ["shop.json"]


def test_reach_for_people_starts_with_the_serving_models(catalog):
    lines = headwater("reach", "orders.amount", "--catalog", catalog).stdout.splitlines()
    assert lines[:3] == ["orders.amount reaches:", "", "1 serving model"]


def test_changes_loads_after_on_top_of_before(catalog, tmp_path):
    changed = [r for r in Shop(tmp_path, 50).catalog() if r["entityUrn"] == table("stg_payments", "dbt")]
    after = save(changed, tmp_path / "after.json")
    [change] = json.loads(headwater("changes", "--before", catalog, "--after", after, "--json").stdout)[
        "changes"
    ]
    assert set(change) >= {"urn", "kind", "column", "before", "after", "summary"}
    assert change["urn"] == table("stg_payments", "dbt") and "50" in change["after"]


def test_anomalies_gives_one_series_for_each_value_column(tmp_path):
    rows = [f"2026-01-{day:02};{100 + day % 3},5;{0 if day == 30 else 7 + day % 2}" for day in range(1, 31)]
    (tmp_path / "m.csv").write_text("\n".join(["day;calm;drops", *rows]))
    calm, drops = json.loads(headwater("anomalies", "m.csv", "--json", cwd=tmp_path).stdout)["series"]
    assert (calm["name"], calm["episodes"], drops["name"]) == ("calm", [], "drops")
    [episode] = drops["episodes"]
    assert (episode["alerted_at"], episode["ended_at"], episode["value"]) == (
        "2026-01-30T00:00:00+00:00",
        None,
        0,
    )
    assert episode["z"] < -4 and 7 <= episode["expected"] <= 8


def test_init_writes_settings_that_load_and_never_overwrites(tmp_path):
    headwater("init", "--url", "https://bot.example.com/", "--command", "/hw", cwd=tmp_path)
    assert read_settings(tmp_path / "headwater.toml").slack.command == "/hw"
    manifest = json.loads((tmp_path / "slack-manifest.json").read_text())
    assert manifest["settings"]["interactivity"]["request_url"] == "https://bot.example.com/slack/events"
    assert json.loads(headwater("init", "--json", cwd=tmp_path).stdout)["written"] == []


@pytest.mark.parametrize("command", [["reach", "orders", "--catalog"], ["demo", "--port", "0", "--catalog"]])
def test_a_truncated_metadata_file_is_one_message(catalog, command):
    catalog.write_text(catalog.read_text()[:5000])
    assert "shop.json" in only_error(headwater(*command, catalog))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run"], "Run `headwater init`"),
        (["reach", "orders"], "--catalog"),
        (["ledger", "verify"], "There is no database"),
        (["reach", "--nonsense"], "--nonsense"),
        (["anomalies", "missing.csv"], "missing.csv"),
    ],
)
def test_a_mistake_exits_1_with_its_fix(tmp_path, arguments, message):
    assert message in only_error(headwater(*arguments, cwd=tmp_path))


def test_a_broken_settings_file_is_one_message_with_its_line(tmp_path):
    (tmp_path / "headwater.toml").write_text('[slack]\nchannel = "C123\n')
    assert "line 2" in only_error(headwater("run", cwd=tmp_path))


def test_the_command_line_loads_no_heavy_library_before_a_command_runs():
    code = "import sys, headwater.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "sqlalchemy", "datahub", "slack_sdk", "sqlglot", "pydantic"} & set(loaded.split())


def test_a_new_york_peak_with_offsets_is_quiet_across_the_clock_change_with_no_zone_given(tmp_path):
    start, zone, dice = datetime(2026, 2, 9, tzinfo=UTC), ZoneInfo("America/New_York"), random.Random(1)
    times = [(start + timedelta(hours=n)).astimezone(zone) for n in range(24 * 40)]
    rows = [f"{at.isoformat()},{(900 if at.hour == 9 else 100) * dice.gauss(1, 0.02):.1f}" for at in times]
    (tmp_path / "m.csv").write_text("\n".join(["time,logins", *rows]))
    [series] = json.loads(headwater("anomalies", "m.csv", "--json", cwd=tmp_path).stdout)["series"]
    assert (series["scored"], series["episodes"]) == (960, [])
