"""A metric's episode as a candidate incident, with the changes that could have caused it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from analysis.anomalies import Episode
from analysis.assess.writes import plan_writes, reach_sentence
from analysis.assets import Ref
from analysis.catalog import Catalog
from analysis.findings import EpisodeFacts, Finding, Severity, Suspect
from analysis.graph import Graph
from analysis.impact import KEPT, Impact, summarise
from analysis.names import Target
from analysis.precedent import PastChange
from analysis.reach import reach
from analysis.wording import amount


@dataclass(frozen=True, slots=True)
class Subject:
    """The metric, and where it sits in the catalog. `target` is None if `asset` names nothing there."""

    metric: str
    unit: str
    asset: str
    target: Target | None


def episode_key(metric: str, episode: Episode) -> str:
    return f"episode:{episode.alerted_at.isoformat()}:{metric}"


def assess_episode(
    graph: Graph, subject: Subject, episode: Episode, recent: Sequence[PastChange], now: datetime
) -> Finding:
    catalog, target = graph.catalog, subject.target
    suspects = (
        sorted(_suspects(graph, target, recent), key=lambda s: (-s.seen_at.timestamp(), s.hops))
        if target
        else []
    )
    columns = [target.column] if target and target.column else []
    facts = EpisodeFacts(
        metric=subject.metric,
        unit=subject.unit,
        asset=catalog.ref(target.urn) if target else Ref("", subject.asset),
        column=target.column if target else None,
        episode=episode,
        suspects=tuple(suspects[:KEPT]),
        suspects_total=len(suspects),
        impact=summarise(catalog, reach(graph, target.urn, columns)) if target else Impact(),
        owners=tuple(catalog.name(owner) for owner in catalog.owners(target.urn)) if target else (),
    )
    moved = "fell" if episode.value < episode.expected else "rose"
    value, expected = amount(episode.value, subject.unit), amount(episode.expected, subject.unit)
    title = f"{subject.metric} {moved} to {value}, expected {expected}"
    return replan_episode(
        Finding(episode_key(subject.metric, episode), title, Severity.HIGH, now, facts), facts, catalog
    )


def replan_episode(finding: Finding, facts: EpisodeFacts, catalog: Catalog) -> Finding:
    episode = facts.episode
    lines = [
        f"{finding.title}, at the reading of {episode.alerted_at.isoformat()} (z = {episode.z:.1f}).",
        reach_sentence(facts.impact),
    ]
    columns = [facts.column] if facts.column else []
    return replace(
        finding, plan=plan_writes(catalog, finding, facts.asset.urn, columns, "OPERATIONAL", lines)
    )


def _suspects(graph: Graph, target: Target, recent: Sequence[PastChange]) -> Iterator[Suspect]:
    """A change that cannot reach the metric's asset is no suspect."""
    node = graph.catalog.node(target.urn)
    for past in recent:
        change = past.change
        if graph.catalog.node(change.urn) == node:
            yield Suspect(past.id, change, past.seen_at, 0)
        elif change.urn in graph:
            known = change.column and graph.points(change.urn, change.column)
            reached = reach(graph, change.urn, [change.column or ""] if known else []).reached
            yield from (
                Suspect(past.id, change, past.seen_at, item.hops) for item in reached if item.urn == node
            )
