"""Watches the tables that matter for late loads, loads of the wrong size, and tests that start to fail."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING
from uuid import uuid4

from analysis.errors import HeadwaterError
from analysis.findings import State
from analysis.findings.plans import fingerprint
from analysis.graph.names import Names
from analysis.health import CheckKind, HealthOptions, Observed, seconds
from analysis.health.assess import reassess, verdicts_by_table
from analysis.health.checks import Checker
from analysis.health.feeds import hear
from analysis.health.history import NO_VERDICTS, Outlook, TableHistory, learn
from analysis.health.judge import Judgement, judge
from analysis.health.monitor import by_table
from analysis.health.watched import Watched
from analysis.wording import sentence
from connectors.datahub.client import DataHub
from jobs import deadlines
from jobs.watch import Batches, Outages, Round, StoreRows, Update, Watch
from jobs.watches.health_findings import fault_updates, stopped_feeds
from jobs.watches.health_reading import RECENT, Reading
from jobs.watches.incidents import revised_candidate
from ledger.features import health as stored
from ledger.features.health import Progress
from ledger.job_outages import JobPurpose
from ledger.outages import Outage, OutageKind

if TYPE_CHECKING:
    from connectors.warehouse.replaying import ReplayWarehouse

_AT_ONCE, _FORGOTTEN_AT_ONCE = 100, 500
_METADATA = Outage(OutageKind.METADATA_UNREAD, "The warehouse’s metadata")


@dataclass
class HealthWatch(Watch):
    datahub: Callable[[], DataHub]
    options: HealthOptions
    select: Callable[[Names], Watched]
    warehouse: "Callable[[], ReplayWarehouse | None]" = lambda: None
    warehouse_seconds: float = 3600
    _watched: Watched | None = field(default=None, init=False)
    # The outlooks as this process last stored them, under the mark that it left with them.
    _kept: dict[str, dict[str, Outlook]] = field(default_factory=dict, init=False)

    name = "health"
    duty = JobPurpose(
        "Watching tables’ health",
        "a late load, a short load or a failing test gets no card",
        is_optional=True,
        reads_datahub=True,
    )
    follows_sweep = False

    def watched(self, names: Names) -> Watched:
        if self._watched is None or self._watched.catalog is not names.graph.catalog:
            self._watched = self.select(names)
        return self._watched

    def observe(self, current: Round) -> Batches:
        # After a sweep that failed, a run's tables may be unknown, and its load would be taken for missing.
        if current.snapshot.generation and not current.snapshot.error:
            kept, self._kept = self._kept, {}
            this = _Round(self, current, self.watched(current.snapshot.names), kept)
            yield from this.run()
            self._kept = this.result

    def review(self, current: Round) -> Batches:
        for case in current.database.query(stored.in_state, State.OPEN):
            yield revised_candidate(case, reassess(case.finding, current.context))


class _Round:
    def __init__(
        self, watch: HealthWatch, current: Round, watched: Watched, kept: Mapping[str, dict[str, Outlook]]
    ) -> None:
        self._watch, self._current, self._watched = watch, current, watched
        self._now, self._options = seconds(current.now), watch.options
        self._tables = watched.tables if watch.options.checks else frozenset()
        with current.database.read() as connection:
            self._progress: Progress = stored.progress(connection)
            self._outlooks: dict[str, Outlook] = kept.get(self._progress.mark) or stored.outlooks(connection)
            dismissed = stored.in_state(connection, State.EXPECTED, State.FALSE_ALARM)
        self._verdicts, self._feeds = verdicts_by_table(dismissed), self._progress.by_feed

    def run(self) -> Batches:
        progress, now = self._progress, self._now
        if dropped := sorted(self._outlooks.keys() - self._tables):
            for start in range(0, len(dropped), _FORGOTTEN_AT_ONCE):
                urns = dropped[start : start + _FORGOTTEN_AT_ONCE]
                yield [StoreRows(partial(stored.forget_tables, urns=urns))]
            self._outlooks = {urn: self._outlooks[urn] for urn in self._outlooks.keys() & self._tables}
        settings = fingerprint([repr(self._options.calendar), sorted(self._options.checks)])
        has_new_settings, fresh = settings != progress.settings, self._tables - self._outlooks.keys()
        reads_past = bool(self._tables) and (has_new_settings or bool(fresh and progress.past_due_at <= now))
        reading = Reading(self._watch.datahub(), self._watched, self._options.checks, progress, now)
        if reads_past:
            yield from self._learn(reading.past(), self._tables if has_new_settings else fresh)
        elif self._tables:
            yield from self._learn(reading.news(), self._outdated())
        yield from self._read_warehouse()
        judgement = self._judge()
        if progress.reread_at.get(RECENT) != now and self._has_newly_late(judgement):
            yield from self._learn(reading.news(RECENT), ())
            judgement = self._judge()
        progress.mark = uuid4().hex
        progress.settings, progress.read_at, progress.feeds = settings, now, list(self._feeds.values())
        yield from fault_updates(self._current, judgement, self._feeds, self._tables, self._options.checks)
        yield stopped_feeds(self._current, judgement, self._outlooks)
        if dropped or progress.reread_at.get(RECENT) == now:
            checker = Checker(self._watched.catalog, self._outlooks, judgement, self._options.checks, now)
            yield [StoreRows(partial(stored.keep_coverage, found=checker.coverage(self._tables)))]
        if self._tables or dropped:
            yield [StoreRows(partial(stored.keep_progress, reached=progress))]

    @property
    def result(self) -> dict[str, dict[str, Outlook]]:
        return {self._progress.mark: self._outlooks}

    def _judge(self) -> Judgement:
        return judge(self._outlooks, self._feeds, self._watched, self._now)

    def _has_newly_late(self, judgement: Judgement) -> bool:
        late = {fault.key for fault in judgement.news if fault.kind is CheckKind.FRESHNESS}
        return bool(late - self._current.database.query(stored.cases_of, late).keys())

    def _outdated(self) -> list[str]:
        """Lists the tables to be summed up again, since time has passed or a person has decided something."""
        given = {urn: verdicts.fingerprint for urn, verdicts in self._verdicts.items()}
        outlooks = self._outlooks.items()
        return [
            urn for urn, one in outlooks if one.expires <= self._now or one.verdicts != given.get(urn, "")
        ]

    def _learn(self, observed: Sequence[Observed], also: Collection[str]) -> Iterator[list[Update]]:
        """Stores what is new of the tables whose past is known, and sums those in `also` up in any case."""
        hear(self._feeds, observed)
        known, whole = self._outlooks, frozenset(also)
        unseen = (
            (urn, one) for urn, one in observed if urn in whole or (urn in known and known[urn].is_new(one))
        )
        news = by_table(unseen, self._tables)
        changed = sorted(news.keys() | whole)
        for start in range(0, len(changed), _AT_ONCE):
            urns, rows = changed[start : start + _AT_ONCE], []
            histories = self._current.database.query(stored.histories, urns)
            for urn in urns:
                table, history = self._watched.table(urn), histories.get(urn) or TableHistory()
                verdicts = self._verdicts.get(urn, NO_VERDICTS)
                known[urn] = learn(table, history, news.pop(urn, ()), self._options, self._now, verdicts)
                rows.append(stored.packed(urn, known[urn], history))
            deadlines.renew()
            yield [StoreRows(partial(stored.keep_tables, rows=rows))]

    def _read_warehouse(self) -> Batches:
        progress, now = self._progress, self._now
        if 0 <= now - progress.warehouse_at < 0.95 * self._watch.warehouse_seconds:
            return
        unseen = [urn for urn, outlook in self._outlooks.items() if outlook.needs_warehouse]
        observed, cause = list[Observed](), ""
        try:
            if (
                unseen
                and self._options.checks != {CheckKind.TESTS}
                and (warehouse := self._watch.warehouse())
            ):
                from connectors.warehouse import table_metadata

                observed = table_metadata.read(warehouse, self._watched.catalog, unseen, now)
            progress.warehouse_at = now
        except HeadwaterError as error:
            # One failure is tried again in the next round, as when a writer holds a DuckDB file.
            if now - progress.warehouse_at < 2 * self._watch.warehouse_seconds:
                return
            cause = f"{sentence(str(error)).removesuffix('.')}."
        yield [Outages({_METADATA: cause})]
        yield from self._learn(observed, ())
