"""Tells a tag that Headwater put on an asset from the same tag put there by a person.

Headwater signs its association in the `context` field. DataHub's UI keeps that through other edits, and makes
a bare association when someone adds a tag. A bare one may still be ours, because dbt's ingestion rebuilds a
table's tags without their context and earlier writes were not signed. Then the aspect's versions decide.
"""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from analysis.catalog import urns
from analysis.findings.plans import AddTag
from analysis.findings.undo import PastWrite
from connectors.datahub.client import DataHub
from connectors.datahub.wire import Json

Aspect = Mapping[str, Any] | None

_SIGNATURE = '{"addedBy":"headwater"}'  # DataHub's UI parses a context as JSON.
_MOST_VERSIONS = 100


def signed(tag: str) -> Json:
    return {"tag": tag, "context": _SIGNATURE}


def column_entry(aspect: Aspect, path: str) -> Json:
    """Returns the column's part of an editableSchemaMetadata, which is empty if it has none."""
    entries = (aspect or {}).get("editableSchemaFieldInfo", [])
    return next((entry for entry in entries if entry["fieldPath"] == path), {})


def all_tags(aspect: Aspect, path: str | None) -> list[Json]:
    """Returns the aspect's own list of the associations on a column, or with no path on the asset."""
    holder = aspect if path is None else column_entry(aspect, path).get("globalTags")
    tags: list[Json] = (holder or {}).get("tags", [])
    return tags


def associations(aspect: Aspect, step: AddTag) -> list[Json]:
    return [entry for entry in all_tags(aspect, step.field_path) if entry["tag"] == step.tag]


def our_association(datahub: DataHub, stored: Json, step: AddTag, writes: Sequence[PastWrite]) -> Json | None:
    """Finds the association in `stored` that Headwater made. `writes` of this tag are oldest first."""
    if association := _signed_in(stored, step):
        return association
    bare, sent = {"tag": step.tag}, [write for write in writes if write.sent]
    if sent and bare in associations(stored, step) and _is_still_ours(_versions(datahub, step), step, sent):
        return bare
    return None


def _signed_in(aspect: Aspect, step: AddTag) -> Json | None:
    return next((entry for entry in associations(aspect, step) if entry.get("context") == _SIGNATURE), None)


def _is_still_ours(versions: Sequence[Json], step: AddTag, sent: Sequence[PastWrite]) -> bool:
    """Tells whether the tag has stayed in place since we last wrote it. `versions` are newest first."""
    groups = groupby(versions, lambda version: bool(associations(version, step)))
    stays = [list(group) for is_tagged, group in groups if is_tagged]
    latest, last_write = stays[0] if stays else [], sent[-1]
    if _signed_in(last_write.sent, step):
        return any(_signed_in(version, step) for version in latest)
    if len(latest) == len(versions):  # No version that DataHub retains shows a removal.
        return True
    # Adding it again can give the very value that we wrote, but then it was added more often than we sent it.
    return len(stays) <= len(sent) and bool(latest) and latest[-1] in (last_write.sent, last_write.read_back)


def _versions(datahub: DataHub, step: AddTag) -> list[Json]:
    """Reads the retained values of the aspect that holds the tag, newest first."""
    urn, aspect = step.asset.urn, "globalTags" if step.field_path is None else "editableSchemaMetadata"
    values: list[Json] = []
    wanted = 0
    while len(values) < _MOST_VERSIONS:
        found = next(datahub.get_versions(urns.entity_type(urn), {urn: {aspect: wanted}}), None)
        # A server that ignores the version header answers with the latest again.
        if found is None or (wanted and found.version not in (0, wanted)):
            break
        values.append(found.value)
        if (wanted := (wanted or found.version) - 1) < 1:
            break
    return values
