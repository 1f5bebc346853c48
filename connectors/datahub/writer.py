"""Carries out one approved step: read, merge with what people wrote, write conditionally, read back.

A step of an undo gets its merge from the record of what earlier writes replaced.
"""

from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

from analysis.catalog import urns
from analysis.catalog.assets import Asset, Ref
from analysis.findings.plans import (
    AddTag,
    LinkCard,
    PublishDocument,
    RaiseIncident,
    ResolveIncident,
    SetBanner,
    SetProperties,
    SetStatus,
    Step,
    TakeBack,
)
from analysis.findings.undo import PastWrite, alike, is_alike, layers, target
from connectors.datahub import tags
from connectors.datahub.client import DataHub
from connectors.datahub.edits import Approval, AspectEdit, edit_for, mark_for
from connectors.datahub.schemas import validate_aspect
from connectors.datahub.tags import Aspect
from connectors.datahub.transport import ConflictError, DataHubError, UnavailableError
from connectors.datahub.wire import Json

_ATTEMPTS = 5
_DOCUMENT_PARTS = ("title", "contents", "relatedAssets", "status", "lastModified")
_ASPECTS = {
    LinkCard: "institutionalMemory",
    SetProperties: "structuredProperties",
    PublishDocument: "documentInfo",
    ResolveIncident: "incidentInfo",
}


class MissingError(UnavailableError):
    """DataHub lacks an entity or an aspect that may yet come back. Others can be written meanwhile."""

    def __init__(self, name: str) -> None:
        super().__init__(f"DataHub lacks all or part of {name} for now, and may be having an outage.")


@dataclass(frozen=True)
class LastSweep:
    """What the sweeps know of the catalog. Only they can tell a deletion from an outage."""

    in_outage: bool
    follows_decision: bool  # A complete one has run since the decision that is being carried out.
    live_asset: Callable[[str], Asset | None]


def carry_out(
    datahub: DataHub,
    step: Step,
    approval: Approval,
    sweep: LastSweep,
    about_to_send: Callable[[Json | None, Json], None],
) -> Json:
    """Returns the aspect as read back. Safe to repeat: a step that has landed is not sent again."""
    if isinstance(step, TakeBack):
        edit = _reversal(datahub, step, approval)
    else:
        edit = edit_for(datahub, step, approval)
    sent = False
    for _ in range(_ATTEMPTS):
        stored = datahub.get(edit.urn, edit.aspect)[edit.aspect]
        wanted = edit.merge(deepcopy(stored.value or {}))
        if wanted == (stored.value or {}):
            if stored.value is None:
                _require_absence(datahub, edit, step, approval, sweep)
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


def require_targets(datahub: DataHub, steps: Iterable[Step], sweep: LastSweep) -> None:
    """Raises if an asset or column that the steps name has gone."""
    targets = {
        (step.asset, step.field_path if isinstance(step, AddTag) else None)
        for step in steps
        if isinstance(step, RaiseIncident | AddTag | LinkCard | SetProperties | SetBanner | SetStatus)
    }
    for asset, path in targets:
        _require_target(datahub, asset, path, sweep)


def erased(datahub: DataHub, steps: Sequence[AddTag | SetBanner | SetStatus]) -> list[Step]:
    """Returns the steps whose marks DataHub no longer holds, leaving out those on a deleted entity."""
    batches: dict[tuple[str, str], list[AddTag | SetBanner | SetStatus]] = {}
    for step in steps:
        batches.setdefault((urns.entity_type(step.asset.urn), mark_for(step).aspect), []).append(step)
    lost: list[Step] = []
    for (kind, aspect), batch in batches.items():
        marked = [step.asset.urn for step in batch]
        held = dict(datahub.get_many(kind, marked, [aspect, f"{kind}Key", "status"]))
        for step in batch:
            if (aspects := held.get(step.asset.urn)) and not (aspects.get("status") or {}).get("removed"):
                stored = dict(aspects.get(aspect) or {})
                lost += [] if mark_for(step).merge(deepcopy(stored)) == stored else [step]
    return lost


def _require_target(datahub: DataHub, asset: Ref, field_path: str | None, sweep: LastSweep) -> None:
    """Raises if the asset or column has gone. DataHub would create the one anew, and tag the other."""
    key = f"{urns.entity_type(asset.urn)}Key"
    found = datahub.get(asset.urn, key, "status", *(["schemaMetadata"] if field_path else []))
    if found[key].value is None or (found["status"].value or {}).get("removed"):
        _require_catalog(datahub)
        # A soft deletion is somebody's word, unless so many came at once that they are an outage.
        if (sweep.in_outage or found[key].value is None) and sweep.live_asset(asset.urn):
            raise MissingError(asset.name)
        raise DataHubError(f"{asset.name} has been deleted from DataHub.")
    if field_path:
        fields = (found["schemaMetadata"].value or {}).get("fields", [])
        if not fields and (mirrored := sweep.live_asset(asset.urn)) and mirrored.columns:
            raise MissingError(asset.name)
        if all(field["fieldPath"] != field_path for field in fields):
            raise DataHubError(f"{asset.name} no longer has the column {urns.column_name(field_path)}.")


def _require_absence(
    datahub: DataHub, edit: AspectEdit, step: Step, approval: Approval, sweep: LastSweep
) -> None:
    """Raises unless an aspect that DataHub lacks is gone for good, so that there is nothing to take out."""
    _require_catalog(datahub)
    written = approval.history(edit.urn) if isinstance(step, TakeBack | ResolveIncident) else ()
    if isinstance(step, TakeBack):
        written = alike(written, step.step)
    was_there = any(past.is_verified for past in written)
    mirrored, key = sweep.live_asset(edit.urn), f"{urns.entity_type(edit.urn)}Key"
    if (
        sweep.in_outage
        or (was_there and not sweep.follows_decision)
        or (mirrored and datahub.get(edit.urn, key)[key].value is None)
    ):
        raise MissingError((mirrored and mirrored.name) or f"the {urns.entity_type(edit.urn)}")


def _require_catalog(datahub: DataHub) -> None:
    """Raises if the whole catalog is missing: that is an outage, and proves nothing about one entity."""
    if datahub.is_empty():
        raise UnavailableError("DataHub answers with an empty catalog.")


def _reversal(datahub: DataHub, undo: TakeBack, approval: Approval) -> AspectEdit:
    """Builds the edit that undoes a step. It adds nothing to an empty aspect, so nothing deleted returns."""
    step = undo.step
    history = approval.history(target(step))
    same = alike(history, step)

    def merge(stored: Json) -> Json:
        if not stored:
            return stored
        match step:
            case AddTag():
                return _untagged(datahub, stored, step, history)
            case LinkCard():
                links = [w.link for w in same if (w.decision_id, w.step) == (undo.decision_id, step)]
                return _unlinked(stored, next(filter(None, links), "") or approval.card_url(), same)
            case SetProperties():
                return _unwound(stored, step, layers(history, step))
            case PublishDocument():
                return _unpublished(stored, same, approval)
            case ResolveIncident():
                return _reopened(stored, same, approval)

    aspect = mark_for(step).aspect if isinstance(step, AddTag) else _ASPECTS[type(step)]
    return AspectEdit(target(step), aspect, merge)


def _listed(aspect: Aspect, name: str, key: str) -> dict[str, Json]:
    return {entry[key]: entry for entry in (aspect or {}).get(name, [])}


def _untagged(datahub: DataHub, stored: Json, step: AddTag, history: Sequence[PastWrite]) -> Json:
    """Removes the tag if a write of ours put it there, no approval still needs it, and nobody has since."""
    path, was_sent = step.field_path, False
    same = alike(history, step)
    for past in history:
        if past in same:
            was_sent = was_sent or past.sent is not None
        elif past.is_verified and isinstance(past.step, TakeBack) and is_alike(past.step.step, step):
            was_sent = was_sent and bool(tags.associations(past.read_back, step))
    if not was_sent or any(past.stands for past in same):
        return stored
    if (association := tags.our_association(datahub, stored, step, same)) is None:
        return stored
    tags.all_tags(stored, path).remove(association)
    if path is not None:
        # The column's entry may have been made for another of our tags.
        before = [
            tags.column_entry(past.replaced, path)
            for past in history
            if past.sent
            and isinstance(past.step, AddTag)
            and is_alike(replace(past.step, tag=step.tag), step)
        ]
        field = tags.column_entry(stored, path)
        if field["globalTags"] == {"tags": []} and not all("globalTags" in found for found in before):
            del field["globalTags"]
        if field == {"fieldPath": path} and not all(before):
            stored["editableSchemaFieldInfo"].remove(field)
    return stored


def _unlinked(stored: Json, url: str, same: Sequence[PastWrite]) -> Json:
    added, is_needed = [], False
    for past in same:
        sent, before = (_listed(aspect, "elements", "url").get(url) for aspect in (past.sent, past.replaced))
        added += [sent] if sent and not before else []
        is_needed |= past.stands and (past.link == url or bool(sent and not before))
    link = _listed(stored, "elements", "url").get(url)
    if link and not is_needed and any(ours.items() <= link.items() for ours in added):
        stored["elements"].remove(link)
    return stored


def _values(aspect: Aspect, name: str) -> Any:
    return _listed(aspect, "properties", "propertyUrn").get(name, {}).get("values")


def _unwound(stored: Json, step: SetProperties, stack: Sequence[PastWrite]) -> Json:
    """Takes each property back through the undone writes, to one that stands or to a person's value."""
    # A write that failed has landed only if its stamp has been seen since.
    stamps = [_values(aspect, step.stamped) for aspect in (stored, *(past.replaced for past in stack))]
    landed = [past for past in stack if past.is_verified or _values(past.sent, step.stamped) in stamps]
    for name in (*dict(step.values), step.stamped):
        held = entry = _listed(stored, "properties", "propertyUrn").get(name, {})
        for past in reversed(landed):
            if _values(past.sent or past.read_back, name) != entry.get("values"):
                continue
            if past.stands:
                break
            if past.sent:
                entry = _listed(past.replaced, "properties", "propertyUrn").get(name, {})
        if held and entry:
            held["values"] = entry["values"]
        elif held:
            stored["properties"].remove(held)
        elif entry:
            stored["properties"].append(entry)
    return stored


def _unpublished(stored: Json, same: Sequence[PastWrite], approval: Approval) -> Json:
    for sent in filter(None, (past.sent for past in same)):
        if all((stored.get(part) or None) == (sent[part] or None) for part in _DOCUMENT_PARTS):
            return stored | {"status": {"state": "UNPUBLISHED"}, "lastModified": approval.stamp}
    return stored


def _reopened(stored: Json, same: Sequence[PastWrite], approval: Approval) -> Json:
    if not any(past.stands for past in same):
        for past in reversed(same):
            if past.sent and past.replaced and past.sent["status"] == stored["status"]:
                return stored | {"status": past.replaced["status"] | {"lastUpdated": approval.stamp}}
    return stored
