"""How often each watch would have alerted. To add a watch, write a function and put it in `BACKTESTS`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.catalog.models import serving_or_newest
from analysis.catalog.twins import is_mlflow_input
from analysis.changes import Change, Kind
from analysis.changes.assess import assess_changes, why_unposted
from analysis.changes.diff import diff
from analysis.errors import HeadwaterError
from analysis.evidence.precedent import PastChange, Precedent
from analysis.findings import Severity
from analysis.findings.assessment import AssessmentContext
from analysis.findings.finding import Finding
from analysis.findings.traits import traits_of
from analysis.gate import GateVerdict
from analysis.graph.names import Names
from analysis.health import DAY, WEEK, Fault, moment, seconds
from analysis.health.monitor import Monitor
from analysis.health.monitor import replay as replay_health
from analysis.leakage.assess import assess_audit
from analysis.leakage.audit import Auditor
from analysis.metrics import Episode
from analysis.metrics.buckets import begun, usual_step
from analysis.metrics.detector import advance
from analysis.metrics.metric import Metric
from analysis.policy.assess import assess_exposures
from analysis.policy.exposure import find_exposures
from analysis.policy.facts import ExposureFacts
from analysis.wording import count, listed
from connectors.datahub import health as signals
from connectors.datahub.client import DataHub
from connectors.datahub.history import MOST_CHANGES
from connectors.datahub.replay import RETAINED, read_versions, replay
from connectors.dbt.variants import variants
from headwater.cli.commands.output import working
from headwater.configuration import Configuration
from headwater.health import health_options, watched_tables
from headwater.init import Backtest
from headwater.metrics import Sources

_MOST_REPLAYED = 60_000  # Loads, counts and results. A busy catalog is replayed for less than a month.


@dataclass(frozen=True)
class BacktestContext:
    configuration: Configuration
    names: Names  # Of the catalog as it is now.
    now: datetime
    datahub: DataHub | None = None  # None if the catalog came from files.
    earlier: Sequence[Catalog] = ()  # The catalog after each of those files but the last.
    proposed_packs: Sequence[str] = ()
    files: Sequence[Path] = ()

    @property
    def catalog(self) -> Catalog:
        return self.names.graph.catalog

    @cached_property
    def assessment(self) -> AssessmentContext:
        precedent = Precedent(self.catalog, (), self.now, self.configuration.evidence)
        return AssessmentContext(self.names, precedent, metrics=self.configuration.declared_metrics)

    def cards(self, findings: Iterable[Finding]) -> tuple[int, int]:
        """Counts the cards that one sweep's findings make, and the findings that go to the digest instead."""
        quiet, scope, router = (
            self.configuration.settings.quiet,
            self.configuration.scope,
            self.configuration.router,
        )
        channels, digested = [], 0
        for traits in (traits_of(finding, self.catalog) for finding in findings):
            if traits.assets and not any(scope.holds(self.catalog, urn) for urn in traits.assets):
                continue
            if quiet.digest_from != "never" and traits.severity.rank >= quiet.digest_from.rank:
                digested += 1
            else:
                channels.append(router.channel_for(traits, self.catalog))
        return len(channels if quiet.group_minutes == 0 else set(channels)), digested


def changes(context: BacktestContext) -> Iterator[Backtest]:
    """Replays the edits that DataHub still remembers, or those between the files, against today's lineage."""
    if context.datahub:
        tables = (a.urn for a in context.catalog.live() if urns.entity_type(a.urn) == AssetType.DATASET)
        trails = read_versions(context.datahub, [urn for urn in tables if not is_mlflow_input(urn)])
        old, is_cut = replay(context.catalog, trails, MOST_CHANGES)
        if not trails:
            raise HeadwaterError("DataHub holds no earlier version of any table's schema, SQL or lineage.")
        period = (old[0].at if is_cut and old else min(trail[0].at for trail in trails), context.now)
        past = [(each.deploy, each.change) for each in old]
        limit = (
            f"DataHub keeps {RETAINED} versions of a schema, SQL or lineage, so older changes may be missing."
        )
    else:
        past, period, limit = list(_between_files(context)), None, "Each file counts as one deploy."
        if not past:
            raise HeadwaterError(
                "No file has a later version of an asset. Repeat --catalog, or read DataHub."
            )
    deploys = defaultdict[int, dict[str, list[Change]]](dict)
    for deploy, change in past:
        deploys[deploy].setdefault(change.urn, []).append(change)
    counts = [context.cards(_posted(context, assets.values())) for assets in deploys.values()]
    replayed = f"{count(len(past), 'change')} in {count(len(deploys), 'deploy')}, rated by today's lineage."
    note = " ".join(filter(None, [replayed, _digest(sum(digested for _, digested in counts)), limit]))
    yield Backtest("changes", period, sum(cards for cards, _ in counts), note)


def _between_files(context: BacktestContext) -> Iterator[tuple[int, Change]]:
    for deploy, (before, after) in enumerate(pairwise([*context.earlier, context.catalog])):
        # The file that first brings an asset is its baseline.
        yield from ((deploy, c) for c in diff(before, after) if c.kind.moves_data and before.members(c.urn))


def _posted(context: BacktestContext, by_asset: Iterable[Sequence[Change]]) -> Iterator[Finding]:
    for steps in by_asset:
        # Today's lineage cannot say who read a column that is gone, so all of its table stands in for it.
        widened = (replace(c, kind=Kind.SQL_CHANGED, affected=()) if _loses_column(c) else c for c in steps)
        seen = [PastChange(0, "", context.now, change) for change in widened]
        finding = assess_changes(context.names.graph, seen, context.assessment)
        if not why_unposted(finding, context.catalog):
            yield finding


def _loses_column(change: Change) -> bool:
    return change.kind in (Kind.COLUMN_REMOVED, Kind.COLUMN_RENAMED)


def metrics(context: BacktestContext) -> Iterator[Backtest]:
    """Runs the detector over all that each metric's source still gives."""

    def datahub() -> DataHub:
        if context.datahub is None:
            raise HeadwaterError("It is read from DataHub, and files were given in its place.")
        return context.datahub

    if not (declared := context.configuration.settings.metrics):
        raise HeadwaterError("The settings declare no metric.")
    sources = Sources(context.configuration, datahub, lambda: context.names)
    for each in declared:
        try:
            yield _of_metric(sources.metric(each), context.now)
        except HeadwaterError as error:
            yield Backtest.impossible(f"metric {each.name}", str(error))


def _of_metric(metric: Metric, now: datetime) -> Backtest:
    judged, episodes = list[datetime](), list[Episode]()
    for series in metric.read():
        local, readings = metric.local_to(series), begun(series.readings, now)
        progress = advance(None, local.timing.closed(readings, now, usual_step(readings)), local.detector)
        judged += (point.at for point in progress.points if point.expected is not None)
        episodes += progress.episodes
    if not judged:
        raise HeadwaterError("It has too few readings for the detector to judge any.")
    # A segment that moves while another's card is open joins that card.
    cards, open_until = 0, None
    for episode in sorted(episodes, key=lambda episode: episode.alerted_at):
        cards += open_until is None or episode.alerted_at >= open_until
        open_until = max(episode.ended_at or now, open_until or episode.alerted_at)
    note = f"{count(len(judged), 'reading')} judged. `headwater anomalies` lists the episodes."
    return Backtest(f"metric {metric.name}", (min(judged), max(judged)), cards, note)


def health(context: BacktestContext) -> Iterator[Backtest]:
    """Plays the loads, row counts and test results of the last month through the watch, round by round."""
    configuration, now = context.configuration, seconds(context.now)
    watched, options = watched_tables(configuration, context.names), health_options(configuration)
    if not (watched.tables and options.checks):
        raise HeadwaterError("No table in scope reaches a serving model, a dashboard or a metric.")
    if context.datahub:
        observed = signals.read_past(context.datahub, watched, now)
    else:
        observed = signals.in_files(context.files, watched, now)
    observed.sort(key=lambda each: each[1].reported)
    times = [one.reported for urn, one in observed if urn in watched.tables]
    start = (
        max(times[0] + WEEK, times[-1] - 30 * DAY, *times[-_MOST_REPLAYED - 1 : -_MOST_REPLAYED])
        if times
        else now
    )
    if not times or start >= times[-1]:
        raise HeadwaterError("Loads, row counts and test results have been reported for less than a week.")
    every = max(round(60 * configuration.settings.schedule.lineage_minutes), 600)
    monitor = Monitor(watched, watched.tables, options)
    told = [one for _, one in replay_health(monitor, observed, range(start, times[-1] + every, every))]
    kinds = Counter(one.kind for one in told if isinstance(one, Fault))
    notes = [
        f"Of {count(len(watched.tables), 'watched table')}, {len(monitor.outlooks):,} have a signal.",
        "".join(f"{number:,} for {kind}. " for kind, number in kinds.most_common()).strip(),
        f"{count(len(told) - kinds.total(), 'notice')} of a stopped ingestion." * (len(told) > kinds.total()),
    ]
    yield Backtest("health", (moment(start), moment(times[-1])), kinds.total(), " ".join(filter(None, notes)))


def policy(context: BacktestContext) -> Iterator[Backtest]:
    """Counts what the first sweep would post, which is one summary of the paths that are there already."""
    if not (rules := context.configuration.policy(context.proposed_packs)).uses:
        raise HeadwaterError("No pack is set, and no restricted attribute is tagged.")
    found = find_exposures(context.names.graph, rules)
    summary = Finding("", "", Severity.LOW, context.now, ExposureFacts(is_summary=True))
    paths = found.reaching
    cards, digested = context.cards([assess_exposures(summary, paths, context.catalog)] if paths else [])
    notes = [
        f"At the first sweep{', if you turn on the proposed packs' if context.proposed_packs else ''}:",
        f"{count(len(paths), 'path')} from restricted attributes to",
        f"{count(len(found.models), 'serving model')}, with {count(len(found.blind_spots), 'blind spot')}.",
        _digest(digested),
    ]
    yield Backtest("policy", None, cards, " ".join(filter(None, notes)))


def leakage(context: BacktestContext) -> Iterator[Backtest]:
    """Counts what the first sweep would post, which is only the audits that find a leak."""
    auditor = Auditor(context.names.graph, context.configuration.leakage, variants)
    if not auditor.is_in_use:
        raise HeadwaterError("No table is tagged post_outcome, or listed under [leakage].")
    audits, alike = [auditor.audit(model) for model in serving_or_newest(context.catalog)], defaultdict(list)
    for audit in (audit for audit in audits if audit.standing.gate is GateVerdict.BLOCKED):
        alike[audit.signature].append(audit)
    cards, digested = context.cards(
        assess_audit(same, context.catalog, context.now) for same in alike.values()
    )
    undecided = sum(audit.standing.gate is GateVerdict.COULD_NOT_TELL for audit in audits)
    scenarios = list(context.configuration.settings.leakage.scenarios)
    notes = [
        f"At the first sweep: of {count(len(audits), 'model')}, a leak in {sum(map(len, alike.values())):,}",
        f"and no verdict on {undecided:,}.",
        _digest(digested),
        f"The features of {listed(scenarios)} were not rebuilt." if scenarios else "",
    ]
    yield Backtest("leakage", None, cards, " ".join(filter(None, notes)))


def without_a_past(_: BacktestContext) -> Iterator[Backtest]:
    yield Backtest.impossible(
        "clone", "Edits to seeds, macros and Python models are followed from the first sweep on."
    )
    yield Backtest.impossible("restatements", "A metric's source keeps no record of its earlier values.")
    yield Backtest.impossible("proxies", "It measures each new version of a model on the data of that day.")
    yield Backtest.impossible("recall", "It follows the recalls that people start.")


def _digest(findings: int) -> str:
    return f"{count(findings, 'finding')} would go to the digest instead." if findings else ""


# Each yields its results, or raises HeadwaterError with the reason why its watch cannot be replayed.
BACKTESTS: list[Callable[[BacktestContext], Iterable[Backtest]]] = [
    changes,
    metrics,
    health,
    policy,
    leakage,
    without_a_past,
]


def backtest(context: BacktestContext) -> list[Backtest]:
    results: list[Backtest] = []
    for replay_watch in BACKTESTS:
        try:
            with working(f"Replaying {replay_watch.__name__}"):
                results += replay_watch(context)
        except HeadwaterError as error:
            results.append(Backtest.impossible(replay_watch.__name__, str(error)))
    return results
