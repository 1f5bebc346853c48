"""`headwater doctor` on a setup that is right, and on one with many things wrong."""

import json
import socket
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from pydantic import SecretStr

from headwater.cli.commands import doctor
from headwater.cli.commands.init import SCOPES
from headwater.settings import Settings
from sandbox.language_model import LocalLanguageModel
from sandbox.serving import serve
from sandbox.slack import (
    APPROVER,
    CHANNEL,
    DATA_TEAM,
    EXTERNAL,
    FINANCE_CHANNEL,
    ML_TEAM,
    OTHER_CHANNEL,
    SECOND_APPROVER,
    LocalSlack,
)
from sandbox.story.records import operation, profile
from tests.journeys.test_table_health import result

READS = {"auth.test", "apps.connections.open", "blocks.validate", "conversations.info"}
READS |= {"users.info", "users.list", "usergroups.list"}
REVENUE = {"name": "revenue", "asset": "orders.amount", "file": "revenue.csv"}


@pytest.fixture
def team(make_world, monkeypatch, capsys):
    world = make_world()
    world.load(world.shop.catalog())
    rows = [f"{datetime.now(UTC) - timedelta(days=n):%Y-%m-%d},{100 + n}" for n in range(9)]
    (world.folder / "revenue.csv").write_text("\n".join(["day,revenue", *rows]))

    def examine(environment=None, **settings):
        settings = Settings(**{"slack": {"channel": CHANNEL, "approvers": [APPROVER]}, **settings})
        changed = world.configuration.environment.model_copy(update=environment)
        configuration = replace(world.configuration, settings=settings, environment=changed)
        monkeypatch.setattr(doctor, "load", lambda _: configuration)
        code = doctor.run(None, as_json=True)
        checks = json.loads(capsys.readouterr().out)["checks"]
        return code, {check["name"]: f"{check['status']}: {check['detail']}" for check in checks}

    return world, examine


def test_a_sound_setup_is_clear_and_nothing_is_written_posted_or_made(team):
    world, examine = team
    lately = datetime.now(UTC) - timedelta(hours=1)
    world.load([*operation("orders", lately), *profile("orders", lately, 9), *result("unique", lately, True)])
    environment = {
        "openai_base_url": world.enter_context(serve(LocalLanguageModel("yes").app)) + "/v1",
        "slack_app_token": SecretStr(world.slack.app_token),
        "database_url": SecretStr("sqlite:///new.db"),
    }
    slack = {"channel": CHANNEL, "approvers": [DATA_TEAM, SECOND_APPROVER]}
    code, found = examine(environment, slack=slack, metrics=[REVENUE], language_model={"model": "small"})
    assert (code, [text for text in found.values() if not text.startswith("ok")]) == (0, [])
    assert found["Approvers"] == "ok: 3 members can approve."
    assert found["DataHub version"].startswith("ok: v1.6.0")
    assert found["Metric revenue"].startswith("ok: 9 readings")
    assert {call.method for call in world.slack.calls} == READS and not world.slack.connected
    assert world.our_writes == [] and not (world.folder / "new.db").exists()


def test_every_fault_is_named_with_its_fix_in_one_run(team):
    world, examine = team
    world.sweep()
    world.slack.share(FINANCE_CHANNEL)
    world.slack.deactivate(SECOND_APPROVER)
    world.slack.fail("blocks.validate", "invalid_message")
    world.hub.switches.events = "forbidden"
    code, found = examine(
        {"slack_app_token": SecretStr("xapp-wrong")},
        slack={"channel": OTHER_CHANNEL, "approvers": [SECOND_APPROVER, ML_TEAM, EXTERNAL, "S0NONE"]},
        routes=[{"channel": FINANCE_CHANNEL, "fallback": ["U0NOBODY"]}, {"channel": "C0NOWHERE"}],
        metrics=[{**REVENUE, "asset": "ordrs"}, {**REVENUE, "name": "lost", "file": "lost.csv"}],
        dbt={"repository": "no-clone"},
        policy={"packs": [{"pack": "no-pack"}]},
        language_model={"model": "small"},
    )
    assert code == 3
    for name, (status, *phrases) in {
        "Slack delivery": ("failed", "SLACK_APP_TOKEN"),
        f"Channel {OTHER_CHANNEL}": ("failed", "Invite the bot"),
        f"Channel {FINANCE_CHANNEL}": ("failed", "slack.shared_channels"),
        "Channel C0NOWHERE": ("failed", "routes #2"),
        "Cards": ("failed", "the baseline card"),
        "Approvers": ("failed", "is deactivated", "no active member", "is no member", "is no user group"),
        "Owners and fallbacks": ("warning", "U0NOBODY"),
        "DataHub events": ("warning", "GET_METADATA_CHANGE_LOG_EVENTS"),
        "Database": ("ok", "current"),
        "Table health": ("warning", "nothing for freshness, volume and tests"),
        "Metric revenue": ("failed", "Did you mean"),
        "Metric lost": ("failed", "lost.csv"),
        "dbt clone": ("failed", "no-clone"),
        "Policy packs": ("failed", "no-pack"),
        "Language model": ("failed", "OPENAI_BASE_URL"),
    }.items():
        assert found[name].startswith(status) and all(text in found[name] for text in phrases), found[name]


def test_missing_scopes_wrong_tokens_and_an_old_schema_are_named(team):
    world, examine = team
    narrow = LocalSlack(scopes=set(SCOPES) - {"files:write"})
    url = world.enter_context(serve(narrow.app))
    with world.database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '0001'")
    code, found = examine({"slack_api_url": f"{url}/api/", "slack_bot_token": SecretStr(narrow.bot_token)})
    assert code == 3 and "Add files:write under" in found["Slack scopes"]
    assert "headwater migrate" in found["Database"]
    code, found = examine(dict.fromkeys(("slack_bot_token", "datahub_gms_token"), SecretStr("hunter2")))
    assert "Check SLACK_BOT_TOKEN" in found["Slack token"] and "is wrong" in found["DataHub access"]
    assert code == 3 and found["Approvers"].startswith("unknown") and "hunter2" not in str(found)


def test_a_datahub_that_does_not_answer_means_could_not_tell(team):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        code, found = team[1]({"datahub_gms_url": f"http://127.0.0.1:{closed.getsockname()[1]}"})
    assert code == 2 and found["DataHub access"].startswith("unknown: Cannot reach")
