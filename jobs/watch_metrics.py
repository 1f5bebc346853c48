"""Reads each metric, scores its new readings, and posts each episode once."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from sqlalchemy import Connection

from analysis import anomalies
from analysis.anomalies import DetectorOptions, Episode
from analysis.assess.episode import Surroundings, assess_episode, episode_key
from analysis.errors import HeadwaterError
from analysis.findings import EpisodeFacts, State
from analysis.precedent import EvidenceOptions
from analysis.series import Series
from blocks import cards
from ledger import findings, mirror, outbox, readings
from ledger.database import Database
from ledger.mirror import Mirror
from ledger.outbox import Address, Reply

log = logging.getLogger(__name__)

_RECENT_EPISODES = 10


@dataclass(frozen=True)
class Metric:
    name: str
    asset: str
    read: Callable[[], list[Series]]
    unit: str = ""
    delay: timedelta = timedelta()
    detector: DetectorOptions = field(default_factory=DetectorOptions)


@dataclass(frozen=True)
class MetricWatch:
    database: Database
    mirror: Mirror
    metrics: Sequence[Metric]
    evidence: EvidenceOptions
    clock: Callable[[], datetime]

    def run(self) -> None:
        for metric in self.metrics:
            try:
                for series in metric.read():
                    self._watch(metric, series)
                self.mirror.snapshot().names.one(metric.asset)
            except Exception as error:
                log.warning(
                    "Metric %s: %s", metric.name, error, exc_info=not isinstance(error, HeadwaterError)
                )

    def _watch(self, metric: Metric, series: Series) -> None:
        now, snapshot = self.clock(), self.mirror.snapshot()
        with self.database.read() as connection:
            stored = readings.load(connection, series.name)
        fresh = sorted(set(anomalies.closed(series.readings, now, metric.delay)) - set(stored))
        if not fresh:
            return
        history = sorted({reading.at: reading for reading in (*stored, *fresh)}.values())
        episodes = anomalies.detect(history, metric.detector)
        with self.database.read() as connection:
            latest = findings.latest_episode(connection, series.name)
            around = Surroundings(
                snapshot.names, mirror.past_changes(connection), self.evidence, snapshot.error
            )
        told = (
            latest.finding.facts.episode
            if latest and isinstance(latest.finding.facts, EpisodeFacts)
            else None
        )
        # The first read brings the metric's whole past, of which only what is still wrong is news.
        new = [e for e in episodes if stored and e.alerted_at > stored[-1].at]
        if not new and episodes and episodes[-1].ended_at is None and (told is None or told.ended_at):
            new = episodes[-1:]
        step = anomalies.step(history)
        assessed = [assess_episode(series.name, metric.unit, metric.asset, e, step, around, now) for e in new]
        with self.database.write() as connection:
            readings.store(connection, series.name, fresh)
            for finding in assessed:
                findings.add(connection, finding, State.OPEN)
            for episode in episodes[-_RECENT_EPISODES:]:
                _note_recovery(connection, series.name, episode, now)


def _note_recovery(connection: Connection, name: str, episode: Episode, now: datetime) -> None:
    case = findings.by_key(connection, episode_key(name, episode)) if episode.ended_at else None
    if case and isinstance(facts := case.finding.facts, EpisodeFacts) and facts.episode.ended_at is None:
        facts = replace(facts, episode=replace(facts.episode, ended_at=episode.ended_at))
        findings.annotate(connection, case, replace(case.finding, facts=facts), now)
        if case.ts:
            outbox.reply(connection, Reply(Address(case.channel, case.ts), cards.recovery(facts)), now)
