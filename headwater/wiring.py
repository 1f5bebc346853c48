"""Builds the clients and joins the packages into one bot."""

import logging
import threading
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cached_property, partial

from slack_bolt import App
from slack_bolt.error import BoltError
from slack_sdk import WebClient

from analysis.errors import HeadwaterError
from blocks.links import Links
from bot.answering import Answerer
from bot.approvals import Approvals
from bot.audits import Audits
from bot.listeners import Listeners
from bot.questions import Questions
from bot.recalls import Recalls
from bot.records import Records
from connectors.authorship import Authorship
from connectors.datahub.client import DataHub
from connectors.slack import Slack
from headwater.clients import build_datahub, secret
from headwater.configuration import Configuration
from headwater.interlock import Interlock
from headwater.metrics import Sources
from headwater.proxy_sources import measure
from headwater.scenarios import rebuild_apart
from jobs.deliver_posts import PostDelivery
from jobs.deliver_writes import WriteDelivery
from jobs.draw_charts import ChartDelivery
from jobs.records import RecordKeeping
from jobs.refresh import Refresh
from jobs.schedule import Job
from jobs.watch_leakage import LeakageWatch
from jobs.watch_lineage import LineageWatch
from jobs.watch_metrics import MetricWatch
from jobs.watch_policy import PolicyWatch
from jobs.watch_proxies import ProxyWatch, WatchedModel
from jobs.watch_recalls import RecallWatch
from ledger.database import Database
from ledger.mirror import Mirror

_POLL_SECONDS = 0.3


def wall_clock() -> datetime:
    return datetime.now(UTC)


class Headwater:
    """Each part is built when first asked for, so a process builds only what its role needs."""

    def __init__(
        self, configuration: Configuration, database: Database, clock: Callable[[], datetime] = wall_clock
    ) -> None:
        self.configuration = configuration
        self.database = database
        self.clock = clock
        self.settings = configuration.settings
        self.environment = configuration.environment
        self.mirror = Mirror(database, configuration.serving)
        self.links = Links(configuration.datahub_ui_url)
        self.weighing = configuration.weighing
        self.policy = configuration.policy()
        self.stopping = threading.Event()

    @property
    def uses_socket_mode(self) -> bool:
        return bool(self.environment.slack_app_token.get_secret_value())

    @cached_property
    def web_client(self) -> WebClient:
        token = secret(self.environment.slack_bot_token, "SLACK_BOT_TOKEN")
        return WebClient(token, base_url=self.environment.slack_api_url, timeout=15, retry_handlers=[])

    @cached_property
    def slack(self) -> Slack:
        return Slack(self.web_client)

    @cached_property
    def datahub(self) -> DataHub:
        return build_datahub(self.configuration)

    @cached_property
    def slack_app(self) -> App:
        try:
            app = App(
                client=self.web_client,
                signing_secret=secret(self.environment.slack_signing_secret, "SLACK_SIGNING_SECRET"),
                request_verification_enabled=not self.uses_socket_mode,
                # Otherwise Bolt acknowledges an event before it is stored, and a crash loses it.
                process_before_response=True,
                logger=logging.getLogger("slack_bolt"),
            )
        except BoltError as error:
            raise HeadwaterError(f"Slack did not accept the app: {error}") from None
        slack = self.settings.slack
        approvals = Approvals(self.database, frozenset(slack.approvers), self.clock)
        Listeners(self.database, approvals, self.links, slack.command, self.clock).register(app)
        return app

    @cached_property
    def authorship(self) -> Authorship:
        return self.configuration.authorship(self.slack.members)

    @cached_property
    def questions(self) -> Questions:
        command, metrics = self.settings.slack.command, [metric.name for metric in self.settings.metrics]
        records = Records(
            self.database, self.weighing, self.links, command, self.settings.timezone, self.clock
        )
        audits = Audits(self.database, self.configuration.leakage, self.clock)
        recalls = Recalls(self.database, lambda: self.datahub, self.configuration.recall, self.clock)
        sources = (self.database, self.mirror, self.authorship, records, self.policy, audits, recalls)
        answerer = Answerer(*sources, metrics, self.links, command, self.clock)
        return Questions(self.database, answerer, self.clock)

    @cached_property
    def lineage(self) -> LineageWatch:
        seconds = self.settings.datahub.settle_seconds
        settle = (lambda: self.stopping.wait(seconds)) if seconds else None
        rebuild = partial(rebuild_apart, self.configuration, self.stopping)
        audits = [
            PolicyWatch(self.database, self.mirror, self.policy, self.weighing, self.clock).run,
            LeakageWatch(self.database, self.mirror, self.configuration.leakage, rebuild, self.clock).run,
            self.recalls.run,
        ]
        return LineageWatch(
            self.database,
            self.mirror,
            self.datahub,
            self.authorship,
            self.weighing,
            self.clock,
            settle,
            audits,
        )

    @cached_property
    def proxies(self) -> ProxyWatch:
        folder, channel = self.configuration.folder, self.settings.slack.channel
        models = [
            WatchedModel(own.model, partial(measure, own, folder, self.stopping))
            for own in self.settings.proxies
        ]
        return ProxyWatch(
            self.database, self.mirror, models, self.authorship, self.weighing, channel, self.clock
        )

    @cached_property
    def metrics(self) -> MetricWatch:
        sources = Sources(self.configuration, lambda: self.datahub, lambda: self.mirror.snapshot().names)
        metrics, channel = (
            [sources.metric(declared) for declared in self.settings.metrics],
            self.settings.slack.channel,
        )
        return MetricWatch(self.database, self.mirror, metrics, self.weighing, channel, self.clock)

    @cached_property
    def charts(self) -> ChartDelivery:
        return ChartDelivery(self.database, self.slack, self.clock)

    @cached_property
    def posts(self) -> PostDelivery:
        slack = self.settings.slack
        return PostDelivery(self.database, self.slack, slack.channel, self.links, slack.command, self.clock)

    @cached_property
    def writes(self) -> WriteDelivery:
        return WriteDelivery(self.database, self.datahub, self.slack, self.settings.datahub.actor, self.clock)

    @cached_property
    def refresh(self) -> Refresh:
        return Refresh(self.database, self.mirror, self.weighing, self.clock, [self.recalls.refresh])

    @cached_property
    def recalls(self) -> RecallWatch:
        return RecallWatch(self.database, self.mirror, self.datahub, self.configuration.recall, self.clock)

    @cached_property
    def interlock(self) -> Interlock:
        return Interlock(self.database, self.mirror, lambda: self.datahub)

    @cached_property
    def records(self) -> RecordKeeping:
        channel, days = self.settings.slack.channel, self.settings.evidence.suspect_days
        return RecordKeeping(self.database, self.mirror, self.datahub, self.slack, channel, days, self.clock)

    def web_jobs(self) -> list[Job]:
        return [Job("answer questions", _POLL_SECONDS, self.questions.answer_waiting, exclusive=False)]

    def worker_jobs(self) -> list[Job]:
        schedule = self.settings.schedule
        return [
            Job("watch lineage", schedule.lineage_minutes * 60, self.lineage.run),
            Job("watch metrics", schedule.metrics_minutes * 60, self.metrics.run, after="watch lineage"),
            Job("watch proxies", schedule.lineage_minutes * 60, self.proxies.run, after="watch lineage"),
            Job("deliver posts", _POLL_SECONDS, self.posts.run),
            Job("deliver writes", _POLL_SECONDS, self.writes.run),
            Job("draw charts", _POLL_SECONDS, self.charts.run),
            Job("refresh findings", _POLL_SECONDS, self.refresh.run_if_owed),
            Job("keep records", schedule.lineage_minutes * 60, self.records.run, after="watch lineage"),
        ]
