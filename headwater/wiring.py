"""Builds the clients and joins the packages into one bot."""

import logging
import os
import threading
from collections.abc import Callable, Collection
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property, partial

from slack_bolt import App
from slack_bolt.error import BoltError
from slack_sdk import WebClient
from sqlalchemy import event

from analysis.errors import HeadwaterError
from analysis.evidence.people import Person
from blocks.links import Links
from bot.access import Access
from bot.approvals import Approvals
from bot.bulk_decisions import BulkDecisions
from bot.catalog_search import CatalogSearch
from bot.handlers.snoozing import Snoozing
from bot.intake import Intake
from bot.listeners import Listeners
from bot.picker import Picker
from bot.question_router import QuestionRouter
from bot.triage import Triage
from connectors.authorship import Authorship
from connectors.datahub.client import DataHub
from connectors.slack.channels import Channels
from connectors.slack.client import Slack
from headwater import features
from headwater.clients import build_shared_datahub, build_web_client, secret
from headwater.configuration import Configuration
from headwater.engines import open_database
from headwater.health import health_options, watched_tables
from headwater.interlock import Interlock
from headwater.language import interpreter
from headwater.measuring import metric_queries, open_warehouse, sensitive_columns
from headwater.metrics import Sources
from headwater.proxy_sources import measure
from headwater.sql_pool import read_sql
from headwater.subprocesses import ProcessFailedError, Subprocess, run_in_subprocess, tune_for_large_catalogs
from jobs import deadlines
from jobs.backfill import Backfill
from jobs.check_cards import CardCheck
from jobs.copy_directory import DirectoryCopy
from jobs.deliver_posts import PostDelivery
from jobs.deliver_writes import WriteDelivery
from jobs.digest import Digest
from jobs.dispatch import Dispatch, QuietOptions
from jobs.draw_charts import ChartDelivery
from jobs.grouping import CardGrouping
from jobs.prune import Prune
from jobs.read_usage import UsageReader
from jobs.reconcile import Observing, Reconciler
from jobs.sweep.follow_events import EventFollower
from jobs.sweep.read_catalog import CatalogReader
from jobs.sweep.repair_mirror import repair
from jobs.sweep.sweep import Sweep
from jobs.watches.health import HealthWatch
from jobs.watches.measuring import MeasuringWatch
from jobs.watches.metrics import MetricWatch
from jobs.watches.proxies import ProxyWatch, WatchedModel
from ledger import directory
from ledger.database import Database
from ledger.features import health as table_health
from ledger.mirror import Mirror
from ledger.privacy import Privacy

_SMALL_CATALOG, _LONGEST_MINUTES = 2000, 24 * 60
_SCREENING_SECONDS = 1


def wall_clock() -> datetime:
    return datetime.now(UTC)


class Headwater:
    """The bot. Each part is built when first asked for, so a process builds only what its role needs."""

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
        self.context_loader = configuration.context_loader
        self.cards = features.cards(self.links, self.settings.slack.command)
        self.policy = configuration.policy()
        self.stopping = threading.Event()
        self.sweeps_in_subprocess = False  # A process of its own has the wall clock, whatever `clock` is.
        self.sweeper = Subprocess(self.stopping)
        self._sweeping = deadlines.Turns()

    @property
    def uses_socket_mode(self) -> bool:
        return bool(self.environment.slack_app_token)

    @cached_property
    def web_client(self) -> WebClient:
        return build_web_client(self.configuration)

    @cached_property
    def slack(self) -> Slack:
        return Slack(self.web_client)

    @cached_property
    def datahub(self) -> DataHub:
        return build_shared_datahub(self.configuration, self.database, self.clock)

    @cached_property
    def slack_app(self) -> App:
        # Where Bolt finds these, it ignores the bot token and looks for OAuth installations instead.
        for name in ("SLACK_CLIENT_ID", "SLACK_CLIENT_SECRET"):
            os.environ.pop(name, None)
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
        intake = Intake(self.database, self.clock, slack.questions_a_minute)
        hurried = build_web_client(self.configuration)
        hurried.timeout = _SCREENING_SECONDS
        askers, approvers, shared = map(frozenset, (slack.askers, slack.approvers, slack.shared_channels))
        app.use(Access(self.database, Slack(hurried), askers, approvers, shared, self.clock).screen)
        Listeners(intake, self.approvals, self.privacy, self.cards, slack.command).register(app)
        Triage(intake, BulkDecisions(self.database, self.approvals), self.snoozing).register(app)
        Picker(intake, CatalogSearch(self.mirror.snapshot), self.privacy).register(app)
        return app

    @cached_property
    def approvals(self) -> Approvals:
        return Approvals(self.database, frozenset(self.settings.slack.approvers), self.clock)

    @cached_property
    def snoozing(self) -> Snoozing:
        return Snoozing(self.database, self.approvals, self.privacy, self.settings.slack.channel)

    @cached_property
    def channels(self) -> Channels:
        return Channels(self.slack, frozenset(self.settings.slack.shared_channels), self.clock)

    @cached_property
    def privacy(self) -> Privacy:
        metrics = {metric.name: metric.asset for metric in self.settings.metrics}
        router, snapshot = self.configuration.router, self.mirror.snapshot
        return Privacy(self.database, self.channels, router, metrics, lambda: snapshot().whole().names)

    @cached_property
    def card_check(self) -> CardCheck:
        return CardCheck(self.database, self.slack, self.clock)

    @cached_property
    def directory(self) -> DirectoryCopy:
        return DirectoryCopy(self.database, self.slack, self.clock)

    @cached_property
    def dispatch(self) -> Dispatch:
        quiet, configuration = self.settings.quiet, self.configuration
        usual = 1.5 * self.settings.schedule.lineage_minutes
        group = usual if quiet.group_minutes is None else quiet.group_minutes
        low = None if quiet.digest_from == "never" else quiet.digest_from
        options = QuietOptions(timedelta(minutes=quiet.remind_minutes), low)
        grouping = CardGrouping(self.database, timedelta(minutes=group), quiet.max_cards)
        rules = (configuration.router, configuration.scope, options, grouping)
        return Dispatch(
            self.database, self.mirror, *rules, self.channels, self.privacy, self.directory.run, self.clock
        )

    @cached_property
    def digest(self) -> Digest:
        slack, at, zone = self.settings.slack, self.settings.quiet.digest_at, self.settings.timezone
        kept = timedelta(days=self.settings.evidence.waiting_days)
        return Digest(
            self.database,
            self.channels,
            self.privacy,
            slack.channel,
            at,
            zone,
            kept,
            slack.command,
            self.clock,
        )

    @cached_property
    def authorship(self) -> Authorship:
        return self.configuration.authorship(self._slack_members)

    def _slack_members(self) -> list[Person]:
        return self.database.query(directory.people)

    @cached_property
    def questions(self) -> QuestionRouter:
        return QuestionRouter(
            self.database,
            features.handlers(self),
            self.mirror,
            self.channels,
            self.privacy,
            partial(self.configuration.records, authorship=self.authorship),
            self.cards,
            BulkDecisions(self.database, self.approvals),
            interpreter(self.configuration),
            self.links,
            self.settings.slack.command,
            self.clock,
        )

    @cached_property
    def reconciler(self) -> Reconciler:
        watches, channel = features.watches(self), self.settings.slack.channel
        head_start = timedelta(seconds=self.settings.warehouse.wait_seconds if self.settings.warehouse else 0)
        return Reconciler(
            self.database, self.mirror, self.context_loader, watches, channel, self.clock, head_start
        )

    @cached_property
    def lineage(self) -> Sweep:
        seconds = self.settings.datahub.settle_seconds
        settle = (lambda: self.stopping.wait(seconds)) if seconds else None
        reader = CatalogReader(
            self.datahub, timedelta(minutes=self.settings.quiet.settle_minutes), self.clock, settle
        )
        sources = (self.database, self.mirror, reader, self.authorship, self.context_loader)
        where = (self.configuration.scope, self.settings.slack.channel)
        return Sweep(*sources, *where, self.clock, self.reconciler, bool(self.settings.metrics), read_sql)

    @cached_property
    def events(self) -> EventFollower:
        quiet = timedelta(seconds=max(self.settings.datahub.settle_seconds, 1))
        return EventFollower(self.datahub, self.sweep, quiet, self.clock)

    @cached_property
    def usage(self) -> UsageReader:
        return UsageReader(self.database, self.mirror, self.datahub, self.clock, self.stopping.is_set)

    def sweep(self, only: Collection[str] | None = None) -> None:
        with self._sweeping.take():
            try:
                self._run_heavy("lineage", only)
            except ProcessFailedError as error:
                if only is None:
                    self.lineage.note_failure(HeadwaterError(f"The sweep did not finish. {error}"))
                raise

    def read_history(self) -> None:
        if self.backfill.is_due:
            self._run_heavy("backfill")

    def _run_heavy(self, job: str, *arguments: object) -> None:
        """Runs a job in a subprocess, except on a small catalog, where starting one is most of the work."""
        if self.sweeps_in_subprocess and not 0 < len(self.mirror.snapshot().catalog.assets) < _SMALL_CATALOG:
            if job == "lineage" and arguments == (None,):
                # Only this process has the copy in memory from which a damaged part can be written again.
                repair(self.database, self.mirror, self.settings.slack.channel, self.clock())
            work = partial(_run_job, self.configuration, job, *arguments)
            # A first sweep leaves its process far larger than the catalog.
            if job == "lineage" and self.mirror.snapshot().generation:
                self.sweeper.run(work, _LONGEST_MINUTES)
            else:
                run_in_subprocess(work, _LONGEST_MINUTES, self.stopping)
        else:
            getattr(self, job).run(*arguments)

    @cached_property
    def proxies(self) -> ProxyWatch:
        folder, declared = self.configuration.folder, self.settings.proxies
        models = [WatchedModel(one.model, partial(measure, one, folder, self.stopping)) for one in declared]
        return ProxyWatch(models, self.authorship)

    @cached_property
    def metrics(self) -> MetricWatch:
        for metric in self.settings.metrics:
            if metric.sql and not (metric.has_url or self.settings.warehouse):
                raise HeadwaterError(
                    f"The metric {metric.name} needs either url or url_env, or else [warehouse]."
                )
        sources = Sources(self.configuration, lambda: self.datahub, lambda: self.mirror.snapshot().names)
        metrics = list(map(sources.metric, self.settings.metrics))
        return MetricWatch(metrics, self.mirror, self.clock, self.settings.schedule.metrics_at_once)

    @cached_property
    def health(self) -> HealthWatch:
        configuration, every = self.configuration, 60 * self.settings.health.warehouse_minutes
        select, warehouse = (
            partial(watched_tables, configuration),
            cache(lambda: open_warehouse(configuration)),
        )
        return HealthWatch(lambda: self.datahub, health_options(configuration), select, warehouse, every)

    @cached_property
    def health_round(self) -> Observing:
        return Observing(self.reconciler, self.health)

    def watch_health(self) -> None:
        """Runs a round. The first has the past of every table to learn, and so runs apart."""
        snapshot, is_first = self.mirror.snapshot(), not self.database.query(table_health.has_tables)
        if (
            is_first
            and snapshot.generation
            and self.health.options.checks
            and self.health.watched(snapshot.names).tables
        ):
            self._run_heavy("health_round")
        else:
            self.health_round.run()

    @cached_property
    def measuring(self) -> MeasuringWatch | None:
        configuration, declared = self.configuration, self.settings.warehouse
        if not (declared and (warehouse := open_warehouse(configuration))):
            return None
        metrics = {metric.name: metric for metric in metric_queries(configuration, warehouse)}
        limits = (declared.daily_seconds, declared.timeout_seconds, declared.max_suspects)
        sensitive = partial(sensitive_columns, configuration)
        return MeasuringWatch(warehouse, metrics, sensitive, *limits, self.mirror, self.clock)

    @cached_property
    def charts(self) -> ChartDelivery:
        return ChartDelivery(self.database, self.slack, self.clock)

    @cached_property
    def posts(self) -> PostDelivery:
        where = (self.channels, self.privacy, self.settings.slack.channel)
        return PostDelivery(self.database, self.slack, *where, self.links, self.cards, self.clock)

    @cached_property
    def writes(self) -> WriteDelivery:
        return WriteDelivery(self.database, self.datahub, self.slack, self.settings.datahub.actor, self.clock)

    @cached_property
    def interlock(self) -> Interlock:
        return Interlock(self.database, self.mirror, lambda: self.datahub)

    @cached_property
    def backfill(self) -> Backfill:
        return Backfill(
            self.database, self.mirror, self.datahub, self.settings.evidence.suspect_days, self.clock
        )

    @cached_property
    def prune(self) -> Prune:
        kept, metrics = self.settings.retention, self.metrics.metrics
        return Prune(self.database, metrics, kept.readings_days, kept.queue_days, self.clock, self.stopping)


_OPEN_IN_CHILD = ExitStack()
_BOT_OF_CHILD: list[Headwater] = []  # A child serves one bot, and keeps its mirror from one job to the next.


def _run_job(configuration: Configuration, job: str, *arguments: object) -> None:
    if not _BOT_OF_CHILD:
        tune_for_large_catalogs()
        database = _OPEN_IN_CHILD.enter_context(open_database(configuration))
        database.shares_write_lock = True
        event.listen(database.engine, "commit", lambda _: deadlines.renew())
        _BOT_OF_CHILD.append(Headwater(configuration, database))
    getattr(_BOT_OF_CHILD[0], job).run(*arguments)
