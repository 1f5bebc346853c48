"""`headwater demo`: the real bot, talking HTTP to a local Slack and a local DataHub."""

import logging
import secrets
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import SecretStr

from headwater import logs, service
from headwater.cli.commands.init import SCOPES
from headwater.cli.commands.output import show
from headwater.cli.commands.records import propose_file
from headwater.configuration import Configuration, Environment
from headwater.engines import open_database
from headwater.extras import has_audit
from headwater.settings import Settings
from headwater.signals import StopRequest
from headwater.trials import serve_slack
from headwater.wiring import Headwater
from ledger import migrations
from sandbox.datahub import LocalDataHub
from sandbox.serving import serve
from sandbox.slack import APPROVER, CHANNEL, SECOND_APPROVER, LocalSlack
from sandbox.story.panel import build_panel
from sandbox.story.plot import shop_story, user_catalog_story
from sandbox.story.stage import Story

_EVERY_MINUTES = 2 / 60


def run(port: int | None, catalogs: Sequence[Path], as_json: bool, stop: StopRequest) -> None:
    logs.start(logs.LogOptions(logging.WARNING))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="headwater-demo-")))
        hub = LocalDataHub(token=secrets.token_urlsafe(24))
        hub_url = stack.enter_context(serve(hub.app))
        if catalogs:
            story = user_catalog_story(hub, hub_url, folder, catalogs)
        else:
            story = shop_story(hub, folder, has_audit())
        slack = LocalSlack(panel=build_panel(story), scopes=SCOPES, login=bool(catalogs))
        slack_url = stack.enter_context(serve_slack(slack, port))
        environment = sandbox_environment(slack, slack_url, hub, hub_url)
        configuration = Configuration(_settings(story), environment, folder)
        database = stack.enter_context(open_database(configuration, create=True))
        migrations.migrate(database)
        story.import_file = lambda path: propose_file(configuration, path, None, story.clock())
        bot = Headwater(configuration, database, story.clock)
        story.ask_interlock = lambda name: f"{name}: {bot.interlock.ask(name)}"
        stack.enter_context(service.running(bot, stop=stop))
        page_url = slack.page_url(slack_url)
        found = {"slack_url": page_url, "datahub_url": hub_url, "datahub_token": story.ingestion_token}
        show(
            as_json,
            {**found, "database_url": str(database.engine.url)},
            f"Headwater's demo is running. Open {page_url}",
            f"The local DataHub is at {hub_url}. Ctrl-C stops both.",
        )
        stop.wait()


def sandbox_environment(slack: LocalSlack, slack_url: str, hub: LocalDataHub, hub_url: str) -> Environment:
    """Points the bot at the sandbox. No real variable is read, so no real token or database takes part."""
    return Environment.model_construct(
        slack_bot_token=SecretStr(slack.bot_token),
        slack_app_token=SecretStr(slack.app_token),
        slack_api_url=f"{slack_url}/api/",
        datahub_gms_url=hub_url,
        datahub_gms_token=SecretStr(hub.token),
    )


def _settings(story: Story) -> Settings:
    return Settings.model_validate(
        {
            "slack": {"channel": CHANNEL, "approvers": [APPROVER, SECOND_APPROVER]},
            # Chapters are played seconds apart, and are no one deploy. Nobody waits a day for a digest.
            "quiet": {"group_minutes": 0.01, "max_cards": 0, "digest_from": "never"},
            # Sweeps come sooner here than events would.
            "datahub": {"settle_seconds": 1, "events": False},
            "schedule": {"lineage_minutes": _EVERY_MINUTES, "metrics_minutes": _EVERY_MINUTES},
            "dbt": {"repository": story.repository and str(story.repository)},
            **{name: section for chapter in story.chapters for name, section in chapter.settings.items()},
            "metrics": [
                metric for chapter in story.chapters for metric in chapter.settings.get("metrics", ())
            ],
        }
    )
