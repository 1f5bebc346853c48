"""Reads each metric and scores its new readings. Metrics are read one by one and stored in batches."""

import logging
import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache
from itertools import groupby

from analysis.errors import HeadwaterError
from analysis.findings import State
from analysis.findings.plans import fingerprint
from analysis.metrics import DetectorProgress, Feedback, Reading, Series
from analysis.metrics.assess import reassess_episode
from analysis.metrics.buckets import compare, usual_step
from analysis.metrics.detector import advance
from analysis.metrics.facts import EpisodeFacts, WatchedSeries
from analysis.metrics.metric import Metric
from analysis.metrics.state import is_usable
from connectors.datahub.client import DataHubError
from jobs import deadlines
from jobs.failures import trace
from jobs.watch import Batches, Round, StoreRows, Watch
from jobs.watches.episodes import Scored, episode_updates
from jobs.watches.incidents import revised_candidate
from jobs.watches.metric_notices import MetricNotices, missing_data
from ledger import availability, outages
from ledger.database import Database
from ledger.features import episodes
from ledger.features import metrics as readings
from ledger.features.metrics import Past, Position
from ledger.job_outages import JobPurpose
from ledger.mirror import Mirror, Snapshot
from ledger.outages import OF_THE_SWEEP, Outage, OutageKind

log = logging.getLogger(__name__)

# A batch is also closed by time, so that a slow warehouse does not hold up what has been read.
_BATCH_SERIES, _BATCH_SECONDS = 200, 2.0
_CHARTED = 500
# What a round may spend on metrics that failed before, so that they do not hold up the next round.
RETRY_SECONDS = 120.0


@dataclass
class _Batch:
    read: list[tuple[Metric, Series]] = field(default_factory=list)
    outages: dict[Outage, str] = field(default_factory=dict)
    began: float = field(default_factory=time.monotonic)
    unread: int = 0  # The metrics that come after it.


@dataclass(frozen=True)
class _Advanced:
    """What one series' new readings came to."""

    position: Position
    progress: DetectorProgress
    gone: list[datetime]
    scored: Scored


@dataclass
class MetricWatch(Watch):
    metrics: Sequence[Metric]
    mirror: Mirror  # A round of many metrics outlasts sweeps, so each batch takes the catalog as it then is.
    clock: Callable[[], datetime]
    _failed_at: dict[str, float] = field(default_factory=dict)

    name = "metrics"
    duty = JobPurpose("Watching metrics", "a metric can move without an alert")
    follows_sweep = False
    reads_cells = True

    def observe(self, current: Round) -> Batches:
        notices = MetricNotices(current.database)
        known = current.database.query(outages.standing)
        for batch in self._batches(current.snapshot, known):
            if batch.read:
                latest = replace(current, snapshot=self.mirror.snapshot(), now=self.clock())
                yield from self._score(latest, batch, known)
            yield notices.add(batch.outages, batch.unread)
        yield notices.flush()

    def review(self, current: Round) -> Batches:
        for case in current.cases(EpisodeFacts, State.OPEN):
            yield revised_candidate(case, reassess_episode(case.finding, current.context))

    def _batches(self, snapshot: Snapshot, known: Collection[Outage]) -> Iterator[_Batch]:
        batch, unplaced = _Batch(), cache(lambda asset: _why_unplaced(snapshot, asset))
        failing = {outage.name for outage in known if outage.kind is OutageKind.UNREADABLE}
        is_datahub_told = any(outage.kind in OF_THE_SWEEP for outage in known)
        # Those that failed go last, and take turns.
        queue = sorted(self.metrics, key=lambda m: (m.name in failing, self._failed_at.get(m.name, 0)))
        retried_for = 0.0
        for position, metric in enumerate(queue, 1):
            if retried_for > RETRY_SECONDS:
                break
            began, unreadable = time.monotonic(), Outage(OutageKind.UNREADABLE, metric.name)
            batch.outages[Outage(OutageKind.UNPLACED, metric.name)] = unplaced(metric.asset)
            try:
                batch.read += [(metric.local_to(series), series) for series in metric.read()]
                batch.outages[unreadable] = ""
                self._failed_at.pop(metric.name, None)
            except Exception as error:
                if not (is_datahub_told and isinstance(error, DataHubError)):
                    batch.outages[unreadable] = _cause(metric, error, metric.name in failing)
                self._failed_at[metric.name] = time.monotonic()
                retried_for += time.monotonic() - began if metric.name in failing else 0
            deadlines.renew()
            if len(batch.read) >= _BATCH_SERIES or time.monotonic() - batch.began >= _BATCH_SECONDS:
                batch.unread = len(queue) - position
                yield batch
                batch = _Batch()
        yield batch

    def _score(self, current: Round, batch: _Batch, known: Collection[Outage]) -> Batches:
        now, steps = current.now, []
        scored: dict[str, list[Series]] = defaultdict(list)
        overdue: dict[str, list[Series]] = defaultdict(list)
        with current.database.read() as connection:
            positions = readings.positions(connection, list({metric.name for metric, _ in batch.read}))
            since = {series.name: series.readings[0].at for _, series in batch.read if series.readings}
            stored = readings.load(connection, since)
            feedback = episodes.feedback_for(connection, list(since))
            pruned = readings.pruned_until(connection, since)
        for metric, series in (pair for pair in batch.read if pair[1].readings):
            name = series.name
            try:
                if step := self._advance(
                    current.database,
                    metric,
                    series,
                    stored[name],
                    pruned.get(name),
                    positions.get(name),
                    feedback[name],
                    now,
                ):
                    steps.append(step)
                scored[metric.name].append(series)
                if metric.timing.is_overdue(series.readings, now):
                    overdue[metric.name].append(series)
            except Exception as error:
                unreadable = Outage(OutageKind.UNREADABLE, metric.name)
                is_logged = unreadable in known or bool(batch.outages[unreadable])
                batch.outages[unreadable] = _cause(metric, error, is_logged)
        for name, all_series in scored.items():
            batch.outages[Outage(OutageKind.NO_DATA, name)] = missing_data(overdue[name], len(all_series))
        # A series with news is stored with its findings. If a person decides one meanwhile, it is read again.
        quiet = []
        for name, grouped in groupby(steps, lambda step: step.position.metric):
            together = list(grouped)
            if updates := list(episode_updates(current, name, [step.scored for step in together])):
                yield [_stored(together), *updates]
            else:
                quiet += together
        yield [_stored(quiet)] if quiet else []

    def _advance(
        self,
        database: Database,
        metric: Metric,
        series: Series,
        stored: Sequence[Reading],
        pruned_until: datetime | None,
        position: Position | None,
        feedback: Sequence[Feedback],
        now: datetime,
    ) -> _Advanced | None:
        """Goes on from the stored state, unless the past has changed; then it replays from the start."""
        recent = series.readings if len(series.readings) > 2 else _past(database, series.name).readings
        step = usual_step(recent or series.readings)
        # The source may still hold what was pruned, which would pass for late readings at every poll.
        update = compare(stored, _after(pruned_until, metric.timing.closed(series.readings, now, step)))
        goes_on = (
            position is not None
            and is_usable(position.state, metric.detector)
            and position.feedback_seen == fingerprint(feedback)
            and not update.gone
            and not (update.fresh and update.fresh[0].at <= position.last_at)
        )
        given: Sequence[Reading] = update.fresh
        state = position.state if position else None
        if position and not goes_on:
            past = _past(database, series.name)
            merged = {reading.at: reading for reading in (*past.readings, *given)}
            given = _after(past.pruned_until, sorted(merged[at] for at in merged.keys() - set(update.gone)))
            state = past.state if is_usable(past.state, metric.detector) else None
        if not given:
            return None
        progress = advance(state, given, metric.detector, feedback)
        watched = WatchedSeries(
            series.name, metric.unit, metric.asset, metric.timing.timezone, step, series.name == metric.name
        )
        return _Advanced(
            Position(series.name, metric.name, progress.state, given[-1].at, fingerprint(feedback)),
            progress,
            update.gone,
            Scored(
                watched,
                metric.timing,
                progress.episodes,
                progress.points,
                None if goes_on else given[0].at,
                position.last_at if position else None,
                given[-1].at,
                {reading.at for reading in update.fresh},
            ),
        )


def _past(database: Database, name: str) -> Past:
    return database.query(readings.past, name)


def _stored(steps: Sequence[_Advanced]) -> StoreRows:
    # After a replay the band may have moved everywhere, but only its recent end is ever drawn.
    points = [
        (step.position.name, point)
        for step in steps
        for age, point in enumerate(reversed(step.progress.points))
        if age < _CHARTED or point.at in step.scored.fresh
    ]
    gone = [(step.position.name, at) for step in steps for at in step.gone]
    return StoreRows(
        lambda connection: readings.store(connection, (step.position for step in steps), points, gone)
    )


def _after(start: datetime | None, ordered: Sequence[Reading]) -> Sequence[Reading]:
    return ordered[bisect_right(ordered, start, key=lambda reading: reading.at) :] if start else ordered


def _why_unplaced(snapshot: Snapshot, asset: str) -> str:
    try:
        if snapshot.generation:
            snapshot.names.one(asset)
    except HeadwaterError as error:
        return " ".join(str(error).split())
    return ""


def _cause(metric: Metric, error: Exception, is_logged: bool) -> str:
    if availability.outage_behind(error):
        raise error
    if isinstance(error, HeadwaterError):
        return str(error)
    if not is_logged:
        log.error("Metric %s failed. %s", metric.name, trace(error))
    return "Headwater’s log has the cause."
