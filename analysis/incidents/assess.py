"""A candidate incident, from a metric's episode or someone's report, with its suspects."""

from dataclasses import replace
from datetime import datetime, timedelta

from analysis.catalog.assets import Ref, Stop
from analysis.errors import HeadwaterError
from analysis.evidence.money import at_risk, is_money
from analysis.findings import agents
from analysis.findings.context import AssessmentContext
from analysis.findings.facts import EpisodeFacts, ReportFacts, Watched
from analysis.findings.finding import Finding
from analysis.findings.planning import plan_writes, reach_sentence
from analysis.findings.plans import fingerprint
from analysis.findings.severity import Severity
from analysis.graph.impact import KEPT, Impact, summarise
from analysis.graph.names import Target
from analysis.graph.reach import reach
from analysis.incidents.suspects import Window, rank
from analysis.metrics import Episode
from analysis.metrics.buckets import Timing
from analysis.wording import amount, shortened


def assess_episode(metric: Watched, episode: Episode, timing: Timing, around: AssessmentContext) -> Finding:
    now, window = (
        around.precedent.now,
        _window(episode.alerted_at, timing.end(episode.alerted_at, metric.step), around),
    )
    facts = EpisodeFacts(metric=metric, episode=episode, window=window, asset=Ref("", metric.asset))
    key = f"episode:{episode.alerted_at.isoformat()}:{now.isoformat()}:{metric.name}"
    return reassess_candidate(Finding(key, "", Severity.HIGH, now, facts), facts, around)


def assess_report(
    target: Target, day: datetime | None, what: str, user_id: str, around: AssessmentContext
) -> Finding:
    """`day` is the start of the day on which it began; None means now."""
    catalog, now = around.graph.catalog, around.precedent.now
    window = _window(day or now, min(day + timedelta(days=1), now) if day else now, around)
    asset = catalog.ref(target.urn)
    facts = ReportFacts(reporter=user_id, began=day or now, window=window, asset=asset, column=target.column)
    title = f"{'.'.join([asset.name, *target.columns])}: {shortened(what, 150) or 'an incident'}"
    key = f"report:{fingerprint([target.urn, target.column, (day or now).date(), what])}"
    return reassess_candidate(Finding(key, title, Severity.HIGH, now, facts), facts, around)


def reassess_candidate(
    finding: Finding, facts: EpisodeFacts | ReportFacts, around: AssessmentContext
) -> Finding:
    """Place it in the catalog as that now stands. A cause is often ingested after its effect was seen."""
    graph, catalog = around.graph, around.graph.catalog
    asked: tuple[str, str | None]
    if isinstance(facts, EpisodeFacts):
        finding, asked = (
            replace(finding, title=_title(facts.metric, facts.episode)),
            (facts.metric.asset, None),
        )
        said = f"{finding.title}, at the reading of {facts.began.isoformat()} (z = {facts.episode.z:.1f})."
    else:
        asked, who = (facts.asset.urn, facts.column), facts.reporter
        how = f"Proposed by {agents.in_words(who)}" if agents.is_agent(who) else "Reported in Slack"
        said = f"{finding.title}. {how}, as of {facts.began:%Y-%m-%d}."
    try:
        target = around.names.one(*(asked if asked[0] else (facts.asset.name, facts.column)))
    except HeadwaterError as error:
        unknown = shortened(" ".join(str(error).split()), 300)
        unplaced = replace(facts, asset=Ref("", facts.asset.name), impact=Impact(), unknown=unknown)
        return replace(finding, facts=unplaced, plan=())
    suspects = rank(graph, [Stop(target.urn, target.column or "")], around.precedent, facts.window)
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
    is_takings = isinstance(facts, EpisodeFacts) and facts.metric.is_whole and is_money(facts.metric.unit)
    if (
        isinstance(facts, EpisodeFacts)
        and is_takings
        and (baseline := around.baselines.find([target.urn], catalog))
    ):
        episode = facts.episode
        # Only a shortfall is money at risk, and only as the same share of the baseline.
        share = 1 - episode.value / episode.expected if episode.expected > max(episode.value, 0) else 0
        facts = replace(facts, at_risk=at_risk(share * baseline.amount, baseline) if share else None)
    plan = plan_writes(
        catalog, finding, target.urn, target.columns, "OPERATIONAL", [said, reach_sentence(facts.impact)]
    )
    return replace(finding, facts=facts, plan=plan)


def overlap(one: Episode, other: Episode) -> bool:
    """A restated reading can move an episode's start; it is still the one that was posted."""
    first, second = sorted((one, other), key=lambda episode: episode.alerted_at)
    return (
        first.ended_at is None or second.alerted_at < first.ended_at or second.alerted_at == first.alerted_at
    )


def _window(began: datetime, moved_at: datetime, around: AssessmentContext) -> Window:
    return Window(began - timedelta(days=around.precedent.options.suspect_days), moved_at)


def _title(metric: Watched, episode: Episode) -> str:
    moved = "fell" if episode.value < episode.expected else "rose"
    mean = f" on average over {episode.span} readings" if episode.span > 1 else ""
    value, expected = amount(episode.value, metric.unit), amount(episode.expected, metric.unit)
    return f"{metric.name} {moved} to {value}{mean}, expected {expected}"
