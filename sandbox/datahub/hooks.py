"""The aspects that the server writes by itself, some time after the write that causes them."""

from collections.abc import Iterator
from typing import Any

from analysis.catalog import urns
from connectors.datahub import schemas
from sandbox.datahub.store import ChangeLogEntry, Transaction
from sandbox.datahub.writes import SYSTEM_ACTOR, Write


def siblings(change: ChangeLogEntry, stored: Transaction) -> Iterator[Write]:
    """Pair a warehouse table with its one dbt upstream, and a dbt source with its one warehouse upstream."""
    if urns.entity_type(change.urn) != "dataset" or change.aspect not in ("upstreamLineage", "subTypes"):
        return
    upstreams = [edge["dataset"] for edge in stored.value(change.urn, "upstreamLineage").get("upstreams", ())]
    on_dbt = _is_dbt(change.urn)
    kinds = stored.value(change.urn, "subTypes").get("typeNames", ())
    across = [upstream for upstream in upstreams if _is_dbt(upstream) != on_dbt]
    if len(across) != 1 or (on_dbt and "source" not in map(str.lower, kinds)):
        return
    for urn, twin in ((change.urn, across[0]), (across[0], change.urn)):
        known = stored.value(urn, "siblings").get("siblings", [])
        if twin not in known:
            yield Write(
                SYSTEM_ACTOR, urn, "siblings", value={"siblings": [*known, twin], "primary": _is_dbt(urn)}
            )


def incident_summaries(change: ChangeLogEntry, stored: Transaction) -> Iterator[Write]:
    """List an incident on the assets it names, and take it off the ones it no longer names."""
    if urns.entity_type(change.urn) != "incident" or change.aspect not in ("incidentInfo", "status"):
        return
    incident = stored.value(change.urn, "incidentInfo")
    named = incident.get("entities", [])
    named_before = change.before.value.get("entities", []) if change.before else []
    removed = stored.value(change.urn, "status").get("removed")
    for asset in dict.fromkeys([*named, *named_before]):
        if "incidentsSummary" not in schemas.aspect_names(urns.entity_type(asset)):
            continue
        held = stored.value(asset, "incidentsSummary")
        summary = {
            name: [entry for entry in held.get(name, ()) if entry["urn"] != change.urn]
            for name in ("activeIncidentDetails", "resolvedIncidentDetails")
        }
        if asset in named and not removed:
            active = incident["status"]["state"] == "ACTIVE"
            summary["activeIncidentDetails" if active else "resolvedIncidentDetails"].append(
                _details(change.urn, incident, active)
            )
        if held or any(summary.values()):
            yield Write(SYSTEM_ACTOR, asset, "incidentsSummary", value=summary)


def _is_dbt(urn: str) -> bool:
    return urns.platform(urn) == "dbt"


def _details(urn: str, incident: dict[str, Any], active: bool) -> dict[str, Any]:
    details = {
        "urn": urn,
        "type": incident["customType"] if incident["type"] == "CUSTOM" else incident["type"],
        "createdAt": incident["created"]["time"],
    }
    if "priority" in incident:
        details["priority"] = incident["priority"]
    if not active:
        details["resolvedAt"] = incident["status"]["lastUpdated"]["time"]
    return details
