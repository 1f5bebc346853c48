"""OpenAPI v3 reads. Scroll lists URNs from the lagging index; every value comes from the primary database."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

from starlette.responses import Response

from analysis.catalog import urns
from connectors.datahub import schemas
from connectors.datahub.release import MINIMUM
from sandbox.datahub.access import Operation
from sandbox.datahub.calls import (
    RouteRequest,
    answer,
    as_list,
    as_object,
    headers_of,
    not_found,
    whole_number,
)
from sandbox.datahub.store import AspectVersion, Entity
from sandbox.datahub.switches import Switches
from sandbox.datahub.writes import RequestError

MAX_PAGE = 10_000
_PAGE_WHEN_OVER = 5_000


def scroll_one_type(call: RouteRequest) -> Response:
    return _scroll(call, [known_type(call.path["type"])], call.names("aspects"))


def scroll_many_types(call: RouteRequest) -> Response:
    if call.catalog.switches.release.is_before(MINIMUM):
        known_type("scroll")  # An older server takes this path for a write to a type of that name.
    body = as_object(call.json(), "The body")
    if body.get("filter") or body.get("sortCriteria"):
        raise RequestError("The local DataHub does not imitate filter or sortCriteria")
    types = [known_type(str(name)) for name in as_list(body.get("entities") or [], "entities")]
    aspects = body.get("aspects")
    wanted = None if aspects is None else [str(name) for name in as_list(aspects, "aspects")]
    return _scroll(call, types or schemas.entity_types(), wanted)


def batch_get(call: RouteRequest) -> Response:
    if call.path["type"] != "generic":
        return answer(_batch(call, call.path["type"], call.json()))
    by_type = as_object(call.json(), "The body")
    return answer({kind: _batch(call, kind, items) for kind, items in by_type.items()})


def get_entity(call: RouteRequest) -> Response:
    urn = readable_urn(call, call.path["urn"], call.path["type"])
    entity = entity_json(call, urn, dict.fromkeys(call.names("aspects"), 0))
    if entity is None:
        return not_found()
    return Response(status_code=204) if call.method == "HEAD" else answer(entity)


def get_aspect(call: RouteRequest) -> Response:
    urn = readable_urn(call, call.path["urn"], call.path["type"])
    row = row_at(call.catalog.entity(urn), aspect_named(urn, call.path["aspect"]), call.number("version", 0))
    if row is None:
        return not_found()
    return Response(status_code=204) if call.method == "HEAD" else answer(_envelope(call, row))


def entity_json(call: RouteRequest, urn: str, versions: Mapping[str, int]) -> dict[str, Any] | None:
    """Return the entity with the named aspects, or all if none is named. None if it holds none."""
    entity = call.catalog.entity(urn)
    wanted = versions or dict.fromkeys(entity, 0)
    rows = {name: row_at(entity, name, version) for name, version in wanted.items()}
    found = {name: _envelope(call, row) for name, row in rows.items() if row}
    return {"urn": urn, **found} if found else None


def row_at(entity: Entity, aspect: str, version: int) -> AspectVersion | None:
    """Return one version of an aspect, where version 0 is the latest."""
    return next((row for row in reversed(entity.get(aspect, ())) if version in (0, row.version)), None)


def known_type(name: str) -> str:
    """Return the entity type that a path names, in whatever case."""
    for kind in schemas.entity_types():
        if kind.lower() == name.lower():
            return kind
    raise RequestError(f"Failed to find entity with name {name} in EntityRegistry")


def aspect_named(urn: str, name: str) -> str:
    """Return the aspect that a path names, in whatever case."""
    known = schemas.aspect_names(urns.entity_type(urn))
    return next((aspect for aspect in known if aspect.lower() == name.lower()), name)


def checked_urn(urn: Any, kind: str | None = None) -> str:
    if not isinstance(urn, str):
        raise RequestError("Each item needs a urn")
    try:
        schemas.validate_urn(urn)
    except schemas.UnknownAspectError:
        raise RequestError(f"Invalid urn!: {urn}") from None
    except schemas.InvalidAspectError as error:
        raise RequestError(str(error)) from None
    if kind and urns.entity_type(urn) != known_type(kind):
        raise RequestError(f"{urn} is not a {kind}")
    return urn


def readable_urn(call: RouteRequest, urn: Any, kind: str | None = None) -> str:
    checked = checked_urn(urn, kind)
    _require_readable(call, urns.entity_type(checked))
    return checked


def _require_readable(call: RouteRequest, kind: str) -> None:
    if not call.catalog.switches.has_type(kind):
        raise RequestError(f"Failed to find entity with name {kind} in EntityRegistry")
    call.grant.require(Operation.READ, kind)


def _envelope(call: RouteRequest, row: AspectVersion) -> dict[str, Any]:
    if not call.flag("systemMetadata"):
        return {"value": row.value}
    return {"value": row.value, "systemMetadata": row.system_metadata, "auditStamp": row.audit_stamp}


def _batch(call: RouteRequest, kind: str, items: Any) -> list[dict[str, Any]]:
    known = schemas.aspect_names(known_type(kind))
    found = {}
    for item in as_list(items, "The body"):
        urn = readable_urn(call, as_object(item, "Each item").get("urn"), kind)
        versions = {
            name: whole_number(headers_of(as_object(asked, name)).get("If-Version-Match", "0"), "A version")
            for name, asked in item.items()
            if name in known
        }
        if entity := entity_json(call, urn, versions):
            found[urn] = entity
    return [] if call.catalog.switches.empty_catalog else list(found.values())


def _scroll(call: RouteRequest, types: Sequence[str], aspects: Sequence[str] | None) -> Response:
    if {call.query.get("sort", "urn"), *call.names("sortCriteria")} != {"urn"} or "sliceId" in call.query:
        raise RequestError("The local DataHub sorts only by urn, and does not imitate slices")
    for kind in types:
        call.grant.require(Operation.READ, kind)
    switches = call.catalog.switches
    if switches.empty_catalog:
        return answer({"entities": [], "totalCount": 0})
    if list(types) == ["dataHubPolicy"]:
        return answer({"entities": _policies(call)})
    count = call.number("count", 10)
    count = _PAGE_WHEN_OVER if count > MAX_PAGE else count
    text = call.query.get("query", "*").strip("*").replace("\\", "").lower()
    matches = [
        urn
        for urn in call.catalog.indexed_urns(with_soft_deleted=call.flag("includeSoftDelete"))
        if urns.entity_type(urn) in types and _is_match(call, urn, text)
    ]
    descending = call.query.get("sortOrder") == "DESCENDING"
    ahead = matches[::-1] if descending else matches
    if (cursor := call.query.get("scrollId")) and switches.scroll == "sound":
        last = _urn_of(cursor)
        ahead = [urn for urn in ahead if (urn < last if descending else urn > last)]
    page = ahead[:count]
    entities = [
        entity
        for urn in page
        if (entity := {"urn": urn} if aspects is None else entity_json(call, urn, dict.fromkeys(aspects, 0)))
    ]
    if call.flag("scrollIdPerEntity"):
        entities = [{**entity, "scrollId": _cursor_after(entity["urn"])} for entity in entities]
    body: dict[str, Any] = {"entities": entities, "totalCount": len(matches)}
    # A full index page gets a cursor whatever is left of it, and whether or not more follows.
    if page and len(page) == count:
        body["scrollId"] = _cursor_after(page[-1])
    if switches.scroll != "sound":
        body["scrollId"] = _faulty_cursor(cursor or "", switches)
        body["entities"] = [] if switches.scroll == "endless_empty" else entities
    return answer(body)


def _is_match(call: RouteRequest, urn: str, text: str) -> bool:
    """Match a search: a part of the URN, or `qualifiedName:` and a prefix. No other syntax works."""
    if not text.startswith("qualifiedname:"):
        return text in urn.lower()
    row = row_at(call.catalog.entity(urn), "datasetProperties", 0)
    return bool(row and row.value.get("qualifiedName", "").lower().startswith(text.partition(":")[2]))


def _policies(call: RouteRequest) -> list[dict[str, Any]]:
    """Return the caller's own policies, which are kept with the token and not in the catalog."""
    return [
        {"urn": f"urn:li:dataHubPolicy:{number}", "dataHubPolicyInfo": {"value": held.as_aspect(call.actor)}}
        for number, held in enumerate(call.grant.policies)
    ]


def _faulty_cursor(given: str, switches: Switches) -> str:
    page = int(number) + 1 if (number := given.removeprefix("page-")).isdecimal() else 0
    return f"page-{page % switches.cycle_length if switches.scroll == 'cycle' else page}"


def _cursor_after(urn: str) -> str:
    return base64.urlsafe_b64encode(urn.encode(errors="surrogatepass")).decode()


def _urn_of(cursor: str) -> str:
    try:
        urn = base64.urlsafe_b64decode(cursor).decode(errors="surrogatepass")
    except ValueError:
        urn = ""
    if not urns.is_urn(urn):
        raise RequestError("Invalid scrollId")
    return urn
