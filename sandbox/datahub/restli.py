"""The routes that `datahub ingest` and the SDK use: what the server says about itself, and Rest.li."""

import json
from typing import Any

from starlette.responses import Response

from analysis.catalog import urns
from connectors.datahub import schemas
from connectors.datahub.files import ChangeType, RecordError, parse_record, timeseries_key
from sandbox.datahub.access import READ_TIMESERIES
from sandbox.datahub.calls import RouteRequest, Submission, answer, as_list, as_object, headers_of
from sandbox.datahub.openapi_reads import checked_urn, readable_urn, row_at
from sandbox.datahub.writes import NotPermittedError, RequestError, ValidationError, Write


def config(call: RouteRequest) -> Response:
    # The SDK insists on the string "true".
    abilities = {"noCode": "true", "patchCapable": True, "statefulIngestionCapable": True}
    return answer(abilities | call.catalog.switches.identity)


def entity_specifications(call: RouteRequest) -> Response:
    types = schemas.entity_types()
    start = call.number("start", 0)
    elements = [
        {
            "name": kind,
            "keyAspectName": schemas.aspect_names(kind)[0],
            "aspectSpecs": [{"aspectAnnotation": {"name": name}} for name in schemas.aspect_names(kind)],
        }
        for kind in types[start : start + call.number("count", 100)]
    ]
    return answer({"elements": elements, "start": start, "count": len(elements), "total": len(types)})


def ingest_proposals(call: RouteRequest) -> Submission:
    body = as_object(call.json(), "The body")
    match call.query.get("action"):
        case "ingestProposal":
            records = [body.get("proposal")]
        case "ingestProposalBatch":
            records = as_list(body.get("proposals"), "proposals")
        case other:
            raise RequestError(f"POST operation named {other} is not supported on /aspects")
    writes = [write for record in records for write in _writes(call, record)]
    return Submission(writes, str(body.get("async")).lower() == "true", lambda: answer({"value": "success"}))


def change_entity(call: RouteRequest) -> Submission:
    body = as_object(call.json(), "The body")
    match call.query.get("action"):
        case "ingest":
            snapshot = as_object(body.get("entity"), "entity").get("value")
            record = {"proposedSnapshot": snapshot, "systemMetadata": body.get("systemMetadata")}
            return Submission(_writes(call, record), False, Response)
        case "delete":
            urn = checked_urn(body.get("urn"))
            result = {"urn": urn, "rows": len(call.catalog.entity(urn)), "timeseriesRows": 0}
            deletion = Write(call.actor, urn, "", ChangeType.DELETE)
            return Submission([deletion], False, lambda: answer({"value": result}))
        case other:
            raise RequestError(f"POST operation named {other} is not supported on /entities")


def timeseries_values(call: RouteRequest) -> Response:
    """List a time series, newest first. Both ends of the time range are included."""
    body = as_object(call.json(), "The body")
    urn, aspect = checked_urn(body.get("urn")), str(body.get("aspect"))
    if body.get("entity") != urns.entity_type(urn) or not schemas.is_timeseries(aspect):
        raise RequestError(f"{aspect} is no time-series aspect of {body.get('entity')}")
    if not call.grant.has_any(READ_TIMESERIES, urns.entity_type(urn)):
        raise NotPermittedError(f"User is unauthorized to get timeseries aspect for {urn}")
    changes = (change for change in call.catalog.changes() if (change.urn, change.aspect) == (urn, aspect))
    values = (change.after.value for change in changes if change.after)
    first, last = body.get("startTimeMillis", -(2**63)), body.get("endTimeMillis", 2**63)
    if type(first) is not int or type(last) is not int:
        raise RequestError("startTimeMillis and endTimeMillis must be of type long")
    distinct = {timeseries_key(value): value for value in values if first <= value["timestampMillis"] <= last}
    ordered = sorted(distinct.values(), key=lambda value: value["timestampMillis"], reverse=True)
    latest = ordered[: body.get("limit", 10_000)]
    wrapped = [{"aspect": {"value": _as_bytes(value), "contentType": "application/json"}} for value in latest]
    return answer({"value": {"values": wrapped}})


def get_aspect(call: RouteRequest) -> Response:
    name, version = call.query.get("aspect", ""), call.number("version", 0)
    row = row_at(call.catalog.entity(readable_urn(call, call.path["urn"])), name, version)
    if row is None:
        return answer({"status": 404, "message": "Not Found"}, 404)
    return answer({"version": version, "aspect": {schemas.record_name(name): row.value}})


def get_entity(call: RouteRequest) -> Response:
    urn = readable_urn(call, call.path["urn"])
    wanted = call.query.get("aspects", "").removeprefix("List(").removesuffix(")")
    aspects = {
        name: {
            "name": name,
            "type": "VERSIONED",
            "version": 0,
            "value": rows[-1].value,
            "created": rows[-1].audit_stamp,
            "systemMetadata": rows[-1].system_metadata,
        }
        for name, rows in call.catalog.entity(urn).items()
        if not wanted or name in wanted.split(",")
    }
    return answer({"entityName": urns.entity_type(urn), "urn": urn, "aspects": aspects})


def _as_bytes(value: Any) -> str:
    """Encode a value as Rest.li sends a `bytes` field: as text with one character for each byte."""
    return json.dumps(value, ensure_ascii=False).encode(errors="replace").decode("latin-1")


def _writes(call: RouteRequest, record: Any) -> list[Write]:
    try:
        proposals = parse_record(record)
    except RecordError as error:
        raise RequestError(f"Invalid proposal: {error}") from None
    if "proposedSnapshot" not in record:
        [proposal] = proposals
        if proposal.value is not None and "value" not in record["aspect"]:
            raise RequestError("aspect.value must hold JSON text; only files may use aspect.json")
        if str(record.get("entityType")).lower() != urns.entity_type(proposal.urn).lower():
            raise ValidationError(f"entityType does not match {proposal.urn}")
    return [Write.of(call.actor, proposal, headers_of(record)) for proposal in proposals]
