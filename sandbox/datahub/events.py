"""The events API: the change log, polled from an offset that the caller keeps."""

import asyncio
import json
import time
from typing import Any

from starlette.responses import Response

from analysis.catalog import urns
from connectors.datahub import schemas
from connectors.datahub.release import EVENTS_SINCE
from sandbox.datahub.access import READ_EVENTS
from sandbox.datahub.calls import RouteRequest, answer, whole_number
from sandbox.datahub.store import AspectVersion, ChangeLogEntry, now_ms
from sandbox.datahub.writes import RequestError

_VERSIONED = "MetadataChangeLog_Versioned_v1"
_TIMESERIES = "MetadataChangeLog_Timeseries_v1"
_TOPICS = (_VERSIONED, _TIMESERIES, "PlatformEvent_v1")
_MAX_EVENTS = 5_000
_MAX_WAIT_SECONDS = 60
_DAY_MS = 86_400_000
_AVRO = "com.linkedin.pegasus2avro."
_OFFSET = "offset-"


async def poll(call: RouteRequest) -> Response:
    switches = call.catalog.switches
    is_allowed = call.grant.has_any(READ_EVENTS) and not switches.release.is_before(EVENTS_SINCE)
    match switches.events if is_allowed else "forbidden":
        case "forbidden":
            return Response(status_code=403)
        case "absent":
            return answer({"error": "No endpoint GET /openapi/v1/events/poll."}, 404)
        case "disabled":
            return answer({"errorMessage": "The events API is disabled."}, 503)
    topic = call.query.get("topic")
    if topic not in _TOPICS:
        raise RequestError(f"topic must be one of {', '.join(_TOPICS)}")
    limit = min(call.number("limit", 100), _MAX_EVENTS)
    deadline = time.monotonic() + min(call.number("pollTimeoutSeconds", 10), _MAX_WAIT_SECONDS)
    offset = _start(call)
    events: list[dict[str, str]] = []
    while True:
        for change in call.catalog.changes(offset):
            if len(events) == limit:
                break
            offset += 1
            if topic == (_TIMESERIES if schemas.is_timeseries(change.aspect) else _VERSIONED):
                events.append({"contentType": "application/json", "value": json.dumps(_avro_json(change))})
        if len(events) == limit or time.monotonic() >= deadline:
            return answer({"offsetId": f"{_OFFSET}{offset}", "count": len(events), "events": events})
        await asyncio.sleep(0.02)


def _start(call: RouteRequest) -> int:
    if given := call.query.get("offsetId"):
        return whole_number(given.removeprefix(_OFFSET), "The position in offsetId")
    log = call.catalog.changes()
    days = call.number("lookbackWindowDays", 0)
    since = now_ms() - days * _DAY_MS
    return sum(change.stamp["time"] < since for change in log) if days else len(log)


def _avro_json(change: ChangeLogEntry) -> dict[str, Any]:
    """Encode a change as Avro's JSON, which wraps each optional value in the name of its type."""
    return {
        "auditHeader": None,
        "entityType": urns.entity_type(change.urn),
        "entityUrn": {"string": change.urn},
        "entityKeyAspect": None,
        "changeType": change.change_type,
        "aspectName": {"string": change.aspect},
        "aspect": _aspect(change.after),
        "systemMetadata": _system_metadata(change.after),
        "previousAspectValue": _aspect(change.before),
        "previousSystemMetadata": _system_metadata(change.before),
        "created": _stamp(change.stamp),
    }


def _aspect(row: AspectVersion | None) -> dict[str, Any] | None:
    if row is None:
        return None
    return {f"{_AVRO}mxe.GenericAspect": {"value": json.dumps(row.value), "contentType": "application/json"}}


def _system_metadata(row: AspectVersion | None) -> dict[str, Any] | None:
    if row is None:
        return None
    metadata = row.system_metadata
    return {
        f"{_AVRO}mxe.SystemMetadata": {
            "lastObserved": {"long": metadata["lastObserved"]},
            "runId": {"string": metadata["runId"]},
            "version": {"string": metadata["version"]},
            "aspectCreated": _stamp(metadata["aspectCreated"]),
            "aspectModified": _stamp(metadata["aspectModified"]),
        }
    }


def _stamp(stamp: dict[str, Any]) -> dict[str, Any]:
    return {f"{_AVRO}common.AuditStamp": {**stamp, "impersonator": None, "message": None}}
