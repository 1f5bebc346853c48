"""One finding for each changed asset: its severity from what it reaches, then precedent, then governance."""

from collections.abc import Sequence
from dataclasses import astuple, replace

from analysis.catalog.catalog import Catalog
from analysis.catalog.models import versions
from analysis.catalog.serving import serving
from analysis.changes import Kind, governance
from analysis.changes.consequence import Consequence, consequence, of_old_removal
from analysis.changes.definition import sql_diff
from analysis.evidence import Evidence, Tier
from analysis.evidence.money import at_risk
from analysis.evidence.precedent import PastChange
from analysis.evidence.risk_pattern import pattern_writes
from analysis.evidence.tiers import resolve
from analysis.findings.context import AssessmentContext
from analysis.findings.delivery import Unsent
from analysis.findings.facts import ChangeFacts
from analysis.findings.finding import Finding
from analysis.findings.planning import plan_writes, reach_sentence
from analysis.findings.plans import fingerprint
from analysis.findings.severity import Severity
from analysis.findings.traits import belonging
from analysis.graph import Graph
from analysis.graph.impact import KEPT, Audience
from analysis.wording import count

NO_LONGER_IN_CATALOG = "is no longer in the catalog"
_ON_ONE_CARD = ":together"


def assess_changes(before: Graph, seen: Sequence[PastChange], around: AssessmentContext) -> Finding:
    """`seen` are the changes of one asset in one sweep."""
    after, urn, now = around.graph, seen[0].change.urn, seen[0].seen_at
    found = consequence(before, after, [past.change for past in seen])
    asset = (after if after.catalog.members(urn) else before).catalog.ref(urn)
    diff = sql_diff(before.catalog.sql(urn), after.catalog.sql(urn))
    was = belonging(before.catalog, before.catalog.twins(urn), found.changes)
    facts = ChangeFacts(
        asset, found.changes, Evidence(Tier.BASELINE), found.impact, sql_diff=diff, before=was
    )
    key = f"change:{fingerprint([now, [astuple(change) for change in found.changes]])}"
    return _judged(Finding(key, "", found.severity, now, facts), facts, found, seen, around)


def on_one_card(finding: Finding) -> Finding:
    """Marks a finding of a mass deletion or return, which shares a card whatever the settings say."""
    return replace(finding, key=finding.key + _ON_ONE_CARD)


def must_share_card(finding: Finding) -> bool:
    return finding.key.endswith(_ON_ONE_CARD)


def reassess_changes(
    finding: Finding, facts: ChangeFacts, around: AssessmentContext
) -> tuple[Finding | None, str]:
    """The finding as it stands now, and why it differs. None if nothing is left of it."""
    graph, urn = around.graph, facts.asset.urn
    on_asset = [past for past in around.precedent.changes if past.change.urn == urn]
    later = [past.change for past in on_asset if past.seen_at > finding.found_at]
    undone = [own for own in facts.changes if any(change.undoes(own) for change in later)]
    replaced = [own for own in facts.changes if any(change.supersedes(own) for change in later)]
    standing = [own for own in facts.changes if own not in (*undone, *replaced)]
    if not any(change.kind.moves_data for change in standing):
        return None, "the change was undone" if undone else "a later change has replaced it"
    if any(change.kind.breaks for change in standing):
        found = of_old_removal(standing, facts.impact, graph)
    elif graph.catalog.members(urn):
        found = consequence(graph, graph, standing)
    else:
        return None, f"{facts.asset.name} {NO_LONGER_IN_CATALOG}"
    seen = [past for past in on_asset if past.seen_at == finding.found_at]
    judged = _judged(finding, facts, found, seen, around)
    if undone or replaced:
        return judged, f"this no longer holds: {[*undone, *replaced][0].summary}"
    if judged.severity is not finding.severity:
        return judged, f"its severity went from {finding.severity} to {judged.severity}"
    same_reach = isinstance(judged.facts, ChangeFacts) and judged.facts.impact == facts.impact
    return judged, "its evidence has changed" if same_reach else "what it reaches or would write has changed"


def why_unposted(finding: Finding, catalog: Catalog) -> str:
    """Empty for a finding that deserves a card."""
    facts = finding.facts
    if not isinstance(facts, ChangeFacts):
        return ""
    urn = facts.asset.urn
    if not any(change.kind.moves_data for change in facts.changes):
        return Unsent.MOVES_NO_DATA
    if serving(catalog, urn).serving or facts.impact.hits(Audience.SERVING, Audience.MAYBE_SERVING):
        return ""
    if any(change.before == "serving" for change in facts.changes if change.kind is Kind.SERVING_CHANGED):
        return (
            Unsent.OTHER_VERSION_SERVES
            if any(serving(catalog, v).serving for v in versions(catalog, urn))
            else ""
        )
    if facts.lowered and finding.severity is Severity.LOW:
        return Unsent.RATED_LOW
    return "" if facts.impact.groups or finding.severity is not Severity.LOW else Unsent.REACHES_NOTHING


def _judged(
    finding: Finding,
    facts: ChangeFacts,
    found: Consequence,
    seen: Sequence[PastChange],
    around: AssessmentContext,
) -> Finding:
    catalog, precedent, urn = around.graph.catalog, around.precedent, facts.asset.urn
    own = [past for past in seen if past.change in found.changes]
    lead = next(past for past in own if past.change == found.changes[0])
    weighed = precedent.weigh(next((past for past in own if past.incident_at), lead))
    evidence = Evidence(Tier.PROVEN, rate=1, proof=found.proof) if found.proof else weighed
    resolved, lowered = resolve(found.severity, evidence)
    severity, raised = governance.adjust(resolved, found.changes, found.impact, catalog)
    reached = sorted(found.impact.hits(*Audience), key=lambda hit: hit.hops)
    baseline = around.baselines.find([urn, *(hit.asset.urn for hit in reached)], catalog)
    share = 1 if evidence.is_cause else evidence.rate
    facts = replace(
        facts,
        changes=found.changes,
        evidence=evidence,
        impact=found.impact,
        owners=tuple(map(catalog.name, catalog.owners(urn))) if catalog.members(urn) else facts.owners,
        origin=lead.origin,
        precedents=precedent.cite(evidence),
        provisional=found.severity,
        lowered=lowered if resolved is not found.severity else "",
        raised=raised,
        at_risk=at_risk(share * baseline.amount, baseline) if baseline else None,
    )
    return _planned(replace(finding, severity=severity), facts, catalog)


def _planned(finding: Finding, facts: ChangeFacts, catalog: Catalog) -> Finding:
    first, *rest = facts.changes
    title = first.summary + (f", and {count(len(rest), 'more change')}" if rest else "")
    titled = replace(finding, title=title, facts=facts)
    # A filter affects every column alike, so its tag belongs on the table.
    columns = [c.column for c in facts.changes if c.column and c.kind.moves_data and len(c.affected) == 1]
    lines = [
        "\n".join(f"- {change.summary}" for change in facts.changes[:KEPT]),
        reach_sentence(facts.impact),
    ]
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
