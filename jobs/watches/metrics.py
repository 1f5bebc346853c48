"""Reads the metrics that are due, a few side by side, and scores and stores them in batches."""

import logging
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache, partial

from sqlalchemy import Connection

from analysis.errors import HeadwaterError
from analysis.findings import State
from analysis.metrics import Series
from analysis.metrics.assess import reassess_episode
from analysis.metrics.facts import EpisodeFacts
from analysis.metrics.metric import Metric
from connectors.datahub.client import DataHubError
from jobs import deadlines
from jobs.failures import trace
from jobs.watch import Batches, BulkRows, Round, StoreRows, Update, Watch
from jobs.watches.episodes import episode_updates
from jobs.watches.incidents import revised_candidate
from jobs.watches.metric_changes import MetricRead, compare_with_stored
from jobs.watches.metric_notices import MetricNotices, missing_data
from jobs.watches.metric_schedule import ReadSchedule
from jobs.watches.metric_scoring import SeriesUpdate, score
from jobs.watches.restatements import HistoryNews, history_news, review_restatements
from ledger import availability, outages, staging
from ledger.features import metrics as readings
from ledger.features.metrics import LastRead
from ledger.job_outages import JobPurpose
from ledger.mirror import Mirror, Snapshot
from ledger.outages import OF_THE_SWEEP, Outage, OutageKind
from ledger.staging import RowChange

log = logging.getLogger(__name__)

# A batch is also closed by time, so that a slow warehouse does not hold up what has been read.
_BATCH_SERIES, _BATCH_READINGS, _BATCH_SECONDS = 200, 50_000, 2.0
# What a round may spend on metrics that failed before, so that they do not hold up the next round.
RETRY_SECONDS = 120.0
_STATEMENTS_WEIGHT = 30  # What a metric's own statements add to the weight of its rows.
_ALL_AHEAD = "All of its rows are dated in the future."


@dataclass
class _Batch:
    read: list[tuple[Metric, list[Series]]] = field(default_factory=list)
    outages: dict[Outage, str] = field(default_factory=dict)
    began: float = field(default_factory=time.monotonic)
    unread: int = 0  # The metrics that come after it.

    @property
    def is_full(self) -> bool:
        sizes = [len(series.readings) for _, found in self.read for series in found]
        is_large = len(sizes) >= _BATCH_SERIES or sum(sizes) >= _BATCH_READINGS
        return is_large or time.monotonic() - self.began >= _BATCH_SECONDS


@dataclass
class MetricWatch(Watch):
    metrics: Sequence[Metric]
    mirror: Mirror  # A round of many metrics outlasts sweeps, so each batch takes the catalog as it then is.
    clock: Callable[[], datetime]
    at_once: int = 1
    schedule: ReadSchedule | None = None  # Without one, each round reads every metric.
    _failed_at: dict[str, float] = field(default_factory=dict)

    name = "metrics"
    duty = JobPurpose("Watching metrics", "a metric can move without an alert")
    follows_sweep = False
    reads_cells = True

    def observe(self, current: Round) -> Batches:
        notices = MetricNotices(current.database)
        known = current.database.query(outages.standing)
        due = self.schedule.due(current) if self.schedule else self.metrics
        for batch in self._batches(due, current.snapshot, known):
            if batch.read:
                latest = replace(current, snapshot=self.mirror.snapshot(), now=self.clock())
                yield from self._score(latest, batch, known)
            yield notices.add(batch.outages, batch.unread)
        yield notices.flush()

    def review(self, current: Round) -> Batches:
        for case in current.cases(EpisodeFacts, State.OPEN):
            yield revised_candidate(case, reassess_episode(case.finding, current.context))
        yield from review_restatements(current)

    def _batches(
        self, due: Sequence[Metric], snapshot: Snapshot, known: Collection[Outage]
    ) -> Iterator[_Batch]:
        batch, unplaced = _Batch(), cache(lambda asset: _why_unplaced(snapshot, asset))
        failing = {outage.name for outage in known if outage.kind is OutageKind.UNREADABLE}
        is_datahub_told = any(outage.kind in OF_THE_SWEEP for outage in known)
        # Those that failed go last, and take turns.
        queue = sorted(due, key=lambda m: (m.name in failing, self._failed_at.get(m.name, 0)))
        retried_for = 0.0
        for position, (metric, read) in enumerate(_started(queue, self.at_once), 1):
            began, unreadable = time.monotonic(), Outage(OutageKind.UNREADABLE, metric.name)
            batch.outages[Outage(OutageKind.UNPLACED, metric.name)] = unplaced(metric.asset)
            try:
                batch.read.append((metric, read()))
                batch.outages[unreadable] = ""
                self._failed_at.pop(metric.name, None)
            except Exception as error:
                if not (is_datahub_told and isinstance(error, DataHubError)):
                    batch.outages[unreadable] = _cause(metric, error, metric.name in failing)
                self._failed_at[metric.name] = time.monotonic()
                retried_for += time.monotonic() - began if metric.name in failing else 0
            deadlines.renew()
            if retried_for > RETRY_SECONDS:
                break
            if batch.is_full:
                batch.unread = len(queue) - position
                yield batch
                batch = _Batch()
        yield batch

    def _score(self, current: Round, batch: _Batch, known: Collection[Outage]) -> Batches:
        quiet, weight = list[Update](), 0
        for metric, found in batch.read:
            try:
                with current.database.read() as connection:
                    read = compare_with_stored(connection, metric, found, current.now)
                if not read.series:
                    if any(series.readings for series in found):
                        batch.outages[Outage(OutageKind.NO_DATA, metric.name)] = _ALL_AHEAD
                    continue
                news = history_news(current, read)
                steps = [score(current.database, series, news) for series in read.series]
                scored = [step.scored for step in steps if step.scored]
                updates = [*news.updates, *(episode_updates(current, metric.name, scored) if scored else ())]
            except Exception as error:
                unreadable = Outage(OutageKind.UNREADABLE, metric.name)
                batch.outages[unreadable] = _cause(metric, error, unreadable in known)
                continue
            if not news.lacks_its_newest:
                batch.outages[Outage(OutageKind.NO_DATA, metric.name)] = _missing(read, current.now)
            # A metric is stored with its findings. If a person decides one meanwhile, it is read again.
            stored = BulkRows(_rows(read, steps))
            planned = StoreRows(partial(self._plan_next_read, read=read, steps=steps, news=news))
            if updates:
                yield [stored, *updates, planned]
                continue
            added = staging.weight(stored.rows) + _STATEMENTS_WEIGHT
            if weight + added > staging.MAX_WEIGHT:
                yield quiet
                quiet, weight = [], 0
            quiet += [stored, planned]
            weight += added
        yield quiet

    def _plan_next_read(
        self, _: Connection, read: MetricRead, steps: Sequence[SeriesUpdate], news: HistoryNews
    ) -> None:
        """Puts the metric's next read off. It comes last, so it runs only if the other updates apply."""
        if self.schedule:
            known = (series for series in read.series if series.closed and series.step)
            due_at = [series.metric.timing.next_due(series.closed[-1].at, series.step) for series in known]
            is_unsettled = news.is_unsettled or any(step.memory.is_alerting for step in steps)
            self.schedule.note_read(read.metric, due_at, is_unsettled)


def _started(metrics: Sequence[Metric], at_once: int) -> Iterator[tuple[Metric, Callable[[], list[Series]]]]:
    """Yields each metric in turn with a call that returns its series, while the next few queries run."""
    waiting: deque[tuple[Metric, Callable[[], list[Series]]]] = deque()
    pool = ThreadPoolExecutor(at_once, "metric-read")
    try:
        for metric in metrics:
            is_shared = metric.is_remote and at_once > 1
            waiting.append(
                (metric, pool.submit(copy_context().run, metric.read).result if is_shared else metric.read)
            )
            # Enough wait that one slow query leaves no thread idle, and few enough to hold in memory.
            if len(waiting) >= 3 * at_once:
                yield waiting.popleft()
        yield from waiting
    finally:
        pool.shutdown(cancel_futures=True)


def _rows(read: MetricRead, steps: Sequence[SeriesUpdate]) -> list[RowChange]:
    rows = [row for step in steps for row in step.rows()]
    memories = {step.series.name: step.memory for step in steps if step.series.begun}
    if (latest := LastRead(read.metric.definition, read.extent, memories)) != read.last:
        rows.append(readings.read_row(read.metric.name, latest))
    return sorted(rows, key=lambda row: row.table)  # So that the series share statements.


def _missing(read: MetricRead, now: datetime) -> str:
    present = [series for series in read.series if series.begun]
    late = [series.begun[-1].at for series in present if series.metric.timing.is_overdue(series.begun, now)]
    return missing_data(late, len(present))


def _why_unplaced(snapshot: Snapshot, asset: str) -> str:
    try:
        if snapshot.generation and asset:  # A metric of dbt's that has no query may have no asset either.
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
