"""Which path leads to which route."""

from dataclasses import dataclass
from functools import partial

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from sandbox.datahub import events, graphql, openapi_reads, openapi_writes, pages, restli, timeseries
from sandbox.datahub.calls import Reader, Writer, answer
from sandbox.datahub.gate import Gate
from sandbox.datahub.switches import Switches
from sandbox.datahub.trickle import TrickleBodies

_ENTITIES = "/openapi/v3/entity"


def build_app(gate: Gate, switches: Switches) -> Starlette:
    def reads(method: str, path: str, route: Reader, *, public: bool = False) -> Route:
        return Route(path, partial(gate.read, route=route, public=public), methods=[method])

    def writes(methods: str, path: str, route: Writer) -> Route:
        return Route(path, partial(gate.write, route=route), methods=methods.split())

    async def config(request: Request) -> Response:
        return await gate.read(request, restli.config, public=switches.open_config)

    async def aspect_action(request: Request) -> Response:
        if request.query_params.get("action") == "getTimeseriesAspectValues":
            return await gate.read(request, restli.timeseries_values)
        return await gate.write(request, restli.ingest_proposals)

    routes = [
        Route("/config", config),
        reads("POST", _ENTITIES + "/scroll", openapi_reads.scroll_many_types),
        reads("GET", _ENTITIES + "/{type}", openapi_reads.scroll_one_type),
        reads("POST", _ENTITIES + "/{type}/batchGet", openapi_reads.batch_get),
        reads("GET", _ENTITIES + "/{type}/{urn}", openapi_reads.get_entity),
        reads("GET", _ENTITIES + "/{type}/{urn}/{aspect}", openapi_reads.get_aspect),
        writes("POST PATCH", _ENTITIES + "/{type}", openapi_writes.write_batch),
        writes("POST PATCH", _ENTITIES + "/{type}/{urn}/{aspect}", openapi_writes.write_aspect),
        writes("DELETE", _ENTITIES + "/{type}/{urn}", openapi_writes.delete),
        writes("DELETE", _ENTITIES + "/{type}/{urn}/{aspect}", openapi_writes.delete),
        Route("/aspects", aspect_action, methods=["POST"]),
        writes("POST", "/entities", restli.change_entity),
        reads("GET", "/aspects/{urn}", restli.get_aspect),
        reads("GET", "/entitiesV2/{urn}", restli.get_entity),
        reads("GET", "/openapi/v2/timeseries/{type}/{aspect}", timeseries.scroll),
        reads("GET", "/openapi/v1/events/poll", events.poll),
        reads("GET", "/openapi/v1/registry/models/entity/specifications", restli.entity_specifications),
        reads("POST", "/api/graphql", graphql.resolve),
        *(reads("GET", f"/{path}/{{rest:path}}", pages.entity_page, public=True) for path in pages.UI_PATHS),
    ]
    return Starlette(
        routes=routes,
        middleware=[Middleware(TrickleBodies, switches), Middleware(_RouteUndecoded)],
        exception_handlers={HTTPException: _no_route},
    )


@dataclass
class _RouteUndecoded:
    """Routes on the path as sent, since a decoded %2F inside a URN would read as a separator."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if raw := scope.get("raw_path"):
            scope = {**scope, "path": raw.decode("latin-1")}
        await self.app(scope, receive, send)


def _no_route(request: Request, error: Exception) -> Response:
    status = error.status_code if isinstance(error, HTTPException) else 500
    return answer({"error": f"No endpoint {request.method} {request.url.path}."}, status)
