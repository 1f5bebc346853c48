"""One finding for each changed asset: its severity from what it reaches, then precedent, then its labels."""

from collections.abc import Sequence
from dataclasses import astuple, replace

from analysis.catalog.assets import Sql
from analysis.catalog.catalog import Catalog
from analysis.catalog.models import versions
from analysis.catalog.serving import may_serve, serving
from analysis.changes import Change, Kind
from analysis.changes.clues import sql_diff
from analysis.changes.consequence import Consequence, consequence, of_old_removal
from analysis.changes.facts import ChangeFacts
from analysis.changes.labels import raise_for_labels
from analysis.changes.net import restated_rows, row_of
from analysis.evidence import Evidence, Tier
from analysis.evidence.money import AtRisk, at_risk
from analysis.evidence.precedent import PastChange, Precedent
from analysis.evidence.risk_pattern import pattern_writes
from analysis.evidence.tiers import resolve
from analysis.findings import Severity
from analysis.findings.assessment import AssessmentContext, plan_writes, reach_sentence
from analysis.findings.delivery import Unsent
from analysis.findings.finding import Finding
from analysis.findings.plans import fingerprint
from analysis.findings.traits import belonging
from analysis.graph import Graph
from analysis.graph.impact import MAX_LISTED, Audience
from analysis.measuring import Measurement
from analysis.measuring.rating import is_complete, measured_money, measured_severity
from analysis.measuring.words import opening
from analysis.wording import count

NO_LONGER_IN_CATALOG = "is no longer in the catalog"


def assess_changes(
    before: Graph, seen: Sequence[PastChange], context: AssessmentContext, baseline: Sequence[Sql] = ()
) -> Finding[ChangeFacts]:
    """Makes a finding of one asset's changes. `baseline` is its last accepted SQL, if that is older."""
    after, urn, now = context.graph, seen[0].change.urn, seen[0].seen_at
    found = consequence(before, after, [past.change for past in seen], context.reliance)
    asset = (after if after.catalog.members(urn) else before).catalog.ref(urn)
    diff = sql_diff(baseline or before.catalog.sql(urn), after.catalog.sql(urn))
    was = belonging(before.catalog, before.catalog.twins(urn), found.changes)
    unweighed = Evidence(Tier.BASELINE)
    facts = ChangeFacts(asset, found.changes, unweighed, found.impact, sql_diff=diff, before=was)
    key = f"change:{fingerprint([now, [astuple(change) for change in found.changes]])}"
    return _judged(Finding(key, "", found.severity, now, facts), found, seen, context)


def reassess_changes(
    finding: Finding[ChangeFacts],
    changes: Sequence[Change],
    rows: Sequence[PastChange],
    context: AssessmentContext,
) -> Finding[ChangeFacts] | None:
    """Weighs its remaining `changes` again, given its `rows` of history. None if its asset is gone."""
    graph = context.graph
    if any(change.kind.breaks for change in changes):
        found = of_old_removal(changes, finding.facts.impact, graph, context.reliance)
    elif graph.catalog.members(finding.subject):
        found = consequence(graph, graph, changes, context.reliance)
    else:
        return None
    return _judged(finding, found, restated_rows(changes, rows), context)


def with_evidence_now(
    finding: Finding[ChangeFacts], rows: Sequence[PastChange], precedent: Precedent
) -> Finding[ChangeFacts]:
    """Updates only the evidence of a decided finding, once it is named as a cause or that is taken back."""
    blamed = next((row for row in rows if row.incident_at), None)
    if finding.facts.evidence.proof or bool(blamed) == finding.facts.evidence.is_cause:
        return finding
    evidence = precedent.weigh(blamed or row_of(finding.facts.changes[0], rows))
    counted = finding.facts.counted or finding.facts.evidence.precedents or (0,)
    facts = replace(finding.facts, evidence=evidence, precedents=precedent.cite(evidence), counted=counted)
    return replace(finding, facts=facts)


def why_unposted(finding: Finding[ChangeFacts], catalog: Catalog) -> str:
    """Returns the reason why the finding gets no card, or nothing if it deserves one."""
    facts, urn = finding.facts, finding.subject
    if not any(change.kind.moves_data for change in facts.changes):
        return Unsent.MOVES_NO_DATA
    if may_serve(catalog, urn) or facts.impact.hits(Audience.SERVING, Audience.MAYBE_SERVING):
        return ""
    if any(change.before == "serving" for change in facts.changes if change.kind is Kind.SERVING_CHANGED):
        other_serves = any(serving(catalog, version).serving for version in versions(catalog, urn))
        return Unsent.OTHER_VERSION_SERVES if other_serves else ""
    if facts.lowered and finding.severity is Severity.LOW:
        return Unsent.RATED_LOW
    return "" if facts.impact.groups or finding.severity is not Severity.LOW else Unsent.REACHES_NOTHING


def _judged(
    finding: Finding[ChangeFacts], found: Consequence, seen: Sequence[PastChange], context: AssessmentContext
) -> Finding[ChangeFacts]:
    facts = finding.facts
    catalog, precedent, urn = context.graph.catalog, context.precedent, facts.asset.urn
    lead = next(past for past in seen if past.change == found.changes[0])
    weighed = precedent.weigh(next((past for past in seen if past.incident_at), lead))
    evidence = Evidence(Tier.PROVEN, rate=1, proof=found.proof) if found.proof else weighed
    fingerprinted = replace(facts, changes=found.changes).fingerprint
    measured = facts.measured if facts.measured and facts.measured.subject == fingerprinted else None
    resolved, lowered = _resolved(found, evidence, measured)
    severity, raised = raise_for_labels(resolved, found.changes, found.impact, catalog)
    if measured and measured.is_harmless and resolved is Severity.LOW:
        severity, raised = resolved, ""
    reached = sorted(found.impact.hits(*Audience), key=lambda hit: hit.hops)
    baseline = context.baselines.find([urn, *(hit.asset.urn for hit in reached)], catalog)
    share = 1 if evidence.is_cause else evidence.rate
    assumed = at_risk(share * baseline.amount, baseline) if baseline else None
    facts = replace(
        facts,
        changes=found.changes,
        measured=measured,
        evidence=evidence,
        impact=found.impact,
        owners=tuple(map(catalog.name, catalog.owners(urn))) if catalog.members(urn) else facts.owners,
        origin=lead.origin,
        precedents=precedent.cite(evidence),
        provisional=found.severity,
        readers=tuple(sorted(found.readers, key=lambda reader: not reader.is_certain)[:MAX_LISTED]),
        readers_total=len(found.readers),
        metrics=found.rating.metrics,
        possible_metrics=found.rating.possible_metrics,
        hidden_metrics=0,
        by_usage=found.rating.reason,
        counted=(),
        lowered=lowered if resolved is not found.severity else "",
        raised=raised,
        at_risk=_money(measured, assumed),
    )
    return _planned(replace(finding, severity=severity), facts, catalog)


def _money(measured: Measurement | None, assumed: AtRisk | None) -> AtRisk | None:
    """Prefers the measured amount. The assumed one stands while some of what it reaches is unmeasured."""
    if measured is None:
        return assumed
    return measured_money(measured) or (None if is_complete(measured) else assumed)


def _resolved(found: Consequence, evidence: Evidence, measured: Measurement | None) -> tuple[Severity, str]:
    """Returns the severity, and the reason if precedent lowered it, which it never does to a measured one."""
    if measured and measured.table and not found.proof:
        return measured_severity(found.severity, measured, found.changes, found.impact), ""
    return resolve(found.severity, evidence)


def _planned(finding: Finding[ChangeFacts], facts: ChangeFacts, catalog: Catalog) -> Finding[ChangeFacts]:
    first, *rest = facts.changes
    title = first.summary + (f", and {count(len(rest), 'more change')}" if rest else "")
    titled = replace(finding, title=title, facts=facts)
    # A filter affects every column alike, so its tag belongs on the table.
    columns = [c.column for c in facts.changes if c.column and c.kind.moves_data and len(c.affected) == 1]
    bullets = "\n".join(f"- {change.summary}" for change in facts.changes[:MAX_LISTED])
    failing = "\n".join(f"{reader.summary}." for reader in facts.readers)
    # A metric's figures stay on the card, since its alerts may be private.
    figures = f"Measured: {opening(facts.measured)}" if facts.measured and facts.is_measured else ""
    lines = [bullets, failing, figures, reach_sentence(facts.impact)]
    if facts.origin and (commit := facts.origin.commit):
        lines.append(f"Commit {commit.sha[:12]} to {facts.origin.file}: {commit.subject}")
    in_schema = first.kind.startswith("column") and first.kind is not Kind.COLUMN_REWIRED
    urn = facts.asset.urn
    # A deleted table can carry nothing, so the first one that still reads it does.
    host = urn if catalog.members(urn) else next(iter(catalog.dangling.get(urn, ())), urn)
    plan = plan_writes(catalog, titled, host, columns, "DATA_SCHEMA" if in_schema else "OPERATIONAL", lines)
    if members := catalog.members(urn):
        plan += pattern_writes(catalog.ref(members[0].urn), facts.evidence)
    return replace(titled, plan=plan)
