"""Whether an asset can be trusted right now, and how a metric is doing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from analysis.catalog.assets import Ref
from analysis.findings import State
from analysis.findings.concerns import stands
from analysis.findings.finding import Case, of_kind
from analysis.graph.metric_reach import MetricIndex
from analysis.graph.metric_reads import reads_of
from analysis.graph.names import Target
from analysis.metrics import Episode
from analysis.metrics.facts import Course, EpisodeFacts
from analysis.restatements.facts import RestatementFacts
from analysis.status import Reason, Status, Trust, findings, gap, worst_first
from analysis.status.lineage import Upstream, in_use
from analysis.status.metrics import MetricStatus, SeriesState, SeriesStatus
from analysis.wording import count, listed
from ledger import outages
from ledger.features import episodes
from ledger.features import metrics as readings
from ledger.outages import Outage, OutageKind
from queries.query import PrivateError, Query, QueryContext
from queries.standing import Standing, WatchSettings

_CHARTED = 90
_OTHERS_INCIDENTS = "Incidents that were raised in DataHub and not through Headwater"
_UNSURE = {
    SeriesState.STALE: "has a stale reading",
    SeriesState.OUTSIDE_BAND: "is outside its band, with no episode open",
    SeriesState.WARMING_UP: "is warming up, and has no band yet",
}


@dataclass(frozen=True)
class StatusQuery(Query[Status]):
    target: Target
    settings: WatchSettings

    def answer(self, context: QueryContext) -> Status:
        catalog, target = context.catalog, self.target
        subject = replace(catalog.ref(target.urn), name=target.label(catalog))
        ends = in_use(catalog, target)
        status = _status(context, self.settings, subject, ends)
        if ends[0].urn == catalog.node(target.urn):
            return status
        versions = listed([catalog.name(end.urn) for end in ends])
        return replace(status, unchecked=(f"Versions other than {versions}", *status.unchecked))


@dataclass(frozen=True)
class MetricStatusQuery(Query[MetricStatus]):
    metric: str  # As the settings spell it.
    settings: WatchSettings
    names_segments: bool = True  # Not for a language model, since their names are cells.

    def answer(self, context: QueryContext) -> MetricStatus:
        records, now = context.records(), context.now
        setup = self.settings.metric(self.metric, context.names)
        with records.database.read() as connection:
            names = readings.series_of(connection, self.metric)
            stored = {name: readings.points(connection, name, now, _CHARTED) for name in names}
            lasting = episodes.lasting_until(connection, self.metric, now)
            is_unread = Outage(OutageKind.UNREADABLE, self.metric) in outages.standing(connection)
        if not records.viewer.may_see_metric(self.metric) or records.viewer.hidden(lasting):
            raise PrivateError
        cases = [case for case in lasting if case.state not in (State.EXPECTED, State.FALSE_ALARM)]
        still_open = _open_episodes(cases)
        series = [
            SeriesStatus.of(name, setup.unit, setup.timing, points, still_open.get(name), now)
            for name, points in stored.items()
            if points
        ]
        series.sort(key=lambda one: (one.state.rank, -abs(one.latest.value), one.name))
        if not self.names_segments:
            unnamed = f"A segment of {self.metric}"
            series = [one if one.name == self.metric else replace(one, name=unnamed) for one in series]
        reasons = [findings.reason_of(case) for case in cases if case.facts.course is Course.ONGOING]
        reasons += [gap(f"{self.metric} could not be read at the last attempt")] * is_unread
        reasons += self._doubts(series)
        index = MetricIndex(context.names, [setup.declared])
        reasons += map(gap, index.blind_spots().values())
        ends = list(dict.fromkeys(_read_by(context, index)))
        status = _status(context, self.settings, Ref("", self.metric), ends, reasons)
        return MetricStatus(tuple(series), status)

    def _doubts(self, series: Sequence[SeriesStatus]) -> Iterator[Reason]:
        if not series:
            yield gap(f"{self.metric} has no reading yet")
        for state, said in _UNSURE.items():
            if number := sum(one.state is state for one in series):
                yield gap(f"{self.metric} {said}" + f", in {count(number, 'segment')}" * (len(series) > 1))


def _open_episodes(cases: Sequence[Case[EpisodeFacts]]) -> dict[str, Episode]:
    moves = (move for case in cases for move in case.facts.moves)
    return {move.metric.name: move.episode for move in moves if move.course is Course.ONGOING}


def _read_by(context: QueryContext, index: MetricIndex) -> Iterator[Target]:
    """Yields the columns that the metric reads, or the whole table where those are not known."""
    graph = context.names.graph
    for read in (read for read in reads_of(graph, index.placed[0]) if read.table in graph):
        is_known = read.columns and all(graph.points(read.table, name) for name in read.columns)
        columns = sorted(read.columns) if is_known and not read.open_because else [None]
        yield from (Target(read.table, name) for name in columns)


def _status(
    context: QueryContext,
    settings: WatchSettings,
    subject: Ref,
    ends: Sequence[Target],
    own: Sequence[Reason] = (),
) -> Status:
    upstream = Upstream(context.names.graph, ends)
    standing = Standing(context, settings, upstream.holds)
    found, checked, unchecked = list[Reason](), list[str](), list[str]()
    if standing.has_records:
        since = context.now - timedelta(days=context.records().context_loader.evidence.waiting_days)
        standing = replace(standing, quiet_since=since)
        found += findings.against(upstream, standing.cases, since)
        # A metric's own restatement counts even where its asset is not in the catalog.
        restated = of_kind(filter(stands, standing.cases), RestatementFacts)
        of_metric = (case for case in restated if not subject.urn and case.facts.metric == subject.name)
        found += (findings.reason_of(case) for case in of_metric if not case.facts.repaired_at)
    gaps = [*standing.mirror_gaps(), *standing.finding_gaps(), *upstream.gaps()]
    if upstream.tables and not settings.checks:
        gaps.append(gap("No table is watched, since health.checks is empty in the settings"))
    elif upstream.tables:
        health, stale = standing.health(set(upstream.tables))
        gaps += [*stale, *health.against(upstream)]
        passed, unchecked = health.coverage(upstream.tables)
        checked += [] if stale else passed
    of_models = _of_models(standing, upstream.models, checked, unchecked)
    reasons = _one_for_each_finding([*own, *of_models, *standing.holds(subject.urn), *found, *gaps])
    if standing.has_records and not any(one.finding_id or one.is_veiled for one in reasons):
        checked.insert(0, "No open finding, incident or recall reaches it")
    return Status(subject, reasons, tuple(checked), (*unchecked, _OTHERS_INCIDENTS))


def _of_models(
    standing: Standing, models: Sequence[str], checked: list[str], unchecked: list[str]
) -> list[Reason]:
    """Returns what counts against the models, and adds to what was checked and what was not."""
    reasons = (
        [one for one in standing.recalls(models).entries if one.trust is not Trust.YES] if models else []
    )
    for check in (standing.leaks(models), standing.restricted(models)) if models else ():
        unchecked += [
            *filter(None, [check.switched_off]),
            *(one.summary for one in check.outside),
            *check.unchecked,
        ]
        reasons += check.gaps
        for entry in check.entries:
            if entry.is_dismissed:
                unchecked.append(f"What a person has dismissed: {entry.summary}")
            elif entry.trust is Trust.YES:
                checked.append(entry.summary)
            else:
                reasons.append(entry)
    return reasons


def _one_for_each_finding(reasons: Sequence[Reason]) -> tuple[Reason, ...]:
    """Keeps each finding's worst reason, and of a gap that is found twice the first."""
    kept: dict[int | str, Reason] = {}
    for reason in worst_first(reasons):
        kept.setdefault(reason.finding_id or reason.summary, reason)
    return tuple(kept.values())
