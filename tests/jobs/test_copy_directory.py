"""The copy of Slack's members, under Slack's real rate limit."""

from datetime import UTC, datetime

from slack_sdk import WebClient

from connectors.slack.client import Slack
from jobs.copy_directory import DirectoryCopy
from ledger import directory
from sandbox.serving import serve
from sandbox.slack import APPROVER, GUEST, LocalSlack
from tests.journeys.world import World


def test_twelve_thousand_accounts_are_stored_over_two_runs(tmp_path):
    slack = LocalSlack()
    slack.add_accounts(12_000)
    with World(tmp_path) as world, serve(slack.app) as url:
        client = WebClient(slack.bot_token, base_url=f"{url}/api/", retry_handlers=[])
        copy = DirectoryCopy(world.database, Slack(client), lambda: datetime.now(UTC))
        for _ in range(2):
            copy.run()
            slack.advance(60)
        with world.database.read() as connection:
            assert len(directory.people(connection)) == 12_004
            assert directory.load(connection).by_email["oncall@example.com"] == APPROVER
            assert directory.is_full_member(connection, APPROVER)
            assert not directory.is_full_member(connection, GUEST)
    assert [call.ok for call in slack.calls if call.method == "users.list"].count(True) == 25
