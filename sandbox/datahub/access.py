"""Who may do what: DataHub's built-in roles, and how it decides a request from the policies of its user."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from connectors.datahub import policy
from sandbox.datahub.writes import NotPermittedError


class Operation(StrEnum):
    READ = "READ"
    CREATE = "CREATE"
    UPDATE = "UPDATE"
    DELETE = "DELETE"


@dataclass(frozen=True)
class AccessPolicy:
    privileges: tuple[str, ...]
    entity_types: tuple[str, ...] = ()  # Empty for all, as in a platform policy.

    def as_aspect(self, user: str) -> dict[str, Any]:
        criterion = {"field": "TYPE", "values": list(self.entity_types), "condition": "EQUALS"}
        return {
            "state": "ACTIVE",
            "privileges": list(self.privileges),
            "actors": {"users": [user]},
            **({"resources": {"filter": {"criteria": [criterion]}}} if self.entity_types else {}),
        }


_VIEW, _EDIT, _DELETE = "VIEW_ENTITY_PAGE", "EDIT_ENTITY", "DELETE_ENTITY"
_TIMESERIES, _PROPERTIES = "GET_TIMESERIES_ASPECT_PRIVILEGE", "MANAGE_STRUCTURED_PROPERTIES"
_EVENTS = "GET_METADATA_CHANGE_LOG_EVENTS"

# Any one of the privileges allows the operation, as in DataHub's PoliciesConfig.
_ANY_TYPE = {
    Operation.READ: (_VIEW, "GET_ENTITY_PRIVILEGE", _EDIT, _DELETE),
    Operation.CREATE: ("CREATE_ENTITY", _EDIT),
    Operation.UPDATE: (_EDIT,),
    Operation.DELETE: (_DELETE,),
}
_PROPERTY_DEFINITIONS = {
    Operation.READ: (_VIEW, _PROPERTIES),
    Operation.CREATE: (_PROPERTIES,),
    Operation.UPDATE: (_EDIT, _PROPERTIES),
    Operation.DELETE: (_DELETE, _PROPERTIES),
}
READ_TIMESERIES = (_TIMESERIES, _EDIT, _DELETE)
READ_EVENTS = (_EVENTS,)

# The roles of DataHub's boot/policies.json, less the privileges that no route here looks at.
READER = (AccessPolicy((_VIEW, _TIMESERIES)),)
EDITOR = (
    *READER,
    AccessPolicy((_PROPERTIES, "MANAGE_TAGS", "MANAGE_DOCUMENTS")),
    AccessPolicy(
        ("EDIT_ENTITY_INCIDENTS", "EDIT_ENTITY_TAGS", "EDIT_ENTITY_DOC_LINKS", "EDIT_ENTITY_PROPERTIES")
    ),
    AccessPolicy(
        (_EDIT,),
        (
            *("dataset", "chart", "dashboard", "dataFlow", "dataJob", "tag", "container", "domain"),
            *("glossaryTerm", "glossaryNode", "notebook", "dataProduct", "dataProcessInstance", "document"),
        ),
    ),
)
ADMIN = (AccessPolicy((_VIEW, _TIMESERIES, _EDIT, _DELETE, _PROPERTIES, _EVENTS, "MANAGE_POLICIES")),)
# What docs/reference/datahub.md tells a user to grant, and nothing else.
DOCUMENTED = tuple(
    AccessPolicy(tuple(privilege.id for privilege in needed.privileges), needed.entity_types)
    for needed in policy.POLICIES
)


@dataclass
class Grant:
    """What a token stands for."""

    actor: str
    policies: Sequence[AccessPolicy] = ()
    valid: bool = True

    def privileges(self, entity_type: str | None) -> set[str]:
        """Return the privileges on an entity type or, with no type, those of policies that name none."""
        return {
            privilege
            for held in self.policies
            if not held.entity_types or entity_type in held.entity_types
            for privilege in held.privileges
        }

    def has_any(self, privileges: Sequence[str], entity_type: str | None = None) -> bool:
        return not self.privileges(entity_type).isdisjoint(privileges)

    def require(self, operation: Operation, entity_type: str) -> None:
        """Refuse an operation that no policy allows, naming neither type nor privilege, as DataHub does."""
        needed = _PROPERTY_DEFINITIONS if entity_type == "structuredProperty" else _ANY_TYPE
        if not self.has_any(needed[operation], entity_type):
            raise NotPermittedError(f"{self.actor} is unauthorized to {operation} entities.")
