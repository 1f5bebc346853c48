"""Reads each metric, scores its new readings, and posts each episode once."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from sqlalchemy import Connection

from analysis import anomalies
from analysis.anomalies import DetectorOptions, Episode
from analysis.assess.episode import Subject, assess_episode, episode_key
from analysis.errors import HeadwaterError
from analysis.findings import EpisodeFacts, Finding, State
from analysis.series import Series
from blocks import cards
from ledger import findings, mirror, outbox, readings
from ledger.database import Database
from ledger.mirror import Mirror
from ledger.outbox import Address

log = logging.getLogger(__name__)

# A change is seen only at the sweep after it was made.
_SWEEP_LAG = timedelta(hours=1)
_RECENT_EPISODES = 10


@dataclass(frozen=True)
class Metric:
    name: str
    asset: str
    read: Callable[[], list[Series]]
    unit: str = ""
    delay: timedelta = timedelta()
    lookback: timedelta = timedelta(days=14)
    detector: DetectorOptions = field(default_factory=DetectorOptions)


@dataclass(frozen=True)
class MetricWatch:
    database: Database
    mirror: Mirror
    metrics: Sequence[Metric]
    clock: Callable[[], datetime]

    def run(self) -> None:
        for metric in self.metrics:
            try:
                for series in metric.read():
                    self._watch(metric, series)
            except HeadwaterError as error:
                log.warning("Metric %s was not read. %s", metric.name, error)

    def _watch(self, metric: Metric, series: Series) -> None:
        now = self.clock()
        with self.database.read() as connection:
            stored = readings.load(connection, series.name)
        fresh = sorted(set(anomalies.closed(series.readings, now, metric.delay)) - set(stored))
        if not fresh:
            return
        history = sorted({reading.at: reading for reading in (*stored, *fresh)}.values())
        episodes = anomalies.detect(history, metric.detector)
        # The first read brings the metric's whole past, of which only what is still wrong is news.
        new = [e for e in episodes if (e.alerted_at > stored[-1].at if stored else e.ended_at is None)]
        assessed = [
            self._assess(metric, series.name, episode, anomalies.step(history), now) for episode in new
        ]
        with self.database.write() as connection:
            readings.store(connection, series.name, fresh)
            for finding in assessed:
                findings.add(connection, finding, State.OPEN)
            for episode in episodes[-_RECENT_EPISODES:]:
                _note_recovery(connection, series.name, episode, now)

    def _assess(self, metric: Metric, name: str, episode: Episode, step: timedelta, now: datetime) -> Finding:
        snapshot = self.mirror.snapshot()
        try:
            target = snapshot.names.one(metric.asset)
        except HeadwaterError as error:
            log.warning("Metric %s has no place in the catalog. %s", metric.name, error)
            target = None
        with self.database.read() as connection:
            recent = mirror.past_changes(
                connection, episode.alerted_at - metric.lookback, episode.alerted_at + step + _SWEEP_LAG
            )
        return assess_episode(
            snapshot.graph, Subject(name, metric.unit, metric.asset, target), episode, recent, now
        )


def _note_recovery(connection: Connection, name: str, episode: Episode, now: datetime) -> None:
    case = findings.by_key(connection, episode_key(name, episode)) if episode.ended_at else None
    if case and isinstance(facts := case.finding.facts, EpisodeFacts) and facts.episode.ended_at is None:
        facts = replace(facts, episode=replace(facts.episode, ended_at=episode.ended_at))
        findings.annotate(connection, case, replace(case.finding, facts=facts), now)
        if case.ts:
            outbox.reply(connection, Address(case.channel, case.ts), cards.recovery(facts), now)
