"""Asks DataHub what the token may write, without writing.

Anyone may call GraphQL's getGrantedPrivileges for their own user. With an entity type and an empty URN it
puts the same question to the policies as OpenAPI does before a write.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from connectors.datahub.client import DataHub, DataHubError, UnavailableError
from connectors.datahub.policy import WRITTEN_TYPES

SYSTEM_USER = "urn:li:corpuser:__datahub_system"  # No policy limits it. With authentication off, all are it.

_ME = "query { me { corpUser { urn } } }"
_GRANTED = "query ($input: GetGrantedPrivilegesInput!) { getGrantedPrivileges(input: $input) { privileges } }"


def token_user(datahub: DataHub) -> str:
    """Return the URN of the user whose token it is."""
    match datahub.graphql(_ME, {}):
        case {"me": {"corpUser": {"urn": str(urn)}}}:
            return urn
    raise DataHubError("DataHub's GraphQL does not say whose token it is.")


def may_write(datahub: DataHub, user: str, entity_type: str) -> bool | None:
    """Tell whether the user may write entities of this type, or return None if DataHub cannot say."""
    written = WRITTEN_TYPES[entity_type]
    asked: dict[str, Any] = {"actorUrn": user}
    if written.graphql_name:
        asked["resourceSpec"] = {"resourceType": written.graphql_name, "resourceUrn": ""}
    try:
        match datahub.graphql(_GRANTED, {"input": asked}):
            case {"getGrantedPrivileges": {"privileges": list(privileges)}}:
                is_granted = written.privilege.id in privileges
            case _:
                return None
    except UnavailableError:
        raise
    except DataHubError:
        return None
    if is_granted or written.graphql_name:
        return is_granted
    # Asked about no type, DataHub counts only the policies that have no resource filter.
    return _is_named_in_a_policy(datahub, user, entity_type) or None


def _is_named_in_a_policy(datahub: DataHub, user: str, entity_type: str) -> bool:
    """Tell whether a policy grants the write to this very user. Groups and roles are not followed."""
    with suppress(DataHubError):
        return any(
            _grants(aspects.get("dataHubPolicyInfo") or {}, user, entity_type)
            for _, aspects in datahub.scroll("dataHubPolicy", ["dataHubPolicyInfo"])
        )
    return False


def _grants(policy: Mapping[str, Any], user: str, entity_type: str) -> bool:
    actors = policy.get("actors") or {}
    criteria = ((policy.get("resources") or {}).get("filter") or {}).get("criteria")
    return (
        policy.get("state") == "ACTIVE"
        and WRITTEN_TYPES[entity_type].privilege.id in policy.get("privileges", ())
        and (bool(actors.get("allUsers")) or user in actors.get("users", ()))
        and criteria is not None
        and all(
            criterion["field"] in ("TYPE", "RESOURCE_TYPE")
            and criterion.get("condition", "EQUALS") == "EQUALS"
            and entity_type in criterion["values"]
            for criterion in criteria
        )
    )
