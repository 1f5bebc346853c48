"""Makes a finding of a table's fault. Its severity comes from what the table reaches."""

from collections.abc import Sequence
from dataclasses import replace

from analysis.findings import Severity, State
from analysis.findings.assessment import AssessmentContext
from analysis.findings.finding import Case, Finding
from analysis.graph.impact import MAX_LISTED, Audience
from analysis.graph.reach import reach
from analysis.health import CheckKind, Fault, moment, seconds, words
from analysis.health.facts import FACTS, Follower, HealthFacts, Record
from analysis.health.history import Verdicts
from analysis.incidents.assess import place, suspect_window
from analysis.metrics import Feedback

_MARGIN = 1.25


def finding_key(fault_key: str) -> str:
    return f"health:{fault_key}"


def assess_fault(fault: Fault, record: Record, context: AssessmentContext) -> Finding[HealthFacts]:
    """Makes a finding that `follow` and `reassess` have yet to fill in."""
    window = suspect_window(moment(fault.began), moment(max(fault.began, fault.deadline)), context)
    asset = context.graph.catalog.ref(fault.urn)
    facts = FACTS[fault.kind](fault=fault, window=window, asset=asset, record=record)
    return Finding(finding_key(fault.key), "", Severity.MEDIUM, context.precedent.now, facts)


def follow(
    facts: HealthFacts, fault: Fault, followers: Sequence[Fault], context: AssessmentContext
) -> HealthFacts:
    """Brings the fault up to date, with each table that has had one because of it."""
    catalog, tables = context.graph.catalog, dict[str, dict[CheckKind, Fault]]()
    for follower in followers:
        tables.setdefault(follower.urn, {}).setdefault(follower.kind, follower)
    listed = (
        Follower(catalog.ref(one.urn), _said(one), one.key, one.kind)
        for kinds in list(tables.values())[:MAX_LISTED]
        for one in kinds.values()
    )
    names = words.test_names(fault.tests[:MAX_LISTED], catalog)
    return replace(facts, fault=fault, tests=names, followers=tuple(listed), followers_total=len(tables))


def reassess(finding: Finding[HealthFacts], context: AssessmentContext) -> Finding[HealthFacts]:
    fault, catalog = finding.facts.fault, context.graph.catalog
    titled = replace(finding, title=words.title(fault, catalog.name(fault.urn)))
    description = f"{words.in_full(fault, catalog)}."
    placed = place(titled, fault.urn, None, description, context)
    facts = replace(placed.facts, metrics=_metrics_below(fault.urn, context))
    rated = replace(placed, severity=_severity(facts, context), facts=facts)
    # The incident that it would file has its severity as priority.
    return rated if rated.severity is placed.severity else place(rated, fault.urn, None, description, context)


def record_of(fault: Fault, earlier: Sequence[Case[HealthFacts]]) -> Record:
    states = [case.state for case in earlier if case.facts.fault.kind is fault.kind]
    confirmed = sum(state in (State.CONFIRMED, State.RESOLVED) for state in states)
    return Record(confirmed, sum(state in (State.EXPECTED, State.FALSE_ALARM) for state in states))


def verdicts_by_table(cases: Sequence[Case[HealthFacts]]) -> dict[str, Verdicts]:
    """Gathers what the standing decisions teach. Taking one back takes its lesson back too."""
    found: dict[str, Verdicts] = {}
    for case in cases:
        fault, decision = case.facts.fault, case.decisions[-1]
        was = found.get(fault.urn, Verdicts())
        if fault.rows and decision.verdict:
            given = Feedback(moment(fault.rows.scored_at), decision.verdict, decision.at)
            found[fault.urn] = replace(was, volume=(*was.volume, given))
        elif fault.kind is CheckKind.FRESHNESS and case.state is State.FALSE_ALARM:
            delay = int(_MARGIN * ((fault.ended or seconds(decision.at)) - fault.began))
            found[fault.urn] = replace(was, tolerated=max(was.tolerated, delay))
        elif case.state is State.FALSE_ALARM:
            found[fault.urn] = replace(was, harmless=(*was.harmless, fault.key))
    return found


def _said(fault: Fault) -> str:
    if fault.rows:
        return words.size(fault.rows).removeprefix("was ")
    return "late" if fault.kind is CheckKind.FRESHNESS else "failing tests"


def _metrics_below(urn: str, context: AssessmentContext) -> tuple[str, ...]:
    graph = context.graph
    index = context.reliance.metrics_in(graph)
    hits = index.reached(reach(graph, urn)) if urn in graph and not index.is_empty else []
    return tuple(hit.name for hit in hits)


def _severity(facts: HealthFacts, context: AssessmentContext) -> Severity:
    if facts.metrics or facts.impact.hits(Audience.SERVING, Audience.MAYBE_SERVING):
        return Severity.HIGH
    boards = next((group for group in facts.impact.groups if group.audience is Audience.DASHBOARD), None)
    views = [context.usage.get(hit.asset.urn) for hit in facts.impact.hits(Audience.DASHBOARD)]
    is_unviewed = boards and boards.total == len(views) and all(usage and not usage.uses for usage in views)
    return Severity.LOW if is_unviewed else Severity.MEDIUM
