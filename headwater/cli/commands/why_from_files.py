"""Answers `why` from metadata files, taking each one's difference from those before it for a sweep."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from itertools import pairwise
from math import fsum

from analysis.catalog.assets import PathStep
from analysis.catalog.catalog import Catalog
from analysis.changes.clues import clue
from analysis.changes.diff import diff
from analysis.clone.nodes import ONLY_IN_THE_BOT
from analysis.errors import HeadwaterError
from analysis.evidence.precedent import PastChange, Precedent
from analysis.graph.names import Names
from analysis.incidents.assess import metric_of
from analysis.incidents.suspects import SuspectWindow
from analysis.incidents.why import FindOrigin, Inquiry, Why, with_proof, with_unseen_edits
from analysis.measuring import MetricMove, NotMeasuredError, Proof
from analysis.measuring.edits import SqlEdit, sql_edits
from analysis.measuring.verdicts import is_explained
from analysis.metrics import Point
from analysis.metrics.facts import Move, WatchedSeries, move_name
from analysis.metrics.metric import Metric
from analysis.wording import count, percent_change
from headwater.cli.commands.catalogs import CatalogSource
from headwater.cli.commands.health import faults_in_files
from headwater.cli.commands.output import working
from headwater.configuration import Configuration
from headwater.settings.dbt import ImportedMetric

_LARGEST = 5
_NO_EPISODE = "has had no episode"


@dataclass
class _History:
    changes: list[PastChange] = field(default_factory=list)
    edits: list[SqlEdit] = field(default_factory=list)


@dataclass(frozen=True)
class _Latest:
    """The episodes of a metric's latest move, the largest first, with each series' readings."""

    moves: list[Move]
    points: dict[str, tuple[Point, ...]]

    @property
    def period(self) -> SuspectWindow | None:
        """The readings with which the move began."""
        first = min(self.moves, key=lambda move: move.onset, default=None)
        return SuspectWindow(first.onset, first.episode.alerted_at + first.metric.step) if first else None


def inquire(
    source: CatalogSource, names: Names, subject: str, now: datetime, url: str | None, names_segments: bool
) -> Why:
    configuration, states = source.configuration, source.states
    find_origin = configuration.authorship().finder(states[-1])
    history = _history(states, find_origin, now)
    precedent = Precedent(states[-1], history.changes, now, configuration.evidence)
    declared = next(
        (m for m in configuration.settings.metrics if m.name.casefold() == subject.casefold()), None
    )
    if isinstance(declared, ImportedMetric) and declared.problem:
        raise HeadwaterError(f"{declared.name} cannot be read. {declared.problem}")
    target = names.one(declared.asset if declared else subject)
    if url and not declared:
        raise HeadwaterError(
            "--warehouse proves what moved a metric, and the settings declare none of that name."
        )
    metric = metric_of(declared.name, configuration.declared_metrics) if declared else None
    inputs = metric.inputs(names, target.urn) if metric else ()
    faults = faults_in_files(source, names, [target.urn, *(step.urn for step in inputs)], now)
    inquiry = Inquiry(names.graph, precedent, find_origin, timed=False, faults=faults)
    why = inquiry.of_asset(target, inputs)
    if declared:
        with working(f"Computing {declared.name}"):
            configuration = configuration.with_warehouse(url)
            latest = _latest(_metric(configuration, names, declared.name), now)
            if latest.period:
                why = inquiry.with_faults(
                    why, [PathStep(target.urn, target.column or ""), *inputs], latest.period
                )
            why = _of_metric(configuration, names, declared.name, latest, why, history, now, names_segments)
    return with_unseen_edits(why, states[-1], remedy=ONLY_IN_THE_BOT)


def _history(states: list[Catalog], find_origin: FindOrigin, now: datetime) -> _History:
    found = _History()
    for sweep, (before, after) in enumerate(pairwise(states)):
        changes = diff(before, after)
        found.edits += sql_edits(before, after, changes, str(sweep))
        # The file that first brings an asset is its baseline.
        for change in (change for change in changes if before.members(change.urn)):
            change_clue = clue(before, after, change, now)
            origin = find_origin(change_clue) if change_clue else None
            found.changes.append(PastChange(len(found.changes) + 1, str(sweep), now, change, origin))
    return found


def _of_metric(
    configuration: Configuration,
    names: Names,
    name: str,
    latest: _Latest,
    why: Why,
    history: _History,
    now: datetime,
    names_segments: bool,
) -> Why:
    """Explains the latest episode or, where a rebuild has left none, what the edits did to the past."""
    from analysis.measuring import moves
    from analysis.measuring.explaining import Explainer
    from headwater.measuring import metric_queries, open_warehouse, sensitive_columns

    settings = configuration.settings
    why = replace(why, moved=_in_words(latest.moves, name, names_segments), move=move_name(latest.moves))
    warehouse = open_warehouse(configuration)
    queries = (each for each in metric_queries(configuration, warehouse) if each.sql) if warehouse else ()
    query = next((each for each in queries if each.name == name), None)
    if not (warehouse and query and settings.warehouse):
        return why
    deploys, sensitive = (
        {past.id: past.deploy for past in history.changes},
        sensitive_columns(configuration, names.graph),
    )
    about = (query, why.suspects, deploys, history.edits, settings.warehouse.max_suspects)
    explainer = Explainer(names.graph.catalog, warehouse, sensitive, *about)
    episode = moves.of_episodes(latest.moves, latest.points)
    found = explainer.explain(episode)[0] if latest.moves else None
    if found and is_explained(found):
        return with_proof(why, found)
    try:
        restated = explainer.restated(now)
    except NotMeasuredError as error:
        return with_proof(why, found or Proof(reason=str(error)))
    of_past = explainer.explain(restated, looks_for_slices=False)[0]
    if not (of_past.jointly or any(revert.restores for _, revert in of_past.reverts)):
        return with_proof(why, found or of_past)
    difference = _restated_words(name, restated)
    # Only an episode that goes on, or that is larger, comes before what the edits did to the past.
    gaps = [fsum(abs(cell.expected - cell.actual) for cell in move.cells) for move in (episode, restated)]
    if found and (latest.moves[0].episode.ended_at is None or gaps[0] > gaps[1]):
        return with_proof(replace(why, moved=(*why.moved, f"Apart from that, {difference}")), found)
    return with_proof(replace(why, moved=(difference,), move="difference"), of_past)


def _metric(configuration: Configuration, names: Names, name: str) -> Metric:
    from headwater.clients import build_datahub
    from headwater.metrics import Sources

    sources = Sources(configuration, partial(build_datahub, configuration), lambda: names)
    return sources.metric(next(each for each in configuration.settings.metrics if each.name == name))


def _latest(metric: Metric, now: datetime) -> _Latest:
    from analysis.metrics.assess import overlap
    from analysis.metrics.buckets import usual_step
    from analysis.metrics.detector import advance

    found, points = [], {}
    for series in metric.read():
        local, step = metric.local_to(series), usual_step(series.readings)
        scored = advance(None, local.timing.closed(series.readings, now, step), local.detector)
        watched = WatchedSeries(series.name, metric.unit, metric.asset, local.timing.timezone, step)
        found += [Move(watched, episode) for episode in scored.episodes[-1:]]
        points[series.name] = scored.points
    if not found:
        return _Latest([], points)
    last = max(found, key=lambda move: (move.episode.ended_at or now, move.size))
    together = sorted((move for move in found if overlap(move.episode, last.episode)), key=lambda m: -m.size)
    return _Latest(together, points)


def _in_words(moves: list[Move], metric: str, names_segments: bool) -> tuple[str, ...]:
    lines = []
    for move in moves[:_LARGEST]:
        name = (
            move.metric.name if names_segments or move.metric.name == metric else f"One segment of {metric}"
        )
        episode = move.episode
        lines.append(
            f"{move.in_words(name)} (z = {episode.z:.1f}), at {episode.alerted_at:%Y-%m-%d %H:%M} UTC"
        )
    return tuple(lines) or (f"{metric} {_NO_EPISODE}",)


def _restated_words(metric: str, move: MetricMove) -> str:
    before, after = fsum(cell.expected for cell in move.cells), fsum(cell.actual for cell in move.cells)
    periods = count(len({cell.at for cell in move.cells}), "closed period")
    return f"{metric} differs from what the earlier SQL gives in {periods}: {percent_change(before, after)}"
