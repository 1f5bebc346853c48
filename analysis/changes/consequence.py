"""What one asset's changes reach, and the severity that follows from that, from a proof and from labels."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.catalog.models import known_inputs
from analysis.catalog.serving import may_serve, serving
from analysis.changes import Change, Kind
from analysis.findings import Severity
from analysis.graph import Graph
from analysis.graph.impact import Audience, Impact, as_of, summarise
from analysis.graph.reach import Reach, reach
from analysis.wording import listed, plain_words

_CRITICAL = re.compile(r"\b(critical|tier ?(1|one))\b")
_PERSONAL = re.compile(r"\b(pii|sensitive|personal data)\b")
_DENIED = re.compile(r"\b(no|non|not|free)\b")
_PERSONAL_NAME = re.compile(
    r"\b(e ?mail|phone|ssn|passport|iban|dob|birth ?date|date of birth|(first|last|full) ?name)\b"
)


class Consequence(NamedTuple):
    severity: Severity
    changes: tuple[Change, ...]  # Worst first.
    impact: Impact
    proof: str


def consequence(before: Graph, after: Graph, changes: Sequence[Change]) -> Consequence:
    """Works out what the changes reach. Those that act alike are walked together; the worst group leads."""
    alike: dict[tuple[bool, bool, bool], list[Change]] = {}
    for change in sorted(changes, key=lambda change: change.kind.rank):
        alike.setdefault((change.kind.breaks, change.kind.adds, change.kind.moves_data), []).append(change)
    parts = [_of_group(before, after, group) for group in alike.values()]
    parts.sort(key=lambda part: part[0].severity.rank)
    catalog = after.catalog if after.catalog.members(changes[0].urn) else before.catalog
    ordered = tuple(change for part, _ in parts for change in part.changes)
    reaches = [reached for _, reached in parts if reached]
    unread = [change.summary for change in ordered if change.unreadable]
    worst = parts[0][0]
    impact = summarise(catalog, *reaches, unread=unread) if parts[1:] or unread else worst.impact
    return Consequence(worst.severity, ordered, impact, worst.proof)


def of_old_removal(changes: Sequence[Change], reached: Impact, graph: Graph) -> Consequence:
    """Reassesses a removal. It has no edges left, but the models it reached may start or stop serving."""
    impact = as_of(reached, graph.catalog)
    proven = _proof([change for change in changes if change.kind.breaks], impact, graph)
    severity = Severity.CRITICAL if proven else _severity(changes[0], impact, graph.catalog)
    return Consequence(severity, tuple(changes), impact, proven)


def _of_group(before: Graph, after: Graph, group: Sequence[Change]) -> tuple[Consequence, Reach | None]:
    first = group[0]
    # What a removed column fed is recorded only in the catalog that still had it.
    graph = before if first.kind.breaks and first.urn in before else after
    columns = [name for change in group for name in change.affected] if all(c.affected for c in group) else []
    quiet = not first.kind.moves_data or first.urn not in graph
    reached = None if quiet else reach(graph, first.urn, columns)
    impact = summarise(graph.catalog, reached) if reached else Impact()
    proven = _proof(group, impact, after) if first.kind.breaks else ""
    severity = Severity.CRITICAL if proven else _severity(first, impact, graph.catalog)
    return Consequence(severity, tuple(group), impact, proven), reached


def _severity(change: Change, impact: Impact, catalog: Catalog) -> Severity:
    if not change.kind.moves_data or urns.entity_type(change.urn) == AssetType.CHART:
        return Severity.LOW
    models = impact.hits(Audience.SERVING, Audience.MAYBE_SERVING)
    is_removal = change.kind is Kind.ASSET_REMOVED  # Old versions that possibly serve are cleared away.
    serves = serving(catalog, change.urn).serving if is_removal else may_serve(catalog, change.urn)
    if change.kind is Kind.SERVING_CHANGED or serves or models:
        spared = not serves and all(hit.inputs_known and not hit.reads for hit in models)
        return Severity.MEDIUM if change.kind.adds or spared else Severity.HIGH
    seen_by_people = impact.hits(Audience.DASHBOARD, Audience.CHART)
    return Severity.MEDIUM if seen_by_people and not change.kind.adds else Severity.LOW


def _proof(removals: Sequence[Change], reached: Impact, graph: Graph) -> str:
    """Says how a serving model reads what is gone, or a column still made from it. Empty if none does.

    `reached` is what the removed things fed, and `graph` the catalog now: once every use is repaired,
    nothing is proven.
    """
    catalog, urn = graph.catalog, removals[0].urn
    readers = [hit for hit in reached.hits(Audience.SERVING) if hit.reads]
    if not all(change.affected for change in removals):
        still_read = urn in catalog.dangling or (urn not in catalog.assets and catalog.downstreams(urn))
        return _depends(readers[0].asset.name, readers[0].reads) if readers and still_read else ""
    removed = (name for change in removals for name in change.affected)
    gone = {name.casefold() for name in removed if not _survives(catalog, urn, name)}
    for hit in readers:
        for table, column in known_inputs(catalog, hit.asset.urn):
            if catalog.node(table) == catalog.node(urn):
                is_gone = column.casefold() in gone
            else:
                is_gone = (
                    column in hit.reads and bool(catalog.columns(table)) and not catalog.locate(table, column)
                )
            if is_gone:
                return f"The serving model {hit.asset.name} reads `{column}`, which is gone."
    # A column that is gone has a point in the graph only while an edge still names it.
    named = sorted(name for name in gone if urn in graph and graph.points(urn, name))
    still = summarise(catalog, reach(graph, urn, named), kept=1).hits(Audience.SERVING) if named else []
    return _depends(still[0].asset.name, still[0].reads) if still and still[0].reads else ""


def _survives(catalog: Catalog, urn: str, name: str) -> bool:
    """Tells whether the warehouse still has a column that its dbt source has stopped listing."""
    real = (asset for asset in catalog.members(urn) if urns.platform(asset.urn) != "dbt")
    return not catalog.sql(urn) and any(c.name.casefold() == name.casefold() for a in real for c in a.columns)


def _depends(model: str, columns: Sequence[str]) -> str:
    read = listed([f"`{column}`" for column in columns])
    return f"The serving model {model} reads {read}, which depends on what is gone."


def raise_for_labels(
    severity: Severity, changes: Sequence[Change], impact: Impact, catalog: Catalog
) -> tuple[Severity, str]:
    """Raises the severity by one level at most for tags and glossary terms, and returns the reason."""
    if severity is Severity.CRITICAL or not impact.groups:
        return severity, ""
    urn, higher = changes[0].urn, list(Severity)[severity.rank - 1]
    watched = (hit.asset.urn for hit in impact.hits(Audience.SERVING, Audience.DASHBOARD))
    for asset in (urn, *watched):
        if label := _matching(_CRITICAL, catalog.labels(asset).get("", ()), catalog):
            return higher, f"{catalog.name(asset)} is marked {label}"
    labels = catalog.labels(urn)
    # A filter or a join moves rows, not personal data, so only a column that is itself changed counts.
    columns = [change.column for change in changes if change.column and len(change.affected) == 1]
    for column in columns:
        if label := _matching(_PERSONAL, labels.get(column.casefold(), ()), catalog):
            return higher, f"`{column}` is marked {label}"
    if label := _matching(_PERSONAL, labels.get("", ()), catalog):
        return higher, f"{catalog.name(urn)} is marked {label}"
    guessed = [column for column in columns if _PERSONAL_NAME.search(plain_words(column))]
    if guessed and severity is Severity.LOW:
        return higher, f"`{guessed[0]}` may hold personal data (a guess from its name)"
    return severity, ""


def _matching(pattern: re.Pattern[str], labels: Iterable[str], catalog: Catalog) -> str:
    for label in sorted(labels):
        name = catalog.name(label)
        spellings = [plain_words(name), plain_words(urns.qualified_name(label))]
        if any(pattern.search(text) and not _DENIED.search(text) for text in spellings):
            return name
    return ""
