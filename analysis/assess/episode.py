"""A metric's episode as a candidate incident, with the changes that could have caused it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from analysis.anomalies import Episode
from analysis.assess.writes import plan_writes, reach_sentence
from analysis.assets import Ref, Stop
from analysis.buckets import Timing
from analysis.errors import HeadwaterError
from analysis.findings import EpisodeFacts, Finding, Severity, Watched
from analysis.impact import KEPT, Impact, summarise
from analysis.names import Names
from analysis.precedent import EvidenceOptions, PastChange
from analysis.reach import reach
from analysis.suspects import Window, rank
from analysis.wording import amount, shortened


@dataclass(frozen=True)
class Surroundings:
    """What is known around a metric at this moment."""

    names: Names
    history: Sequence[PastChange]
    options: EvidenceOptions
    sweep_error: str | None = None


def assess_episode(
    metric: Watched, episode: Episode, timing: Timing, around: Surroundings, now: datetime
) -> Finding:
    since = episode.alerted_at - timedelta(days=around.options.suspect_days)
    window = Window(since, timing.end(episode.alerted_at, metric.step))
    facts = EpisodeFacts(metric, episode, window, Ref("", metric.asset))
    key = f"episode:{episode.alerted_at.isoformat()}:{now.isoformat()}:{metric.name}"
    return reassess_episode(Finding(key, "", Severity.HIGH, now, facts), facts, around)


def reassess_episode(finding: Finding, facts: EpisodeFacts, around: Surroundings) -> Finding:
    """Place it in the catalog as that now stands. A cause is often ingested after its effect was read."""
    graph, episode = around.names.graph, facts.episode
    finding = replace(finding, title=_title(facts.metric, episode))
    try:
        target = around.names.one(facts.metric.asset)
    except HeadwaterError as error:
        unknown = shortened(" ".join(str(error).split()), 300)
        unplaced = replace(
            facts, asset=Ref("", facts.metric.asset), column=None, impact=Impact(), unknown=unknown
        )
        return replace(finding, facts=unplaced, plan=())
    catalog = graph.catalog
    suspects = rank(
        graph, [Stop(target.urn, target.column or "")], around.history, facts.window, around.options
    )
    failed = f"The last sweep failed, so a change may be missing. {around.sweep_error}"
    facts = replace(
        facts,
        asset=catalog.ref(target.urn),
        column=target.column,
        suspects=tuple(suspects[:KEPT]),
        suspects_total=len(suspects),
        impact=summarise(catalog, reach(graph, target.urn, target.columns)),
        owners=tuple(catalog.name(owner) for owner in catalog.owners(target.urn)),
        unknown=failed if around.sweep_error else "",
    )
    lines = [
        f"{finding.title}, at the reading of {episode.alerted_at.isoformat()} (z = {episode.z:.1f}).",
        reach_sentence(facts.impact),
    ]
    plan = plan_writes(catalog, finding, target.urn, target.columns, "OPERATIONAL", lines)
    return replace(finding, facts=facts, plan=plan)


def overlap(one: Episode, other: Episode) -> bool:
    """A restated reading can move an episode's start; it is still the one that was posted."""
    first, second = sorted((one, other), key=lambda episode: episode.alerted_at)
    return (
        first.ended_at is None or second.alerted_at < first.ended_at or second.alerted_at == first.alerted_at
    )


def _title(metric: Watched, episode: Episode) -> str:
    moved = "fell" if episode.value < episode.expected else "rose"
    mean = f" on average over {episode.span} readings" if episode.span > 1 else ""
    value, expected = amount(episode.value, metric.unit), amount(episode.expected, metric.unit)
    return f"{metric.name} {moved} to {value}{mean}, expected {expected}"
