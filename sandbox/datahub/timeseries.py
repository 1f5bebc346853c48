"""OpenAPI v2's scroll of one time-series aspect across all entities."""

from typing import Any

from starlette.responses import Response

from analysis.catalog import urns
from connectors.datahub import schemas
from sandbox.datahub.access import READ_TIMESERIES, Operation
from sandbox.datahub.calls import RouteRequest, answer, whole_number
from sandbox.datahub.writes import NotPermittedError, RequestError

_LARGEST_PAGE, _DEFAULT_PAGE = 10_000, 5000
# Each item of these lists is a document of its own, which the scroll lists with no event.
_COLLECTIONS = {"operation": ("queries",), "datasetUsageStatistics": ("userCounts", "fieldCounts")}


def scroll(call: RouteRequest) -> Response:
    """List values newest first. The cursor is the last timestamp, so it skips others that have the same."""
    entity_type, aspect = call.path["type"], call.path["aspect"]
    if not call.grant.has_any(READ_TIMESERIES):
        raise NotPermittedError(f"{call.actor} is unauthorized to READ TIMESERIES")
    call.grant.require(Operation.READ, entity_type)
    if aspect not in schemas.aspect_names(entity_type) or not schemas.is_timeseries(aspect):
        raise RequestError("Only timeseries aspects are supported.")
    first, last = call.number("startTimeMillis", 0), call.number("endTimeMillis", 10**17)
    if cursor := call.query.get("scrollId"):
        last = min(last, whole_number(cursor, "scrollId") - 1)
    size = _DEFAULT_PAGE if (size := call.number("count", 10)) > _LARGEST_PAGE else size
    results: list[dict[str, Any]] = []
    for urn, row in call.catalog.timeseries(aspect, first, last):
        if len(results) >= size:
            break
        if urns.entity_type(urn) == entity_type:
            common = {"urn": urn, "timestampMillis": row.value["timestampMillis"]}
            metadata = {"systemMetadata": row.system_metadata} if call.flag("systemMetadata") else {}
            items = [common for name in _COLLECTIONS.get(aspect, ()) for _ in row.value.get(name) or ()]
            results += [*items, {**common, "event": row.value, **metadata}]
    results = results[:size]
    following = {"scrollId": str(results[-1]["timestampMillis"])} if results and len(results) == size else {}
    return answer({"results": results, **following})
