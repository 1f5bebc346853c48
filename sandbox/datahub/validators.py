"""What the server checks before it stores a write."""

import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any

from analysis.catalog import urns
from connectors.datahub import schemas
from connectors.datahub.files import ChangeType
from connectors.datahub.patches import PatchError, apply_patch, has_template
from sandbox.datahub.store import AspectVersion, Transaction
from sandbox.datahub.switches import Switches
from sandbox.datahub.writes import PreconditionError, RequestError, ValidationError, Write

_INCIDENT_TARGETS_1_6 = ("dataset", "chart", "dashboard", "dataFlow", "dataJob", "schemaField")
_DATA_TYPES = ("string", "number", "urn", "rich_text", "date")
_DATE = re.compile(r"\d{4}-\d{2}-\d{2}")


def admitted(write: Write, switches: Switches) -> Write | None:
    """Run the checks that need no stored state, even on a queued write. None means it is dropped."""
    try:
        schemas.validate_urn(write.urn)
        kind = urns.entity_type(write.urn)
        if write.aspect and write.aspect not in schemas.aspect_names(kind):
            raise schemas.UnknownAspectError(f"Unknown aspect {write.aspect} for entity {kind}")
    except schemas.InvalidUrnError as error:
        raise RequestError(str(error)) from None
    except schemas.UnknownAspectError as error:
        if switches.unknown_aspects == "drop":
            return None
        raise ValidationError(str(error)) from None
    if write.change_type is ChangeType.DELETE:
        return write
    if write.change_type is not ChangeType.PATCH:
        return replace(write, value=_conforming(write, write.value, switches))
    options = write.value if isinstance(write.value, dict) else {}
    if options.get("arrayPrimaryKeys") or options.get("forceGenericPatch"):
        # The server's generic patch route loses the conditional headers.
        return replace(write, headers={})
    if not (switches.generic_patch or has_template(write.aspect)):
        raise ValidationError(f"Aspect {write.aspect} has no patch template")
    return write


def value_to_store(write: Write, stored: Transaction, switches: Switches) -> dict[str, Any] | None:
    """Check a write other than DELETE against stored state. Return its value, or None to drop it."""
    before = stored.row(write.urn, write.aspect)
    if (write.change_type is ChangeType.CREATE and before) or (
        write.change_type is ChangeType.CREATE_ENTITY and stored.entity(write.urn)
    ):
        if write.header("If-None-Match") == "*":
            return None
        raise ValidationError(
            f"Cannot perform {write.change_type}: {write.aspect} of {write.urn} already exists"
        )
    _check_conditions(write, before)
    value: dict[str, Any] = write.value
    if write.change_type is ChangeType.PATCH:
        try:
            value = apply_patch(write.aspect, before.value if before else None, write.value)
        except PatchError as error:
            raise ValidationError(str(error)) from None
        value = _conforming(write, value, switches)
    if write.aspect == "structuredProperties":
        _check_assignments(value["properties"], before, stored)
    elif write.aspect == "propertyDefinition" and before:
        _check_only_widened(before.value, value)
    return value


def _conforming(write: Write, given: Any, switches: Switches) -> dict[str, Any]:
    try:
        value, unknown = schemas.known_part(write.urn, write.aspect, given)
    except schemas.InvalidAspectError as error:
        raise ValidationError(str(error)) from None
    if unknown and switches.unknown_fields == "refuse":
        raise ValidationError(f"Unrecognized field {unknown[0]}")
    if write.aspect == "incidentInfo":
        _check_incident(value, switches)
    elif write.aspect == "editableSchemaMetadata":
        _check_unique((column["fieldPath"] for column in value["editableSchemaFieldInfo"]), "field path")
    elif write.aspect == "structuredProperties":
        _check_unique((assigned["propertyUrn"] for assigned in value["properties"]), "property")
    elif write.aspect == "propertyDefinition":
        _check_definition(value)
    return value


def _check_definition(definition: dict[str, Any]) -> None:
    """Check that a property's data type and entity types are entities that exist."""
    existing = {f"urn:li:dataType:datahub.{name}" for name in _DATA_TYPES}
    existing |= {f"urn:li:entityType:datahub.{name}" for name in schemas.entity_types()}
    for urn in (definition["valueType"], *definition["entityTypes"]):
        if urn not in existing:
            raise ValidationError(f"Urn validation failure. Urn does not exist: {urn}")


def _check_conditions(write: Write, before: AspectVersion | None) -> None:
    expected = write.header("If-Version-Match")
    actual = str(before.version if before else -1)
    if expected is not None and expected != actual:
        raise PreconditionError(f"Expected version {expected}, actual version {actual}")
    if before is None:
        return
    modified = before.audit_stamp["time"]
    if (since := write.header("If-Modified-Since")) and modified <= _instant(since):
        raise PreconditionError(f"Item was not modified since {since}")
    if (since := write.header("If-Unmodified-Since")) and modified > _instant(since):
        raise PreconditionError(f"Item was modified after {since}")


def _instant(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = None
    if moment is None or moment.tzinfo is None:
        raise RequestError(f"'{text}' is not an ISO-8601 instant")
    return moment.timestamp() * 1000


def _check_unique(names: Iterable[str], what: str) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise ValidationError(f"Duplicate {what} {name}")
        seen.add(name)


def _check_incident(incident: dict[str, Any], switches: Switches) -> None:
    if not incident["entities"]:
        raise ValidationError("An incident needs at least one entity")
    if incident["type"] == "CUSTOM" and not incident.get("customType"):
        raise ValidationError("An incident of type CUSTOM needs a customType")
    if switches.incident_targets == "1.6":
        for target in incident["entities"]:
            if urns.entity_type(target) not in _INCIDENT_TARGETS_1_6:
                raise ValidationError(f"Entity type of {target} is not a valid destination for /entities/*")


def _check_assignments(assignments: list[Any], before: AspectVersion | None, stored: Transaction) -> None:
    earlier = {held["propertyUrn"]: held["values"] for held in (before.value["properties"] if before else ())}
    for assigned in assignments:
        urn, values = assigned["propertyUrn"], assigned["values"]
        definition = stored.value(urn, "propertyDefinition")
        if not definition or stored.value(urn, "status").get("removed"):
            raise ValidationError(f"Property {urn} has no definition, or is soft-deleted")
        if definition.get("immutable") and earlier.get(urn, values) != values:
            raise ValidationError(f"Property {urn} is immutable")
        if len(values) > 1 and definition.get("cardinality", "SINGLE") == "SINGLE":
            raise ValidationError(
                f"Property {urn} has cardinality SINGLE, but was given {len(values)} values"
            )
        allowed = _allowed_values(definition)
        for value in values:
            if not _has_type(value, definition["valueType"]):
                raise ValidationError(f"Property {urn} takes {definition['valueType']}, not {value}")
            if allowed and value not in allowed:
                raise ValidationError(f"Property {urn} does not allow {value}")


def _has_type(value: dict[str, Any], value_type: str) -> bool:
    kind = value_type.removeprefix("urn:li:dataType:").removeprefix("datahub.")
    if kind == "number":
        return "double" in value
    if "string" not in value:
        return False
    if kind == "date":
        return bool(_DATE.fullmatch(value["string"]))
    return kind != "urn" or urns.is_urn(value["string"])


def _allowed_values(definition: dict[str, Any]) -> list[Any]:
    return [allowed["value"] for allowed in definition.get("allowedValues", ())]


def _check_only_widened(old: dict[str, Any], new: dict[str, Any]) -> None:
    if old.get("version") != new.get("version"):
        return
    was, now = _allowed_values(old), _allowed_values(new)
    if (
        any(old[name] != new[name] for name in ("qualifiedName", "valueType"))
        or (old.get("cardinality") == "MULTIPLE" and new.get("cardinality") != "MULTIPLE")
        or (now and not (was and all(value in now for value in was)))
    ):
        raise ValidationError(f"An edit may only widen the definition of {old['qualifiedName']}")
