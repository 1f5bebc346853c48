"""One finding for each changed asset, with its severity set by what the changes reach."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, replace
from datetime import datetime
from typing import NamedTuple

from analysis import urns
from analysis.assess.proof import proof
from analysis.assess.writes import plan_writes, reach_sentence
from analysis.assets import AssetType
from analysis.catalog import Catalog
from analysis.changes import Change, Kind
from analysis.changes.definition import sql_diff
from analysis.findings import ChangeFacts, Finding, Severity
from analysis.graph import Graph
from analysis.impact import KEPT, Audience, Impact, as_of, summarise
from analysis.models import versions
from analysis.origins import Origin
from analysis.plans import fingerprint
from analysis.precedent import Evidence, EvidenceOptions, PastChange, Tier, weigh
from analysis.reach import BlindSpot, Gap, Reach, reach
from analysis.serving import serving
from analysis.wording import count


class _Consequence(NamedTuple):
    """Of those changes to an asset that act alike."""

    severity: Severity
    changes: list[Change]
    reach: Reach
    proof: str


def assess_changes(
    before: Graph,
    after: Graph,
    changes: Sequence[Change],
    history: Sequence[PastChange],
    now: datetime,
    options: EvidenceOptions,
    origins: Mapping[Change, Origin | None] | None = None,
) -> Finding:
    """`changes` are those of one asset in one sweep. The worst of them leads."""
    urn = changes[0].urn
    catalog = after.catalog if after.catalog.members(urn) else before.catalog
    consequences = _consequences(before, after, changes)
    worst = consequences[0]
    facts = ChangeFacts(
        asset=catalog.ref(urn),
        changes=tuple(change for part in consequences for change in part.changes),
        evidence=Evidence(Tier.PROVEN, proof=worst.proof)
        if worst.proof
        else weigh(worst.changes[0], history, now, options),
        impact=summarise(catalog, _together(consequences)),
        owners=tuple(catalog.name(owner) for owner in catalog.owners(urn)),
        sql_diff=sql_diff(before.catalog.sql(urn), after.catalog.sql(urn)),
        origin=(origins or {}).get(worst.changes[0]),
    )
    key = f"change:{fingerprint([now, [astuple(change) for change in facts.changes]])}"
    return _planned(Finding(key, "", worst.severity, now, facts), facts, after.catalog)


def why_unposted(finding: Finding, catalog: Catalog) -> str:
    """Empty for a finding that deserves a card."""
    facts = finding.facts
    if not isinstance(facts, ChangeFacts):
        return ""
    kinds, urn = {change.kind for change in facts.changes if change.kind.moves_data}, facts.asset.urn
    if not kinds:
        return "it changes no data"
    if serving(catalog, urn).serving:
        return ""
    if any(change.before == "serving" for change in facts.changes if change.kind is Kind.SERVING_CHANGED):
        return (
            "another version serves"
            if any(serving(catalog, v).serving for v in versions(catalog, urn))
            else ""
        )
    return "" if facts.impact.groups or finding.severity is not Severity.LOW else "it reaches nothing"


def reassess_changes(
    finding: Finding,
    facts: ChangeFacts,
    graph: Graph,
    history: Sequence[PastChange],
    options: EvidenceOptions,
) -> tuple[Finding | None, str]:
    """The finding as it stands after a later sweep, and why it differs. None if nothing is left of it."""
    catalog, urn = graph.catalog, facts.asset.urn
    later = [past.change for past in history if past.seen_at > finding.found_at and past.change.urn == urn]
    undone = [own for own in facts.changes if any(change.undoes(own) for change in later)]
    replaced = [own for own in facts.changes if any(change.supersedes(own) for change in later)]
    standing = [own for own in facts.changes if own not in (*undone, *replaced)]
    if not any(change.kind.moves_data for change in standing):
        return None, "the change was undone" if undone else "a later change has replaced it"
    if removals := [change for change in standing if change.kind.breaks]:
        # What is gone has no edges left to walk, but the models that it reached may start or stop serving.
        facts = replace(facts, changes=tuple(standing), impact=as_of(facts.impact, catalog))
        if proven := proof(removals, facts.impact, graph):
            severity, facts = Severity.CRITICAL, replace(facts, evidence=Evidence(Tier.PROVEN, proof=proven))
        else:
            earlier = (past for past in history if past.seen_at < finding.found_at)
            severity = _severity(standing[0], facts.impact, catalog)
            facts = replace(facts, evidence=weigh(standing[0], earlier, finding.found_at, options))
    elif not catalog.members(urn):
        return None, f"{facts.asset.name} is no longer in the catalog"
    else:
        consequences = _consequences(graph, graph, standing)
        ordered = tuple(change for part in consequences for change in part.changes)
        facts = replace(facts, changes=ordered, impact=summarise(catalog, _together(consequences)))
        severity = consequences[0].severity
    if catalog.members(urn):
        facts = replace(facts, owners=tuple(catalog.name(owner) for owner in catalog.owners(urn)))
    past = [*undone, *replaced]
    note = (
        f"this no longer holds: {past[0].summary}" if past else "what it reaches or would write has changed"
    )
    return _planned(replace(finding, severity=severity), facts, catalog), note


def _consequences(before: Graph, after: Graph, changes: Sequence[Change]) -> list[_Consequence]:
    alike: dict[tuple[bool, bool, bool], list[Change]] = {}
    for change in sorted(changes, key=lambda change: list(Kind).index(change.kind)):
        alike.setdefault((change.kind.breaks, change.kind.adds, change.kind.moves_data), []).append(change)
    consequences = []
    for group in alike.values():
        first = group[0]
        # What a removed column fed is recorded only in the catalog that still had it.
        graph = before if first.kind.breaks and first.urn in before else after
        columns = (
            [name for change in group for name in change.affected] if all(c.affected for c in group) else []
        )
        quiet = not first.kind.moves_data or first.urn not in graph
        reached = Reach(first.urn, (), (), ()) if quiet else reach(graph, first.urn, columns)
        unread = tuple(BlindSpot(c.urn, Gap.UNREADABLE_SQL, c.summary) for c in group if c.unreadable)
        impact = summarise(graph.catalog, reached)
        proven = proof(group, impact, after) if first.kind.breaks else ""
        severity = Severity.CRITICAL if proven else _severity(first, impact, graph.catalog)
        consequences.append(
            _Consequence(severity, group, replace(reached, blind_spots=unread + reached.blind_spots), proven)
        )
    return sorted(consequences, key=lambda part: part.severity.rank)


def _together(consequences: Sequence[_Consequence]) -> Reach:
    reached = {item.urn: item for part in reversed(consequences) for item in part.reach.reached}
    blind = dict.fromkeys(spot for part in consequences for spot in part.reach.blind_spots)
    nearest = sorted(reached.values(), key=lambda item: (item.hops, item.urn))
    return replace(consequences[0].reach, reached=tuple(nearest), blind_spots=tuple(blind))


def _severity(change: Change, impact: Impact, catalog: Catalog) -> Severity:
    if not change.kind.moves_data or urns.entity_type(change.urn) == AssetType.CHART:
        return Severity.LOW
    models = impact.hits(Audience.SERVING, Audience.MAYBE_SERVING)
    if (
        change.kind is Kind.SERVING_CHANGED
        or (serving_itself := serving(catalog, change.urn).serving)
        or models
    ):
        spared = bool(models) and all(hit.inputs_known and not hit.reads for hit in models)
        return Severity.MEDIUM if change.kind.adds or (spared and not serving_itself) else Severity.HIGH
    seen_by_people = impact.hits(Audience.DASHBOARD, Audience.CHART)
    return Severity.MEDIUM if seen_by_people and not change.kind.adds else Severity.LOW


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
    kind = (
        "DATA_SCHEMA"
        if first.kind.startswith("column") and first.kind is not Kind.COLUMN_REWIRED
        else "OPERATIONAL"
    )
    urn = facts.asset.urn
    # A deleted table can carry nothing, so the first one that still reads it does.
    host = urn if catalog.members(urn) else next(iter(catalog.dangling.get(urn, ())), urn)
    return replace(titled, plan=plan_writes(catalog, titled, host, columns, kind, lines))
