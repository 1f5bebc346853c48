"""An audit's verdict as a finding. Approval files a leak, or records that a filed one is repaired."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.catalog.models import family
from analysis.findings import Severity
from analysis.findings.assessment import plan_writes
from analysis.findings.finding import Case, Finding
from analysis.findings.plans import (
    DefineProperty,
    PublishDocument,
    RaiseIncident,
    ResolveIncident,
    SetProperties,
    Step,
    fingerprint,
)
from analysis.graph.impact import MAX_LISTED
from analysis.leakage import words
from analysis.leakage.facts import LeakageFacts
from analysis.leakage.verdicts import Audit, CheckMethod, LeakageVerdict

PREFIX = "urn:li:structuredProperty:headwater.leakage."
TAG = ("urn:li:tag:headwater_leakage", "A person approved a finding that this can leak the target.")

_KIND = "Target leakage"
_PROPERTIES = {
    "verdict": ("string", "What the latest approved leakage audit found."),
    "model": ("string", "The URN of the model that was audited."),
    "approvedAt": ("number", "When a person approved it, in epoch milliseconds."),
}
_SEVERITIES = {
    LeakageVerdict.CONFIRMED: Severity.HIGH,
    LeakageVerdict.HIGH_CONFIDENCE: Severity.HIGH,
    LeakageVerdict.NEEDS_REVIEW: Severity.MEDIUM,
}


def assess_audit(
    audits: Sequence[Audit], catalog: Catalog, now: datetime, filed: Sequence[RaiseIncident] = ()
) -> Finding[LeakageFacts]:
    """Makes one finding of audits with the same verdict. `filed` are earlier versions' open incidents."""
    audit, *others = audits
    hosts = [check.table.urn for check in audit.checks if check.table and check.standing.is_suspect]
    hosts = list(dict.fromkeys(hosts))[:MAX_LISTED]
    facts = LeakageFacts(
        audit,
        tuple(other.model for other in others[:MAX_LISTED]),
        len(others),
        catalog.owner_names(*hosts[:1], audit.model.urn),
    )
    is_live = audit.standing is LeakageVerdict.CONFIRMED and any(other.serving for other in audits)
    severity = Severity.CRITICAL if is_live else _SEVERITIES.get(audit.standing, Severity.LOW)
    key = f"leakage:{now.isoformat()}:{audit.model.urn}"
    finding = Finding(key, words.headline(audit), severity, now, facts)
    steps: list[Step] = []
    for host in hosts:
        checks = [c for c in audit.checks if c.table and c.table.urn == host and c.standing.is_suspect]
        lines = [
            line for check in checks[:MAX_LISTED] for line in (words.plain(check), *words.technical(check))
        ]
        columns = [name for check in checks for name in check.features]
        steps += plan_writes(catalog, replace(finding, key=key + host), host, columns, _KIND, lines, TAG)
        steps += _verdict(catalog, host, checks[0].standing, audit)
    if audit.standing is LeakageVerdict.CLEAR_FOR_RELEASE:
        # A model that only leaves the column out has not repaired the table.
        of_whole_tables = (c for c in audit.checks if not c.features and c.route is not CheckMethod.LINEAGE)
        read = {check.table.urn for check in of_whole_tables if check.table}
        for incident in filed:
            if (host := catalog.node(incident.asset.urn)) in read:
                hosts.append(host)
                steps.append(ResolveIncident(incident.urn, incident.asset))
                steps += _verdict(catalog, host, audit.standing, audit)
    if steps or audit.standing.is_suspect:
        urn = f"urn:li:document:headwater-{fingerprint(key)[:32]}"
        title = f"Leakage audit of {audit.model.name}"[:250]
        steps.append(
            PublishDocument(urn, title, words.document(audit), (audit.model.urn, *hosts), "an audit document")
        )
    return replace(finding, plan=tuple(dict.fromkeys(steps)))


def open_incidents(approved: Sequence[Case], families: set[str], catalog: Catalog) -> list[RaiseIncident]:
    """Returns the incidents that were filed for these models' versions, and that no repair has resolved."""
    closed = {s.urn for case in approved for s in case.standing_steps if isinstance(s, ResolveIncident)}
    related = (case for case in approved if family(catalog, case.finding.subject) in families)
    return [incident for case in related for incident in case.open_incidents if incident.urn not in closed]


def _verdict(catalog: Catalog, table: str, standing: LeakageVerdict, audit: Audit) -> list[Step]:
    if not (members := catalog.members(table)):
        return []
    values = ((PREFIX + "verdict", standing.value), (PREFIX + "model", audit.model.urn))
    asset, asset_types = catalog.ref(members[0].urn), (AssetType.DATASET.value,)
    defined = [DefineProperty(PREFIX + name, *about, asset_types) for name, about in _PROPERTIES.items()]
    return [*defined, SetProperties(asset, values, PREFIX + "approvedAt", "the verdict")]
