"""OpenAPI v3 writes. Batches are queued unless told otherwise; a single aspect is create-only."""

from collections.abc import Sequence
from typing import Any

from starlette.responses import Response

from connectors.datahub.files import ChangeType
from sandbox.datahub.calls import RouteRequest, Submission, answer, as_list, as_object, headers_of
from sandbox.datahub.openapi_reads import aspect_named, checked_urn, entity_json
from sandbox.datahub.writes import RequestError, Write


def write_batch(call: RouteRequest) -> Submission:
    change = ChangeType.PATCH if call.method == "PATCH" else ChangeType.UPSERT
    writes = []
    for item in as_list(call.json(), "The body"):
        urn = checked_urn(as_object(item, "Each item").get("urn"), call.path["type"])
        writes += [
            _write(call, urn, name, change, envelope)
            for name, envelope in item.items()
            if name not in ("urn", "scrollId")
        ]
    queued = call.flag("async", True)
    return Submission(writes, queued, lambda: answer(_written(call, writes, queued), 202 if queued else 200))


def write_aspect(call: RouteRequest) -> Submission:
    urn = checked_urn(call.path["urn"], call.path["type"])
    envelope = call.json()
    if call.method == "PATCH":
        change, envelope = ChangeType.PATCH, {"value": envelope}
    elif call.flag("createEntityIfNotExists"):
        change = ChangeType.CREATE_ENTITY
    else:
        change = ChangeType.CREATE if call.flag("createIfNotExists", True) else ChangeType.UPSERT
    writes = [_write(call, urn, aspect_named(urn, call.path["aspect"]), change, envelope)]
    queued = call.flag("async")
    status = 202 if queued else 200
    return Submission(writes, queued, lambda: answer(_written(call, writes, queued)[0], status))


def delete(call: RouteRequest) -> Submission:
    urn = checked_urn(call.path["urn"], call.path["type"])
    names = [call.path["aspect"]] if "aspect" in call.path else call.names("aspects") or [""]
    writes = [Write(call.actor, urn, aspect_named(urn, name), ChangeType.DELETE) for name in names]
    return Submission(writes, False, Response)


def _write(call: RouteRequest, urn: str, aspect: str, change: ChangeType, envelope: Any) -> Write:
    if not aspect or "value" not in as_object(envelope, aspect):
        raise RequestError(f"Aspect '{aspect}' must have a name and hold its content under 'value'")
    system_metadata = as_object(envelope.get("systemMetadata") or {}, "systemMetadata")
    return Write(call.actor, urn, aspect, change, envelope["value"], system_metadata, headers_of(envelope))


def _written(call: RouteRequest, writes: Sequence[Write], queued: bool) -> list[dict[str, Any]]:
    entities: dict[str, dict[str, Any]] = {write.urn: {"urn": write.urn} for write in writes}
    for write in writes:
        if queued:
            entities[write.urn][write.aspect] = {"value": write.value}
        else:
            entities[write.urn] |= entity_json(call, write.urn, {write.aspect: 0}) or {}
    return list(entities.values())
