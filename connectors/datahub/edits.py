"""What each step does to one aspect, as a merge with what is stored."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from analysis import markdown
from analysis.catalog import urns
from analysis.findings.plans import (
    AddTag,
    DefineProperty,
    DefineTag,
    DirectStep,
    LinkCard,
    PublishDocument,
    RaiseIncident,
    RemoveBanner,
    RemoveTag,
    ResolveIncident,
    RestoreStatus,
    SetBanner,
    SetProperties,
    SetStatus,
)
from analysis.findings.undo import NO_ACTION, PastWrite, alike
from analysis.recall import OUT_OF_SERVICE
from connectors.datahub import tags
from connectors.datahub.client import DataHub, DataHubError
from connectors.datahub.wire import Json

_BANNER, _STATUS = "editableMlModelProperties", "mlModelDeploymentProperties"


@dataclass(frozen=True)
class Approval:
    """What the decision adds to its plan. DataHub itself records only the token's user."""

    actor: str
    at: datetime
    signature: str
    card_url: Callable[[], str]
    history: Callable[[str], Sequence[PastWrite]]  # The earlier writes that mention a URN, oldest first.
    priority: int | None = None

    @property
    def stamp(self) -> Json:
        return {"time": int(self.at.timestamp() * 1000), "actor": self.actor}


@dataclass(frozen=True)
class AspectEdit:
    urn: str
    aspect: str
    # Returns the value unchanged if it holds the edit already. That makes it the read-back check too.
    merge: Callable[[Json], Json]


def edit_for(datahub: DataHub, step: DirectStep, approval: Approval) -> AspectEdit:
    match step:
        case DefineTag():
            definition = {"name": urns.qualified_name(step.urn), "description": step.description}
            return AspectEdit(step.urn, "tagProperties", lambda stored: stored or definition)
        case RaiseIncident():
            # An incident that exists is left alone: writing it again would reopen one that someone resolved.
            return AspectEdit(step.urn, "incidentInfo", lambda stored: stored or _incident(step, approval))
        case ResolveIncident():
            return AspectEdit(step.urn, "incidentInfo", lambda stored: _resolved(stored, step, approval))
        case PublishDocument():
            return AspectEdit(step.urn, "documentInfo", lambda stored: stored or _document(step, approval))
        case DefineProperty():
            return AspectEdit(step.urn, "propertyDefinition", lambda stored: stored or _definition(step))
        case SetProperties():
            values = {**dict(step.values), step.stamped: float(approval.stamp["time"])}
            return AspectEdit(step.asset.urn, "structuredProperties", partial(_with_properties, values))
        case LinkCard():
            link = {"url": approval.card_url(), "description": step.label, "createStamp": approval.stamp}
            return AspectEdit(step.asset.urn, "institutionalMemory", lambda stored: _with_link(stored, link))
        case RemoveTag():
            added = AddTag(step.asset, step.tag, None)
            writes = alike(approval.history(step.asset.urn), added)
            return AspectEdit(step.asset.urn, "globalTags", partial(_without_tag, datahub, added, writes))
        case RemoveBanner():
            return AspectEdit(step.asset.urn, _BANNER, lambda stored: _without_banner(stored, step.text))
        case RestoreStatus():
            return AspectEdit(step.asset.urn, _STATUS, lambda stored: _restored(stored, step.status))
    return mark_for(step)


def mark_for(step: AddTag | SetBanner | SetStatus) -> AspectEdit:
    """Builds the edit for a mark. It holds nothing of the approval, so it can be looked for at any time."""
    urn = step.asset.urn
    if isinstance(step, SetStatus):
        return AspectEdit(urn, _STATUS, lambda stored: {**stored, "status": step.status})
    if isinstance(step, SetBanner):
        return AspectEdit(urn, _BANNER, lambda stored: _with_banner(stored, step.text))
    if step.field_path is None:
        return AspectEdit(urn, "globalTags", lambda stored: _with_tag(stored, step.tag))
    return AspectEdit(urn, "editableSchemaMetadata", lambda stored: _with_field_tag(stored, step))


def is_resolved(incident: Mapping[str, Any]) -> bool:
    return bool(incident["status"]["state"] == "RESOLVED")


def _incident(step: RaiseIncident, approval: Approval) -> Json:
    return {
        "type": step.type,
        **({"customType": step.custom_type} if step.custom_type else {}),
        "title": step.title,
        "description": markdown.inert(f"{step.description}\n\n{approval.signature}"),
        "entities": [step.asset.urn],
        "priority": step.priority if approval.priority is None else approval.priority,
        "status": {"state": "ACTIVE", "stage": "TRIAGE", "lastUpdated": approval.stamp},
        "source": {"type": "MANUAL"},
        "created": approval.stamp,
    }


def _resolved(incident: Json, step: ResolveIncident, approval: Approval) -> Json:
    if not incident:
        if step.stage == NO_ACTION:  # An undo also closes an incident that may never have landed.
            return incident
        raise DataHubError("The incident has been deleted from DataHub.")
    if not is_resolved(incident):
        closed = {"state": "RESOLVED", "stage": step.stage, "message": markdown.inert(approval.signature)}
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


def _with_properties(values: dict[str, str | float | None], holder: Json) -> Json:
    cleared = {urn for urn, value in values.items() if value is None}
    assigned = holder.get("properties", [])
    holder["properties"] = [entry for entry in assigned if entry["propertyUrn"] not in cleared]
    for urn, value in values.items():
        if value is not None:
            typed = [{"string" if isinstance(value, str) else "double": value}]
            _entry(holder["properties"], "propertyUrn", {"propertyUrn": urn})["values"] = typed
    return holder


def _with_tag(holder: Json, tag: str) -> Json:
    _entry(holder.setdefault("tags", []), "tag", tags.signed(tag))
    return holder


def _without_tag(datahub: DataHub, step: AddTag, writes: Sequence[PastWrite], holder: Json) -> Json:
    if association := tags.our_association(datahub, holder, step, writes):
        holder["tags"].remove(association)
    return holder


def _with_banner(edited: Json, banner: str) -> Json:
    text = edited.get("description") or ""
    return edited if banner in text else {**edited, "description": "\n\n".join(filter(None, (banner, text)))}


def _without_banner(edited: Json, banner: str) -> Json:
    """Removes the banner. An emptied field goes too, so that the connector's description shows again."""
    if banner in (text := edited.get("description") or ""):
        edited["description"] = text.replace(f"{banner}\n\n", "").replace(banner, "")
        if not edited["description"]:
            del edited["description"]
    return edited


def _restored(properties: Json, status: str) -> Json:
    if properties.get("status") == OUT_OF_SERVICE:
        del properties["status"]
        properties |= {"status": status} if status else {}
    return properties


def _with_field_tag(edits: Json, step: AddTag) -> Json:
    fields = edits.setdefault("editableSchemaFieldInfo", [])
    field = _entry(fields, "fieldPath", {"fieldPath": step.field_path})
    _with_tag(field.setdefault("globalTags", {}), step.tag)
    return edits


def _with_link(memory: Json, link: Json) -> Json:
    _entry(memory.setdefault("elements", []), "url", link)
    return memory


def _entry(entries: list[Json], key: str, new: Json) -> Json:
    """Returns the entry with the same key as `new`, which is added if there is none."""
    for entry in entries:
        if entry.get(key) == new[key]:
            return entry
    entries.append(new)
    return new
