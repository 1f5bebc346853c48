"""What the server says about itself: its version, its metadata model, and that it resolves no GraphQL."""

from starlette.responses import Response

from connectors.datahub import schemas
from sandbox.datahub.calls import Call, answer, as_object


def config(call: Call) -> Response:
    return answer(
        {
            # The SDK insists on the string.
            "noCode": "true",
            "patchCapable": True,
            "statefulIngestionCapable": True,
            "versions": {"acryldata/datahub": {"version": f"v{call.catalog.switches.incident_targets}.0"}},
            "datahub": {"serverEnv": "core"},
        }
    )


def entity_specifications(call: Call) -> Response:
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


def graphql(call: Call) -> Response:
    """Every query fails the way a resolver does: with HTTP 200."""
    as_object(call.json(), "The body")
    error = {
        "message": "The local DataHub resolves no GraphQL fields. Use OpenAPI v3.",
        "path": [],
        "locations": [],
        "extensions": {"code": 400, "type": "BAD_REQUEST"},
    }
    return answer({"data": None, "errors": [error]})
