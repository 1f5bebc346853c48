"""The two GraphQL queries that Headwater sends: whose token this is, and what that user may do."""

import re
from typing import Any

from starlette.responses import Response

from sandbox.datahub.calls import RouteRequest, answer, as_object

# Part of GraphQL's EntityType, which has no member for a deployment.
_ENTITY_TYPES = {
    "CHART": "chart",
    "DASHBOARD": "dashboard",
    "DATASET": "dataset",
    "DATA_JOB": "dataJob",
    "DOCUMENT": "document",
    "INCIDENT": "incident",
    "MLFEATURE": "mlFeature",
    "MLFEATURE_TABLE": "mlFeatureTable",
    "MLMODEL": "mlModel",
    "MLMODEL_GROUP": "mlModelGroup",
    "MLPRIMARY_KEY": "mlPrimaryKey",
    "STRUCTURED_PROPERTY": "structuredProperty",
    "TAG": "tag",
}


def resolve(call: RouteRequest) -> Response:
    body = as_object(call.json(), "The body")
    query = re.sub(r"\s", "", str(body.get("query")))
    if "{me{corpUser{urn}}}" in query:
        return answer({"data": {"me": {"corpUser": {"urn": call.actor}}}})
    if "{getGrantedPrivileges(input:$input){privileges}}" in query:
        return _granted(call, as_object(as_object(body.get("variables"), "variables").get("input"), "input"))
    return _error("The local DataHub resolves only me and getGrantedPrivileges. Use OpenAPI v3.")


def _granted(call: RouteRequest, asked: dict[str, Any]) -> Response:
    entity_type = None
    if resource := asked.get("resourceSpec"):
        entity_type = _ENTITY_TYPES.get(str(as_object(resource, "resourceSpec").get("resourceType")))
        if not (entity_type and call.catalog.switches.has_type(entity_type) and "resourceUrn" in resource):
            return _error("Variable 'input' has an invalid value for 'ResourceSpec'.")
    if asked.get("actorUrn") != call.actor:
        return _error("Unauthorized to get privileges for the given author.", 403, "UNAUTHORIZED")
    return answer(
        {"data": {"getGrantedPrivileges": {"privileges": sorted(call.grant.privileges(entity_type))}}}
    )


def _error(message: str, code: int = 400, kind: str = "BAD_REQUEST") -> Response:
    """Answer with a GraphQL error, whose HTTP status is 200."""
    error = {"message": message, "path": [], "locations": [], "extensions": {"code": code, "type": kind}}
    return answer({"data": None, "errors": [error]})
