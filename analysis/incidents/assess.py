"""Makes findings of a reported incident and of an imported past, and ranks any candidate's suspects."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TypeVar

from analysis.catalog.assets import Ref
from analysis.changes.severity import DeclaredMetric
from analysis.clone.nodes import NOT_FOLLOWED, unseen_upstream
from analysis.errors import HeadwaterError
from analysis.evidence.precedent import PastChange
from analysis.findings import Severity, agent_in_words, is_agent
from analysis.findings.assessment import AssessmentContext, plan_writes, reach_sentence
from analysis.findings.finding import Finding
from analysis.findings.overview import Incident
from analysis.findings.plans import fingerprint
from analysis.graph.impact import MAX_LISTED, Impact, summarise
from analysis.graph.names import Target
from analysis.graph.reach import reach
from analysis.health.suspects import upstream_faults
from analysis.incidents.facts import Backlog, BacklogFacts, Candidate, ReportFacts
from analysis.incidents.suspects import SuspectWindow, rank
from analysis.measuring.verdicts import with_reverts
from analysis.wording import count, shortened

SomeCandidate = TypeVar("SomeCandidate", bound=Candidate)


def assess_report(
    target: Target, day: datetime | None, what: str, user_id: str, context: AssessmentContext
) -> Finding[ReportFacts]:
    """Makes a finding of someone's report. `day` is the start of the day that it began, or None for now."""
    catalog, now = context.graph.catalog, context.precedent.now
    window = suspect_window(day or now, min(day + timedelta(days=1), now) if day else now, context)
    asset = catalog.ref(target.urn)
    facts = ReportFacts(reporter=user_id, began=day or now, window=window, asset=asset, column=target.column)
    title = f"{'.'.join([asset.name, *target.columns])}: {shortened(what, 150) or 'an incident'}"
    key = f"report:{fingerprint([target.urn, target.column, (day or now).date(), what])}"
    return reassess_report(Finding(key, title, Severity.HIGH, now, facts), context)


def reassess_report(finding: Finding[ReportFacts], context: AssessmentContext) -> Finding[ReportFacts]:
    facts = finding.facts
    by_agent = is_agent(facts.reporter)
    how = f"Proposed by {agent_in_words(facts.reporter)}" if by_agent else "Reported in Slack"
    description = f"{finding.title}. {how}, as of {facts.began:%Y-%m-%d}."
    return place(finding, facts.asset.urn or facts.asset.name, facts.column, description, context)


def place(
    finding: Finding[SomeCandidate],
    name: str,
    column: str | None,
    description: str,
    context: AssessmentContext,
) -> Finding[SomeCandidate]:
    """Finds the candidate's asset, suspects and reach in the present catalog, and plans its writes.

    It is done again after each sweep, since a cause is often ingested after its effect was seen.
    """
    facts, graph, catalog = finding.facts, context.graph, context.graph.catalog
    try:
        target = context.names.one(name, column)
    except HeadwaterError as error:
        unknown = shortened(" ".join(str(error).split()), 300)
        unplaced = replace(facts, asset=Ref("", facts.asset.name), impact=Impact(), unknown=unknown)
        return replace(finding, facts=unplaced, plan=())
    metric = metric_of(facts.hints.series, context.metrics)
    inputs = metric.inputs(context.names, target.urn) if metric else ()
    facts = replace(facts, asset=catalog.ref(target.urn), column=target.column, inputs=inputs)
    suspects = rank(graph, facts.ends(graph), context.precedent, facts.window)
    faults = list(filter(facts.may_follow, context.faults))
    proof = facts.proof if facts.proof and facts.proof.subject == facts.fingerprint else None
    failed = f"The last sweep failed, so a change may be missing. {context.sweep_error}"
    unseen = () if suspects else unseen_upstream(catalog, target.urn, context.in_clone, NOT_FOLLOWED)
    facts = replace(
        facts,
        suspects=tuple(with_reverts(suspects, proof)[:MAX_LISTED]),
        proof=proof,
        suspects_total=len(suspects),
        faults=upstream_faults(graph, facts.ends(graph), faults, facts.started_at, facts.window.moved_at),
        impact=summarise(catalog, reach(graph, target.urn, target.columns)),
        owners=tuple(catalog.name(owner) for owner in catalog.owners(target.urn)),
        unknown=failed if context.sweep_error else "".join(unseen).replace("`", ""),
    )
    lines = [description, reach_sentence(facts.impact)]
    plan = plan_writes(catalog, finding, target.urn, target.columns, facts.incident_type, lines)
    return replace(finding, facts=facts, plan=plan)


def metric_of(series: str, metrics: Sequence[DeclaredMetric]) -> DeclaredMetric | None:
    """Finds the metric that a series belongs to, such as "Sales" for "Sales: net (EU)"."""
    found = (m for m in metrics if series == m.name or series.startswith((f"{m.name} (", f"{m.name}: ")))
    return max(found, key=lambda metric: len(metric.name), default=None)


def suspect_window(began: datetime, moved_at: datetime, context: AssessmentContext) -> SuspectWindow:
    return SuspectWindow(began - timedelta(days=context.precedent.options.suspect_days), moved_at)


def assess_backlog(
    backlog: Backlog, changes: Sequence[PastChange], incidents: Sequence[Incident], now: datetime
) -> Finding[BacklogFacts] | None:
    """Makes one finding of a team's past, or None if all of it is on record.

    It keeps the rows that are on record, in case their own card is taken back.
    """
    known = {past.identity for past in changes if not past.is_pending}
    repeats = sum((old.change.urn, old.change.kind, old.at.date()) in known for old in backlog.changes)
    with_cause = {(old.asset, old.started_at.date()) for old in incidents if old.cause_id}
    any_cause = {(old.asset, old.started_at.date()) for old in incidents}
    repeats += sum(
        (old.asset, old.at.date()) in (any_cause if old.cause is None else with_cause)
        for old in backlog.incidents
    )
    if repeats == len(backlog.changes) + len(backlog.incidents):
        return None
    remarks = [f"On record already, and counted once: {repeats:,} of these."] if repeats else []
    sizes = f"{count(len(backlog.changes), 'past change')} and {count(len(backlog.incidents), 'incident')}"
    facts = BacklogFacts(replace(backlog, remarks=(*backlog.remarks, *remarks)))
    key = f"backlog:{fingerprint([now, backlog])}"
    return Finding(key, f"{sizes}, from {backlog.source}", Severity.LOW, now, facts)
