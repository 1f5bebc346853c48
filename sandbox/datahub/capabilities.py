"""What the server says about itself: its version and its metadata model."""

from starlette.responses import Response

from connectors.datahub import schemas
from sandbox.datahub.calls import RouteRequest, answer


def config(call: RouteRequest) -> Response:
    return answer(
        {
            # The SDK insists on the string.
            "noCode": "true",
            "patchCapable": True,
            "statefulIngestionCapable": True,
            "versions": {"acryldata/datahub": {"version": call.catalog.switches.release.name}},
            "datahub": {"serverEnv": call.catalog.switches.server_env},
        }
    )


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
