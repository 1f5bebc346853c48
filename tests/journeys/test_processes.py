"""`headwater init`, `migrate` and `run` as a team starts them, and as they get them wrong."""

import json
import socket

import pytest
import requests

from sandbox.datahub import LocalDataHub
from sandbox.serving import serve
from sandbox.slack import APPROVER, CHANNEL, LocalSlack
from sandbox.story.records import save
from sandbox.story.shop import Shop
from tests.commands import headwater, only_error, started
from tests.journeys.world import until, words


@pytest.fixture
def team(tmp_path):
    assert headwater("init", cwd=tmp_path).returncode == 0
    settings = (tmp_path / "headwater.toml").read_text()
    for old, new in {
        'channel = ""': f'channel = "{CHANNEL}"',
        "approvers = []": f'approvers = ["{APPROVER}"]',
        "lineage_minutes = 10": "lineage_minutes = 0.02",
        "[datahub]": "[datahub]\nsettle_seconds = 0.2",
    }.items():
        settings = settings.replace(old, new)
    (tmp_path / "headwater.toml").write_text(settings)
    scopes = json.loads((tmp_path / "slack-manifest.json").read_text())["oauth_config"]["scopes"]["bot"]
    hub, slack = LocalDataHub(), LocalSlack(scopes=scopes)
    with serve(hub.app) as hub_url, serve(slack.app) as slack_url:
        env = {
            "SLACK_API_URL": f"{slack_url}/api/",
            "SLACK_BOT_TOKEN": slack.bot_token,
            "SLACK_APP_TOKEN": slack.app_token,
            "DATAHUB_GMS_URL": hub_url,
            "DATAHUB_GMS_TOKEN": hub.token,
        }
        yield hub, slack, env


def change_and_approve(hub, slack, folder):
    for cards, threshold in ((1, 1), (2, 50)):
        hub.load([save(Shop(folder, threshold).catalog(), folder / "catalog.json")])
        until(lambda expected=cards: len(slack.messages()) == expected)
    assert slack.click(APPROVER, slack.messages()[-1], "Approve").ok
    until(
        lambda: (
            "read back: an incident" in words(slack.messages()[-1])
            and "pending" not in words(slack.messages()[-1])
        )
    )
    assert slack.command(APPROVER, "reach orders.amount").ok
    assert "churn_3" in words(until(lambda: slack.ephemerals(APPROVER))[0])
    assert (len(slack.messages()), len(hub.urns("incident"))) == (2, 1)


def test_one_process_on_sqlite_with_socket_mode(team, tmp_path):
    hub, slack, env = team
    with started("run", cwd=tmp_path, env=env) as process:
        until(lambda: slack.connected)
        change_and_approve(hub, slack, tmp_path)
    log = process.stderr.read()
    assert process.returncode == 0 and (tmp_path / "headwater.db").stat().st_mode & 0o077 == 0
    assert not any(
        text in log for text in (slack.bot_token, slack.app_token, hub.token, "WARNING", "ERROR")
    ), log


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("SLACK_BOT_TOKEN", "", "SLACK_BOT_TOKEN is not set"),
        ("SLACK_BOT_TOKEN", "xoxb-hunter2", "invalid_auth. Check SLACK_BOT_TOKEN"),
        ("SLACK_APP_TOKEN", "", "Set SLACK_APP_TOKEN"),
        ("SLACK_APP_TOKEN", "xapp-hunter2", "Check SLACK_APP_TOKEN"),
        ("DATAHUB_GMS_TOKEN", "", "DATAHUB_GMS_TOKEN is not set"),
        ("DATAHUB_GMS_TOKEN", "hunter2", "DATAHUB_GMS_TOKEN has expired or is wrong"),
        ("DATAHUB_GMS_TOKEN", "hunter2\nmore", "line break"),
        ("DATAHUB_GMS_URL", "", "DATAHUB_GMS_URL is not set"),
        ("DATAHUB_GMS_URL", "http://127.0.0.1:{closed}", "Cannot reach DataHub at http://127.0.0.1:"),
        ("DATAHUB_GMS_URL", "http://me:hunter2@127.0.0.1:{closed}", "with no password"),
        ("DATABASE_URL", "postgres://me:hunter2@127.0.0.1:{closed}/db", "Cannot use the database"),
    ],
)
def test_a_wrong_environment_is_one_message_without_the_secret(team, tmp_path, name, value, message):
    # Bound but not listening, so that it refuses connections and nothing else can take the port.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        env = {**team[2], name: value.format(closed=closed.getsockname()[1])}
        error = only_error(headwater("run", cwd=tmp_path, env=env))
    assert message in error and "hunter2" not in error


def test_the_demo_starts_from_any_metadata_file(shared, tmp_path):
    catalog = shared / "data/catalogs/upstream/sagemaker.json"
    with started("demo", "--port", "0", "--catalog", catalog, cwd=tmp_path) as demo:
        url = demo.stdout.readline().split()[-1]
        site, browser = url.partition("/?")[0], requests.Session()
        for path in ("/", "/page/state", "/story/state", "/files/F1/chart.png", "/?token=guess"):
            assert browser.get(site + path, timeout=10).status_code == 403
        assert browser.get(url, timeout=10).ok
        assert browser.get(f"{site}/story/state", timeout=10).json()["title"] == "Your catalog"
    assert (demo.returncode, demo.stderr.read()) == (0, "")


@pytest.mark.parametrize("role", ["web", "worker"])
def test_a_role_does_not_start_on_a_database_of_its_own(tmp_path, role):
    (tmp_path / "headwater.toml").write_text('[slack]\nchannel = "C0DATAALERTS"\n')
    env = {"SLACK_BOT_TOKEN": "xoxb-1", "SLACK_SIGNING_SECRET": "1", "SLACK_API_URL": "http://127.0.0.1:9/"}
    assert "needs DATABASE_URL" in only_error(headwater("run", "--role", role, cwd=tmp_path, env=env))
    assert not (tmp_path / "headwater.db").exists()
