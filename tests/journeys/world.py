"""The real bot between a local Slack and a local DataHub, with its jobs and its clock moved by hand."""

import json
import subprocess
import time
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from pydantic import SecretStr
from slack_bolt.adapter.socket_mode import SocketModeHandler

from blocks.answers.understood import OPENING
from headwater import timetable
from headwater.cli.commands.demo import sandbox_environment
from headwater.cli.commands.init import SCOPES
from headwater.configuration import Configuration
from headwater.engines import open_database
from headwater.routes import SLACK_PATH, build_routes
from headwater.settings import Settings
from headwater.wiring import Headwater
from ledger import chain, migrations, verification
from sandbox.datahub import LocalDataHub
from sandbox.serving import serve
from sandbox.slack import APPROVER, CHANNEL, SECOND_APPROVER, LocalSlack
from sandbox.story.records import save
from sandbox.story.shop import Shop
from tests.commands import DATAHUB


class World(ExitStack):
    def __init__(
        self, folder, *, socket_mode=False, database_url="", approvers=(APPROVER, SECOND_APPROVER), **settings
    ):
        super().__init__()
        self.folder = folder
        self.now = datetime(2026, 3, 2, 12, tzinfo=UTC)
        self.hub, self.slack = LocalDataHub(), LocalSlack(rate_limits=False, scopes=SCOPES)
        self.hub.add_token("ingestion", "urn:li:corpuser:datahub")
        self.hub_url, self.slack_url = (
            self.enter_context(serve(peer.app)) for peer in (self.hub, self.slack)
        )
        self.shop = Shop(folder / "warehouse.db")
        environment = sandbox_environment(self.slack, self.slack_url, self.hub, self.hub_url)
        changed = {"database_url": SecretStr(database_url)}
        if not socket_mode:
            changed |= {
                "slack_app_token": SecretStr(""),
                "slack_signing_secret": SecretStr(self.slack.signing_secret),
            }
        settings = {
            # Most journeys are about one finding's card, whatever its severity or its neighbours.
            "quiet": {"group_minutes": 0, "max_cards": 0, "digest_from": "never"},
            "datahub": {"settle_seconds": 0, "page_size": 7},
            **settings,
            "slack": {"channel": CHANNEL, "approvers": approvers, **settings.get("slack", {})},
        }
        self.configuration = Configuration(
            Settings(**settings), environment.model_copy(update=changed), folder
        )
        self.database = self.enter_context(open_database(self.configuration, create=True))
        migrations.migrate(self.database)
        self.restart()
        if socket_mode:
            handler = SocketModeHandler(
                self.bot.slack_app, self.slack.app_token, web_client=self.bot.web_client
            )
            self.callback(handler.close)
            handler.connect()
            until(lambda: self.slack.connected)
        else:
            self.slack.request_url = self.enter_context(serve(build_routes(self.bot.slack_app))) + SLACK_PATH

    def restart(self, **settings):
        if settings:
            changed = Settings(**{**self.configuration.settings.model_dump(), **settings})
            self.configuration = replace(self.configuration, settings=changed)
        self.bot = Headwater(self.configuration, self.database, lambda: self.now)

    def wait(self, **length):
        self.now += timedelta(**length)

    def ingest(self, path):
        """With DataHub's own command."""
        recipe = {
            "source": {"type": "file", "config": {"path": str(path)}},
            "sink": {"type": "datahub-rest", "config": {"server": self.hub_url, "token": "ingestion"}},
        }
        (self.folder / "recipe.yml").write_text(json.dumps(recipe))
        command = [*DATAHUB, "ingest", "-c", "recipe.yml", "--no-spinner"]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=180)
        assert done.returncode == 0, done.stdout + done.stderr
        self.hub.settle()

    def load(self, records):
        assert self.hub.load([save(records, self.folder / "catalog.json")]) == []
        self.hub.settle()

    def sweep(self, records=None):
        """Returns the cards that this sweep posted."""
        if records:
            self.load(records)
        self.wait(minutes=10)
        return self._posted_by(self.bot.lineage.run)

    def read_metrics(self):
        return self._posted_by(lambda: self.bot.reconciler.observe(self.bot.metrics))

    def watch_health(self, records=None):
        if records:
            self.load(records)
        return self._posted_by(self.bot.watch_health)

    def measure_proxies(self):
        return self._posted_by(lambda: self.bot.reconciler.observe(self.bot.proxies))

    def deliver(self):
        """Runs the jobs that the product polls for, in its timetable's order. Twice, as some feed others."""
        jobs = [*timetable.web_jobs(self.bot, is_worker_too=True)[:1], *timetable.queue_jobs(self.bot)]
        for job in jobs * 2:
            job.run()

    def click(self, user, card, label):
        assert self.slack.click(user, card, label).ok
        self.deliver()

    def submit(self, user, values):
        ack = self.slack.submit(user, values)
        assert ack.ok, ack
        self.deliver()
        return ack.body

    def command(self, text, user=APPROVER):
        assert self.slack.command(user, text).ok
        self.deliver()
        return self.slack.ephemerals(user)[-1]

    def ask_in(self, card, text):
        """Returns the words of the answer to a question in the card's thread."""
        self.slack.say(APPROVER, f"@Headwater {text}", card["channel"], thread_ts=card["ts"])
        self.deliver()
        return words(self.slack.messages(card["channel"], card["ts"])[-1])

    def current(self, card):
        return next(
            message for message in self.slack.messages(card["channel"]) if message["ts"] == card["ts"]
        )

    def whispered(self, user):
        return words(self.slack.ephemerals(user)[-1])

    def entries(self, kind):
        with self.database.read() as connection:
            assert verification.verify(connection).problem is None
            return [json.loads(entry.payload) for entry in chain.read(connection) if entry.kind == kind]

    @property
    def our_writes(self):
        return [write for write in self.hub.writes if write.actor == self.hub.actor]

    @property
    def incidents(self):
        return [self.hub.aspect(urn, "incidentInfo") for urn in self.hub.urns("incident")]

    def _posted_by(self, job):
        seen = len(self.slack.messages())
        job()
        self.deliver()
        return self.slack.messages()[seen:]


def words(shown):
    """What a person reads in a message or a modal."""

    def pieces(node):
        if isinstance(node, list):
            return "".join(map(pieces, node))
        if not isinstance(node, dict):
            return node if isinstance(node, str) else ""
        inner = pieces(
            [
                node.get(key)
                for key in (
                    "text",
                    "user_id",
                    "usergroup_id",
                    "label",
                    "elements",
                    "element",
                    "options",
                    "alt_text",
                )
            ]
        )
        return (
            inner
            if node.get("type") in ("text", "link", "user", "usergroup", "emoji", "date")
            else inner + "\n"
        )

    return pieces(shown["blocks"][bool(understood(shown)) :])


def understood(answer):
    """The question as its answer opens by restating it, which `words` leaves out."""
    opening = next(iter(answer["blocks"]), {})
    text = opening["elements"][0].get("text", "") if opening.get("type") == "context" else ""
    return text.removeprefix(OPENING) if text.startswith(OPENING) else ""


def buttons(message):
    rows = [block["elements"] for block in message["blocks"] if block["type"] == "actions"]
    return [element["text"]["text"] for row in rows for element in row]


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result
