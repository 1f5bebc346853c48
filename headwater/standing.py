"""Turns the settings into what `status` and the lists need."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from analysis.graph.metric_tables import DeclaredMetric
from analysis.graph.names import Names
from analysis.health import seconds
from analysis.health.checks import Checker
from analysis.health.monitor import Monitor
from analysis.health.watched import Watched
from analysis.policy.scope import Policy
from connectors.datahub import health as signals
from headwater.clients import build_datahub
from headwater.configuration import Configuration
from headwater.health import health_options, watched_tables
from headwater.metrics import Sources
from queries.standing import MetricSetup, WatchSettings

_ROUNDS_BEHIND, _LEAST_MINUTES = 3, 30


def watch_settings(configuration: Configuration, policy: Policy) -> WatchSettings:
    settings = configuration.settings

    def metric(name: str, names: Names) -> MetricSetup:
        declared = next(one for one in settings.metrics if one.name == name)
        built = Sources(configuration, partial(build_datahub, configuration), lambda: names).metric(declared)
        reads = DeclaredMetric.of_query(name, declared.asset, declared.sql or "")
        return MetricSetup(reads, built.unit, built.timing)

    return WatchSettings(
        configuration.leakage,
        policy,
        [watched.model for watched in settings.proxies],
        frozenset(settings.health.checks),
        partial(watched_tables, configuration),
        metric,
        timedelta(minutes=max(_ROUNDS_BEHIND * settings.schedule.lineage_minutes, _LEAST_MINUTES)),
    )


def for_files(configuration: Configuration, files: Sequence[Path], now: datetime) -> WatchSettings:
    """Returns the settings for an answer from these metadata files or, with none, from the database."""

    def check(watched: Watched, tables: Collection[str]) -> Checker:
        options, at = health_options(configuration), seconds(now)
        monitor = Monitor(watched, frozenset(tables), options)
        judgement = monitor.advance(signals.in_files(files, watched, at), at)
        return Checker(watched.catalog, monitor.outlooks, judgement, options.checks, at)

    return replace(
        watch_settings(configuration, configuration.policy()), check_in_files=check if files else None
    )
