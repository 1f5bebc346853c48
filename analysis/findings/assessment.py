"""What every kind of finding is assessed against, and its usual writes: an incident, a tag and a link."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.catalog.usage import Usage
from analysis.changes.severity import DeclaredMetric, Reliance
from analysis.evidence.money import Baselines
from analysis.evidence.precedent import Precedent
from analysis.findings.finding import Finding
from analysis.findings.plans import TAG, AddTag, DefineTag, LinkCard, RaiseIncident, Step, fingerprint
from analysis.graph import Graph
from analysis.graph.impact import Impact
from analysis.graph.names import Names
from analysis.health.suspects import KnownFault
from analysis.wording import count, listed, shortened

MAX_TAGGED_COLUMNS = 20

_INCIDENT_TYPES = ("FRESHNESS", "VOLUME", "FIELD", "SQL", "DATA_SCHEMA", "OPERATIONAL")
# Older servers take incidents on nothing else, and one bad target fails the write.
_TAKES_INCIDENTS = (AssetType.DATASET, AssetType.JOB, AssetType.CHART, AssetType.DASHBOARD)


@dataclass(frozen=True)
class AssessmentContext:
    """What is known around a finding at one moment."""

    names: Names
    precedent: Precedent
    baselines: Baselines = field(default_factory=lambda: Baselines({}, {}))
    sweep_error: str | None = None
    usage: Mapping[str, Usage] = field(default_factory=dict)  # By node.
    metrics: Sequence[DeclaredMetric] = ()
    in_clone: Sequence[str] = ()  # The dbt projects whose edits are being read from git.
    faults: Sequence[KnownFault] = ()  # The tables' recent ones.

    @property
    def graph(self) -> Graph:
        return self.names.graph

    @cached_property
    def reliance(self) -> Reliance:
        return Reliance.of(self.names, self.metrics, self.usage)


def plan_writes(
    catalog: Catalog,
    finding: Finding,
    urn: str,
    columns: Sequence[str],
    kind: str,
    lines: Sequence[str],
    tag: tuple[str, str] = (TAG, "A person approved a Headwater finding about this."),
) -> tuple[Step, ...]:
    """Plans the incident, link and tags, on the `columns` that exist or else the asset, if that exists."""
    members = catalog.members(urn)
    if not members:
        return ()
    asset = catalog.ref(members[0].urn)
    steps: list[Step] = []
    if host := _incident_host(catalog, asset.urn):
        incident = f"urn:li:incident:headwater-{fingerprint(finding.key)[:32]}"
        title, description = shortened(finding.title, 250), "\n\n".join(filter(None, lines))
        kind, custom = (kind, "") if kind in _INCIDENT_TYPES else ("CUSTOM", kind)
        priority = finding.severity.rank
        steps.append(RaiseIncident(incident, catalog.ref(host), kind, title, description, priority, custom))
    located = [found for name in dict.fromkeys(columns) if (found := catalog.locate(urn, name))]
    tags = [AddTag(catalog.ref(twin), tag[0], column.path) for twin, column in located[:MAX_TAGGED_COLUMNS]]
    # MLflow and others rewrite a model's tags at each ingestion, so a tag there would not last.
    if urns.entity_type(urn) in _TAKES_INCIDENTS:
        steps.append(DefineTag(*tag))
        steps += tags or [AddTag(asset, tag[0], None)]
    if urns.entity_type(urn) != AssetType.DEPLOYMENT:
        steps.append(LinkCard(asset, shortened(f"Headwater: {finding.title}", 250)))
    return tuple(steps)


def reach_sentence(impact: Impact) -> str:
    parts = []
    for group in impact.groups:
        names = listed([hit.asset.name for hit in group.hits], 5, group.total)
        parts.append(f"{count(group.total, group.audience)} ({names})")
    return f"Downstream: {'; '.join(parts)}." if parts else ""


def _incident_host(catalog: Catalog, urn: str) -> str | None:
    """The asset itself, or the nearest one upstream that can carry an incident."""
    level, seen = [urn], {urn}
    while level:
        for node in level:
            if urns.entity_type(node) in _TAKES_INCIDENTS and (members := catalog.members(node)):
                return members[0].urn
        level = sorted({up for node in level for up in catalog.upstreams(node)} - seen)
        seen.update(level)
    return None
