"""A metric's episode as a candidate incident, with the changes that could have caused it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from analysis.anomalies import Episode
from analysis.assess.writes import plan_writes, reach_sentence
from analysis.assets import Ref, Stop
from analysis.errors import HeadwaterError
from analysis.findings import EpisodeFacts, Finding, Severity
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


def episode_key(metric: str, episode: Episode) -> str:
    return f"episode:{episode.alerted_at.isoformat()}:{metric}"


def assess_episode(
    metric: str, unit: str, asset: str, episode: Episode, step: timedelta, around: Surroundings, now: datetime
) -> Finding:
    since = episode.alerted_at - timedelta(days=around.options.suspect_days)
    facts = EpisodeFacts(
        metric, unit, asset, episode, Window(since, episode.alerted_at + step), Ref("", asset)
    )
    moved = "fell" if episode.value < episode.expected else "rose"
    title = f"{metric} {moved} to {amount(episode.value, unit)}, expected {amount(episode.expected, unit)}"
    return reassess_episode(
        Finding(episode_key(metric, episode), title, Severity.HIGH, now, facts), facts, around
    )


def reassess_episode(finding: Finding, facts: EpisodeFacts, around: Surroundings) -> Finding:
    """Place it in the catalog as that now stands. A cause is often ingested after its effect was read."""
    graph = around.names.graph
    try:
        target = around.names.one(facts.declared_asset)
    except HeadwaterError as error:
        unplaced = replace(facts, asset=Ref("", facts.declared_asset), column=None, impact=Impact())
        return replace(
            finding, facts=replace(unplaced, unknown=shortened(" ".join(str(error).split()), 300)), plan=()
        )
    catalog, columns = graph.catalog, target.columns
    suspects = rank(
        graph, [Stop(target.urn, target.column or "")], around.history, facts.window, around.options
    )
    facts = replace(
        facts,
        asset=catalog.ref(target.urn),
        column=target.column,
        suspects=tuple(suspects[:KEPT]),
        suspects_total=len(suspects),
        impact=summarise(catalog, reach(graph, target.urn, columns)),
        owners=tuple(catalog.name(owner) for owner in catalog.owners(target.urn)),
        unknown=f"The last sweep failed, so a change may be missing. {around.sweep_error}"
        if around.sweep_error
        else "",
    )
    episode = facts.episode
    lines = [
        f"{finding.title}, at the reading of {episode.alerted_at.isoformat()} (z = {episode.z:.1f}).",
        reach_sentence(facts.impact),
    ]
    return replace(
        finding, facts=facts, plan=plan_writes(catalog, finding, target.urn, columns, "OPERATIONAL", lines)
    )
