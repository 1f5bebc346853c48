"""Carries out one approved step: read, merge with what people wrote, write conditionally, read back."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from analysis import markdown, urns
from analysis.assets import Ref
from analysis.plans import (
    AddTag,
    DefineProperty,
    DefineTag,
    LinkCard,
    PublishDocument,
    RaiseIncident,
    ResolveIncident,
    RetractProperties,
    SetProperties,
    Step,
)
from connectors.datahub.client import ConflictError, DataHub, DataHubError, UnavailableError
from connectors.datahub.schemas import validate_aspect

Json = dict[str, Any]
_ATTEMPTS = 5


@dataclass(frozen=True)
class Approval:
    """What the decision adds to its plan. DataHub itself records only the token's user."""

    actor: str
    at: datetime
    signature: str
    card_url: Callable[[], str]
    priority: int | None = None

    @property
    def stamp(self) -> Json:
        return {"time": int(self.at.timestamp() * 1000), "actor": self.actor}


@dataclass(frozen=True)
class _Edit:
    urn: str
    aspect: str
    # Returns the value unchanged if it holds the edit already. That makes it the read-back check too.
    merge: Callable[[Json], Json]


def carry_out(
    datahub: DataHub, step: Step, approval: Approval, about_to_send: Callable[[Json | None, Json], None]
) -> Json:
    """Returns the aspect as read back. Safe to repeat: a step that has landed is not sent again."""
    edit = _edit(datahub, step, approval)
    sent = False
    for _ in range(_ATTEMPTS):
        stored = datahub.get(edit.urn, edit.aspect)[edit.aspect]
        wanted = edit.merge(deepcopy(stored.value or {}))
        if wanted == (stored.value or {}):
            return wanted
        if sent:
            raise DataHubError(
                f"DataHub accepted {edit.aspect} but does not return it; it may not support it."
            )
        validate_aspect(edit.urn, edit.aspect, wanted)
        about_to_send(stored.value, wanted)
        try:
            datahub.put(edit.urn, edit.aspect, wanted, stored.version)
            sent = True
        except ConflictError:
            continue
    raise UnavailableError(f"Someone else keeps changing {edit.aspect} in DataHub.")


def require_targets(datahub: DataHub, steps: Iterable[Step]) -> None:
    """Raises if an asset or column that the steps name has gone."""
    named = (step for step in steps if isinstance(step, RaiseIncident | AddTag | LinkCard | SetProperties))
    for asset, path in {
        (step.asset, step.field_path if isinstance(step, AddTag) else None) for step in named
    }:
        _require_target(datahub, asset, path)


def _edit(datahub: DataHub, step: Step, approval: Approval) -> _Edit:
    if isinstance(step, DefineTag):
        definition = {"name": urns.qualified_name(step.urn), "description": step.description}
        return _Edit(step.urn, "tagProperties", lambda stored: stored or definition)
    match step:
        case RaiseIncident():
            # An incident that exists is left alone: writing it again would reopen one that someone resolved.
            return _Edit(step.urn, "incidentInfo", lambda stored: stored or _incident(step, approval))
        case ResolveIncident():
            return _Edit(step.urn, "incidentInfo", lambda stored: _resolved(stored, step, approval))
        case PublishDocument():
            return _Edit(step.urn, "documentInfo", lambda stored: stored or _document(step, approval))
        case DefineProperty():
            return _Edit(step.urn, "propertyDefinition", lambda stored: stored or _definition(step))
        case SetProperties():
            values = {**dict(step.values), step.stamped: float(approval.stamp["time"])}
            return _Edit(
                step.asset.urn, "structuredProperties", lambda stored: _with_properties(stored, values)
            )
        case RetractProperties():
            return _Edit(step.asset.urn, "structuredProperties", lambda stored: _retracted(stored, step))
        case AddTag(field_path=None):
            return _Edit(step.asset.urn, "globalTags", lambda stored: _with_tag(stored, step.tag))
        case AddTag():
            return _Edit(
                step.asset.urn, "editableSchemaMetadata", lambda stored: _with_field_tag(stored, step)
            )
        case LinkCard():
            link = {"url": approval.card_url(), "description": step.label, "createStamp": approval.stamp}
            return _Edit(step.asset.urn, "institutionalMemory", lambda stored: _with_link(stored, link))


def _require_target(datahub: DataHub, asset: Ref, field_path: str | None) -> None:
    """DataHub checks neither: a write would create the asset anew, or tag a column that is not there."""
    key = f"{urns.entity_type(asset.urn)}Key"
    found = datahub.get(asset.urn, key, "status", *(["schemaMetadata"] if field_path else []))
    if found[key].value is None or (found["status"].value or {}).get("removed"):
        raise DataHubError(f"{asset.name} has been deleted from DataHub.")
    if field_path:
        fields = (found["schemaMetadata"].value or {}).get("fields", [])
        if all(field["fieldPath"] != field_path for field in fields):
            raise DataHubError(f"{asset.name} no longer has the column {urns.column_name(field_path)}.")


def _incident(step: RaiseIncident, approval: Approval) -> Json:
    return {
        "type": step.type,
        **({"customType": step.custom_type} if step.custom_type else {}),
        "title": step.title,
        "description": f"{step.description}\n\n{approval.signature}",
        "entities": [step.asset.urn],
        "priority": step.priority if approval.priority is None else approval.priority,
        "status": {"state": "ACTIVE", "stage": "TRIAGE", "lastUpdated": approval.stamp},
        "source": {"type": "MANUAL"},
        "created": approval.stamp,
    }


def _resolved(incident: Json, step: ResolveIncident, approval: Approval) -> Json:
    if not incident:
        raise DataHubError("The incident has been deleted from DataHub.")
    if incident["status"]["state"] != "RESOLVED":
        closed = {"state": "RESOLVED", "stage": step.stage, "message": approval.signature}
        incident["status"] |= {**closed, "lastUpdated": approval.stamp}
    return incident


def _document(step: PublishDocument, approval: Approval) -> Json:
    signature = "\n\n".join(map(markdown.text, approval.signature.split("\n\n")))
    return {
        "title": step.title,
        "status": {"state": "PUBLISHED"},
        "contents": {"text": f"{step.text}\n{signature}"},
        "source": {"sourceType": "NATIVE"},
        "relatedAssets": [{"asset": urn} for urn in step.related],
        "customProperties": {},
        "created": approval.stamp,
        "lastModified": approval.stamp,
    }


def _definition(step: DefineProperty) -> Json:
    name = urns.qualified_name(step.urn)
    return {
        "qualifiedName": name,
        "displayName": name.partition(".")[2],
        "description": step.description,
        "valueType": f"urn:li:dataType:datahub.{step.value_type}",
        "entityTypes": [f"urn:li:entityType:datahub.{kind}" for kind in step.entity_types],
        "cardinality": "SINGLE",
        "immutable": False,
    }


def _with_properties(holder: Json, values: dict[str, str | float | None]) -> Json:
    cleared = {urn for urn, value in values.items() if value is None}
    holder["properties"] = [own for own in holder.get("properties", []) if own["propertyUrn"] not in cleared]
    for urn, value in values.items():
        if value is not None:
            typed = [{"string" if isinstance(value, str) else "double": value}]
            _entry(holder["properties"], "propertyUrn", {"propertyUrn": urn})["values"] = typed
    return holder


def _retracted(holder: Json, step: RetractProperties) -> Json:
    held = {own["propertyUrn"]: own["values"] for own in holder.get("properties", [])}
    if held.get(step.stamped) != [{"double": float(step.approved_ms)}]:
        return holder
    return _with_properties(holder, dict.fromkeys((*step.names, step.stamped)))


def _with_tag(holder: Json, tag: str) -> Json:
    _entry(holder.setdefault("tags", []), "tag", {"tag": tag})
    return holder


def _with_field_tag(edits: Json, step: AddTag) -> Json:
    field = _entry(
        edits.setdefault("editableSchemaFieldInfo", []), "fieldPath", {"fieldPath": step.field_path}
    )
    _with_tag(field.setdefault("globalTags", {}), step.tag)
    return edits


def _with_link(memory: Json, link: Json) -> Json:
    _entry(memory.setdefault("elements", []), "url", link)
    return memory


def _entry(entries: list[Json], key: str, new: Json) -> Json:
    """The entry with the same key as `new`, which is added if there is none."""
    for entry in entries:
        if entry.get(key) == new[key]:
            return entry
    entries.append(new)
    return new
