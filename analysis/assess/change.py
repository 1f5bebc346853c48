"""One finding for each changed asset, with its severity set by what the changes reach."""

from collections.abc import Sequence
from dataclasses import astuple, replace
from datetime import datetime

from analysis import urns
from analysis.assess.writes import plan_writes, reach_sentence
from analysis.assets import AssetType
from analysis.catalog import Catalog
from analysis.changes import Change, Kind, is_undone
from analysis.findings import ChangeFacts, Finding, Severity
from analysis.graph import Graph
from analysis.impact import KEPT, Audience, Impact, summarise
from analysis.plans import fingerprint
from analysis.precedent import EvidenceOptions, PastChange, weigh
from analysis.reach import reach
from analysis.serving import serving
from analysis.wording import count


def assess_changes(
    before: Graph,
    after: Graph,
    changes: Sequence[Change],
    history: Sequence[PastChange],
    now: datetime,
    options: EvidenceOptions,
) -> Finding:
    """`changes` are those of one asset in one sweep."""
    catalog, urn = after.catalog, changes[0].urn
    ordered = tuple(sorted(changes, key=lambda change: list(Kind).index(change.kind)))
    # What a removed column fed is recorded only in the catalog that still had it.
    graph = before if ordered[0].kind is Kind.COLUMN_REMOVED and urn in before else after
    impact = summarise(graph.catalog, reach(graph, urn, _columns(ordered)))
    facts = ChangeFacts(
        asset=catalog.ref(urn),
        changes=ordered,
        evidence=weigh(ordered[0], history, now, options),
        impact=impact,
        owners=tuple(catalog.name(owner) for owner in catalog.owners(urn)),
    )
    key = f"change:{fingerprint([now, [astuple(change) for change in ordered]])}"
    severity = _severity(ordered[0].kind, impact, bool(serving(catalog, urn).serving))
    return _planned(Finding(key, "", severity, now, facts), facts, catalog)


def reaches_nothing(finding: Finding, catalog: Catalog) -> bool:
    """A serving model or a dashboard is an end in itself; any other asset matters by what it feeds."""
    facts = finding.facts
    if not isinstance(facts, ChangeFacts) or facts.impact.groups:
        return False
    urn = facts.asset.urn
    return not (serving(catalog, urn).serving or urns.entity_type(urn) == AssetType.DASHBOARD)


def reassess_changes(finding: Finding, facts: ChangeFacts, catalog: Catalog) -> tuple[Finding | None, str]:
    """The finding as it stands in a later catalog, and why it differs. None if nothing is left of it."""
    if not catalog.members(facts.asset.urn):
        return None, f"{facts.asset.name} is no longer in the catalog"
    standing = tuple(change for change in facts.changes if not is_undone(change, catalog))
    if not standing:
        return None, "the change was undone"
    undone = [change.summary for change in facts.changes if change not in standing]
    note = f"this was undone: {undone[0]}" if undone else "what it would write to has changed in DataHub"
    return _planned(finding, replace(facts, changes=standing), catalog), note


def _columns(changes: Sequence[Change]) -> list[str]:
    """Empty when a change may touch every column."""
    return [change.column for change in changes if change.column] if all(c.column for c in changes) else []


def _severity(kind: Kind, impact: Impact, is_serving: bool) -> Severity:
    adds_only = kind in (Kind.COLUMN_ADDED, Kind.UPSTREAM_ADDED)
    if is_serving or impact.includes(Audience.SERVING, Audience.MAYBE_SERVING):
        return Severity.MEDIUM if adds_only else Severity.HIGH
    if impact.includes(Audience.DASHBOARD, Audience.CHART) and not adds_only:
        return Severity.MEDIUM
    return Severity.LOW


def _planned(finding: Finding, facts: ChangeFacts, catalog: Catalog) -> Finding:
    first, *rest = facts.changes
    title = first.summary + (f", and {count(len(rest), 'more change')}" if rest else "")
    titled = replace(finding, title=title, facts=facts)
    columns = [change.column for change in facts.changes if change.column]
    lines = [
        "\n".join(f"- {change.summary}" for change in facts.changes[:KEPT]),
        reach_sentence(facts.impact),
    ]
    kind = "DATA_SCHEMA" if first.column else "OPERATIONAL"
    return replace(titled, plan=plan_writes(catalog, titled, facts.asset.urn, columns, kind, lines))
